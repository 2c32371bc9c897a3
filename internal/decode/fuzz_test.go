package decode_test

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"testing"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/decode/plan"
	"sysreel/internal/decode/plan/plantest"
	"sysreel/internal/event"
	"sysreel/internal/event/value"
)

// grammar is a Writer that panics unless it is given well-formed values.
type grammar struct {
	brief bool
	open  []nest
}

type nest struct {
	kind   byte // '{', '[', '*' for a reference or '=' for a change
	values int
	named  bool
}

func (g *grammar) start(kind byte) { g.open = append(g.open[:0], nest{kind: kind}) }
func (g *grammar) top() *nest      { return &g.open[len(g.open)-1] }

func must(ok bool, otherwise string) {
	if !ok {
		panic(otherwise)
	}
}

func (g *grammar) value() {
	n := g.top()
	must(n.named == (n.kind == '{'), "a value without a name, or a name outside a struct")
	n.named, n.values = false, n.values+1
}

func (g *grammar) begin(kind byte) {
	g.value()
	g.open = append(g.open, nest{kind: kind})
}

func (g *grammar) end(kind byte) {
	n := g.top()
	must(n.kind == kind && !n.named, "unbalanced")
	must(kind != '*' || n.values == 1, "a reference without exactly one value")
	must(kind != '=' || n.values == 2, "a change without exactly two values")
	g.open = g.open[:len(g.open)-1]
}

func (g *grammar) Field(name string) {
	must(name != "" && !g.top().named, "an empty name, or two in a row")
	g.top().named = true
}

func (g *grammar) Label(name string)             { g.Field(name) }
func (g *grammar) BeginStruct(value.Notation)    { g.begin('{') }
func (g *grammar) EndStruct(bool)                { g.end('{') }
func (g *grammar) BeginList()                    { g.begin('[') }
func (g *grammar) BeginSet()                     { g.begin('[') }
func (g *grammar) EndList(bool, uint64)          { g.end('[') }
func (g *grammar) BeginRef()                     { g.begin('*') }
func (g *grammar) EndRef()                       { g.end('*') }
func (g *grammar) BeginChange()                  { g.begin('=') }
func (g *grammar) Changed()                      { must(*g.top() == nest{'=', 1, false}, "misplaced Changed") }
func (g *grammar) EndChange()                    { g.end('=') }
func (g *grammar) Brief() bool                   { return g.brief }
func (g *grammar) Uniform() bool                 { return false }
func (g *grammar) Date(int64, int64, int)        { must(g.top().values > 0, "a date of nothing") }
func (g *grammar) Bool(bool)                     { g.value() }
func (g *grammar) Int(int64)                     { g.value() }
func (g *grammar) Uint(uint64)                   { g.value() }
func (g *grammar) Hex(uint64)                    { g.value() }
func (g *grammar) Pointer(uint64)                { g.value() }
func (g *grammar) Unreadable(uint64)             { g.value() }
func (g *grammar) Elided(uint64, uint64, string) { g.value() }
func (g *grammar) Enum(value.Name)               { g.value() }
func (g *grammar) Unnamed(uint64, string)        { g.value() }
func (g *grammar) Flags([]value.Name, uint64)    { g.value() }
func (g *grammar) Mode(uint64)                   { g.value() }
func (g *grammar) Limit(uint64)                  { g.value() }
func (g *grammar) Signal(int32)                  { g.value() }
func (g *grammar) SignalSet(uint64)              { g.value() }
func (g *grammar) String([]byte, bool)           { g.value() }
func (g *grammar) Buffer([]byte, bool)           { g.value() }
func (g *grammar) Binary([]byte, bool)           { g.value() }
func (g *grammar) FD(int32, *event.FD)           { g.value() }
func (g *grammar) Port(uint16)                   { g.value() }
func (g *grammar) IP(netip.Addr)                 { g.value() }

// aside lets the values of an Aside come with a label or without.
type aside struct{ *grammar }

func (a aside) Label(string) {}

// decodeAll asks for everything that can be said of c.
func (g *grammar) decodeAll(d *decode.Decoder, c *event.Call) {
	must(d.Name(c) != "", "no name")
	for part := range decode.Tail + 1 {
		g.start('{')
		d.Args(g, c, part)
		g.end('{')
	}
	if c.Errno() == 0 {
		g.start('*')
		d.Result(g, c)
		g.end('*')
	}
	g.start('[')
	d.Aside(aside{g}, c)
	g.end('[')
	d.Remark(c)
	d.Resumes(c)
}

// hostile makes calls whose arguments and memory are drawn from the values most
// likely to go wrong: commands, lengths, pointers into the same memory and near
// its end, and extremes.
type hostile struct {
	*rand.Rand
	memory   []byte
	commands []uint64
}

const hostileBase = 0x10000

