package unwind

// CFA returns the frame's canonical address as a DWARF register and an offset,
// or else as a DWARF expression.
func (r *Rule) CFA() (register uint64, offset int64, expr []byte) {
	if r.cfa.how != inRegister {
		return 0, 0, append([]byte{}, r.cfa.expr...)
	}
	return uint64(r.cfa.base), r.cfa.offset, nil
}
