package test

import (
	"encoding/base64"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"
)

// verifyEach has a subtest for each scenario of a program, and on amd64 another
// for its i386 build. What i386 calls need of each kernel is in compat_test.go.
func verifyEach(t *testing.T, program, scenarios string, options ...string) {
	t.Parallel()
	for scenario := range strings.FieldsSeq(scenarios) {
		t.Run(scenario, func(t *testing.T) {
			begin(t).verify(append(options, program, scenario)...)
		})
		if runtime.GOARCH == "amd64" {
			t.Run(scenario+"-i386", func(t *testing.T) {
				begin(t, needAnyKernel).verify(append(options, program+"-i386", scenario)...)
			})
		}
	}
}

func TestArguments(t *testing.T) {
	verifyEach(t, "arguments", "common layouts untouched seccomp trapped")
}

func TestJSONCall(t *testing.T) {
	s := begin(t, needAnyKernel)
	from := int(time.Now().UnixNano())
	tr := s.verify("arguments", "common")
	to := int(time.Now().UnixNano())
	call := tr.one("nanosleep comm=arguments !abi !errno")
	if entry, duration := call.number("time_ns"), call.number("duration_ns"); entry < from || duration < 1234 || entry+duration > to {
		t.Errorf("in a run from %d to %d: %s", from, to, call.line)
	}
	tr.has(1, "exit_group ret=null duration_ns=null")
}

func TestUnreadableMemory(t *testing.T) {
	s := begin(t)
	// A string that runs into an unmapped page must not pass for a whole one.
	s.verify("arguments", "edges").has(1, "unlinkat errno=EFAULT").has(0, "unlinkat args.pathname=unended").has(0, `unlinkat args.pathname=""`)
}

func TestMemoryThatTheCallOverwroteIsNotItsInput(t *testing.T) {
	begin(t).verify("arguments", "overwritten")
}

func TestUnreadableMemoryInText(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.matches(s.text("-e", "chdir", "arguments", "edges").exits(0).stderr(),
		`chdir\(filename: [^"]*0x1230[^"]*\) += -1 EFAULT`, `chdir\(filename: NULL\)`, `chdir\(filename: ""\)`)
}

func TestStringLimit(t *testing.T) {
	for _, c := range []struct {
		option      string
		size, shown int
	}{
		{"", 128, 128},
		{"", 4095, 128},
		{"--string-limit=5", 300, 5},
		{"--string-limit=65536", 65536, 65536},
	} {
		t.Run(fmt.Sprint(c.shown, " of ", c.size), func(t *testing.T) {
			tr := begin(t).json(append(strings.Fields(c.option), "arguments", "long", fmt.Sprint(c.size))...).finish()
			if shown := strings.Repeat("a", c.shown); c.shown == c.size {
				tr.has(1, "pwrite64 args.buf="+shown)
			} else {
				tr.has(1, "pwrite64 args.buf.cut=true args.buf.text="+shown)
				tr.has(1, marked(strings.Repeat("a", c.size))) // A path is always whole.
			}
		})
	}
}

func TestHugeArgv(t *testing.T) {
	s := begin(t)
	tr := s.json("-e", "execve", "arguments", "huge_argv").finish()
	tr.has(1, `execve ret=0 args.argv.cut=true args.argv.total=5000 args.argv.items.3="" args.argv.items.4=after args.argv.items.5.cut=true`)
}

func TestEnvironmentIsShownOnlyOnRequest(t *testing.T) {
	s := begin(t)
	const secret = "TOKEN=hunter2"
	sysreel := s.json("-e", "execve", "arguments", "nothing").withEnv(secret)
	if call := sysreel.finish().one(fmt.Sprint("execve args.envp.count=", len(sysreel.cmd.Environ()))); strings.Contains(call.line, secret) {
		t.Errorf("without --env: %s", call.line)
	}
	s.json("--env", "-e", "execve", "arguments", "nothing").withEnv(secret).finish().has(1, `execve args.envp~"`+secret+`"`)
}

func TestHostileNames(t *testing.T) {
	const name = "a\x1b[2J\n\xffz"
	encode := func(text string) string { return `"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"` }
	t.Run("json", func(t *testing.T) {
		s := begin(t, needAnyKernel)
		tr := s.json("arguments", "hostile").finish()
		tr.has(1, "openat comm_base64="+encode(name)+" args.filename.base64="+encode(name))
		tr.has(1, "read fds.3.path.base64="+encode(s.path(name)))
	})
	for _, format := range []string{"text", "strace"} {
		t.Run(format, func(t *testing.T) {
			out := begin(t, needAnyKernel).text("--format="+format, "-e", "openat,read,pwrite64", "arguments", "hostile").exits(0).stderr()
			if len(lines(out)) < 3 {
				t.Error("calls are missing")
			}
			for _, line := range lines(out) {
				if !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) || strings.Count(line, "[2J") != strings.Count(line, `[2J\n`) {
					t.Errorf("not escaped: %q", line)
				}
			}
		})
	}
}
