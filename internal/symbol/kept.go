package symbol

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/object"
	"sysreel/internal/binary/unwind"
)

// The names that a recording keeps are all that a Recorded has learned while it named the
// samples once: for each file its sites, with their unwind rules, and for each process and
// for the kernel the functions that were wanted. docs/record.md has the layout.

// keptNames is what a recording has kept.
type keptNames struct {
	modules   map[identity]*keptModule
	functions map[uint32]*keptFunctions // by pid
}

type keptModule struct {
	written uint64
	sites   map[siteKey]*site
}

type keptFunctions struct {
	jitTable
	ambiguous bool
}

// keptArchs numbers the instruction sets.
func keptArchs() []*unwind.Arch { return []*unwind.Arch{nil, unwind.AMD64, unwind.I386, unwind.ARM64} }

// The flags of a site.
const (
	keptTentative = 1 << iota
	keptCalled
	keptBounded
)

type nameWriter struct {
	bytes   []byte
	strings map[string]uint64
}

func (w *nameWriter) numbers(values ...uint64) {
	for _, v := range values {
		w.bytes = binary.AppendUvarint(w.bytes, v)
	}
}

// text writes the number of a string, and after a new number the string.
func (w *nameWriter) text(s string) {
	n, known := w.strings[s]
	if known {
		w.numbers(n)
		return
	}
	w.numbers(uint64(len(w.strings)), uint64(len(s)))
	w.strings[s], w.bytes = uint64(len(w.strings)), append(w.bytes, s...)
}

func (w *nameWriter) position(symbol, file string, line int) {
	w.text(symbol)
	w.text(file)
	w.numbers(uint64(line))
}

func flag(set bool, value uint64) uint64 {
	if set {
		return value
	}
	return 0
}

// Names returns what r has learned, for UseNames.
func (r *Recorded) Names() []byte {
	w := &nameWriter{strings: map[string]uint64{}}
	var ids []identity
	for id, m := range r.byIdentity {
		if len(m.sites) > 0 && !m.broken {
			ids = append(ids, id)
		}
	}
	w.numbers(uint64(len(ids)))
	for _, id := range ids {
		m := r.byIdentity[id]
		w.text(id.path)
		w.text(id.buildID)
		w.numbers(id.device, id.inode, id.generation, m.recorded.written, uint64(len(m.sites)))
		for _, key := range slices.Sorted(maps.Keys(m.sites)) {
			w.site(key, m.sites[key])
		}
	}
	w.functions(kernelPID, false, slices.Collect(maps.Values(r.kernel.wanted)))
	for pid, m := range r.perfMaps {
		if m != nil {
			list := m.wantedFunctions()
			if m.dump != nil {
				list = append(list, m.dump.wantedFunctions()...)
			}
			w.functions(pid, m.ambiguous, list)
		}
	}
	return w.bytes
}

func (w *nameWriter) site(key siteKey, s *site) {
	flags := flag(s.Tentative, keptTentative) | flag(s.Called, keptCalled) | flag(s.Bounded, keptBounded)
	w.numbers(uint64(key), flags, s.offset, uint64(slices.Index(keptArchs(), s.arch)))
	w.bytes = s.Rule.Append(w.bytes)
	w.position(s.Symbol, s.File, s.Line)
	w.numbers(uint64(len(s.Inlines)))
	for _, inline := range s.Inlines {
		w.position(inline.Symbol, inline.File, inline.Line)
	}
}

func (w *nameWriter) functions(pid uint32, ambiguous bool, list []*jitFunction) {
	if len(list) == 0 {
		return
	}
	w.numbers(uint64(pid), flag(ambiguous, 1), uint64(len(list)))
	for _, f := range list {
		w.numbers(f.start, f.size, f.since)
		w.text(f.name)
	}
}

// wantedFunctions returns those that have named an address, in their order.
func (t *jitTable) wantedFunctions() (list []*jitFunction) {
	for b, bucket := range t.buckets {
		for _, f := range bucket {
			if f.wanted && f.start>>bucketBits == b {
				list = append(list, f)
			}
		}
	}
	slices.SortFunc(list, func(a, b *jitFunction) int { return cmp.Compare(a.serial, b.serial) })
	return list
}

// A nameReader reads names that may be hostile.
type nameReader struct {
	cursor.Cursor
	strings []string
	// size estimates the memory of what has been read.
	size int
}

// more reports whether another of count things is to be read, and charges its size.
func (c *nameReader) more(count *uint64, size int) bool {
	if c.size += size; c.size > 4*keptSiteBudget {
		c.Fail()
	}
	*count--
	return *count+1 != 0 && !c.Bad
}

func (c *nameReader) text() string {
	n := c.ULEB()
	if n == uint64(len(c.strings)) {
		c.strings = append(c.strings, string(c.Bytes(c.ULEB())))
	} else if n > uint64(len(c.strings)) {
		c.Fail()
		return ""
	}
	return c.strings[n]
}

func (c *nameReader) position() (symbol, file string, line int) {
	return c.text(), c.text(), int(c.ULEB() & (1<<31 - 1))
}

// UseNames takes what Names returned for the same recording. It comes before any mapping.
func (r *Recorded) UseNames(data []byte) error {
	c := &nameReader{Cursor: cursor.Cursor{Data: data}}
	names := keptNames{map[identity]*keptModule{}, map[uint32]*keptFunctions{}}
	for n := c.ULEB(); c.more(&n, 512); {
		id := identity{c.text(), c.text(), c.ULEB(), c.ULEB(), c.ULEB()}
		m := &keptModule{written: c.ULEB(), sites: map[siteKey]*site{}}
		for n := c.ULEB(); c.more(&n, 192); {
			key := siteKey(c.ULEB())
			m.sites[key] = c.site()
		}
		names.modules[id] = m
	}
	for c.More() {
		pid, t := uint32(c.ULEB()), &keptFunctions{ambiguous: c.ULEB() != 0}
		for n := c.ULEB(); c.more(&n, 128); {
			t.insert(&jitFunction{start: c.ULEB(), size: c.ULEB(), since: c.ULEB(), name: c.text()}, &c.size)
		}
		names.functions[pid] = t
	}
	if c.Bad {
		return errors.New("the names that it keeps are damaged")
	}
	r.kept = names
	return nil
}

func (c *nameReader) site() *site {
	flags, s := c.ULEB(), &site{offset: c.ULEB()}
	s.Tentative, s.Called, s.Bounded = flags&keptTentative != 0, flags&keptCalled != 0, flags&keptBounded != 0
	if archs, i := keptArchs(), c.ULEB(); i < uint64(len(archs)) {
		s.arch = archs[i]
	}
	if s.Rule = unwind.ReadRule(&c.Cursor); s.Rule != nil {
		c.size += s.Rule.Size()
	}
	s.Symbol, s.File, s.Line = c.position()
	for n := c.ULEB(); c.more(&n, 64); {
		var inline object.Inline
		inline.Symbol, inline.File, inline.Line = c.position()
		s.Inlines = append(s.Inlines, inline)
	}
	return s
}

// keptSite returns what a recording has kept of a site, or nil.
func (m *module) keptSite(key siteKey) *site {
	if m.recorded == nil {
		return nil
	}
	s := m.recorded.sites[key]
	m.recorded.needed = m.recorded.needed || s == nil
	return s
}

// adds reports whether s says more than a kept site, as it may once a debug file is installed.
func (s *site) adds(kept *site) bool {
	return s.Symbol != "" && (kept.Symbol == "" || s.File != "" || len(s.Inlines) > 0)
}
