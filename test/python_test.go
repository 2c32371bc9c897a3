package test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sysreel/test/internal/build"
	"sysreel/test/internal/cache"
)

// debianPython is stripped, and has no libpython.
const debianPython = "/usr/bin/python3"

// condaProgram returns the path of a program in a package of conda-forge, without the package's dependencies.
func (s *scene) condaProgram(name, spec, program string) string {
	s.Helper()
	if _, err := exec.LookPath("micromamba"); err != nil {
		s.Skip("needs micromamba, to fetch " + name)
	}
	dir, err := cache.Dir(name, func(dir string) error {
		_, err := build.Output(exec.Command("micromamba", "create", "--yes", "--quiet", "--no-deps",
			"--override-channels", "--channel", "conda-forge", "--prefix", filepath.Join(dir, "env"), spec))
		return err
	})
	s.must(err)
	return filepath.Join(dir, "env/bin", program)
}

func (s *scene) condaPython(version string) string {
	s.Helper()
	build := "*_cpython"
	if version == "3.13" || version == "3.14" {
		build = "*_cp" + strings.ReplaceAll(version, ".", "")
	}
	return s.condaProgram("python-"+version, "python="+version+".*="+build, "python"+version)
}

// embeddedPython builds a program of another name that has its interpreter in libpython.
func (s *scene) embeddedPython() string {
	s.Helper()
	cmd := exec.Command("gcc", "-xc", "-", "-o", s.path("app"), "-l:libpython3.11.so.1.0")
	cmd.Stdin = strings.NewReader("int Py_BytesMain(int, char **); int main(int n, char **v) { return Py_BytesMain(n, v); }")
	_, err := build.Output(cmd)
	s.must(err)
	return s.path("app")
}

// everyPython runs a test on each version that is supported.
func everyPython(t *testing.T, test func(s *scene, python string)) {
	t.Parallel()
	t.Run("debian", func(t *testing.T) { test(begin(t, needHost), debianPython) })
	t.Run("libpython", func(t *testing.T) {
		s := begin(t, needHost)
		test(s, s.embeddedPython())
	})
	for _, version := range []string{"3.9", "3.10", "3.12", "3.13", "3.14"} {
		t.Run(version, func(t *testing.T) {
			s := begin(t, needHost)
			test(s, s.condaPython(version))
		})
	}
}

func (s *scene) script(name string) string {
	s.Helper()
	path, err := filepath.Abs(filepath.Join("testdata/python", name))
	s.must(err)
	return path
}

// pythonFrames returns "name file:line" for each frame of Python in an object's stack.
func pythonFrames(o object) (all []string) {
	names, files, lines := frames(o, "symbol"), frames(o, "file"), frames(o, "line")
	for i, language := range frames(o, "language") {
		if language == "python" {
			all = append(all, fmt.Sprintf("%s %s:%s", names[i], files[i], strings.Replace(lines[i], "?", "0", 1)))
		}
	}
	return all
}

// The oracle is the interpreter's own view of its frames. A shell starts it, and it is gone
// before most stacks are read.
func TestPythonStacks(t *testing.T) {
	everyPython(t, func(s *scene, python string) {
		p := s.json("-k", "-e", "chdir", "sh", "-c", `"$@"; true`, "sh", python, "-S", s.script("marks.py"))
		got := map[string]object{}
		for _, o := range p.finish().all("chdir") {
			got[o.text("args.filename")] = o
		}
		marks := lines(p.stdout())
		if len(marks) < 120 {
			s.Fatalf("only %d marks", len(marks))
		}
		for _, mark := range marks {
			want := strings.Split(mark, "|")
			if o := got[want[0]]; !slices.Equal(pythonFrames(o), want[1:]) {
				s.Fatalf("%s has\n%q, want\n%q", want[0], pythonFrames(o), want[1:])
			}
		}
	})
}

