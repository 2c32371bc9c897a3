package digest

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// files folds calls by the file that they act on.
type files struct {
	rows      *table[event.UsedFile]
	other     event.UsedFile
	names     *names
	path, key []byte
}

func newFiles() *files {
	f := &files{names: newNames()}
	f.rows = newTable(digestLimits, func(row *event.UsedFile) { mergeFile(&f.other, row) },
		func(row *event.UsedFile) uint64 { return row.Time },
		func(row *event.UsedFile) uint64 { return row.In + row.Out },
		func(row *event.UsedFile) uint64 { return row.Calls },
		func(row *event.UsedFile) uint64 { return event.SumErrnos(row.Errors) })
	return f
}

func mergeFile(into, row *event.UsedFile) {
	into.Opens += row.Opens
	merge(&into.Usage, &row.Usage)
}

func (f *files) row(w *event.Workload, path []byte, cut bool) *event.UsedFile {
	key := path
	if cut || w != nil {
		// The end of a long path must not share a row with a whole path that reads the same.
		f.key = appendLabel(appendFlag(append(append(f.key[:0], path...), 0), cut), w)
		key = f.key
	}
	e, isNew := f.rows.get(key)
	if isNew {
		e.row.Workload, e.row.Path, e.row.Cut, e.row.Partial = w, e.key[:len(path)], cut, e.partial
	}
	return &e.row
}

// use charges c to the file behind a descriptor, if that is one.
func (f *files) use(fd *event.FD, c *call, in, out uint64) {
	if is(fd, event.File) {
		row := f.row(c.Workload, fd.Name, fd.Cut)
		charge(&row.Usage, c, c.failure())
		row.In += in
		row.Out += out
	}
}

func (f *files) add(c *call) {
	switch {
	case c.action == moves:
		f.use(c.source, c, c.moved, 0)
		f.use(c.sink, c, 0, c.moved)
	case c.action == opens && is(c.result(), event.File):
		// The descriptor's path, unlike the argument, is the one that later calls have.
		fd := c.result()
		row := f.row(c.Workload, fd.Name, fd.Cut)
		row.Opens++
		charge(&row.Usage, c, 0)
		f.names.find(fd.Name, c)
		if len(c.paths) > 0 {
			f.path = appendPath(f.path[:0], c.paths[0])
			f.names.find(f.path, c)
		}
	case len(c.paths) > 0:
		f.addByPath(c)
	default:
		f.use(c.fd, c, 0, 0)
	}
}

func (f *files) addByPath(c *call) {
	p := c.paths[len(c.paths)-1]
	if len(p.Name) == 0 {
		if c.errno != int(unix.ENOENT) { // AT_EMPTY_PATH
			f.use(p.Dir, c, 0, 0)
		}
		return
	}
	f.path = appendPath(f.path[:0], p)
	if c.errno == int(unix.ENOENT) || c.errno == int(unix.ENOTDIR) {
		// Removing what is not there is no search for it.
		if c.action == opens || c.action == looksUp || c.action == execs {
			f.names.miss(f.path, c)
			return
		}
	}
	if c.succeeded() || c.saysNoLink() || c.errno == int(unix.EEXIST) {
		f.names.find(f.path, c)
	}
	row := f.row(c.Workload, f.path, false)
	charge(&row.Usage, c, c.failure())
	if c.action == opens && c.succeeded() {
		row.Opens++
	}
}

// take returns the digest of a period, and starts anew.
func (f *files) take(most int) *event.Files {
	t := &event.Files{Other: f.other}
	for _, e := range f.rows.entries {
		t.Used = append(t.Used, e.row)
	}
	f.other = event.UsedFile{}
	f.rows.reset()
	slices.SortFunc(t.Used, func(a, b event.UsedFile) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Workload.Label(), b.Workload.Label()))
	})
	var rest []event.UsedFile
	t.Used, rest = cut(t.Used, most)
	for i := range rest {
		mergeFile(&t.Other, &rest[i])
	}
	t.Missing, t.Searched, t.OtherMisses = f.names.take(most)
	return t
}
