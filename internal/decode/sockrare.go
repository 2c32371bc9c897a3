package decode

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sysreel/internal/abi"
)

// The socket options and addresses in this file are decoded from the bytes that are captured
// of any option or address. So they add nothing to the plans, and their tables are built only
// when one is shown.

// rareLevels has the options of each level that has no case in optionCall.
var rareLevels = sync.OnceValue(func() map[uint64]*kind {
	const vsock = 40 // Its options take the address family for their level.
	levels := map[uint64]*kind{vsock: special(i32, abi.VsockOptions)}
	for name, set := range map[string]*abi.Set{
		"ICMPV6": abi.ICMPv6Options, "RAW": abi.RawOptions, "SCTP": abi.SCTPOptions, "UDPLITE": abi.UDPLiteOptions, "DCCP": abi.DCCPOptions,
		"TLS": abi.TLSOptions, "ALG": abi.AlgorithmOptions, "XDP": abi.XDPOptions, "KCM": abi.KCMOptions, "MPTCP": abi.MPTCPOptions,
		"RDS": abi.RDSOptions, "TIPC": abi.TIPCOptions, "CAN_RAW": abi.CANRawOptions, "CAN_ISOTP": abi.CANISOTPOptions,
		"CAN_J1939": abi.CANJ1939Options, "RXRPC": abi.RxRPCOptions, "LLC": abi.LLCOptions, "NFC": abi.NFCOptions,
		"PNPIPE": abi.PhonetOptions, "MCTP": abi.MCTPOptions, "X25": abi.X25Options, "AX25": abi.AX25Options,
		"NETROM": abi.NetromOptions, "ROSE": abi.RoseOptions, "PPPOL2TP": abi.L2TPOptions, "CAIF": abi.CAIFOptions,
	} {
		levels[valueOf(abi.SocketLevels, name)] = special(i32, set)
	}
	return levels
})

// valueOf returns the value of a constant that is the same on every ABI. The name may lack
// the set's prefix. A name that the set lacks is a mistake in a table.
func valueOf(set *abi.Set, name string) uint64 {
	n, ok := set.Value(abi.AMD64, set.Prefix+name)
	if !ok {
		if n, ok = set.Value(abi.AMD64, name); !ok {
			panic("decode: no constant " + set.Prefix + name)
		}
	}
	return n
}

var rareOptionName = i32.shownBy(func(d *Decoder, v datum) {
	if k := rareLevels()[d.get("level")]; k != nil {
		k.show(d, v)
	} else {
		showInt(d, v)
	}
})

type socketOption struct{ level, name uint64 }

var rareOptions = sync.OnceValue(func() map[socketOption]*kind {
	options := map[socketOption]*kind{}
	add := func(level string, set *abi.Set, names string, k *kind) {
		for name := range strings.FieldsSeq(names) {
			options[socketOption{valueOf(abi.SocketLevels, level), valueOf(set, name)}] = k
		}
	}
	// An option is cut at the string limit, so its last field takes whatever is left.
	storage := anyAddress.storedAs(inline(ulong, 0)).trailing()
	numbers := func(k *kind) *kind { return array(k, length{}) }

	add("SOCKET", abi.SocketOptions, "TXTIME", structure(fields{{"clockid", clockID}, {"flags", hex(u32)}}))
	add("SOCKET", abi.SocketOptions, "MEMINFO", numbers(u32))
	add("SOCKET", abi.SocketOptions, "TIMESTAMPING_OLD TIMESTAMPING_NEW", structure(fields{{"flags", flags(u32, abi.TimestampingFlags)}, {"bind_phc", i32}}))
	add("IP", abi.IPOptions, "ADD_SOURCE_MEMBERSHIP DROP_SOURCE_MEMBERSHIP BLOCK_SOURCE UNBLOCK_SOURCE",
		structure(each(ipv4, "imr_multiaddr imr_interface imr_sourceaddr")))
	group := structure(fields{{"gr_interface", u32}, {"gr_group", storage}})
	add("IP", abi.IPOptions, "MCAST_JOIN_GROUP MCAST_LEAVE_GROUP", group)
	add("IPV6", abi.IPv6Options, "MCAST_JOIN_GROUP MCAST_LEAVE_GROUP", group)
	add("IPV6", abi.IPv6Options, "PKTINFO", structure(fields{{"ipi6_addr", ipv6}, {"ipi6_ifindex", i32}}))
	add("ICMPV6", abi.ICMPv6Options, "FILTER", numbers(hex(u32)))
	add("NETLINK", abi.NetlinkOptions, "LIST_MEMBERSHIPS", numbers(hex(u32)))
	add("PACKET", abi.PacketOptions, "ADD_MEMBERSHIP DROP_MEMBERSHIP", structure(fields{
		{"mr_ifindex", i32}, {"mr_type", enum(u16, abi.PacketMemberships)}, {"mr_alen", u16},
		{"mr_address", octets(8).shownBy(func(d *Decoder, v datum) { showLinkLayerAddress(d, v.slice(0, min(d.get("mr_alen"), v.size))) })},
	}))
	add("PACKET", abi.PacketOptions, "RX_RING TX_RING",
		structure(each(u32, "tp_block_size tp_block_nr tp_frame_size tp_frame_nr tp_retire_blk_tov tp_sizeof_priv tp_feature_req_word")))
	add("PACKET", abi.PacketOptions, "STATISTICS", structure(each(u32, "tp_packets tp_drops tp_freeze_q_cnt")))
	add("XDP", abi.XDPOptions, "UMEM_REG", structure(append(fields{{"addr", hex(u64)}, {"len", u64}}, each(u32, "chunk_size headroom flags tx_metadata_len")...)))
	add("XDP", abi.XDPOptions, "STATISTICS",
		structure(each(u64, "rx_dropped rx_invalid_descs tx_invalid_descs rx_ring_full rx_fill_ring_empty_descs tx_ring_empty_descs")))
	add("SCTP", abi.SCTPOptions, "INITMSG", structure(each(u16, "sinit_num_ostreams sinit_max_instreams sinit_max_attempts sinit_max_init_timeo")))
	add("SCTP", abi.SCTPOptions, "RTOINFO", structure(each(u32, "srto_assoc_id srto_initial srto_max srto_min")))
	add("CAN_RAW", abi.CANRawOptions, "FILTER", numbers(structure(each(hex(u32), "can_id can_mask"))))
	return options
})

