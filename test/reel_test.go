package test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// reel prepares `sysreel trace record`, which writes the file x.
func (s *scene) reel(args ...string) *process {
	s.Helper()
	return s.text(append([]string{"record", "-o", "x"}, args...)...)
}

// replay returns what a file holds, which must be whole.
func (s *scene) replay(file string, args ...string) *trace {
	s.Helper()
	return s.json(append([]string{"-i", file}, args...)...).finish()
}

func TestAReplayNeedsNeitherRootNorTheKernel(t *testing.T) {
	s := begin(t)
	p := s.reel("arguments", "common").exits(0)
	info, err := os.Stat(s.path("x"))
	if s.must(err); info.Mode() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	s.must(os.Chmod(s.path("x"), 0o644))
	s.must(os.Chmod(s.dir, 0o755))
	s.json("-i", "x").asNobody().finish().fulfils(p)
}

func TestAReplayHoldsWhatTheProgramsExpect(t *testing.T) {
	for _, args := range []string{
		"arguments layouts", "arguments untouched", "descriptors returned", "signals restart",
		"uring overtaking", "-F min events faults", "-e " + generated + ",chdir events signals",
	} {
		t.Run(args, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			p := s.reel(strings.Fields(args)...).exits(0)
			s.replay("x").fulfils(p)
		})
	}
}

// timeless matches what differs between two tracers of one process.
var timeless = regexp.MustCompile(`\{"type":"unfinished".*\n|"(time|duration)_ns":\d+`)

// Each live tracer watches the same run as the recorder.
func TestAReplayPrintsWhatTheLiveTracePrints(t *testing.T) {
	s := begin(t, needHost)
	shell := s.target("sh", "-c", `echo ready; read go; cd /etc; exec cat ./passwd missing /dev/null`)
	live := map[string]*process{}
	for _, options := range []string{
		"--format=strace", "--format=json", "--format=json -e %file,read --path /etc/pass*", "--format=strace --errno ENOENT",
		"--format=strace -e !mmap,brk --success --string-limit 5 --switch-on openat",
	} {
		live[options] = s.text(append(strings.Fields(options), "-o", "-", "-p", shell.id())...).attached()
	}
	recorder := s.reel("-p", shell.id()).attached()
	shell.step().exits(1)
	recorder.exits(0)
	for options, p := range live {
		want := p.exits(0).stdout()
		got := s.text(append(strings.Fields(options), "-o", "-", "-i", "x")...).exits(0).stdout()
		if diff := cmp.Diff(lines(timeless.ReplaceAllString(rejoined(want), "")), lines(timeless.ReplaceAllString(rejoined(got), ""))); diff != "" || want == "" {
			t.Errorf("%s: -live +replayed:\n%s", options, diff)
		}
	}
}

func TestARecordingWithFramePointersGoesToStdout(t *testing.T) {
	s := begin(t, needHost)
	shell := s.target("sh", "-c", `echo ready; read go; cd /`)
	recorder := s.text("record", "-g", "-o", "-", "-p", shell.id()).attached()
	shell.step().exits(0)
	s.must(os.WriteFile(s.path("x"), []byte(recorder.exits(0).stdout()), 0o600))
	s.matches(s.text("-i", "x", "--strict", "-e", "chdir").exits(0).stderr(), `chdir\(filename: "/"\) += 0\n +\S+ \(/`)
}

