package perfevent

import "sysreel/internal/source/wire"

// userRegisters are di, which stands in for a link register, bp, sp and ip.
const userRegisters = 1<<5 | 1<<6 | 1<<7 | 1<<8

func (c *cursor) registers(s *wire.SampleBody) {
	s.LR, s.FP, s.SP, s.PC = c.word(), c.word(), c.word(), c.word()
}

// allRegisters is what perf's unwinders want: all but ds, es, fs and gs.
const allRegisters = 0xff0fff
