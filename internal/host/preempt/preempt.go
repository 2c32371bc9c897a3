// Package preempt tells whether the kernel preempts tasks that run in kernel mode.
package preempt

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Mode is a preemption model, by the kernel's name for it.
type Mode string

// The modes. A kernel that is built for one mode alone counts as None or Full.
const (
	Unknown   Mode = ""
	None      Mode = "none"
	Voluntary Mode = "voluntary"
	Full      Mode = "full"
	Lazy      Mode = "lazy"
)

// Never reports whether a task in kernel mode is known to keep its CPU until it yields it.
func (m Mode) Never() bool { return m == None || m == Voluntary }

// Current returns the mode that the kernel is in. The command line is no evidence: a
// kernel ignores a mode that it lacks, and the mode can be changed while it runs.
func Current() Mode {
	var name unix.Utsname
	if unix.Uname(&name) != nil {
		return Unknown
	}
	if mode := ofBuild(unix.ByteSliceToString(name.Version[:])); mode != Unknown {
		return mode
	}
	if mode := lastLogged(kernelLog()); mode != Unknown {
		return mode
	}
	// This comes last, since a kernel in lockdown logs a complaint as it refuses.
	choices, _ := os.ReadFile("/sys/kernel/debug/sched/preempt")
	return chosen(string(choices))
}

// ofBuild reads the mode from the flags in uname's version, if the build fixes it.
func ofBuild(version string) Mode {
	switch {
	case strings.Contains(version, "PREEMPT_DYNAMIC"):
		return Unknown
	case strings.Contains(version, "PREEMPT"):
		return Full
	}
	return None
}

// chosen reads a list such as "none (voluntary) full".
func chosen(choices string) Mode {
	_, rest, _ := strings.Cut(choices, "(")
	mode, _, _ := strings.Cut(rest, ")")
	return Mode(mode)
}

// lastLogged relies on the line that the kernel logs at boot and at each change.
// The log drops its oldest lines first, so the last one that it has is current.
func lastLogged(log string) Mode {
	const announcement = "Dynamic Preempt: "
	at := strings.LastIndex(log, announcement)
	if at < 0 {
		return Unknown
	}
	line, _, _ := strings.Cut(log[at+len(announcement):], "\n")
	switch mode := Mode(line); mode {
	case None, Voluntary, Full, Lazy:
		return mode
	default:
		return Unknown
	}
}

func kernelLog() string {
	size, err := unix.Klogctl(unix.SYSLOG_ACTION_SIZE_BUFFER, nil)
	if err != nil {
		return ""
	}
	// As text, each line also has its level and its time.
	text := make([]byte, 2*size)
	n, _ := unix.Klogctl(unix.SYSLOG_ACTION_READ_ALL, text)
	return string(text[:max(n, 0)])
}
