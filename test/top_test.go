package test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// A pane is a shell script in a tmux server of its own.
type pane struct {
	*scene
	socket string
}

// inTmux runs sysreel top, and then says how it ended and whether the terminal is as it was.
func (s *scene) inTmux(args string) *pane {
	s.Helper()
	dir, err := os.MkdirTemp("", "tmux") // a socket's path has to be short
	s.must(err)
	p := &pane{s, dir + "/socket"}
	s.Cleanup(func() {
		_ = exec.Command("tmux", "-S", p.socket, "kill-server").Run()
		os.RemoveAll(dir)
	})
	p.tmux("new-session", "-d", "-x", "100", "-y", "30", "-c", s.dir, "sh", "-c",
		`trap : INT; before=$(stty -g); sysreel top -d 100ms `+args+`; echo "status $?"; [ "$before" = "$(stty -g)" ] && echo restored; read _`)
	return p
}

func (p *pane) tmux(args ...string) string {
	p.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-f", "/dev/null", "-S", p.socket}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "HOME=" + p.dir}
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return string(out)
}

func (p *pane) press(keys ...string) *pane {
	p.Helper()
	p.tmux(append([]string{"send-keys"}, keys...)...)
	return p
}

// shows waits for a screen that matches.
func (p *pane) shows(expr string) *pane {
	p.Helper()
	re, screen, seen := regexp.MustCompile(`(?m)`+expr), "", false
	defer func() {
		if !seen {
			p.Logf("the screen:\n%s", screen)
		}
	}()
	p.await(expr, func() bool {
		screen = p.tmux("capture-pane", "-p")
		return re.MatchString(screen)
	})
	seen = true
	return p
}

func TestTopCountsSortsAndFilters(t *testing.T) {
	const (
		getppid = ` +\d+ busy +getppid +3000 +0 .*\n`
		yield   = ` +\d+ \\x1b\[2J\\n\\xff +sched_yield +1000 +0 .*\n`
		chdir   = ` +\d+ busy +chdir +200 +200 +\S+s +\S+s +\S+s ENOENT\n`
	)
	p := begin(t, needHost).inTmux("-e getppid,sched_yield,chdir -- busy known")
	p.shows(`\Asysreel top: 4200 calls, 200 errors in .*, all targets have ended\n.*CALLS▼.*\n` + getppid + yield + chdir + `\n`)
	p.press("e").shows(`ERRORS▼.*\n` + chdir + getppid + yield)
	p.press("c", "r").shows(`CALLS▲.*\n` + chdir + yield + getppid)
	p.press("c", "Tab").shows(`^ +\d+ busy +3200 +200 .*\n.*xff +1000 `)
	p.press("Tab").shows(`^SYSCALL.*\ngetppid +3000 `)
	p.press("Tab", "/", "busy !getp", "Enter").shows(`: 200 calls.*\n.*\n` + chdir + `\n`)
	p.press("Enter").shows(`that process has ended`)
	p.press("Escape").shows(getppid + yield + chdir)
	p.tmux("resize-window", "-x", "80", "-y", "5")
	p.shows(`TIME\n.*getppid.*\n.*sched_yield.*\nEnter follow`).press("End").shows(`TIME\n.*sched_yield.*\n.*chdir.*\nEnter follow`)
	p.press("q").shows(`\Astatus 7\nrestored\n`)
}

func TestTopFollowsAProcess(t *testing.T) {
	s := begin(t, needHost)
	target := s.command("busy", "steady").start()
	target.says("ready")
	p := s.inTmux("--sort errors -p " + target.id())
	p.shows(`calls/s.*\n.*ERRORS/s▼.*\n +` + target.id() + ` busy +chdir +[1-9]\d* +[1-9]\d* .* ENOENT$`)
	p.press("Enter").shows(`\Afollowing busy/` + target.id()).shows(`chdir\(filename: "\\x1b\]0;title\\x07"\) = -1 ENOENT`)
	p.press("/", "chdir", "Enter").shows(`(.*chdir\(.*\n){28}`)
	if title := p.tmux("display-message", "-p", "#{pane_title}"); strings.TrimSpace(title) == "title" {
		t.Error("the target has set the terminal's title")
	}
	p.press("q").shows(`\Asysreel top: .* calls/s`).press("Enter").shows(`\Afollowing .*: [1-9]\d* lines$`)
	target.signal(syscall.SIGKILL)
	p.shows(`the process has ended`).shows(`killed by SIGKILL`)
	p.press("q").shows(`all targets have ended`).press("q").shows(`\Astatus 0\nrestored\n`)
}

// The kernel's counts of these are read and freed while others come.
func TestTopCountsEveryBriefProcess(t *testing.T) {
	p := begin(t, needHost).inTmux("--by syscall -e getppid -- sh -c 'for i in $(seq 150); do load storm 2 10; done'")
	// Once more by the shell itself.
	p.shows(`all targets have ended\n.*\ngetppid +3001 `).press("q").shows(`\Astatus 0\n`)
}

func TestTopPassesCtrlCOn(t *testing.T) {
	begin(t, needHost).inTmux("-- busy steady").shows(`busy +chdir`).press("C-c").shows(`\Astatus 130\nrestored\n`)
}

// The guests have no tmux, so this looks for words in what is sent to the terminal.
func TestTopWatchesTheWholeSystem(t *testing.T) {
	s := begin(t, needGuest)
	s.command("busy", "steady").start().says("ready")
	top := s.command("sysreel", "top", "-e", "chdir", "--totals")
	user := top.onTerminal()
	screen := top.create("screen")
	top.start()
	go func() { _, _ = screen.ReadFrom(user) }()
	top.until("a row", func() bool {
		text := read(screen.Name())
		return strings.Contains(text, "busy") && strings.Contains(text, "chdir")
	})
	_, err := user.WriteString("q")
	s.must(err)
	top.exits(0)
}

func TestTopRefusesBadInput(t *testing.T) {
	s := begin(t, needAnyKernel)
	for args, want := range map[string]string{
		"": "top needs a terminal", "--sort=size": "want one of pid", "--by=user": "want process, syscall or both",
		"-d 1ms": "want at least 50ms", "-e opnat": "openat",
	} {
		p := s.command(append(append([]string{"sysreel", "top"}, strings.Fields(args)...), "true")...)
		p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		s.matches(p.exits(125).stderr(), want)
	}
}
