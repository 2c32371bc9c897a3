package probe

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"sort"
	"strings"

	"sysreel/internal/binary/debuginfo"
	"sysreel/internal/binary/lines"
	"sysreel/internal/binary/object"
)

// unitRows are the statements of one unit, by address.
type unitRows struct {
	unit *debuginfo.Unit
	rows []lines.Row
	// exact says that each row is where a statement starts, as in gcc's optimised
	// code. Otherwise a statement has a row wherever its code resumes too.
	exact bool
}

func (b *Binary) rowsOf(u *debuginfo.Unit) *unitRows {
	const maxRows = 4 << 20
	if b.lastRows.unit != u {
		r := unitRows{unit: u, rows: b.lastRows.rows[:0], exact: isOptimisedByGCC(u)}
		for row := range u.Lines().Rows() {
			if (row.Statement || row.PrologueEnd) && len(r.rows) < maxRows {
				r.rows = append(r.rows, row)
			}
		}
		slices.SortStableFunc(r.rows, func(a, b lines.Row) int { return cmp.Compare(a.Addr, b.Addr) })
		b.lastRows = r
	}
	return &b.lastRows
}

func isOptimisedByGCC(u *debuginfo.Unit) bool {
	producer := u.Root().Value(dwarf.AttrProducer).Text()
	if i := bytes.LastIndex(producer, []byte(" -O")); i >= 0 && !bytes.HasPrefix(producer[i:], []byte(" -O0")) || u.ListsLocations() {
		return bytes.HasPrefix(producer, []byte("GNU "))
	}
	return false
}

// within returns the rows of a range.
func (r *unitRows) within(span debuginfo.Range) []lines.Row {
	from := func(addr uint64) int {
		return sort.Search(len(r.rows), func(i int) bool { return r.rows[i].Addr >= addr })
	}
	return r.rows[from(span.Start):from(span.End)]
}

// prologueEnd returns where a function has set up its frame and stored its parameters, or 0.
func (b *Binary) prologueEnd(function debuginfo.Entry) (addr uint64) {
	ranges := function.Ranges()
	if ranges == nil {
		return 0
	}
	for _, row := range b.rowsOf(function.Unit).within(ranges[0]) {
		if row.PrologueEnd {
			return row.Addr
		} else if addr == 0 && row.Addr > ranges[0].Start {
			addr = row.Addr // gcc does not mark it
		}
	}
	return addr
}

// A statement is a place with its line.
type statement struct {
	place
	file string
	line int
}

// statements returns where lines start in a unit: once in each function or inlined copy, and
// again where the compiler is known to have duplicated them. wanted picks the lines.
func (b *Binary) statements(u *debuginfo.Unit, wanted func(file string, line int) bool) (found []statement) {
	type key struct {
		scope debuginfo.Entry
		file  string
		line  int
	}
	firsts := map[key]lines.Row{}
	r := b.rowsOf(u)
	for _, row := range r.rows {
		file := u.File(row.File)
		if !row.Statement || !wanted(file, row.Line) || !b.file.isCode(row.Addr) {
			continue
		}
		scope := owner(b.dwarf().FunctionAt(row.Addr), row.Addr, file, row.Line)
		k := key{scope, file, row.Line}
		first, seen := firsts[k]
		if !scope.Valid() || seen && (!r.exact || row.Column != first.Column || row.Addr == first.Addr || first.Addr == scope.Start()) {
			continue
		}
		firsts[k] = row
		at := place{addr: row.Addr, name: displayName(scope), symbol: b.symbolAt(row.Addr), scope: scope, start: row.Addr == scope.Start()}
		found = append(found, statement{at, file, row.Line})
	}
	return found
}

func displayName(function debuginfo.Entry) string {
	return object.Demangled(string(linkageName(function)))
}

// owner returns which of a function and the copies inlined into it at addr holds
// a line: of those in its file, the last that is declared above it.
func owner(function debuginfo.Entry, addr uint64, file string, line int) debuginfo.Entry {
	best, bestLine := function, 0
	consider := func(e debuginfo.Entry) {
		// Go does not say where a function that is only inlined is declared.
		if f, l := e.Declared(); (f == file || f == "") && bestLine <= l && l <= line {
			best, bestLine = e, l
		}
	}
	consider(function)
	holds := func(e debuginfo.Entry) bool {
		return e.Tag() == dwarf.TagLexDwarfBlock || e.Tag() == dwarf.TagInlinedSubroutine && (e.Covers(addr) || e.Start() == addr)
	}
	for e := range function.Walk(holds) {
		if e.Tag() == dwarf.TagInlinedSubroutine && holds(e) {
			consider(e)
		}
	}
	return best
}

