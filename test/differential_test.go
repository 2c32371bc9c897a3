package test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// A comparison runs one program under strace and under sysreel.
type comparison struct {
	argv   []string
	setup  string // a script that fills the working directory
	status int
	// timed matches the calls whose number depends on timing, which are left out.
	timed *regexp.Regexp
	// unlike, if not nil, matches the only lines of strace's that may differ.
	unlike *regexp.Regexp
	// short says that the program makes too few calls for a percentage. Only unlike judges it.
	short bool
}

// run gives the program a fresh directory at the same path each time, and turns
// off address randomization: addresses are then compared like any other value,
// and an allocator makes the same calls.
func (s *scene) run(c comparison, tracer ...string) {
	s.Helper()
	const script = "rm -rf work; mkdir work; cd work\n%s\nexec setarch -R \"$@\" >$HOME/output 2>&1"
	s.command(append(tracer, c.argv...)...).under(fmt.Sprintf(script, c.setup)).withEnv(
		"LC_ALL=C", "TZ=UTC", "PYTHONHASHSEED=0", "PYTHONDONTWRITEBYTECODE=1", "GIT_CONFIG_NOSYSTEM=1", "GIT_OPTIONAL_LOCKS=0",
	).exits(c.status)
}

// compare requires the same calls in the same order in each thread, and that
// 95% of the lines are identical.
func (s *scene) compare(c comparison) {
	s.Helper()
	s.run(c, "env") // to fill whatever the program caches
	var threads [2][][]string
	var traces [2]transcript
	for i, tracer := range [][]string{
		{"/usr/bin/strace", "-f", "-y", "-o", s.path("trace")},
		{"sysreel", "trace", "--format=strace", "--strict", "-o", s.path("trace"), "--"},
	} {
		s.run(c, tracer...)
		traces[i] = s.transcribe(read(s.path("trace")))
		s.must(os.Remove(s.path("trace")))
	}
	for i, t := range traces {
		threads[i] = t.normalized(c.timed, traces[:])
	}
	want, got := threads[0], threads[1]
	if len(want) != len(got) {
		s.Fatalf("strace shows %d threads, sysreel %d", len(want), len(got))
	}

	same, total := 0, 0
	for n := range want {
		for i := range max(len(want[n]), len(got[n])) {
			a, b := lineAt(want[n], i), lineAt(got[n], i)
			if subject(a) != subject(b) {
				s.Fatalf("thread %d parts at line %d:\nstrace:  %s\nsysreel: %s", n, i+1, a, b)
			}
			if total++; a == b {
				same++
			} else if c.unlike != nil && !c.unlike.MatchString(a) {
				s.Errorf("\nstrace:  %s\nsysreel: %s", a, b)
			} else {
				s.Logf("\nstrace:  %s\nsysreel: %s", a, b)
			}
		}
	}
	s.Logf("%d of %d lines identical (%.1f%%)", same, total, 100*float64(same)/float64(total))
	if !c.short && 100*same < 95*total {
		s.Error("want at least 95%")
	}
}

func lineAt(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return "(no more lines)"
}

// subject returns the name of a line's call or signal, or how its thread ended.
func subject(line string) string { return line[:strings.IndexAny(line+"(", "({")] }

// documented matches the differences that docs/decoding.md lists.
var documented = regexp.MustCompile(`^getsockname\(.*AF_PACKET, sa_data=`)

func TestFamiliesAgainstStrace(t *testing.T) {
	suffixes := []string{""}
	if runtime.GOARCH == "amd64" {
		suffixes = append(suffixes, "-i386")
	}
	for program, scenarios := range map[string]string{
		"oracle":    "files memory process children signals time poll",
		"oracle_io": "network ipc ioctl seccomp",
	} {
		for scenario := range strings.FieldsSeq(scenarios) {
			for _, suffix := range suffixes {
				t.Run(scenario+suffix, func(t *testing.T) {
					c := comparison{argv: []string{program + suffix, scenario}, unlike: documented}
					if scenario == "signals" {
						c.status = 11 // its handler of SIGSEGV is _exit
					}
					begin(t, needHost).compare(c)
				})
			}
		}
	}
}

// tree makes files whose times are fixed, and so long past that git trusts them.
const tree = `mkdir -p tree/sub; cd tree
for n in 1 2 3 4 5 6 7 8; do seq ${n}000 >file$n; echo $n >sub/file$n; done
ln -s file1 link
find . -exec touch -hd @1700000000 {} +
`

func TestProgramsAgainstStrace(t *testing.T) {
	for name, c := range map[string]comparison{
		"ls":  {argv: []string{"/bin/ls", "-l"}, setup: tree},
		"tar": {argv: []string{"/bin/tar", "--sort=name", "-cf", "../tree.tar", "."}, setup: tree},
		"git": {argv: []string{"/usr/bin/git", "status"}, setup: tree + `
			git() { GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000' /usr/bin/git "$@"; }
			git init -qb main; git add .; git -c user.name=test -c user.email=test -c maintenance.auto=false commit -qm first
			echo changed >file2; echo new >untracked`},
		"python3": {argv: []string{"/usr/bin/python3", "-c", `import json, os; print(json.dumps(sorted(os.listdir())))`}, setup: tree},
	} {
		t.Run(name, func(t *testing.T) { begin(t, needHost).compare(c) })
	}
	t.Run("curl", func(t *testing.T) {
		s := begin(t, needHost)
		s.compare(comparison{
			argv: []string{"/usr/bin/curl", "-qsS", "http://" + s.serve() + "/"},
			// Each turn of its loop polls, and ignores SIGPIPE for a while.
			timed: regexp.MustCompile(`^(p?poll\(|rt_sigaction\(SIGPIPE,)`),
		})
	})
}

// serve answers HTTP requests on a loopback address, each in one segment.
func (s *scene) serve() (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n")
			}
			conn.Close()
		}
	}()
	return listener.Addr().String()
}
