package decode

import (
	"slices"
	"sync"

	"sysreel/internal/abi"
	"sysreel/internal/event/value"
)

// routeBodies has the bodies of NETLINK_ROUTE, by the first of the four types of each.
var routeBodies = sync.OnceValue(func() map[uint16]netlinkBody {
	bodies := map[uint16]netlinkBody{}
	for name, body := range map[string]netlinkBody{
		"NEWLINK": linkBody(), "NEWLINKPROP": linkBody(), "NEWADDR": addressBody(), "NEWROUTE": routeBody(), "NEWRULE": ruleBody(),
		"NEWNEIGH": neighbourBody(),
	} {
		bodies[uint16(valueOf(abi.RouteMessages, name))] = body
	}
	return bodies
})

func familyByte() *kind { return addressFamily.storedAs(u8) }

func linkBody() netlinkBody {
	const counters = `rx_packets tx_packets rx_bytes tx_bytes rx_errors tx_errors rx_dropped tx_dropped multicast collisions
		rx_length_errors rx_over_errors rx_crc_errors rx_frame_errors rx_fifo_errors rx_missed_errors tx_aborted_errors tx_carrier_errors
		tx_fifo_errors tx_heartbeat_errors tx_window_errors rx_compressed tx_compressed rx_nohandler`
	name := textAttribute()
	byFamily := nested(abi.AddressFamilies, fields{
		{"INET", nested(abi.LinkInetAttributes, nil)},
		{"INET6", nested(abi.LinkInet6Attributes, fields{
			{"FLAGS", hex(u32)}, {"TOKEN", ipv6}, {"ADDR_GEN_MODE", u8}, {"RA_MTU", u32}, {"CONF", arrayAttribute(i32)},
			{"STATS ICMP6STATS", arrayAttribute(u64)}, {"CACHEINFO", growing(each(u32, "max_reasm_len tstamp reachable_time retrans_time"))},
		})},
	})
	return netlinkBody{
		structure(fields{
			{"ifi_family", familyByte()}, {"ifi_type", enum(u16, abi.HardwareTypes)}, {"ifi_index", i32},
			{"ifi_flags", flags(u32, abi.LinkFlags)}, {"ifi_change", hex(u32)},
		}),
		attributesOf(abi.LinkAttributes, fields{
			{"IFNAME QDISC IFALIAS PHYS_PORT_NAME ALT_IFNAME PARENT_DEV_NAME PARENT_DEV_BUS_NAME", name},
			{"ADDRESS BROADCAST PERM_ADDRESS", anySize(showLinkLayerAddress)},
			{`MTU LINK MASTER TXQLEN WEIGHT NET_NS_PID NUM_VF GROUP PROMISCUITY NUM_TX_QUEUES NUM_RX_QUEUES CARRIER_CHANGES GSO_MAX_SEGS
				GSO_MAX_SIZE EVENT CARRIER_UP_COUNT CARRIER_DOWN_COUNT MIN_MTU MAX_MTU GRO_MAX_SIZE TSO_MAX_SIZE TSO_MAX_SEGS ALLMULTI
				GSO_IPV4_MAX_SIZE GRO_IPV4_MAX_SIZE MAX_PACING_OFFLOAD_HORIZON`, u32},
			{"NET_NS_FD LINK_NETNSID NEW_NETNSID IF_NETNSID NEW_IFINDEX", i32},
			{"HEADROOM TAILROOM", u16},
			{"LINKMODE CARRIER PROTO_DOWN NETNS_IMMUTABLE", u8},
			{"OPERSTATE", special(u8, abi.LinkStates).briefly(u8)},
			{"EXT_MASK", flags(u32, abi.LinkFilters)},
			{"STATS", growing(each(u32, counters))},
			{"STATS64", growing(each(u64, counters+" rx_otherhost_dropped"))},
			{"MAP", growing(append(each(hex(u64), "mem_start mem_end base_addr"), fields{{"irq", u16}, {"dma", u8}, {"port", u8}}...))},
			{"LINKINFO", nested(abi.LinkInfoAttributes, fields{{"KIND SLAVE_KIND", name}})},
			{"PROP_LIST", nestedList(abi.LinkAttributes, name)},
			{"XDP", nested(abi.LinkXDPAttributes, fields{
				{"FD EXPECTED_FD", i32}, {"ATTACHED", enum(u8, abi.XDPAttachments)}, {"FLAGS", hex(u32)}, {"PROG_ID DRV_PROG_ID SKB_PROG_ID HW_PROG_ID", u32},
			})},
			{"AF_SPEC", anySize(func(d *Decoder, v datum) {
				// A bridge has attributes of its own here.
				const bridge = 7
				if d.netlink.family == bridge {
					d.showBytes(v)
				} else {
					byFamily.show(d, v)
				}
			})},
		}),
	}
}

func addressBody() netlinkBody {
	return netlinkBody{
		structure(fields{
			{"ifa_family", familyByte()}, {"ifa_prefixlen", u8}, {"ifa_flags", flags(u8, abi.AddressFlags)},
			{"ifa_scope", special(hex(u8), abi.RouteScopes)}, {"ifa_index", u32},
		}),
		attributesOf(abi.AddressAttributes, fields{
			{"ADDRESS LOCAL BROADCAST ANYCAST MULTICAST", anySize(showNetworkAddress)}, {"LABEL", textAttribute()},
			{"CACHEINFO", growing(each(u32, "ifa_prefered ifa_valid cstamp tstamp"))}, {"FLAGS", flags(u32, abi.AddressFlags)},
			{"RT_PRIORITY", u32}, {"TARGET_NETNSID", i32}, {"PROTO", u8},
		}),
	}
}

