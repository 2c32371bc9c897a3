package decode_test

import (
	"io"
	"strings"
	"testing"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

// outline is a Writer that notes the arguments' names, and which are bare pointers.
type outline struct {
	grammar
	words []string
}

func (o *outline) Label(name string) { o.Field(name) }

func (o *outline) Field(name string) {
	if o.grammar.Field(name); len(o.open) == 1 {
		o.words = append(o.words, name)
	}
}

func (o *outline) Pointer(addr uint64) {
	if o.value(); len(o.open) == 1 && addr != 0 {
		o.words[len(o.words)-1] += "*"
	}
}

func TestParts(t *testing.T) {
	for _, e := range []struct {
		name                       string
		args                       []any
		ret                        int64
		given, written, head, tail string
	}{
		{"read", of(3, wrote{raw("a")}, 1), 1, "fd buf* count", "buf", "fd", "buf count"},
		{"read", of(3, wrote{}, 1), -4, "fd buf* count", "", "fd", "buf* count"},
		{"write", of(3, "a", 1), 1, "fd buf count", "", "fd buf count", ""},
		{"wait4", of(1, wrote{0}, 0, 0), 1, "upid stat_addr* options ru", "stat_addr", "upid", "stat_addr options ru"},
		{"nanosleep", of(mem{1, 0}, wrote{0, 1}), 0, "rqtp rmtp*", "", "rqtp", "rmtp*"},
		{"nanosleep", of(mem{1, 0}, wrote{0, 1}), -516, "rqtp rmtp*", "rmtp", "rqtp", "rmtp"},
		{"poll", of(mem{-1}, 1, 0), 1, "ufds nfds timeout_msecs", "ufds", "ufds nfds timeout_msecs", ""},
		{"clone3", of(mem{[8]int64{0x4100}}, 64), 9, "uargs size", "", "uargs size", ""},
		{"clone3", of(mem{[8]int64{0x100000}}, 64), 9, "uargs size", "uargs", "", "uargs size"},
	} {
		p, c := newCall(abi.AMD64, outputtest.Number(abi.AMD64, e.name), e.args)
		p.run(planFor(t, abi.AMD64, straceFormat.options), c, e.ret)
		for part, want := range map[decode.Part]string{decode.Given: e.given, decode.Written: e.written, decode.Head: e.head, decode.Tail: e.tail} {
			o := &outline{grammar: grammar{brief: true}}
			o.start('{')
			more := decode.New(straceFormat.options).Args(o, c, part)
			if got := strings.Join(o.words, " "); got != want || more != (part == decode.Head && e.tail != "") {
				t.Errorf("%s = %d, part %d: got %q and more=%t, want %q", e.name, e.ret, part, got, more, want)
			}
		}
	}
}

func TestUnknownCalls(t *testing.T) {
	for _, c := range []struct {
		abi  abi.ID
		nr   int32
		name string
	}{{abi.AMD64, 999, "syscall_999"}, {abi.I386, -1, "syscall_-1"}, {abi.Foreign, 1, "syscall_1"}} {
		p, call := newCall(c.abi, c.nr, of(1, 2, 3, 4, 5, 16))
		p.run(planFor(t, c.abi, textFormat.options), call, 0)
		want := c.name + "(arg0: 0x1, arg1: 0x2, arg2: 0x3, arg3: 0x4, arg4: 0x5, arg5: 0x10) = 0"
		if got := textFormat.line(call); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestResumes(t *testing.T) {
	d := decode.New(decode.Options{})
	for _, id := range every {
		c := &event.Call{ABI: id, Nr: outputtest.Number(id, "restart_syscall")}
		unknown := d.Resumes(c)
		c.Args[0] = uint64(outputtest.Number(id, "nanosleep")) + 1
		if got := d.Resumes(c); got != "nanosleep" || unknown != "" {
			t.Errorf("%v: resumes %q, and %q when not known", id, got, unknown)
		}
	}
}

func TestUnselectedCallsKeepTheirFlags(t *testing.T) {
	set := plansFor(t, abi.AMD64, decode.Options{}, "none")
	for name, want := range map[string]plan.Flags{
		"fork": plan.Forks, "vfork": plan.Forks, "clone": plan.Forks, "clone3": plan.Forks,
		"execve": plan.Execs, "execveat": plan.Execs,
		"restart_syscall": plan.Restarts, "read": 0,
	} {
		for _, id := range x86 {
			if got := entryOf(set, &event.Call{ABI: id, Nr: outputtest.Number(id, name)}); got.Flags != want || got.Entry != 0 {
				t.Errorf("%v %s: got %+v, want flags %#x and no plan", id, name, got, want)
			}
		}
	}
}

// hotCalls are the commonest calls, with the most steps that their two plans may take.
var hotCalls = []struct {
	name  string
	args  []any
	ret   int64
	steps int
}{
	{"getppid", nil, 1, 0},
	{"close", of(3), 0, 1},
	{"write", of(3, "x", 1), 1, 2},
	{"read", of(3, wrote{raw("x")}, 1), 1, 3},
	{"openat", of(cwd, "/usr/lib/x86_64-linux-gnu/libc.so.6", 0o2000000), 3, 3},
	{"newfstatat", of(3, "", wrote{1, 2, 1, []int32{0o100644, 0, 0, 0}, [13]int64{}}, 0x1000), 0, 4},
	{"mmap", of(0, 8192, 3, 0x22, -1, 0), 0x5000, 1},
	{"futex", of(0x5000, 0x81, 1), 0, 7},
}

func TestHotCallsTakeFewSteps(t *testing.T) {
	for _, h := range hotCalls {
		p, c := newCall(abi.AMD64, outputtest.Number(abi.AMD64, h.name), h.args)
		entry, exit := p.run(planFor(t, abi.AMD64, textFormat.options), c, h.ret)
		if steps := entry.Steps + exit.Steps; steps > h.steps {
			t.Errorf("%s takes %d steps, want at most %d", h.name, steps, h.steps)
		}
	}
}

func BenchmarkPrint(b *testing.B) {
	for _, h := range hotCalls {
		b.Run(h.name, func(b *testing.B) {
			p, c := newCall(abi.AMD64, outputtest.Number(abi.AMD64, h.name), h.args)
			p.run(planFor(b, abi.AMD64, textFormat.options), c, h.ret)
			s := textFormat.sink(io.Discard, decode.New(textFormat.options))
			s.Begin(&outputtest.Header)
			for b.Loop() {
				c.Mark = 0
				s.Enter(c)
				s.Finish(c)
			}
		})
	}
}

func BenchmarkPlans(b *testing.B) {
	for b.Loop() {
		plansFor(b, abi.AMD64, textFormat.options)
	}
}
