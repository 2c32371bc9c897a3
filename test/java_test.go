package test

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sysreel/test/internal/build"
	"sysreel/test/internal/cache"
)

const (
	debianJDK  = "/usr/lib/jvm/java-17-openjdk-amd64/bin"
	jdkPackage = "openjdk=21" // of conda-forge
	javaScenes = "testdata/java/Scenes.java"
	// statCalls are those with which the C libraries of the two JDKs test for a file.
	statCalls = "stat,newfstatat,statx"
)

// A jdk is a scene with the directory of a JDK's programs, and that of the compiled Scenes.java.
type jdk struct {
	*scene
	bin, classes string
}

func everyJDK(t *testing.T, test func(j jdk)) {
	t.Parallel()
	for _, version := range []string{"17", "21"} {
		t.Run(version, func(t *testing.T) { test(begin(t, needHost, needAMD64).jdk(version)) })
	}
}

func (s *scene) jdk(version string) jdk {
	s.Helper()
	j := jdk{scene: s, bin: debianJDK}
	var err error
	j.classes, err = cache.Dir(fmt.Sprintf("java-%.8x", sha256.Sum256([]byte(read(javaScenes)))), func(dir string) error {
		_, err := build.Output(exec.Command(debianJDK+"/javac", "-J-XX:TieredStopAtLevel=1", "-XDstringConcat=inline", "-d", dir, javaScenes))
		return err
	})
	s.must(err)
	if version == "17" {
		return j
	}
	j.bin = filepath.Join(s.condaProgram(jdkPackage, jdkPackage, ""), "../lib/jvm/bin")
	return j
}

// java returns the command for a scenario of Scenes.java.
func (j jdk) java(scenario string, options ...string) []string {
	return slices.Concat([]string{j.bin + "/java", "-XX:+UseSerialGC", "-Xmx32m", "-cp", j.classes}, options, []string{"Scenes", scenario})
}

// javaFrames returns the Java frames of a stack as "Class.method:line", and how many are compiled.
func javaFrames(o object) (all []string, compiled int) {
	symbols, lines, addresses := frames(o, "symbol"), frames(o, "line"), frames(o, "address")
	for i, language := range frames(o, "language") {
		if language == "java" {
			if all = append(all, symbols[i]+":"+lines[i]); strings.Trim(addresses[i], "0x") != "" {
				compiled++
			}
		}
	}
	return all, compiled
}

var markedPath = regexp.MustCompile(`"/dev/null/(\w+)/Scenes\.mark:\d+/([^"]*)"`)

// javaMarks visits the calls of Scenes.mark. shown has the frames of its callers, and want has
// those that the JVM itself gave.
func (t *trace) javaMarks(visit func(tag string, o object, shown, want []string)) {
	for _, o := range t.all("type=syscall") {
		if m := markedPath.FindStringSubmatch(o.line); m != nil {
			all, _ := javaFrames(o)
			at := slices.IndexFunc(all, func(f string) bool { return strings.HasPrefix(f, "Scenes.mark:") })
			if at < 0 {
				at = len(all) - 1
			}
			visit(m[1], o, all[at+1:], strings.Split(m[2], "/"))
		}
	}
}

