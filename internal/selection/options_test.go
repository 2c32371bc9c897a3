package selection_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
	"sysreel/internal/output/text"
	"sysreel/internal/selection"
)

func TestMain(m *testing.M) {
	outputtest.Seed()
	os.Exit(m.Run())
}

var (
	cat     = outputtest.Task("cat", 100)
	decoder = decode.New(decode.Options{})
)

// play reads a script of words. A syscall's name is a whole call; with "<" it only
// enters, and ">", "!" and "x" finish, block and discard the last that did.
// Calls are logged by the number of their word.
func play(s event.Sink, script string) {
	var open []*event.Call
	for i, word := range strings.Fields(script) {
		name, enters := strings.CutSuffix(word, "<")
		last := len(open) - 1
		switch {
		case word == ">":
			outputtest.Finish(s, open[last], 1, 0)
			open = open[:last]
		case word == "x":
			s.Discard(open[last])
			open = open[:last]
		case word == "!":
			s.Blocked(open[last])
		case word == "signal":
			s.Signal(&event.Signal{})
		case word == "loss":
			s.Loss(&event.Loss{Events: 1})
		case word == "later":
			_ = s.Advance(outputtest.Start + uint64(i)*1e9)
		case strings.Contains(word, ":"):
			s.Sample(&event.Sample{Source: &event.Source{Name: word}})
		default:
			c := outputtest.Call(cat, 0, name)
			c.UserData = uint64(i)
			if s.Enter(c); enters {
				open = append(open, c)
			} else {
				outputtest.Finish(s, c, 1, 0)
			}
		}
	}
}

func TestScripts(t *testing.T) {
	for _, c := range []struct {
		options      selection.Options
		script, want string
		events, lost uint64
	}{
		{selection.Options{SwitchOn: "a:on"}, "read signal a:on read a:on signal", "3,a:on,signal", 2, 0},
		{selection.Options{SwitchOff: "close"}, "read< close read loss >", "lost 1,0", 1, 1},
		{selection.Options{SwitchOn: "open", SwitchOff: "a:off"}, "read< a:off open ! > read a:off read open read", "5,9", 2, 0},
		{selection.Options{SwitchOn: "open", SwitchOff: "a:off", ShowSwitches: true}, "a:off open read a:off read", "1,2,a:off", 3, 0},
		{selection.Options{SwitchOn: "sync", SwitchOff: "sync"}, "read sync read sync read", "2", 1, 0},

		{selection.Options{MaxEvents: 2}, "read exit a:b read signal exit_group loss", "0,1,a:b,stop", 3, 0},
		{selection.Options{MaxEvents: 2}, "read< read read >", "1,0,stop", 2, 0},
		{selection.Options{MaxEvents: 1}, "read< ! >", "0,stop", 1, 0},
		{selection.Options{MaxEvents: 1}, "read< ! later later >", "blocked 0,stop", 0, 0},
		{selection.Options{MaxEvents: 2}, "read< ! > read", "blocked 0,0,stop", 1, 0},
		{selection.Options{MaxEvents: 1}, "read< later later >", "stop,0", 1, 0},
		{selection.Options{MaxEvents: 1}, "read< x loss read read", "lost 1,3,stop", 1, 1},
		{selection.Options{MaxEvents: 1}, "read< read x loss read", "stop,lost 1", 0, 1},
		{selection.Options{MaxEvents: 9}, "read loss", "0,lost 1", 1, 1},
		{selection.Options{MaxEvents: 1, SwitchOn: "open"}, "read open read read", "2,stop", 1, 0},
	} {
		r := &outputtest.Recorder{T: t}
		c.options.Stop = func() { r.Log = append(r.Log, "stop") }
		s := selection.New(r, decoder, c.options)
		s.Begin(&outputtest.Header)
		play(s, c.script)
		err := s.End(&event.Totals{Events: 99, Lost: uint64(strings.Count(c.script, "loss"))})
		if got := strings.Join(r.Log, ","); err != nil || got != c.want || r.Totals != (event.Totals{Events: c.events, Lost: c.lost}) {
			t.Errorf("%q: got %q, %+v, %v; want %q, %d events, %d lost", c.script, got, r.Totals, err, c.want, c.events, c.lost)
		}
	}
}

