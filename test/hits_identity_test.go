package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// losesItsMainThread takes a "leaderless" target through its first step.
func (p *process) losesItsMainThread() {
	p.Helper()
	p.step().until("the main thread to exit", func() bool { return strings.Contains(read("/proc/"+p.id()+"/stat"), ") Z ") })
}

func TestHitsWithoutAMainThread(t *testing.T) {
	for name, flags := range map[string][]string{"file": nil, "process": {"-x", "./hits", "--probe-scope=process"}} {
		t.Run(name, func(t *testing.T) {
			s := beginHits(t)
			target, bystander := s.target("./hits", "leaderless"), s.target("./hits", "watched")
			target.losesItsMainThread()
			sysreel := s.json(append(flags, "-p", target.id(), "--probe", "parse")...).attached()
			bystander.step().says("step1")
			target.step().says("step1")
			sysreel.signal(syscall.SIGINT).finish().has(1, "type=event").has(1, parseHit+" args.expr=orphaned")
		})
	}
}

func TestHitsOutliveTheMainThread(t *testing.T) {
	s := beginHits(t)
	target := s.target("./hits", "leaderless")
	sysreel := s.json("-p", target.id(), "--probe-scope=process", "--probe", "parse").attached()
	target.losesItsMainThread()
	// Each step is a hit, and one that is not shown must be owned up to.
	steps := 0
	s.await("a hit", func() bool {
		steps++
		target.step().says(fmt.Sprint("step", steps))
		return strings.Contains(read(filepath.Join(sysreel.files, "trace")), "orphaned")
	})
	trace := sysreel.signal(syscall.SIGINT).exits(0).trace()
	if n := len(trace.all(parseHit)); n > steps || n < steps && len(trace.all("type=end maybe_missed=true")) == 0 {
		t.Errorf("%d hits of %d", n, steps)
	}
}

func TestHitsAfterAnExecFromAThread(t *testing.T) {
	s := beginHits(t)
	sysreel := s.json("--probe-scope=process", "--probe", "parse", "./hits", "exec_from_thread").start().shows(parseHit + " args.expr=insistent")
	sysreel.step().exits(0).trace().has(1, "type=end maybe_missed=true").notes("set again")
}

func TestHitsInAFileThatWasReplaced(t *testing.T) {
	for _, name := range []string{"./hits", "hits"} {
		t.Run(name, func(t *testing.T) {
			s := beginHits(t, needAnyKernel)
			target := s.target("./hits", "watched")
			s.ownCopy(s.path("hits"), "newer")
			s.must(os.Rename(s.path("newer"), s.path("hits")))
			sysreel := s.json("-p", target.id(), "-x", name, "--probe", "parse").attached()
			target.step().says("step1")
			sysreel.signal(syscall.SIGINT).finish().has(1, parseHit)
		})
	}
}

func TestHitsInALibraryThatTheCommandFindsByItself(t *testing.T) {
	s := begin(t, needHost)
	s.compile(`mkdir lib; echo 'int answer(int n) { return n + 1; }' | gcc -g -shared -fPIC -xc -o lib/libanswer.so -
		echo 'int answer(int); int main(void) { return answer(-1); }' | gcc -xc -o asks - -Llib -lanswer -Wl,-rpath,'$ORIGIN/lib'`)
	s.json("-x", "libanswer", "--probe", "answer", "./asks").finish().has(1, "name=probe_libanswer:answer args.n=-1")
}
