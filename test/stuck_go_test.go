package test

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sysreel/test/internal/build"
)

type goFrame struct {
	Symbol, File string
	Line         int
}

// A goReport is the JSON of stuck, as far as it concerns goroutines and running threads.
type goReport struct {
	Threads []struct {
		PID, TID int
		Comm     string
		Outside  bool
		Stack    []goFrame
		StackCut bool `json:"stack_cut"`
		Samples  []struct {
			Count int
			Stack []goFrame
		}
	}
	Groups []struct {
		State      string
		Stack      []goFrame
		Creator    goFrame `json:"created_by"`
		Goroutines []struct {
			ID    int
			Waits []struct {
				Kind, Object, Peer string
				Holders            []stuckParty
			}
		}
	} `json:"goroutine_groups"`
	Notes []string
}

// buildGo builds a program of testdata. The variable GO_UNDER_TEST may name another release's go command.
func (s *scene) buildGo(name string, cgo bool, flags ...string) string {
	s.Helper()
	tool := "go"
	if other := os.Getenv("GO_UNDER_TEST"); other != "" {
		tool = other
	}
	// The source is copied out of the module, which older releases would refuse.
	source, err := os.ReadFile("testdata/" + name + "/main.go")
	s.must(err)
	s.must(os.WriteFile(s.path("main.go"), source, 0o644))
	cmd := exec.Command(tool, slices.Concat([]string{"build", "-o", name}, flags, []string{"main.go"})...)
	if cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "CGO_ENABLED=0"); cgo {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1")
	}
	_, err = build.Output(cmd)
	s.must(err)
	return s.path(name)
}

// alone starts a program as process 1 of a PID namespace, so that stuck meets no other process.
func (s *scene) alone(argv ...string) *process {
	p := s.command(slices.Concat([]string{"sh", "-c", `mount -t proc proc /proc && exec "$@"`, "sh"}, argv)...)
	p.cmd.SysProcAttr.Cloneflags, p.cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWPID, syscall.CLONE_NEWNS
	return p.start()
}

// stuckBeside runs stuck in the namespaces of a program that is alone.
func (s *scene) stuckBeside(p *process, args ...string) *process {
	return s.command(slices.Concat([]string{"nsenter", "-t", p.id(), "-p", "-m", "sysreel", "stuck", "--timeout=1m"}, args)...)
}

func (s *scene) goReport(p *process, args ...string) (r goReport) {
	s.Helper()
	s.must(json.Unmarshal([]byte(s.stuckBeside(p, append(args, "--format=json")...).exits(0).stdout()), &r))
	return r
}

// parseDump returns the state, the frames and the creator of each goroutine in the runtime's dump but the first.
func parseDump(dump string) map[string][]string {
	heading := regexp.MustCompile(`^goroutine (\d+) \[([^,\]]+)`)
	call := regexp.MustCompile(`(?m)^(?:created by (\S+).*|(.+)\(.*\))\n\t(\S+)`)
	all := map[string][]string{}
	for paragraph := range strings.SplitSeq(dump, "\n\n") {
		if m := heading.FindStringSubmatch(paragraph); m != nil && m[1] != "1" {
			all[m[1]] = []string{m[2]}
			for _, c := range call.FindAllStringSubmatch(paragraph, -1) {
				if c[2] == "panic" {
					c[2] = "runtime.gopanic"
				}
				all[m[1]] = append(all[m[1]], c[1]+c[2]+" "+c[3])
			}
		}
	}
	return all
}

// settledDump asks gojam for dumps until all its goroutines are parked.
func settledDump(p *process) (dump string) {
	for round := 1; dump == "" || strings.Contains(dump, "[runnable") || strings.Count(dump, "[running") > 1; round++ {
		p.step().until("a dump", func() bool { return strings.Count(p.stdout(), "end of dump") == round })
		dump = p.stdout()[strings.LastIndex(p.stdout(), "goroutine 1 ["):]
	}
	return dump
}

