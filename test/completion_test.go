package test

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"sysreel/test/internal/build"
)

func TestCompletions(t *testing.T) {
	s := begin(t, needAnyKernel)
	for typed, want := range map[string]string{
		"trace -e opena":                  "openat openat2",
		"trace -e !read,%netw":            "!read,%network",
		"trace --event=sched:sched_switc": "sched:sched_switch",
		"trace --errno EPERM,ENOE":        "EPERM,ENOENT EPERM,ENOEXEC",
		"trace --format pe":               "perfetto",
		"trace --clock r":                 "relative",
		"trace --summary-mode t":          "thread total",
		"trace --digest files,n":          "files,net",
		"list cpu-cl":                     "cpu-clock",
	} {
		found := lines(s.command(append([]string{"sysreel", "__complete"}, strings.Fields(typed)...)...).exits(0).stdout())
		if got := strings.Join(found[:len(found)-1], " "); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

// Each shell is typed at, and must run the line that Tab makes of it.
func TestTabInEachShell(t *testing.T) {
	for shell, setup := range map[string]string{
		"bash --norc": ". /usr/share/bash-completion/bash_completion; . <(sysreel completion bash)",
		"zsh -f":      "autoload compinit; compinit -u -D; . <(sysreel completion zsh)",
		"fish -N":     "sysreel completion fish | source",
	} {
		t.Run(shell, func(t *testing.T) {
			s := begin(t, needHost)
			p := s.command(strings.Fields(shell + " -i")...)
			keyboard := p.onTerminal()
			p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = p.cmd.ExtraFiles[0], p.cmd.ExtraFiles[0], p.cmd.ExtraFiles[0]
			screen := p.create("screen")
			go func() { _, _ = screen.ReadFrom(keyboard) }() // until the shell ends
			p.start()
			enter := func(line, file string) {
				_, err := keyboard.WriteString(line + "\r")
				s.must(err)
				p.until(file, func() bool { _, err := os.Stat(s.path(file)); return err == nil })
			}
			enter(setup+"; touch set-up", "set-up")
			enter("sysreel tra\t-o out --form\tjs\t-e sched:sched_process_exe\t-e getppid,chdi\tfamily mark label; touch traced", "traced")
			s.parse(read(s.path("out"))).whole().has(1, marked("label")).has(1, "type=event name=sched:sched_process_exec")
		})
	}
}

func TestVersionNamesTheCommit(t *testing.T) {
	s := begin(t, needHost)
	s.matches(s.command("sysreel", "version").exits(0).stdout(), `^sysreel \S+\ncommit `+cmp.Or(build.Commit(), "unknown"))
}
