package engine

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"sysreel/internal/selection"
	"sysreel/internal/selection/filter"
	"sysreel/internal/source/perfevent"
)

// This file has what groups, hardware traces and events that are not inherited ask of a recording.

// These errors are for choices that do not go together.
var (
	ErrNoAUX       = errors.New("there is no hardware trace: that takes an event of intel_pt, intel_bts or arm_spe")
	ErrBTSOfThread = errors.New("intel_bts has no times, so it can trace only single threads")
)

// sampledItems cuts a list at the commas that are neither among /terms/ nor in a {group}.
func sampledItems(list string) (items []string) {
	start, inTerms, inGroup := 0, false, false
	for i := range len(list) {
		switch c := list[i]; {
		case c == '/':
			inTerms = !inTerms
		case inTerms:
		case c == '{' || c == '}':
			inGroup = c == '{'
		case c == ',' && !inGroup:
			items, start = append(items, strings.TrimSpace(list[start:i])), i+1
		}
	}
	return append(items, strings.TrimSpace(list[start:]))
}

// sampledGroup is sampledEvents for an item that may be a group, such as {cycles,instructions}:S.
func sampledGroup(catalog *selection.Catalog, text string, stacks perfevent.Stacks) (events []perfevent.Filtered, err error) {
	name, rest, isGroup := strings.Cut(text, "{")
	if !isGroup || strings.ContainsAny(name, "/:") {
		return sampledEvents(catalog, text, stacks)
	}
	members, modifiers, closed := strings.Cut(rest, "}")
	if !closed || strings.Contains(members, "{") || modifiers != "" && modifiers[0] != ':' {
		return nil, fmt.Errorf("event %q: want a group such as {cycles,instructions} or {cycles,instructions}:S", text)
	}
	for _, member := range sampledItems(members) {
		if member == "" {
			return nil, invalid("Events", nil, "empty name in %s", text)
		}
		more, err := sampledEvents(catalog, member+modifiers, stacks)
		if err != nil {
			return nil, err
		}
		for _, e := range more {
			// As in perf, the modifiers of a group are no part of its members' names.
			if e.Name == member+modifiers {
				e.Name = member
			}
			events = append(events, e)
		}
	}
	return perfevent.Group(events)
}

// completeOptions checks the chosen events against the rest of the configuration, and adds
// the event for switches. scope selects the tasks.
func (s *Sampler) completeOptions(scope *filter.Expr) error {
	c, o := &s.config, &s.options
	o.Details = c.Details
	o.FixedIDs, o.Interruptible, o.AUX.Launches = c.piped(), c.Files.OnTrigger || o.AUX.Snapshots, len(c.Command.Argv) > 0
	s.about.Compression = c.Files.Compression
	if o.PerThread {
		if o.Inherit = false; s.targets.Wide {
			return invalid("PerThread", nil, "it takes a command, or running processes or threads")
		}
	}
	if (c.Files.series() || c.Files.Overwrite) && slices.ContainsFunc(o.Events, func(e perfevent.Filtered) bool { return e.AUX() || e.ReadsCounts() }) {
		return errors.New("a hardware trace, and the counts of :S, can be read only from their start: they take one whole file")
	}
	aux, err := s.checkAUX()
	if s.about.AUX = aux != nil; err != nil {
		return err
	}
	// A confined trace has its own switches.
	if c.Switches || aux != nil && aux.Keep == nil && !o.PerThread {
		spec := perfevent.Switches()
		o.Events = append(o.Events, perfevent.Filtered{Spec: spec, Name: spec.Event, Keep: scope})
	}
	return nil
}

// checkAUX returns the event that writes a hardware trace, or nil.
func (s *Sampler) checkAUX() (aux *perfevent.Filtered, err error) {
	o, t := &s.options, &s.targets
	for i := range o.Events {
		if e := &o.Events[i]; e.AUX() && aux != nil {
			return nil, fmt.Errorf("%s and %s: a file can hold only one hardware trace", aux.Name, e.Name)
		} else if e.AUX() {
			aux = e
		}
	}
	switch {
	case aux == nil && o.AUX.Snapshots:
		return nil, &FieldError{Field: "Snapshots", Err: ErrNoAUX}
	case aux == nil && o.AUX.Bytes > 0:
		return nil, &FieldError{Field: "RingBytes", Err: ErrNoAUX}
	case aux == nil:
	case max(o.AUX.Bytes, o.AUX.SnapshotBytes) > perfevent.MaxAUXBytes:
		err = invalid("RingBytes", nil, "an AUX area takes at most 1G")
	case o.AUX.Bytes > 0 && o.AUX.SnapshotBytes > o.AUX.Bytes:
		err = invalid("Snapshots", o.AUX.SnapshotBytes, "the AUX area has only %d bytes", o.AUX.Bytes)
	case !o.Clock.Monotonic():
		err = invalid("SampleClock", nil, "a hardware trace has the times of perf's own clock")
	case strings.HasPrefix(aux.Event, "intel_bts") && !o.PerThread:
		err = ErrBTSOfThread
	case o.PerThread && len(t.CPUs) > 0:
		err = invalid("CPUs", nil, "the hardware trace of a single thread is of all CPUs")
	case aux.Keep == nil:
	case !perfevent.ConfinesAUX(aux.Keep):
		err = fmt.Errorf("filter for %s: a hardware trace can be selected only by pid, tid, uid and gid", aux.Name)
	case o.AUX.Snapshots || o.PerThread || len(t.CgroupDirs) > 0 || t.Follows():
		err = fmt.Errorf("%s cannot be confined to a user or by a filter in a snapshot, in a cgroup or for single threads: name its processes instead", aux.Name)
	}
	return aux, err
}

// followHeldCommand stops the command at its exec, and follows it as a running process.
func (s *Sampler) followHeldCommand() error {
	if !s.command.CanHold() {
		return errors.New("events that are not inherited are opened while the command is stopped at its exec, which for a set-id program takes CAP_SYS_PTRACE")
	}
	s.command.Hold(func(pid int) (done bool, err error) {
		running, err := s.recorder.FollowTasks([]int{pid}, nil)
		if err == nil {
			err = s.createFile(running)
		}
		if err == nil && s.config.Delay == 0 {
			err = s.recorder.Start()
		}
		return true, err
	}, nil)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return s.command.Start()
}
