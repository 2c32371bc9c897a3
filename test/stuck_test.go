package test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A diagnosis is the JSON of stuck.
type diagnosis struct {
	*scene
	Threads   []stuckThread
	Deadlocks []struct {
		TIDs    []int
		Certain bool
	}
	Notes []string
}

type stuckParty struct {
	PID, TID int
	Comm     any
}

type stuckThread struct {
	stuckParty
	Group   int
	Outside bool
	Call    struct{ Name string }
	Stack   []any
	Waits   []struct {
		Kind, Peer, Unknown string
		Holders             []stuckParty
		Omitted             int `json:"holders_omitted"`
	}
}

// jam runs stuck on a scenario of jams.c. They have a PID namespace to
// themselves, so the search for holders meets no other process.
func (s *scene) jam(program, scenario string, flags ...string) string {
	s.Helper()
	p := s.command(append([]string{program, scenario, "sysreel", "stuck", "--timeout=1m"}, flags...)...)
	p.cmd.SysProcAttr.Cloneflags, p.cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWPID, syscall.CLONE_NEWNS
	return p.exits(0).stdout()
}

func (s *scene) diagnose(program, scenario string) *diagnosis {
	s.Helper()
	d := &diagnosis{scene: s}
	// A scenario that is disturbed says so, which is not JSON.
	s.must(json.Unmarshal([]byte(s.jam(program, scenario, "--format=json")), d))
	if len(d.Notes) > 0 {
		s.Errorf("notes: %q", d.Notes)
	}
	return d
}

func (d *diagnosis) named(comm string) (threads []stuckThread) {
	d.Helper()
	if threads = slices.DeleteFunc(slices.Clone(d.Threads), func(t stuckThread) bool { return t.Comm != comm }); len(threads) == 0 {
		d.Fatalf("no thread %s in %+v", comm, d.Threads)
	}
	return threads
}

// waits checks, for each name, the kind of wait and then the names of the holders.
func (d *diagnosis) waits(want map[string]string) {
	d.Helper()
	for comm, wanted := range want {
		for _, t := range d.named(comm) {
			var got []string
			for _, w := range t.Waits {
				got = append(got, w.Kind)
				for _, h := range w.Holders {
					got = append(got, fmt.Sprint(h.Comm))
				}
				if w.Unknown != "" {
					got = append(got, "?")
				}
			}
			if strings.Join(got, " ") != wanted || t.Call.Name == "" || len(t.Stack) == 0 {
				d.Errorf("%s waits for %q, want %q with a call and a stack: %+v", comm, got, wanted, t)
			}
		}
	}
}

// deadlocks checks the names in each; a question mark follows one that is not certain.
func (d *diagnosis) deadlocks(want ...string) {
	d.Helper()
	var got []string
	for _, cycle := range d.Deadlocks {
		var names []string
		for _, t := range d.Threads {
			if slices.Contains(cycle.TIDs, t.TID) {
				names = append(names, fmt.Sprint(t.Comm))
			}
		}
		if slices.Sort(names); !cycle.Certain {
			names = append(names, "?")
		}
		got = append(got, strings.Join(names, " "))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		d.Errorf("deadlocks %q, want %q", got, want)
	}
}

func TestStuckFindsHoldersAndCycles(t *testing.T) {
	for program, needs := range map[string][]need{"jams": nil, "jams-i386": {needAMD64, needAnyKernel}} {
		t.Run(program, func(t *testing.T) {
			d := begin(t, needs...).diagnose(program, "all")
			d.waits(map[string]string{
				"flock-a": "flock flock-b", "flock-b": "flock flock-a",
				"posix-child": "posix_lock posix-parent", "posix-parent": "child posix-child",
				"pipe-child": "pipe pipe-parent", "pipe-parent": "child pipe-child",
				"left": "mutex right", "right": "mutex left", "queued": "mutex left", "joiner": "thread left",
				"unix-a": "unix unix-b", "unix-b": "unix unix-a",
				"tcp-client": "tcp tcp-server", "tcp-poller": "tcp tcp-server",
			})
			d.deadlocks("flock-a flock-b", "left right", "pipe-child pipe-parent", "posix-child posix-parent", "unix-a unix-b ?")
			if peer := d.named("tcp-client")[0].Waits[0].Peer; !strings.HasPrefix(peer, "127.0.0.1:") {
				t.Errorf("the TCP peer is %q", peer)
			}
			queued := d.named("queued")
			for _, other := range d.Threads {
				if together := other.Group == queued[0].Group; together != (other.Comm == "queued") || len(queued) != 3 {
					t.Errorf("the three that queue are not a group of their own: %+v", other)
				}
			}
		})
	}
}

