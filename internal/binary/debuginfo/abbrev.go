package debuginfo

import (
	"debug/dwarf"

	"sysreel/internal/binary/cursor"
)

// An abbrev is the shape that entries of one code have.
type abbrev struct {
	tag      dwarf.Tag
	children bool
	sibling  bool // it has DW_AT_sibling
	size     int  // of the attributes, or -1 if that varies
	fields   []field
}

type field struct {
	attr     dwarf.Attr
	form     form
	size     int8  // or -1 if that varies
	constant int64 // of formImplicitConst
}

// A table holds the abbreviations of some units.
type table struct {
	dense  []abbrev // indexed by code minus one, since compilers number them in order
	sparse map[uint64]*abbrev
	// inlines says that there are inlined copies, and foreign that they may be of other units' functions.
	inlines, foreign bool
	// lists says that some variable has a list of locations.
	lists bool
}

func (t *table) find(code uint64) *abbrev {
	if code-1 < uint64(len(t.dense)) {
		return &t.dense[code-1]
	}
	return t.sparse[code]
}

func (d *Data) tableAt(offset uint64, offsetSize int) *table {
	const maxFields = 128
	key := offset<<4 | uint64(offsetSize)
	if t := d.tables[key]; t != nil {
		return t
	}
	t := &table{}
	d.tables[key] = t
	c := cursor.At(d.section("abbrev"), offset)
	// Overlapping tables could make us parse the section any number of times.
	if d.tableBytes > 2*len(c.Data) {
		return t
	}
	defer func(start int) { d.tableBytes += c.Pos - start }(c.Pos)
	var fields []field
	for code := c.ULEB(); code != 0; code = c.ULEB() {
		a := abbrev{tag: dwarf.Tag(c.ULEB()), children: c.Byte() != 0}
		if cap(fields)-len(fields) < maxFields {
			fields = make([]field, 0, 3*maxFields)
		}
		for a.fields = fields[len(fields):]; ; {
			f := field{attr: dwarf.Attr(c.ULEB()), form: form(c.ULEB())}
			if f.form == 0 {
				break
			} else if len(a.fields) == maxFields {
				return t
			}
			if f.form == formImplicitConst {
				f.constant = c.SLEB()
			}
			if f.size = f.form.size(offsetSize); f.size < 0 || a.size < 0 {
				a.size = -1
			} else {
				a.size += int(f.size)
			}
			a.sibling = a.sibling || f.attr == dwarf.AttrSibling
			if a.tag == dwarf.TagInlinedSubroutine && f.attr == dwarf.AttrAbstractOrigin {
				t.inlines, t.foreign = true, t.foreign || !f.form.local()
			}
			t.lists = t.lists || f.attr == dwarf.AttrLocation && (f.form == formSecOffset || f.form == formLoclistx)
			a.fields = append(a.fields, f)
		}
		fields = fields[:len(fields)+len(a.fields)]
		if code == uint64(len(t.dense))+1 {
			t.dense = append(t.dense, a)
			continue
		}
		if t.sparse == nil {
			t.sparse = map[uint64]*abbrev{}
		}
		t.sparse[code] = new(a)
	}
	return t
}
