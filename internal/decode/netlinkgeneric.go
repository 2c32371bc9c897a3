package decode

import (
	"bytes"
	"sync"

	"sysreel/internal/abi"
	"sysreel/internal/event/value"
)

// The controller is the one generic family with a fixed id. It tells programs the ids of the others.
const (
	controllerID      = 16
	controllerName    = "nlctrl"
	genericHeaderSize = 4
)

// genericFamily is what the controller has said of a family.
type genericFamily struct {
	name string
	// plain says that it has no header of its own, so that attributes follow the generic one.
	plain bool
}

type genericTable struct {
	named           map[string]netlinkBody
	plain, anyOther netlinkBody
}

var genericBodies = sync.OnceValue(func() genericTable {
	header := func(command *kind) *kind {
		return structure(fields{{"cmd", command}, {"version", u8}, {"reserved", hex(u16).nonzero()}})
	}
	body := func(commands, attrs *abi.Set, kinds fields) netlinkBody {
		return netlinkBody{header(enum(u8, commands)), attributesOf(attrs, kinds)}
	}
	name := textAttribute()
	return genericTable{plain: netlinkBody{header(u8), &attributes{}}, anyOther: netlinkBody{fixed: header(u8)}, named: map[string]netlinkBody{
		controllerName: body(abi.ControllerCommands, abi.ControllerAttributes, fields{
			{"FAMILY_ID", u16}, {"FAMILY_NAME", name}, {"VERSION HDRSIZE MAXATTR OP", u32},
			{"OPS", nestedList(nil, nested(abi.ControllerOpAttributes, fields{{"ID", u32}, {"FLAGS", flags(u32, abi.ControllerOpFlags)}}))},
			{"MCAST_GROUPS", nestedList(nil, nested(abi.ControllerGroupAttributes, fields{{"NAME", name}, {"ID", u32}}))},
		}),
		"nl80211": body(abi.WirelessCommands, abi.WirelessAttributes, fields{
			{"WIPHY IFINDEX IFTYPE WIPHY_FREQ GENERATION", u32}, {"WDEV", u64}, {"WIPHY_NAME IFNAME REG_ALPHA2", name}, {"MAC", anySize(showLinkLayerAddress)},
		}),
		"devlink": body(abi.DevlinkCommands, abi.DevlinkAttributes, fields{
			{"BUS_NAME DEV_NAME PORT_NETDEV_NAME", name}, {"PORT_INDEX PORT_NETDEV_IFINDEX", u32},
		}),
		"tcp_metrics": body(abi.TCPMetricsCommands, abi.TCPMetricsAttributes, fields{
			{"ADDR_IPV4 SADDR_IPV4", ipv4}, {"ADDR_IPV6 SADDR_IPV6", ipv6}, {"AGE", u64}, {"FOPEN_MSS FOPEN_SYN_DROPS", u16},
		}),
	}}
})

func (d *Decoder) genericFamily(id uint16) genericFamily {
	if id == controllerID {
		return genericFamily{controllerName, true}
	}
	return d.netlink.generic[id]
}

func showGenericType(d *Decoder, v datum) {
	if name := d.genericFamily(uint16(v.n)).name; name != "" {
		d.w.Enum(value.Name{Full: name})
	} else {
		d.w.Hex(v.n)
	}
}

func (d *Decoder) genericBody(h netlinkHeader, v datum) netlinkBody {
	if h.kind == controllerID && h.flags&netlinkRequest == 0 && d.mem == &d.call.Out {
		d.learnFamily(v)
	}
	table, family := genericBodies(), d.genericFamily(h.kind)
	if body, ok := table.named[family.name]; ok {
		return body
	}
	if family.plain {
		return table.plain
	}
	return table.anyOther
}

// learnFamily notes the family that a message from the controller describes. The ids are the
// same for every process and network namespace, and there are at most 65536.
func (d *Decoder) learnFamily(v datum) {
	const newFamily, idAttribute, nameAttribute, headerAttribute, longestName = 1, 1, 2, 4, 16
	if v.b[0] != newFamily {
		return
	}
	var (
		id     uint16
		family genericFamily
	)
	for n, data, rest, ok := nextAttribute(v.from(genericHeaderSize)); ok && !data.cut(); n, data, rest, ok = nextAttribute(rest) {
		switch {
		case n == idAttribute && data.size == 2:
			id = uint16(data.n)
		case n == nameAttribute && data.size <= longestName:
			family.name = value.Printable(string(bytes.TrimRight(data.b, "\x00")))
		case n == headerAttribute:
			family.plain = isZero(data.b)
		}
	}
	if id > controllerID && family.name != "" {
		if d.netlink.generic == nil {
			d.netlink.generic = map[uint16]genericFamily{}
		}
		d.netlink.generic[id] = family
	}
}
