package decode

import (
	"bytes"
	"cmp"
	"net"
	"strconv"
	"strings"

	"sysreel/internal/abi"
	"sysreel/internal/event/value"
)

const (
	attributeHeaderSize = 4
	attributeTypeMask   = 0x3fff
	attributeSwapped    = 0x4000 // its value is in network byte order
)

// attributes describes the netlink attributes that can stand in one place.
type attributes struct {
	names *abi.Set // nil if they go by number
	kinds map[uint16]*kind
	// element, if not nil, is the kind of all. They are then a list, whose types say nothing.
	element *kind
}

// attributesOf gives the kinds of the attributes in set. The name of a field is any number of
// theirs, without the prefix. The other attributes are shown as bytes, and so is a scalar of
// the wrong size. A kind that takes any size is marked as trailing.
func attributesOf(set *abi.Set, kinds fields) *attributes {
	a := &attributes{names: set, kinds: map[uint16]*kind{}}
	for _, f := range kinds {
		for name := range strings.FieldsSeq(f.name) {
			a.kinds[uint16(valueOf(set, name))] = f.kind
		}
	}
	return a
}

// anySize is an attribute of any size, which show prints.
func anySize(show func(*Decoder, datum)) *kind { return octets(0).shownBy(show).trailing() }

// nested is an attribute that holds others.
func nested(set *abi.Set, kinds fields) *kind { return anySize(attributesOf(set, kinds).show) }

// nestedList is an attribute that holds any number of others, each of which is a k.
func nestedList(set *abi.Set, k *kind) *kind {
	return anySize((&attributes{names: set, element: k}).show)
}

// growing is a struct to which newer kernels may have added fields.
func growing(f fields) *kind { return structOf(&record{fields: f, extended: true}).trailing() }

// arrayAttribute is as many k as fit.
func arrayAttribute(k *kind) *kind { return anySize(func(d *Decoder, v datum) { d.showList(k, v) }) }

func textAttribute() *kind {
	return anySize(func(d *Decoder, v datum) {
		s, _, ended := bytes.Cut(v.b, []byte{0})
		d.w.String(s, !ended && v.cut())
	})
}

// showLinkLayerAddress shows bytes with colons between them.
func showLinkLayerAddress(d *Decoder, v datum) {
	const longest = 32
	if v.cut() || len(v.b) == 0 || len(v.b) > longest {
		d.showBytes(v)
	} else {
		d.w.Enum(value.Name{Full: net.HardwareAddr(v.b).String()})
	}
}

// showNetworkAddress shows an address of the message's family.
func showNetworkAddress(d *Decoder, v datum) {
	const inet, inet6, multicast, multicast6 = 2, 10, 128, 129
	switch family := d.netlink.family; {
	case (family == inet || family == multicast) && len(v.b) == 4 && !v.cut():
		ipv4.show(d, v)
	case (family == inet6 || family == multicast6) && len(v.b) == 16 && !v.cut():
		ipv6.show(d, v)
	default:
		d.showBytes(v)
	}
}

// nextAttribute splits the first attribute off v. It fails if v does not start with one.
func nextAttribute(v datum) (kind uint16, data, rest datum, ok bool) {
	if len(v.b) < attributeHeaderSize {
		return 0, datum{}, v, false
	}
	size := uint64(le.Uint16(v.b))
	if size < attributeHeaderSize || size > v.size {
		return 0, datum{}, v, false
	}
	return le.Uint16(v.b[2:]), v.slice(attributeHeaderSize, size), v.from(netlinkAligned(size)), true
}

// show shows the attributes in v: as the fields of a struct, or as a list if they are of one
// kind or the format is brief.
func (a *attributes) show(d *Decoder, v datum) {
	_, _, afterFirst, valid := nextAttribute(v)
	brief := d.w.Brief()
	switch {
	case brief && !valid:
		d.showBytes(v)
	case brief && afterFirst.size == 0:
		a.showEach(d, v)
	case brief || a.element != nil:
		d.w.BeginList()
		d.w.EndList(a.showEach(d, v).size > 0, 0)
	default:
		d.w.BeginStruct(value.Plain)
		rest := a.showEach(d, v)
		// Bytes that are no attribute may be why the request was refused.
		_, _, _, more := nextAttribute(rest)
		if more = more || rest.cut(); !more && rest.size > 0 {
			d.w.Field("rest")
			d.showBytes(rest)
		}
		d.w.EndStruct(more)
	}
}

// showEach shows as many attributes as it may, and returns what follows them.
func (a *attributes) showEach(d *Decoder, v datum) (rest datum) {
	var seen []uint16
	for range d.opts.elements() {
		bits, data, rest, ok := nextAttribute(v)
		if !ok {
			break
		}
		v = rest
		switch n := bits & attributeTypeMask; {
		case d.w.Brief():
			a.showWithHeader(d, bits, data)
			continue
		case a.element == nil:
			d.w.Field(a.fieldName(d, n, seen))
			seen = append(seen, n)
		}
		a.showValue(d, bits, data)
	}
	return v
}

// fieldName returns the name or number of attribute n. One that is repeated gets a suffix, since
// the fields of a struct must differ.
func (a *attributes) fieldName(d *Decoder, n uint16, seen []uint16) string {
	name, count := a.name(d, n).Full, 1
	if name == "" {
		name = strconv.Itoa(int(n))
	}
	for _, earlier := range seen {
		if earlier == n {
			count++
		}
	}
	if count > 1 {
		name += "#" + strconv.Itoa(count)
	}
	return name
}

func (a *attributes) name(d *Decoder, n uint16) (name value.Name) {
	if a.names != nil {
		name, _ = d.constant(a.names, uint64(n), anyBit)
	}
	return name
}

// showWithHeader shows an attribute as strace does.
func (a *attributes) showWithHeader(d *Decoder, bits uint16, data datum) {
	if data.size > 0 {
		d.w.BeginList()
	}
	d.w.BeginStruct(value.Plain)
	d.w.Field("nla_len")
	d.w.Uint(attributeHeaderSize + data.size)
	d.w.Field("nla_type")
	d.names = d.names[:0]
	n := anyOf(abi.NetlinkAttributeFlags)(d, uint64(bits))
	if name := a.name(d, uint16(n)); name.Full != "" {
		d.names, n = append(d.names, name), 0
	}
	if len(d.names) == 0 && a.names != nil {
		d.w.Unnamed(n, a.names.Prefix)
	} else {
		d.w.Flags(d.names, n)
	}
	d.w.EndStruct(false)
	if data.size > 0 {
		a.showValue(d, bits, data)
		d.w.EndList(false, 0)
	}
}

func (a *attributes) showValue(d *Decoder, bits uint16, data datum) {
	k := cmp.Or(a.element, a.kinds[bits&attributeTypeMask])
	switch {
	case k != nil && k.tail:
		k.show(d, data)
	case k == nil && data.size == 0:
		d.w.Bool(true)
	case k == nil || data.cut() || len(data.b) != k.size(d.abi) || bits&attributeSwapped != 0:
		d.showBytes(data)
	default:
		k.show(d, data)
	}
}
