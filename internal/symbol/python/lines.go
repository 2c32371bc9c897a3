package python

// lineAt returns the line of the instruction at an offset in bytes, or 0 if it has none or
// the table ends too soon. The table may be only the start of the real one.
func lineAt(minor uint8, table []byte, firstLine, offset int) int {
	switch {
	case offset < 0:
		return firstLine
	case minor == 9:
		return lineOfLnotab(table, firstLine, offset)
	case minor == 10:
		return lineOfRanges(table, firstLine, offset)
	}
	return lineOfLocations(table, firstLine, offset)
}

// lineOfLnotab reads pairs that say after how many bytes the line changes, and by how much.
// The last line has no end, so a table that was cut would give a wrong line. A whole one
// is told by its odd length: it is copied with the NUL that follows it.
func lineOfLnotab(table []byte, line, offset int) int {
	for ; len(table) >= 2; table = table[2:] {
		if offset -= int(table[0]); offset < 0 {
			break
		}
		line += int(int8(table[1]))
	}
	if len(table) == 0 {
		return 0
	}
	return line
}

// lineOfRanges reads pairs of a range's length and the change of line before it.
func lineOfRanges(table []byte, line, offset int) int {
	const noLine = -128
	for ; len(table) >= 2; table = table[2:] {
		change := int(int8(table[1]))
		if change != noLine {
			line += change
		}
		if offset -= int(table[0]); offset < 0 {
			if change == noLine {
				return 0
			}
			return line
		}
	}
	return 0
}

// lineOfLocations reads entries whose first byte alone has its top bit set. That byte has
// the entry's form and the number of code units that it covers.
func lineOfLocations(table []byte, line, offset int) int {
	const oneLine, noColumns, long, none = 10, 13, 14, 15
	for i, first := range table {
		if first < 0x80 {
			continue
		}
		form := int(first >> 3 & 15)
		switch {
		case form == noColumns || form == long:
			change, whole := signedVarint(table[i+1:])
			if !whole {
				return 0
			}
			line += change
		case form >= oneLine && form != none:
			line += form - oneLine
		}
		if offset -= 2 * int(first&7+1); offset < 0 {
			if form == none {
				return 0
			}
			return line
		}
	}
	return 0
}

// signedVarint reads six bits from each byte. The lowest bit of the result is the sign.
func signedVarint(b []byte) (v int, whole bool) {
	for i, c := range b[:min(len(b), 6)] {
		if v |= int(c&63) << (6 * i); c&64 != 0 {
			continue
		}
		if v&1 != 0 {
			return -(v >> 1), true
		}
		return v >> 1, true
	}
	return 0, false
}
