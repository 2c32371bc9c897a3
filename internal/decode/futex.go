package decode

import (
	"sysreel/internal/abi"
	"sysreel/internal/event/value"
)

const (
	futexPrivate, futexRealtime = 128, 256
	futex2SizeMask              = 3
)

var (
	futexOp      = bitfield(u32, oneOf(^uint64(futexRealtime), abi.FutexOps), anyOf(abi.FutexClock))
	futexBitset  = special(hex(u32), abi.FutexBitsets)
	futex2Flags  = bitfield(u32, oneOf(futex2SizeMask, abi.Futex2Sizes), anyOf(abi.Futex2Flags))
	futexWaiter  = structure(fields{{"val", hex(u64)}, {"uaddr", pointer64}, {"flags", futex2Flags}, {"__reserved", hex(u32).nonzero()}})
	futexWakeOp  = enum(u32, abi.FutexWakeOps)
	futexCompare = enum(u32, abi.FutexComparisons)
)

// showWakeOp takes apart what FUTEX_OP put together. Its operands are signed, of 12 bits.
func showWakeOp(d *Decoder, v datum) {
	d.w.BeginStruct(value.Plain)
	d.w.Field("op")
	futexWakeOp.show(d, datum{n: v.n >> 28 & 7, b: v.b})
	if v.n>>31 != 0 {
		d.w.Field("oparg_shift")
	} else {
		d.w.Field("oparg")
	}
	d.w.Int(int64(int32(v.n<<8) >> 20))
	d.w.Field("cmp")
	futexCompare.show(d, datum{n: v.n >> 24 & 0xf, b: v.b})
	d.w.Field("cmparg")
	d.w.Int(int64(int32(v.n<<20) >> 20))
	d.w.EndStruct(false)
}

// futexCall declares futex. Where a command takes a second count in place of the
// timeout, that is val2, as in the kernel.
func futexCall(name string, time *kind) *row {
	val, val2, timeout, uaddr2 := field{"val", u32}, field{"val2", u32}, field{"utime", in(time)}, field{"uaddr2", ptr}
	unused, bitset := field{"", ignored}, field{"val3", futexBitset}
	return sys(name, args{{"uaddr", ptr}, {"op", futexOp}, val, {"utime", ptr}, uaddr2, {"val3", hex(u32)}}).
		onBits("op", ^uint64(futexPrivate|futexRealtime), abi.FutexOps,
			is("FUTEX_WAIT", args{val, timeout}),
			is("FUTEX_WAKE FUTEX_FD", args{val}),
			is("FUTEX_WAIT_BITSET", args{val, timeout, unused, bitset}),
			is("FUTEX_WAKE_BITSET", args{val, unused, unused, bitset}),
			is("FUTEX_REQUEUE", args{val, val2, uaddr2}),
			is("FUTEX_CMP_REQUEUE FUTEX_CMP_REQUEUE_PI", args{val, val2, uaddr2, {"val3", u32}}),
			is("FUTEX_WAKE_OP", args{val, val2, uaddr2, {"val3", u32.shownBy(showWakeOp)}}),
			is("FUTEX_LOCK_PI FUTEX_LOCK_PI2", args{unused, timeout}),
			is("FUTEX_UNLOCK_PI FUTEX_TRYLOCK_PI", nil),
			is("FUTEX_WAIT_REQUEUE_PI", args{val, timeout, uaddr2}),
		)
}

var futexCalls = []*row{
	futexCall("futex", timespec),
	futexCall("futex_time64", timespec64),
	sys("futex_wake", args{{"uaddr", ptr}, {"mask", futexBitset.storedAs(ulong)}, {"nr", i32}, {"flags", futex2Flags}}),
	sys("futex_wait", args{
		{"uaddr", ptr}, {"val", ulong}, {"mask", futexBitset.storedAs(ulong)}, {"flags", futex2Flags}, {"timeout", in(timespec64)}, {"clockid", clockID},
	}),
	sys("futex_waitv", args{
		{"waiters", in(array(futexWaiter, by("nr_futexes")))}, {"nr_futexes", u32}, {"flags", hex(u32)}, {"timeout", in(timespec64)}, {"clockid", clockID},
	}),
	sys("futex_requeue", args{{"waiters", in(array(futexWaiter, fixed(2)))}, {"flags", hex(u32)}, {"nr_wake", i32}, {"nr_requeue", i32}}),
	sys("set_robust_list", args{{"head", ptr}, {"len", ulong}}),
	sys("get_robust_list", args{{"pid", i32}, {"head_ptr", out(ptr)}, {"len_ptr", out(ulong)}}),
}
