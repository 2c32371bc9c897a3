package probe

import (
	"bytes"
	"debug/elf"
	"errors"
	"slices"

	"sysreel/internal/binary/code"
)

// Exits returns the file offsets of the instructions by which the function of a
// Return site returns. Unlike a uretprobe, probes there leave its return address
// for an exception to unwind by. The error says why they would not do.
func (b *Binary) Exits(s *Site) (offsets []uint64, err error) {
	for _, a := range s.Args {
		if slices.ContainsFunc(a.Pieces, func(p Piece) bool { return p.Base == FromRegister && p.Register.Name == "sp" }) {
			return nil, errors.New("an argument is on the stack")
		}
	}
	err = b.guarded(func() error {
		addr, _ := b.file.Address(s.Offset)
		function := b.symbolAt(addr)
		if function == nil || function.addr != addr {
			return errors.New("its size is not known")
		}
		offsets, err = b.exits(function)
		return err
	})
	return offsets, err
}

func (b *Binary) exits(function *symbol) (offsets []uint64, err error) {
	// gcc moves what rarely runs to a symbol of its own. Even a landing pad starts with a jump to it.
	cold := append(slices.Clip(function.name), ".cold"...)
	parts := []*symbol{function}
	for n := 0; n < len(parts); n++ {
		instructions, err := b.decode(parts[n])
		if err != nil {
			return nil, err
		}
		for _, i := range instructions {
			if i.Op == code.Return {
				offset, _ := b.file.offset(i.Addr, elf.PF_X)
				offsets = append(offsets, offset)
			}
			if i.Op != code.Jump && i.Op != code.Branch || slices.ContainsFunc(parts, func(p *symbol) bool { return i.Target-p.addr < p.size }) {
				continue
			}
			other := b.symbolAt(i.Target)
			if other == nil || len(parts) > 1 || !bytes.HasPrefix(other.name, cold) {
				return nil, errors.New("it may end by a jump to another function")
			}
			parts = append(parts, other)
		}
	}
	if offsets == nil {
		return nil, errors.New("it never returns")
	}
	return offsets, nil
}