func TestAReplayPicksThreads(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.reel("family", "tree").exits(0)
	all := s.replay("x", "-e", "chdir").marks("leader", "thread", "child", "grandchild")
	pid, tid := fmt.Sprint(all.one(marked("leader")).number("pid")), fmt.Sprint(all.one(marked("thread")).number("tid"))
	s.replay("x", "-p", pid).marks("leader", "thread", "child", "grandchild")
	s.replay("x", "-p", pid, "--no-inherit").marks("leader", "thread")
	s.replay("x", "-t", tid).marks("thread")
	s.replay("x", "--filter-pids", pid).marks("child", "grandchild")
	s.replay("x", "--name", "ex?").marks("grandchild")
	s.replay("x", "-C", "4095").marks()
	s.replay("x", "-G", "/").marks("leader", "thread", "child", "grandchild")
	s.replay("x", "-G", "/no/such").marks()
	s.replay("x", "-D", "1h").marks()
	s.replay("x", "--timeout", "1ns").marks().has(1, "execve ret=null")
	s.matches(s.text("-i", "x", "-c", "-e", "chdir").exits(0).stderr(), `^ +chdir +4 +4 `)
	s.matches(s.text("-i", "x", "--summary-mode=cgroup").exits(0).stderr(), `^ cgroup /`)
}

func TestAReplayHasStacksEventsAndProbesWithoutTheProgram(t *testing.T) {
	s := begin(t, needHost)
	s.must(os.WriteFile(s.path("app.c"), []byte("#include <unistd.h>\nint main(void) { _exit(0); }\n"), 0o644))
	s.command("clang-19", "-g", "-o", "app", "app.c").exits(0)
	s.reel("-k", "--sched", "--probe", "main", "-e", "kmem:kmalloc,exit_group", "./app").exits(0)
	s.must(os.Remove(s.path("app")))
	show := func(args ...string) string { return s.text(append([]string{"-i", "x"}, args...)...).exits(0).stderr() }

	s.matches(show("-e", "exit_group"), `^ +main\+0x\w+ \(.*/app\)`)
	s.matches(show("-e", "*:main", "--call-graph=none"), `\A.*main\(.*\n\z`)
	s.matches(show("-e", "kmem:*", "--max-stack=1", "--max-events=1"), `\A.*kmem:kmalloc\(call_site: \w[\w.]+\+0x.*\n.*kallsyms.*\n +\.\.\.\n\z`)
	s.matches(show("-s", "--sched"), `^ app \(\d+\), .* msec`)

	count := func(filter string) int {
		return len(s.replay("x", "-e", "kmem:kmalloc", "--filter", filter).all("type=event"))
	}
	if all, small, large := count("comm ~ *"), count("bytes_req < 100"), count("!(bytes_req < 100) && (cpu >= 0 || ptr == 0)"); large == 0 || small+large != all {
		t.Errorf("%d small and %d large of %d", small, large, all)
	}
}

func TestLossIsReplayed(t *testing.T) {
	s := begin(t, needAnyKernel)
	const calls = 100_000
	target := s.target("load", "held_storm", "1", fmt.Sprint(calls))
	recorder := s.reel("-m", "1", "-e", "getppid", "-p", target.id()).attached().signal(syscall.SIGSTOP).reaches(stopped)
	target.step().says("done")
	recorder.signal(syscall.SIGCONT)
	target.step()
	s.matches(recorder.exits(0).stderr(), `^sysreel: lost \d+ of 100000 events`)
	if end := s.json("-i", "x", "--strict").exits(125).trace().totals(); end.number("lost") == 0 || end.number("events")+end.number("lost") != calls {
		t.Error(end.line)
	}
}

func TestARecordingSurvivesKill9(t *testing.T) {
	s := begin(t, needAnyKernel)
	target := s.target("family", "steps", "before", "never")
	recorder := s.reel("-p", target.id()).attached()
	target.step().says("marked")
	recorder.until("the mark in the file", func() bool {
		p := s.text("-i", "x")
		return p.status() == 0 && strings.Contains(p.stderr(), `"before"`)
	})
	recorder.signal(syscall.SIGKILL).status()

	p := s.json("-i", "x").exits(0)
	p.trace().marks("before").has(1, "type=end maybe_missed=true").totals()
	s.matches(p.stderr(), `^sysreel: the file is cut`)
	s.text("-i", "x", "--strict").exits(125)
}

