package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"sysreel/internal/event"
	"sysreel/internal/host/target"
	"sysreel/internal/probe"
	"sysreel/internal/probe/fetch"
	"sysreel/internal/source/capture"
)

// maxProbeSites bounds one definition, so that a stray * fails and does not crawl.
const maxProbeSites = 20000

// kernelName is the -x that stands for the kernel.
const kernelName = "kernel"

// hitFlags ask for probes that last as long as the trace: --probe, -x and --probe-scope.
type hitFlags struct {
	requests []probeRequest
	// binary is the last -x, and unused says that no --probe has followed it.
	binary string
	unused bool
	scope  string
}

type probeRequest struct {
	probe.Definition
	text, binary string
}

func (f *hitFlags) register(flags *pflag.FlagSet) {
	flags.Var(action(f.add), "probe", "show the hits of `DEF`, such as 'parse expr:string' or 'parse%return'; see sysreel probe")
	flags.VarP(action(f.setBinary), "exec", "x", "the `FILE` of the probes after it: a path, a library such as libc, or kernel (default: the target's program)")
	flags.Var(action(f.setScope), "probe-scope", "set probes in each `SCOPE`: file, or only the target's process (default: process for a library)")
}

func (f *hitFlags) add(text string) error {
	d, err := probe.Parse(text)
	if err != nil {
		return errors.Unwrap(err) // the flag's own message quotes the text
	}
	f.requests, f.unused = append(f.requests, probeRequest{d, text, f.binary}), false
	return nil
}

// setBinary lets the first -x come after its probes too.
func (f *hitFlags) setBinary(name string) error {
	if name == "" || strings.HasPrefix(name, "-") {
		return errors.New("-x takes the file to probe; strace's -x has no counterpart, since all that does not print is escaped")
	}
	f.binary, f.unused = name, true
	return nil
}

func (f *hitFlags) setScope(scope string) error {
	if f.scope = scope; scope != "file" && scope != "process" {
		return errors.New("want file or process")
	}
	return nil
}

// check comes once all flags are in.
func (f *hitFlags) check() error {
	if f.unused && len(f.requests) > 0 && !slices.ContainsFunc(f.requests, func(r probeRequest) bool { return r.binary != "" }) {
		for i := range f.requests {
			f.requests[i].binary = f.binary
		}
		f.unused = false
	}
	switch {
	case f.unused:
		return fmt.Errorf("-x %s names the file of a --probe, and none follows it", f.binary)
	case f.scope != "" && len(f.requests) == 0:
		return errors.New("--probe-scope is for --probe, and there is none")
	}
	return nil
}

// probeSet turns definitions into the sites and sources of one trace.
type probeSet struct {
	*tracer
	scope   string
	opened  map[string]probe.Target
	names   map[string]string // for each event, the definition that it came from
	sources map[event.Source]int
	said    map[string]bool
}

// resolveProbes needs the tracer's targets and command.
func (f *hitFlags) resolveProbes(t *tracer) error {
	if len(f.requests) == 0 {
		return nil
	}
	if f.scope == "process" && t.capture.Wide {
		return errors.New("--probe-scope=process needs a command, -p or -t")
	}
	s := probeSet{
		tracer: t, scope: f.scope,
		opened: map[string]probe.Target{}, names: map[string]string{}, sources: map[event.Source]int{}, said: map[string]bool{},
	}
	defer func() {
		for _, b := range s.opened {
			_ = b.Close()
		}
	}()
	t.capture.Probes.Note = s.note
	for i, r := range f.requests {
		if slices.ContainsFunc(f.requests[:i], func(old probeRequest) bool { return old.text == r.text && old.binary == r.binary }) {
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
		s.tracer.sources.notes = append(s.tracer.sources.notes, text)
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
	case name == kernelName, name == "" && pid == 0 && s.command == nil:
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
			err = fmt.Errorf("%w; name the file to probe with -x", err)
		}
	}
	if err != nil {
		return nil, err
	}
	s.opened[name] = b
	return b, nil
}

func (s *probeSet) add(r *probeRequest) error {
	name := r.binary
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
		s.rename(site, name+" "+r.text)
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
		say(text)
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
	all := s.tracer.sources
	if _, known := s.sources[source]; !known {
		s.sources[source], all.probes = len(all.probes), append(all.probes, source)
	}
	return s.sources[source]
}
