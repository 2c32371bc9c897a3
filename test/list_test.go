package test

import "testing"

func TestList(t *testing.T) {
	s := begin(t)
	s.matches(s.command("sysreel", "list").exits(0).stdout(),
		`^  openat\(dfd, filename, flags, mode\)$`, `^  %memory: .* mmap `, `^  cpu-clock$`,
		`^  sched:sched_process_exec\(char\[\] filename, pid_t pid, pid_t old_pid\)$`)
	s.matches(s.command("sysreel", "list", "getpp*").exits(0).stdout(), `\ASyscalls:\n  getppid\(\)\n\z`)
	s.matches(s.command("sysreel", "list", "nosuch*").exits(125).stderr(), `nothing matches "nosuch\*"`)
}

func TestListWithoutPrivilege(t *testing.T) {
	s := begin(t)
	list := s.command("sysreel", "list").asNobody().exits(0)
	s.matches(list.stdout(), `^  openat\(`, `^  %memory: `)
	s.matches(list.stderr(), `^sysreel: tracepoints are not listed: .*root`)
}