func TestTheLimitKeepsTheWordOfDamage(t *testing.T) {
	r := &outputtest.Recorder{T: t}
	s := selection.New(r, decoder, selection.Options{MaxEvents: 1, Stop: func() {}})
	s.Begin(&outputtest.Header)
	play(s, "read read")
	if err := s.End(&event.Totals{Damaged: true}); err != nil || !r.Totals.Damaged {
		t.Errorf("%+v, %v", r.Totals, err)
	}
}

// However the calls overlap, there are exactly so many lines, and each has its result.
func TestMaxEventsCountsLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, stops := rapid.IntRange(1, 20).Draw(t, "n"), 0
		newSink := func(w io.Writer) event.Sink {
			return selection.New(text.New(w, decoder, text.Options{}), decoder, selection.Options{MaxEvents: uint64(n), Stop: func() { stops++ }})
		}
		out := outputtest.Render(newSink, event.Totals{}, func(s event.Sink) {
			var threads [3]*event.Call
			var us uint64
			step := func(i int) {
				us += rapid.Uint64Range(1, 1500).Draw(t, "us")
				if c := threads[i]; c != nil {
					outputtest.Finish(s, c, us-(c.Entry-outputtest.Start)/1e3, 0)
					threads[i] = nil
					return
				}
				threads[i] = outputtest.Call(outputtest.Task("t", uint32(i+1)), us, "getpid")
				s.Enter(threads[i])
			}
			for range 50 {
				step(rapid.IntRange(0, len(threads)-1).Draw(t, "thread"))
			}
			for i, c := range threads {
				if c != nil {
					step(i)
				}
			}
		})
		if strings.Count(out, "\n") != n || strings.Contains(out, "...") || stops != 1 {
			t.Fatalf("%d stops after\n%s", stops, out)
		}
	})
}

func TestMinStack(t *testing.T) {
	r := &outputtest.Recorder{T: t}
	s := selection.New(r, decoder, selection.Options{MinStack: 2})
	s.Begin(&outputtest.Header)
	for depth := range 4 {
		c := outputtest.Call(cat, 0, "read")
		c.UserData, c.Stack.Frames = uint64(depth), make([]event.Frame, depth)
		s.Enter(c)
		outputtest.Finish(s, c, 1, 0)
		s.Sample(&event.Sample{Source: &event.Source{Name: "deep", MaxFrames: 8}, Stack: c.Stack})
	}
	s.Sample(&event.Sample{Source: &event.Source{Name: "stackless"}})
	if got := strings.Join(r.Log, ","); got != "2,deep,3,deep,stackless" {
		t.Errorf("got %s", got)
	}
}