func TestARecordingSurvivesAFullDisk(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.must(os.Mkdir(s.path("small"), 0o755))
	p := s.text("record", "-o", "small/x", "load", "storm", "1", "300000").
		withMounts(`mount -nt tmpfs -o size=300k tmpfs small; "$@" || { cp small/x x; exit 9; }`)
	s.matches(p.exits(9).stderr(), `^sysreel: .*small/x.*no space left`)
	s.matches(s.text("-i", "x", "-c").exits(0).stderr(), `the file is cut`, `^ +getppid +\d{4,} `)
}

func TestADamagedChunkIsCountedAsLost(t *testing.T) {
	s := begin(t, needAnyKernel)
	const calls = 100_000
	s.reel("-e", "getppid", "load", "storm", "1", fmt.Sprint(calls)).exits(0)
	file := []byte(read(s.path("x")))
	file[len(file)/2] ^= 0x10
	s.must(os.WriteFile(s.path("x"), file, 0o600))

	p := s.json("-i", "x", "-s").exits(0)
	s.matches(p.stderr(), `^sysreel: bytes \d+ to \d+ of the file are damaged`, `^sysreel: lost \d+ of 100000 events; .*damaged`)
	if end := p.trace().one("type=end"); end.number("events") == 0 || end.number("lost") == 0 {
		t.Error(end.line)
	}
}

func TestAFlightRecorderDumpsOnSIGUSR1AndAtTheEnd(t *testing.T) {
	s := begin(t)
	calls := scaled(50_000, 8000)
	p := s.reel("--keep", "8K", "load", "bulk", fmt.Sprint(calls), "3").start()
	p.says("ready")
	p.step().says("batch 1")
	if read(s.path("x")) != "" {
		t.Error("the file was written before its time")
	}
	p.signal(syscall.SIGUSR1).logs(`^sysreel: wrote \d+ events to x$`)
	p.step().says("batch 2")
	s.must(p.input.Close())
	s.matches(p.exits(0).stderr(), `^sysreel: wrote \d+ events to x\.1$`)

	first := s.replay("x").has(0, "openat").has(1, `write args.buf="batch 1\n"`).has(0, "type=exit")
	if kept := len(first.all("pwrite64")); kept < 100 || kept >= calls {
		t.Errorf("%d of %d calls were kept", kept, calls)
	} else {
		first.has(kept, "pwrite64 comm=load fds.3.path=/dev/null")
	}
	s.replay("x.1").has(0, `write args.buf="batch 1\n"`).has(1, `write args.buf="batch 2\n"`).has(1, "type=exit")
}

func TestTriggers(t *testing.T) {
	for trigger, c := range map[string]struct{ script, reason, last string }{
		"EIO,chdir:ENOENT": {`test -e nothing; cd /nowhere; cd /`, `chdir failed with ENOENT in "sh"`, "chdir errno=ENOENT"},
		"read:50ms":        {`read never`, `read has not returned after 50ms|read took`, "read"},
		"SIGABRT":          {`sh -c 'kill -TERM $$'; sh -c 'kill -ABRT $$'; cd /`, `death by SIGABRT`, "type=exit signal=SIGABRT"},
		"fatal":            {`trap : TERM; kill $$; sh -c 'kill -KILL $$'; cd /`, `death by SIGKILL`, "type=exit signal=SIGKILL"},
	} {
		t.Run(trigger, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			p := s.reel("--keep", "1M", "--trigger", trigger, "sh", "-c", c.script+"; exit 7").start()
			p.logs(`^sysreel: trigger: (` + c.reason + `)`).logs(`^sysreel: wrote`).input.Close()
			p.exits(7)
			tr := s.replay("x").has(0, "chdir ret=0").has(1, "execve args.argv.2="+fmt.Sprintf("%q", c.script+"; exit 7"))
			if len(tr.all(c.last)) == 0 || read(s.path("x.1")) != "" {
				t.Errorf("no %s, or a second dump", c.last)
			}
		})
	}
}

