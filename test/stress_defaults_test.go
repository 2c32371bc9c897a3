package test

import (
	"fmt"
	"os"
	"testing"
)

// At the short sizes, the default rings must hold the whole load even if the reader
// never runs, so that a busy machine cannot make these tests fail. At the full
// sizes the reader has to keep up.

// losesNothing traces a scenario of crowd with default settings but for the
// options, and checks that every call of that name is shown.
func (s *scene) losesNothing(calls int, name string, options []string, scenario ...any) {
	s.Helper()
	args := append(options, "--strict", "-o", "out", "-e", name, "crowd")
	for _, word := range scenario {
		args = append(args, fmt.Sprint(word))
	}
	s.text(args...).start().step().exits(0)
	out, err := os.Open(s.path("out"))
	s.must(err)
	defer out.Close()
	if c := s.adds(countCalls(out, name), calls); c.lost > 0 {
		s.Errorf("default settings lost events\n%s", c.remarks)
	}
}

// busyTurns keeps a thread busy for some microseconds between two calls.
var busyTurns = scaled(5000, 100)

func TestStressRunnableThreads(t *testing.T) {
	for _, threads := range []int{200, 2000} {
		t.Run(fmt.Sprint(threads), func(t *testing.T) {
			calls := sized(scaled(20e3, 4e3), 2e6)
			beginStress(t).losesNothing(calls, "pread64", nil, "threads", threads, calls/threads, busyTurns)
		})
	}
}

func TestStressStacksOfBusyThreads(t *testing.T) {
	const threads = 16
	each := sized(25, 10000)
	beginStress(t).losesNothing(threads*each, "pread64", []string{"-k"}, "threads", threads, each, busyTurns)
}

func TestStressLongBuffers(t *testing.T) {
	const size = 64 << 10
	calls := sized(scaled(96, 32), 16<<10)
	beginStress(t).losesNothing(calls, "pwrite64", []string{fmt.Sprint("--string-limit=", size)}, "disk", calls, size)
}

func TestCommandKeepsItsPriority(t *testing.T) {
	for name, setUp := range map[string]string{"plain": "", "niced": "renice -n 7 -p $$ >/dev/null;"} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			scheduling := func(p *process) string {
				return p.under(setUp + `exec "$@"`).start().step().exits(0).says("scheduling")
			}
			want := scheduling(s.command("crowd", "priority"))
			for _, tracer := range []func(...string) *process{s.json, s.reel} {
				if got := scheduling(tracer("crowd", "priority")); got != want {
					t.Errorf("%s; untraced, %s", got, want)
				}
			}
		})
	}
}
