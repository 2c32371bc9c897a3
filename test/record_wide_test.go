package test

import (
	"os"
	"syscall"
	"testing"
)

func TestRecordOfAUser(t *testing.T) {
	s := beginWide(t)
	old := s.command("sampled", "steps", "4000")
	old.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 1002, Gid: 5}
	old.start().says("ready")
	sysreel := s.record("--strict", "-u", "1002", "-e", asksParent, "-e", "faults", "--filter", inArena,
		"-e", asksParent, "--filter", "gid == 0", "-e", "minor-faults", "--filter", inArena+", gid == 0 || addr == 0x60000000").recording()
	old.step()
	s.command("sampled", "users").exits(0)
	old.says("done1")
	sysreel.signal(syscall.SIGINT).exits(0).recorded(4300, 4300, 300, 301)
}

func TestRecordOfCgroups(t *testing.T) {
	s := beginWide(t)
	// Until a controller is enabled, the kernel keeps perf_event at the root too.
	s.must(os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte("+pids"), 0))
	script := "sampled work 1000; " + s.cgroup("one") + "sampled work 1; " + s.cgroup("one/deep") + "sampled work 20; " + s.cgroup("two") + "sampled work 300"
	s.record("-G", "one,two,one/deep", "-e", asksParent, "-e", asksParent, "--filter", "cgroup == /one/deep",
		"-e", "faults", "--filter", "cgroup != two, "+inArena, "sh", "-ec", script).exits(0).recorded(321, 20, 21)
}

func TestRecordOnANewCPU(t *testing.T) {
	s := beginWide(t)
	setOnline := func(state string) {
		s.must(os.WriteFile("/sys/devices/system/cpu/cpu2/online", []byte(state), 0))
	}
	target := s.target("load", "pinned", "2", "50")
	sysreel := s.record("-C", "2", "-u", "0", "-e", asksParent).recording()
	t.Cleanup(func() { setOnline("0") })
	setOnline("1")
	sysreel.logs("CPU 2 has come online")
	target.step().exits(0)
	sysreel.signal(syscall.SIGINT).exits(0).logs("more samples may be missing").recorded(50)
}
