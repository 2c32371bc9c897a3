package test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

// holding are flags with which the command is held under ptrace as it starts.
var holding = []string{"--probe-scope=process", "-x", "./hits", "--probe", "parse"}

func TestCommandInheritsBlockedAndIgnoredSignals(t *testing.T) {
	for name, flags := range map[string][]string{"plain": nil, "held": holding} {
		t.Run(name, func(t *testing.T) {
			s := beginHits(t)
			state := func(p *process) []string {
				return lines(p.under(`exec inherit deaf "$@"`).exits(0).stdout())
			}
			want := state(s.command("env", "inherit", "state"))
			if diff := cmp.Diff(want, state(s.json(append(flags, "inherit", "state")...))); diff != "" || len(want) < 100 {
				t.Errorf("-env +sysreel, of %d lines:\n%s", len(want), diff)
			}
		})
	}
}

// beginPrivileged makes a ./cat that is set-uid and set-gid to 4321, and has CAP_NET_RAW.
func beginPrivileged(t *testing.T) *scene {
	t.Helper()
	s := beginHits(t, needHost)
	s.must(os.Chmod(filepath.Dir(s.dir), 0o755))
	s.ownCopy("/bin/cat", "cat")
	s.must(os.Chown(s.path("cat"), 4321, 4321))
	s.must(unix.Chmod(s.path("cat"), 0o6755))
	const revision2 = 0x02000000
	capabilities, _ := binary.Append(nil, binary.LittleEndian, [5]uint32{revision2, 1 << unix.CAP_NET_RAW})
	s.must(unix.Setxattr(s.path("cat"), "security.capability", capabilities, 0))
	return s
}

var privileged = []string{`^Uid:\t65534\t4321\t`, `^Gid:\t65534\t4321\t`, `^CapPrm:\t0+2000$`}

func TestCommandThatIsHeldGainsItsPrivileges(t *testing.T) {
	s := beginPrivileged(t)
	sysreel := s.json(append(holding, "--user", "nobody", "./cat", "/proc/self/status")...)
	s.matches(sysreel.exits(0).stdout(), privileged...)
}

func TestCommandThatCannotBeHeldGainsItsPrivileges(t *testing.T) {
	s := beginPrivileged(t)
	sysreel := s.json(append(holding, "./cat", "/proc/self/status")...).asNobody(unix.CAP_SYS_ADMIN, unix.CAP_BPF, unix.CAP_PERFMON)
	s.matches(sysreel.exits(0).stdout(), privileged...)
	s.matches(sysreel.stderr(), "every process that runs their file")
}
