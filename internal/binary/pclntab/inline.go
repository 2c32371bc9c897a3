package pclntab

import "sysreel/internal/binary/cursor"

// Call is a function of the source that is active at an instruction, and the line that it is at.
type Call struct {
	Name, File string
	Line       int
	ID         byte // as in Func
}

// Inlined returns the functions that are active at addr, innermost first. The last is the
// one that Lookup names, and the others were inlined into it. It returns nil if addr is in
// no Go function, or if the program's record of inlining cannot be read.
func (t *Table) Inlined(addr uint64) (calls []Call) {
	const (
		funcTables           = 28 // the offset of npcdata in runtime._func
		indexTable, treeData = 2, 3
		maxDepth             = 256
	)
	// The layout of runtime.inlinedCall changed with that of runtime._func, in Go 1.20.
	size, idAt, nameAt, parentAt := uint64(16), 0, uint64(4), uint64(8)
	if t != nil && t.flagsAt == 37 {
		size, idAt, nameAt, parentAt = 20, 2, 12, 16
	}
	f, ok := t.Lookup(addr)
	if !ok {
		return nil
	}
	// runtime._func ends with the number of its data. The offsets of its tables and of its data follow.
	c := cursor.At(t.funcs, f.record+t.flagsAt+2)
	data, tables, offsets := c.Byte(), uint32At(t.funcs, f.record+funcTables), f.record+t.flagsAt+3
	for entry := f.Entry; ok && f.Entry == entry && len(calls) < maxDepth; f, ok = t.Lookup(addr) {
		index, inlined := int64(-1), false
		if tables > indexTable && data > treeData {
			index, inlined = t.value(uint32At(t.funcs, offsets+4*indexTable), addr-entry)
		}
		if !inlined || index < 0 {
			return append(calls, Call{f.Name, f.File, f.Line, f.ID})
		}
		if t.read == nil {
			break
		}
		call := t.read(t.funcData+uint32At(t.funcs, offsets+4*(tables+treeData))+uint64(index)*size, size)
		if call == nil {
			break
		}
		calls = append(calls, Call{string(cursor.StringAt(t.names, uint32At(call, nameAt))), f.File, f.Line, call[idAt]})
		addr = entry + uint32At(call, parentAt)
	}
	return nil
}
