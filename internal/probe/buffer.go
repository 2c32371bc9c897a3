package probe

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// bufferLength returns the LENGTH of the type bytes[LENGTH].
func (a *ArgSpec) bufferLength() (length string, isBuffer bool) {
	rest, begins := strings.CutPrefix(a.Type, "bytes[")
	length, ends := strings.CutSuffix(rest, "]")
	return length, begins && ends
}

// buffer returns an argument that points to as many bytes as a number or another value says.
// It is described as a slice of Go's, without the capacity.
func (f *frame) buffer(spec ArgSpec, length string, typed bool) ([]Arg, error) {
	if !typed {
		return nil, errors.New("the kernel's events cannot fetch a buffer by its length; sysreel trace --probe can")
	}
	spec.Type = "x64"
	address, err := f.integer(spec)
	if err != nil {
		return nil, err
	}
	count, err := f.length(length)
	if err != nil {
		return nil, fmt.Errorf("its length: %w", err)
	}
	a := Arg{Name: address.Name, Type: &Type{Kind: GoSlice, Size: 16, Elem: &Type{Kind: Unsigned, Size: 1}}, Absent: cmp.Or(address.Absent, count.Absent)}
	if a.Absent != "" {
		return []Arg{a}, nil
	}
	if address.Type.Size != 8 {
		return nil, siteError{fmt.Errorf("%s: that is not a pointer", spec.Text)}
	}
	p := count.Pieces[0]
	if p.Memory {
		p = p.loaded()
	}
	if p.Size, p.Memory = 8, false; p.Offset == 0 {
		p.Count = count.Type
	}
	a.Pieces = []Piece{address.Pieces[0], p}
	return []Arg{a}, nil
}

// length resolves the LENGTH of a buffer. One that has no type is taken for an int, which is
// also right for the sizes that a wider integer has in practice.
func (f *frame) length(text string) (Arg, error) {
	if _, err := strconv.ParseUint(text, 0, 31); err == nil {
		text = `\` + text
	}
	spec, err := parseArg(text)
	if err != nil {
		return Arg{}, err
	}
	a, err := f.integer(spec)
	if err == nil && a.Type.Kind == Hex && spec.Type == "" {
		spec.Type = "s32"
		return f.integer(spec)
	}
	return a, err
}

// integer resolves a value that must be a whole integer in one place, unless it is absent. Of several, it takes the first.
func (f *frame) integer(spec ArgSpec) (Arg, error) {
	found, err := f.expand(spec, true)
	if err != nil {
		return Arg{}, err
	}
	if len(found) > 0 {
		if a := found[0]; a.Absent != "" || a.Type.Kind <= Unsigned && a.Type.Bits == 0 && a.Type.Size <= 8 && len(a.Pieces) == 1 {
			return a, nil
		}
	}
	return Arg{}, siteError{fmt.Errorf("%s is neither an integer nor a pointer", spec.Text)}
}