// rareOption returns the kind of the call's option, whose value is v, or nil. A value that may
// be an int stays one.
func (d *Decoder) rareOption(v datum) *kind {
	if len(v.b) <= 4 {
		return nil
	}
	return rareOptions()[socketOption{d.get("level"), d.get("optname")}]
}

// rareFamilies has the addresses that have no case in sockaddr.
var rareFamilies = sync.OnceValue(func() map[uint64]*kind {
	i8 := signed(u8)
	callsign := octets(7).shownBy(func(d *Decoder, v datum) {
		// Each of the six characters is shifted left by a bit.
		var name []byte
		for _, c := range v.b[:6] {
			name = append(name, c>>1)
		}
		name = append(bytes.TrimRight(name, " \x00"), '-')
		d.w.String(strconv.AppendInt(name, int64(v.b[6]>>1&0xf), 10), false)
	})
	families := map[uint64]*kind{}
	for name, f := range map[string]fields{
		"ALG":     {{"salg_type", chars(14)}, {"salg_feat", hex(u32)}, {"salg_mask", hex(u32)}, {"salg_name", textAttribute()}},
		"XDP":     append(fields{{"sxdp_flags", flags(u16, abi.XDPBindFlags)}}, each(u32, "sxdp_ifindex sxdp_queue_id sxdp_shared_umem_fd")...),
		"CAN":     {{"can_ifindex", i32}, {"can_addr", octets(16).shownBy((*Decoder).showBytes).trailing().nonzero()}},
		"TIPC":    {{"addrtype", u8}, {"scope", i8}, {"addr", inline(u32, 3)}},
		"QIPCRTR": each(u32, "sq_node sq_port"),
		"NFC":     each(u32, "dev_idx target_idx nfc_protocol"),
		"MCTP":    {{"smctp_network", u32}, {"smctp_addr", hex(u8)}, {"smctp_type", hex(u8)}, {"smctp_tag", hex(u8)}},
		"PHONET":  each(hex(u8), "spn_obj spn_dev spn_resource"),
		"LLC": slices.Concat(fields{{"sllc_arphrd", enum(u16, abi.HardwareTypes)}}, each(hex(u8), "sllc_test sllc_xid sllc_ua sllc_sap"),
			fields{{"sllc_mac", octets(6).shownBy(showLinkLayerAddress)}}),
		"RXRPC":     {{"srx_service", u16}, {"transport_type", enum(u16, abi.SocketTypes)}, {"transport_len", u16}, {"transport", internetAddress()}},
		"X25":       {{"sx25_addr", chars(16)}},
		"AX25":      {{"sax25_call", callsign}, {"sax25_ndigis", i32}},
		"APPLETALK": {{"sat_port", u8}, {"s_net", bigEndian(u16)}, {"s_node", u8}},
		"IPX":       {{"sipx_port", port}, {"sipx_network", bigEndian(hex(u32))}, {"sipx_node", octets(6).shownBy(showLinkLayerAddress)}, {"sipx_type", hex(u8)}},
	} {
		families[valueOf(abi.AddressFamilies, name)] = structure(append(fields{{"sa_family", addressFamily}}, f...))
	}
	return families
})

// internetAddress is a sockaddr_in or a sockaddr_in6 at the end of a struct.
func internetAddress() *kind {
	return union(fields{{"sa_family", addressFamily}}, "sa_family", abi.AddressFamilies, inetAddress, inet6Address).trailing()
}

// anyAddress is sockaddr with the rare families.
var anyAddress = sockaddr.shownBy(func(d *Decoder, v datum) {
	if k := rareFamily(v.b); k != nil && !d.w.Uniform() {
		k.show(d, v)
	} else {
		sockaddr.show(d, v)
	}
})

func rareFamily(address []byte) *kind {
	const unix, inet, inet6, netlink = 1, 2, 10, 16
	if len(address) <= familySize {
		return nil
	}
	switch family := word(address[:familySize]); family {
	case unix, inet, inet6, netlink:
		return nil
	default:
		return rareFamilies()[family]
	}
}

// showAddressData shows the sa_data of a family that has no case in sockaddr.
func showAddressData(d *Decoder, v datum) {
	showBuffer(d, v)
	if whole := d.frames[len(d.frames)-1].data; d.w.Uniform() {
		d.showDecoded("sa_data", rareFamily(whole), datum{b: whole, size: familySize + v.size})
	}
}
