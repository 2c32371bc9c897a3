package cli

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/host/target"
	"sysreel/internal/selection"
	"sysreel/internal/source/capture"
)

// choice gives the flags that the kernel serves in a live trace their meaning for a file.
func (f *traceFlags) choice(v *view, r *recording) (c selection.Choice, err error) {
	c = selection.Choice{Delay: f.filter.delay.Duration, Timeout: f.filter.timeout.Duration, Stop: r.stop}
	if c.Thread, err = f.target.recorded(r); err != nil {
		return c, err
	}
	filter, err := f.filter.kernelFilter()
	if err != nil {
		return c, err
	}
	if filter.Active() {
		c.Result = filter.Passes
	}
	if f.filter.noIdle {
		f.events.without = selection.NotIdle
	}
	selection, err := f.events.chooseRecorded(&c, r)
	if err != nil {
		return c, err
	}
	if chosen := c.Sample; filter.MinDuration > 0 {
		c.Sample = func(s *event.Sample) bool {
			ns, _ := s.Duration()
			return (s.Source.Kind != event.ProbeReturn || ns >= uint64(filter.MinDuration)) && (chosen == nil || chosen(s))
		}
	}
	_, frames, err := f.stack.parse()
	if err != nil {
		return c, err
	}
	if c.NoStacks = f.stack.callGraph.set && frames == 0; frames != defaultMaxStack || f.stack.maxStack > 0 {
		c.MaxFrames = frames
	}
	// As in a live trace, but a summary learns the last names of threads from their exits.
	c.NoNotices = v.showsLines() && (r.Syscalls && r.noSyscalls || filter.Active() || len(v.sieve.Paths) > 0 || v.sieve.MinStack > 0)
	return c, v.sieve.Check(selection, r.Header.Sources)
}

// recorded returns nil if the flags leave all threads.
func (f *targetFlags) recorded(r *recording) (func(*event.Task, uint16, uint64) bool, error) {
	var ids [3][]uint32
	for i, lists := range [...][]string{f.pids, f.tids, f.excluded} {
		for _, list := range lists {
			words := strings.Fields(strings.ReplaceAll(list, ",", " "))
			for _, word := range words {
				if id, err := strconv.ParseUint(word, 10, 32); err == nil {
					ids[i] = append(ids[i], uint32(id))
				} else {
					words = nil
				}
			}
			if len(words) == 0 {
				return nil, fmt.Errorf("%q is not a list of ids such as 12,34", list)
			}
		}
	}
	pids, tids, excluded := ids[0], ids[1], ids[2]
	cpus, err := target.ParseCPUs(f.cpus, math.MaxUint16+1)
	if err != nil {
		return nil, fmt.Errorf("-C: %w", err)
	}
	named, err := recordedNames(f.names)
	if err != nil {
		return nil, fmt.Errorf("--name: %w", err)
	}
	if len(pids)+len(tids)+len(excluded) == 0 && !f.narrows() {
		return nil, nil
	}
	r.oneThread = r.oneThread || len(pids) == 0 && len(tids) == 1
	within := recordedCgroups(splitLists(f.cgroups), r.cgroupPath)
	return func(t *event.Task, cpu uint16, cgroup uint64) bool {
		return named(t) && within(t, cgroup) &&
			(len(pids)+len(tids) == 0 || slices.Contains(pids, t.PID) || slices.Contains(tids, t.TID)) &&
			!slices.Contains(excluded, t.PID) && !slices.Contains(excluded, t.TID) &&
			(len(cpus) == 0 || slices.Contains(cpus, int(cpu)))
	}, nil
}

// recordedNames goes by a thread's own name until an event of its leader has
// told that of its process.
func recordedNames(globs []string) (func(*event.Task) bool, error) {
	if len(globs) == 0 {
		return func(*event.Task) bool { return true }, nil
	}
	names, err := capture.CompileNames(globs)
	leaders := map[uint32]bool{}
	return func(t *event.Task) bool {
		matches, known := leaders[t.PID]
		if !known || t.TID == t.PID {
			matches = names.Match(t.Name())
		}
		if t.TID == t.PID {
			leaders[t.PID] = matches
		}
		return matches
	}, err
}

// recordedCgroups takes a signal or an exit, which has none, to be in the cgroup
// of its thread's last event.
func recordedCgroups(wanted []string, pathOf func(uint64) string) func(*event.Task, uint64) bool {
	if len(wanted) == 0 {
		return func(*event.Task, uint64) bool { return true }
	}
	for i, dir := range wanted {
		wanted[i] = strings.TrimSuffix(path.Join("/", strings.TrimPrefix(dir, "/sys/fs/cgroup")), "/")
	}
	threads := map[uint32]bool{}
	return func(t *event.Task, cgroup uint64) bool {
		if cgroup != 0 {
			threads[t.TID] = slices.ContainsFunc(wanted, func(dir string) bool {
				rest, below := strings.CutPrefix(pathOf(cgroup), dir)
				return below && (rest == "" || rest[0] == '/')
			})
		}
		return threads[t.TID]
	}
}

