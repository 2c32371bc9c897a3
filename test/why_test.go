package test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// explained traces a scenario that keeps its files and sockets until the trace has passed them.
func (s *scene) explained(args ...string) *trace {
	s.Helper()
	sysreel := s.json(append([]string{"--why"}, args...)...).start().shows(marked("done"))
	return sysreel.step().finish().fulfils(sysreel)
}

func TestWhyFoundAfterwards(t *testing.T) {
	for scenario, needs := range map[string][]need{"paths": {needAnyKernel}, "jail": {needAnyKernel}, "ports": {needAnyKernel}, "container": nil} {
		t.Run(scenario, func(t *testing.T) {
			begin(t, needs...).explained("why", scenario).has(1, marked("done")+" why.0.afterwards=true")
		})
	}
	t.Run("held", func(t *testing.T) { begin(t, needAnyKernel).explained("-Z", "why", "paths") })
}

func TestWhyKnownAtTheTime(t *testing.T) {
	for scenario, needs := range map[string][]need{"words_and_limits": nil, "deleted": {needAnyKernel}, "direct": {needAnyKernel}} {
		t.Run(scenario, func(t *testing.T) {
			begin(t, needs...).verify("--why", "why", scenario).has(0, "why.0.afterwards=true")
		})
	}
}

func TestWhyCapabilities(t *testing.T) {
	s := begin(t, needAnyKernel)
	sysreel := s.json("--why", "-Z", "why", "capabilities")
	if tr := sysreel.finish(); strings.Contains(read("/proc/kallsyms"), " __traceiter_cap_capable\n") {
		tr.fulfils(sysreel)
	} else {
		tr.has(1, "chroot errno=EPERM !why")
	}
}

func TestWhyOfAProgramWithoutItsLoader(t *testing.T) {
	s := begin(t, needHost)
	s.must(os.WriteFile(s.path("empty.c"), []byte("int main(void) { return 0; }"), 0o600))
	s.command("clang-19", "-o", "orphan", "empty.c", "-Wl,--dynamic-linker=/missing-lib/ld.so").exits(0)
	text := s.text("--why", "-Z", "-e", "execve", "env", "./orphan").exits(127).stderr()
	s.matches(text, `ENOENT .*\n    why: the ELF file ./orphan has the interpreter /missing-lib/ld.so, and /missing-lib does not exist \(found afterwards\)\n`)
}

func TestWhyAsksNoDeadMount(t *testing.T) {
	s := begin(t, needHost)
	target := s.target("why", "dead_mount")
	sysreel := s.json("--why", "-e", "chdir", "-p", target.id()).attached().signal(syscall.SIGSTOP).reaches(stopped)
	target.step().says("mounted")
	sysreel.signal(syscall.SIGCONT).shows(marked("done") + " why.0.kind=missing")
	target.step().exits(0)
	sysreel.finish().fulfils(target).has(0, "type=note")
}

func TestWhyInAReel(t *testing.T) {
	s := begin(t, needAnyKernel)
	p := s.reel("--why", "why", "limits").exits(0)
	s.replay("x").fulfils(p)
	s.matches(s.text("-i", "x", "--why", "-Z").exits(0).stderr(), `EMFILE .*\n    why: all 70 descriptors that RLIMIT_NOFILE allows are open\n`)

	p = s.reel("why", "senders").exits(128 + 13)
	s.replay("x").fulfils(p)
	s.matches(s.text("-i", "x", "--why").exits(125).stderr(), `reasons.*--why`)
}

// controlled makes a cgroup with one setting, and returns the shell's command for entering it.
func (s *scene) controlled(name, controller, file, value string) string {
	s.Helper()
	s.must(os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte("+"+controller), 0))
	enter := s.cgroup(name)
	s.must(os.WriteFile(fmt.Sprintf("/sys/fs/cgroup/%s/%s.%s", name, controller, file), []byte(value), 0))
	return enter
}

func TestWhyOfACgroupsLimit(t *testing.T) {
	s := begin(t, needGuest, needNewest)
	s.verify("--why", "-Z", "sh", "-c", s.controlled("few-tasks", "pids", "max", "1")+"exec why fork_once few-tasks")
}

func TestSenders(t *testing.T) {
	sysreel := begin(t).json("why", "senders")
	sysreel.exits(128 + 13).trace().whole().fulfils(sysreel)
}

func TestSenderThatIsNoTargetAndHasGone(t *testing.T) {
	for _, c := range []struct{ format, signal, want string }{
		{"text", "9", `\+\+\+ killed by SIGKILL, SENDER \+\+\+`},
		{"text", "15", `--- SIGTERM \{.*\}, SENDER ---\n(.*\n)?.*\+\+\+ killed by SIGTERM, SENDER \+\+\+`},
		{"strace", "9", `\+\+\+ killed by SIGKILL \+\+\+`},
	} {
		t.Run(c.format+c.signal, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			target := s.target("why", "victim")
			sysreel := s.text("--format="+c.format, "-e", "chdir", "-p", target.id()).attached().signal(syscall.SIGSTOP).reaches(stopped)
			killer := s.command("why", "kill", c.signal, target.id()).exits(0)
			sender := fmt.Sprintf(`sent by why/%d \(child of \S+/%d\)`, killer.pid(), os.Getpid())
			s.matches(sysreel.signal(syscall.SIGCONT).exits(0).stderr(), strings.ReplaceAll(c.want, "SENDER", sender))
		})
	}
}

func TestSenderIsTheOOMKiller(t *testing.T) {
	s := begin(t, needGuest, needNewest)
	sysreel := s.json("-e", "chdir", "sh", "-c", s.controlled("little-memory", "memory", "max", "8M")+"exec why hog")
	sysreel.exits(128+9).trace().has(1, "type=exit signal=SIGKILL sender.kind=oom_killer")
}
