package test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// An object is one line of a JSON trace.
type object struct {
	line   string
	fields any
}

// get follows a path such as args.argv.0.
func (o object) get(path string) (v any, found bool) {
	v = o.fields
	for key := range strings.SplitSeq(path, ".") {
		switch parent := v.(type) {
		case map[string]any:
			if v, found = parent[key]; !found {
				return nil, false
			}
		case []any:
			i, err := strconv.Atoi(key)
			if err != nil || i >= len(parent) {
				return nil, false
			}
			v = parent[i]
		default:
			return nil, false
		}
	}
	return v, true
}

// text returns the string at a path, or "".
func (o object) text(path string) string {
	v, _ := o.get(path)
	s, _ := v.(string)
	return s
}

// number returns the integer at a path, or 0.
func (o object) number(path string) int {
	v, _ := o.get(path)
	text, _ := v.(json.Number)
	n, _ := text.Int64()
	return int(n)
}

// decodeValue reads the JSON value that starts a text, and returns the rest.
func decodeValue(text string) (v any, rest string, err error) {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	err = d.Decode(&v)
	return v, text[d.InputOffset():], err
}

// pattern compiles terms that an object must all satisfy:
//
//	openat            a finished syscall of that name
//	ret=-1            the value at a path, in JSON; a word needs no quotes
//	args.flags~O_SYNC an element of the array at a path
//	!errno            nothing at a path
func pattern(terms string) func(object) bool {
	var tests []func(object) bool
	for terms != "" {
		word, rest, _ := strings.Cut(terms, " ")
		op := strings.IndexAny(word, "=~")
		switch {
		case word[0] == '!':
			tests = append(tests, func(o object) bool { _, found := o.get(word[1:]); return !found })
		case op < 0:
			tests = append(tests, pattern("type=syscall name="+word))
		default:
			want, after, err := decodeValue(terms[op+1:])
			if err == nil && (after == "" || after[0] == ' ') {
				rest = strings.TrimPrefix(after, " ")
			} else {
				want = word[op+1:]
			}
			equal := func(v any) bool { return reflect.DeepEqual(v, want) }
			tests = append(tests, func(o object) bool {
				v, found := o.get(word[:op])
				if list, _ := v.([]any); word[op] == '~' {
					return slices.ContainsFunc(list, equal)
				}
				return found && equal(v)
			})
		}
		terms = rest
	}
	return func(o object) bool {
		return !slices.ContainsFunc(tests, func(holds func(object) bool) bool { return !holds(o) })
	}
}

// marked is the pattern of a test program's mark(label).
func marked(label string) string { return "chdir args.filename=" + label }

// A trace is the JSON that sysreel wrote.
type trace struct {
	*scene
	objects []object
}

// parse reads the whole lines of a text.
func (s *scene) parse(text string) *trace {
	s.Helper()
	t := &trace{scene: s}
	for _, line := range lines(text) {
		fields, rest, err := decodeValue(line)
		if err != nil || rest != "" || !utf8.ValidString(line) {
			s.Fatalf("not one JSON value in UTF-8 (%v): %.500q", err, line)
		}
		t.objects = append(t.objects, object{line, fields})
	}
	return t
}

func (t *trace) all(terms string) []object {
	holds := pattern(terms)
	return slices.DeleteFunc(slices.Clone(t.objects), func(o object) bool { return !holds(o) })
}

// has checks how many objects match.
func (t *trace) has(want int, terms string) *trace {
	t.Helper()
	if got := len(t.all(terms)); got != want {
		t.Errorf("%d objects, want %d, with %s%s", got, want, terms, t.nearest(terms))
	}
	return t
}

// notes checks that exactly one note matches expr. The kernel can give cause for others.
func (t *trace) notes(expr string) {
	t.Helper()
	wanted := regexp.MustCompile(expr)
	found := slices.DeleteFunc(t.all("type=note"), func(o object) bool { return !wanted.MatchString(o.text("text")) })
	if len(found) != 1 {
		t.Errorf("%d notes, want 1, match %s%s", len(found), expr, t.nearest("type=note"))
	}
}

