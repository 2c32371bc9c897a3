package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sysreel/internal/decode"
	"sysreel/internal/decode/hit"
	"sysreel/internal/event"
	"sysreel/internal/host/debuginfod"
	"sysreel/internal/host/target"
	"sysreel/internal/host/tracefs"
	"sysreel/internal/probe"
	"sysreel/internal/probe/fetch"
	"sysreel/internal/selection"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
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
	// Filters must all hold for a hit to be shown.
	Filters []string
}

// key is the same for requests that ask for the same.
func (r *ProbeRequest) key() string { return fmt.Sprintf("%q %q %q", r.Binary, r.Text, r.Filters) }

// These errors are for probes that need more to be said.
var (
	ErrProcessScope = errors.New("probes that are set per process need a command, processes or threads")
	ErrNoProgram    = errors.New("name the file to probe")
)

// probeSet turns definitions into the sites and sources of one trace.
type probeSet struct {
	*Trace
	scope   string
	remote  *debuginfod.Client
	opened  map[string]probe.Target
	names   map[string]string // for each event, the definition that it came from
	sources map[event.Source]int
	said    map[string]bool
	// limit is how many bytes of a buffer are taken. ownSources counts those that are not hooks of TLS.
	limit, ownSources int
}

// resolveProbes needs the trace's targets and command.
func (t *Trace) resolveProbes(p *Probes) error {
	for _, e := range t.selected.Events {
		warnOfReturnProbe(&e.Spec, t.reporter)
	}
	if len(p.Requests) == 0 && !t.tls {
		return nil
	}
	if p.Scope == "process" && t.capture.Wide {
		return &FieldError{Field: "Scope", Value: p.Scope, Err: ErrProcessScope}
	}
	s := probeSet{
		Trace: t, scope: p.Scope, remote: debuginfod.FromEnvironment(t.reporter.Warn),
		opened: map[string]probe.Target{}, names: map[string]string{}, sources: map[event.Source]int{}, said: map[string]bool{},
	}
	defer func() {
		for _, b := range s.opened {
			_ = b.Close()
		}
	}()
	s.limit = t.decode.StringLimit
	t.capture.Probes.Note, t.sources.hitFilters = s.note, map[int][]decode.Predicate{}
	for i, r := range p.Requests {
		if slices.ContainsFunc(p.Requests[:i], func(old ProbeRequest) bool { return old.key() == r.key() }) {
			continue
		}
		if r.Point.Binary != "" {
			r.Binary = r.Point.Binary
		}
		if err := s.addWithin(&r); err != nil {
			return err
		}
	}
	if t.tls {
		if err := s.addTLS(); err != nil {
			return err
		}
	}
	if t.launchesTarget() && slices.ContainsFunc(t.capture.Probes.Sites, func(s capture.Site) bool { return s.PerProcess }) {
		t.command.Hold(func(pid int) (bool, error) { return t.session.ProbeProcess(pid) }, func() { t.session.ProbeLater() })
	}
	return nil
}

// warnOfReturnProbe warns if an event is a lasting return probe in a program, whoever made it.
func warnOfReturnProbe(spec *perfevent.Spec, to Reporter) {
	if !strings.Contains(spec.Format, " __probe_ret_ip;") {
		return
	}
	fs, err := tracefs.Open()
	if err != nil {
		return
	}
	defer fs.Close()
	all, _ := fs.Probes()
	if slices.ContainsFunc(all, func(p tracefs.Probe) bool { return p.Kind == tracefs.Uprobe && p.Name() == spec.Event }) {
		to.Warn(fmt.Sprintf("%s is the kernel's return probe, in every process that runs its file. %s", spec.Event, probe.ReturnProbeRisk))
	}
}

// launchesTarget reports whether there is a command that is traced, and does not only say for how long.
func (t *Trace) launchesTarget() bool { return t.command != nil && !t.capture.Named() }

