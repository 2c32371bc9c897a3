package perfevent

import "sysreel/internal/source/wire"

// userRegisters are x29, lr, sp and pc.
const userRegisters = 1<<29 | 1<<30 | 1<<31 | 1<<32

func (c *cursor) registers(s *wire.SampleBody) {
	s.FP, s.LR, s.SP, s.PC = c.word(), c.word(), c.word(), c.word()
}

// allRegisters is what perf's unwinders want.
const allRegisters = 1<<33 - 1
