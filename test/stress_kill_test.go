package test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// killedCommands are the ways of running sysreel that hold something in the
// kernel. Each gets the server as its target.
var killedCommands = []string{
	"trace -o /dev/null -e getppid,lseek",
	"trace -o /dev/null -e lseek,sched:sched_process_exit -k",
	"trace -o /dev/null -s",
	"trace -o /dev/null -x ./stress --probe number",
	"trace record -o out.reel --keep 1M",
	"record -o perf.data -g",
}

// bpfObjects open one by its id, for each kind that fdinfo tells of.
var bpfObjects = map[string]func(id int) (interface{ Close() error }, error){
	"prog": func(id int) (interface{ Close() error }, error) { return ebpf.NewProgramFromID(ebpf.ProgramID(id)) },
	"map":  func(id int) (interface{ Close() error }, error) { return ebpf.NewMapFromID(ebpf.MapID(id)) },
	"link": func(id int) (interface{ Close() error }, error) { return link.NewFromID(link.ID(id)) },
}

// killAfter kills sysreel that long after its start, checks that nothing of its own
// stays, and returns how many BPF objects it held.
func (s *scene) killAfter(delay time.Duration, args []string) (objects int) {
	s.Helper()
	shell := s.command(append([]string{"sysreel"}, args...)...).withMounts(`
		cat /proc/self/mountinfo >before
		TMPDIR=$PWD/tmp "$@" &
		echo "tracer $!"
		wait $! || echo "status $?"
		cat /proc/self/mountinfo >after`).start()
	pid, err := strconv.Atoi(shell.says("tracer"))
	s.must(err)
	sysreel := *shell
	sysreel.cmd = &exec.Cmd{Args: shell.cmd.Args, Process: &os.Process{Pid: pid}}
	time.Sleep(delay) // Any moment must do.

	// Stopped first, so that what it holds is known.
	s.must(syscall.Kill(pid, syscall.SIGSTOP))
	sysreel.reaches(stopped)
	held := map[string][]int{}
	for kind := range bpfObjects {
		held[kind] = sysreel.held(kind)
	}
	s.must(syscall.Kill(pid, syscall.SIGKILL))
	if status := shell.exits(0).says("status"); status != "137" {
		s.Fatalf("sysreel ended with status %s", status)
	}

	for kind, ids := range held {
		for _, id := range ids {
			s.await(fmt.Sprint("the end of ", kind, " ", id), func() bool {
				object, err := bpfObjects[kind](id)
				if err == nil {
					object.Close()
				}
				return errors.Is(err, os.ErrNotExist)
			})
		}
		objects += len(ids)
	}
	// Mounts may go, since removing a directory takes them from every namespace.
	before := lines(read(s.path("before")))
	if made := slices.DeleteFunc(lines(read(s.path("after"))), func(m string) bool { return slices.Contains(before, m) }); len(made) > 0 {
		s.Errorf("mounts left: %q", made)
	}
	if files, _ := filepath.Glob(s.path("tmp/*")); len(files) > 0 {
		s.Errorf("files left: %q", files)
	}
	return objects
}

func TestStressKill(t *testing.T) {
	const calls = 100
	s, random := beginStress(t), rand.New(rand.NewPCG(1, 2))
	s.must(os.Mkdir(s.path("tmp"), 0o700))
	// A copy of its own, so that no other test is probed.
	s.ownCopy(filepath.Join(binDir, "stress"), "stress")
	server := s.command("./stress", "server", fmt.Sprint(calls)).start()
	server.says("ready")

	// A tracer that lives through it all, and whose start gives the scale of time.
	begun := time.Now()
	witness := s.json("-e", "getppid", "-p", server.id()).attached()
	startup := time.Since(begun)

	rounds, loaded := len(killedCommands)*sized(1, 25), 0
	for round := range rounds {
		args := append(strings.Fields(killedCommands[round%len(killedCommands)]), "-p", server.id())
		if s.killAfter(time.Duration(random.Int64N(int64(2*startup))), args) > 0 {
			loaded++
		}
		server.step().says(fmt.Sprint("step ", round+1))
	}
	if t.Logf("%d of %d were killed with BPF objects", loaded, rounds); fullStress && loaded == 0 {
		t.Error("each was killed too early")
	}
	server.input.Close()
	server.exits(0)
	witness.finish().has(rounds*calls, "getppid")
}
