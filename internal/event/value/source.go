package value

import (
	"math"
	"strconv"
)

// SourceWriter is a Writer that has a notation for the values which only the
// variables of a program have. Other writers get those as strings.
type SourceWriter interface {
	// Float is a finite number, formatted in decimal.
	Float(text []byte)
	// Absent stands for a value that is not known, and says why.
	Absent(reason string)
}

// Float emits a number of 32 or 64 bits.
func Float(w Writer, v float64, bits int) {
	text := strconv.AppendFloat(nil, v, 'g', -1, bits)
	switch s, ok := w.(SourceWriter); {
	case math.IsNaN(v) || math.IsInf(v, 0):
		w.Enum(Name{Full: string(text)})
	case ok:
		s.Float(text)
	default:
		w.String(text, false)
	}
}

// Absent emits why there is no value. The reason needs no escapes.
func Absent(w Writer, reason string) {
	if s, ok := w.(SourceWriter); ok {
		s.Absent(reason)
	} else {
		w.Enum(Name{Full: "<" + reason + ">"})
	}
}
