package test

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// buildNative runs a script in the scene's directory, in which $src is testdata/native.
func (s *scene) buildNative(script string) {
	s.Helper()
	src, err := filepath.Abs("testdata/native")
	s.must(err)
	s.command("sh", "-ec", script).withEnv("src=" + src).exits(0)
}

// inlinedStack checks the stack of inlined.c.
func (t *trace) inlinedStack() {
	t.Helper()
	o := t.stack(marked("inlined"), `^chdir inner middle holder main .*_start$`)
	t.has(1, "stack.1.inlined=true stack.2.inlined=true !stack.3.inlined")
	t.place(o, "inner", "inlined.c:11")
	t.place(o, "middle", "inlined.c:17")
	t.place(o, "holder", "inlined.c:22")
}

func TestInlinedFunctionsAreFrames(t *testing.T) {
	for name, script := range map[string]string{
		"gcc":           "gcc -g -O2 $src/inlined.c -o app",
		"gcc, split":    "gcc -g -O2 -gsplit-dwarf $src/inlined.c -o app",
		"gcc, packaged": "gcc -gdwarf-4 -O2 -gsplit-dwarf $src/inlined.c -o app; dwp -e app; rm *.dwo",
		"gcc, dwz":      "gcc -g -O2 $src/inlined.c -o app; cp app twin; dwz -m common -M $PWD/common app twin",
		"clang, split":  "clang-19 -g -O2 -gsplit-dwarf -c $src/inlined.c; clang-19 inlined.o -o app",
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, needHost)
			s.buildNative(script)
			s.json("-k", "-e", "chdir", "./app").finish().inlinedStack()
		})
	}
}

func TestInlinedFunctionsInRecordings(t *testing.T) {
	s := begin(t, needHost)
	s.buildNative("gcc -g -O2 $src/inlined.c -o app")
	s.reported("trace record -k -e chdir -o app.reel ./app")
	s.reported("record -q -e page-faults:u -c 1 --call-graph dwarf ./app")
	s.must(os.Remove(s.path("app")))

	s.json("-i", "app.reel").finish().inlinedStack()
	s.matches(s.reported("report --format=folded"), `^app;_start;.*;main;holder;middle;inner 1$`)
	s.matches(s.reported("report --format=folded --no-inline"), `^app;_start;.*;main;holder 1$`)
	s.matches(s.reported("script"), ` inner \(inlined\)\n.* middle \(inlined\)\n.* holder\+0x`)
	s.matches(s.perfReads("script", "-F", "comm,event"), `app +page-faults`)
}

// The program is on a mount that ends with its namespace. With --symfs, nothing of this machine is used.
func TestRecordingOutlivesItsContainer(t *testing.T) {
	s := begin(t)
	s.must(os.Mkdir(s.path("bin"), 0o755))
	s.must(os.Mkdir(s.path("elsewhere"), 0o755))
	shell := s.command("stacks").
		withMounts(`mount -t tmpfs tmpfs bin; cp "$(which stacks)" bin/program; echo ready; read step; bin/program fault; echo done; read step`).start()
	shell.says("ready")
	sysreel := s.record("-e", "page-faults", "-c", "1", "--call-graph", "dwarf,4096", "-p", shell.id()).recording()
	shell.step().says("done")
	sysreel.signal(syscall.SIGINT).exits(0)
	shell.step().exits(0)

	for _, flags := range []string{"", "--symfs elsewhere"} {
		p := s.reading("report --format=folded " + flags).exits(0)
		if s.matches(p.stdout(), `^program;_start;.*;main;scenario_fault;touch 1$`); strings.Contains(p.stderr(), "/program") {
			t.Errorf("a complaint: %s", p.stderr())
		}
	}
}

func TestRecordingWithoutUsableNames(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.ownCopy(filepath.Join(binDir, "stacks"), "program")
	s.reported("record -q -e page-faults:u -c 1 -N -o bare.data ./program fault")
	s.reported("record -q -e page-faults:u -c 1 ./program fault")
	whole := read(s.path("perf.data"))
	const trailer = 16
	damaged := whole[:len(whole)-trailer-40] + strings.Repeat("\xff", 40) + whole[len(whole)-trailer:]
	s.must(os.WriteFile(s.path("perf.data"), []byte(damaged), 0o600))
	p := s.reading("report").exits(0)
	s.matches(p.stdout()+p.stderr(), `\] touch$`, `perf.data: the names that it keeps are damaged`)

	s.must(os.Remove(s.path("program")))
	s.matches(s.reading("report -i bare.data").exits(0).stderr(), `no symbols: \S+/program is not here`)
}

