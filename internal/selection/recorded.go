package selection

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/decode"
	"sysreel/internal/decode/hit"
	"sysreel/internal/event"
)

// Recording describes the file that a Selection is to pick from.
type Recording struct {
	Sources []event.Source
	// Requests says that those were recorded.
	Requests bool
	// HasSyscall reports whether calls of that name were recorded. It is nil if none were.
	HasSyscall func(name string) bool
	// CgroupPath names the cgroup of an event.
	CgroupPath func(id uint64) string
	// Workloads says that tasks have their containers.
	Workloads bool
	Decoder   *decode.Decoder
	// Descendants, unless it is nil, knows the threads that the targets have started.
	Descendants *Descendants
}

// Recorded is a Selection in the terms of one file.
type Recorded struct {
	Choice
	// Syscalls, AnySyscalls and Notices are as in Live.
	Syscalls             *decode.Selection
	AnySyscalls, Notices bool
}

// NotRecordedError says that a file lacks something that is asked for.
type NotRecordedError struct {
	What string
	// Field names the setting that would have recorded it.
	Field string
}

func (e *NotRecordedError) Error() string { return "the recording has no " + e.What }

// ErrLiveOnly is the error of a field that no file can serve.
var ErrLiveOnly = errors.New("needs a live trace")

// Recorded compiles s to predicates, which pick from a file what the kernel picks
// for a live trace. If s names no events, all that were recorded are selected.
func (s *Selection) Recorded(from Recording) (r *Recorded, err error) {
	r = &Recorded{Choice: Choice{Delay: s.Delay, Timeout: s.Timeout}}
	if r.Thread, err = s.recordedThreads(&from); err != nil {
		return nil, err
	}
	r.Result = s.recordedResults(from.Decoder)

	samples := recordedSamples{from.Sources, from.Decoder.Tracepoints(decode.TracepointOptions{}), map[*event.Source][]decode.Predicate{}}
	exprs, err := s.eachList(samples.addEvents)
	if err != nil {
		return nil, err
	}
	if (s.MajorFaults || s.MinorFaults) && samples.add(func(source *event.Source) bool {
		return source.Kind == event.MajorFault && s.MajorFaults || source.Kind == event.MinorFault && s.MinorFaults
	}) == nil {
		return nil, &NotRecordedError{"such faults", "Faults"}
	}
	if s.Requests && !from.Requests {
		return nil, &NotRecordedError{"requests", "Requests"}
	}
	if all := len(exprs)+len(samples.chosen) == 0 && !s.Requests; !all || s.Result.MinDuration > 0 || from.Requests && s.selectsResults() {
		r.Sample = func(e *event.Sample) bool {
			return s.passesSample(e) && (all || s.Requests && e.Request != nil || samples.passes(e))
		}
	}

	if err := from.checkSyscalls(exprs); err != nil {
		return nil, err
	}
	var wanted bool
	if r.Syscalls, wanted, err = s.selectSyscalls(exprs, len(samples.chosen) > 0 || s.Requests); err != nil {
		return nil, err
	}
	if len(exprs) > 0 || s.NoIdle || !wanted {
		r.Call = func(c *event.Call) bool { return from.Decoder.Selects(r.Syscalls, c) }
	}
	r.AnySyscalls = wanted && from.HasSyscall != nil
	r.Notices = (wanted || from.HasSyscall == nil) && !s.hidesNotices()
	return r, nil
}

// recordedThreads returns nil if every thread is selected.
func (t *Targets) recordedThreads(from *Recording) (func(*event.Task, uint16, uint64) bool, error) {
	switch {
	case t.UID != nil:
		return nil, &FieldError{Field: "UID", Err: ErrLiveOnly}
	case len(t.Units) > 0:
		return nil, &FieldError{Field: "Units", Err: ErrLiveOnly}
	case !t.Named() && !t.Narrowed() && len(t.Excluded) == 0:
		return nil, nil
	}
	named, err := t.recordedNames()
	if err != nil {
		return nil, err
	}
	within := t.recordedCgroups(from.CgroupPath)
	containers, err := t.workloads()
	if inCgroup := within; containers.byName() && !from.Workloads {
		return nil, errors.New("the recording names no containers")
	} else if containers.byName() {
		var last *event.Workload
		var wanted bool
		within = func(task *event.Task, cgroup uint64) bool {
			if task.Workload != last {
				last, wanted = task.Workload, containers.has(task.Workload)
			}
			return wanted || len(t.Cgroups) > 0 && inCgroup(task, cgroup)
		}
	}
	return func(task *event.Task, cpu uint16, cgroup uint64) bool {
		return named(task) && within(task, cgroup) &&
			(!t.Named() || t.names(task) || from.Descendants.has(task)) &&
			!slices.Contains(t.Excluded, int(task.PID)) && !slices.Contains(t.Excluded, int(task.TID)) &&
			(len(t.CPUs) == 0 || slices.Contains(t.CPUs, int(cpu)))
	}, err
}

