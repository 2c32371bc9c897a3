package decode_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/decode/plan"
	"sysreel/internal/decode/plan/plantest"
	"sysreel/internal/event"
	"sysreel/internal/output/jsonl"
	"sysreel/internal/output/outputtest"
	"sysreel/internal/output/strace"
	"sysreel/internal/output/text"
)

// An argument, or a part of a struct, is an int (a long of the ABI), a sized
// integer, a string (a pointer to it) or one of these.
type (
	// raw is bytes in place.
	raw string
	// mem points to its parts, one after another with no padding. What follows
	// them is unreadable.
	mem []any
	// wrote points to memory that is unreadable until the call returns.
	wrote []any
	// changed points to memory that the call overwrites.
	changed struct{ from, to mem }
	// wide is a pointer in 64 bits.
	wide struct{ to any }
	// gap is padding that only the 64-bit ABIs have.
	gap int
)

const (
	cwd = -100
	// unmapped is an address that cannot be read.
	unmapped = 0xbad000
)

var (
	every  = []abi.ID{abi.AMD64, abi.I386, abi.ARM64}
	x86    = []abi.ID{abi.AMD64, abi.I386}
	bits64 = []abi.ID{abi.AMD64, abi.ARM64}
	amd64  = []abi.ID{abi.AMD64}
	i386   = []abi.ID{abi.I386}
	arm64  = []abi.ID{abi.ARM64}
)

// example is a call, and how it prints on some ABIs. Addresses read as ADDR.
type example struct {
	on   []abi.ID
	name string
	args []any
	ret  int64
	want string
}

func of(args ...any) []any { return args }

// target is a made-up process. Descriptor n, from 3 to 99, is the file /fn.
type target struct {
	abi           abi.ID
	before, after map[uint64][]byte
	exited        bool
}

const blockSize = 1 << 20

func (p *target) process() *plantest.Process {
	return &plantest.Process{
		Read: func(addr uint64) []byte {
			b := p.before[addr&^(blockSize-1)]
			if p.exited {
				b = p.after[addr&^(blockSize-1)]
			}
			return b[min(len(b), int(addr%blockSize)):]
		},
		Describe: describe,
	}
}

func describe(n int32) *event.FD {
	switch {
	case n == cwd:
		return &event.FD{Number: n, Name: []byte("/cwd")}
	case n >= netlinkFD && n < netlinkFD+32:
		return netlinkSocket(n)
	case n >= 3 && n < 100:
		return &event.FD{Number: n, Name: fmt.Appendf(nil, "/f%d", n)}
	}
	return nil
}

func (p *target) place(before, after []byte) int {
	addr := 0x70000000 + len(p.before)*blockSize
	p.before[uint64(addr)], p.after[uint64(addr)] = before, after
	return addr
}

func (p *target) pack(parts ...any) (b []byte) {
	for _, part := range parts {
		switch v := part.(type) {
		case int:
			b = binary.LittleEndian.AppendUint64(b, uint64(v))[:len(b)+p.abi.WordSize()]
		case raw:
			b = append(b, v...)
		case gap:
			b = append(b, make([]byte, int(v)*(p.abi.WordSize()/8))...)
		case string:
			b = append(b, p.pack(mem{raw(v + "\x00")})...)
		case mem:
			data := p.pack(v...)
			b = append(b, p.pack(p.place(data, data))...)
		case wrote:
			b = append(b, p.pack(changed{to: mem(v)})...)
		case changed:
			b = append(b, p.pack(p.place(p.pack(v.from...), p.pack(v.to...)))...)
		case wide:
			b = append(append(b, p.pack(v.to)...), make([]byte, 8-p.abi.WordSize())...)
		default:
			var err error
			if b, err = binary.Append(b, binary.LittleEndian, v); err != nil {
				panic(err)
			}
		}
	}
	return b
}

// newCall lays out a call's arguments and their memory.
func newCall(id abi.ID, nr int32, args []any) (*target, *event.Call) {
	p := &target{abi: id, before: map[uint64][]byte{}, after: map[uint64][]byte{}}
	c := &event.Call{Task: outputtest.Task("test", 1), ABI: id, Nr: nr, Entry: outputtest.Start}
	words := slices.Collect(slices.Chunk(p.pack(args...), id.WordSize()))
	for i, w := range words {
		c.Args[i] = binary.LittleEndian.Uint64(slices.Concat(w, make([]byte, 8)))
	}
	return p, c
}

