package debuginfo

import (
	"debug/dwarf"
	"iter"

	"sysreel/internal/binary/cursor"
)

// Entry is a debugging information entry, and is comparable. The zero Entry
// has no tag, attributes or children.
type Entry struct {
	Unit   *Unit
	abbrev *abbrev
	attrs  int // where its attributes are
}

func (u *Unit) entryAt(offset int) Entry {
	if offset < u.firstItem || offset >= len(u.info) {
		return Entry{}
	}
	c := cursor.Cursor{Data: u.info, Pos: offset}
	if a := u.table.find(c.ULEB()); a != nil {
		return Entry{u, a, c.Pos}
	}
	return Entry{}
}

// Valid reports whether e is not the zero Entry.
func (e Entry) Valid() bool { return e.abbrev != nil }

// Tag says what e describes.
func (e Entry) Tag() dwarf.Tag {
	if !e.Valid() {
		return 0
	}
	return e.abbrev.tag
}

// Value returns one of the entry's own attributes.
func (e Entry) Value(attr dwarf.Attr) Value {
	if !e.Valid() {
		return Value{}
	}
	for i := range e.abbrev.fields {
		if f := &e.abbrev.fields[i]; f.attr == attr {
			c := e.skip(e.abbrev.fields[:i])
			return e.Unit.read(&c, f)
		}
	}
	return Value{}
}

// skip returns a cursor that is past the first of the entry's attributes.
func (e Entry) skip(fields []field) cursor.Cursor {
	c := cursor.Cursor{Data: e.Unit.info, Pos: e.attrs}
	for i := range fields {
		if f := &fields[i]; f.size >= 0 {
			c.Pos = min(c.Pos+int(f.size), len(c.Data))
		} else {
			e.Unit.read(&c, f)
		}
	}
	return c
}

// end returns where the entry's attributes end.
func (e Entry) end() int {
	if e.abbrev.size >= 0 {
		return e.attrs + e.abbrev.size
	}
	return e.skip(e.abbrev.fields).Pos
}

// maxOrigins bounds the chain from a concrete entry to its declaration.
const maxOrigins = 8

// Inherited returns an attribute of the entry, or else of those that it is an instance or the definition of.
func (e Entry) Inherited(attr dwarf.Attr) Value {
	for i := 0; i < maxOrigins && e.Valid(); i++ {
		if v := e.Value(attr); v.Present() {
			return v
		}
		next := e.Value(dwarf.AttrAbstractOrigin)
		if !next.Present() {
			next = e.Value(dwarf.AttrSpecification)
		}
		e = next.Entry()
	}
	return Value{}
}

// Origin returns the abstract entry that e is an instance of, or else e.
func (e Entry) Origin() Entry {
	for range maxOrigins {
		origin := e.Value(dwarf.AttrAbstractOrigin).Entry()
		if !origin.Valid() {
			break
		}
		e = origin
	}
	return e
}

// Name returns the entry's name, or "".
func (e Entry) Name() string { return string(e.Inherited(dwarf.AttrName).Text()) }

// Type returns the entry's type, or the zero Entry for void.
func (e Entry) Type() Entry { return e.Inherited(dwarf.AttrType).Entry() }

// Declared returns where the entry is in the source. What is not known is empty.
func (e Entry) Declared() (file string, line int) {
	if v := e.Inherited(dwarf.AttrDeclFile); v.Present() {
		file = v.unit.File(v.Number)
	}
	return file, int(int32(e.Inherited(dwarf.AttrDeclLine).Number))
}

// Children yields the entries directly below e.
func (e Entry) Children() iter.Seq[Entry] { return e.Walk(func(Entry) bool { return false }) }

// Descendants yields all entries below e, in the order of the file.
func (e Entry) Descendants() iter.Seq[Entry] { return e.Walk(func(Entry) bool { return true }) }

// Walk yields the children of e, and those of each entry that enter accepts.
func (e Entry) Walk(enter func(Entry) bool) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		if !e.Valid() || !e.abbrev.children {
			return
		}
		// hidden counts the innermost levels, whose entries are skipped and not yielded.
		u, depth, hidden := e.Unit, 1, 0
		for at := e.end(); depth > 0 && at < len(u.info); {
			if u.info[at] == 0 {
				at, depth, hidden = at+1, depth-1, max(hidden-1, 0)
				continue
			}
			next := u.entryAt(at)
			if !next.Valid() || hidden == 0 && !yield(next) {
				return
			}
			if at = next.end(); !next.abbrev.children {
				continue
			}
			if hidden > 0 || !enter(next) {
				if sibling := next.sibling(); sibling > at {
					at = sibling
					continue
				}
				hidden++
			}
			depth++
		}
	}
}

// sibling returns where the entry's children end, or 0 if it does not say.
func (e Entry) sibling() int {
	if e.abbrev.sibling {
		if v := e.Value(dwarf.AttrSibling); v.form.local() {
			return e.Unit.start + int(v.Number)
		}
	}
	return 0
}

// Inlined yields the inlined copies of the functions that match. Each function is offered about once.
func (d *Data) Inlined(match func(function Entry) bool) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, u := range d.Units {
			u = u.whole()
			if root := u.Root(); !u.table.inlines || !u.table.foreign && !hasAbstract(root, match) {
				continue
			}
			matched := map[Entry]bool{}
			for e := range u.Root().Descendants() {
				if e.Tag() != dwarf.TagInlinedSubroutine {
					continue
				}
				origin := e.Value(dwarf.AttrAbstractOrigin).Entry()
				ok, known := matched[origin]
				if !known {
					ok = match(origin)
					matched[origin] = ok
				}
				if ok && !yield(e) {
					return
				}
			}
		}
	}
}

// hasAbstract reports whether a unit inlines a function that matches, without reading the bodies of functions.
func hasAbstract(root Entry, match func(Entry) bool) bool {
	// Rust puts the functions of a type inside it.
	const rust = 0x1c
	inTypes := root.Valid() && root.Unit.language == rust
	for e := range root.Walk(func(e Entry) bool { return e.Tag() == dwarf.TagNamespace || inTypes && e.Tag() != dwarf.TagSubprogram }) {
		if e.Tag() == dwarf.TagSubprogram && e.Value(dwarf.AttrInline).Present() && match(e) {
			return true
		}
	}
	return false
}
