// Package debuginfo reads the entries of DWARF 2 to 5 in place. Whatever is
// malformed is treated as absent.
//
// debug/dwarf loads every section and every unit's abbreviations first, allocates
// each entry that it passes, and cannot follow references into dwz's shared files.
package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"path"
	"slices"
	"sort"
	"sync"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/lines"
)

// Data is the DWARF of one file. It is not safe for concurrent use.
type Data struct {
	// Units are in the order of the file.
	Units []*Unit

	info       []byte
	section    func(name string) []byte
	str        func() []byte
	shared     func() *Data
	tables     map[uint64]*table
	tableBytes int // how many have been parsed
	signatures map[uint64]int
	lineTables map[uint64]*lines.Unit
	spans      []span[*Unit]
	searches   int // of .debug_aranges
	// listBudget is how many more entries of range lists may be read. Any number of entries can share one list.
	listBudget int

	// types has the units of .debug_types, once they are wanted.
	types *Data

	splitFiles   *splitFiles
	missingSplit string
	// isSplit says that this is a .dwo file, or a share of the package in packaged.
	isSplit       bool
	packaged      Sections
	packagedTypes map[uint64]Entry
}

// New finds the units, or returns nil if there are none. section returns the
// bytes of such as ".debug_line" for "line", and is asked often. shared returns
// the file that dwz moved common entries to, or nil.
func New(section func(name string) []byte, shared func() *Data) *Data {
	d := newData(section, shared)
	if d.readUnits("info"); d.Units == nil {
		return nil
	}
	return d
}

func newData(section Sections, shared func() *Data) *Data {
	return &Data{
		section: section, shared: sync.OnceValue(shared),
		str:    sync.OnceValue(func() []byte { return section("str") }),
		tables: map[uint64]*table{}, signatures: map[uint64]int{}, lineTables: map[uint64]*lines.Unit{},
	}
}

func (d *Data) readUnits(section string) {
	const maxUnits = 1 << 20
	d.info = d.section(section)
	d.listBudget = 1<<24 + 4*len(d.info)
	for c := (cursor.Cursor{Data: d.info}); c.More() && len(d.Units) < maxUnits; {
		if u := d.readUnit(&c, section == "types"); u != nil {
			d.Units = append(d.Units, u)
		}
	}
}

// Err reports whether answers have been incomplete because the file took too much work. d may be nil.
func (d *Data) Err() error {
	if d != nil && d.listBudget <= 0 {
		return errors.New("its DWARF has too many address ranges")
	}
	return nil
}

// A Unit is what one compilation described.
type Unit struct {
	data             *Data
	info             []byte // the section, up to the unit's end
	start, firstItem int
	version          uint64
	offsetSize       int
	tableAt          uint64
	id               uint64 // of a skeleton or a split unit of DWARF 5

	// entries is the unit itself or, for a skeleton, its split unit, whose skeleton leads back.
	entries, skeleton *Unit

	// ownRoot loads the fields below.
	table                                       *table
	language                                    uint64
	base, strings, addresses, ranges, locations uint64

	functions []span[Entry]
	indexed   bool
}

func (d *Data) readUnit(section *cursor.Cursor, onlyTypes bool) *Unit {
	const typeUnit, skeletonUnit, splitUnit, splitTypeUnit = 2, 4, 5, 6
	u := Unit{data: d, start: section.Pos}
	c, offsetSize := section.Unit()
	u.info, u.offsetSize, u.version = c.Data, offsetSize, c.Uint(2)
	var kind, addressSize byte
	if u.version >= 5 {
		kind, addressSize, u.tableAt = c.Byte(), c.Byte(), c.Uint(offsetSize)
	} else {
		u.tableAt, addressSize = c.Uint(offsetSize), c.Byte()
	}
	switch {
	case onlyTypes || kind == typeUnit || kind == splitTypeUnit:
		signature := c.Uint(8)
		d.signatures[signature] = u.start + int(c.Uint(offsetSize))
	case kind == skeletonUnit || kind == splitUnit:
		u.id = c.Uint(8)
	}
	if u.firstItem = c.Pos; c.Bad || u.version < 2 || u.version > 5 || addressSize != 8 {
		return nil
	}
	return new(u)
}

// Root returns the entry of the unit itself. For a skeleton it is that of its split unit, if that is found.
func (u *Unit) Root() Entry { return u.whole().ownRoot() }

func (u *Unit) ownRoot() Entry {
	if u.table != nil {
		return u.entryAt(u.firstItem)
	}
	u.table = u.data.tableAt(u.tableAt, u.offsetSize)
	root := u.entryAt(u.firstItem)
	u.strings = root.Value(dwarf.AttrStrOffsetsBase).Number
	u.addresses = root.first(dwarf.AttrAddrBase, attrGNUAddrBase).Number
	u.ranges = root.Value(dwarf.AttrRnglistsBase).Number
	u.locations = root.Value(dwarf.AttrLoclistsBase).Number
	u.language = root.Value(dwarf.AttrLanguage).Number
	u.base, _ = root.Value(dwarf.AttrLowpc).Address()
	if u.data.isSplit && u.version >= 5 {
		// A split unit's tables start after the headers of their sections.
		u.strings = uint64(2 * u.offsetSize)
		u.ranges, u.locations = u.strings+4, u.strings+4
	}
	return root
}

