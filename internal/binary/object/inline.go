package object

import (
	"bytes"
	"debug/dwarf"
	"io"
	"iter"
	"path"
	"strings"

	"sysreel/internal/binary/debuginfo"
)

// Inline is a function whose code is part of another's. File and Line are where it has got to.
type Inline struct {
	Symbol, File string
	Line         int
}

// addInlines moves the position of p to the functions that are inlined at addr, and gives p that of their call.
func (o *Object) addInlines(p *Place, addr uint64) {
	copies := o.debug().entries.InlinedAt(addr)
	inlines, file, line := make([]Inline, 0, len(copies)), p.File, p.Line
	for i := len(copies) - 1; i >= 0; i-- {
		name := Demangled(string(copies[i].Inherited(dwarf.AttrLinkageName).Text()))
		if name == "" {
			name = copies[i].Name()
		}
		// The name is in a file that is missing, such as dwz's.
		if name == "" {
			return
		}
		inlines = append(inlines, Inline{name, file, line})
		file, line = copies[i].Called()
	}
	if len(inlines) > 0 {
		p.Inlines, p.File, p.Line = inlines, file, line
	}
}

// addGoInlines is addInlines from Go's own tables, which stripping leaves.
func (o *Object) addGoInlines(p *Place, addr uint64) {
	if o.NoInlines {
		return
	}
	if calls := o.golang.Inlined(addr); len(calls) > 1 {
		for _, c := range calls[:len(calls)-1] {
			p.Inlines = append(p.Inlines, Inline{c.Name, c.File, c.Line})
		}
		p.File, p.Line = calls[len(calls)-1].File, calls[len(calls)-1].Line
	}
}

// readEntries returns the DWARF entries of m, or nil. line is its .debug_line, if that has been read.
func (o *Object) readEntries(m *File, line []byte) *debuginfo.Data {
	if m.Section(".debug_info") == nil && m.Section(".zdebug_info") == nil {
		return nil
	}
	link, id, _ := bytes.Cut(m.contents(m.Section(".gnu_debugaltlink")), []byte{0})
	none := func() *debuginfo.Data { return nil }
	d := debuginfo.New(o.sections(m, line), func() *debuginfo.Data {
		if len(id) < 2 {
			return nil
		}
		for _, name := range []string{string(link), path.Join(path.Dir(o.source.Path()), string(link)), BuildIDPath(id)} {
			if shared := o.firstSections(o.source.Others(name), id); shared != nil {
				return debuginfo.New(shared, none)
			}
		}
		if shared := o.firstSections(o.fetched(id), id); shared != nil {
			return debuginfo.New(shared, none)
		}
		return nil
	})
	d.FindSplitUnits(o.source.Path(), func(name string) debuginfo.Sections { return o.firstSections(o.source.Others(name), nil) })
	return d
}

// firstSections reads the first of some files that has a build id, or the first of all if that is nil.
func (o *Object) firstSections(files iter.Seq[io.ReaderAt], id []byte) debuginfo.Sections {
	for r := range files {
		if m, err := OpenFile(r); err == nil && o.entriesSize < maxImage && (id == nil || bytes.Equal(id, m.BuildID())) {
			return o.sections(m, nil)
		}
	}
	return nil
}

// sections reads at once all that inlined functions are found by, since m may be closed later.
func (o *Object) sections(m *File, line []byte) debuginfo.Sections {
	all := map[string][]byte{"line": line}
	for _, s := range m.Sections {
		_, name, _ := strings.Cut(s.Name, "debug_")
		switch strings.TrimSuffix(name, ".dwo") {
		case "info", "abbrev", "str", "str_offsets", "line", "line_str", "addr", "aranges", "ranges", "rnglists", "cu_index":
			// A .dwo file has a section of the same name for each type unit.
			if old := all[name]; old == nil || name == "info.dwo" {
				data := m.contents(s)
				if o.entriesSize += len(data); old != nil {
					data = append(old, data...)
				}
				all[name] = data
			}
		}
	}
	return func(name string) []byte { return all[name] }
}
