package debuginfo

import "debug/dwarf"

// InlinedAt returns the inlined copies that cover addr, outermost first. d may be nil.
func (d *Data) InlinedAt(addr uint64) (copies []Entry) {
	const maxDepth = 256
	scope := d.FunctionAt(addr)
	if !scope.Valid() || !scope.Unit.table.inlines {
		return nil
	}
	for len(copies) < maxDepth {
		var inner Entry
		for e := range scope.Walk(func(e Entry) bool { return e.Tag() == dwarf.TagLexDwarfBlock }) {
			if e.Tag() == dwarf.TagInlinedSubroutine && e.Covers(addr) {
				inner = e
				break
			}
		}
		if !inner.Valid() {
			break
		}
		scope, copies = inner, append(copies, inner)
	}
	return copies
}

// Called returns where an inlined copy is called. What is not known is empty.
func (e Entry) Called() (file string, line int) {
	if v := e.Value(dwarf.AttrCallFile); v.Present() {
		file = e.Unit.Lines().File(v.Number)
	}
	if line = int(int32(e.Value(dwarf.AttrCallLine).Number)); file == "" || line <= 0 {
		return "", 0
	}
	return file, line
}
