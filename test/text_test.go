package test

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// stamp is the start of a line: the time and the duration.
const stamp = `^ *\d+\.\d{3} \( *\d+\.\d{3} ms\): `

func TestLines(t *testing.T) {
	s := begin(t, needAnyKernel)
	out := s.text("arguments", "common").exits(0).stderr()
	const call = stamp + `arguments/\d+ `
	file := regexp.QuoteMeta(s.path("file"))
	s.matches(out,
		call+`openat\(dfd: CWD\S*, filename: "file", flags: WRONLY\|CREAT\|CLOEXEC, mode: \S+\) += 3<`+file+`>$`,
		call+`write\(fd: 3<`+file+`>, buf: "one\\ntwo", count: 7\) += 7$`,
		call+`openat\(.*filename: "missing", flags: RDONLY\) += -1 ENOENT \(No such file or directory\)$`,
		call+`nanosleep\(rqtp: \{ \.tv_sec: 0, \.tv_nsec: 1234 \}, rmtp: NULL\) += 0$`,
		call+`mmap\(addr: NULL, len: 12345, prot: READ\|WRITE, flags: PRIVATE\|ANONYMOUS, fd: -1, \w+: 0\) += 0x[0-9a-f]+$`,
		call+`syscall_999\(.*\) += -1 ENOSYS `,
		`^ *\d+\.\d{3} \( {9}\): arguments/\d+ exit_group\(error_code: 0\) += \?$`,
	)
	if strings.Contains(out, "\x1b") {
		t.Error("colour in a file")
	}
}

func TestStraceLines(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.text("--format=strace", "-o", "out", "arguments", "common").exits(0)
	s.matches(read(s.path("out")),
		`^\d+ +openat\(AT_FDCWD<\S+>, "missing", O_RDONLY\) += -1 ENOENT \(No such file or directory\)$`,
		`^\d+ +\+\+\+ exited with 0 \+\+\+$`,
	)
}

// times returns the first column of the lines that start a call.
func times(out string) (column []string) {
	for _, line := range lines(out) {
		if !strings.Contains(line, "[continued]") {
			column = append(column, strings.Fields(line)[0])
		}
	}
	return column
}

func (s *scene) numbers(texts []string) (numbers []float64) {
	s.Helper()
	for _, text := range texts {
		n, err := strconv.ParseFloat(text, 64)
		s.must(err)
		numbers = append(numbers, n)
	}
	return numbers
}

func TestLinesAreInTimeOrder(t *testing.T) {
	s := begin(t)
	calls := scaled(2000, 200)
	out := s.text("-e", "getppid", "load", "storm", "8", fmt.Sprint(calls)).exits(0).stderr()
	column := s.numbers(times(out))
	if len(column) < 8*calls || !slices.IsSorted(column) {
		t.Errorf("%d lines for %d calls; in order: %t", len(column), 8*calls, slices.IsSorted(column))
	}
}

// The command writes to the same pipe, and must never come between the parts of
// a line.
func TestLinesAreWrittenWhole(t *testing.T) {
	s := begin(t, needAnyKernel)
	sysreel := s.text("-e", "write", "sh", "-c", fmt.Sprintf(`i=0; while [ $i -lt %d ]; do echo chatter; i=$((i+1)); done`, scaled(20000, 1000)))
	r, w := s.pipe()
	sysreel.cmd.Stdout, sysreel.cmd.Stderr = w, w
	sysreel.start()
	whole := regexp.MustCompile(`^chatter$|^ *\d+\.\d{3} \(.*\): sh/\d+ .*(= 8|\.\.\.|\+\+\+)$`)
	for _, line := range lines(s.drain(r)) {
		if !whole.MatchString(line) {
			t.Fatalf("torn line %q", line)
		}
	}
	sysreel.exits(0)
}

// drain reads a pipe to its end.
func (s *scene) drain(r *os.File) string {
	s.Helper()
	s.must(r.SetReadDeadline(time.Now().Add(patience)))
	data, err := io.ReadAll(r)
	s.must(err)
	return string(data)
}