func TestALongReplayShowsItsProgress(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.reel("load", "storm", "1", "100000").exits(0)
	file := []byte(read(s.path("x")))

	// The file comes through a pipe, piece by piece, until that has taken long.
	p := s.text("-i", "-", "-c")
	user, program := s.terminal()
	p.cmd.Stderr = program
	p.start()
	screen := p.create("screen")
	go func() { _, _ = io.Copy(screen, user) }() // until the terminal is closed
	shown := func() string { return read(screen.Name()) }
	p.until("progress", func() bool {
		n := min(len(file), 4096)
		_, err := p.input.Write(file[:n])
		file = file[n:]
		return err != nil || strings.Contains(shown(), "\rsysreel: read ")
	})
	_, err := io.Copy(p.input, bytes.NewReader(file))
	s.must(err)
	s.must(p.input.Close())
	p.exits(0).await("the summary", func() bool { return strings.Contains(shown(), "getppid") })
	s.matches(shown(), `MB\x1b\[K\r\x1b\[K\s+Summary`)
}

func TestBadRecordingsAndReplays(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.reel("family", "mark", "label").exits(0)
	s.text("record", "-o", "only", "-e", "chdir,openat", "family", "mark", "label").exits(0)
	s.text("record", "-o", "except", "--no-idle", "family", "mark", "label").exits(0)
	s.replay("only", "-e", "%file,!openat").marks("label")
	s.replay("except", "-e", "!futex").marks("label")
	before := read(s.path("x"))
	s.must(os.WriteFile(s.path("text"), []byte("not a recording at all"), 0o600))
	for options, message := range map[string]string{
		"record":                                           `nothing to record`,
		"record -s true":                                   `--summary is for showing`,
		"record --format=json -o x true":                   `--format .*trace -i x`,
		"record -o - true":                                 `own output`,
		"record -o no/x true":                              `no/x`,
		"record --trigger EIO true":                        `needs --keep`,
		"record --keep 1 true":                             `at least 4K`,
		"record --keep 1M -o /dev/null true":               `stream`,
		"record --keep 1M --trigger 5 true":                `"5".*such as`,
		"record --keep 1M --trigger opnat:EIO true":        `did you mean`,
		"record --keep 1M --trigger fsync:1s -e read true": `fsync is not traced`,
		"--keep 1M true":                                   `trace record`,
		"-i nothing":                                       `nothing: no such file`,
		"-i text":                                          `text: not a file of`,
		"-i .":                                             `directory`,
		"-i x -o x":                                        `that -i reads`,
		"-i x -k":                                          `no stacks`,
		"-i x --env":                                       `no environments`,
		"-i x -s --sched":                                  `no CPU times`,
		"-i x --string-limit 200":                          `no more than 128 bytes`,
		"-i x -e sched:*":                                  `no event "sched:\*"`,
		"-i x -e opnat":                                    `did you mean`,
		"-i only -e chdir,read":                            `-e read: trace record left that out`,
		"-i only -e %network":                              `left that out`,
		"-i except -e futex":                               `left that out`,
		"-i x -F":                                          `no such faults`,
		"-i x -p me":                                       `"me"`,
		"-i x -u root":                                     `--uid needs a live trace`,
	} {
		s.text(strings.Fields(options)...).refuses(message)
	}
	if read(s.path("x")) != before {
		t.Error("the recording has changed")
	}
}

// The file was recorded in the arm64 guest, and stands for those that users have.
func TestARecordingOfArm64IsReplayed(t *testing.T) {
	s := begin(t, needHost)
	file, err := filepath.Abs("../internal/file/reel/testdata/v1-arm64.reel")
	s.must(err)
	s.matches(s.text("-i", file).exits(0).stderr(),
		`^ +351\.725 \( 0\.483 ms\): arguments/127 openat\(dfd: CWD, filename: "missing", flags: RDONLY\) += -1 ENOENT`,
		`syscalls:sys_enter_openat\(dfd: CWD, filename: 0x201c0a, flags: WRONLY\|CREAT\|CLOEXEC, mode: 0640\)`,
		`write\(fd: 3<\S+/file>, buf: "one\\ntwo", count: 7\) = 7\n +\[0x\w+\] \(/opt/bin/arguments\)`)
}
