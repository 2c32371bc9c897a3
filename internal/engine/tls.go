package engine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/analysis/requests"
	"sysreel/internal/host/procfs"
	"sysreel/internal/host/target"
	"sysreel/internal/probe"
)

// addTLS sets the hooks of requests in each TLS library that the targets use. It comes after
// all other probes, since the tracker takes the last sources for its own.
func (s *probeSet) addTLS() error {
	// Only the targets pay for the traps, even in an executable.
	if !s.capture.Wide {
		s.scope = cmp.Or(s.scope, "process")
	}
	s.limit, s.ownSources = requests.HookBytes, len(s.Trace.sources.probes)
	for _, b := range s.tlsCandidates() {
		for _, hooks := range [][]requests.Hook{requests.OpenSSL, requests.GoTLS} {
			if err := s.addHooks(b, hooks); err != nil {
				return err
			}
		}
	}
	if len(s.tracking.Hooks) == 0 {
		s.note("found neither OpenSSL nor Go's crypto/tls for the targets, so what they send under TLS is only counted")
	}
	return nil
}

// addHooks adds those of one library's hooks whose functions a file has.
func (s *probeSet) addHooks(b *probe.Binary, hooks []requests.Hook) error {
	for _, hook := range hooks {
		d, err := probe.Parse(hook.Definition)
		if err != nil {
			return err
		}
		if !b.Defines(d.Point.Function) {
			continue
		}
		sites, err := b.Resolve(d, probe.Options{Typed: true, NoInlines: true, MaxSites: maxProbeSites, Warn: s.warnOnce})
		if err != nil {
			s.note(fmt.Sprintf("requests under TLS may be missing: %s: %v", probe.Printable(b.Path), err))
			continue
		}
		if err := s.addSites(b, sites, &ProbeRequest{Definition: d, Text: hook.Definition, Binary: "TLS in " + b.Path}); err != nil {
			return err
		}
		for s.ownSources+len(s.tracking.Hooks) < len(s.Trace.sources.probes) {
			s.tracking.Hooks = append(s.tracking.Hooks, hook)
		}
	}
	return nil
}

// tlsCandidates opens the distinct files that may hold the targets' TLS: their programs, the
// libraries of theirs that can have OpenSSL in them, and the libssl that they would load.
func (s *probeSet) tlsCandidates() (files []*probe.Binary) {
	add := func(b *probe.Binary, err error) {
		switch {
		case err != nil:
		case slices.ContainsFunc(files, b.SameFile):
			_ = b.Close()
		default:
			files, s.opened["TLS in "+b.Path] = append(files, b), b
		}
	}
	if s.launchesTarget() {
		program, _ := filepath.Abs(s.command.Path())
		add(probe.Open(program, 0))
		add(probe.OpenFor(program, "libssl"))
	}
	for _, pid := range s.runningTargets() {
		add(probe.OpenProcess(pid))
		loaded, dynamic := false, false
		for _, m := range procfs.Mappings(procfs.LiveThread(pid)) {
			name := filepath.Base(m.Path)
			if dynamic = dynamic || strings.Contains(name, ".so"); m.Executable && mayHoldOpenSSL(name) {
				loaded = loaded || strings.HasPrefix(name, "libssl")
				add(probe.Open(strings.TrimSuffix(m.Path, " (deleted)"), pid))
			}
		}
		if dynamic && !loaded {
			add(probe.Open("libssl", pid))
		}
	}
	return files
}

func mayHoldOpenSSL(library string) bool {
	return strings.Contains(library, "ssl") || strings.HasPrefix(library, "libnode") || strings.HasPrefix(library, "libpython")
}

// runningTargets returns the processes that are targets now, and perhaps some more.
func (s *probeSet) runningTargets() (pids []int) {
	o := &s.capture
	for _, id := range slices.Concat(o.Processes, o.Threads) {
		if pid := target.ProcessOf(id); pid != 0 {
			pids = append(pids, pid)
		}
	}
	if !o.Wide {
		return pids
	}
	for _, dir := range s.selected.CgroupDirs {
		pids = append(pids, target.ProcessesIn(dir)...)
	}
	if len(s.selected.CgroupDirs) == 0 {
		if dir, err := os.Open("/proc"); err == nil {
			names, _ := dir.Readdirnames(0)
			pids, _ = appendIDs(pids, names), dir.Close()
		}
	}
	return slices.DeleteFunc(pids, func(pid int) bool {
		comm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		return pid == os.Getpid() || o.Names != nil && !o.Names.Match([]byte(strings.TrimSuffix(string(comm), "\n")))
	})
}

func appendIDs(ids []int, words []string) []int {
	for _, word := range words {
		if id, err := strconv.Atoi(word); err == nil && id > 0 {
			ids = append(ids, id)
		}
	}
	return ids
}
