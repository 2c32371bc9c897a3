package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sysreel/internal/host/target"
	"sysreel/internal/probe"
)

var errNoContainerRuns = errors.New("a probe is set in the files of the containers that run at the start, and none does")

// addWithin adds a request whose file is each container's, if the targets are containers. Without
// a file, it is for every program that runs there and has the point, or else for the kernel.
func (s *probeSet) addWithin(r *ProbeRequest) error {
	// A path through our own /proc already says whose file it is.
	if len(s.selected.ContainerIDs) == 0 && !s.selected.Waiting || s.capture.Named() || r.Binary == KernelName || strings.HasPrefix(r.Binary, "/proc/") {
		return s.add(r.Binary, r)
	}
	files, refusal := s.filesWithin(r.Binary)
	found := false
	for _, b := range files {
		sites, err := s.resolve(b, r)
		if err != nil {
			refusal = cmp.Or(refusal, err)
		} else if err := s.addSites(b, sites, r); err != nil {
			return err
		}
		found = found || err == nil
	}
	if found || r.Binary == "" && s.add(KernelName, r) == nil {
		return nil
	}
	return cmp.Or(refusal, errNoContainerRuns)
}

// filesWithin opens the distinct files that a name stands for in the selected containers. If there
// are none, the error says why the first process has none.
func (s *probeSet) filesWithin(name string) (files []*probe.Binary, refusal error) {
	for _, dir := range s.selected.CgroupDirs {
		if target.ContainerID(dir) == "" {
			continue
		}
		for _, pid := range target.ProcessesIn(dir) {
			switch b, err := openAs(pid, name); {
			case err != nil:
				refusal = cmp.Or(refusal, fmt.Errorf("in container %.12s: %w", target.ContainerID(dir), err))
			case slices.ContainsFunc(files, b.SameFile): // A file that is probed twice would show each hit twice.
				_ = b.Close()
			default:
				files = append(files, b)
				s.keep(fmt.Sprint("\x00", len(s.opened)), b)
			}
		}
	}
	if len(files) > 0 {
		return files, nil
	}
	return nil, refusal
}

// openAs opens what a name means to a process; "" is its program.
func openAs(pid int, name string) (*probe.Binary, error) {
	if name == "" {
		return probe.OpenProcess(pid)
	}
	return probe.Open(name, pid)
}
