package output

import (
	"math/bits"
	"strconv"

	"sysreel/internal/event/value"
)

// Values is the part of a value.Writer that the line formats have in common:
// C-like values, separated by commas.
type Values struct {
	B []byte
	// Follows says that a value has just ended, so the next needs a comma.
	Follows bool
}

// Start continues at the end of b, and puts no comma before the next value.
func (v *Values) Start(b []byte) { v.B, v.Follows = b, false }

// Next returns B, ready for a value to be appended.
func (v *Values) Next() []byte {
	if v.Follows {
		return append(v.B, ", "...)
	}
	v.Follows = true
	return v.B
}

// Open appends the start of something that holds values.
func (v *Values) Open(s string) { v.Start(append(v.Next(), s...)) }

// Close appends the end of something that holds values.
func (v *Values) Close(s string) { v.B, v.Follows = append(v.B, s...), true }

// Word appends a value that is formatted s.
func (v *Values) Word(s string) { v.B = append(v.Next(), s...) }

// Quoted appends text, with dots after the quotes if it goes on.
func (v *Values) Quoted(e *Escaper, b []byte, cut bool) {
	v.B = e.Quote(v.Next(), b)
	v.markCut(cut)
}

func (v *Values) markCut(cut bool) {
	if cut {
		v.B = append(v.B, "..."...)
	}
}

// Joined appends flags, short or whole, with bars between them.
func (v *Values) Joined(names []value.Name, rest uint64, short bool) {
	b := v.Next()
	for _, n := range names {
		if short {
			b = append(b, n.Short()...)
		} else {
			b = append(b, n.Full...)
		}
		b = append(b, '|')
	}
	if rest != 0 || len(names) == 0 {
		v.B = AppendHex(b, rest)
	} else {
		v.B = b[:len(b)-1]
	}
}

var (
	fileTypes = [16]string{
		1: "S_IFIFO", 2: "S_IFCHR", 4: "S_IFDIR", 6: "S_IFBLK", 8: "S_IFREG", 10: "S_IFLNK", 12: "S_IFSOCK",
	}
	specialBits = [...]string{"S_ISUID", "S_ISGID", "S_ISVTX"}
)

// FileMode appends a mode in octal. If it has a file type, that and the special
// bits are named, without their first skip letters.
func (v *Values) FileMode(mode uint64, skip int) {
	b := v.Next()
	if kind := mode >> 12; kind < 16 && fileTypes[kind] != "" {
		b = append(append(b, fileTypes[kind][skip:]...), '|')
		for i, name := range specialBits {
			if mode&(0o4000>>i) != 0 {
				b = append(append(b, name[skip:]...), '|')
			}
		}
		mode &= 0o777
	}
	b = append(b, '0')
	if mode < 0o10 {
		b = append(b, '0')
	}
	v.B = strconv.AppendUint(b, mode, 8)
}

// The methods below implement value.Writer.

func (v *Values) BeginList()    { v.Open("[") }
func (v *Values) BeginSet()     { v.Open("[") }
func (v *Values) BeginRef()     { v.Open("[") }
func (v *Values) EndRef()       { v.Close("]") }
func (v *Values) BeginChange()  {}
func (v *Values) Changed()      { v.Start(append(v.B, " => "...)) }
func (v *Values) EndChange()    {}
func (v *Values) Uniform() bool { return false }
func (v *Values) Bool(x bool)   { v.B = strconv.AppendBool(v.Next(), x) }
func (v *Values) Int(x int64)   { v.B = AppendInt(v.Next(), x) }
func (v *Values) Uint(x uint64) { v.B = AppendUint(v.Next(), x) }
func (v *Values) Hex(x uint64)  { v.B = AppendHex(v.Next(), x) }

func (v *Values) Date(int64, int64, int) {}

func (v *Values) Pointer(addr uint64) {
	if addr == 0 {
		v.Word("NULL")
	} else {
		v.Hex(addr)
	}
}

func (v *Values) Elided(addr, count uint64, unit string) {
	if count == 1 && unit == "vars" {
		unit = "var"
	}
	v.Pointer(addr)
	b := append(AppendUint(append(v.B, " /* "...), count), ' ')
	v.B = append(append(b, unit...), " */"...)
}

func (v *Values) Binary(data []byte, cut bool) {
	b := append(v.Next(), '"')
	for _, c := range data {
		b = appendHexEscape(b, c)
	}
	v.B = append(b, '"')
	v.markCut(cut)
}

// SignalSet writes a set of signals. A set that is two thirds full is written as its
// complement, after a ~.
func (v *Values) SignalSet(set uint64) {
	b := v.Next()
	if bits.OnesCount64(set) >= 64*2/3 {
		b, set = append(b, '~'), ^set
	}
	b = append(b, '[')
	for set != 0 {
		b = AppendShortSignal(b, int32(bits.TrailingZeros64(set))+1)
		if set &= set - 1; set != 0 {
			b = append(b, ' ')
		}
	}
	v.B = append(b, ']')
}

// The methods below implement value.SourceWriter.

func (v *Values) Float(text []byte)    { v.B = append(v.Next(), text...) }
func (v *Values) Absent(reason string) { v.B = append(append(append(v.Next(), '<'), reason...), '>') }
