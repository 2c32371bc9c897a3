package pclntab

import (
	"iter"

	"sysreel/internal/binary/cursor"
)

// Function is a whole function.
type Function struct {
	// Name is part of the table.
	Name []byte
	// End is where the next function starts.
	Entry, End uint64
	// ArgSize is the stack that a caller sets aside for arguments, results and the spilling of registers.
	ArgSize int
	// Assembly says that the compiler did not make it, so that it follows no fixed convention.
	Assembly bool
}

// Functions yields all functions, by address.
func (t *Table) Functions() iter.Seq[Function] {
	const funcArgs, flagAssembly = 8, 4
	return func(yield func(Function) bool) {
		for i := uint64(0); t != nil && i < uint64(t.count); i++ {
			at := uint32At(t.funcs, 8*i+4)
			flags := cursor.At(t.funcs, at+t.flagsAt)
			if !yield(Function{
				Name:     cursor.StringAt(t.names, uint32At(t.funcs, at+funcName)),
				Entry:    t.text + uint32At(t.funcs, 8*i),
				End:      t.text + uint32At(t.funcs, 8*i+8),
				ArgSize:  int(int32(uint32At(t.funcs, at+funcArgs))),
				Assembly: flags.Byte()&flagAssembly != 0,
			}) {
				return
			}
		}
	}
}
