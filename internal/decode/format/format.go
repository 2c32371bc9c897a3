// Package format reads the format files of tracefs, which say how an event's record is
// laid out and how the kernel prints it. It is safe on malformed text and records, since
// both may come from a file.
package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

var le = binary.LittleEndian

// Event is a parsed format file.
type Event struct {
	Name string
	ID   uint64
	// Fields are in the file's order, the common ones first.
	Fields []Field
	// Print is what follows "print fmt:": the arguments of a printf, in C.
	Print string
}

// Storage says where a field's bytes are.
type Storage uint8

// The storages.
const (
	Inline  Storage = iota // at Offset
	DataLoc                // where the word at Offset says, from the record's start
	RelLoc                 // the same, from that word's end
	Rest                   // from Offset to the record's end
)

// Field is one member of a record.
type Field struct {
	Name string
	// Type is the C type, for an array that of an element.
	Type         string
	Offset, Size int
	Signed       bool
	Storage      Storage
	Array        bool
	// Element is the size of one element, or of the field if it is no array.
	// It is 0 if the file does not tell.
	Element int
	// Declaration is the field as the file gives it.
	Declaration string
}

// Parse reads a format file.
func Parse(text string) (*Event, error) {
	e := &Event{}
	head, print, _ := strings.Cut(text, "\nprint fmt:")
	e.Print = strings.TrimSpace(print)
	for line := range strings.Lines(head) {
		key, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		rest = strings.TrimSpace(rest)
		switch key {
		case "name":
			e.Name = rest
		case "ID":
			var err error
			if e.ID, err = strconv.ParseUint(rest, 10, 64); err != nil {
				return nil, fmt.Errorf("event format: bad id %q", rest)
			}
		case "field", "field special":
			f, ok := parseField(rest)
			if !ok {
				return nil, fmt.Errorf("event format: bad field %q", rest)
			}
			e.Fields = append(e.Fields, f)
		}
	}
	if e.Name == "" {
		return nil, errors.New("event format: no name")
	}
	return e, nil
}

func parseField(text string) (f Field, ok bool) {
	declaration, attributes, _ := strings.Cut(text, ";")
	numbers := map[string]int{}
	for attribute := range strings.SplitSeq(attributes, ";") {
		key, number, _ := strings.Cut(strings.TrimSpace(attribute), ":")
		if n, err := strconv.ParseUint(number, 10, 24); err == nil {
			numbers[key] = int(n)
		}
	}
	offset, placed := numbers["offset"]
	size, sized := numbers["size"]
	f = Field{Offset: offset, Size: size, Element: size, Signed: numbers["signed"] != 0, Declaration: declaration}

	var bounds string
	if strings.HasSuffix(declaration, "]") {
		declaration, bounds, f.Array = strings.Cut(declaration, "[")
	}
	declaration = strings.TrimSpace(declaration)
	split := strings.LastIndexAny(declaration, " *]") + 1
	f.Type, f.Name = strings.TrimSpace(declaration[:split]), declaration[split:]

	switch prefix, rest, _ := strings.Cut(f.Type, " "); {
	case prefix == "__data_loc" || prefix == "__rel_loc":
		if f.Storage = DataLoc; prefix == "__rel_loc" {
			f.Storage = RelLoc
		}
		f.Type, _, _ = strings.Cut(rest, "[")
		f.Type, f.Array = strings.TrimSpace(f.Type), true
		f.Element = sizeOf(f.Type)
	case size == 0:
		f.Storage, f.Array, f.Element = Rest, true, sizeOf(f.Type)
	case f.Array:
		// A bound may be an expression that the preprocessor left as it was.
		f.Element = sizeOf(f.Type)
		if n, err := strconv.Atoi(strings.TrimSuffix(bounds, "]")); err == nil && n > 0 && size%n == 0 {
			f.Element = size / n
		}
	}
	return f, placed && sized && isIdentifier(f.Name)
}

// Field returns the field of that name, or nil.
func (e *Event) Field(name string) *Field {
	for i := range e.Fields {
		if e.Fields[i].Name == name {
			return &e.Fields[i]
		}
	}
	return nil
}

// Common reports whether every event has the field.
func (f *Field) Common() bool { return strings.HasPrefix(f.Name, "common_") }

// Text reports whether the field is an array of char.
func (f *Field) Text() bool { return f.Array && unqualified(f.Type) == "char" }

// Pointer reports whether the field, or each of its elements, is a pointer.
func (f *Field) Pointer() bool { return strings.Contains(f.Type, "*") }

// Bytes returns the field's part of a record, unless it lies outside.
func (f *Field) Bytes(record []byte) (b []byte, ok bool) {
	start, end := f.Offset, f.Offset+f.Size
	if end > len(record) {
		return nil, false
	}
	switch f.Storage {
	case Inline:
	case Rest:
		end = len(record)
	case DataLoc, RelLoc:
		place := Uint(record[start:end])
		if start = int(uint16(place)); f.Storage == RelLoc {
			start += end
		}
		if end = start + int(uint16(place>>16)); end > len(record) {
			return nil, false
		}
	}
	return record[start:end], true
}

// Uint returns the integer that b holds, or 0 if no integer has that size.
func Uint(b []byte) uint64 {
	switch len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(le.Uint16(b))
	case 4:
		return uint64(le.Uint32(b))
	case 8:
		return le.Uint64(b)
	}
	return 0
}
