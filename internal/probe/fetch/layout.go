package fetch

import (
	"encoding/json"
	"errors"
	"fmt"

	"sysreel/internal/event/value"
)

// Layout describes the values of a probe. Its JSON form is kept in recordings.
type Layout struct {
	Args []argument `json:"args"`
}

type argument struct {
	Name   string  `json:"name"`
	Absent string  `json:"absent,omitempty"`
	Type   *shape  `json:"type,omitempty"`
	Pieces []piece `json:"pieces,omitempty"`
}

// piece is a part of an argument's bytes. Each but a hole has one recorded value.
type piece struct {
	Size   int  `json:"size"`
	Memory bool `json:"memory,omitempty"`
	Hole   bool `json:"hole,omitempty"`
}

type kind string

// The kinds are those of package probe.
const (
	kindHex      kind = "hex"
	kindSigned   kind = "signed"
	kindUnsigned kind = "unsigned"
	kindBool     kind = "bool"
	kindChar     kind = "char"
	kindFloat    kind = "float"
	kindPointer  kind = "pointer"
	kindString   kind = "string"
	kindChars    kind = "chars"
	kindArray    kind = "array"
	kindStruct   kind = "struct"
	kindGoString kind = "gostring"
	kindGoSlice  kind = "goslice"
	kindOpaque   kind = "opaque"
)

// shape is a type, as far as showing a value needs it.
type shape struct {
	Kind   kind             `json:"kind"`
	Size   int              `json:"size"`
	Bits   int              `json:"bits,omitempty"`
	Shift  int              `json:"shift,omitempty"`
	Elem   *shape           `json:"elem,omitempty"`
	Len    int              `json:"len,omitempty"`
	Fields []field          `json:"fields,omitempty"`
	Names  map[int64]string `json:"names,omitempty"`
}

type field struct {
	Name   string `json:"name"`
	Offset int    `json:"offset"`
	Type   *shape `json:"type"`
}

// Bounds on a layout, which may come from a file.
const (
	maxValue = 4096 // bytes
	maxDepth = 32
	maxWork  = 1 << 14 // values shown for one argument
)

// ParseLayout reads the Layout of a Plan.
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
	return &l, nil
}

var errShape = errors.New("impossible type")

func (a *argument) check() error {
	if a.Name = value.Printable(a.Name); a.Absent != "" {
		a.Absent = value.Printable(a.Absent)
		return nil
	}
	total := 0
	for _, p := range a.Pieces {
		if p.Size < 0 || p.Size > maxValue-total {
			return errShape
		}
		total += p.Size
	}
	return a.Type.check(0)
}

func (t *shape) check(depth int) error {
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