func TestClocks(t *testing.T) {
	// column traces two calls, and returns their times and when sysreel ran.
	column := func(s *scene, clock string) (column []string, from, to time.Time) {
		from = time.Now()
		sysreel := s.text("--clock="+clock, "-e", "chdir", "family", "steps", "first", "second").withEnv("TZ=UTC")
		out := sysreel.start().step().logs(`"first".*=`).step().exits(0).stderr()
		return times(out)[:2], from.Truncate(time.Microsecond), time.Now()
	}
	for _, clock := range []string{"relative", "delta"} {
		t.Run(clock, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			texts, from, to := column(s, clock)
			if ms := s.numbers(texts); ms[0] != 0 || ms[1] <= 0 || ms[1] > to.Sub(from).Seconds()*1e3 {
				t.Errorf("times %v in a run of %v", texts, to.Sub(from))
			}
		})
	}
	t.Run("unix", func(t *testing.T) {
		s := begin(t, needAnyKernel)
		texts, from, to := column(s, "unix")
		if all := s.numbers(texts); !slices.IsSorted([]float64{float64(from.UnixMicro()) / 1e6, all[0], all[1], float64(to.UnixMicro()) / 1e6}) {
			t.Errorf("times %v in a run from %v to %v", texts, from, to)
		}
	})
	t.Run("wall", func(t *testing.T) {
		s := begin(t, needAnyKernel)
		texts, from, to := column(s, "wall")
		const day = 24 * time.Hour
		for _, text := range texts {
			at, err := time.Parse("15:04:05.000000", text)
			s.must(err)
			if since := (at.Sub(at.Truncate(day)) - from.Sub(from.Truncate(day)) + day) % day; since > to.Sub(from) {
				t.Errorf("time %s in a run from %v to %v", text, from.UTC(), to.UTC())
			}
		}
	})
}

func TestColor(t *testing.T) {
	for _, c := range []struct {
		name, option, env string
		terminal, want    bool
	}{
		{"terminal", "--color=auto", "", true, true},
		{"terminal with NO_COLOR", "--color=auto", "NO_COLOR=1", true, false},
		{"terminal with never", "--color=never", "", true, false},
		{"terminal with JSON", "--format=json", "", true, false},
		{"pipe", "--color=auto", "", false, false},
		{"pipe with always", "--color=always", "NO_COLOR=1", false, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			open := s.pipe
			if c.terminal {
				open = s.terminal
			}
			r, w := open()
			sysreel := s.text(c.option, "-e", "chdir", "family", "mark", "label").withEnv(strings.Fields(c.env)...)
			sysreel.cmd.Stderr = w
			sysreel.exits(0)
			out, _ := io.ReadAll(r) // A terminal ends with EIO.
			s.matches(string(out), `chdir.*label`)
			if got := strings.Contains(string(out), "\x1b["); got != c.want {
				t.Errorf("colour: %t, want %t, in %q", got, c.want, out)
			}
		})
	}
}

func TestOutputFile(t *testing.T) {
	for _, c := range []struct {
		name, env string
		uid, gid  uint32
	}{
		{"root", "", 0, 0},
		{"sudo", "SUDO_UID=1234 SUDO_GID=5678", 1234, 5678},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			sysreel := s.text("-o", "out", "family", "mark", "label").withEnv(strings.Fields(c.env)...).under(`umask 0; exec "$@"`)
			if stderr := sysreel.exits(0).stderr(); stderr != "" {
				t.Errorf("on stderr: %s", stderr)
			}
			s.matches(read(s.path("out")), `chdir\(filename: "label"\)`)
			var file syscall.Stat_t
			s.must(syscall.Stat(s.path("out"), &file))
			if file.Mode&0o7777 != 0o600 || file.Uid != c.uid || file.Gid != c.gid {
				t.Errorf("mode %o, owner %d:%d; want 600 and %d:%d", file.Mode&0o7777, file.Uid, file.Gid, c.uid, c.gid)
			}
		})
	}
	t.Run("replaces a readable one", func(t *testing.T) {
		s := begin(t, needAnyKernel)
		s.must(os.WriteFile(s.path("out"), []byte(strings.Repeat("stale\n", 10000)), 0o644))
		s.text("-o", "out", "family", "mark", "label").exits(0)
		info, err := os.Stat(s.path("out"))
		s.must(err)
		if stale := strings.Contains(read(s.path("out")), "stale"); stale || info.Mode() != 0o600 {
			t.Errorf("mode %v; old text left: %t", info.Mode(), stale)
		}
	})
}
