package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// leastWait is below the time for which waits.c lets each of its waits last.
const leastWait = 20e6

// items returns the elements of an array in an object, as a trace of their own.
func (t *trace) items(o object, path string) *trace {
	v, _ := o.get(path)
	list, _ := v.([]any)
	items := &trace{scene: t.scene}
	for _, item := range list {
		items.objects = append(items.objects, object{fmt.Sprint(item), item})
	}
	return items
}

// accounts returns the digests of a trace that lost nothing, having checked that each thread's time adds up.
func (p *process) accounts() *trace {
	p.Helper()
	return p.digests(0).addsUp()
}

func (t *trace) addsUp() *trace {
	t.Helper()
	for _, o := range t.all("type=time") {
		if o.number("wall_ns") != o.number("running_ns")+o.number("runnable_ns")+t.items(o, "blocked").sum("", "total_ns") {
			t.Errorf("does not add up: %s", o.line)
		}
	}
	return t
}

func TestTimeByCause(t *testing.T) {
	check := func(p, digester *process) {
		digests := digester.accounts()
		waits := digests.items(digests.one("type=time tid="+p.says("pid")), "blocked")
		for _, line := range lines(p.stdout()) {
			switch verb, terms, _ := strings.Cut(line, " "); verb {
			case "expect":
				// A busy Linux 6.1 leaves packets to ksoftirqd, and then no task has done the waking.
				if call, _, _ := strings.Cut(terms, " wakers"); inGuest && strings.Contains(terms, "TCP") && waits.one(call).number("interrupt_ns") > 0 {
					terms = call
				}
				if wait := waits.one(terms); wait.number("total_ns") < leastWait ||
					strings.Contains(terms, "UDP") && wait.number("timed_out_ns") != wait.number("total_ns") {
					p.Errorf("for %s: %s", terms, wait.line)
				}
			case "peer":
				if peer := digests.one(`type=peer address="` + terms + `"`); peer.number("total_ns") < leastWait {
					p.Errorf("the peer is not charged with the wait: %s", peer.line)
				}
			}
		}
		if n := strings.Count(p.stdout(), "expect "); n != 9 {
			p.Errorf("%d rows were expected", n)
		}
	}
	t.Run("live", func(t *testing.T) {
		p := begin(t).json("--digest=time,net", "waits", "causes")
		check(p, p)
	})
	t.Run("on i386, replayed", func(t *testing.T) {
		s := begin(t, needAnyKernel, needAMD64)
		check(s.text("record", "-o", "reel", "waits-i386", "causes").exits(0), s.json("-i", "reel", "--digest=all"))
		s.matches(s.text("-i", "reel", "--digest=time").exits(0).stderr(),
			`% +futex +0x\w+ +woken by waits-i386/\d+\n`, `% +ppoll +UDP 127.0.0.1:\d+ +timed out\n`, `% +running\n`, `% +stopped +woken by`)
	})
}

// The oracles are the kernel's count of CPU time, and the length of the process's life.
func TestTimeAgreesWithTheKernel(t *testing.T) {
	s := begin(t, needHost)
	p := s.json("--digest=time,exec", "waits", "compute", "200")
	digests := p.accounts()
	account, life := digests.one("type=time"), digests.one("type=process").number("duration_ns")
	ran, _ := strconv.Atoi(p.says("ran"))
	// The kernel's count has the time before the execve's end, and may lack that of interrupts and of the hypervisor.
	if running := account.number("running_ns"); running < ran*9/10 || account.number("wall_ns") > life {
		t.Errorf("it ran for %d ns of %d, but: %s", ran, life, account.line)
	}
}

func TestTimeOfStarvedProcesses(t *testing.T) {
	digests := begin(t, needAnyKernel).json("--digest=time", "waits", "starve").accounts().has(4, "type=time")
	// However the three take turns, they wait for at least 0, 100 and 200 ms, less the time between their starts.
	if running, runnable := digests.sum("type=time", "running_ns"), digests.sum("type=time", "runnable_ns"); running < 290e6 || runnable < 150e6 {
		t.Errorf("running for %d ns and runnable for %d", running, runnable)
	}
}

func TestTimeOfAnAttachedPool(t *testing.T) {
	s := begin(t)
	pool := s.target("waits", "pool")
	began := time.Now()
	sysreel := s.json("--digest=time", "--call-graph=fp", "-p", pool.id()).attached()
	attached := time.Now()
	pool.step().says("served")
	pool.reaches(asleep)
	least := time.Since(attached)
	digests := sysreel.signal(syscall.SIGINT).accounts().has(5, "type=time").has(0, "type=critical_path")
	digests.has(4, "type=time idle=true group=1 running_ns=0 blocked.0.call=futex blocked.0.wakers=[]")
	for _, o := range digests.all("type=time") {
		if wall := time.Duration(o.number("wall_ns")); wall < least || wall > time.Since(began) || o.text("blocked.0.stack.0.symbol") == "" {
			t.Errorf("traced for %v to %v, but: %s", least, time.Since(began), o.line)
		}
	}
	reads := digests.items(digests.one("type=time group=0 tid="+pool.id()), "blocked")
	reads.has(1, fmt.Sprintf("call=read refers_to.type=pipe wakers.0.pid=%d", os.Getpid()))
	if reads.sum("call=read", "unfinished_ns") == 0 {
		t.Error("the last read is missing")
	}
}

