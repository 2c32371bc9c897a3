package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/engine"
	"sysreel/internal/event"
	"sysreel/internal/file/outfile"
	"sysreel/internal/output"
)

// runTrace runs a live trace to its end.
func runTrace(c engine.Config, strict bool) error {
	var t *engine.Trace
	quiet := c.Note == nil
	tell := func(text string) {
		if !quiet {
			t.Tell(text)
		}
	}
	c.Attached = func(a engine.Attachment) { tellOfAttach(t.Tell, a, quiet) }
	t, err := engine.NewTrace(c)
	if err != nil {
		return err
	}
	s := supervisor{run: t, tell: tell, reached: t.ReachedCommand}
	s.finish = func() bool {
		// Nothing may follow the last line of a trace that a program reads.
		if !quiet && t.Err() == nil && (c.Output.Path != "" || outfile.Stderr.IsTerminal()) {
			s.outlivesRun = "the trace has ended; waiting for the command"
		}
		return conclude(&c, strict, t.Totals(), t.Err())
	}
	if c.Reel != nil && c.Reel.Keep != nil {
		s.dump = t.Dump
	}
	if !quiet && !c.Selection.Attaches() {
		s.outlivedCommand = func() { tellOfDaemons(t) }
	}
	return s.supervise()
}

// conclude says how a trace has ended, and reports whether that is a failure.
func conclude(c *engine.Config, strict bool, totals event.Totals, err error) (failure bool) {
	// A reader that has seen enough, such as head, is no error.
	if errors.Is(err, unix.EPIPE) {
		return false
	} else if err != nil {
		sayError(err)
		return true
	}
	// On stderr, the trace's own last line says this.
	losses := output.LossSummary(&totals)
	if losses != "" && (c.Output.Path != "" || c.Output.OTLP != nil) {
		say(losses)
	}
	return losses != "" && strict
}

// tellOfAttach says last that tracing has begun, because scripts wait for that.
// What is left out of the trace is said even if quiet is set.
func tellOfAttach(tell func(string), a engine.Attachment, quiet bool) {
	if len(a.Relays) > 0 {
		var names []string
		for _, r := range a.Relays {
			names = append(names, fmt.Sprintf("%q (%d)", r.Name, r.PID))
		}
		if a.LaterReaders {
			names = append(names, "and any later reader of the pipe")
		}
		tell("leaving out what carries this output: " + strings.Join(names, ", ") + "; to trace that too, use -o FILE")
	}
	text := "attached to " + countOf(uint64(a.Threads), "thread")
	if a.Wide {
		text += ", and watching for more"
	}
	if !quiet {
		tell(text)
	}
}

// tellOfDaemons names the processes that the command has left running.
func tellOfDaemons(t *engine.Trace) {
	const most = 8
	var ids []string
	for i, pid := range t.Processes() {
		if i == most {
			ids = append(ids, "...")
			break
		}
		ids = append(ids, strconv.Itoa(pid))
	}
	if len(ids) > 0 {
		t.Tell("the command has exited; still following what it left running (pid " + strings.Join(ids, ", ") + "); Ctrl-C detaches")
	}
}