func routeBody() netlinkBody {
	table, gateway := special(hex(u32), abi.RouteTables), anySize(showNetworkAddress)
	via := anySize(func(d *Decoder, v datum) {
		if len(v.b) < familySize {
			d.showBytes(v)
			return
		}
		outer := d.netlink.family
		d.w.BeginStruct(value.Plain)
		d.w.Field("rtvia_family")
		addressFamily.show(d, v.slice(0, familySize))
		d.w.Field("rtvia_addr")
		d.netlink.family = v.b[0]
		showNetworkAddress(d, v.from(familySize))
		d.netlink.family = outer
		d.w.EndStruct(false)
	})
	return netlinkBody{
		structure(fields{
			{"rtm_family", familyByte()}, {"rtm_dst_len", u8}, {"rtm_src_len", u8}, {"rtm_tos", hex(u8)}, {"rtm_table", table.storedAs(u8)},
			{"rtm_protocol", enum(u8, abi.RouteProtocols)}, {"rtm_scope", special(hex(u8), abi.RouteScopes)}, {"rtm_type", enum(u8, abi.RouteTypes)},
			{"rtm_flags", bitfield(u32, anyOf(abi.NextHopFlags), anyOf(abi.RouteFlags))},
		}),
		attributesOf(abi.RouteAttributes, fields{
			{"DST SRC GATEWAY PREFSRC", gateway}, {"VIA", via}, {"TABLE", table}, {"IIF OIF PRIORITY FLOW MARK UID NH_ID EXPIRES", u32},
			{"PREF TTL_PROPAGATE", u8}, {"ENCAP_TYPE", u16}, {"IP_PROTO", ipProtocol.storedAs(u8)}, {"SPORT DPORT", port},
			{"METRICS", nested(abi.RouteMetrics, fields{
				{"LOCK MTU WINDOW RTT RTTVAR SSTHRESH CWND ADVMSS REORDERING HOPLIMIT INITCWND FEATURES RTO_MIN INITRWND QUICKACK FASTOPEN_NO_COOKIE", u32},
				{"CC_ALGO", textAttribute()},
			})},
			{"CACHEINFO", growing(slices.Concat(each(u32, "rta_clntref rta_lastuse"), each(i32, "rta_expires rta_error"),
				fields{{"rta_used", u32}, {"rta_id", hex(u32)}}, each(u32, "rta_ts rta_tsage")))},
			{"MULTIPATH", nextHops(attributesOf(abi.RouteAttributes, fields{{"GATEWAY", gateway}, {"VIA", via}, {"FLOW", u32}, {"ENCAP_TYPE", u16}}))},
		}),
	}
}

// nextHops is a list of struct rtnexthop, each of which is followed by its attributes.
func nextHops(attrs *attributes) *kind {
	const hopSize = 8
	hop := structure(fields{
		{"rtnh_len", u16}, {"rtnh_flags", flags(u8, abi.NextHopFlags)}, {"rtnh_hops", u8}, {"rtnh_ifindex", i32}, {"attrs", anySize(attrs.show)},
	})
	return anySize(func(d *Decoder, v datum) {
		d.w.BeginList()
		for n := 0; len(v.b) >= hopSize && n < d.opts.elements(); n++ {
			size := uint64(le.Uint16(v.b))
			if size < hopSize || size > v.size {
				break
			}
			hop.show(d, v.slice(0, size))
			v = v.from(netlinkAligned(size))
		}
		d.w.EndList(v.size > 0, 0)
	})
}

func ruleBody() netlinkBody {
	table := special(hex(u32), abi.RouteTables)
	return netlinkBody{
		structure(fields{
			{"family", familyByte()}, {"dst_len", u8}, {"src_len", u8}, {"tos", hex(u8)}, {"table", enum(u8, abi.RouteTables)},
			{"res1", hex(u8).nonzero()}, {"res2", hex(u8).nonzero()}, {"action", enum(u8, abi.RuleActions)}, {"flags", flags(u32, abi.RuleFlags)},
		}),
		attributesOf(abi.RuleAttributes, fields{
			{"DST SRC", anySize(showNetworkAddress)}, {"IIFNAME OIFNAME", textAttribute()}, {"TABLE", table},
			{"GOTO PRIORITY FLOW SUPPRESS_IFGROUP SUPPRESS_PREFIXLEN", u32}, {"FWMARK FWMASK", hex(u32)}, {"TUN_ID", bigEndian(u64)},
			{"L3MDEV DSCP", u8}, {"PROTOCOL", enum(u8, abi.RouteProtocols)}, {"IP_PROTO", ipProtocol.storedAs(u8)},
			{"UID_RANGE", structure(each(u32, "start end"))}, {"SPORT_RANGE DPORT_RANGE", structure(each(u16, "start end"))},
		}),
	}
}

func neighbourBody() netlinkBody {
	return netlinkBody{
		structure(fields{
			{"ndm_family", familyByte()}, {"ndm_ifindex", i32}, {"ndm_state", flags(u16, abi.NeighbourStates)},
			{"ndm_flags", flags(u8, abi.NeighbourFlags)}, {"ndm_type", enum(u8, abi.RouteTypes)},
		}),
		attributesOf(abi.NeighbourAttributes, fields{
			{"DST", anySize(showNetworkAddress)}, {"LLADDR", anySize(showLinkLayerAddress)},
			{"CACHEINFO", growing(each(u32, "ndm_confirmed ndm_used ndm_updated ndm_refcnt"))},
			{"PROBES VNI IFINDEX MASTER SRC_VNI NH_ID", u32}, {"LINK_NETNSID", i32}, {"VLAN", u16}, {"PORT", port},
			{"PROTOCOL", enum(u8, abi.RouteProtocols)}, {"FLAGS_EXT", hex(u32)},
		}),
	}
}
