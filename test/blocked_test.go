package test

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestBlockedCallIsAnnounced(t *testing.T) {
	t.Run("json", func(t *testing.T) {
		sysreel := begin(t).json("-e", "read", "family", "steps", "label").start()
		tr := sysreel.shows("type=unfinished name=read args.fd=0 args.count=1").step().finish()
		tr.inOrder("type=unfinished", `read args.fd=0 args.buf="\n" ret=1`)
		if announced, call := tr.one("type=unfinished"), tr.one("read"); announced.number("time_ns") != call.number("time_ns") {
			t.Errorf("two times of entry:\n%s\n%s", announced.line, call.line)
		}
	})
	t.Run("text", func(t *testing.T) {
		sysreel := begin(t).text("-e", "read", "family", "steps", "label").start()
		sysreel.logs(`\( {9}\): family/\d+ read\(fd: 0<pipe:.*count: 1\) +\.\.\.$`).step().exits(0)
		sysreel.matches(sysreel.stderr(), stamp+`family/\d+ +\.\.\. \[continued\]: read\(.*"\\n".*\) += 1$`)
	})
}

func TestBlockedCallWithAPathOutOfReach(t *testing.T) {
	for _, options := range [][]string{nil, {"--path", "*/fifo"}} {
		t.Run(strings.Join(options, " "), func(t *testing.T) {
			s := begin(t, needAnyKernel)
			sysreel := s.text(append(options, "-e", "openat", "arguments", "cold_fifo")...).start().logs(`openat\(.*0x.*\) +\.\.\.$`)
			s.must(os.WriteFile(s.path("fifo"), nil, 0))
			s.matches(sysreel.exits(0).stderr(), `\[continued\]: openat\(.*filename: "fifo".*\) += \d`)
		})
	}
}

func TestAttachShowsEveryBlockedThread(t *testing.T) {
	s := begin(t)
	target := s.target("signals", "sleep")
	sysreel := s.json("-p", target.id()).attached()
	sysreel.shows("type=unfinished name=read args.fd=0 fds.0.type=pipe tid=" + target.id())
	sysreel.shows(`type=unfinished name=clock_nanosleep args.rqtp={"tv_sec":3600,"tv_nsec":7} tid=` + target.says("ready"))
	target.step().exits(0)
	sysreel.finish().has(1, "read ret=1 duration_ns=null").has(1, "clock_nanosleep")
}

func TestRestartNamesTheInterruptedCall(t *testing.T) {
	for _, c := range []struct {
		scenario, name string
		needs          []need
	}{
		{"poll", "poll", []need{needAMD64}},
		{"sleep", "clock_nanosleep", nil},
	} {
		t.Run(c.scenario, func(t *testing.T) {
			s := begin(t, c.needs...)
			target := s.target("signals", c.scenario)
			sysreel := s.json("-p", target.id()).attached().shows("type=unfinished name=" + c.name)
			target.signal(syscall.SIGSTOP).reaches(stopped).signal(syscall.SIGCONT)
			sysreel.shows("type=unfinished name=restart_syscall resumes=" + c.name)
			target.step().exits(0)
			sysreel.finish().inOrder(c.name+" errno=ERESTART_RESTARTBLOCK", "restart_syscall resumes="+c.name)
		})
	}
}

func TestAttachToABlockedI386Call(t *testing.T) {
	s := begin(t, needAMD64)
	target := s.target("signals-i386", "poll")
	sysreel := s.json("-p", target.id()).attached().shows("type=unfinished name=poll abi=i386 args.nfds=1")
	target.step().exits(0)
	sysreel.finish().has(1, "poll abi=i386 ret=1")
}

// epoll_wait fails with EINTR after any stop, even with no handler, so it shows
// whether the target was disturbed.
func TestAttachAndDetachDoNotInterrupt(t *testing.T) {
	s := begin(t)
	target := s.target("signals", "epoll")
	sysreel := s.json("-p", target.id()).attached().shows("type=unfinished name=epoll_pwait")
	sysreel.signal(syscall.SIGINT).finish().has(1, "epoll_pwait ret=null detached=true")
	target.step().exits(0)
}
