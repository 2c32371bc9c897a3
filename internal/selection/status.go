package selection

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/source/capture"
)

// Statuses is a set of the ways in which a call can end, as strace names them.
type Statuses uint8

// The statuses.
const (
	Successful Statuses = 1 << iota
	Failed
	Unfinished // its thread ended in it
	Detached   // the trace ended first

	allStatuses = Successful | Failed | Unfinished | Detached
)

func statusOf(c *event.Call) Statuses {
	switch {
	case c.Outcome == event.Detached:
		return Detached
	case c.Outcome != event.Returned:
		return Unfinished
	case c.Errno() != 0:
		return Failed
	}
	return Successful
}

// Signals is a set of signals. Signal N is bit N-1.
type Signals uint64

const lastSignal = 64

func (s Signals) has(n int32) bool { return n >= 1 && n <= lastSignal && s>>(n-1)&1 != 0 }

// ParseStatuses reads a set in strace's syntax, such as "failed,unfinished" or "!successful".
func ParseStatuses(list string) (Statuses, error) {
	return parseSet(list, allStatuses, func(name string) (Statuses, error) {
		// No call has strace's "unavailable", because a result is always readable here.
		s, known := map[string]Statuses{"successful": Successful, "failed": Failed, "unfinished": Unfinished, "detached": Detached, "unavailable": 0}[name]
		if !known {
			return 0, fmt.Errorf("%q is not a status: want successful, failed, unfinished or detached", name)
		}
		return s, nil
	})
}

// ParseSignals reads a set in strace's syntax, such as "SIGINT,term,9" or "!chld".
func ParseSignals(list string) (Signals, error) {
	return parseSet(list, ^Signals(0), func(name string) (Signals, error) {
		for n := int32(1); n <= lastSignal; n++ {
			if known := abi.SignalName(n); strings.EqualFold(name, known) || strings.EqualFold("SIG"+name, known) || name == strconv.Itoa(int(n)) {
				return 1 << (n - 1), nil
			}
		}
		return 0, fmt.Errorf("%q is not a signal such as SIGTERM, term or 15", name)
	})
}

func parseSet[S Statuses | Signals](list string, all S, member func(name string) (S, error)) (set S, err error) {
	list, negated := strings.CutPrefix(list, "!")
	for name := range strings.SplitSeq(list, ",") {
		var one S
		if name = strings.TrimSpace(name); name == "all" {
			one = all
		} else if name != "none" {
			if one, err = member(name); err != nil {
				return 0, err
			}
		}
		set |= one
	}
	if negated {
		set ^= all
	}
	return set, nil
}

// results splits the filters on how calls end into those that the kernel applies and
// the rest, which is nil if nothing is left.
func (s *Selection) results() (kernel capture.Filter, rest func(*event.Call) bool) {
	if s.Statuses == nil || *s.Statuses == allStatuses {
		return s.Result, nil
	}
	wanted := *s.Statuses
	if !s.Result.Active() && (wanted == Successful || wanted == Failed) {
		return capture.Filter{Success: wanted == Successful, Failure: wanted == Failed}, nil
	}
	return s.Result, func(c *event.Call) bool { return wanted&statusOf(c) != 0 }
}

// selectsResults reports whether calls are selected by how they end.
func (s *Selection) selectsResults() bool {
	kernel, rest := s.results()
	return kernel.Active() || rest != nil
}

// recordedResults does all of results for a file. It returns nil if every call passes.
func (s *Selection) recordedResults(d *decode.Decoder) func(*event.Call) bool {
	kernel, rest := s.results()
	if !kernel.Active() {
		return rest
	}
	durationAlone := !kernel.Failure && !kernel.Success && len(kernel.Errnos) == 0
	return func(c *event.Call) bool {
		passes := kernel.Passes(c)
		if !passes {
			errno := d.Refusal(c)
			passes = errno != 0 && kernel.PassesAs(c, errno)
		}
		// A call that is still pending at the end, or in which its thread is killed, has
		// taken at least as long as it was seen to. A thread's own exit is not such a call.
		if c.Outcome != event.Returned && durationAlone && !c.Silent() {
			name := d.Name(c)
			passes = c.Exit >= c.Entry+uint64(kernel.MinDuration) && name != "exit" && name != "exit_group"
		}
		return passes && (rest == nil || rest(c))
	}
}

// HideNotices makes c leave out the signals and exits that the lines of s do not have.
// As in strace, a death by a signal that is not selected is left out too.
func (s *Selection) HideNotices(c *Choice) {
	signals, noExits := s.Signals, s.NoExits
	if signals != nil {
		c.Signal = func(e *event.Signal) bool { return signals.has(e.Number) }
	}
	if signals != nil || noExits {
		c.Exit = func(e *event.Exit) bool {
			if status := syscall.WaitStatus(e.Status); status.Signaled() {
				return signals == nil || signals.has(int32(status.Signal()))
			}
			return !noExits
		}
	}
}
