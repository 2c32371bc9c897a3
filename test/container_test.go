package test

import (
	"fmt"
	"strings"
	"testing"
)

// These are the claims of docs/install.md.

// contained prepares `sysreel trace` in a container with those words for
// testdata/container.c. Its JSON goes to stderr.
func (s *scene) contained(words string, args ...string) *process {
	s.Helper()
	return s.command(append(strings.Fields("container run "+words+" -- sysreel trace --format=json"), args...)...)
}

func (p *process) containedTrace() *trace {
	p.Helper()
	return p.parse(p.exits(0).stderr()).whole()
}

func TestContainerSeesItself(t *testing.T) {
	s := begin(t, needGuest, needFastHooks)
	outsider := s.target("family", "steps", "outside")
	sysreel := s.contained("BPF PERFMON", "-a", "-e", "chdir", "family", "steps", "inside").start()
	sysreel.says("ready")
	outsider.step().exits(0)
	// The program expects the ids that it has in the container.
	sysreel.step().containedTrace().fulfils(sysreel).marks("inside")
}

func TestContainerSeesTheHost(t *testing.T) {
	s := begin(t, needGuest, needFastHooks)
	id := "c0ffee" + strings.Repeat("0", 58)
	target := s.target("sh", "-c", s.cgroup("sidecar/docker-"+id+".scope")+"exec family steps neighbour")
	sysreel := s.contained("BPF PERFMON host-pid host-cgroup", "--container", id[:6], "-e", "chdir").start().logs("attached to ")
	target.step().exits(0)
	// The tracer is the child of our process.
	pid := strings.TrimSpace(read(fmt.Sprintf("/proc/%d/task/%[1]d/children", sysreel.pid())))
	s.command("kill", pid).exits(0)
	sysreel.containedTrace().fulfils(target)
}

func TestContainerWithStacksAndTracepoints(t *testing.T) {
	s := begin(t, needGuest)
	target := s.target("family", "steps", "neighbour")
	sysreel := s.contained("SYS_ADMIN SYS_PTRACE host-pid", "-k", "-e", "chdir,syscalls:sys_enter_chdir", "-p", target.id()).start().logs("attached to ")
	target.step().exits(0)
	tr := sysreel.containedTrace().fulfils(target).has(1, "type=event name=syscalls:sys_enter_chdir")
	// Unwinding takes the program's file, which is at that path only on the host.
	if objects := frames(tr.one(marked("neighbour")), "object"); len(objects) < 3 || !strings.HasSuffix(objects[2], "/family") {
		t.Errorf("frames in %q", objects)
	}
}

func TestContainerThatLacksSomething(t *testing.T) {
	for words, cure := range map[string]string{"PERFMON": "CAP_BPF", "BPF PERFMON no-sys": "/sys"} {
		t.Run(words, func(t *testing.T) {
			s := begin(t, needGuest)
			s.matches(s.contained(words, "family", "mark", "label").exits(125).stderr(), `^sysreel: .*`+cure)
		})
	}
}
