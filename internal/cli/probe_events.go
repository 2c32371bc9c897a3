package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sysreel/internal/engine"
	"sysreel/internal/host/tracefs"
	"sysreel/internal/probe"
)

// A dynamicEvent is the sites that share a name.
type dynamicEvent struct {
	kind  tracefs.ProbeKind
	sites []probe.Site
}

// resolve returns the events of some definitions, under names that neither are taken nor repeat.
func (p *prober) resolve(definitions []string, taken func(group, event string) bool) (events []*dynamicEvent, err error) {
	named := map[string]bool{}
	for _, text := range definitions {
		d, err := probe.Parse(text)
		if err != nil {
			return nil, err
		}
		t, err := p.target(&d.Point)
		if err != nil {
			return nil, err
		}
		sites, err := t.Resolve(d, p.options)
		if err != nil {
			return nil, err
		}
		byName := map[string]*dynamicEvent{}
		for _, s := range sites {
			// To the kernel, the byte a0 is a space too.
			if strings.ContainsFunc(s.Path, func(r rune) bool { return r <= ' ' || r == '#' }) || strings.Contains(s.Path, "\xa0") {
				return nil, fmt.Errorf("the kernel's events cannot have the path %q, which it would cut at the space or #; use sysreel trace --probe", s.Path)
			}
			e := byName[s.Name()]
			if e != nil {
				s.Event = e.sites[0].Event
				e.sites = append(e.sites, s)
				continue
			}
			e = &dynamicEvent{kind: tracefs.Uprobe}
			if byName[s.Name()] = e; s.Path == "" {
				e.kind = tracefs.Kprobe
			}
			for base, n := s.Event, 1; named[s.Name()] || taken(s.Group, s.Event); n++ {
				if !named[s.Name()] && !p.force && n == 1 {
					return nil, fmt.Errorf("the event %s exists; delete it with -d, name this one as in NAME=%s, or add a suffix with -f", s.Name(), d.Point.Text)
				}
				s.Event = probe.Numbered(base, n)
			}
			named[s.Name()], e.sites, events = true, []probe.Site{s}, append(events, e)
		}
	}
	return events, nil
}

// changeEvents deletes and then adds. A definition that does not resolve leaves all as it was.
func (p *prober) changeEvents() error {
	fs, err := tracefs.Open()
	if err != nil {
		return err
	}
	defer fs.Close()
	var doomed []tracefs.Probe
	for _, glob := range p.remove {
		matches, err := p.matchingProbes(fs, glob)
		if err != nil {
			return err
		} else if len(matches) == 0 && len(p.add) == 0 {
			where := ""
			if p.exec != "" {
				where = " in " + p.exec
			}
			return fmt.Errorf("no probe event matches %q%s; sysreel probe -l lists them", glob, where)
		}
		doomed = append(doomed, matches...)
	}
	events, err := p.resolve(p.add, func(group, event string) bool {
		return fs.Has(group, event) && !slices.ContainsFunc(doomed, func(d tracefs.Probe) bool { return d.Group == group && d.Event == event })
	})
	if err != nil {
		return err
	}
	if err := p.removeEvents(fs, doomed); err != nil || len(events) == 0 {
		return err
	}
	if !p.dryRun {
		if err := addEvents(fs, events); err != nil {
			return err
		}
	}
	p.announce(events)
	return nil
}

func (p *prober) removeEvents(fs *tracefs.FS, doomed []tracefs.Probe) (failures error) {
	done := map[string]bool{}
	for _, d := range doomed {
		if done[d.Name()] {
			continue
		}
		if done[d.Name()] = true; p.dryRun {
			fmt.Fprintf(p.log, "Would remove event: %s\n", d.Name())
		} else if err := fs.Remove(d.Kind, d.Group, d.Event); err != nil {
			failures = errors.Join(failures, fmt.Errorf("delete %s: %w", d.Name(), err))
		} else {
			fmt.Fprintf(p.log, "Removed event: %s\n", d.Name())
		}
	}
	return failures
}

// addEvents adds all the events, or none if one fails.
func addEvents(fs *tracefs.FS, events []*dynamicEvent) error {
	for i, e := range events {
		for j, s := range e.sites {
			err := fs.Add(e.kind, s.Command())
			if err == nil {
				continue
			}
			err = fmt.Errorf("add %s: %w", s.Name(), err)
			for _, made := range events[:i+min(j, 1)] {
				if left := fs.Remove(made.kind, made.sites[0].Group, made.sites[0].Event); left != nil {
					err = fmt.Errorf("%w; %s is left: %w", err, made.sites[0].Name(), left)
				}
			}
			return err
		}
	}
	return nil
}