func TestPythonAmongNativeFrames(t *testing.T) {
	const program = `
import ctypes, os
def compare(a, b):
    try: os.chdir("compared")
    except OSError: return 0
def sort():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)
sort()`
	s := begin(t, needHost)
	for options, want := range map[string]string{
		"-k":                 `^chdir compare .*qsort.* ffi_call \S+ \S+ sort <module> \S+ __libc_start_main$`,
		"-k --frames=all":    `^chdir .* compare _PyEval_EvalFrameDefault .*qsort.* sort <module> _PyEval_EvalFrameDefault .* _start$`,
		"-k --frames=native": `^chdir \? .*_PyEval_EvalFrameDefault .*qsort[^<]* _start$`,
		"--max-stack=2":      `^chdir compare cut$`,
		"--call-graph=fp":    `^chdir .*compare .*sort <module> cut$`,
		"-k --failure":       `^chdir compare .* sort <module> `,
	} {
		s.json(append(strings.Fields(options), "-e", "chdir", debianPython, "-S", "-c", program)...).finish().stack(marked("compared"), want)
	}
}

// The interpreter's files are in a mount namespace of its own, and the reel is read when that has gone.
func TestPythonInContainerAndFromReel(t *testing.T) {
	const program = "import os\ndef load_config(): os.chdir('.')\nload_config()"
	s := begin(t, needHost)
	const inside = `mkdir root && mount -t tmpfs none root && cp -L "$0" root/app && PYTHONHOME=/usr root/app -S -c "$1"`
	s.command("sysreel", "trace", "record", "-k", "-e", "chdir", "-o", "app.reel",
		"unshare", "--mount", "--pid", "--fork", "sh", "-c", inside, debianPython, program).exits(0)
	for format, want := range map[string]string{
		"text":   `load_config \(python\) <string>:2\n\s+<module> \(python\) <string>:3\n`,
		"json":   `"symbol":"load_config"[^}]*"line":2`,
		"folded": `<module>;.*load_config;.*chdir`,
	} {
		s.matches(s.command("sysreel", "trace", "-i", "app.reel", "--format", format).exits(0).stderr(), want)
	}
}

// The first call that Python code makes, and one between vfork and exec.
func TestPythonAtStartAndInVfork(t *testing.T) {
	const program = "import subprocess\ndef spawn(): subprocess.run('/bin/true')\nspawn()"
	tr := begin(t, needHost).json("-k", "-e", "execve,getdents64", debianPython, "-S", "-c", program).finish()
	tr.stack(`execve args.filename="/bin/true"`, `Popen._execute_child Popen.__init__ run spawn <module> `)
	if first := strings.Join(pythonFrames(tr.all("getdents64")[0]), " "); !strings.Contains(first, "_find_and_load <frozen importlib._bootstrap>") {
		t.Errorf("the first search for a module has the frames %s", first)
	}
}

func TestPythonOfUnknownVersion(t *testing.T) {
	s := begin(t, needHost)
	p := s.json("-k", "-e", "chdir", s.condaPython("3.8"), "-S", "-c", "import os; os.chdir('.'); os.chdir('..')")
	tr := p.finish()
	if strings.Count(p.stderr(), "Python 3.8 has only native frames") != 1 {
		t.Error("want one note")
	}
	if o := tr.stack(marked(`".."`), "_PyEval_EvalFrameDefault"); len(pythonFrames(o)) > 0 {
		t.Errorf("frames of Python: %s", o.line)
	}
}

// Two callers that have the same native stack take turns, so a sample must get its own frames.
func TestPythonAtTracepoints(t *testing.T) {
	s := begin(t, needHost)
	tr := s.json("-k", "-e", "timer:hrtimer_start,getppid,getpid", debianPython, "-S", s.script("busy.py")).finish()
	after, named := 0, 0
	for _, o := range tr.objects {
		names := frames(o, "symbol")
		if pattern("getppid")(o) {
			after = 1
		} else if pattern("getpid")(o) {
			after = 0
		} else if slices.Contains(names, "do_nanosleep") {
			if got, want := pythonFrames(o), []string{"nap ", "other_nap "}[after]; len(got) > 0 && !strings.HasPrefix(got[0], want) {
				t.Errorf("frames %q, want %s", got, want)
			} else if len(got) > 0 {
				named++
			}
		}
	}
	if named == 0 {
		t.Error("no sleep has frames of Python")
	}
}

