package test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// These tests trace the whole machine, so they run alone and in the guest.
func beginWide(t *testing.T) *scene { return begin(t, needGuest, needSolitude) }

// marksOf traces chdir under those options while a script runs, and returns the trace.
func (s *scene) marksOf(script string, options ...string) *trace {
	s.Helper()
	sysreel := s.json(append(options, "-e", "chdir")...).attached()
	s.command("sh", "-ec", script).exits(0)
	return sysreel.signal(syscall.SIGINT).finish().without("chdir ret=0")
}

func (t *trace) without(terms string) *trace {
	holds, rest := pattern(terms), &trace{scene: t.scene}
	for _, o := range t.objects {
		if !holds(o) {
			rest.objects = append(rest.objects, o)
		}
	}
	return rest
}

// cgroup makes one, with its parents, and returns a command that moves a shell there.
func (s *scene) cgroup(path string) (enter string) {
	s.Helper()
	dir := "/sys/fs/cgroup"
	for part := range strings.SplitSeq(path, "/") {
		if dir = filepath.Join(dir, part); os.Mkdir(dir, 0o755) == nil {
			made := dir
			s.Cleanup(func() { s.await("an empty cgroup", func() bool { return os.Remove(made) == nil }) })
		}
	}
	return fmt.Sprintf("echo $$ >'%s/cgroup.procs'; ", dir)
}

func TestWholeSystem(t *testing.T) {
	s := beginWide(t)
	old, hidden := s.target("family", "steps", "old"), s.target("family", "steps", "hidden")
	sysreel := s.json("-a", "--filter-pids", hidden.id()).attached()
	old.step().exits(0)
	hidden.step().exits(0)
	s.command("family", "mark", "new").exits(0)
	sysreel.signal(syscall.SIGINT).finish().fulfils(old).has(1, marked("new")).has(0, "pid="+hidden.id()).has(0, "pid="+sysreel.id())
}

func TestCommandSaysForHowLong(t *testing.T) {
	s := beginWide(t)
	other := s.target("family", "steps", "other")
	sysreel := s.json("-a", "-e", "chdir", "family", "steps", "own").attached()
	other.step().exits(0)
	sysreel.step().finish().without("chdir ret=0").marks("other", "own")
}

func TestUsersProcesses(t *testing.T) {
	s := beginWide(t)
	for user, want := range map[string]string{"0": "root", fmt.Sprint(nobody): "nobody"} {
		sysreel := s.json("-u", user, "-e", "chdir").attached()
		s.command("family", "mark", "root").exits(0)
		s.command("family", "mark", "nobody").asNobody().exits(0)
		sysreel.signal(syscall.SIGINT).finish().without("chdir ret=0").marks(want)
	}
}

func TestCPUs(t *testing.T) {
	beginWide(t).marksOf("taskset 1 family mark zero; taskset 2 family mark one", "-C", "1").marks("one")
}

func TestNames(t *testing.T) {
	s := beginWide(t)
	for _, name := range []string{"web-1", "web-2", "a-name-longer-than-comm", "db"} {
		s.must(os.Symlink(filepath.Join(binDir, "family"), s.path(name)))
	}
	old := s.target("./web-1", "steps", "old")
	sysreel := s.json("--name", "web-*", "--name", "a-name-longer-than-comm", "-e", "read,chdir").attached()
	sysreel.shows("type=unfinished name=read pid=" + old.id())
	old.step().exits(0)
	s.command("sh", "-ec", "./web-2 mark later; ./db mark other; ./a-name* mark long").exits(0)
	sysreel.signal(syscall.SIGINT).finish().marks("old", "later", "long")
}

func TestCgroups(t *testing.T) {
	s := beginWide(t)
	script := "family mark outside; " + s.cgroup("app") + "family mark inside; " + s.cgroup("app/deep/er") + "family mark below; " +
		s.cgroup("apple") + "family mark beside"
	for _, path := range []string{"app", "/app", "/sys/fs/cgroup/app"} {
		s.marksOf(script, "-G", path).marks("inside", "below")
	}
	s.marksOf(script, "-G", "app/deep,apple").marks("below", "beside")
}

func TestTargetsCombine(t *testing.T) {
	s := beginWide(t)
	s.must(os.Symlink(filepath.Join(binDir, "family"), s.path("web")))
	script := "taskset 2 ./web mark outside; " + s.cgroup("app") + "taskset 1 ./web mark cpu; taskset 2 family mark name; taskset 2 ./web mark all"
	s.marksOf(script, "-G", "app", "-C", "1", "--name", "web", "-u", "0").marks("all")
}

