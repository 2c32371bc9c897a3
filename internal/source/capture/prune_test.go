package capture

import (
	"fmt"
	"testing"

	"github.com/cilium/ebpf/asm"
)

func jumpIfZero(r asm.Register, words int16) asm.Instruction {
	return asm.Instruction{OpCode: asm.JEq.Op(asm.ImmSource), Dst: r, Offset: words}
}

func TestPruneKeepsWhatTheConstantsAllow(t *testing.T) {
	option := asm.Instructions{
		asm.LoadMapValue(asm.R1, 0, 1).WithReference(constantsMap).WithSymbol("main"),
		asm.LoadMem(asm.R1, asm.R1, 0, asm.Byte),
	}
	call, wide := asm.Call.Label("helper"), asm.LoadImm(asm.R0, 1<<40, asm.DWord)
	helper := asm.Instructions{asm.Mov.Imm(asm.R0, 1).WithSymbol("helper"), asm.Return()}
	with := func(body ...asm.Instruction) asm.Instructions { return append(option[:2:2], body...) }
	guarded := with(jumpIfZero(asm.R6, 4), jumpIfZero(asm.R1, 3), wide, call, asm.Return(), helper[0], helper[1])
	// The call leaves nothing known of R1, and the loop nothing of R7.
	forgetful := with(call, jumpIfZero(asm.R1, 1), asm.Mov.Imm(asm.R0, 2), asm.Return(), helper[0], helper[1])
	loop := with(asm.Mov.Reg(asm.R7, asm.R1), asm.Mov.Imm(asm.R0, 0), jumpIfZero(asm.R7, 1), asm.Return(),
		asm.Add.Imm(asm.R7, 1), asm.Instruction{OpCode: asm.Ja.Op(asm.ImmSource), Offset: -5})

	for name, c := range map[string]struct {
		program, want asm.Instructions
		option        byte
	}{
		"off":       {guarded, with(jumpIfZero(asm.R6, 1), asm.Instruction{OpCode: asm.Ja.Op(asm.ImmSource)}, asm.Return()), 0},
		"on":        {guarded, with(jumpIfZero(asm.R6, 3), wide, call, asm.Return(), helper[0], helper[1]), 1},
		"forgetful": {forgetful, forgetful, 0},
		"loop":      {loop, loop, 0},
	} {
		if got := prune(c.program, []byte{9, c.option}); fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("%s: got\n%vwant\n%v", name, got, c.want)
		}
	}
}