func TestPythonProfile(t *testing.T) {
	s := begin(t, needHost)
	for _, options := range []string{"-g", "--call-graph=dwarf", "-g --filter=cpu<9999"} {
		s.record(append(strings.Fields("-e cpu-clock -F 500 "+options), debianPython, "-S", s.script("busy.py"))...).exits(0).recorded()
		s.matches(s.command("sysreel", "report", "--format=folded").exits(0).stdout(), `<module>;main;spin[ ;]`)
		s.matches(s.command("sysreel", "script").exits(0).stdout(), ` spin \(python \S+/busy.py:9\)`)
		s.matches(s.command("sysreel", "report", "--symbols=spin", "--dsos=python").exits(0).stdout(), `python +\[\.\] spin\n`)
		s.matches(s.command("sysreel", "script", "--symbols=spin", "-G").exits(0).stdout(), ` spin \(python `)
		if native := s.command("sysreel", "script", "--frames=native").exits(0).stdout(); strings.Contains(native, "(python ") {
			t.Errorf("frames of Python:\n%s", native)
		}
		s.matches(s.perfReads("script"), "_PyEval_EvalFrameDefault")
	}
}

// ctypes needs the libffi that conda-forge's builds were made with, which Debian has too.
func TestStuckPython(t *testing.T) {
	everyPython(t, func(s *scene, python string) {
		p := s.command(python, "-S", s.script("jam.py")).start()
		p.says("ready")
		var report struct {
			Threads []struct {
				TID     int
				Remarks []string
				Stack   []struct {
					Language, Symbol, File string
					Line                   int
				}
			}
			Deadlocks []struct{ TIDs []int }
		}
		// The thread that waits for the GIL wakes every 5 ms.
		p.until("a deadlock", func() bool {
			report.Threads, report.Deadlocks = nil, nil // Unmarshal would keep the fields of the last try.
			s.must(json.Unmarshal([]byte(s.command("sysreel", "stuck", "--timeout=1m", "--format=json", p.id()).exits(0).stdout()), &report))
			return len(report.Deadlocks) == 1 && len(report.Deadlocks[0].TIDs) == 2
		})
		ours := map[int]string{}
		for _, t := range report.Threads {
			ours[t.TID] = fmt.Sprint(slices.Contains(t.Remarks, "holds the GIL"))
			for _, f := range t.Stack {
				if f.Language == "python" {
					ours[t.TID] += fmt.Sprintf(" %s %s:%d", f.Symbol[strings.LastIndexByte(f.Symbol, '.')+1:], f.File, f.Line)
				}
			}
		}
		s.matches(ours[p.pid()], `^true take \S+/jam.py:23 <module> \S+/jam.py:30$`)
		if python == debianPython {
			s.agreesWithPySpy(p, ours)
		}
	})
}

func TestStuckOnSpinningPython(t *testing.T) {
	everyPython(t, func(s *scene, python string) {
		p := s.command(python, "-S", s.script("spin.py")).start()
		p.says("ready")
		var report string
		p.until("a running thread", func() bool {
			report = s.command("sysreel", "stuck", "--timeout=1m", p.id()).exits(0).stdout()
			return strings.Contains(report, ": running")
		})
		s.matches(report, `8 samples of its python stack: 8 in spin\n +spin \(python\) \S+/spin.py(:[678])?\n +<module> \(python\) \S+/spin.py:11$`)
		s.matches(s.command("sysreel", "stuck", "--timeout=1m", "--format=json", p.id()).exits(0).stdout(), `"language_samples":\[\{"count":8,"stack":\[\{[^}]*"spin"`)
	})
}