// fileStatements returns the statements on the lines that wanted picks, in the source files
// whose paths have the given ending.
func (b *Binary) fileStatements(name string, wanted func(file string, line int) bool) (found []statement, err error) {
	if b.dwarf() == nil {
		return nil, fmt.Errorf("lines are not known: %s", b.undescribed())
	}
	known, others := false, map[string]bool{}
	for _, u := range b.dwarf().Units {
		matches := map[string]bool{}
		for i := uint64(0); i == 0 || u.File(i) != ""; i++ {
			if others[path.Base(u.File(i))] = true; isSource(u.File(i), name) {
				matches[u.File(i)] = true
			}
		}
		if len(matches) > 0 && u.Root().Tag() == dwarf.TagCompileUnit {
			known = true
			found = append(found, b.statements(u.Root().Unit, func(file string, line int) bool { return matches[file] && wanted(file, line) })...)
		}
	}
	if !known && b.dwarf().MissingSplit() != "" {
		return nil, errors.New(b.undescribed())
	} else if !known {
		return nil, fmt.Errorf("%s has no code from %s%s", b.name, name, suggest(name, slices.Collect(maps.Keys(others))))
	}
	return found, nil
}

// functionStatements returns the statements of the functions that start at some
// places, on the lines that wanted picks. Lines are given both in the file and in the function.
func (b *Binary) functionStatements(starts []place, wanted func(file string, line, relative int) bool) (found []statement, err error) {
	type function struct {
		name, file string
		line       int
	}
	var units []*debuginfo.Unit
	functions := map[debuginfo.Entry]function{}
	for _, at := range starts {
		if at.scope.Valid() {
			f := function{name: at.name}
			if f.file, f.line = at.scope.Declared(); !slices.Contains(units, at.scope.Unit) {
				units = append(units, at.scope.Unit)
			}
			functions[at.scope.Origin()] = f
		}
	}
	if units == nil {
		return nil, fmt.Errorf("lines are not known: %s", b.undescribed())
	}
	distinct := map[function]bool{}
	for _, f := range functions {
		distinct[f] = true
	}
	picks := func(f function, file string, line int) bool {
		return (f.file == file || f.file == "") && line >= f.line && wanted(file, line, line-f.line)
	}
	for _, u := range units {
		for _, s := range b.statements(u, func(file string, line int) bool {
			for f := range distinct {
				if picks(f, file, line) {
					return true
				}
			}
			return false
		}) {
			if f, ok := functions[s.scope.Origin()]; ok && picks(f, s.file, s.line) {
				s.name = f.name
				found = append(found, s)
			}
		}
	}
	return found, nil
}

func (b *Binary) filePlaces(p *Point, o *Options) ([]place, error) {
	m := b.matcher(p, o)
	found, err := b.fileStatements(p.File, func(file string, line int) bool { return m.matches(file, line, line) })
	if err != nil {
		return nil, err
	}
	return m.places(found, p.File)
}

func (b *Binary) innerPlaces(starts []place, p *Point, o *Options) ([]place, error) {
	m := b.matcher(p, o)
	found, err := b.functionStatements(starts, m.matches)
	if err != nil {
		return nil, err
	}
	return m.places(found, p.Function)
}

// A lineMatcher picks the lines of a point: one by its number, or those that match a pattern.
type lineMatcher struct {
	b       *Binary
	point   *Point
	options *Options
	sources map[string][]string
	err     error
}

func (b *Binary) matcher(p *Point, o *Options) *lineMatcher {
	return &lineMatcher{b: b, point: p, options: o, sources: map[string][]string{}}
}

func (m *lineMatcher) matches(file string, line, number int) bool {
	if m.point.Pattern == "" {
		return number == m.point.Line
	}
	source, ok := m.sources[file]
	if !ok {
		var err error
		source, err = m.b.source(file, m.options.SourceDir)
		m.sources[file], m.err = source, cmp.Or(m.err, err)
	}
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	return line > 0 && line <= len(source) && Match(squeeze(m.point.Pattern), squeeze(source[line-1]))
}