// names reports whether a thread, or its process, is given by its id.
func (t *Targets) names(task *event.Task) bool {
	return slices.Contains(t.Processes, int(task.PID)) || slices.Contains(t.Threads, int(task.TID))
}

// recordedNames matches a thread's own name until an event of its leader has told
// the name of its process.
func (t *Targets) recordedNames() (func(*event.Task) bool, error) {
	names, err := t.compileNames()
	if names == nil {
		return func(*event.Task) bool { return true }, err
	}
	leaders := map[uint32]bool{}
	return func(task *event.Task) bool {
		matches, known := leaders[task.PID]
		if !known || task.TID == task.PID {
			matches = names.Match(task.Name())
		}
		if task.TID == task.PID {
			leaders[task.PID] = matches
		}
		return matches
	}, nil
}

// recordedCgroups places a signal or an exit, which carries no cgroup, in the cgroup
// of its thread's last event.
func (t *Targets) recordedCgroups(pathOf func(uint64) string) func(*event.Task, uint64) bool {
	if len(t.Cgroups) == 0 {
		return func(*event.Task, uint64) bool { return true }
	}
	var wanted []string
	for _, dir := range t.Cgroups {
		wanted = append(wanted, strings.TrimSuffix(path.Join("/", strings.TrimPrefix(dir, "/sys/fs/cgroup")), "/"))
	}
	threads := map[uint32]bool{}
	return func(task *event.Task, cgroup uint64) bool {
		if cgroup != 0 {
			threads[task.TID] = slices.ContainsFunc(wanted, func(dir string) bool {
				rest, below := strings.CutPrefix(pathOf(cgroup), dir)
				return below && (rest == "" || rest[0] == '/')
			})
		}
		return threads[task.TID]
	}
}

// checkSyscalls refuses a name, glob or group of which no call was recorded. An
// empty trace would wrongly say that no such call was made.
func (r *Recording) checkSyscalls(exprs []string) error {
	for _, expr := range exprs {
		if r.HasSyscall == nil {
			return &FieldError{"Events", expr, errors.New("the recording has no syscalls")}
		}
		if strings.HasPrefix(expr, "!") || strings.Contains(expr, "=!") {
			continue
		}
		list, _ := cutQualifier(expr)
		for _, item := range splitList(list) {
			syscalls, err := decode.Select([]string{strings.TrimSuffix(expr, list) + item})
			if err != nil {
				return err
			}
			if names, allBut := syscalls.Listed(); !allBut && len(names) > 0 && !slices.ContainsFunc(names, r.HasSyscall) {
				return &FieldError{"Events", item, errors.New("trace record left that out, so the recording cannot tell of it")}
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

func (r *recordedSamples) addEvents(patterns, filters []string) (hasFields bool, err error) {
	var added []*event.Source
	for _, pattern := range patterns {
		matches := r.add(func(s *event.Source) bool { ok, _ := path.Match(pattern, s.Name); return ok })
		if matches == nil {
			return false, fmt.Errorf("the recording has no event %q; %s", pattern, r.describe())
		}
		added = append(added, matches...)
	}
	added = slices.DeleteFunc(added, func(s *event.Source) bool { return !s.Kind.HasFields() })
	for _, s := range added {
		compile := r.tracepoints.Predicate
		if s.Kind == event.Probe || s.Kind == event.ProbeReturn {
			compile = hit.Predicate
		}
		for _, filter := range filters {
			holds, err := compile(s.Format, filter)
			if err != nil {
				return false, fmt.Errorf("filter %q for %q: %w", filter, s.Name, err)
			}
			r.chosen[s] = append(r.chosen[s], holds)
		}
	}
	return len(added) > 0, nil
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
