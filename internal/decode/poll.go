package decode

import (
	"slices"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event/value"
)

const pollfdSize = 8

var (
	pollEvents = flags(u16, abi.PollEvents)

	// The kernel skips a negative descriptor.
	pollWanted = structure(fields{
		{"fd", fd}, {"events", pollEvents.showIf(func(d *Decoder) bool { return int32(d.get("fd")) >= 0 })}, {"", pad(2)},
	})
	pollGiven = array(pollWanted, by("nfds"))
	pollReady = structure(fields{{"fd", fd}, {"", pad(2)}, {"revents", pollEvents}})
	// pollFound captures more elements than pollGiven does, because only the few that are
	// ready are shown.
	pollFound = blob(by("nfds"), 1024*pollfdSize, showReady).storedAs(pollReady)

	// pollfds shows the descriptors that were asked about, and then those that are ready.
	// Descriptors are named only at the entry, since both lists have the same ones.
	pollfds = reported(pollGiven).shownBy(showPollfds).capturedBy(func(p *planner, at place) {
		if p.exit {
			p.Unless(plan.JumpEq, plan.Ret, plan.Imm(0), func() { p.onSuccess(func() { p.deref(pollFound, at, true) }) })
		} else {
			p.deref(pollGiven, at, true)
		}
	}).with(func(k *kind) { k.wrote = foundSome })
)

func showPollfds(d *Decoder, v datum) {
	switch {
	case d.w.Brief() || !foundSome(d):
		d.showUnchanged(pollGiven, v.n)
	case d.part == Written:
		d.showAt(&d.call.Out, pollFound, v.n)
	default:
		d.w.BeginChange()
		d.showAt(&d.call.In, pollGiven, v.n)
		d.w.Changed()
		d.showAt(&d.call.Out, pollFound, v.n)
		d.w.EndChange()
	}
}

func showReady(d *Decoder, v datum) {
	shown := 0
	d.w.BeginList()
	for b := v.b; len(b) >= pollfdSize && shown < d.opts.elements(); b = b[pollfdSize:] {
		if le.Uint16(b[6:]) != 0 {
			pollReady.show(d, datumOf(b[:pollfdSize]))
			shown++
		}
	}
	d.w.EndList(int64(shown) < d.call.Ret, uint64(d.call.Ret))
}

func timedOut(d *Decoder) string {
	if d.call.Ret == 0 {
		return "Timeout"
	}
	return ""
}

// reportLeft shows the time that was left, if the named argument points to one.
func (d *Decoder) reportLeft(name string, time *kind) {
	if addr := d.get(name); addr != 0 {
		d.w.Label("left")
		d.showAt(&d.call.Out, time, addr)
	}
}

func pollCall(name string, time *kind, rest args) *row {
	return sys(name, append(args{{"ufds", pollfds}, {"nfds", u32}}, rest...)).in(groupDesc).remarks(timedOut).reports(func(d *Decoder) {
		if foundSome(d) {
			d.showAt(&d.call.Out, pollFound, d.get("ufds"))
			d.reportLeft("tsp", time)
		}
	})
}

func ppoll(name string, time *kind) *row {
	return pollCall(name, time, args{{"tsp", reported(time)}, {"sigmask", givenMask}, {"sigsetsize", ulong}})
}

var selectSets = args{{"n", i32}, {"inp", reported(fdSet)}, {"outp", reported(fdSet)}, {"exp", reported(fdSet)}}

func selectCall(name, timeout string, time *kind, rest ...field) *row {
	a := slices.Concat(selectSets, args{{timeout, reported(time)}}, rest)
	return sys(name, a).in(groupDesc).remarks(timedOut).reports(func(d *Decoder) {
		if !foundSome(d) {
			return
		}
		for i, word := range [...]string{"in", "out", "except"} {
			addr := d.get(selectSets[1+i].name)
			if v, ok := d.fetch(&d.call.Out, fdSet, addr); ok && slices.ContainsFunc(v.b, func(b byte) bool { return b != 0 }) {
				d.w.Label(word)
				d.showBits(v, d.get("n"), showMember)
			}
		}
		d.reportLeft(timeout, time)
	})
}

// sigsetArgument is how a call with too few registers takes a signal mask.
var sigsetArgument = in(structure(fields{{"sigmask", signalMask(follow, "sigsetsize")}, {"sigsetsize", ulong}}))

var (
	epollFields = fields{{"events", flags(u32, abi.EpollEvents)}, {"data", u64.shownBy(showEpollData)}}
	epollEvent  = structure(epollFields).except(abi.AMD64, structure(epollFields).packed())
	epollOp     = enum(u32, abi.EpollOps)
	epollWait   = args{{"epfd", fd}, {"events", out(array(epollEvent, byResult))}, {"maxevents", i32}}
)

func showEpollData(d *Decoder, v datum) {
	d.w.BeginStruct(value.Plain)
	d.w.Field("u32")
	d.w.Uint(uint64(uint32(v.n)))
	d.w.Field("u64")
	d.w.Uint(v.n)
	d.w.EndStruct(false)
}

var pollCalls = []*row{
	pollCall("poll", nil, args{{"timeout_msecs", i32}}),
	ppoll("ppoll", timespec),
	ppoll("ppoll_time64", timespec64),
	selectCall("select", "tvp", timeval),
	selectCall("_newselect", "tvp", timeval),
	sys("select", args{{"arg", in(argumentBlock(slices.Concat(selectSets, args{{"tvp", reported(timeval)}})))}}).only(abi.I386).remarks(timedOut),
	selectCall("pselect6", "tsp", timespec, field{"sig", sigsetArgument}),
	selectCall("pselect6_time64", "tsp", timespec64, field{"sig", sigsetArgument}),

	sys("epoll_create", args{{"size", i32}}).returns(fd),
	sys("epoll_create1", args{{"flags", flags(u32, abi.EpollFlags)}}).returns(fd),
	sys("epoll_ctl", args{{"epfd", fd}, {"op", epollOp}, {"fd", fd}, {"event", in(epollEvent)}}).on("op", abi.EpollOps,
		is("EPOLL_CTL_DEL", args{{"fd", fd}, {"event", ptr}}),
	),
	sys("epoll_wait", slices.Concat(epollWait, args{{"timeout", i32}})),
	sys("epoll_pwait", slices.Concat(epollWait, args{{"timeout", i32}, {"sigmask", givenMask}, {"sigsetsize", ulong}})),
	sys("epoll_pwait2", slices.Concat(epollWait, args{{"timeout", in(timespec64)}, {"sigmask", givenMask}, {"sigsetsize", ulong}})),
}
