package test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// configure writes the trace section of ~/.perfconfig.
func (s *scene) configure(settings string) {
	s.Helper()
	s.must(os.WriteFile(s.path(".perfconfig"), []byte("[trace]\n\t"+settings+"\n"), 0o644))
}

func TestConfigKeys(t *testing.T) {
	const task = `arguments/\d+ `
	for settings, want := range map[string][]string{
		"":                                   {stamp + task + `mmap\(addr: NULL, len: 12345, prot: READ\|WRITE, .*: 0\) = 0x`, task + `openat.{64}= -1 ENOENT`},
		"args_alignment = 100":               {task + `openat.{94}= -1 ENOENT`},
		"args_alignment = 0":                 {`"missing", flags: RDONLY\) = -1 ENOENT`},
		"show_arg_names = no":                {task + `mmap\(NULL, 12345, READ\|WRITE, PRIVATE\|ANONYMOUS, -1, 0\)`},
		"show_zeros = no":                    {`mmap\(len: 12345, prot: READ\|WRITE, flags: PRIVATE\|ANONYMOUS, fd: -1\)`, `"missing", flags: RDONLY\)`},
		"show_duration = no":                 {`^ +\d+\.\d{3} ` + task + `openat\(`},
		"show_timestamp = no":                {`^\( *\d+\.\d{3} ms\): ` + task + `openat\(`},
		"show_prefix = yes":                  {`openat\(dfd: AT_FDCWD, filename: "file", flags: O_WRONLY\|O_CREAT\|O_CLOEXEC`},
		"add_events = sched:sched_process_*": {task + `sched:sched_process_exec\(filename: "`, `openat\(`},
		"show_zero = no":                     {`^sysreel: .*\.perfconfig:2: .*trace\.show_zero\b`, `mmap\(addr: NULL`},

		"add_events = sched:sched_process_exec\ntracepoint_beautifiers = libtraceevent": {`sched:sched_process_exec\(filename=/\S+ pid=\d+ `},
	} {
		t.Run(settings, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			s.configure(settings)
			s.matches(s.text("-e", "openat,mmap", "arguments", "common").exits(0).stderr(), want...)
		})
	}
}

func TestConfigNoInherit(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.configure("no_inherit = true")
	s.json("-e", "getppid", "load", "storm", "2", "10").finish().has(0, "getppid")
	s.json("--no-inherit=false", "-e", "getppid", "load", "storm", "2", "10").finish().has(20, "getppid")
}

func TestConfigLeavesJSONAlone(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.configure("show_zeros = no\nshow_arg_names = no\nshow_timestamp = no")
	s.json("arguments", "common").finish().has(1, "mmap args.len=12345 args.addr=null")
}

func TestConfigFromTheEnvironment(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.configure("show_prefix = perhaps")
	s.text("family", "mark", "label").refuses(`\.perfconfig:2: trace\.show_prefix = "perhaps"`)
	s.must(os.WriteFile(s.path("other"), []byte("[trace]\nshow_arg_names = no\n"), 0o644))
	s.matches(s.text("family", "mark", "label").withEnv("PERF_CONFIG=other").exits(0).stderr(), `chdir\("label"\)`)
}

func TestConfigOfAnotherUser(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.configure("show_arg_names = no")
	s.must(os.Chown(s.path(".perfconfig"), nobody, nobody))
	s.matches(s.text("family", "mark", "label").exits(0).stderr(), `^sysreel: ignoring .*\.perfconfig`, `chdir\(filename: "label"\)`)
}

func TestColumns(t *testing.T) {
	for options, want := range map[string]string{
		"--no-comm":                  stamp + `\d+ chdir\(`,
		"--show-cpu":                 `^ +0\.000 \[\d{3}\] \( *\d+\.\d{3} ms\): family/\d+ chdir\(`,
		"--show-cpu --format=strace": `^\[\d{3}\] chdir\(`,
		"--show-cpu --format=json":   `"cpu":\d+,"name":"chdir"`,
	} {
		t.Run(options, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			s.matches(s.text(append(strings.Fields(options), "-e", "chdir", "family", "mark", "label")...).exits(0).stderr(), want)
		})
	}
}

func TestAbsoluteTime(t *testing.T) {
	s := begin(t, needAnyKernel)
	now := func() float64 {
		var ts unix.Timespec
		s.must(unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts))
		return float64(ts.Nano()) / 1e6
	}
	before := now()
	out := s.text("-T", "-e", "chdir", "family", "mark", "label").exits(0).stderr()
	if ms, _ := strconv.ParseFloat(strings.Fields(out)[0], 64); ms < before || ms > now() {
		t.Errorf("not between %.3f and now: %s", before, out)
	}
}
