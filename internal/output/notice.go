package output

import (
	"fmt"
	"strings"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

// OwnPrefix starts the lines that are sysreel's own messages.
const OwnPrefix = "sysreel: "

// noteEscaper keeps a note on its line, whatever names it mentions.
var noteEscaper = TerminalEscaper("")

func appendNote(b []byte, text string) []byte {
	return append(noteEscaper.Append(append(b, OwnPrefix...), []byte(text)), '\n')
}

// LossSummary returns the sentence that closes an incomplete trace, without
// OwnPrefix, or "" if nothing is missing.
func LossSummary(t *event.Totals) string {
	var parts []string
	if t.Lost > 0 || t.LostNotices > 0 {
		lost := fmt.Sprintf("lost %d of %d events", t.Lost, t.Events+t.Lost)
		if t.LostNotices > 0 {
			lost += fmt.Sprintf(" and %d signals or exits", t.LostNotices)
		}
		if !t.Damaged {
			lost += ": " + explainLoss(t.Causes)
		}
		parts = append(parts, lost)
	}
	if t.LostPoints > 0 {
		parts = append(parts, fmt.Sprintf("%d points of metrics could not be delivered", t.LostPoints))
	}
	if t.LostMappings {
		parts = append(parts, "changes to memory mappings were lost, so some addresses have no name")
	}
	if t.Damaged {
		return strings.Join(append(parts, "the trace is incomplete, as its file is cut or damaged"), "; ")
	}
	if t.MaybeMissed {
		if parts == nil {
			parts = append(parts, fmt.Sprintf("%d events shown, none dropped", t.Events))
		}
		parts = append(parts, "events may be missing, without a count")
	}
	return strings.Join(parts, "; ")
}

// explainLoss names each cause with its cure. A recording does not keep the causes.
func explainLoss(causes event.LossCauses) string {
	if causes == 0 {
		return "raise -m for bursts, or --backlog for a slow reader"
	}
	var texts []string
	for _, c := range []struct {
		cause event.LossCauses
		text  string
	}{
		{event.SlowOutput, "the output fell behind until the backlog was full (select less, use trace record, or raise --backlog)"},
		{event.Starved, "sysreel was kept from running, by a stop or by busy CPUs or disks (raise -m, and let it have CAP_SYS_NICE)"},
		{event.Burst, "they came faster than the rings could be emptied (select less, or raise -m)"},
		{event.KernelLimit, "the kernel side could not keep track of them (too many under way at once, or alike)"},
		{event.Undelivered, "the OTLP receiver did not take them"},
	} {
		if causes&c.cause != 0 {
			texts = append(texts, c.text)
		}
	}
	return strings.Join(texts, "; ")
}

// AppendLoss appends the lines that stand where events were lost, each between
// before and after.
func AppendLoss(b []byte, l *event.Loss, before, after string) []byte {
	if l.Host != "" {
		before += "[" + Visible(l.Host) + "] "
	}
	count := func(n uint64, what string) {
		if n > 0 {
			b = AppendUint(append(append(b, before...), "LOST "...), n)
			b = append(append(append(b, what...), after...), '\n')
		}
	}
	count(l.Events, " events!")
	count(l.Notices, " signals or exits!")
	if l.MaybeMissed {
		b = append(append(b, before...), "events may be missing here, without a count"...)
		b = append(append(b, after...), '\n')
	}
	if l.Mappings {
		b = append(append(b, before...), "LOST changes to memory mappings: addresses have no names until those are read again"...)
		b = append(append(b, after...), '\n')
	}
	return b
}

// Status is how a thread ended, as wait reports it.
type Status uint32

// Signal returns the signal that killed it, or 0 if it exited.
func (s Status) Signal() int32 { return int32(s & 0x7f) }

// Code returns what it passed to exit.
func (s Status) Code() uint64 { return uint64(s >> 8 & 0xff) }

// CoreDumped reports whether the signal left a core dump.
func (s Status) CoreDumped() bool { return s&0x80 != 0 }

// AppendExit appends the remark for the end of a thread or process.
func AppendExit(b []byte, s Status) []byte { return AppendExitBy(b, s, &event.Sender{}) }

// AppendExitBy is AppendExit with the sender of the signal, if that is known.
func AppendExitBy(b []byte, s Status, sender *event.Sender) []byte {
	if s.Signal() == 0 {
		b = AppendUint(append(b, "+++ exited with "...), s.Code())
	} else {
		b = AppendSignal(append(b, "+++ killed by "...), s.Signal())
		if s.CoreDumped() {
			b = append(b, " (core dumped)"...)
		}
	}
	return append(AppendSender(b, sender), " +++"...)
}

// AppendSignal appends a signal's name, or its number if it has none.
func AppendSignal(b []byte, n int32) []byte {
	if name := abi.SignalName(n); name != "" {
		return append(b, name...)
	}
	return AppendInt(b, int64(n))
}

// AppendShortSignal is AppendSignal without the name's SIG.
func AppendShortSignal(b []byte, n int32) []byte {
	if name := abi.SignalName(n); name != "" {
		return append(b, strings.TrimPrefix(name, "SIG")...)
	}
	return AppendInt(b, int64(n))
}

// AppendError appends the result of a call that failed. The kernel's restart
// codes never reach the program, so they do not read as -1.
func AppendError(b []byte, errno int) []byte {
	name, message := abi.Errno(errno)
	switch {
	case name == "":
		return append(AppendInt(append(b, "-1 (errno "...), int64(errno)), ')')
	case strings.HasPrefix(name, "ERESTART") && name != "ERESTART":
		b = append(b, "? "...)
	default:
		b = append(b, "-1 "...)
	}
	b = append(append(b, name...), " ("...)
	return append(append(b, message...), ')')
}

// AppendRemark appends what a result means, if there is a remark.
func AppendRemark(b []byte, remark string) []byte {
	if remark == "" {
		return b
	}
	return append(append(append(b, " ("...), remark...), ')')
}
