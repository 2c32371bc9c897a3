package test

import (
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCommandInheritsWhatItWouldUnderEnv(t *testing.T) {
	for name, setUp := range map[string]string{
		"plain":           "",
		"descriptors":     "exec 3</dev/null 7>/dev/null;",
		"limits":          "ulimit -Sn 200; ulimit -Sl 64; ulimit -Sc 0; umask 027;",
		"ignored signals": "trap '' HUP INT;",
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			argv := []string{"inherit", "state", "-e", "--", "", "two words"}
			state := func(p *process) []string {
				return lines(p.withEnv("ODD=a b=c").under(setUp + `exec "$@"`).exits(0).stdout())
			}
			if diff := cmp.Diff(state(s.command(append([]string{"env"}, argv...)...)), state(s.json(argv...))); diff != "" {
				t.Errorf("-env +sysreel:\n%s", diff)
			}
		})
	}
}

func TestCommandKeepsItsStreams(t *testing.T) {
	s := begin(t, needAnyKernel)
	sysreel := s.json("--", "sh", "-c", "cat; echo complaint >&2")
	sysreel.cmd.Stdin = strings.NewReader("input\n")
	sysreel.finish()
	if stdout, stderr := sysreel.stdout(), sysreel.stderr(); stdout != "input\n" || stderr != "complaint\n" {
		t.Errorf("stdout %q, stderr %q", stdout, stderr)
	}
}

func TestCommandIsInTheForeground(t *testing.T) {
	sysreel := begin(t, needAnyKernel).json("inherit", "terminal")
	sysreel.onTerminal()
	sysreel.exits(0).says("foreground")
}

func TestExitStatus(t *testing.T) {
	for _, c := range []struct {
		command string
		status  int
		stderr  string
	}{
		{"family mark label 42", 42, `\A\z`},
		{"family mark label 255", 255, `\A\z`},
		{"signals die 9 SIGKILL", 128 + 9, `\A\z`},
		{"signals die 15 SIGTERM", 128 + 15, `\A\z`},
		{"no-such-command", 127, `^sysreel: .*no-such-command`},
		{"./no-such-file", 127, `^sysreel: .*no-such-file`},
		{"./plain-file", 126, `^sysreel: .*plain-file.*(?i:permission denied)`},
		{"/", 126, `^sysreel: `},
	} {
		t.Run(c.command, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			s.must(os.WriteFile(s.path("plain-file"), nil, 0o644))
			s.matches(s.json(strings.Fields(c.command)...).exits(c.status).stderr(), c.stderr)
		})
	}
}

func TestUser(t *testing.T) {
	s := begin(t)
	account, err := user.Lookup("nobody")
	s.must(err)
	groups, err := account.GroupIds()
	s.must(err)

	sysreel := s.json("--user=nobody", "sh", "-c", `echo "home $HOME"; echo "groups $(id -G)"; cat /proc/self/status`)
	sysreel.cmd.SysProcAttr.Credential = &syscall.Credential{Groups: []uint32{4321}}
	if first := sysreel.finish().all("type=syscall")[0]; first.text("name") != "execve" {
		t.Errorf("the first call is %s", first.line)
	}
	s.matches(sysreel.stdout(),
		`^home `+account.HomeDir+`$`,
		fmt.Sprintf(`^Uid:(\t%s){4}$`, account.Uid),
		fmt.Sprintf(`^Gid:(\t%s){4}$`, account.Gid),
		`^CapPrm:\t0+$`,
	)
	if got := slices.Sorted(strings.FieldsSeq(sysreel.says("groups"))); !slices.Equal(got, slices.Sorted(slices.Values(groups))) {
		t.Errorf("groups %v, want %v", got, groups)
	}
}