func (m *lineMatcher) places(found []statement, within string) (places []place, err error) {
	for _, s := range found {
		if !m.options.NoInlines || !s.inlined() {
			places = append(places, s.place)
		}
	}
	if places == nil {
		return nil, cmp.Or(m.err, fmt.Errorf("no code starts on such a line; sysreel probe -L %s shows the lines that have some", within))
	}
	return places, nil
}

// source returns the lines of a source file. Under dir it tries the path with more and more of its
// leading directories dropped.
func (b *Binary) source(file, dir string) ([]string, error) {
	text, err := b.root.read(file)
	for rest, more := file, dir != ""; more; _, rest, more = strings.Cut(rest, "/") {
		if found, missing := root("").read(path.Join(dir, rest)); missing == nil {
			text, err = found, nil
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w; sysreel probe -s DIR says where the source is", err)
	}
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n"), nil
}

// Listing is a part of a source file.
type Listing struct {
	// Function is "" if lines are numbered from the top of File, and else from its declaration.
	Function, File string
	// First is the number of the first of Lines.
	First int
	Lines []Line
}

// Line is a line of source.
type Line struct {
	Text   string
	Probed bool // whether a probe can be set on it
}

// List returns the source of a range, "FUNC[@FILE][:N[+COUNT|-M]]" or "FILE[:N[+COUNT|-M]]".
func (b *Binary) List(text string, o Options) (l Listing, err error) {
	p, from, to, err := parseRange(text)
	if err == nil {
		err = b.guarded(func() error { return b.list(&l, &p, from, to, &o) })
	}
	if err != nil {
		return l, failure{text, err}
	}
	return l, nil
}

func (b *Binary) list(l *Listing, p *Point, from, to int, o *Options) error {
	starts, err := b.functionPlaces(p, o)
	var found []statement
	origin := 0 // the line that is numbered 0
	switch {
	case err == nil:
		found, err = b.functionStatements(starts, func(string, int, int) bool { return true })
		if len(found) > 0 {
			_, origin = found[0].scope.Declared()
			l.Function = Printable(found[0].name)
		}
	case p.File == "" && strings.Contains(p.Function, "."):
		from = max(from, 1)
		found, err = b.fileStatements(p.Function, func(string, int) bool { return true })
	}
	if err != nil || found == nil {
		return cmp.Or(err, errors.New("it has no lines"))
	}
	probed, last := map[int]bool{}, 0
	for _, s := range found {
		if _, declared := s.scope.Declared(); s.file == found[0].file && (l.Function == "" || declared == origin) {
			probed[s.line], last = true, max(last, s.line)
		}
	}
	source, err := b.source(found[0].file, o.SourceDir)
	if err != nil {
		return err
	}
	if l.Function == "" {
		last = math.MaxInt
	} else if probed[origin] = true; last < len(source) && strings.TrimSpace(source[last]) == "}" {
		last++
	}
	l.File, l.First = Printable(found[0].file), from
	for line := max(origin+from, 1); line <= min(origin+to, last, len(source)); line++ {
		l.Lines = append(l.Lines, Line{Printable(strings.TrimSuffix(source[line-1], "\r")), probed[line]})
	}
	if l.Lines == nil {
		return errors.New("it ends before that line")
	}
	return nil
}

// Describe says where an offset into the file is, as a point. It returns "" if that is not known.
func (b *Binary) Describe(offset uint64, isReturn bool) (point string) {
	_ = b.guarded(func() error {
		addr, _ := b.file.Address(offset)
		s := b.symbolAt(addr)
		if s == nil {
			return nil
		}
		function := b.dwarf().FunctionAt(addr)
		point = sourceName(s, function)
		file, _ := function.Declared()
		var rows []lines.Row
		if file != "" && addr != s.addr {
			rows = b.rowsOf(function.Unit).within(debuginfo.Range{Start: addr, End: addr + 1})
		}
		switch {
		case isReturn:
			point += "%return"
		case len(rows) > 0:
			row := rows[len(rows)-1]
			file = function.Unit.File(row.File)
			function = owner(function, addr, file, row.Line)
			if _, declared := function.Declared(); row.Line >= declared {
				point = strings.TrimSuffix(fmt.Sprintf("%s:%d", displayName(function), row.Line-declared), ":0")
				break
			}
			fallthrough
		case addr != s.addr:
			point += fmt.Sprint("+", addr-s.addr)
		}
		if file != "" {
			point += "@" + path.Base(file)
		}
		return nil
	})
	return Printable(point)
}
