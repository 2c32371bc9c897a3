package fetch_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"strings"
	"testing"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output/jsonl"
	"sysreel/internal/probe"
	"sysreel/internal/probe/fetch"
)

var le = binary.LittleEndian

// machine runs steps as bpf/fetch.h does, on memory that starts at origin.
type machine struct {
	registers []uint64
	memory    []byte
	raw       []byte
}

const (
	origin = 0x1000

	itemBytes, itemString, itemValue = 0, 1, 32
	itemFault                        = 2
)

func (m *machine) at(addr, n uint64) []byte {
	if addr < origin || addr-origin+n > uint64(len(m.memory)) {
		return nil
	}
	return m.memory[addr-origin:][:n]
}

func (m *machine) item(kind, flags byte, key uint64, data []byte) {
	m.raw = append(le.AppendUint32(le.AppendUint64(m.raw, key), uint32(len(data))), kind, flags, 0, 0)
	m.raw = append(append(m.raw, data...), make([]byte, -len(data)&7)...)
}

func (m *machine) copy(kind byte, addr, n uint64) {
	if data := m.at(addr, n); data == nil && n > 0 {
		m.item(kind, itemFault, addr, nil)
	} else {
		m.item(kind, 0, addr, data)
	}
}

func (m *machine) run(steps []fetch.Step) []byte {
	m.raw = make([]byte, 8)
	var v, length uint64
	var failed bool
	for _, s := range steps {
		if s.From != 0 {
			v = m.registers[s.From-1]
		}
		switch size := uint64(s.Size); {
		case s.Code == fetch.Constant:
			v = s.Imm
		case s.Code == fetch.Above:
			failed = failed || v <= s.Imm
		case s.Code == fetch.Length:
			length = min(v, s.Imm) * size
		case s.Code == fetch.Add:
			v += s.Imm
		case s.Code == fetch.Value && failed:
			m.item(itemValue, itemFault, v, nil)
		case failed:
		case s.Code == fetch.Load:
			v += s.Imm
			if failed = m.at(v, 8) == nil; !failed {
				v = le.Uint64(m.at(v, 8))
			}
		case s.Code == fetch.Value:
			m.copy(itemValue, v+s.Imm, size)
		case v == 0:
		case s.Code == fetch.Bytes && size > 0:
			m.copy(itemBytes, v, size)
		case s.Code == fetch.Bytes:
			m.copy(itemBytes, v, length)
		case s.Code == fetch.String:
			text, _, _ := bytes.Cut(m.memory[v-origin:], []byte{0})
			m.item(itemString, 0, v, text)
		}
		failed = failed && s.Code < fetch.Value
	}
	return m.raw
}

// shown returns the args of a hit, in JSON.
func shown(t testing.TB, layout string, raw []byte) string {
	var out bytes.Buffer
	header := &event.Header{Sources: []event.Source{{Name: "p", Kind: event.Probe, Format: layout}}}
	sink := jsonl.New(&out, decode.New(decode.Options{}), jsonl.Options{})
	sink.Begin(header)
	sink.Sample(&event.Sample{Source: &header.Sources[0], Raw: raw})
	var line struct{ Args json.RawMessage }
	if err := sink.End(&event.Totals{}); err != nil {
		t.Fatal(err)
	}
	if err := json.NewDecoder(strings.NewReader(out.String())).Decode(&line); err != nil {
		t.Fatalf("%v in %s", err, &out)
	}
	return string(line.Args)
}

func register(n int) probe.Piece {
	return probe.Piece{Size: 8, Base: probe.FromRegister, Register: probe.Register{Offset: 8 * n}}
}

func words(all ...uint64) (b []byte) {
	for _, w := range all {
		b = le.AppendUint64(b, w)
	}
	return b
}

