package test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestCommandIsTracedFromItsExecve(t *testing.T) {
	s := begin(t)
	tr := s.verify("family", "mark", "only")
	tr.inOrder(`execve args.argv=["family","mark","only"] ret=0`, marked("only"), "exit_group ret=null", "type=exit code=0")
	if first := tr.all("type=syscall")[0]; first.text("name") != "execve" {
		t.Errorf("the first call is %s", first.line)
	}
}

func TestDescendantsAreTracedFromTheirFirstCall(t *testing.T) {
	s := begin(t)
	tr := s.verify("family", "tree").marks("leader", "thread", "child", "grandchild")
	child := tr.one(marked("child"))
	if first := tr.all(fmt.Sprint("type=syscall pid=", child.number("pid")))[0]; first.line != child.line {
		t.Errorf("the child's first call is %s", first.line)
	}
	tr.has(3, "type=exit process=true").has(1, "type=exit process=false")
}

func TestNoInheritLeavesChildrenOut(t *testing.T) {
	s := begin(t)
	tr := s.json("--no-inherit", "family", "tree").finish()
	tr.has(1, marked("leader")).has(0, marked("child")).has(0, marked("grandchild"))
}

func TestOtherProcessesAreLeftOut(t *testing.T) {
	s := begin(t)
	sysreel := s.json("family", "steps", "inside").start()
	sysreel.says("ready")
	s.command("family", "mark", "outside").exits(0)
	sysreel.step().finish().marks("inside")
}

func TestAttach(t *testing.T) {
	for _, c := range []struct {
		name    string
		options func(target *process) []string
		marks   string
	}{
		{
			"process", func(p *process) []string { return []string{"-p", p.id()} },
			"leader thread-one thread-two old-child old-grandchild new-thread new-child",
		},
		{
			"process and descendant", func(p *process) []string { return []string{"-p", p.says("old-grandchild") + "," + p.says("old-child")} },
			"old-child old-grandchild",
		},
		{
			"thread", func(p *process) []string { return []string{"-t", p.says("thread-one")} },
			"thread-one",
		},
		{
			"threads", func(p *process) []string { return []string{"-t", p.says("thread-one") + "," + p.says("thread-two")} },
			"thread-one thread-two",
		},
		{
			"process and thread", func(p *process) []string { return []string{"-p", p.says("old-grandchild"), "-t", p.says("thread-two")} },
			"old-grandchild thread-two",
		},
		{
			"process without children", func(p *process) []string { return []string{"--no-inherit", "-p", p.says("old-child")} },
			"old-child",
		},
		{
			"thread without children", func(p *process) []string { return []string{"--no-inherit", "-t", p.id()} },
			"leader",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := begin(t)
			target := s.target("family", "running")
			target.says("old-child")
			target.says("old-grandchild")
			sysreel := s.json(c.options(target)...).attached()
			target.step().exits(0)
			sysreel.finish().marks(strings.Fields(c.marks)...)
		})
	}
}

func TestTraceEndsWithItsLastTarget(t *testing.T) {
	s := begin(t)
	first, last := s.target("family", "steps", "first"), s.target("family", "steps", "last")
	sysreel := s.json("-p", first.id()+","+last.id()).attached()
	first.step().exits(0)
	sysreel.shows("type=exit pid=" + first.id())
	last.step().exits(0)
	sysreel.finish().marks("first", "last")
}

func TestAttachAfterTheLeaderHasExited(t *testing.T) {
	s := begin(t)
	target := s.command("family", "leader_exits").start()
	target.says("ready")
	sysreel := s.json("-p", target.id()).attached()
	target.step().exits(0)
	sysreel.finish().fulfils(target).has(1, "type=exit process=true code=0")
}

func TestDaemonIsFollowed(t *testing.T) {
	s := begin(t)
	sysreel := s.json("family", "daemon").start().logs(`^sysreel: .*(still|left|running)`)
	sysreel.step().exits(3).trace().whole().fulfils(sysreel)
}

func TestExecveFromAThread(t *testing.T) {
	s := begin(t)
	s.verify("family", "thread_exec").has(2, "execve").has(1, "type=exit process=true code=0")
}

func TestVfork(t *testing.T) {
	s := begin(t)
	sysreel := s.json("family", "vfork")
	tr := sysreel.finish().fulfils(sysreel)
	parent, child, _ := strings.Cut(sysreel.says("ids"), " ")
	// arm64 has no vfork; libc calls clone.
	if forks := append(tr.all("vfork"), tr.all("clone")...); len(forks) != 1 || !pattern("pid="+parent+" ret="+child)(forks[0]) {
		t.Errorf("want one call by %s that returns %s, got %v", parent, child, forks)
	}
	if first := tr.all("type=syscall pid=" + child)[0]; !pattern("execve ret=0")(first) {
		t.Errorf("the child's first call is %s", first.line)
	}
}

func TestPIDNamespace(t *testing.T) {
	t.Run("target in a nested one", func(t *testing.T) {
		begin(t).verify("family", "nested")
	})
	t.Run("tracer in one too", func(t *testing.T) {
		sysreel := begin(t).json("family", "nested").withMounts(`mount -nt proc proc /proc; exec "$@"`)
		sysreel.cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWPID
		sysreel.finish().fulfils(sysreel)
	})
	t.Run("attach inside one", func(t *testing.T) {
		sysreel := begin(t).json("-p").withMounts(`mount -nt proc proc /proc
			exec 3<&0
			family steps inside <&3 &
			exec "$@" $!`)
		sysreel.cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWPID
		sysreel.attached().step().finish().fulfils(sysreel)
	})
}