func TestTimeOfManySwitches(t *testing.T) {
	const rounds = 2000
	// play traces a ping-pong, during which the tracer may be stopped.
	play := func(s *scene, stop bool, options ...string) (*process, *trace) {
		players := s.target("waits", "pingpong", fmt.Sprint(rounds))
		sysreel := s.json(append(options, "--digest=time", "--strict", "-p", players.id())...).attached()
		if stop {
			sysreel.signal(syscall.SIGSTOP).reaches(stopped)
		}
		players.step().says("done")
		players.reaches(asleep)
		sysreel.signal(syscall.SIGCONT).signal(syscall.SIGINT).status()
		return sysreel, sysreel.trace().addsUp()
	}
	t.Run("none is lost", func(t *testing.T) {
		sysreel, digests := play(begin(t, needAnyKernel), false)
		sysreel.digests(0).has(2, "type=time")
		// In each round at least one of the two sleeps, unless it is preempted.
		waits := 0
		for _, o := range digests.all("type=time") {
			waits += digests.items(o, "blocked").has(0, "cause=unexplained").sum("call=read", "count")
		}
		if waits < rounds/2 || waits > 2*rounds+3 {
			t.Errorf("%d waits", waits)
		}
	})
	t.Run("loss has a row", func(t *testing.T) {
		sysreel, digests := play(begin(t, needAnyKernel), true, "-k", "-m", "64K")
		sysreel.exits(125)
		unexplained := 0
		for _, o := range digests.has(1, "type=digest lossy=true").all("type=time") {
			unexplained += digests.items(o, "blocked").sum("cause=unexplained", "total_ns")
		}
		if unexplained == 0 {
			t.Error("no time is unexplained")
		}
	})
}

func TestCriticalPath(t *testing.T) {
	check := func(digests *trace) {
		digests.inOrder("type=critical_path argv.1=build", "type=critical_path argv.2=compile", "type=critical_path argv.2=link")
		command := digests.one("type=critical_path argv.1=build")
		wall := digests.one(fmt.Sprint("type=time tid=", command.number("tid"))).number("wall_ns")
		if path := digests.sum("type=critical_path", "total_ns"); path < wall*99/100 || path > wall*101/100 {
			digests.Errorf("the path takes %d ns, and the command %d", path, wall)
		}
		if digests.sum("type=critical_path argv.2=quick", "blocked_ns") > leastWait || digests.sum("type=critical_path argv.2=link", "blocked_ns") < 2*leastWait {
			digests.Errorf("the wrong jobs decide:%s", digests.nearest("type=critical_path"))
		}
	}
	t.Run("live", func(t *testing.T) { check(begin(t, needAnyKernel).json("--digest=time", "waits", "build").accounts()) })
	t.Run("replayed", func(t *testing.T) {
		s := begin(t, needAnyKernel)
		s.text("record", "-o", "reel", "waits", "build").exits(0)
		check(s.json("-i", "reel", "--digest=time").accounts())
		s.matches(s.text("-i", "reel", "--digest=time").exits(0).stderr(), `Critical path: .*\n\n.*\n.* waits build(?s:.*) waits job link \d+`)

		// The command is alive throughout this stretch, so its account has exactly that length.
		exec := s.json("-i", "reel", "-e", "execve").exits(0).trace().one("execve args.argv.1=build")
		delay := fmt.Sprint(exec.number("duration_ns")/1e6 + 10)
		cut := s.json("-i", "reel", "--digest=time", "-D", delay, "--timeout", "50ms").accounts().all("type=time")
		if !slices.ContainsFunc(cut, pattern("wall_ns=50000000")) || slices.ContainsFunc(cut, func(o object) bool { return o.number("wall_ns") > 50e6 }) {
			t.Errorf("cut to 50 ms: %v", cut)
		}
	})
}

func TestTimeOfARecordingWithoutIt(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.text("record", "-o", "narrow", "-e", "nanosleep,openat", "waits", "job", "quick").exits(0)
	s.json("-i", "narrow", "--digest=all").digests(0).has(0, "type=time")
	s.text("-i", "narrow", "--digest=time").exits(125).logs("has no events of the scheduler.* add --sched")
	s.text("record", "-o", "timed", "-e", "openat", "--sched", "waits", "job", "quick").exits(0)
	digests := s.json("-i", "timed", "--digest=time").accounts()
	digests.items(digests.one("type=time"), "blocked").has(1, "call=nanosleep")
}

