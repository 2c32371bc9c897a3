package unwind

// These methods serve code that has no unwind tables, and whose frames a runtime passes itself.

// Register returns a register by its DWARF number, or 0 if it is not known.
func (s *State) Register(number uint64) uint64 {
	if value, ok := s.get(number); ok {
		return value
	}
	return 0
}

// Word reads from the copy of the stack.
func (s *State) Word(addr uint64) (uint64, bool) { return s.load(addr, s.arch.Word) }

// Resume puts s in a frame further up the stack, of which only these registers are known.
func (s *State) Resume(pc, sp, fp uint64) {
	s.known = 0
	s.set(s.arch.pc, pc)
	s.set(s.arch.sp, sp)
	s.set(s.arch.fp, fp)
}