// one returns the only object that matches.
func (t *trace) one(terms string) object {
	t.Helper()
	found := t.all(terms)
	if len(found) != 1 {
		t.Fatalf("%d objects, want 1, with %s%s", len(found), terms, t.nearest(terms))
	}
	return found[0]
}

// nearest quotes the objects that match the longest start of a pattern.
func (t *trace) nearest(terms string) (quoted string) {
	for end := len(terms); end > 0 && quoted == ""; end = strings.LastIndexByte(terms[:end], ' ') {
		found := t.all(terms[:end])
		for _, o := range found[max(0, len(found)-4):] {
			quoted += fmt.Sprintf("\n  near: %.900s", o.line)
		}
	}
	return quoted
}

// inOrder checks that each pattern matches one object, later than the last.
func (t *trace) inOrder(patterns ...string) *trace {
	t.Helper()
	last := -1
	for _, terms := range patterns {
		t.has(1, terms)
		if i := slices.IndexFunc(t.objects, pattern(terms)); i > last {
			last = i
		} else if i >= 0 {
			t.Errorf("too early: %s", terms)
		}
	}
	return t
}

// fulfils checks the trace against what a test program said to expect.
func (t *trace) fulfils(p *process) *trace {
	t.Helper()
	var patterns []string
	for _, line := range lines(p.stdout()) {
		if terms, ok := strings.CutPrefix(line, "expect "); ok {
			patterns = append(patterns, terms)
		}
	}
	if len(patterns) == 0 {
		t.Fatal("the program expects nothing")
	}
	return t.inOrder(patterns...)
}

// marks checks the labels of all marks, in any order.
func (t *trace) marks(want ...string) *trace {
	t.Helper()
	var got []string
	for _, o := range t.all("chdir") {
		got = append(got, o.text("args.filename"))
	}
	slices.Sort(got)
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Errorf("marks %q, want %q", got, want)
	}
	return t
}

// totals returns the last line, having checked what holds for every trace:
// calls come in order of completion, and the totals are those of the lines.
func (t *trace) totals() object {
	t.Helper()
	end := t.one("type=end")
	if last := t.objects[len(t.objects)-1]; last.line != end.line {
		t.Errorf("after the end: %s", last.line)
	}
	var events, lost, latest int
	for _, o := range t.objects {
		switch o.text("type") {
		case "lost":
			lost += o.number("count")
		case "request":
			events++
		case "syscall", "io_uring", "event", "fault":
			events++
			if duration := o.number("duration_ns"); duration != 0 && o.text("type") != "event" {
				completed := o.number("time_ns") + duration
				if duration < 0 || completed < latest {
					t.Fatalf("out of order: %.500s", o.line)
				}
				latest = completed
			}
		}
	}
	if end.number("events") != events || end.number("lost") != lost {
		t.Errorf("the lines show %d events and %d lost, but: %s", events, lost, end.line)
	}
	return end
}

// whole checks the totals, and that nothing is missing.
func (t *trace) whole() *trace {
	t.Helper()
	t.totals()
	return t.has(1, "type=end lost=0 maybe_missed=false !lost_notices")
}

// json prepares `sysreel trace`, which writes JSON to a file.
func (s *scene) json(args ...string) *process {
	s.Helper()
	p := s.text("--format=json", "-o")
	p.cmd.Args = append(append(p.cmd.Args, filepath.Join(p.files, "trace")), args...)
	return p
}

// trace returns what a process from json has written so far.
func (p *process) trace() *trace {
	p.Helper()
	return p.parse(read(filepath.Join(p.files, "trace")))
}

// shows waits for an object in the trace.
func (p *process) shows(terms string) *process {
	p.Helper()
	p.until(terms, func() bool { return len(p.trace().all(terms)) > 0 })
	return p
}

// attached starts sysreel and waits until it traces its targets.
func (p *process) attached() *process {
	p.Helper()
	return p.start().logs(`^sysreel: attached to `)
}

// finish waits for sysreel to succeed, and returns its whole trace.
func (p *process) finish() *trace {
	p.Helper()
	return p.exits(0).trace().whole()
}

// verify traces a test program that knows what its trace must hold.
func (s *scene) verify(args ...string) *trace {
	s.Helper()
	p := s.json(args...)
	return p.finish().fulfils(p)
}