func TestStuckListsGoroutinesAsTheRuntimeDoes(t *testing.T) {
	for name, flags := range map[string][]string{"plain": nil, "stripped": {"-ldflags=-s -w"}} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, needHost)
			p := s.alone(s.buildGo("gojam", false, flags...), "50")
			addresses := strings.Fields(p.says("ready"))
			want := parseDump(settledDump(p))

			r, got, waits := s.goReport(p, "1"), map[string][]string{}, map[string]string{}
			for _, group := range r.Groups {
				for _, g := range group.Goroutines {
					if g.ID == 1 {
						continue
					}
					described := []string{group.State}
					for _, f := range append(group.Stack, group.Creator) {
						described = append(described, fmt.Sprintf("%s %s:%d", f.Symbol, f.File, f.Line))
					}
					got[fmt.Sprint(g.ID)] = described
					var objects []string
					for _, w := range g.Waits {
						if strings.HasPrefix(w.Object, "0x") {
							w.Peer = w.Object
						}
						objects = append(objects, strings.TrimSpace(w.Kind+" "+w.Peer+strings.Repeat(" held", len(w.Holders))))
					}
					slices.Sort(objects)
					waits[fmt.Sprint(len(group.Goroutines), " ", group.Stack[len(group.Stack)-1].Symbol)] = strings.Join(objects, ", ")
				}
			}
			if diff := cmp.Diff(want, got); diff != "" || len(want) != 61 || len(r.Notes) > 0 {
				t.Errorf("%d goroutines, notes %q (-runtime +stuck):\n%s", len(want), r.Notes, diff)
			}
			jobs, full := "channel "+addresses[3], "channel "+addresses[4]
			if diff := cmp.Diff(map[string]string{
				"50 main.locker": "mutex " + addresses[0], "1 main.reader": "rwmutex " + addresses[1], "1 main.joiner": "waitgroup " + addresses[2],
				"1 main.receiver": jobs, "1 main.sender": full, "1 main.chooser": min(jobs, full) + ", " + max(jobs, full),
				"1 main.panicker": jobs, "1 main.deep": jobs, "1 main.sleeper": "",
				"1 main.client": "tcp " + addresses[5] + " held", "1 main.acceptor": "connection", "1 main.blocker": "pipe  held",
			}, waits); diff != "" {
				t.Errorf("waits (-want +got):\n%s", diff)
			}
			variable := map[string]string{"plain": ` \(main.mutex\)`}[name]
			s.matches(s.stuckBeside(p, "1").exits(0).stdout(),
				`^50 goroutines, .*, 42 more: .*\n  50 wait for the sync.Mutex at `+addresses[0]+variable+`$`,
				`^  waits for the channel at \S+ \(chan int, 1 of 1 queued\)\n {6}main.sender \(go\) \S*main.go:\d+\n    created by main.main`)
		})
	}
}

func TestStuckNotesAnUnknownGoVersion(t *testing.T) {
	s := begin(t, needHost)
	program := s.buildGo("gojam", false, "-ldflags=-s -w")
	data, err := os.ReadFile(program)
	s.must(err)
	file, err := elf.NewFile(bytes.NewReader(data))
	s.must(err)
	info := data[file.Section(".go.buildinfo").Offset:]
	copy(info[bytes.Index(info, []byte("go1.")):], "go1.99")
	s.must(os.WriteFile(s.path("future"), data, 0o755))
	// Another test may fork while the file is open for writing, so a copy is what is run.
	s.command("cp", "future", "later").exits(0)
	p := s.alone(s.path("later"), "1")
	p.says("ready")
	r := s.goReport(p, "1")
	if len(r.Groups) > 0 || len(r.Notes) != 1 || !strings.Contains(r.Notes[0], "built by go1.99") {
		t.Errorf("%d groups of goroutines, and notes %q", len(r.Groups), r.Notes)
	}
	s.matches(fmt.Sprint(r.Threads), `runtime\.`)
}

// The goroutines of this program never rest, and their stacks grow and move.
func TestStuckShowsOnlyRealStacksOfBusyGoroutines(t *testing.T) {
	s := begin(t, needHost)
	p := s.alone(s.buildGo("gochurn", false))
	p.says("ready")
	possible := regexp.MustCompile(`^((main\.a )*|(main\.b )*)$`)
	seen := 0
	for range 3 {
		for _, group := range s.goReport(p, "--max-stack=100", "1").Groups {
			names := ""
			for _, f := range group.Stack {
				if f.Symbol == "main.a" || f.Symbol == "main.b" {
					names += f.Symbol + " "
					seen++
				}
			}
			if !possible.MatchString(names) {
				t.Errorf("a stack that never was: %+v", group.Stack)
			}
		}
	}
	if seen == 0 {
		t.Error("no stack was read")
	}
}