func TestWallClockProfileAndTimeline(t *testing.T) {
	s := begin(t, needHost)
	s.text("record", "-k", "-o", "reel", "waits", "profile").exits(0)
	digests := s.json("-i", "reel", "--digest=time").accounts()
	folded := s.reported("trace -i reel --digest=time --format=folded -o -")
	weight := func(expr string) (sum int) {
		for _, n := range s.foldedWeights(folded, expr) {
			sum += n
		}
		return sum
	}
	if wall := digests.sum("type=time", "wall_ns"); weight(`.*`) != wall || weight(`get_cached;.*futex 0x\w+$`) < leastWait || weight(`;burn;(.*;)?running$`) < 75e6 {
		t.Errorf("of %d ns:\n%s", wall, folded)
	}
	s.matches(s.text("-i", "reel", "--digest=time").exits(0).stderr(), `% +futex +0x\w+ +woken by waits/\d+ +get_cached`, `% +running\n +\S+ ms  in burn\n`)
	s.matches(s.text("--digest=time", "--format=folded", "-o", "-", "waits", "profile").exits(0).stdout(), `get_cached;.*futex 0x\w+ \d+$`)

	s.text("-i", "reel", "--digest=time", "--format=perfetto", "-o", "out").exits(0)
	got := s.perfettoQueries(s.path("out"),
		`select sum(dur) || '' from slice where category = 'state'`,
		`select distinct a.name || ', ' || b.name from flow join slice a on a.id = slice_out join slice b on b.id = slice_in where b.name != 'running'`)
	if want := fmt.Sprint(digests.sum("type=time", "wall_ns")); got[0][0] != want || !slices.Equal(got[1], []string{"wakes, waiting for a CPU"}) {
		t.Errorf("Perfetto has %q, of %s ns", got, want)
	}
}

func TestTimeOfAThrottledCgroup(t *testing.T) {
	s := beginWide(t)
	s.must(os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte("+cpu"), 0))
	enter := s.cgroup("timed")
	set := func(file, text string) { s.must(os.WriteFile("/sys/fs/cgroup/timed/"+file, []byte(text), 0)) }
	set("cpu.max", "20000 100000")
	sysreel := s.json("--digest=time", "-G", "timed").attached()
	s.command("waits", "job", "outside").exits(0)
	limited := s.command("sh", "-ec", enter+"exec waits compute 150").exits(0)
	set("cpu.max", "max")
	pool := s.target("sh", "-ec", enter+"exec waits pool")
	set("cgroup.freeze", "1")
	s.await("the freeze", func() bool { return strings.Contains(read("/sys/fs/cgroup/timed/cgroup.events"), "frozen 1") })
	pool.reaches(asleep)
	set("cgroup.freeze", "0")

	digests := sysreel.signal(syscall.SIGINT).accounts().has(6, "type=time")
	digests.items(digests.one("type=time tid="+pool.id()), "blocked").has(1, "cause=frozen")
	throttled := digests.one(fmt.Sprint("type=time tid=", limited.pid()))
	if digests.items(throttled, "blocked").sum("cause=throttled", "total_ns") < throttled.number("running_ns")/2 {
		t.Errorf("with a fifth of a CPU: %s", throttled.line)
	}
}

// A request to a Python service waits for a lock, a query and a name server that does not answer.
func TestTimeOfAPythonService(t *testing.T) {
	s := begin(t, needHost)
	_, _, port := s.postgres()
	app, err := filepath.Abs("testdata/slow_service.py")
	s.must(err)
	service := s.command("/usr/bin/python3", app, port).start()
	ports := strings.Fields(service.says("ready"))
	sysreel := s.json("--digest=time", "--requests", "-k", "-p", service.id()).attached()
	response, err := http.Get("http://127.0.0.1:" + ports[0])
	s.must(err)
	s.must(response.Body.Close())
	handler := service.says("handled by")

	digests := sysreel.signal(syscall.SIGINT).accounts()
	waits := digests.items(digests.one("type=time tid="+handler), "blocked")
	longest := func(function, terms string) {
		found := waits.all(terms)
		if len(found) == 0 || found[0].number("total_ns") < 100e6 {
			t.Fatalf("no long wait with %s:%s", terms, waits.nearest(terms))
		}
		if !strings.Contains(found[0].line, "symbol:"+function) && !strings.Contains(found[0].line, "."+function) {
			t.Errorf("not in %s: %s", function, found[0].line)
		}
	}
	longest("get_cached", "call=futex wakers.0.tid="+ports[2])
	longest("resolve", `call=poll object="UDP 127.0.0.1:`+ports[1]+`" wakers=[]`)
	longest("find_user", `call=poll object="TCP 127.0.0.1:`+port+`" wakers.0.comm=postgres requests.0.operation="SELECT pg_sleep(0.3)"`)
}
