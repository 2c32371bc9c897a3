// Package why finds the reasons for which calls failed. It draws them from the evidence
// that the kernel side captured during a call, and from looking at files and sockets
// afterwards. An errno alone is never a reason.
package why

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// Explain returns a sink that sets the Why of each call of a live trace.
func Explain(next event.Sink, d *decode.Decoder) event.Sink {
	return &explainer{Sink: next, decoder: d, looker: newLooker()}
}

type explainer struct {
	event.Sink
	decoder *decode.Decoder
	looker  *looker
	// skipped says that the kernel may have skipped the hook at some call's entry.
	skipped bool
}

// failure is a call that failed.
type failure struct {
	*event.Circumstances
	call    *event.Call
	decoder *decode.Decoder
	name    string
	errno   syscall.Errno
}

// operand returns the first of the arguments of those names that the call has, or 0.
func (f *failure) operand(names ...string) uint64 {
	for _, name := range names {
		if v, ok := f.decoder.Operand(f.call, name); ok {
			return v
		}
	}
	return 0
}

func (f *failure) is(names ...string) bool { return slices.Contains(names, f.name) }

func reason(kind, format string, args ...any) []event.Reason {
	return []event.Reason{{Kind: kind, Text: fmt.Sprintf(format, args...)}}
}

func (e *explainer) Loss(l *event.Loss) {
	e.skipped = e.skipped || l.MaybeMissed
	e.Sink.Loss(l)
}

func (e *explainer) Finish(c *event.Call) {
	if c.Evidence != nil {
		c.Why = slices.Concat(e.establish(c), quote(c.Evidence))
	} else if message := e.decoder.RefusalMessage(c); message != "" {
		c.Why = reason("netlink", "netlink: %s", message)
	}
	e.Sink.Finish(c)
	c.Why = nil
	if e.looker.gaveUp() {
		e.Note(&event.Note{Time: c.Exit, Text: "a file system does not answer, so no more reasons are looked for afterwards"})
	}
}

// establish returns the reasons that are not the kernel's own words.
func (e *explainer) establish(c *event.Call) []event.Reason {
	f := &failure{c.Evidence.Failure, c, e.decoder, e.decoder.Name(c), syscall.Errno(c.Errno())}
	switch {
	case f.Circumstances == nil:
		return nil
	// Seccomp runs before the hook at the entry, which a call that it refuses never reaches.
	case c.Origin == event.Unseen && f.Seccomp && !e.skipped:
		if c.Outcome == event.NoReturn {
			return reason("seccomp", "a seccomp filter answered the call with SIGSYS")
		}
		return reason("seccomp", "a seccomp filter refused the call")
	case c.Origin == event.Unseen || f.errno == 0:
		return nil
	}
	found := slices.Concat(f.limit(), f.misalignment(), f.deletedDirectory())
	if found == nil {
		found = e.looker.look(f)
	}
	return append(found, f.capabilities(found != nil)...)
}

// verifierLines is how many of the last lines of the verifier's log are shown.
const verifierLines = 4

// quote returns what the kernel said during the call.
func quote(e *event.Evidence) (why []event.Reason) {
	for _, text := range slices.Compact(e.Netlink) {
		why = append(why, reason("netlink", "netlink: %s", text)...)
	}
	// The log is full of things that are no complaint, so it counts only with a failure or a refusal.
	if e.Failure == nil && why == nil {
		return nil
	}
	for _, line := range lines(e.Log) {
		why = append(why, reason("kernel_log", "kernel log: %s", line)...)
	}
	// Every log ends with statistics.
	log := slices.DeleteFunc(lines(e.Verifier), func(line string) bool {
		return strings.HasPrefix(line, "processed ") || strings.HasPrefix(line, "verification time ") || strings.HasPrefix(line, "stack depth ")
	})
	for _, line := range log[max(0, len(log)-verifierLines):] {
		why = append(why, reason("verifier", "verifier: %s", line)...)
	}
	return why
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}
