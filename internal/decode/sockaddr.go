package decode

import (
	"bytes"
	"math"
	"math/bits"
	"net/netip"

	"sysreel/internal/abi"
	"sysreel/internal/event/value"
)

const (
	familySize  = 2
	unixPathMax = 108
)

var (
	addressFamily = enum(u16, abi.AddressFamilies)
	ipv4          = u32.shownBy(func(d *Decoder, v datum) { d.w.IP(netip.AddrFrom4([4]byte(v.b))) })
	ipv6          = inline(u32, 4).shownBy(func(d *Decoder, v datum) { d.w.IP(netip.AddrFrom16([16]byte(v.b))) })
	etherType     = bigEndian(special(hex(u16), abi.EtherProtocols))
	etherProtocol = etherType.briefly(u16.shownBy(func(d *Decoder, v datum) {
		d.w.BeginStruct(value.Swapped)
		d.w.Field("protocol")
		etherType.show(d, v)
		d.w.EndStruct(false)
	}))

	inetAddress  = is("AF_INET", fields{{"sin_port", port}, {"sin_addr", ipv4}})
	inet6Address = is("AF_INET6", fields{{"sin6_port", port}, {"sin6_flowinfo", bigEndian(u32)}, {"sin6_addr", ipv6}, {"sin6_scope_id", u32}})

	sockaddr = union(fields{
		{"sa_family", addressFamily}, {"sa_data", octets(126).shownBy(showAddressData).trailing()},
	}, "sa_family", abi.AddressFamilies,
		inetAddress, inet6Address,
		is("AF_UNIX", fields{{"sun_path", octets(unixPathMax).shownBy(showUnixPath).trailing()}}),
		is("AF_NETLINK", fields{{"nl_pid", u32}, {"nl_groups", hex(u32)}}),
		is("AF_PACKET", fields{
			{"sll_protocol", etherProtocol}, {"sll_ifindex", i32}, {"sll_hatype", enum(u16, abi.HardwareTypes)},
			{"sll_pkttype", enum(u8, abi.PacketTypes)}, {"sll_halen", u8},
			{"sll_addr", octets(8).shownBy(showLinkAddress).trailing().unlessZero("sll_halen")},
		}),
		&record{labels: "AF_VSOCK", printed: "sa_family svm_cid", fields: fields{
			{"svm_port", special(hex(u32), abi.VsockPorts)}, {"svm_cid", special(hex(u32), abi.VsockCIDs)}, {"svm_flags", flags(u8, abi.VsockFlags)},
		}},
	)
)

// bigEndian is the integer k in network byte order.
func bigEndian(k *kind) *kind {
	return k.shownBy(func(d *Decoder, v datum) {
		v.n = bits.ReverseBytes64(v.n) >> (64 - 8*len(v.b))
		k.show(d, v)
	})
}

var showBuffer = buffer(length{}).show

// showUnixPath keeps the NUL with which an abstract name starts. Such a name
// ends only where the address does.
func showUnixPath(d *Decoder, v datum) {
	name, ended := v.b[:min(len(v.b), unixPathMax)], false
	if name[0] != 0 {
		name, _, ended = bytes.Cut(name, []byte{0})
	}
	d.w.String(name, !ended && uint64(len(name)) < min(v.size, unixPathMax))
}

var hexOctet = hex(u8)

func showLinkAddress(d *Decoder, v datum) {
	n := d.get("sll_halen")
	d.showList(hexOctet, datum{b: v.b[:min(n, uint64(len(v.b)))], size: n})
}

// socketAddress is a pointer, made by pointerTo, to a socket address of n bytes. An
// address that is too short to hold a family, such as the sender's on a stream, is shown
// as a pointer.
func socketAddress(pointerTo func(*kind) *kind, n length) *kind {
	return pointerTo(sized(anyAddress, n)).ifLength(n, familySize, math.MaxUint64)
}
