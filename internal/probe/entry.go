package probe

import "slices"

// This file lets a return use the parameters of its call. The kernel side keeps the registers of the entry for that.

// notKept is why a value of the entry is absent at the return.
const notKept = "not passed in a register, so not kept until the return"

// keptBytes is how much of struct pt_regs is kept. It has every register that passes an argument.
const keptBytes = 16 * 8

// entryOf returns frame.entry for the returns of the function that starts at a place.
func (b *Binary) entryOf(at place, d *Definition, o *Options) func() *frame {
	if !d.Point.Return || !o.Typed {
		return nil
	}
	// Naming a register keeps the place from moving past the prologue.
	all := &Definition{Args: []ArgSpec{{Variable: "$params"}, {Raw: "$stack"}}}
	return lazy(func() *frame {
		f := b.frameAt(&at, all, o)
		f.locals, f.globals = nil, nil
		return f
	})
}

// lookUpAtEntry finds the parameters that a name stands for, as they are fetched at a return.
func (f *frame) lookUpAtEntry(spec *ArgSpec) ([]variable, error) {
	found, err := f.entry().lookUp(spec)
	found = slices.Clone(found)
	for i := range found {
		v := &found[i]
		v.pieces = slices.Clone(v.pieces)
		for j := range v.pieces {
			p := &v.pieces[j]
			if p.AtEntry = p.Base == FromRegister; p.AtEntry && p.Register.Offset >= keptBytes {
				v.pieces, v.absent = nil, notKept
				break
			}
		}
	}
	return found, err
}