func plansFor(t testing.TB, id abi.ID, o decode.Options, exprs ...string) *plan.Set {
	t.Helper()
	sel, err := decode.Select(exprs)
	if err != nil {
		t.Fatal(err)
	}
	if id == abi.I386 {
		id = abi.AMD64
	}
	set, err := decode.Plans(id, sel, o)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

var allPlans sync.Map

// planFor returns the plans with every call selected.
func planFor(t testing.TB, id abi.ID, o decode.Options) *plan.Set {
	key := [2]any{id, o}
	set, ok := allPlans.Load(key)
	if !ok {
		set = plansFor(t, id, o)
		allPlans.Store(key, set)
	}
	return set.(*plan.Set)
}

func entryOf(set *plan.Set, c *event.Call) plan.Call {
	switch {
	case c.Uring:
		return set.Uring[c.Nr]
	case c.ABI == abi.Foreign || c.Nr < 0 || c.Nr >= plan.MaxCalls:
		return set.Unknown
	case c.ABI == abi.I386:
		return set.Compat[c.Nr]
	}
	return set.Native[c.Nr]
}

// capture does the kernel's part: it runs both plans of c, calling returns between them.
func capture(set *plan.Set, p *plantest.Process, c *event.Call, ret int64, returns func()) (entry, exit plantest.Result) {
	call := entryOf(set, c)
	entry = p.Run(set.Ops, call.Entry, c.Args, 0)
	returns()
	exit = p.Run(set.Ops, call.Exit, c.Args, ret)
	clear(c.Args[call.Args:])
	c.In, c.Out, c.Ret, c.Outcome, c.Exit = entry.Snapshot, exit.Snapshot, ret, event.Returned, c.Entry
	return entry, exit
}

func (p *target) run(set *plan.Set, c *event.Call, ret int64) (entry, exit plantest.Result) {
	return capture(set, p.process(), c, ret, func() { p.exited = true })
}

// format is an output format with the options that go with it.
type format struct {
	options decode.Options
	sink    func(w io.Writer, d *decode.Decoder) event.Sink
	prefix  *regexp.Regexp
}

var (
	straceFormat = format{
		decode.Options{StringLimit: 32, Strace: true},
		func(w io.Writer, d *decode.Decoder) event.Sink { return strace.New(w, d, strace.Options{}) },
		regexp.MustCompile(`^1 +(\[io_uring\] )?`),
	}
	textFormat = format{
		decode.Options{StringLimit: 128},
		func(w io.Writer, d *decode.Decoder) event.Sink { return text.New(w, d, text.Options{}) },
		regexp.MustCompile(`^.*?test/1 (\[\w+\] )?`),
	}
	jsonFormat = format{
		decode.Options{StringLimit: 128},
		func(w io.Writer, d *decode.Decoder) event.Sink { return jsonl.New(w, d, jsonl.Options{}) },
		regexp.MustCompile(`^.*?"name":|,"abi":"\w+"|\n.*`),
	}

	address = regexp.MustCompile(`0x7[0-9a-f]{2}00000\b`)
	padding = regexp.MustCompile(`\) += `)
)

func (f format) line(c *event.Call) string {
	newSink := func(w io.Writer) event.Sink { return f.sink(w, decode.New(f.options)) }
	out := outputtest.Render(newSink, event.Totals{Events: 1}, func(s event.Sink) {
		c.Outcome = event.Pending
		s.Enter(c)
		outputtest.Finish(s, c, 0, c.Ret)
	})
	out = f.prefix.ReplaceAllString(strings.TrimSuffix(out, "\n"), "")
	return padding.ReplaceAllString(address.ReplaceAllString(out, "ADDR"), ") = ")
}

// check captures and prints each example on each of its ABIs.
func (f format) check(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		for _, id := range e.on {
			nr := outputtest.Number(id, e.name)
			if nr < 0 {
				t.Errorf("%v has no %s", id, e.name)
				continue
			}
			p, c := newCall(id, nr, e.args)
			p.run(planFor(t, id, f.options), c, e.ret)
			if got := f.line(c); got != e.want {
				t.Errorf("on %v:\n got %s\nwant %s", id, got, e.want)
			}
		}
	}
}