func TestCheck(t *testing.T) {
	all, _ := decode.Select(nil)
	busy, err := decode.Select([]string{selection.NotIdle})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		syscalls *decode.Selection
		name     string
		ok       bool
	}{{all, "futex", true}, {all, "futx", false}, {busy, "futex", false}, {busy, "read", true}, {nil, "read", false}, {nil, "a:b", true}, {all, "a:c", false}} {
		o := selection.Options{SwitchOff: c.name}
		if err := o.Check(c.syscalls, []event.Source{{Name: "a:b"}}); (err == nil) != c.ok || err != nil && !strings.Contains(err.Error(), c.name) {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}

const cwd = -100

// call makes one whose working directory is /home/u, and descriptor 3 /srv. A
// string argument is a path, and an FD a descriptor.
func call(name string, args ...any) *event.Call {
	c := outputtest.Call(cat, 0, name)
	c.In.FDs = []event.FD{{Number: cwd, Name: []byte("/home/u")}}
	for i, arg := range args {
		if arg == 3 {
			c.In.FDs = append(c.In.FDs, event.FD{Number: 3, Name: []byte("/srv")})
		}
		switch v := arg.(type) {
		case int:
			c.Args[i] = uint64(v)
		case event.FD:
			c.In.FDs = append(c.In.FDs, v)
		case string:
			c.Args[i] = 0x1000 * uint64(i+1)
			c.In.Regions = append(c.In.Regions, event.Region{Addr: c.Args[i], Form: event.String, Data: []byte(v)})
		}
	}
	return c
}

func pathFilter(t *testing.T, next event.Sink, glob string) event.Sink {
	t.Helper()
	globs, err := selection.ParseGlobs([]string{"/none", glob})
	if err != nil {
		t.Fatal(err)
	}
	s := selection.New(next, decoder, selection.Options{Paths: globs})
	s.Begin(&outputtest.Header)
	return s
}

func TestPaths(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	here := dir + "/a[b"
	for _, err := range []error{err, os.Mkdir(here, 0o700), os.Symlink(here, dir+"/link")} {
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(here)
	for _, c := range []struct {
		glob string
		call *event.Call
		want bool
	}{
		{"/etc/*", call("open", "/etc/ssl/cert"), true},
		{"/etc/*", call("open", "/etc"), false},
		{"/etc/", call("open", "//etc/."), true},
		{"/", call("chdir", "../../.."), true},
		{"/home/u/x", call("open", "x"), true},
		{"/home/v/x", call("openat", cwd, "./../v/x"), true},
		{"/home/*", call("openat", cwd, "/etc/x"), false},
		{"/home/u", call("statx", cwd, ""), true},
		{"/srv/x", call("openat", 3, "x"), true},
		{"/home/u/x", call("openat", 3, "x"), false},
		{"/x", call("openat", 9, "x"), false},
		{"*/x", call("openat", 9, "x"), true},
		{"/srv/b", call("renameat", cwd, "a", 3, "b"), true},
		{"/srv/a", call("renameat", cwd, "a", 3, "b"), false},
		{"/home/u/b", call("rename", "a", "b"), true},
		{"/home/u/a", call("symlink", "a", "b"), false},
		{"/a", call("symlink", "/a", "b"), true},
		{"/home/u/x", call("inotify_add_watch", 3, "x"), true},
		{"/srv", call("fstat", 3), true},
		{"*", call("memfd_create", "name"), false},
		{"*", call("read", event.FD{Kind: event.Anonymous, Name: []byte("[eventfd]")}), false},
		{"/run/s", call("accept", event.FD{Kind: event.Socket, Name: []byte("/run/s")}), true},
		{"/end", call("read", event.FD{Name: []byte("/end"), Cut: true}), false},
		{"/a/*.c", call("read", event.FD{Name: []byte("/b/end.h"), Cut: true}), false},
		{"/a/*.c", call("read", event.FD{Name: []byte("/b/end.c"), Cut: true}), true},
		{"/a/*/x", call("openat", 4, "x", event.FD{Number: 4, Name: []byte("/b"), Cut: true}), true},
		{"*/end", call("read", event.FD{Name: []byte("/end"), Cut: true}), true},
		{"*.[!c]", call("open", "x.h"), true},
		{"*.[!c]", call("open", "x.c"), false},
		{"*\xff?", call("open", "\xff\xfe"), true},
		{"sub/*.c", call("open", here+"/sub/x/y.c"), true},
		{"sub/*.c", call("open", "sub/y.c"), false},
		{dir + "/link/new/*", call("open", here+"/new/x"), true},
		{dir + "/link/new/*", call("open", dir+"/link/new/x"), true},
	} {
		r := &outputtest.Recorder{T: t}
		s := pathFilter(t, r, c.glob)
		s.Enter(c.call)
		outputtest.Finish(s, c.call, 1, -2)
		if got := len(r.Log) > 0; got != c.want {
			t.Errorf("%q on %s%v: got %v", c.glob, decoder.Name(c.call), c.call.In.Regions, got)
		}
	}
}

func TestReturnedDescriptorMatches(t *testing.T) {
	r := &outputtest.Recorder{T: t}
	s, c := pathFilter(t, r, "/real"), call("open", "/link")
	s.Enter(c)
	s.Blocked(c)
	c.Out.FDs = []event.FD{{Number: 4, Name: []byte("/real")}}
	outputtest.Finish(s, c, 1, 4)
	if err := s.End(&event.Totals{}); err != nil || len(r.Log) != 1 || r.Totals.Events != 1 {
		t.Errorf("got %q, %+v, %v", r.Log, r.Totals, err)
	}
}

func TestHidingAllocatesNothing(t *testing.T) {
	s, c := pathFilter(t, &outputtest.Recorder{T: t}, "/etc/*"), call("openat", 3, "some/long/name/that/fits/no/small/buffer")
	if n := testing.AllocsPerRun(100, func() { s.Enter(c); s.Finish(c) }); n != 0 {
		t.Errorf("%v allocations for each call", n)
	}
}

func TestBadGlobs(t *testing.T) {
	for _, glob := range []string{"", "/a/[b", `/a\`, "*x/[]"} {
		if _, err := selection.ParseGlobs([]string{glob}); err == nil {
			t.Errorf("%q was taken", glob)
		}
	}
}