func TestJavaStacksAreTheJVMs(t *testing.T) {
	everyJDK(t, func(j jdk) {
		p := j.json(append([]string{"-k", "-e", statCalls}, j.java("calls", "-Xbatch")...)...).start()
		// Each stack is read before the JVM goes on, as it could otherwise be cut on a slow machine.
		for marks := 1; marks <= 11; marks++ {
			p.until("a mark", func() bool { return len(markedPath.FindAllString(read(filepath.Join(p.files, "trace")), -1)) >= marks })
			p.step()
		}
		seen := map[string]bool{}
		p.step().finish().javaMarks(func(tag string, o object, shown, want []string) {
			seen[tag] = true
			if !slices.Equal(shown, want) || pattern("stack_cut=true")(o) || !slices.Contains(frames(o, "symbol"), "start_thread") {
				j.Errorf("%s: frames %q, want %q and native callers: %s", tag, shown, want, o.line)
			}
			symbols, addresses := frames(o, "symbol"), frames(o, "address")
			inner, outer := slices.Index(symbols, "Scenes.inner"), slices.Index(symbols, "Scenes.outer")
			if _, compiled := javaFrames(o); tag == "cold" && compiled != 0 || tag == "hot" && (compiled < 3 || addresses[inner] != addresses[outer]) {
				j.Errorf("want cold code interpreted, and hot code compiled and inlined: %s", o.line)
			}
			j.place(o, "Scenes.outer", "Scenes.java:"+strings.TrimPrefix(want[3], "Scenes.outer:"))
		})
		if len(seen) != 3 {
			j.Errorf("marks: %v", seen)
		}
	})
}

// Each plugin takes the memory of the one before, while sysreel is stopped and has read neither.
func TestUnloadedJavaCodeIsNotMisnamed(t *testing.T) {
	everyJDK(t, func(j jdk) {
		for _, options := range [][]string{nil, {"-XX:-UsePerfData"}, {"-Xcomp", "-XX:CompileCommand=quiet", "-XX:CompileOnly=Scenes$Plugin*::run"}} {
			jvm := j.command(j.java("unload", options...)...).start()
			jvm.says("ready")
			p := j.json("-k", "-e", statCalls, "-p", jvm.id()).attached()
			run := func(n int) { jvm.step().says(fmt.Sprint("ran ", n)) }
			shown := func(n int) {
				p.until("a plugin", func() bool {
					return strings.Contains(read(filepath.Join(p.files, "trace")), fmt.Sprint("$Plugin", n, ".run:"))
				})
			}
			run(100)
			shown(100)
			p.signal(syscall.SIGSTOP).reaches(stopped)
			for n := 101; n <= 105; n++ {
				run(n)
			}
			p.signal(syscall.SIGCONT)
			shown(105)
			var named, cut int
			p.signal(syscall.SIGINT).finish().javaMarks(func(_ string, o object, shown, want []string) {
				if len(shown) > len(want) || !slices.Equal(shown, want[:len(shown)]) || len(shown) < len(want) && !pattern("stack_cut=true")(o) {
					j.Errorf("%q: frames %q, want %q or a cut stack", options, shown, want)
				}
				if len(shown) > 0 {
					named++
				} else {
					cut++
				}
			})
			if named+cut != 6 || cut < 4 {
				j.Errorf("%q: %d plugins are named and %d are not; four were gone when they were read", options, named, cut)
			}
			jvm.signal(syscall.SIGKILL).status()
		}
	})
}

// The recording is read when its JVM has ended.
func TestJavaProfile(t *testing.T) {
	everyJDK(t, func(j jdk) {
		jvm := j.command(j.java("spin")...).start()
		jvm.says("ready")
		for file, method := range map[string]string{"dwarf.data": "dwarf", "fp.data": "fp"} {
			p := j.command("sysreel", "record", "-e", "cpu-clock", "-F", "200", "--call-graph", method, "-o", file, "-p", jvm.id()).attached()
			p.until("samples in Java", func() bool { return strings.Count(read(j.path(file)), "Scenes.fibonacci\x00") >= 20 })
			p.signal(syscall.SIGINT).exits(0)
		}
		jvm.signal(syscall.SIGKILL).status()
		folded := func(args ...string) string {
			return j.command(append([]string{"sysreel", "report", "--format=folded", "-i"}, args...)...).exits(0).stdout()
		}
		j.matches(folded("dwarf.data"), `start_thread;.*java.lang.Thread.run;.*Scenes.lambda\$spin\$\d+(;Scenes.fibonacci){4}`)
		j.matches(folded("fp.data"), `;Scenes.fibonacci \d`)
		if native := folded("dwarf.data", "--frames=native"); strings.Contains(native, "Scenes") {
			j.Errorf("frames of Java:\n%s", native)
		}
		j.matches(j.command("sysreel", "script", "-i", "dwarf.data").exits(0).stdout(), ` Scenes.fibonacci \(java Scenes.java:\d+\)`)
		j.matches(j.command("perf", "script", "-i", "fp.data").exits(0).stdout(), `spinner`)
	})
}