// chooseRecorded is choose for a file. Without a word on events, all are shown.
func (f *eventFlags) chooseRecorded(c *selection.Choice, r *recording) (*decode.Selection, error) {
	samples := recordedSamples{r.Header.Sources, r.decoder.Tracepoints(decode.TracepointOptions{}), map[*event.Source][]decode.Predicate{}}
	var exprs []string
	for _, list := range f.lists {
		syscalls, err := samples.addList(list)
		if err != nil {
			return nil, err
		}
		if syscalls != "" {
			exprs = append(exprs, syscalls)
		}
	}
	if f.major || f.minor {
		if samples.add(func(s *event.Source) bool {
			return s.Kind == event.MajorFault && f.major || s.Kind == event.MinorFault && f.minor
		}) == nil {
			return nil, errors.New("-F: the recording has no such faults: trace record needs -F for that")
		}
	}
	if len(exprs)+len(samples.chosen) > 0 {
		c.Sample = samples.passes
	}

	syscalls := len(exprs) > 0 || len(samples.chosen) == 0
	if f.flags.Changed("syscalls") {
		syscalls = f.syscalls
	}
	if len(exprs) > 0 && !r.Syscalls {
		return nil, fmt.Errorf("-e %s: the recording has no syscalls", exprs[0])
	}
	if err := r.checkSyscalls(exprs); err != nil {
		return nil, err
	}
	if f.without != "" {
		exprs = append(exprs, f.without)
	}
	if !syscalls {
		exprs, r.noSyscalls = []string{"none"}, true
	}
	selection, err := decode.Select(exprs)
	if len(exprs) > 0 {
		c.Call = func(call *event.Call) bool { return r.decoder.Selects(selection, call) }
	}
	return selection, err
}

// checkSyscalls refuses a name, glob or group of which no call was recorded: an
// empty trace would say that none was made.
func (r *recording) checkSyscalls(exprs []string) error {
	if len(r.Only)+len(r.Except) == 0 {
		return nil
	}
	for _, expr := range exprs {
		if strings.HasPrefix(expr, "!") || strings.Contains(expr, "=!") {
			continue
		}
		for item := range strings.SplitSeq(expr, ",") {
			selection, err := decode.Select([]string{item})
			if err != nil {
				return err
			}
			if names, allBut := selection.Listed(); !allBut && len(names) > 0 && !slices.ContainsFunc(names, r.HasSyscall) {
				return fmt.Errorf("-e %s: trace record left that out, so the recording cannot tell of it", item)
			}
		}
	}
	return nil
}

// recordedSamples picks among the sources of a file.
type recordedSamples struct {
	sources     []event.Source
	tracepoints *decode.Tracepoints
	// chosen has the filters of each source that is to be shown.
	chosen map[*event.Source][]decode.Predicate
}

func (r *recordedSamples) add(wanted func(*event.Source) bool) (added []*event.Source) {
	for i := range r.sources {
		if s := &r.sources[i]; wanted(s) {
			if added = append(added, s); r.chosen[s] == nil {
				r.chosen[s] = []decode.Predicate{}
			}
		}
	}
	return added
}

// addList takes the events of one -e, and returns what it says of syscalls.
func (r *recordedSamples) addList(list eventList) (syscalls string, err error) {
	syscalls, patterns, err := list.separate()
	if err != nil {
		return "", err
	}
	var added []*event.Source
	for _, pattern := range patterns {
		matches := r.add(func(s *event.Source) bool { ok, _ := path.Match(pattern, s.Name); return ok })
		if matches == nil {
			return "", fmt.Errorf("the recording has no event %q; %s", pattern, r.describe())
		}
		added = append(added, matches...)
	}
	added = slices.DeleteFunc(added, func(s *event.Source) bool { return !s.Kind.HasFields() })
	for _, filter := range list.filters {
		if len(added) == 0 {
			return "", fmt.Errorf("--filter %q: -e %s has no tracepoint; for syscalls there are --path, --errno and --duration", filter, list.text)
		}
		for _, s := range added {
			holds, err := r.tracepoints.Predicate(s.Format, filter)
			if err != nil {
				return "", fmt.Errorf("filter %q for %q: %w", filter, s.Name, err)
			}
			r.chosen[s] = append(r.chosen[s], holds)
		}
	}
	return syscalls, nil
}

func (r *recordedSamples) describe() string {
	const most = 8
	var names []string
	for _, s := range r.sources {
		if len(names) == most {
			names = append(names, "...")
			break
		}
		names = append(names, strconv.Quote(s.Name))
	}
	if names == nil {
		return "it has only syscalls"
	}
	return "it has " + strings.Join(names, ", ")
}

func (r *recordedSamples) passes(s *event.Sample) bool {
	filters, chosen := r.chosen[s.Source]
	return chosen && !slices.ContainsFunc(filters, func(holds decode.Predicate) bool { return !holds(s) })
}
