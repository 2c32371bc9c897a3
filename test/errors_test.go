package test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// refuses checks that sysreel fails briefly, with a message that matches each
// expression, and that its command printed nothing.
func (p *process) refuses(exprs ...string) {
	p.Helper()
	stderr := p.exits(125).stderr()
	p.matches(stderr, append(exprs, `\Asysreel: `)...)
	if len(lines(stderr)) > 6 || p.stdout() != "" {
		p.Errorf("stdout %q, stderr %q", p.stdout(), stderr)
	}
}

func TestBadOptions(t *testing.T) {
	for options, message := range map[string]string{
		"-e opnat":              `"opnat".*did you mean "openat"`,
		"-e zz*":                `zz\*`,
		"-e %nets":              `%nets`,
		"--format=xml":          `xml`,
		"--color=sometimes":     `sometimes`,
		"--clock=sundial":       `sundial`,
		"-m lots":               `lots`,
		"--backlog=-1":          `backlog`,
		"--string-limit=999999": `string-limit`,
		"--user=no-such-user":   `no-such-user`,
		"--no-such-option":      `no-such-option`,
		"-o missing/out":        `missing/out.*no such file`,
	} {
		t.Run(options, func(t *testing.T) {
			begin(t, needAnyKernel).text(append(strings.Fields(options), "family", "mark", "label")...).refuses(message)
		})
	}
}

func TestNoSuchTarget(t *testing.T) {
	const id = "4194305" // above the largest pid_max
	for _, option := range []string{"-p", "-t"} {
		t.Run(option, func(t *testing.T) {
			begin(t).text(option, id).refuses(id, `(?i)no such|no process|no thread`)
		})
	}
}

func TestThreadIsNoProcess(t *testing.T) {
	s := begin(t)
	thread := s.target("signals", "sleep").says("ready")
	s.text("-p", thread).refuses(`-t ` + thread)
}

// Were these taken for "any process", the whole machine would be traced.
func TestMeaninglessTarget(t *testing.T) {
	for _, options := range []string{"-p=0", "-p=-1", "-p=", "-t=0", "-p=one", "-p=4294967297"} {
		t.Run(options, func(t *testing.T) {
			begin(t, needGuest).text(strings.Fields(options)...).refuses()
		})
	}
}

func TestNoTarget(t *testing.T) {
	s := begin(t, needGuest)
	s.matches(s.text().exits(125).stderr(), `^sysreel: .*-p`)
}

func TestNoPrivilege(t *testing.T) {
	for name, capabilities := range map[string][]uintptr{
		"none":              nil,
		"CAP_BPF alone":     {unix.CAP_BPF},
		"CAP_PERFMON alone": {unix.CAP_PERFMON},
	} {
		t.Run(name, func(t *testing.T) {
			begin(t).text("family", "mark", "label").asNobody(capabilities...).refuses(`sudo|root`, `CAP_BPF`, `CAP_PERFMON`)
		})
	}
}

func TestCapabilitiesSuffice(t *testing.T) {
	t.Run("command", func(t *testing.T) {
		sysreel := begin(t, needFastHooks).json("family", "tree").asNobody(unix.CAP_BPF, unix.CAP_PERFMON)
		sysreel.finish().fulfils(sysreel)
	})
	t.Run("attach", func(t *testing.T) {
		s := begin(t, needFastHooks)
		target := s.command("family", "steps", "label").asNobody().start()
		target.says("ready")
		target.reaches(asleep)
		sysreel := s.json("-p", target.id()).asNobody(unix.CAP_BPF, unix.CAP_PERFMON).attached().shows("type=unfinished name=read")
		target.step().exits(0)
		sysreel.finish().fulfils(target)
	})
}

const hideBTF = `mount -nt tmpfs tmpfs /sys/kernel/btf; exec "$@"`

// On a host, a kernel image in /boot could stand in for the hidden file.
func TestNoBTF(t *testing.T) {
	begin(t, needGuest).text("family", "mark", "label").withMounts(hideBTF).refuses(`CONFIG_DEBUG_INFO_BTF`)
}

func TestDiskFull(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.must(os.Mkdir(s.path("small"), 0o755))
	sysreel := s.text("-o", "small/out", "load", "storm", "1", "5000").withMounts(`mount -nt tmpfs -o size=4k tmpfs small; exec "$@"`)
	s.matches(sysreel.exits(125).stderr(), `^sysreel: .*small/out.*no space left`)
	sysreel.says("done")
}