func TestContainersAndUnits(t *testing.T) {
	s := beginWide(t)
	id := func(start string) string { return start + strings.Repeat("0", 64-len(start)) }
	var script string
	for label, path := range map[string]string{
		"docker":     "system.slice/docker-" + id("aa1") + ".scope",
		"cgroupfs":   "docker/" + id("aa2"),
		"containerd": "kubepods.slice/pod1.slice/cri-containerd-" + id("bb") + ".scope",
		"crio":       "kubepods.slice/pod2.slice/crio-" + id("cc") + ".scope/container",
		"conmon":     "kubepods.slice/pod2.slice/crio-conmon-" + id("cc") + ".scope",
		"podman":     "machine.slice/libpod-" + id("dd") + ".scope",
		"service":    "system.slice/web.service",
		"user":       "user.slice/user@1.service/app.slice/web.service",
	} {
		script += s.cgroup(path) + "family mark " + label + "; "
	}
	s.marksOf(script, "--container", "aa1,bb", "--container", id("cc")).marks("docker", "containerd", "crio")
	s.marksOf(script, "--container", "aa2,dd", "--unit", "web").marks("cgroupfs", "podman", "service")
	s.text("--container", "aa").refuses("several", id("aa1"), id("aa2"))
}

func TestBadTargets(t *testing.T) {
	for options, message := range map[string]string{
		"-u no-such-user":  `no-such-user`,
		"-G no/such":       `no/such`,
		"-C 999":           `CPU 999`,
		"-C 1-":            `"1-"`,
		"--container ffff": `ffff`,
		"--unit nothing":   `nothing\.service`,
		"--name [":         `\[`,
		"--filter-pids x":  `"x"`,
		"-u root":          `all of root's processes.*--user root`,
	} {
		t.Run(options, func(t *testing.T) {
			begin(t, needGuest).text(append(strings.Fields(options), "family", "mark", "label")...).refuses(message)
		})
	}
}

// unfed checks that a trace of writes holds the one that is made for it,
// and none by those who carry the trace.
func (s *scene) unfed(text func() string, relays ...string) {
	s.Helper()
	s.await("the attach", func() bool { return strings.Contains(text(), "sysreel: attached") })
	s.command("family", "mark", "label").exits(0)
	s.await("the write", func() bool { return strings.Contains(text(), "family/") })
	for _, relay := range relays {
		s.matches(text(), `leaving out .*"`+relay+`"`)
		if strings.Contains(text(), " "+relay+"/") {
			s.Errorf("%s is traced:\n%.2000s", relay, text())
		}
	}
}

func TestNoFeedingOnAPipe(t *testing.T) {
	s := beginWide(t)
	// The script's own stdout is a file. It waits for both readers to run.
	p := s.text("-a", "-e", "write,sendfile,splice").under(`
		{ until pidof tee && pidof cat; do :; done >/dev/null; exec "$@"; } 2>&1 | tee /dev/null | cat`).start()
	s.unfed(p.stdout, "tee", "cat")
}

func TestNoFeedingOnALateReader(t *testing.T) {
	s := beginWide(t)
	p := s.text("-a", "-e", "write").under(`
		"$@" 2>&1 | { while read -r line; do echo "$line"; case $line in *attached*) break; esac; done; dd bs=4k; true; }`).start()
	s.unfed(p.stdout)
	// By the time that a second write is shown, dd's own of the first would be.
	s.command("family", "mark", "again").exits(0)
	p.says(`.*args.filename=again`)
	if strings.Contains(p.stdout(), " dd/") {
		t.Errorf("dd is traced:\n%.2000s", p.stdout())
	}
}

func TestNoFeedingOnATerminal(t *testing.T) {
	s := beginWide(t)
	// As tmux does, the relay copies one terminal to another, whose other side is ours.
	innerUser, inner := s.terminal()
	outerUser, outer := s.terminal()
	relay := s.command("dd", "bs=4k")
	relay.cmd.Stdin, relay.cmd.Stdout = innerUser, outer
	relay.start()
	screen, err := os.Create(s.path("screen"))
	s.must(err)
	t.Cleanup(func() { screen.Close() })
	go func() { _, _ = io.Copy(screen, outerUser) }()

	sysreel := s.text("-a", "-e", "write", "--color=never")
	sysreel.cmd.Stderr = inner
	sysreel.start()
	s.unfed(func() string { return read(screen.Name()) }, "dd", strings.TrimSpace(read("/proc/self/comm")))
}