func (p *prober) announce(events []*dynamicEvent) {
	var lines, names []string
	for _, e := range events {
		names = append(names, e.sites[0].Name())
		for _, s := range e.sites {
			var args []string
			for _, a := range s.Args {
				args = append(args, a.Name)
			}
			lines = append(lines, siteLine(s.Name(), s.Point, s.Path, args))
		}
	}
	title := "Added new event"
	if p.dryRun {
		title = "Would add new event"
	}
	if len(lines) > 1 {
		title += "s"
	}
	fmt.Fprintf(p.log, "%s:\n%s\n", title, strings.Join(lines, "\n"))
	if len(names) > 3 {
		names = []string{"'" + events[0].sites[0].Group + ":*'"}
	}
	if !p.dryRun {
		fmt.Fprintf(p.log, "\nYou can now trace with:\n\n\tsysreel trace -e %s -- COMMAND\n\n", strings.Join(names, ","))
	}
}

func siteLine(name, point, path string, args []string) string {
	if path != "" {
		point += " in " + path
	}
	if args != nil {
		point += " with " + strings.Join(args, " ")
	}
	return probe.Printable(fmt.Sprintf("  %-20s (on %s)", name, point))
}

// matchingProbes returns the sites of the events that a filter selects. Beside -x those are
// only the events with a site in that file, unless the file is named for the sake of -a.
func (p *prober) matchingProbes(fs *tracefs.FS, filter string) ([]tracefs.Probe, error) {
	wanted, err := probe.ParseEventFilter(filter)
	if err != nil {
		return nil, err
	}
	probes, err := fs.Probes()
	probes = slices.DeleteFunc(probes, func(site tracefs.Probe) bool { return !wanted(site.Name()) })
	if p.exec == "" || len(p.add) > 0 {
		return probes, err
	}
	isInFile, inFile := p.sitesOfFile(), map[string]bool{}
	for _, site := range probes {
		inFile[site.Name()] = inFile[site.Name()] || isInFile(&site)
	}
	return slices.DeleteFunc(probes, func(site tracefs.Probe) bool { return !inFile[site.Name()] }), err
}

// sitesOfFile returns a test for the sites in the file of -x. That file may be gone, since scripts clean up in any order.
func (p *prober) sitesOfFile() func(*tracefs.Probe) bool {
	if p.exec == engine.KernelName {
		return func(site *tracefs.Probe) bool { return site.Kind == tracefs.Kprobe }
	}
	path, _ := filepath.Abs(p.exec) // Without a working directory, no path matches.
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(dir, filepath.Base(path))
	}
	if t, err := p.target(&probe.Point{}); err == nil {
		if b, ok := t.(*probe.Binary); ok {
			path = b.Path
		}
	}
	file, _ := os.Stat(path) // SameFile is false for nil.
	return func(site *tracefs.Probe) bool {
		other, _ := os.Stat(site.Place)
		return site.Kind == tracefs.Uprobe && (site.Place == path || os.SameFile(file, other))
	}
}

func (p *prober) listEvents() error {
	fs, err := tracefs.Open()
	if err != nil {
		return err
	}
	defer fs.Close()
	probes, err := p.matchingProbes(fs, p.list)
	for _, site := range probes {
		var args []string
		for _, arg := range site.Args {
			name, _, _ := strings.Cut(arg, "=")
			args = append(args, name)
		}
		point, path := strings.TrimSuffix(site.Place, "+0"), ""
		if site.Kind == tracefs.Uprobe {
			point, path = fmt.Sprintf("%#x", site.Offset), site.Place
		}
		if site.Return {
			point += "%return"
		}
		counts := fmt.Sprint(site.Hits, " hits")
		if site.Hits == 1 {
			counts = "1 hit"
		}
		if site.Missed > 0 {
			counts += fmt.Sprint(", ", site.Missed, " missed")
		}
		p.printf("%s  %s\n", siteLine(site.Name(), cmp.Or(p.describe(&site), point), path, args), counts)
	}
	return err
}

// describe returns a uprobe's place in its source, or "".
func (p *prober) describe(site *tracefs.Probe) string {
	if _, err := os.Stat(site.Place); site.Kind != tracefs.Uprobe || err != nil {
		return ""
	}
	t, _ := p.target(&probe.Point{Binary: site.Place})
	if b, ok := t.(*probe.Binary); ok {
		return b.Describe(site.Offset, site.Return)
	}
	return ""
}
