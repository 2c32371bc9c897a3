// Package hit reads the values that a probe recorded, by the layout that was
// compiled for it. It shows and filters them on any machine, and knows nothing of
// how a probe is resolved or attached.
package hit

import (
	"encoding/json"
	"errors"
	"fmt"

	"sysreel/internal/event/value"
)

// Layout describes the values of a probe. Its JSON form is kept in recordings.
type Layout struct {
	Args []Argument `json:"args"`
	// Go is nil unless the arguments have an interface of Go's.
	Go *GoTypes `json:"go,omitempty"`
}

// Argument is one value of a probe. It has a Type and Pieces, unless Absent says why it has no value.
type Argument struct {
	Name   string  `json:"name"`
	Absent string  `json:"absent,omitempty"`
	Type   *Type   `json:"type,omitempty"`
	Pieces []Piece `json:"pieces,omitempty"`
}

// Piece is a part of an argument's bytes. Each but a hole has one recorded value.
type Piece struct {
	Size   int  `json:"size"`
	Memory bool `json:"memory,omitempty"`
	Hole   bool `json:"hole,omitempty"`
}

// Kind is a way to show a value.
type Kind string

// The kinds are those of package probe.
const (
	Hex      Kind = "hex"
	Signed   Kind = "signed"
	Unsigned Kind = "unsigned"
	Bool     Kind = "bool"
	Char     Kind = "char"
	Float    Kind = "float"
	Pointer  Kind = "pointer"
	String   Kind = "string"
	Chars    Kind = "chars"
	Array    Kind = "array"
	Struct   Kind = "struct"
	GoString Kind = "gostring"
	GoSlice  Kind = "goslice"
	Opaque   Kind = "opaque"
)

// Type is a type of the source, as far as showing a value needs it.
type Type struct {
	Kind   Kind             `json:"kind"`
	Size   int              `json:"size"`
	Bits   int              `json:"bits,omitempty"`
	Shift  int              `json:"shift,omitempty"`
	Elem   *Type            `json:"elem,omitempty"`
	Len    int              `json:"len,omitempty"`
	Fields []Field          `json:"fields,omitempty"`
	Names  map[int64]string `json:"names,omitempty"`
	// Interface is set for a Struct that is one of Go's interfaces.
	Interface Interface `json:"interface,omitempty"`
}

// Field is a member of a struct.
type Field struct {
	Name   string `json:"name"`
	Offset int    `json:"offset"`
	Type   *Type  `json:"type"`
}

// wordSize is the size of a pointer in a probed program.
const wordSize = 8

// Bounds on a layout, which may come from a file.
const (
	MaxValue = 4096 // bytes
	// MaxElements is how many elements of an array or a slice are shown.
	MaxElements = 32
	maxDepth    = 32
	maxWork     = 1 << 14 // values shown for one argument
)

// ParseLayout reads a layout from its JSON form, which is the Format of a probe's Source.
func ParseLayout(text string) (*Layout, error) {
	var l Layout
	if err := json.Unmarshal([]byte(text), &l); err != nil {
		return nil, fmt.Errorf("layout of a probe: %w", err)
	}
	for i := range l.Args {
		if err := l.Args[i].check(); err != nil {
			return nil, fmt.Errorf("layout of a probe: %s: %w", l.Args[i].Name, err)
		}
	}
	if l.Go != nil {
		for _, t := range l.Go.Known {
			if err := t.Value.check(0); err != nil {
				return nil, fmt.Errorf("layout of a probe: %w", err)
			}
		}
	}
	return &l, nil
}

var errShape = errors.New("impossible type")

func (a *Argument) check() error {
	if a.Name = value.Printable(a.Name); a.Absent != "" {
		a.Absent = value.Printable(a.Absent)
		return nil
	}
	total := 0
	for _, p := range a.Pieces {
		if p.Size < 0 || p.Size > MaxValue-total {
			return errShape
		}
		total += p.Size
	}
	return a.Type.check(0)
}

func (t *Type) check(depth int) error {
	if t == nil || depth > maxDepth || t.Size < 0 || t.Len < 0 || uint(t.Bits) > 64 || uint(t.Shift) > 63 {
		return errShape
	}
	for number, name := range t.Names {
		t.Names[number] = value.Printable(name)
	}
	for i := range t.Fields {
		f := &t.Fields[i]
		f.Name = value.Printable(f.Name)
		if err := f.Type.check(depth + 1); err != nil {
			return err
		}
	}
	if t.Elem == nil {
		return nil
	}
	return t.Elem.check(depth + 1)
}
