package lines

import (
	"path"

	"sysreel/internal/binary/cursor"
)

// fileName returns the path of one of the unit's files, or "".
func (u *unit) fileName(index uint64, s *Strings) string {
	if u.version < 5 {
		return u.oldFileName(index)
	}
	entry := func(list cursor.Cursor, index uint64) (string, uint64) {
		name, dir := u.readList(&list, index, s)
		return string(name), dir
	}
	files := u.names
	u.readList(&files, ^uint64(0), s)
	name, dir := entry(files, index)
	if name == "" {
		return ""
	}
	parent, _ := entry(u.names, dir)
	if name = within(parent, name); dir != 0 {
		// Directory 0 is where the compiler ran.
		parent, _ = entry(u.names, 0)
		name = within(parent, name)
	}
	return name
}

func within(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

// oldFileName reads the lists of DWARF 2 to 4, which count from 1 and end with an empty name.
func (u *unit) oldFileName(index uint64) string {
	c := u.names
	for len(c.CString()) > 0 {
	}
	for i := uint64(1); ; i++ {
		name, dir := c.CString(), c.ULEB()
		if len(name) == 0 {
			return ""
		}
		if i == index {
			var parent []byte
			for dirs := u.names; dir > 0; dir-- {
				if parent = dirs.CString(); len(parent) == 0 {
					return ""
				}
			}
			return within(string(parent), string(name))
		}
		c.ULEB() // time
		c.ULEB() // size
	}
}

// The DW_LNCT contents and DW_FORM encodings of list entries.
const (
	contentPath      = 1
	contentDirectory = 2

	formData2    = 0x05
	formData4    = 0x06
	formData8    = 0x07
	formString   = 0x08
	formBlock    = 0x09
	formData1    = 0x0b
	formStrp     = 0x0e
	formUdata    = 0x0f
	formData16   = 0x1e
	formLineStrp = 0x1f
	formStrpAlt  = 0x1f21 // into a file that dwz shares among several
)

// readList returns an entry of a DWARF 5 list of directories or files. If
// there is no such entry, it moves past the list.
func (u *unit) readList(c *cursor.Cursor, index uint64, s *Strings) (name []byte, dir uint64) {
	formats := make([][2]uint64, c.Byte())
	for i := range formats {
		formats[i] = [2]uint64{c.ULEB(), c.ULEB()}
	}
	for i, count := uint64(0), c.ULEB(); i < count && len(formats) > 0 && !c.Bad; i++ {
		for _, f := range formats {
			table, n := u.readForm(c, f[1], s)
			switch {
			case i == index && f[0] == contentPath:
				name = cursor.StringAt(table, n)
			case i == index && f[0] == contentDirectory:
				dir = n
			}
		}
		if i == index && !c.Bad {
			return name, dir
		}
	}
	return nil, 0
}

// readForm reads a number, or a string as an offset into a table.
func (u *unit) readForm(c *cursor.Cursor, form uint64, s *Strings) (table []byte, n uint64) {
	switch form {
	case formString:
		n = uint64(c.Pos)
		c.CString()
		return c.Data, n
	case formLineStrp:
		return s.LineStr, c.Uint(u.offsetSize)
	case formStrp:
		return s.Str, c.Uint(u.offsetSize)
	case formStrpAlt:
		c.Uint(u.offsetSize)
	case formUdata:
		n = c.ULEB()
	case formData1:
		n = c.Uint(1)
	case formData2, formData4, formData8:
		n = c.Uint(2 << (form - formData2))
	case formData16:
		c.Bytes(16)
	case formBlock:
		c.Bytes(c.ULEB())
	default:
		c.Fail()
	}
	return nil, n
}
