package test

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// reusing runs a trace of testdata/reuse.c in a PID namespace of its own. It tries
// again if a new thread of sysreel's has taken the id that the program wanted.
func reusing(prepare func(...string) *process, args ...string) *process {
	for {
		p := prepare(args...)
		p.cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWPID
		if p.withMounts(`mount -t proc proc /proc; exec "$@"`).exits(0); !strings.Contains(p.stdout(), "taken") {
			return p
		}
	}
}

func TestReusedIDs(t *testing.T) {
	for args, needs := range map[string][]need{
		"-s -e getpgid reuse processes":                        nil,
		"-s -e getpgid reuse threads":                          nil,
		"-S --failure -e getpgid reuse threads":                nil, // The filter hides the exits.
		"--summary-mode=process -e getpgid reuse processes":    {needAnyKernel},
		"-S --summary-mode=process -e getpgid reuse processes": {needAnyKernel},
		"-s -e syscalls:sys_enter_getpgid reuse processes":     {needAnyKernel},
	} {
		t.Run(args, func(t *testing.T) {
			tr := reusing(begin(t, needs...).json, strings.Fields(args)...).summed()
			tr.has(2, "type=summary").has(1, "type=summary events=3").has(1, "type=summary events=5")
		})
	}
}

func TestReusedIDsInAReplay(t *testing.T) {
	s := begin(t, needAnyKernel)
	reusing(s.text, "record", "--failure", "-e", "getpgid", "reuse", "processes")
	s.json("-i", "trace.reel", "-s").summed().has(1, "type=summary pid=500 events=3").has(1, "type=summary pid=500 events=5")
	s.json("-i", "trace.reel", "--digest=exec").summed().has(2, "type=process pid=500")
}
