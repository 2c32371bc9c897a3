package test

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"sysreel/test/internal/build"
)

var (
	inGuest = os.Getenv(build.GuestVar) != ""
	// inNewest says that this is the guest with the newest kernel.
	inNewest = os.Getenv(build.NewestVar) != ""
	inCI     = os.Getenv("CI") == "true"

	// binDir holds sysreel and the test programs.
	binDir = os.Getenv(build.BinVar)
	// fillBinDir does its work when the first test needs it.
	fillBinDir = func() error { return nil }
)

func TestMain(m *testing.M) {
	// A background job starts with SIGINT ignored, and nohup's with SIGHUP. Once
	// caught, they are back at their defaults in the processes that we start.
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	if binDir == "" {
		dir, err := os.MkdirTemp("", "sysreel-test-")
		if err == nil {
			defer os.RemoveAll(dir)
			err = os.Chmod(dir, 0o755)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		binDir = dir
		fillBinDir = sync.OnceValue(func() error { return build.Binaries(runtime.GOARCH, dir) })
	}
	os.Setenv("PATH", binDir+":"+os.Getenv("PATH"))
	m.Run()
}

// A need is what a test asks for besides root.
type need int

const (
	needGuest     need = iota // it touches the whole machine
	needHost                  // it runs tools that the guests lack, such as strace
	needAnyKernel             // what it checks is decided outside the kernel, so the host will do
	needNewest                // it is too slow for all guests, so it runs on the host and in the newest
	needPerf                  // it runs perf, which a guest has only if it is the newest and of the host's architecture
	needFastHooks             // its tracer cannot have the safe hooks, so the newest kernel may skip its events
	needAMD64
	needARM64
	needSolitude // no other test may run beside it
)

// A scene is a test with a directory of its own, in which its processes run.
type scene struct {
	*testing.T
	dir string
}

// begin starts every test. It skips one whose needs this machine does not
// meet; in CI, any other skip is a failure.
func begin(t *testing.T, needs ...need) *scene {
	t.Helper()
	parallel := true
	for _, n := range needs {
		switch {
		case n == needGuest && !inGuest:
			t.Skip("touches the whole machine; runs under `make test-vm`")
		case n == needHost && inGuest:
			t.Skip("needs the host's tools; runs under `make test`")
		case n == needAnyKernel && inGuest:
			t.Skip("does not depend on the kernel; runs under `make test`")
		case n == needNewest && inGuest && !inNewest:
			t.Skip("runs on the host and in the newest guest")
		case n == needPerf && inGuest && read(filepath.Join(binDir, "perf")) == "":
			t.Skip("this guest has no perf")
		case n == needFastHooks && inNewest:
			t.Skip("cannot use the safe hooks, without which this kernel may skip events")
		case n == needAMD64 && runtime.GOARCH != "amd64":
			t.Skip("concerns amd64 alone")
		case n == needARM64 && runtime.GOARCH != "arm64":
			t.Skip("concerns arm64 alone")
		case n == needSolitude:
			parallel = false
		}
	}
	if !inShare(t.Name(), needs) {
		t.Skip("falls to another guest; `make test-vm FULL=1` runs it in each")
	}
	t.Cleanup(func() {
		if t.Skipped() && inCI {
			t.Error("unexpected skip in CI")
		}
	})
	if os.Geteuid() != 0 {
		t.Skip("needs root, to trace and to make namespaces; `make test-vm` runs it without")
	}
	if parallel {
		t.Parallel()
	}
	s := &scene{T: t}
	s.must(fillBinDir())
	dir, err := filepath.EvalSymlinks(t.TempDir())
	s.must(err)
	s.must(os.Chmod(filepath.Dir(dir), 0o755)) // for processes of other users
	s.dir = dir
	return s
}

// scaled picks a count: emulation is some twenty times slower than the host.
func scaled(host, guest int) int {
	if inGuest {
		return guest
	}
	return host
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) path(name string) string { return filepath.Join(s.dir, name) }

// read returns the text of a file, or "" if there is none.
func read(file string) string {
	data, _ := os.ReadFile(file)
	return string(data)
}

// patience bounds every wait. It is only ever used up by a test that fails.
var patience = time.Duration(scaled(60, 120)) * time.Second

// await returns once the condition holds.
func (s *scene) await(what string, holds func() bool) {
	s.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}
