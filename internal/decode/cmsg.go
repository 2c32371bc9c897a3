package decode

import (
	"slices"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
)

const (
	// controlMax has room for the 253 descriptors that a message can pass, and
	// for all else that comes with them.
	controlMax = 2048
	// SCM_RIGHTS and SCM_PIDFD of SOL_SOCKET, with the level and the type read as one
	// 64-bit word.
	rightsMessage, pidfdMessage = 1<<32 | 1, 4<<32 | 1
)

var (
	controlMessages = blob(by("msg_controllen"), controlMax, showControl).capturedBy(captureRights)

	credentials = structure(fields{{"pid", i32}, {"uid", owner}, {"gid", owner}})

	extendedError = structure(slices.Concat(
		fields{{"ee_errno", u32}}, each(u8, "ee_origin ee_type ee_code"), each(u32, "ee_info ee_data"),
		fields{{"offender", sockaddr.trailing()}},
	))
	// wideTimeval is struct __kernel_sock_timeval.
	wideTimeval = structure(each(i64, "tv_sec tv_usec"))

	controlMessage = structOf((&record{fields: slices.Concat(
		fields{{"cmsg_len", ulong}, {"cmsg_level", socketLevel}, {"cmsg_type", i32}}, controlData(buffer(length{})),
	)}).on("cmsg_level", abi.SocketLevels,
		controlLevel("SOL_SOCKET", abi.SocketMessages,
			is("SCM_RIGHTS SCM_PIDFD", controlData(listed(fd))),
			is("SCM_CREDENTIALS", controlData(credentials)),
			is("SO_TIMESTAMP_OLD", controlData(timeval)),
			is("SO_TIMESTAMPNS_OLD", controlData(timespec)),
			is("SO_TIMESTAMPING_OLD", controlData(listed(timespec))),
			is("SO_TIMESTAMP_NEW", controlData(wideTimeval)),
			is("SO_TIMESTAMPNS_NEW", controlData(timespec64)),
			is("SO_TIMESTAMPING_NEW", controlData(listed(timespec64))),
			is("SO_MARK SO_RXQ_OVFL", controlData(listed(u32)))),
		controlLevel("SOL_IP", abi.IPOptions,
			is("IP_PKTINFO", controlData(structure(fields{{"ipi_ifindex", i32}, {"ipi_spec_dst", ipv4}, {"ipi_addr", ipv4}}))),
			is("IP_TTL IP_CHECKSUM", controlData(listed(u32))),
			is("IP_TOS", controlData(listed(hexOctet))),
			is("IP_RECVERR", controlData(extendedError)),
			is("IP_ORIGDSTADDR", controlData(sockaddr))),
		controlLevel("SOL_IPV6", abi.IPv6Options,
			is("IPV6_PKTINFO", controlData(structure(fields{{"ipi6_addr", ipv6}, {"ipi6_ifindex", i32}}))),
			is("IPV6_HOPLIMIT IPV6_TCLASS", controlData(listed(i32))),
			is("IPV6_RECVERR", controlData(extendedError)),
			is("IPV6_ORIGDSTADDR", controlData(sockaddr))),
		controlLevel("SOL_UDP", abi.UDPOptions,
			is("UDP_SEGMENT", controlData(listed(u16))),
			is("UDP_GRO", controlData(listed(i32)))),
	))
)

func controlLevel(level string, types *abi.Set, cases ...*record) *record {
	rest := append(fields{{"cmsg_type", enum(u32, types)}}, controlData(buffer(length{}))...)
	return is(level, rest).on("cmsg_type", types, cases...)
}

// controlData is what follows the header of a control message.
func controlData(k *kind) fields {
	return fields{{"cmsg_data", octets(0).shownBy(k.show).trailing()}}
}

// listed is an array of k that fills the bytes of a control message.
func listed(k *kind) *kind {
	return k.shownBy(func(d *Decoder, v datum) {
		v.b = v.b[:min(len(v.b), d.opts.elements()*k.size(d.abi))]
		d.showList(k, v)
	})
}

// controlHeaderSize is that of a struct cmsghdr: a long and two ints.
func controlHeaderSize(id abi.ID) int { return id.WordSize() + 8 }

// showControl stops after a message whose length is impossible, as the kernel does.
func showControl(d *Decoder, v datum) {
	size, header := d.abi.WordSize(), controlHeaderSize(d.abi)
	d.w.BeginList()
	b, more := v.b, v.cut()
	for len(b) >= header {
		n := word(b[:size])
		captured := int(min(max(n, uint64(header)), uint64(len(b))))
		controlMessage.show(d, datum{b: b[:captured], size: n})
		b = b[min(roundUp(captured, size), len(b)):]
		if n < uint64(header) {
			more = more || len(b) > 0
			break
		}
	}
	d.w.EndList(more, 0)
}

// captureRights names the descriptors of SCM_RIGHTS and SCM_PIDFD messages.
func captureRights(p *planner, at place) {
	if !p.live {
		return
	}
	size, header := p.abi.WordSize(), uint64(controlHeaderSize(p.abi))
	cursor, end, n, done := p.own(at.reg), p.own(at.bytes.Reg), p.Temp(), p.Label()
	p.Do(plan.Min, end, plan.Imm(controlMax))
	p.Do(plan.Add, end, cursor.Plus(0))
	p.Loop(cursor, end.Plus(0), 0, func() {
		p.Load(n, cursor.Plus(0), size)
		p.JumpIf(plan.JumpLt, n, plan.Imm(header), done)
		p.Do(plan.Min, n, plan.Imm(controlMax))

		data := p.Temp()
		p.Load(data, cursor.Plus(uint64(size)), 8)
		p.Switch(data, []plan.Case{{Values: []uint64{rightsMessage, pidfdMessage}, Body: func() {
			bytes := p.Temp()
			p.Do(plan.Move, data, cursor.Plus(header))
			p.Do(plan.Move, bytes, n.Plus(-header))
			list := place{reg: data, memory: true, size: 4 * p.opts.elements(), bytes: bytes.Plus(0)}
			p.each(list, 4, func(at place) { p.visit(fd, at) })
		}}}, func() {})

		p.Do(plan.Add, n, plan.Imm(uint64(size-1)))
		p.Do(plan.And, n, plan.Imm(-uint64(size)))
		p.Do(plan.Add, cursor, n.Plus(0))
	})
	p.Place(done)
}