// filterHits puts the filters of the probes in front of a sink.
func (s *eventSources) filterHits(next event.Sink) event.Sink {
	if len(s.hitFilters) == 0 {
		return next
	}
	all, filters := s.session.Header.Sources, map[*event.Source][]decode.Predicate{}
	for i, tests := range s.hitFilters {
		filters[&all[len(all)-len(s.probes)+i]] = tests
	}
	return selection.Choose(next, selection.Choice{Sample: func(hit *event.Sample) bool {
		return !slices.ContainsFunc(filters[hit.Source], func(holds decode.Predicate) bool { return !holds(hit) })
	}})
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
	case name != "" && s.launchesTarget():
		b, err = probe.OpenFor(s.command.Path(), name)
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
	s.keep(name, b)
	return b, nil
}

func (s *probeSet) keep(name string, b probe.Target) {
	if file, ok := b.(*probe.Binary); ok {
		file.Debuginfod = s.remote
	}
	s.opened[name] = b
}

func (s *probeSet) resolve(b probe.Target, r *ProbeRequest) ([]probe.Site, error) {
	return b.Resolve(r.Definition, probe.Options{Typed: true, MaxSites: maxProbeSites, Note: s.note, Warn: s.warnOnce})
}

// add adds a request for the file that a name stands for.
func (s *probeSet) add(name string, r *ProbeRequest) error {
	b, err := s.open(name)
	if err != nil {
		return err
	}
	sites, err := s.resolve(b, r)
	if err != nil {
		return err
	}
	return s.addSites(b, sites, r)
}

func (s *probeSet) addSites(b probe.Target, sites []probe.Site, r *ProbeRequest) error {
	perProcess, canScope := false, !s.capture.Wide
	if file, ok := b.(*probe.Binary); ok {
		perProcess = s.scope == "process" || s.scope == "" && file.Shared && canScope
	}
	if s.launchesTarget() && !s.command.CanHold() {
		if canScope = false; perProcess {
			perProcess = false
			s.note("the probes are set in every process that runs their file: holding the command without CAP_SYS_PTRACE would take its privileges away")
		}
	}
	optional := slices.ContainsFunc(sites, func(other probe.Site) bool { return other.Event != sites[0].Event })
	for i := range sites {
		site := &sites[i]
		s.rename(site, r.key())
		plan, err := fetch.Compile(site, s.limit)
		if err != nil {
			return fmt.Errorf("probe %s: %w", site.Point, err)
		}
		source, err := s.source(site, plan.Layout, r.Filters)
		if err != nil {
			return err
		}
		if site.SemaphoreShadowed && !canScope {
			s.note(capture.ShadowedNote)
		}
		s.warn(site)
		s.capture.Probes.Sites = append(s.capture.Probes.Sites, capture.Site{
			Site: site, Plan: plan, Source: source,
			PerProcess: perProcess || site.SemaphoreShadowed && canScope, Optional: optional,
		})
	}
	return nil
}

// warnOnce reports a risk to the target at once, so that the user sees it before anything starts.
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

// warn reports the known faults of this kernel's return probes.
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

// source returns the index of a site's source, which other sites may share.
func (s *probeSet) source(site *probe.Site, layout string, filters []string) (index int, err error) {
	source := event.Source{Name: site.Name(), Kind: event.Probe, Format: layout, MaxFrames: s.maxFrames}
	if site.Return {
		source.Kind = event.ProbeReturn
	}
	index, known := s.sources[source]
	if known {
		return index, nil
	}
	all := s.Trace.sources
	index, all.probes = len(all.probes), append(all.probes, source)
	s.sources[source] = index
	for _, text := range filters {
		holds, err := hit.Predicate(layout, text)
		if err != nil {
			return 0, fmt.Errorf("filter %q for %s: %w", text, site.Point, err)
		}
		all.hitFilters[index] = append(all.hitFilters[index], holds)
	}
	return index, nil
}