func (h *hostile) word() uint64 {
	switch h.IntN(10) {
	case 0:
		return 0
	case 1, 2:
		return h.Uint64N(20)
	case 3:
		return h.Uint64N(300)
	case 4:
		return -h.Uint64N(200)
	case 5:
		return h.Uint64() >> h.IntN(64)
	case 6:
		return hostileBase + uint64(len(h.memory)) - h.Uint64N(64)
	default:
		return hostileBase + h.Uint64N(uint64(len(h.memory)+1))&^7
	}
}

func (h *hostile) scramble(id abi.ID, keep []byte) {
	for i := 0; i+8 <= len(h.memory); i += id.WordSize() {
		binary.LittleEndian.PutUint64(h.memory[i:], h.word())
	}
	copy(h.memory, keep)
}

func (h *hostile) call(set *plan.Set, id abi.ID, nr int32, uring bool, keep []byte) *event.Call {
	c := &event.Call{ABI: id, Nr: nr, Uring: uring}
	h.commands = decode.Commands(h.commands[:0], c)
	for i := range c.Args {
		if c.Args[i] = h.word(); i < 3 && len(h.commands) > 0 && h.IntN(2) == 0 {
			c.Args[i] = h.commands[h.IntN(len(h.commands))]
		}
		c.Args[i] &= 1<<(8*id.WordSize()) - 1
	}
	p := &plantest.Process{Describe: describe, Read: func(addr uint64) []byte {
		return h.memory[min(addr-hostileBase, uint64(len(h.memory))):]
	}}
	h.scramble(id, keep)
	capture(set, p, c, int64(h.word()), func() {
		if h.IntN(2) == 0 {
			h.scramble(id, keep)
		}
	})
	// A record that is full loses the end of a copy, and the copies after it.
	for _, s := range []*event.Snapshot{&c.In, &c.Out} {
		if len(s.Regions) > 0 && h.IntN(4) == 0 {
			s.Regions = s.Regions[:1+h.IntN(len(s.Regions))]
			last := &s.Regions[len(s.Regions)-1]
			last.Data, last.Cut = last.Data[:h.IntN(len(last.Data)+1)], true
		}
	}
	return c
}

var hostileOptions = []decode.Options{
	straceFormat.options, textFormat.options, {StringLimit: 0}, {StringLimit: plan.MaxCopy, Env: true},
}

// everyCall visits a hostile call for each row of each ABI, and more for those with cases.
func everyCall(t testing.TB, seed uint64, memory []byte, visit func(decode.Options, *event.Call)) {
	h := &hostile{Rand: rand.New(rand.NewPCG(seed, 0)), memory: make([]byte, 512)}
	o := hostileOptions[seed%uint64(len(hostileOptions))]
	for id := range abi.Foreign + 1 {
		set := planFor(t, id, o)
		for nr := int32(-1); int(nr) <= len(id.Syscalls()); nr++ {
			for range 1 + len(decode.Commands(nil, &event.Call{ABI: id, Nr: nr})) {
				visit(o, h.call(set, id, nr, false, memory))
			}
		}
		for op := range int32(len(abi.UringOps.For(abi.AMD64)) + 1) {
			visit(o, h.call(set, id, op, true, memory))
		}
	}
}

func FuzzEveryRow(f *testing.F) {
	for seed := range uint64(24) {
		f.Add(seed, []byte{})
	}
	f.Fuzz(func(t *testing.T, seed uint64, memory []byte) {
		var d *decode.Decoder
		everyCall(t, seed, memory, func(o decode.Options, c *event.Call) {
			if d == nil {
				d = decode.New(o)
			}
			defer func() {
				if fault := recover(); fault != nil {
					t.Errorf("%v %s (%d, io_uring %t) %#x = %d", c.ABI, c.ABI.Syscall(c.Nr), c.Nr, c.Uring, c.Args, c.Ret)
					panic(fault)
				}
			}()
			(&grammar{brief: true}).decodeAll(d, c)
			(&grammar{}).decodeAll(d, c)
		})
	})
}

func FuzzSiginfo(f *testing.F) {
	for code := range byte(8) {
		f.Add([]byte{17, 0, 0, 0, 1, 0, 0, 0, code, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9}[:7+2*code])
	}
	f.Fuzz(func(_ *testing.T, info []byte) {
		for id := range abi.Foreign + 1 {
			g := &grammar{}
			g.start('*')
			decode.New(decode.Options{}).Siginfo(g, id, info)
			g.end('*')
		}
	})
}

func TestDecodingAllocatesNothing(t *testing.T) {
	for seed := range uint64(2) {
		g, d := &grammar{brief: seed == 0}, decode.New(hostileOptions[seed])
		everyCall(t, seed, nil, func(_ decode.Options, c *event.Call) {
			if n := testing.AllocsPerRun(3, func() { g.decodeAll(d, c) }); n > 0 {
				t.Errorf("%v %s %#x: %v allocations", c.ABI, d.Name(c), c.Args, n)
			}
		})
	}
}