func TestStuckAgreesWithJcmd(t *testing.T) {
	everyJDK(t, func(j jdk) {
		variants := [][]string{nil, {"-XX:-UseCompressedOops", "-Xcomp", "-XX:CompileCommand=quiet", "-XX:CompileOnly=Scenes::nest"}}
		if j.bin != debianJDK {
			variants[1] = append(variants[1], "-XX:+UnlockExperimentalVMOptions", "-XX:LockingMode=2")
		}
		for _, options := range variants {
			jvm := j.command(j.java("locks", options...)...).start()
			jvm.says("ready")
			// Java calls a thread blocked a little before the kernel does.
			var report string
			d := &diagnosis{scene: j.scene}
			jvm.until("two deadlocks", func() bool {
				report, *d = j.command("sysreel", "stuck", "--format=json", "--timeout=1m", jvm.id()).exits(0).stdout(), diagnosis{scene: j.scene}
				j.must(json.Unmarshal([]byte(report), d))
				return len(d.Deadlocks) == 2 && strings.Count(report, `"kind":"monitor"`) == 3 && len(d.named("listener")[0].Waits) == 1 &&
					d.named("listener")[0].Waits[0].Kind == "condition"
			})
			d.waits(map[string]string{
				"left-right": "monitor right-left", "right-left": "monitor left-right", "queued": "monitor left-right",
				"a-b": "mutex b-a", "b-a": "mutex a-b", "listener": "condition ?",
			})
			for _, deadlock := range d.Deadlocks {
				if len(deadlock.TIDs) != 2 || !deadlock.Certain {
					j.Errorf("deadlock: %+v", deadlock)
				}
			}
			j.compareWithDump(d, report, j.command(j.bin+"/jcmd", "-J-XX:TieredStopAtLevel=1", jvm.id(), "Thread.print").exits(0).stdout())
			jvm.signal(syscall.SIGTERM).status()
		}
	})
}

// compareWithDump checks the stacks and the awaited objects of the scenario's threads.
func (j jdk) compareWithDump(d *diagnosis, report, dump string) {
	j.Helper()
	frame := regexp.MustCompile(`(?m)^\tat ([^(]+)\((?:.*:(\d+)|.*)\)$`)
	awaited := regexp.MustCompile(`(?:waiting to lock|waiting on|parking to wait for) +<0x0*(\w+)> \(a (\S+)\)`)
	for _, name := range []string{"left-right", "right-left", "queued", "a-b", "b-a", "listener"} {
		_, paragraph, _ := strings.Cut(dump, "\n\""+name+"\" ")
		paragraph, _, _ = strings.Cut(paragraph, "\n\n")
		var want, got []string
		for _, m := range frame.FindAllStringSubmatch(paragraph, -1) {
			want = append(want, m[1]+":"+cmp.Or(m[2], "0"))
		}
		for _, f := range d.named(name)[0].Stack {
			if f := f.(map[string]any); f["language"] == "java" {
				line, _ := f["line"].(float64)
				got = append(got, fmt.Sprint(f["symbol"], ":", line))
			}
		}
		if len(want) == 0 || !slices.Equal(got, want) {
			j.Errorf("%s has the frames\n%q, and for jcmd\n%q", name, got, want)
		}
		if m := awaited.FindStringSubmatch(paragraph); m == nil || !strings.Contains(report, `"`+m[2]+"@0x"+m[1]+`"`) {
			j.Errorf("%s waits for %q, which the report does not name", name, m)
		}
	}
}