func TestStuckFollowsACycleOutOfTheTree(t *testing.T) {
	d := begin(t).diagnose("jams", "strangers")
	d.deadlocks("asked stranger")
	if d.named("asked")[0].Outside || !d.named("stranger")[0].Outside {
		t.Errorf("only the stranger is outside: %+v", d.Threads)
	}
}

func TestStuckFindsALockInAThreadsOwnTable(t *testing.T) {
	begin(t, needAnyKernel).diagnose("jams", "unshared").waits(map[string]string{"asked": "flock holder"})
}

func TestStuckNamesSomeOfACrowdAndCountsThemAll(t *testing.T) {
	d := begin(t, needHost).diagnose("jams", "crowd")
	d.waits(map[string]string{"writer": "pipe parent", "parent": "child" + strings.Repeat(" writer", 64)})
	d.deadlocks("parent" + strings.Repeat(" writer", 70))
	if omitted := d.named("parent")[0].Waits[0].Omitted; omitted != 6 {
		t.Errorf("%d holders are omitted, want 6", omitted)
	}
}

func TestStuckDoubtsACycleThatAnotherThreadCouldEnd(t *testing.T) {
	begin(t, needAnyKernel).diagnose("jams", "threaded").deadlocks("asked stranger ?")
}

func TestStuckTranslatesTheIDsOfAContainer(t *testing.T) {
	d := begin(t, needAnyKernel).diagnose("jams", "nested")
	d.waits(map[string]string{"left": "mutex right", "right": "mutex left", "joiner": "thread left"})
	d.deadlocks("left right")
}

func TestStuckKnowsEachKindOfMutex(t *testing.T) {
	for _, kind := range []string{"shared", "robust", "inheriting"} {
		t.Run(kind, func(t *testing.T) {
			d := begin(t, needAnyKernel).diagnose("jams", kind)
			d.waits(map[string]string{"waiter": "mutex owner"})
			d.deadlocks("owner waiter")
		})
	}
}

func TestStuckAccusesNoInnocentWait(t *testing.T) {
	d := begin(t, needHost).diagnose("jams", "innocent") // the guests have sock_diag only as a module
	d.waits(map[string]string{
		"tokens": "pipe root tokens", "left": "mutex timed", "timed": "mutex left", "condition": "futex ?", "epoll": "unix root",
	})
	d.deadlocks()
}

func TestStuckText(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.matches(s.jam("jams", "all"),
		`^flock-a/\d+: sleeping.*\n  flock\(fd: \d+<.*/b>, cmd: EX\)\n  waits for an exclusive flock on /.*/b, held by flock-b/\d+\n {6}\S`,
		`^3 threads, queued/\d+, queued/\d+, queued/\d+ of process \d+: sleeping`,
		`^DEADLOCK: 2 threads wait for each other\n  pipe-parent/\d+ waits for its child pipe-child/\d+\n  pipe-child/\d+ waits for room in pipe:`,
		`waits for data from TCP 127.0.0.1:\d+->127.0.0.1:\d+, which has yet to be accepted by tcp-server/`)
}

func TestStuckShowsAStoppedHolder(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.matches(s.jam("jams", "stopped"), `held by holder/\d+$`, `^holder/\d+ \(outside the tree\): stopped\n( {6}.*jams\)\n){2}`, `^No deadlock`)
}

func TestStuckKeepsHostileNamesText(t *testing.T) {
	s := begin(t, needAnyKernel)
	text := s.jam("jams", "hostile")
	s.matches(text, `^DEADLOCK: a thread waits for itself\n  \\x1b\[31m\\n\\xff/\d+ waits for a shared flock on /.*/\\x1b\[2J\\n\\xff, held by \\x1b`)
	document := s.jam("jams", "hostile", "--format=json")
	s.matches(document, `"comm":\{"base64":"G1szMW0K/w=="\}`)
	if strings.Contains(text+document, "\x1b") || strings.Contains(text+document, "\xff") || !json.Valid([]byte(document)) {
		t.Errorf("raw bytes in %q", text+document)
	}
}

func TestStuckSaysWhenTimeRanOut(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.matches(s.jam("jams", "strangers", "--timeout=1ns"),
		`for whom is unknown: the search of descriptors ran out of time`, `^No deadlock found among 1 thread; for 1, whom`)
}

func TestStuckRefusesBadInput(t *testing.T) {
	s := begin(t, needAnyKernel)
	for args, want := range map[string]string{
		"": "which process", "nginx": `"nginx" is not a process id`, "99999999": "no such process: 99999999",
		"--format=xml 99999999": "want text or json", "--max-stack=-1 99999999": "want 0 to",
	} {
		s.matches(s.command(append([]string{"sysreel", "stuck"}, strings.Fields(args)...)...).exits(125).stderr(), want)
	}
}
