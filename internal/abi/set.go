package abi

// Const is a named constant. Value is zero-extended from the width of its C
// type, as a 32-bit argument is in its register: SI_TKILL, -6, is 0xfffffffa.
type Const struct {
	Name  string
	Value uint64
}

// Set is the constants that one argument or field can hold.
type Set struct {
	// Prefix is what the names, or most of them, start with.
	Prefix string

	// i386 and arm64 are nil where they equal amd64.
	amd64, i386, arm64 []Const
}

// For returns the constants of an ABI in the order of printing. The caller must
// not change them.
func (s *Set) For(id ID) []Const {
	switch {
	case id >= Foreign:
		return nil
	case id == I386 && s.i386 != nil:
		return s.i386
	case id == ARM64 && s.arm64 != nil:
		return s.arm64
	default:
		return s.amd64
	}
}

// Value returns the value of the constant with that full name, if the ABI has it.
func (s *Set) Value(id ID, name string) (uint64, bool) {
	for _, c := range s.For(id) {
		if c.Name == name {
			return c.Value, true
		}
	}
	return 0, false
}