// Language returns the unit's DW_LANG code. The unit must come from an Entry.
func (u *Unit) Language() uint64 { return u.language }

// ListsLocations reports whether any variable of the unit has a location list. The unit must come from an Entry.
func (u *Unit) ListsLocations() bool { return u.table.lists }

// entryAt returns the entry at an offset into the section.
func (d *Data) entryAt(offset uint64) Entry {
	if d == nil {
		return Entry{}
	}
	i := sort.Search(len(d.Units), func(i int) bool { return uint64(len(d.Units[i].info)) > offset })
	if i == len(d.Units) {
		return Entry{}
	}
	d.Units[i].ownRoot()
	return d.Units[i].entryAt(int(offset))
}

// Lines returns the unit's line table.
func (u *Unit) Lines() *lines.Unit {
	if u.skeleton != nil {
		u = u.skeleton
	}
	at, d := u.ownRoot().Value(dwarf.AttrStmtList), u.data
	if !at.Present() {
		return new(lines.Unit)
	}
	if d.lineTables[at.Number] == nil {
		d.lineTables[at.Number] = lines.UnitAt(d.section("line"), at.Number, lines.Strings{LineStr: d.section("line_str"), Str: d.str()})
	}
	return d.lineTables[at.Number]
}

// File returns the path of one of the files of the unit's line table, or "".
func (u *Unit) File(index uint64) string {
	name := u.Lines().File(index)
	if name == "" || path.IsAbs(name) || u.version >= 5 {
		return name
	}
	return path.Join(string(cmp.Or(u.skeleton, u).ownRoot().Value(dwarf.AttrCompDir).Text()), name)
}

// A span is a range of addresses and what it belongs to.
type span[T any] struct {
	Range
	owner T
}

func addSpans[T any](spans []span[T], e Entry, owner T) []span[T] {
	const maxSpans = 1 << 22
	for _, r := range e.Ranges() {
		if len(spans) == maxSpans {
			e.Unit.data.listBudget = 0
			break
		}
		spans = append(spans, span[T]{r, owner})
	}
	return spans
}

func sortSpans[T any](spans []span[T]) {
	slices.SortStableFunc(spans, func(a, b span[T]) int { return cmp.Compare(a.Start, b.Start) })
}

func findSpan[T any](spans []span[T], addr uint64) (owner T) {
	if i := sort.Search(len(spans), func(i int) bool { return spans[i].Start > addr }); i > 0 && spans[i-1].Has(addr) {
		return spans[i-1].owner
	}
	return owner
}

// FunctionAt returns the function whose code, inlined code included, covers addr. d may be nil.
func (d *Data) FunctionAt(addr uint64) Entry {
	u := d.UnitAt(addr)
	if u == nil {
		return Entry{}
	}
	if !u.indexed {
		for e := range u.Root().Descendants() {
			if e.Tag() == dwarf.TagSubprogram {
				u.functions = addSpans(u.functions, e, e)
			}
		}
		sortSpans(u.functions)
		u.indexed = true
	}
	return findSpan(u.functions, addr)
}

// UnitAt returns the unit whose code includes addr, or nil. d may be nil.
func (d *Data) UnitAt(addr uint64) *Unit {
	if d == nil {
		return nil
	}
	if u := d.listedUnit(addr); u != nil {
		return u.whole()
	}
	if d.spans == nil {
		d.spans = []span[*Unit]{}
		for _, u := range d.Units {
			d.spans = addSpans(d.spans, u.ownRoot(), u)
		}
		sortSpans(d.spans)
	}
	if u := findSpan(d.spans, addr); u != nil {
		return u.whole()
	}
	return nil
}

// listedUnit searches .debug_aranges, which touches no other unit. Not every
// compiler writes that, and many searches are quicker through spans.
func (d *Data) listedUnit(addr uint64) *Unit {
	const maxSearches = 8
	if d.searches++; d.searches > maxSearches {
		return nil
	}
	for section := (cursor.Cursor{Data: d.section("aranges")}); section.More(); {
		start := section.Pos
		c, offsetSize := section.Unit()
		c.Bytes(2)
		unit := c.Uint(offsetSize)
		c.Bytes(2)
		c.Bytes(uint64(start-c.Pos) & 15)
		for c.More() {
			if from, size := c.Uint(8), c.Uint(8); from != 0 && addr-from < size {
				i, found := slices.BinarySearchFunc(d.Units, unit, func(u *Unit, at uint64) int { return cmp.Compare(uint64(u.start), at) })
				if found {
					return d.Units[i]
				}
			}
		}
	}
	return nil
}
