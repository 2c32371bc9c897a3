package decode

import (
	"math"

	"sysreel/internal/abi"
)

var socketLevel = enum(u32, abi.SocketLevels)

// optionCall declares setsockopt or getsockopt, whose value of n bytes is
// reached through pointerTo and followed by optlen.
func optionCall(name string, pointerTo func(*kind) *kind, n length, optlen *kind) *row {
	rest := func(optval *kind) args { return args{{"optval", optval}, {"optlen", optlen}} }
	structured := func(k *kind) *kind { return pointerTo(sized(k, n)).ifLength(n, 1, math.MaxUint64) }
	number := func(k *kind) *kind { return structured(scalarOption(k)) }
	data, plain := pointerTo(buffer(n)), rest(pointerTo(optionValue(n)))
	level := func(label string, options *abi.Set, cases ...*record) *record {
		return is(label, append(args{{"optname", enum(u32, options)}}, plain...)).on("optname", options, cases...)
	}

	socketCases := []*record{
		is("SO_LINGER", rest(structured(structure(each(i32, "l_onoff l_linger"))))),
		is("SO_PEERCRED", rest(structured(credentials))),
		is("SO_COOKIE SO_NETNS_COOKIE", rest(number(u64).briefly(data))),
		is("SO_PEERPIDFD", rest(number(fd))),
		is("SO_PEERGROUPS", rest(pointerTo(array(owner, n.inBytes())))),
		is("SO_BINDTODEVICE SO_PEERSEC", rest(data)),
		is("SO_RCVTIMEO_OLD SO_SNDTIMEO_OLD", rest(structured(timeval).briefly(data))),
		is("SO_RCVTIMEO_NEW SO_SNDTIMEO_NEW", rest(structured(wideTimeval).briefly(data))),
	}
	if data.written {
		socketCases = append(socketCases, is("SO_ERROR", rest(number(i32.shownBy(showErrno)))),
			// For getsockopt this number is SO_GET_FILTER, whose length counts instructions.
			is("SO_ATTACH_FILTER", rest(pointerTo(array(filterInstruction(hex(u32)), n)))))
	} else {
		socketCases = append(socketCases, is("SO_ATTACH_FILTER SO_ATTACH_REUSEPORT_CBPF", rest(structured(filterProgram(hex(u32))))))
	}
	return sys(name, append(args{{"fd", socketFD}, {"level", socketLevel}, {"optname", rareOptionName}}, plain...)).on("level", abi.SocketLevels,
		level("SOL_SOCKET", abi.SocketOptions, socketCases...),
		level("SOL_IP", abi.IPOptions,
			// An address, or one of two structs.
			is("IP_MULTICAST_IF", rest(pointerTo(binary(n)).briefly(pointerTo(optionValue(n))))),
			is("IP_ADD_MEMBERSHIP IP_DROP_MEMBERSHIP", rest(structured(structure(fields{
				{"imr_multiaddr", ipv4}, {"imr_interface", ipv4}, {"imr_ifindex", i32},
			}))))),
		level("SOL_IPV6", abi.IPv6Options,
			is("IPV6_ADD_MEMBERSHIP IPV6_DROP_MEMBERSHIP IPV6_JOIN_ANYCAST IPV6_LEAVE_ANYCAST", rest(structured(structure(fields{
				{"ipv6mr_multiaddr", ipv6}, {"ipv6mr_interface", i32},
			}))))),
		level("SOL_TCP", abi.TCPOptions,
			is("TCP_CONGESTION TCP_ULP", rest(data)),
			is("TCP_INFO", rest(typed(structured, "tcp_info").briefly(data)))),
		level("SOL_UDP", abi.UDPOptions),
		level("SOL_NETLINK", abi.NetlinkOptions),
		level("SOL_PACKET", abi.PacketOptions),
	)
}

// scalarOption is the scalar k, or its first bytes if the length allows no more.
func scalarOption(k *kind) *kind {
	return k.with(func(o *kind) {
		o.scalar = false
		o.show = func(d *Decoder, v datum) {
			if len(v.b) < k.size(d.abi) {
				d.w.Binary(v.b, v.cut())
				return
			}
			d.w.BeginRef()
			k.show(d, v)
			d.w.EndRef()
		}
	})
}

// optionValue is an option with no plan of its own. Unless rareOptions has it, it is shown as
// an int if it has that size, as most options do, and as a buffer otherwise.
func optionValue(n length) *kind {
	const intSize = 4
	return buffer(n).with(func(k *kind) {
		k.extent = &extent{length: n, limit: func(o *Options, _ int) int { return max(o.StringLimit, intSize) }}
		k.show = func(d *Decoder, v datum) {
			rare := d.rareOption(v)
			switch {
			case rare != nil && !d.w.Uniform():
			case v.size != intSize || v.cut():
				showBuffer(d, v)
			default:
				d.w.BeginRef()
				showInt(d, v)
				d.w.EndRef()
			}
			d.showDecoded("optval", rare, v)
		}
	})
}
