package test

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestDoctor(t *testing.T) {
	t.Run("root", func(t *testing.T) {
		s := begin(t)
		s.matches(s.command("sysreel", "doctor").exits(0).stdout(), `(?i)privilege`, `BTF`, `tracefs`, `(?i)lockdown`, `perf_event_paranoid`)
	})
	t.Run("capabilities", func(t *testing.T) {
		begin(t).command("sysreel", "doctor").asNobody(unix.CAP_BPF, unix.CAP_PERFMON).exits(0)
	})
	fails := func(doctor *process, cure string) {
		if doctor.status() <= 0 {
			doctor.Errorf("%v, want a failure", doctor.cmd.ProcessState)
		}
		doctor.matches(doctor.stdout(), cure)
	}
	t.Run("no privilege", func(t *testing.T) {
		fails(begin(t).command("sysreel", "doctor").asNobody(), `CAP_BPF`)
	})
	t.Run("no BTF", func(t *testing.T) {
		fails(begin(t, needGuest).command("sysreel", "doctor").withMounts(hideBTF), `CONFIG_DEBUG_INFO_BTF`)
	})
}

func TestTracefsStaysUnmounted(t *testing.T) {
	s := begin(t)
	sysreel := s.json("sh", "-c", "cat /proc/mounts >during; family mark label").withMounts(`
		for dir in $(awk '$3 == "tracefs" || $3 == "debugfs" { print $2 }' /proc/mounts | sort -r); do umount -nl "$dir"; done
		cat /proc/mounts >before
		"$@"
		sysreel doctor >/dev/null
		cat /proc/mounts >after`)
	sysreel.finish().fulfils(sysreel)
	before := read(s.path("before"))
	for _, when := range []string{"during", "after"} {
		if mounts := read(s.path(when)); mounts != before {
			t.Errorf("mounts before:\n%s\n%s:\n%s", before, when, mounts)
		}
	}
}

func TestCPUHotplug(t *testing.T) {
	s := begin(t, needGuest, needSolitude)
	const cpu, calls = "2", 100
	setOnline := func(state string) {
		s.must(os.WriteFile("/sys/devices/system/cpu/cpu"+cpu+"/online", []byte(state), 0))
	}
	s.matches(read("/sys/devices/system/cpu/offline"), `^`+cpu+`$`)

	target := s.target("load", "pinned", cpu, fmt.Sprint(calls))
	sysreel := s.json("-e", "getppid", "-p", target.id()).attached()
	t.Cleanup(func() { setOnline("0") })
	// The CPU is gone again before its ring is read.
	sysreel.suspendedDuring(func() {
		setOnline("1")
		target.step().exits(0)
		setOnline("0")
	})
	sysreel.finish().has(calls, "getppid")
}

func TestKprobeEvent(t *testing.T) {
	s := begin(t, needGuest, needAMD64, needSolitude)
	s.json("-e", "test:mark", "family", "mark", "label").withMounts(mountTracefs+`
		echo 'p:test/mark __x64_sys_chdir path=+0(+112(%di)):ustring' >>/sys/kernel/tracing/kprobe_events
		trap 'echo -:test/mark >>/sys/kernel/tracing/kprobe_events' EXIT
		"$@"`).finish().has(1, "type=event name=test:mark args.path=label")
}
