package decode

import (
	"slices"
	"sync"

	"sysreel/internal/abi"
)

// A diagKey picks a body of NETLINK_SOCK_DIAG.
type diagKey struct {
	family  uint8
	request bool
}

const (
	diagInetOnly = 18 // TCPDIAG_GETSOCK, whose request has a struct of its own
	diagByFamily = 20
	diagDestroy  = 21
)

func diagBody(h netlinkHeader, family uint8) netlinkBody {
	const inet = 2
	switch request := h.flags&netlinkRequest != 0; {
	case h.kind == diagInetOnly && request:
		return oldInetRequest()
	case h.kind == diagInetOnly:
		return diagBodies()[diagKey{inet, false}]
	case h.kind == diagByFamily || h.kind == diagDestroy:
		return diagBodies()[diagKey{family, request}]
	}
	return netlinkBody{}
}

// numberedBits is an integer in which bit n stands for the constant n+first of set.
func numberedBits(k *kind, set *abi.Set, first uint64) *kind {
	return bitfield(k, func(d *Decoder, n uint64) uint64 {
		for _, c := range set.For(d.abi) {
			if bit := uint64(1) << (c.Value - first); c.Value >= first && n&bit != 0 {
				name := nameOf(set, c.Name)
				if d.w.Brief() && first == 0 {
					name.Full = "1<<" + name.Full
				} else if d.w.Brief() {
					name.Full = "1<<(" + name.Full + "-1)"
				}
				d.names, n = append(d.names, name), n&^bit
			}
		}
		return n
	})
}

func socketID() *kind {
	address := ipv6.shownBy(func(d *Decoder, v datum) {
		const inet = 2
		if d.netlink.family == inet {
			v = v.slice(0, 4)
		}
		showNetworkAddress(d, v)
	})
	return structure(slices.Concat(each(port, "idiag_sport idiag_dport"), each(address, "idiag_src idiag_dst"),
		fields{{"idiag_if", u32}, {"idiag_cookie", inline(u32, 2)}}))
}

func inetRequest(f fields) netlinkBody {
	return netlinkBody{structure(f), attributesOf(abi.InetDiagRequestAttributes, fields{{"PROTOCOL", ipProtocol}})}
}

var oldInetRequest = sync.OnceValue(func() netlinkBody {
	return inetRequest(fields{
		{"idiag_family", familyByte()}, {"idiag_src_len", u8}, {"idiag_dst_len", u8}, {"idiag_ext", numberedBits(u8, abi.InetDiagAttributes, 1)},
		{"id", socketID()}, {"idiag_states", numberedBits(u32, abi.SocketStates, 0)}, {"idiag_dbs", u32},
	})
})

var diagBodies = sync.OnceValue(func() map[diagKey]netlinkBody {
	family, cookie, memory := familyByte(), inline(u32, 2), arrayAttribute(u32)
	state, states, socketType := enum(u8, abi.SocketStates), numberedBits(u32, abi.SocketStates, 0), enum(u8, abi.SocketTypes)
	bodies := map[diagKey]netlinkBody{}
	add := func(name string, request netlinkBody, reply fields, attrs *attributes) {
		n := uint8(valueOf(abi.AddressFamilies, name))
		bodies[diagKey{n, true}], bodies[diagKey{n, false}] = request, netlinkBody{structure(reply), attrs}
	}
	request := func(protocol *kind, f fields) netlinkBody {
		return netlinkBody{fixed: structure(append(fields{{"sdiag_family", family}, {"sdiag_protocol", protocol}}, f...))}
	}

	for _, name := range []string{"INET", "INET6"} {
		add(name, inetRequest(fields{
			{"sdiag_family", family}, {"sdiag_protocol", ipProtocol.storedAs(u8)}, {"idiag_ext", numberedBits(u8, abi.InetDiagAttributes, 1)},
			{"idiag_states", states}, {"id", socketID()},
		}), append(fields{{"idiag_family", family}, {"idiag_state", state}, {"idiag_timer", u8}, {"idiag_retrans", u8}, {"id", socketID()}},
			each(u32, "idiag_expires idiag_rqueue idiag_wqueue idiag_uid idiag_inode")...,
		), attributesOf(abi.InetDiagAttributes, fields{
			{"MEMINFO", growing(each(u32, "idiag_rmem idiag_wmem idiag_fmem idiag_tmem"))}, {"SKMEMINFO", memory}, {"CONG", textAttribute()},
			{"TOS TCLASS", hex(u8)}, {"SHUTDOWN SKV6ONLY", u8}, {"PROTOCOL", ipProtocol.storedAs(u8)}, {"MARK CLASS_ID", u32}, {"CGROUP_ID", u64},
		}))
	}
	add("UNIX", request(u8, fields{{"udiag_states", states}, {"udiag_ino", u32}, {"udiag_show", flags(u32, abi.UnixDiagShow)}, {"udiag_cookie", cookie}}),
		fields{{"udiag_family", family}, {"udiag_type", socketType}, {"udiag_state", state}, {"udiag_ino", u32}, {"udiag_cookie", cookie}},
		attributesOf(abi.UnixDiagAttributes, fields{
			{"NAME", anySize(func(d *Decoder, v datum) {
				if len(v.b) == 0 {
					d.w.String(nil, v.cut())
				} else {
					showUnixPath(d, v)
				}
			})},
			{"VFS", structure(fields{{"udiag_vfs_ino", u32}, {"udiag_vfs_dev", hex(u32)}})}, {"PEER UID", u32}, {"ICONS MEMINFO", memory},
			{"RQLEN", structure(each(u32, "udiag_rqueue udiag_wqueue"))}, {"SHUTDOWN", u8},
		}))
	protocol := netlinkProtocol.storedAs(u8)
	add("NETLINK", request(protocol, fields{{"ndiag_ino", u32}, {"ndiag_show", flags(u32, abi.NetlinkDiagShow)}, {"ndiag_cookie", cookie}}),
		slices.Concat(fields{{"ndiag_family", family}, {"ndiag_type", socketType}, {"ndiag_protocol", protocol}, {"ndiag_state", u8}},
			each(u32, "ndiag_portid ndiag_dst_portid ndiag_dst_group ndiag_ino"), fields{{"ndiag_cookie", cookie}}),
		attributesOf(abi.NetlinkDiagAttributes, fields{{"MEMINFO", memory}, {"GROUPS", arrayAttribute(hex(u32))}, {"FLAGS", hex(u32)}}))
	add("PACKET", request(u8, fields{{"pdiag_ino", u32}, {"pdiag_show", flags(u32, abi.PacketDiagShow)}, {"pdiag_cookie", cookie}}),
		fields{{"pdiag_family", family}, {"pdiag_type", socketType}, {"pdiag_num", special(hex(u16), abi.EtherProtocols)}, {"pdiag_ino", u32}, {"pdiag_cookie", cookie}},
		attributesOf(abi.PacketDiagAttributes, fields{
			{"INFO", growing(each(u32, "pdi_index pdi_version pdi_reserve pdi_copy_thresh pdi_tstamp pdi_flags"))}, {"FANOUT UID", u32}, {"MEMINFO", memory},
		}))
	return bodies
})
