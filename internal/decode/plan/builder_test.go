package plan_test

import (
	"math/bits"
	"slices"
	"testing"

	"sysreel/internal/decode/plan"
	"sysreel/internal/decode/plan/plantest"
	"sysreel/internal/event"
)

// named runs a plan and returns the descriptors that it names.
func named(t *testing.T, b *plan.Builder, start uint16, args ...uint64) (fds []int32, steps int) {
	t.Helper()
	ops, err := b.Ops()
	if err != nil {
		t.Fatal(err)
	}
	p := plantest.Process{Describe: func(n int32) *event.FD { return &event.FD{Number: n} }}
	var regs [6]uint64
	copy(regs[:], args)
	r := p.Run(ops, start, regs, 0)
	for _, fd := range r.FDs {
		fds = append(fds, fd.Number)
	}
	return fds, r.Steps
}

func nameConstant(b *plan.Builder, n uint64) func() {
	return func() {
		r := b.Temp()
		b.Do(plan.Move, r, plan.Imm(n))
		b.Name(plan.FD, r)
	}
}

func TestSwitchFindsEveryCaseInLogarithmicSteps(t *testing.T) {
	const otherwise = 1000
	for count := range uint64(70) {
		var b plan.Builder
		var cases []plan.Case
		for i := range count {
			cases = append(cases, plan.Case{Values: []uint64{2 * (count - 1 - i)}, Body: nameConstant(&b, (count-1-i)%7)})
		}
		b.Switch(plan.Arg0, cases, nameConstant(&b, otherwise))
		b.Name(plan.FD, plan.Arg0+1)
		start := b.Finish()

		for key := range 2*count + 2 {
			want := []int32{otherwise, 99}
			if key%2 == 0 && key < 2*count {
				want[0] = int32(key / 2 % 7)
			}
			got, steps := named(t, &b, start, key, 99)
			if !slices.Equal(got, want) || steps > bits.Len64(count)+7 {
				t.Fatalf("%d cases, key %d: got %v in %d steps, want %v", count, key, got, steps, want)
			}
		}
	}
}

func TestLoop(t *testing.T) {
	var b plan.Builder
	b.Loop(plan.Arg0, (plan.Arg0 + 1).Plus(0), 4, func() { b.Name(plan.FD, plan.Arg0) })
	start := b.Finish()
	for end, want := range map[uint64][]int32{0: nil, 8: nil, 9: {8}, 20: {8, 12, 16}} {
		if got, _ := named(t, &b, start, 8, end); !slices.Equal(got, want) {
			t.Errorf("from 8 to %d: got %v, want %v", end, got, want)
		}
	}
}

func TestStepsThatRecordNothingAreDropped(t *testing.T) {
	var b plan.Builder
	b.Loop(plan.Arg0, plan.Imm(10), 1, func() { b.Load(b.Temp(), plan.Arg0.Plus(0), 4) })
	if start := b.Finish(); start != 0 {
		t.Errorf("plan starts at %d, want 0", start)
	}
}

func TestEqualPlansAreShared(t *testing.T) {
	var b plan.Builder
	build := func(r plan.Reg) uint16 {
		b.Unless(plan.JumpEq, r, plan.Imm(0), func() { b.Name(plan.FD, r) })
		return b.Finish()
	}
	if first, other, again := build(0), build(1), build(0); first != again || first == other {
		t.Errorf("plans start at %d, %d and %d; want only the first and last the same", first, other, again)
	}
}

func TestRunningOutOfTemporariesIsAnError(t *testing.T) {
	var b plan.Builder
	for range plan.LastTmp - plan.FirstTmp + 1 {
		b.Temp()
	}
	if _, err := b.Ops(); err != nil {
		t.Fatal(err)
	}
	b.Temp()
	if _, err := b.Ops(); err == nil {
		t.Error("no error for one temporary too many")
	}
}
