package probe

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// mostSites bounds one definition, whatever the options allow.
const mostSites = 1 << 17

// Options adjust resolving.
type Options struct {
	// Typed describes values by their types in the source, and not only as the
	// kernel's dynamic events can. A definition with no arguments then gets the
	// parameters, or on a return the result.
	Typed bool
	// NoInlines leaves out inlined copies.
	NoInlines bool
	// MaxSites is the most that one definition may have, or 0 for no limit.
	MaxSites int
	// SourceDir is where to look for source files that are not where they were compiled.
	SourceDir string
	// Note, if it is not nil, is given remarks for the user that are not errors.
	Note func(text string)
	// Warn is told in place of Note when a probe can harm the program. The user must
	// see that before the probe is set.
	Warn func(text string)
}

func (o *Options) note(format string, args ...any) {
	if o.Note != nil {
		o.Note(Printable(fmt.Sprintf(format, args...)))
	}
}

func (o *Options) warn(format string, args ...any) {
	urgent := Options{Note: o.Warn}
	if o.Warn == nil {
		urgent.Note = o.Note
	}
	urgent.note(format, args...)
}

// admit refuses more sites than were allowed.
func (o *Options) admit(sites int) error {
	switch {
	case o.MaxSites > 0 && sites > o.MaxSites:
		return fmt.Errorf("it has %d sites, and --max-probes allows %d", sites, o.MaxSites)
	case sites > mostSites:
		return fmt.Errorf("it has more than %d sites", mostSites)
	}
	return nil
}

// Target is a program or the kernel. It is not safe for concurrent use.
type Target interface {
	// Resolve returns at least one site, or an error. Sites do not depend on the Target staying open.
	Resolve(d Definition, o Options) ([]Site, error)
	// Functions returns the names of the functions, sorted.
	Functions(demangle bool) ([]string, error)
	// Variables returns what can be fetched at each site of a point, with globals if they are asked for.
	Variables(p Point, globals bool, o Options) ([]Scope, error)
	Close() error
}

// Scope is what can be fetched at one site.
type Scope struct {
	// Where is such as "parse+12".
	Where     string
	Variables []Variable
}

// Variable is a name in the source.
type Variable struct {
	Name, Type string
	// Absent is as for an Arg.
	Absent string
}

// A failure is an error about a point. Its text is escaped, since it may hold names from a file.
type failure struct {
	point string
	cause error
}

func (f failure) Error() string { return Printable(fmt.Sprintf("probe %s: %v", f.point, f.cause)) }
func (f failure) Unwrap() error { return f.cause }

// finish checks the sites of a definition as a whole, and names them.
func finish(sites []Site, d *Definition, group string, o *Options) ([]Site, error) {
	if err := checkArgs(sites, d, o); err != nil {
		return nil, err
	}
	// One name stands for one function with one list of arguments.
	names, taken := map[string]string{}, map[string]int{}
	for i := range sites {
		s := &sites[i]
		if s.Group == "" || d.Group != "" {
			s.Group = cmp.Or(d.Group, group)
		}
		base, key := d.Event, signature(s, o.Typed)
		if base == "" {
			base, key = eventName(s.function, &d.Point), s.function+" "+key
		}
		key = s.Group + " " + key
		for names[key] == "" {
			n := taken[s.Group+base]
			if name := Numbered(base, n); n == 0 || taken[s.Group+name] == 0 {
				names[key], taken[s.Group+name] = name, 1
			}
			taken[s.Group+base] = n + 1
		}
		s.Event = names[key]
	}
	return sites, nil
}

func signature(s *Site, typed bool) string {
	var b strings.Builder
	for i := range s.Args {
		if b.WriteString(" " + s.Args[i].Name); !typed {
			b.WriteString(":" + s.Args[i].kernelType())
		}
	}
	return b.String()
}

// checkArgs refuses an argument that no site has. The kernel's events cannot
// say that a value is absent, so for them it drops those that only some lack.
func checkArgs(sites []Site, d *Definition, o *Options) error {
	type tally struct {
		present, absent int
		why             error
		signedBits      bool
	}
	var order []string
	tallies := map[string]*tally{}
	for i := range sites {
		for _, a := range sites[i].Args {
			t := tallies[a.Name]
			if t == nil {
				t = new(tally)
				tallies[a.Name], order = t, append(order, a.Name)
			}
			switch {
			case a.Absent == "" || o.Typed && a.mistake == nil:
				t.present++
				t.signedBits = t.signedBits || a.Type.Kind == Signed && a.Type.Bits != 0
			case a.mistake == nil:
				t.absent, t.why = t.absent+1, fmt.Errorf("%s is %s; sysreel probe -V shows what can be fetched", a.Name, a.Absent)
			case t.why == nil:
				t.why = a.mistake
				fallthrough
			default:
				t.absent++
			}
		}
		if !o.Typed {
			sites[i].Args = slices.DeleteFunc(sites[i].Args, func(a Arg) bool { return a.Absent != "" })
		}
	}
	wildcard := slices.ContainsFunc(d.Args, func(a ArgSpec) bool { return a.Variable == "$params" || a.Variable == "$vars" })
	for _, name := range order {
		named := !wildcard && len(d.Args) > 0 || slices.ContainsFunc(d.Args, func(a ArgSpec) bool { return a.name() == name })
		switch t := tallies[name]; {
		case t.present == 0 && named:
			return t.why
		case t.absent > 0 && !o.Typed:
			o.note("%s: %s cannot be fetched at %d of %d sites, whose events lack it", d.Point.Text, name, t.absent, t.absent+t.present)
		case t.signedBits && !o.Typed:
			o.note("%s: %s is signed, but the kernel's events show part of a word as unsigned", d.Point.Text, name)
		}
	}
	return nil
}

// Numbered returns the nth name to try for an event: the name itself, and then with a suffix.
func Numbered(event string, n int) string {
	if n == 0 {
		return event
	}
	suffix := "_" + strconv.Itoa(n)
	return event[:min(len(event), maxEventName-len(suffix))] + suffix
}
