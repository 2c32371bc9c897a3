package decode

import (
	"slices"
	"strings"

	"sysreel/internal/abi"
)

const socketTypeMask = 0xf

var (
	// socketFD keeps the socket calls out of %desc, as strace does.
	socketFD = fd.with(func(k *kind) { k.groups = 0 })

	socketFamily = addressFamily.storedAs(u32)
	socketType   = bitfield(u32, oneOf(socketTypeMask, abi.SocketTypes), anyOf(abi.SocketFlags))
	socketFlags  = flags(u32, abi.SocketFlags)
	shutdownHow  = enum(u32, abi.ShutdownHow)

	givenAddress = socketAddress(in, by("addrlen"))

	sendArgs = args{{"fd", socketFD}, {"buff", in(payload(by("len")))}, {"len", ulong}, {"flags", messageFlags}}
	// With MSG_TRUNC the result is the datagram's length, however little of it fitted.
	recvArgs = args{{"fd", socketFD}, {"ubuf", outWhen(payload(byResult.atMost("size")), copiesData)}, {"size", ulong}, {"flags", messageFlags}}
)

// copiesData reports whether a call that receives copies the data. With
// MSG_TRUNC, TCP discards it and leaves the buffer as it was.
func copiesData(d *Decoder) bool {
	const truncate, errorQueue, stream, familyInet, familyInet6, tcp, mptcp = 0x20, 0x2000, 1, 2, 10, 6, 262
	if d.get("flags")&(truncate|errorQueue) != truncate {
		return true
	}
	fd := d.call.In.FD(int32(d.get("fd")))
	if fd == nil {
		return true
	}
	s := &fd.Socket
	return s.Type != stream || s.Family != familyInet && s.Family != familyInet6 || s.Protocol != tcp && s.Protocol != mptcp
}

// filledAddress is an address that the kernel writes, and its length.
func filledAddress(name, length string) args {
	return args{{name, socketAddress(out, behind(length))}, {length, inout(i32)}}
}

func acceptCall(name string, rest args) *row {
	return sys(name, slices.Concat(args{{"fd", socketFD}}, filledAddress("upeer_sockaddr", "upeer_addrlen"), rest)).returns(socketFD)
}

var ipProtocol, netlinkProtocol = enum(u32, abi.IPProtocols), enum(u32, abi.NetlinkProtocols)

// socketProtocol is a protocol number, whose meaning depends on the address family.
var socketProtocol = i32.shownBy(func(d *Decoder, v datum) {
	switch family, _ := d.constant(abi.AddressFamilies, d.get("family"), anyBit); family.Full {
	case "AF_INET", "AF_INET6":
		ipProtocol.show(d, v)
	case "AF_NETLINK":
		netlinkProtocol.show(d, v)
	case "AF_PACKET":
		etherProtocol.show(d, datumOf(v.b[:2]))
	default:
		showInt(d, v)
	}
})

// createCall declares a call that makes sockets.
func createCall(name string, rest args) *row {
	return sys(name, append(args{{"family", socketFamily}, {"type", socketType}, {"protocol", socketProtocol}}, rest...))
}

func recvmmsgCall(name string, time *kind) *row {
	return sys(name, args{{"fd", socketFD}, {"mmsg", receivedMessages}, {"vlen", u32}, {"flags", messageFlags}, {"timeout", reported(time)}}).
		reports(func(d *Decoder) { d.reportLeft("timeout", time) })
}

// socketcall is how i386 reached the other calls before they had numbers.
func socketcall() *row {
	cases := []*record{
		becomes("SYS_SEND", sys("send", sendArgs).in(groupNetwork)).from("args"),
		becomes("SYS_RECV", sys("recv", recvArgs).in(groupNetwork)).from("args"),
	}
	for name := range strings.FieldsSeq(`socket bind connect listen accept getsockname getpeername socketpair
		sendto recvfrom shutdown setsockopt getsockopt sendmsg recvmsg accept4 recvmmsg sendmmsg`) {
		cases = append(cases, calls("SYS_"+strings.ToUpper(name), name).from("args"))
	}
	return sys("socketcall", args{{"call", enum(u32, abi.SocketCalls)}, {"args", ptr}}).on("call", abi.SocketCalls, cases...)
}

var networkCalls = append(inGroup(groupNetwork, slices.Concat([]*row{
	createCall("socket", nil).returns(socketFD),
	createCall("socketpair", args{{"usockvec", out(inline(socketFD, 2))}}),
	sys("bind", args{{"fd", socketFD}, {"umyaddr", givenAddress}, {"addrlen", i32}}),
	sys("connect", args{{"fd", socketFD}, {"uservaddr", givenAddress}, {"addrlen", i32}}),
	sys("listen", args{{"fd", socketFD}, {"backlog", i32}}),
	acceptCall("accept", nil),
	acceptCall("accept4", args{{"flags", socketFlags}}),
	sys("shutdown", args{{"fd", socketFD}, {"how", shutdownHow}}),

	sys("sendto", slices.Concat(sendArgs, args{{"addr", socketAddress(in, by("addr_len"))}, {"addr_len", i32}})),
	sys("recvfrom", slices.Concat(recvArgs, filledAddress("addr", "addr_len"))),
	sys("sendmsg", args{{"fd", socketFD}, {"msg", in(sentHeader)}, {"flags", messageFlags}}),
	sys("recvmsg", args{{"fd", socketFD}, {"msg", receivedMessage}, {"flags", messageFlags}}),
	sys("sendmmsg", args{{"fd", socketFD}, {"mmsg", sentMessages}, {"vlen", u32}, {"flags", messageFlags}}),
	recvmmsgCall("recvmmsg", timespec),
	recvmmsgCall("recvmmsg_time64", timespec64),

	optionCall("setsockopt", in, by("optlen"), i32),
	optionCall("getsockopt", out, behind("optlen"), inout(i32)),
},
	alike("getsockname getpeername", append(args{{"fd", socketFD}}, filledAddress("usockaddr", "usockaddr_len")...)),
)), socketcall())
