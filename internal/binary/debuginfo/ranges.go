package debuginfo

import (
	"debug/dwarf"
	"iter"
	"slices"

	"sysreel/internal/binary/cursor"
)

// Range is the addresses from Start up to End.
type Range struct{ Start, End uint64 }

// Has reports whether addr is in r.
func (r Range) Has(addr uint64) bool { return r.Start <= addr && addr < r.End }

// Ranges returns the addresses of an entry's code.
func (e Entry) Ranges() (ranges []Range) {
	add := func(r Range) {
		// Linkers leave discarded code at address 0 or 1.
		if r.Start > 1 && r.Start < r.End {
			ranges = append(ranges, r)
		}
	}
	if list := e.Value(dwarf.AttrRanges); list.Present() {
		for r := range list.list(false) {
			add(r)
		}
	} else if start, ok := e.Value(dwarf.AttrLowpc).Address(); ok {
		high := e.Value(dwarf.AttrHighpc)
		end, absolute := high.Address()
		if !absolute {
			end = start + high.Number
		}
		add(Range{start, end})
	}
	return ranges
}

// Covers reports whether addr is in the entry's code.
func (e Entry) Covers(addr uint64) bool {
	return slices.ContainsFunc(e.Ranges(), func(r Range) bool { return r.Has(addr) })
}

// Start returns where a function or an inlined copy is entered, or 0 if it has no code.
func (e Entry) Start() uint64 {
	entry := e.Value(dwarf.AttrEntrypc)
	if addr, ok := entry.Address(); ok {
		return addr
	}
	if ranges := e.Ranges(); ranges != nil {
		return ranges[0].Start + entry.Number
	}
	return 0
}

// Location returns the expression that a location gives for addr, or nil.
// listed says that it is given for certain addresses, and not for a whole scope.
// With first set, a location that is left again before the instruction at addr
// runs counts too: it is the one that a parameter starts with.
func (v Value) Location(addr uint64, first bool) (expr []byte, listed bool) {
	if v.Block != nil || !v.Present() {
		return v.Block, false
	}
	for r, expr := range v.list(true) {
		if r.Has(addr) || first && r == (Range{addr, addr}) {
			return expr, true
		}
	}
	return nil, true
}

// Unit returns the unit that the value is in, or nil.
func (v Value) Unit() *Unit { return v.unit }

// list yields the entries of a range list, or of a location list with their expressions.
func (v Value) list(locations bool) iter.Seq2[Range, []byte] {
	u := v.unit
	name, oldName, offsets, next := "rnglists", "ranges", u.ranges, u.nextRange
	if locations {
		name, oldName, offsets = "loclists", "loc", u.locations
	}
	if u.version < 5 {
		name, next = oldName, nextOldRange
	}
	oldSplit := u.version < 5 && u.data.isSplit
	if oldSplit && locations {
		next = u.nextSplitLocation
	}
	return func(yield func(Range, []byte) bool) {
		offset := v.Number
		if oldSplit {
			offset += offsets
		} else if v.form == formLoclistx || v.form == formRnglistx {
			relative, ok := u.element(name, offsets, v.Number, u.offsetSize)
			if offset = offsets + relative; !ok {
				return
			}
		}
		c, base := cursor.At(u.holder(name), offset), u.base
		for ; c.More() && u.data.listBudget > 0; u.data.listBudget-- {
			r, ok := next(&c, &base, locations)
			var expr []byte
			switch {
			case !ok:
				continue
			case locations && u.version < 5:
				expr = c.Bytes(c.Uint(2))
			case locations:
				expr = c.Bytes(c.ULEB())
			}
			if c.Bad || !yield(r, expr) {
				return
			}
		}
	}
}

// nextOldRange reads an entry of a list before DWARF 5. At the list's end it fails the cursor.
func nextOldRange(c *cursor.Cursor, base *uint64, _ bool) (Range, bool) {
	switch start, end := c.Uint(8), c.Uint(8); {
	case start == 0 && end == 0:
		c.Fail()
	case start == ^uint64(0):
		*base = end
	default:
		return Range{*base + start, *base + end}, true
	}
	return Range{}, false
}

// nextRange is nextOldRange for DWARF 5.
func (u *Unit) nextRange(c *cursor.Cursor, base *uint64, locations bool) (Range, bool) {
	const (
		baseIndex = iota + 1
		indexIndex
		indexLength
		offsetPair
		everywhere // range lists lack this kind, so their later kinds are numbered one lower
		baseAddress
		startEnd
		startLength
	)
	indexed := func() uint64 {
		addr, ok := u.Address(c.ULEB())
		if !ok {
			c.Fail()
		}
		return addr
	}
	kind := c.Byte()
	if !locations && kind >= everywhere {
		kind++
	}
	switch kind {
	case baseIndex:
		*base = indexed()
	case baseAddress:
		*base = c.Uint(8)
	case indexIndex:
		return Range{indexed(), indexed()}, true
	case indexLength:
		start := indexed()
		return Range{start, start + c.ULEB()}, true
	case offsetPair:
		return Range{*base + c.ULEB(), *base + c.ULEB()}, true
	case everywhere:
		return Range{0, ^uint64(0)}, true
	case startEnd:
		return Range{c.Uint(8), c.Uint(8)}, true
	case startLength:
		start := c.Uint(8)
		return Range{start, start + c.ULEB()}, true
	default:
		c.Fail()
	}
	return Range{}, false
}