func TestUnnamedCodeIsGroupedByFunction(t *testing.T) {
	s := begin(t, needHost)
	s.buildBurn("-DSEED=1")
	symbols := s.command("nm", "burn").exits(0).stdout()
	s.command("strip", "burn").exits(0)
	s.reported("record -q -e cpu-clock:u ./burn")
	// An address and its offset in the file agree within a page.
	var spin uint64
	_, err := fmt.Sscanf(regexp.MustCompile(`\w+ T spin`).FindString(symbols), "%x", &spin)
	s.must(err)
	weights := s.foldedWeights(s.reported("report --format=folded"), `\[burn\+0x\w+\]$`)
	names := slices.SortedFunc(maps.Keys(weights), func(a, b string) int { return weights[b] - weights[a] })
	if want := fmt.Sprintf("%03x]", spin&0xfff); len(names) == 0 || len(names) > 6 || !strings.HasSuffix(names[0], want) {
		t.Errorf("the functions are %v, and spin is at %#x", weights, spin)
	}
}

// node returns a command that runs app.js.
func (s *scene) node(flags ...string) []string {
	s.Helper()
	s.buildNative("cp $src/app.js .")
	return slices.Concat([]string{"node", "--interpreted-frames-native-stack"}, flags, []string{"app.js"})
}

func TestStackOfJavaScript(t *testing.T) {
	s := begin(t, needHost)
	tr := s.json(append([]string{"--call-graph", "dwarf,65528", "-e", "chdir"}, s.node("--perf-basic-prof")...)...).finish()
	o := tr.stack(marked("script"), `^chdir .* load handler \(anonymous:1\) .* node::Start .*_start$`)
	s.must(os.Remove(fmt.Sprintf("/tmp/perf-%d.map", o.number("pid"))))
	s.place(o, "handler", "/app.js:16")
	if at := slices.Index(frames(o, "symbol"), "handler"); at < 0 || frames(o, "language")[at] != "javascript" {
		t.Errorf("no frame of JavaScript: %s", o.line)
	}
}

func TestProfileOfJavaScriptFromAJITDump(t *testing.T) {
	s := begin(t, needHost)
	s.record(slices.Concat([]string{"-q", "-e", "cpu-clock:u", "-F", "500", "-g"}, s.node("--perf-prof"), []string{"spin"})...).exits(0)
	s.command("sh", "-ec", "rm jit-*.dump").exits(0)
	s.matches(s.reported("report --format=folded"), `;handler[^;]*;spin[^;]* \d+$`)
}

func TestUnlistedGeneratedCodeGetsOneHint(t *testing.T) {
	s := begin(t, needHost)
	p := s.text(append([]string{"-k", "-e", "chdir,openat"}, s.node()...)...).exits(0)
	if n := strings.Count(p.stderr(), "run node --perf-basic-prof"); n != 1 {
		t.Errorf("%d hints, want 1", n)
	}
}

// isolate gives the test's thread, and so the processes that it starts, a network with nothing but loopback.
func (s *scene) isolate() {
	s.Helper()
	runtime.LockOSThread() // The thread ends with the test.
	s.must(unix.Unshare(unix.CLONE_NEWNET))
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	s.must(err)
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	s.must(err)
	request.SetUint16(unix.IFF_UP)
	s.must(unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request))
}

func TestDebuginfod(t *testing.T) {
	s := begin(t, needHost)
	s.isolate()
	const id, server = "00112233445566778899aabbccddeeff00112233", "http://127.0.0.1:8002"
	s.buildNative("mkdir served; gcc -g -O2 -Wl,--build-id=0x" + id + " $src/inlined.c -o served/app; strip -o app served/app")
	debuginfod := s.command("debuginfod", "-p", "8002", "-d", s.path("index"), "-F", "served").start()
	debuginfod.until("the server's scan", func() bool {
		return s.command("curl", "-sfo", os.DevNull, server+"/buildid/"+id+"/debuginfo").status() == 0
	})
	using := func(p *process, cache string) *process {
		return p.withEnv("DEBUGINFOD_URLS="+server, "DEBUGINFOD_CACHE_PATH="+s.path(cache))
	}

	tr := using(s.json("-k", "-e", "chdir", "./app"), "trace").exits(0)
	tr.logs(`fetching the debuginfo of "\S+/app" from 127.0.0.1:8002`).finish().inlinedStack()
	using(s.json("--probe", "holder", "./app"), "probe").finish().has(1, `name=probe_app:holder args.page=""`)
	s.reported("record -q -N -e page-faults:u -c 1 --call-graph dwarf ./app")
	s.must(os.Rename(s.path("app"), s.path("moved")))
	s.matches(using(s.reading("report --format=folded"), "report").exits(0).stdout(), `;main;holder;middle;inner 1$`)

	// A server that never answers is asked once, and the cache needs none.
	debuginfod.signal(syscall.SIGKILL).status()
	silent, err := net.Listen("tcp", "127.0.0.1:8002")
	s.must(err)
	defer silent.Close()
	p := using(s.json("-k", "-e", "chdir", "./moved"), "empty").withEnv("DEBUGINFOD_TIMEOUT=1")
	p.finish().stack(marked("inlined"), `^chdir \? \? `)
	if n := strings.Count(p.stderr(), "no answer for 1s"); n != 1 {
		t.Errorf("%d timeouts: %s", n, p.stderr())
	}
	using(s.json("-k", "-e", "chdir", "./moved"), "trace").withEnv("DEBUGINFOD_TIMEOUT=1").finish().inlinedStack()
}
