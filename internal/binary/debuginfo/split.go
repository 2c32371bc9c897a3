package debuginfo

import (
	"debug/dwarf"
	"path"

	"sysreel/internal/binary/cursor"
)

// With -gsplit-dwarf a program keeps only a skeleton of each unit. The entries are in
// a .dwo file for each unit, or in one package (.dwp) for all. Addresses and line
// tables stay with the skeleton.

// The attributes by which GNU had this before DWARF 5.
const (
	attrGNUDwoName    = 0x2130
	attrGNUDwoID      = 0x2131
	attrGNURangesBase = 0x2132
	attrGNUAddrBase   = 0x2133
)

// Sections returns the bytes of one of a file's sections, such as ".debug_line" for "line".
type Sections func(name string) []byte

// splitFiles finds the files that hold the entries of skeleton units.
type splitFiles struct {
	program string
	open    func(path string) Sections
	// The package is looked for once.
	packaged Sections
	looked   bool
}

// FindSplitUnits lets d read the entries that -gsplit-dwarf has left out of the program at
// a path. open returns the sections of a file, which it gets names such as "info.dwo" for, or nil.
func (d *Data) FindSplitUnits(program string, open func(path string) Sections) {
	if d != nil {
		d.splitFiles = &splitFiles{program: program, open: open}
	}
}

// MissingSplit returns the .dwo file of a unit whose entries were wanted and not found, or "".
func (d *Data) MissingSplit() string { return d.missingSplit }

// whole returns the unit that has the entries of u.
func (u *Unit) whole() *Unit {
	if u.entries != nil {
		return u.entries
	}
	u.entries = u
	root := u.ownRoot()
	name := string(root.first(dwarf.AttrDwoName, attrGNUDwoName).Text())
	if name == "" || u.data.splitFiles == nil {
		return u
	}
	if !path.IsAbs(name) {
		name = path.Join(string(root.Value(dwarf.AttrCompDir).Text()), name)
	}
	split := u.data.splitFiles.find(name, u.splitID())
	if split == nil {
		u.data.missingSplit = name
		return u
	}
	split.skeleton, split.entries, u.entries = u, split, split
	split.base, split.addresses = u.base, u.addresses
	if u.version < 5 {
		split.ranges = root.Value(attrGNURangesBase).Number
	}
	return split
}

// first returns the first of some attributes that the entry has.
func (e Entry) first(attrs ...dwarf.Attr) (v Value) {
	for _, attr := range attrs {
		if v = e.Value(attr); v.Present() {
			break
		}
	}
	return v
}

// splitID returns the checksum that a skeleton shares with its entries.
func (u *Unit) splitID() uint64 {
	if root := u.ownRoot(); u.version < 5 {
		return root.Value(attrGNUDwoID).Number
	}
	return u.id
}

// find returns the unit that has an id, or nil. The id tells a file of another build.
func (f *splitFiles) find(name string, id uint64) *Unit {
	if !f.looked {
		f.packaged, f.looked = f.open(f.program+".dwp"), true
	}
	if u := unitWithID(inPackage(f.packaged, "cu_index", id), id); u != nil {
		return u
	}
	dir := path.Dir(f.program)
	places := []string{name, path.Join(dir, path.Base(name))}
	if !path.IsAbs(name) {
		places = append(places, path.Join(dir, name))
	}
	for _, place := range places {
		if file := f.open(place); file != nil {
			if u := unitWithID(newSplit(func(name string) []byte { return file(name + ".dwo") }), id); u != nil {
				return u
			}
		}
	}
	return nil
}

func newSplit(section Sections) *Data {
	d := newData(section, func() *Data { return nil })
	d.isSplit = true
	d.readUnits("info")
	return d
}

func unitWithID(d *Data, id uint64) *Unit {
	for i := 0; d != nil && i < len(d.Units); i++ {
		if u := d.Units[i]; u.splitID() == id && u.ownRoot().Tag() == dwarf.TagCompileUnit {
			return u
		}
	}
	return nil
}

