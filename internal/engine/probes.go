package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sysreel/internal/event"
	"sysreel/internal/host/target"
	"sysreel/internal/probe"
	"sysreel/internal/probe/fetch"
	"sysreel/internal/source/capture"
)

// maxProbeSites bounds one definition, so that a stray * fails and does not crawl.
const maxProbeSites = 20000

// KernelName is the ProbeRequest.Binary that stands for the kernel.
const KernelName = "kernel"

// Probes are places in code whose hits are shown, for as long as the trace lasts.
type Probes struct {
	Requests []ProbeRequest
	// Scope is "file" to set the probes for every process that runs a file, and
	// "process" to set them in the targets alone. "" is "process" for a library.
	Scope string
}

// ProbeRequest is one definition of a probe.
type ProbeRequest struct {
	probe.Definition
	// Text is the definition as it was written.
	Text string
	// Binary is a path, a library, "kernel", or "" for the target's program.
	Binary string
}

// These errors are for probes that need more to be said.
var (
	ErrProcessScope = errors.New("probes that are set per process need a command, processes or threads")
	ErrNoProgram    = errors.New("name the file to probe")
)

// probeSet turns definitions into the sites and sources of one trace.
type probeSet struct {
	*Trace
	scope   string
	opened  map[string]probe.Target
	names   map[string]string // for each event, the definition that it came from
	sources map[event.Source]int
	said    map[string]bool
}

// resolveProbes needs the trace's targets and command.
func (t *Trace) resolveProbes(p *Probes) error {
	if len(p.Requests) == 0 {
		return nil
	}
	if p.Scope == "process" && t.capture.Wide {
		return &FieldError{Field: "Scope", Value: p.Scope, Err: ErrProcessScope}
	}
	s := probeSet{
		Trace: t, scope: p.Scope,
		opened: map[string]probe.Target{}, names: map[string]string{}, sources: map[event.Source]int{}, said: map[string]bool{},
	}
	defer func() {
		for _, b := range s.opened {
			_ = b.Close()
		}
	}()
	t.capture.Probes.Note = s.note
	for i, r := range p.Requests {
		if slices.ContainsFunc(p.Requests[:i], func(old ProbeRequest) bool { return old.Text == r.Text && old.Binary == r.Binary }) {
			continue
		}
		if err := s.add(&r); err != nil {
			return err
		}
	}
	if t.command != nil && !t.capture.Named() && slices.ContainsFunc(t.capture.Probes.Sites, func(s capture.Site) bool { return s.PerProcess }) {
		t.command.Hold(func(pid int) (bool, error) { return t.session.ProbeProcess(pid) }, func() { t.session.ProbeLater() })
	}
	return nil
}

func (s *probeSet) note(text string) {
	if !s.said[text] {
		s.said[text] = true
		s.Trace.sources.notes = append(s.Trace.sources.notes, text)
	}
}

// open returns what a name stands for; "" is the target's own program.
func (s *probeSet) open(name string) (b probe.Target, err error) {
	if b := s.opened[name]; b != nil {
		return b, nil
	}
	pid := 0
	if ids := slices.Concat(s.capture.Processes, s.capture.Threads); len(ids) > 0 {
		if pid = target.ProcessOf(ids[0]); pid == 0 {
			return nil, &capture.NotFoundError{ID: ids[0], Thread: len(s.capture.Processes) == 0}
		}
	}
	switch {
	case name == KernelName, name == "" && pid == 0 && s.command == nil:
		b, err = probe.OpenKernel()
	case name != "":
		b, err = probe.Open(name, pid)
	case pid != 0:
		b, err = probe.OpenProcess(pid)
	default:
		path := s.command.Path()
		if !strings.Contains(path, "/") {
			path = "./" + path
		}
		if b, err = probe.Open(path, 0); err != nil {
			err = fmt.Errorf("%w; %w", err, ErrNoProgram)
		}
	}
	if err != nil {
		return nil, err
	}
	s.opened[name] = b
	return b, nil
}

func (s *probeSet) add(r *ProbeRequest) error {
	name := r.Binary
	if r.Point.Binary != "" {
		name = r.Point.Binary
	}
	b, err := s.open(name)
	if err != nil {
		return err
	}
	sites, err := b.Resolve(r.Definition, probe.Options{Typed: true, MaxSites: maxProbeSites, Note: s.note, Warn: s.warnOnce})
	if err != nil {
		return err
	}
	perProcess := false
	if file, ok := b.(*probe.Binary); ok {
		perProcess = s.scope == "process" || s.scope == "" && file.Shared && !s.capture.Wide
	}
	optional := slices.ContainsFunc(sites, func(other probe.Site) bool { return other.Event != sites[0].Event })
	for i := range sites {
		site := &sites[i]
		s.rename(site, name+" "+r.Text)
		plan, err := fetch.Compile(site, s.decode.StringLimit)
		if err != nil {
			return fmt.Errorf("probe %s: %w", site.Point, err)
		}
		if site.SemaphoreShadowed && s.capture.Wide {
			s.note(capture.ShadowedNote)
		}
		s.warn(site)
		s.capture.Probes.Sites = append(s.capture.Probes.Sites, capture.Site{
			Site: site, Plan: plan, Source: s.source(site, plan.Layout),
			PerProcess: perProcess || site.SemaphoreShadowed && !s.capture.Wide, Optional: optional,
		})
	}
	return nil
}

// warnOnce is for what may harm the target, and so comes before anything starts.
func (s *probeSet) warnOnce(text string) {
	if !s.said[text] {
		s.said[text] = true
		s.reporter.Warn(text)
	}
}

// rename gives a site a suffix, as perf does, if another definition has its name.
func (s *probeSet) rename(site *probe.Site, definition string) {
	for n, base := 1, site.Event; s.names[site.Name()] != "" && s.names[site.Name()] != definition; n++ {
		site.Event = probe.Numbered(base, n)
	}
	s.names[site.Name()] = definition
}

// warn tells where the kernel's return probes fall short of our promises.
func (s *probeSet) warn(site *probe.Site) {
	switch {
	case !site.Return || site.AtRET:
	case site.Path == "":
		if k, err := capture.Inspect(); err == nil && !k.CountsKprobeMisses() {
			s.note("this kernel skips return probes when many calls are under way, and gives no count: returns may be missing")
		}
	case capture.SeccompSeesUretprobes():
		s.warnOnce("on this kernel a return probe makes a syscall that a seccomp filter may kill its process for; Linux 6.12.14, 6.13.3 and 6.14 mend that")
	}
}

// source returns the index of a site's, which other sites may share.
func (s *probeSet) source(site *probe.Site, layout string) int {
	source := event.Source{Name: site.Name(), Kind: event.Probe, Format: layout, MaxFrames: s.maxFrames}
	if site.Return {
		source.Kind = event.ProbeReturn
	}
	all := s.Trace.sources
	if _, known := s.sources[source]; !known {
		s.sources[source], all.probes = len(all.probes), append(all.probes, source)
	}
	return s.sources[source]
}