func TestStuckOnPythonLocks(t *testing.T) {
	everyPython(t, func(s *scene, python string) {
		p := s.command(python, "-S", s.script("deadlock.py")).start()
		p.says("ready")
		var report string
		p.until("a deadlock", func() bool {
			report = p.reaches(asleep).command("sysreel", "stuck", "--timeout=1m", p.id()).exits(0).stdout()
			return !strings.Contains(report, "GIL") && !strings.Contains(report, "has run since") && !strings.Contains(report, "running")
		})
		s.matches(report, `DEADLOCK: 2 threads .*(\n.* waits for the threading.RLock at 0x\w+, held by .*){2}`)
		s.matches(report, `waits for the threading.Lock at 0x\w+; .* no owner`)
		s.matches(report, `(?s)transfer \(python\) \S+/deadlock.py:12\n.*audit \(python\) \S+/deadlock.py:20\n`)
	})
}

func (s *scene) agreesWithPySpy(p *process, ours map[int]string) {
	s.Helper()
	var threads []struct {
		TID    int  `json:"os_thread_id"`
		GIL    bool `json:"owns_gil"`
		Frames []struct {
			Name, Filename string
			Line           int
		}
	}
	dump := s.command(s.condaProgram("py-spy", "py-spy", "py-spy"), "dump", "--json", "--pid", p.id()).exits(0).stdout()
	if s.must(json.Unmarshal([]byte(dump), &threads)); len(threads) != len(ours) {
		s.Errorf("py-spy has %d threads, and we %d", len(threads), len(ours))
	}
	for _, t := range threads {
		want := fmt.Sprint(t.GIL)
		for _, f := range t.Frames {
			want += fmt.Sprintf(" %s %s:%d", f.Name, f.Filename, f.Line)
		}
		if ours[t.TID] != want {
			s.Errorf("thread %d: %s\npy-spy: %s", t.TID, ours[t.TID], want)
		}
	}
}

func TestPythonMemoryDamaged(t *testing.T) {
	tr := begin(t).json("-k", "-e", "chdir", "interpreter", "damaged").finish()
	whole := tr.stack(marked("whole"), ` damage load serve evaluate `+fromMain)
	if got := pythonFrames(whole); !slices.Equal(got, []string{"load app.py:12", "serve app.py:22"}) {
		t.Errorf("frames %q", got)
	}
	for _, label := range []string{"unmapped", "elsewhere", "freed", "no-code", "no-string", "long"} {
		if o := tr.stack(marked(label), ` cut$`); !slices.Equal(pythonFrames(o), []string{"load app.py:12"}) {
			t.Errorf("%s has the frames %q", label, pythonFrames(o))
		}
	}
	tr.stack(marked("cycle"), ` (load serve ){50,}(load )?cut$`)
	if got := pythonFrames(tr.one(marked("short-table"))); !slices.Equal(got, []string{"load app.py:0", "serve app.py:0"}) {
		t.Errorf("frames %q", got)
	}
	tr.stack(marked("newer"), ` damage evaluate `+fromMain)
}

// Each of these has a BPF program of its own.
func TestPythonFromEverySource(t *testing.T) {
	s := begin(t)
	has := func(tr *trace, terms string) {
		t.Helper()
		if !slices.ContainsFunc(tr.all(terms), func(o object) bool { return len(pythonFrames(o)) == 2 }) {
			t.Errorf("no %s has frames of Python", terms)
		}
	}
	s.ownCopy(filepath.Join(binDir, "interpreter"), "interpreter")
	p := s.json("-k", "--failure", "-e", "chdir,sched:sched_switch,cpu-clock/freq=200/", "--probe", "work", "./interpreter", "working").start()
	p.says("ready")
	tr := p.shows("name=sched:sched_switch args.prev_state~S").step().finish()
	for _, terms := range []string{"chdir", "name=sched:sched_switch", `name="cpu-clock"`, "name=probe_interpreter:work"} {
		has(tr, terms)
	}

	target := s.target("interpreter", "working")
	s.matches(s.command("sysreel", "stuck", "--timeout=1m", target.id()).exits(0).stdout(), `load \(python\) app.py:12\s+serve \(python\) app.py:22\s+evaluate`)
	p = s.json("-k", "-e", "read", "-p", target.id()).attached()
	target.step()
	has(p.finish(), "read")
}