// inPackage returns the share of a package that one of its indexes lists under an id, or nil.
func inPackage(file Sections, index string, id uint64) *Data {
	if file == nil {
		return nil
	}
	c := cursor.Cursor{Data: file(index)}
	version, _, columns, units, slots := c.Uint(2), c.Uint(2), c.Uint(4), c.Uint(4), c.Uint(4)
	names := []string{1: "info", 2: "types", 3: "abbrev", 5: "loc", 6: "str_offsets", 8: ""}
	if version >= 5 {
		names[5], names[8] = "loclists", "rnglists"
	}
	if columns > uint64(len(names)) {
		return nil
	}
	ids, rows, kinds := c.Bytes(8*slots), c.Bytes(4*slots), c.Bytes(4*columns)
	offsets, sizes := c.Bytes(4*columns*units), c.Bytes(4*columns*units)
	element := func(table []byte, i uint64, size int) uint64 {
		at := cursor.At(table, i*uint64(size))
		return at.Uint(size)
	}
	// The index is a hash table with open addressing, in which an empty slot has row 0.
	for tried, slot := uint64(0), id; tried < slots && !c.Bad; tried, slot = tried+1, slot+(id>>32|1) {
		row := element(rows, slot&(slots-1), 4)
		if row == 0 {
			break
		} else if element(ids, slot&(slots-1), 8) != id {
			continue
		}
		parts := map[string][]byte{"str": file("str.dwo")}
		for column := range columns {
			if kind, cell := element(kinds, column, 4), (row-1)*columns+column; kind < uint64(len(names)) && names[kind] != "" {
				part := cursor.At(file(names[kind]+".dwo"), element(offsets, cell, 4))
				parts[names[kind]] = part.Bytes(element(sizes, cell, 4))
			}
		}
		d := newSplit(func(name string) []byte { return parts[name] })
		d.packaged = file
		return d
	}
	return nil
}

// typeWith returns the entry of the type unit that has a signature.
func (d *Data) typeWith(signature uint64) Entry {
	if offset, ok := d.signatures[signature]; ok {
		return d.entryAt(uint64(offset))
	}
	// DWARF 4 has type units in a section of their own.
	if d.types == nil {
		d.types = newData(d.section, d.shared)
		d.types.isSplit, d.types.types, d.types.packaged = d.isSplit, d.types, d.packaged
		d.types.readUnits("types")
	}
	if offset, ok := d.types.signatures[signature]; ok {
		return d.types.entryAt(uint64(offset))
	}
	if d.packaged == nil {
		return Entry{}
	}
	if d.packagedTypes == nil {
		d.packagedTypes = map[uint64]Entry{}
	}
	e, known := d.packagedTypes[signature]
	if !known {
		if share := inPackage(d.packaged, "tu_index", signature); share != nil {
			// The entry is noted first, in case the share lacks the type that the index promises.
			share.packagedTypes, d.packagedTypes[signature] = d.packagedTypes, Entry{}
			e = share.typeWith(signature)
		}
		d.packagedTypes[signature] = e
	}
	return e
}

// holder returns the bytes of one of the unit's sections, wherever that is kept.
func (u *Unit) holder(section string) []byte {
	if u.skeleton != nil && (section == "addr" || section == "ranges") {
		return u.skeleton.data.section(section)
	}
	return u.data.section(section)
}

// nextSplitLocation is nextOldRange for the location lists of GNU's split units.
func (u *Unit) nextSplitLocation(c *cursor.Cursor, base *uint64, locations bool) (Range, bool) {
	const indexLength = 3
	if !c.More() || c.Data[c.Pos] != indexLength {
		return u.nextRange(c, base, locations)
	}
	c.Byte()
	start, ok := u.Address(c.ULEB())
	if !ok {
		c.Fail()
	}
	return Range{start, start + c.Uint(4)}, true
}
