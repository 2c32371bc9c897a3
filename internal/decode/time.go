package decode

import (
	"slices"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event/value"
)

// The structs of time. On i386, timespec is the old one of 32 bits, and
// timespec64 that of the calls whose names end in time64.
var (
	timespec = structure(fields{{"tv_sec", long}, {"tv_nsec", long}})
	// The kernel ignores the upper half of a 32-bit program's nanoseconds.
	timespec64 = structure(fields{{"tv_sec", i64}, {"tv_nsec", long}, {"", absent.except(abi.I386, pad(4))}})
	timeval    = structure(fields{{"tv_sec", long}, {"tv_usec", long}})
	timezone   = structure(each(i32, "tz_minuteswest tz_dsttime"))
	itimerval  = intervalOf(timeval)

	// seconds is a time_t of the wall clock.
	seconds = long.shownBy(func(d *Decoder, v datum) {
		showInt(d, v)
		d.w.Date(v.signed(), 0, 0)
	})

	clockID      = enum(i32, abi.ClockIDs)
	timerFlags   = flags(u32, abi.TimerFlags)
	timerfdFlags = flags(u32, abi.TimerfdFlags)
	itimer       = enum(u32, abi.Itimers)

	sigevent = union(fields{
		{"sigev_value", ulong.shownBy(showSigval).showIf(func(d *Decoder) bool { return !d.w.Brief() || d.get("sigev_value") != 0 })},
		{"sigev_signo", signal}, {"sigev_notify", enum(u32, abi.SigevNotify)},
	}, "sigev_notify", abi.SigevNotify,
		is("SIGEV_THREAD_ID", fields{{"sigev_notify_thread_id", i32}}),
		is("SIGEV_THREAD", each(ptr, "sigev_notify_function sigev_notify_attributes")),
	)
)

func showSigval(d *Decoder, v datum) {
	d.w.BeginStruct(value.Plain)
	d.w.Field("sival_int")
	d.w.Int(int64(int32(v.n)))
	d.w.Field("sival_ptr")
	d.w.Pointer(v.n)
	d.w.EndStruct(false)
}

func intervalOf(time *kind) *kind { return structure(each(time, "it_interval it_value")) }

// dated is a timespec or timeval of the wall clock, whose fraction has 9 or 6 digits.
func dated(time *kind, digits int) *kind {
	return time.shownBy(func(d *Decoder, v datum) {
		time.show(d, v)
		half := len(v.b) / 2
		fraction := datumOf(v.b[half:][:d.abi.WordSize()]).signed()
		if digits == 6 {
			fraction *= 1000
		}
		d.w.Date(datumOf(v.b[:half]).signed(), fraction, digits)
	})
}

// errRestartBlock is how a relative sleep ends when a signal interrupts it.
const errRestartBlock = 516

// timeLeft points to where a sleep that was interrupted says how long it had to go.
func timeLeft(time *kind) *kind {
	return outIf(time,
		func(d *Decoder) bool { return d.returned() && d.call.Errno() == errRestartBlock },
		func(p *planner, body func()) { p.Unless(plan.JumpNe, plan.Ret, plan.Imm(1<<64-errRestartBlock), body) })
}

// timexOf is a struct timex whose longs are of kind n. They are always aligned.
func timexOf(n *kind) *kind {
	n = n.with(func(k *kind) {
		narrow := k.measure
		k.measure = func(id abi.ID) (int, int) { size, _ := narrow(id); return size, size }
	})
	return structure(slices.Concat(
		fields{{"modes", flags(u32, abi.AdjtimexModes)}}, each(n, "offset freq maxerror esterror"),
		fields{{"status", flags(u32, abi.AdjtimexStatus)}}, each(n, "constant precision tolerance"),
		fields{{"time", structure(each(n, "tv_sec tv_usec"))}}, each(n, "tick ppsfreq jitter"),
		fields{{"shift", i32}}, each(n, "stabil jitcnt calcnt errcnt stbcnt"), fields{{"tai", i32}},
	))
}

var timex = timexOf(long)

// clockCalls declares the calls that i386 has twice. The suffix short is added to names
// that end in "time", and the suffix long to the others.
func clockCalls(short, long string, time, timex *kind) []*row {
	interval := intervalOf(time)
	return []*row{
		sys("clock_gettime"+short, args{{"which_clock", clockID}, {"tp", out(time)}}).in(groupClock),
		sys("clock_settime"+short, args{{"which_clock", clockID}, {"tp", in(time)}}).in(groupClock),
		sys("clock_getres"+long, args{{"which_clock", clockID}, {"tp", out(time)}}).in(groupClock),
		sys("clock_adjtime"+short, args{{"which_clock", clockID}, {"utx", updated(timex)}}).in(groupClock).namedBy(abi.ClockStates),
		sys("clock_nanosleep"+long, args{{"which_clock", clockID}, {"flags", timerFlags}, {"rqtp", in(time)}, {"rmtp", timeLeft(time)}}),
		sys("timer_gettime"+short, args{{"timer_id", i32}, {"setting", out(interval)}}),
		sys("timer_settime"+short, args{{"timer_id", i32}, {"flags", timerFlags}, {"new_setting", in(interval)}, {"old_setting", out(interval)}}),
		sys("timerfd_gettime"+short, args{{"ufd", fd}, {"otmr", out(interval)}}),
		sys("timerfd_settime"+short, args{{"ufd", fd}, {"flags", timerfdFlags}, {"utmr", in(interval)}, {"otmr", out(interval)}}),
	}
}

var timeCalls = slices.Concat(
	clockCalls("", "", timespec, timex),
	clockCalls("64", "_time64", timespec64, timexOf(i64)),
	inGroup(groupClock, []*row{
		sys("time", args{{"tloc", out(seconds)}}),
		sys("stime", args{{"tptr", in(seconds)}}),
		sys("gettimeofday", args{{"tv", out(timeval)}, {"tz", out(timezone)}}),
		sys("settimeofday", args{{"tv", in(timeval)}, {"tz", in(timezone)}}),
		sys("adjtimex", args{{"txc_p", updated(timex)}}).namedBy(abi.ClockStates),
	}),
	alike("timer_getoverrun timer_delete", args{{"timer_id", i32}}),
	[]*row{
		sys("nanosleep", args{{"rqtp", in(timespec)}, {"rmtp", timeLeft(timespec)}}),
		sys("alarm", args{{"seconds", u32}}),
		sys("getitimer", args{{"which", itimer}, {"value", out(itimerval)}}),
		sys("setitimer", args{{"which", itimer}, {"value", in(itimerval)}, {"ovalue", out(itimerval)}}),
		sys("timer_create", args{{"which_clock", clockID}, {"timer_event_spec", in(sigevent)}, {"created_timer_id", out(i32)}}),
		sys("timerfd_create", args{{"clockid", clockID}, {"flags", timerfdFlags}}).returns(fd),
	})
