package test

import (
	"regexp"
	"syscall"
	"testing"
)

// bothSupervised has the two commands whose signals the supervisor handles.
var bothSupervised = map[string][]string{
	"trace":  {"sysreel", "trace", "-o", "out"},
	"record": {"sysreel", "record", "-e", "page-faults"},
}

var heedsSIGINT = regexp.MustCompile(`SigIgn:\t\w+[014589cd]\n`)

// A script's background job starts with SIGINT ignored, and so does its command.
func TestSIGINTEndsABackgroundJob(t *testing.T) {
	for name, sysreel := range bothSupervised {
		t.Run(name+" detaches from a command that ignores it", func(t *testing.T) {
			p := begin(t, needAnyKernel).command(append(sysreel, "family", "steps", "never")...).under(`trap '' INT; exec "$@"`).start()
			p.says("ready")
			// The signal is ignored until sysreel has seen the command start.
			p.until("a handler", func() bool { return heedsSIGINT.MatchString(read("/proc/" + p.id() + "/status")) })
			p.signal(syscall.SIGINT).exits(130).logs("detached; the command runs on")
		})
	}
}

func TestASignalToTheTracerReachesTheCommandOnce(t *testing.T) {
	for name, sysreel := range bothSupervised {
		t.Run(name, func(t *testing.T) {
			p := begin(t, needAnyKernel).command(append(sysreel, "signals", "shutdown", "15")...).start()
			p.says("ready")
			p.signal(syscall.SIGTERM).says("signalled")
			if n := p.step().exits(5).says("received"); n != "1" {
				t.Errorf("the command got the signal %s times", n)
			}
		})
	}
}