var (
	integer  = &probe.Type{Kind: probe.Signed, Size: 8}
	goString = &probe.Type{Kind: probe.GoString, Size: 16}
	pair     = &probe.Type{Kind: probe.Struct, Size: 16, Fields: []probe.Field{
		{Name: "n", Type: integer}, {Name: "text", Offset: 8, Type: &probe.Type{Kind: probe.String, Size: 8}},
	}}
	nowhere = probe.Piece{Size: 8, Base: probe.FromNowhere}
	two     = []probe.Piece{register(0), register(1)}
)

var cases = []struct {
	name      string
	arg       probe.Arg
	registers []uint64
	memory    []byte
	want      string
}{
	{"optimised out", probe.Arg{Absent: "optimised out"}, nil, nil, `{"absent":"optimised out"}`},
	{"part of a register", probe.Arg{Type: &probe.Type{Kind: probe.Signed, Size: 2}, Pieces: two[:1]}, []uint64{0x1234fffe}, nil, `-2`},
	{"bitfield", probe.Arg{Type: &probe.Type{Kind: probe.Signed, Size: 8, Bits: 3, Shift: 4}, Pieces: two[:1]}, []uint64{0x5f}, nil, `-3`},
	{"not a number", probe.Arg{Type: &probe.Type{Kind: probe.Float, Size: 8}, Pieces: two[:1]}, []uint64{1<<64 - 1}, nil, `"NaN"`},
	{"half optimised out", probe.Arg{Type: pair, Pieces: []probe.Piece{register(0), nowhere}}, []uint64{7}, nil,
		`{"n":7,"text":{"absent":"optimised out"}}`},
	{"pointer to a struct", probe.Arg{Type: &probe.Type{Kind: probe.Pointer, Size: 8, Elem: pair}, Pieces: two[:1]},
		[]uint64{origin}, words(5, origin+16, 'x'), `{"n":5,"text":"x"}`},
	{"bad pointer on the way", probe.Arg{Type: pair, Pieces: []probe.Piece{{Size: 16, Base: probe.FromRegister, Loads: []int64{8}, Memory: true}}},
		[]uint64{0}, nil, `{"unreadable":8}`},
	{"empty string", probe.Arg{Type: goString, Pieces: two}, []uint64{0, 0}, nil, `""`},
	{"cut bytes", probe.Arg{Type: &probe.Type{Kind: probe.GoSlice, Size: 24, Elem: &probe.Type{Kind: probe.Unsigned, Size: 1}}, Pieces: two},
		[]uint64{origin, 6}, []byte("abcdef"), `{"text":"abcd","cut":true}`},
	{"strings that share their start", probe.Arg{Type: &probe.Type{Kind: probe.GoSlice, Size: 24, Elem: goString}, Pieces: append(two, nowhere)},
		[]uint64{origin, 2}, append(words(origin+48, 1, origin+48, 2, origin+50, 6), "absecret"...), `["a","ab"]`},
}

func TestValues(t *testing.T) {
	for _, c := range cases {
		c.arg.Name = "v"
		plan, err := fetch.Compile(&probe.Site{Args: []probe.Arg{c.arg}}, 4)
		if err != nil {
			t.Fatal(err)
		}
		raw := (&machine{registers: c.registers, memory: c.memory}).run(plan.Steps)
		if got, want := shown(t, plan.Layout, raw), `{"v":`+c.want+`}`; got != want {
			t.Errorf("%s: got %s, want %s", c.name, got, want)
		}
		if len(raw) > 8+plan.Size || bytes.Contains(raw, []byte("secret")) {
			t.Errorf("%s: recorded too much: %q", c.name, raw)
		}
	}
}

// A recording may hold any layout and any bytes.
func FuzzShow(f *testing.F) {
	for _, c := range cases {
		plan, _ := fetch.Compile(&probe.Site{Args: []probe.Arg{c.arg}}, 4)
		f.Add(plan.Layout, (&machine{registers: c.registers, memory: c.memory}).run(plan.Steps))
	}
	f.Fuzz(func(t *testing.T, layout string, raw []byte) { shown(t, layout, raw) })
}
