package format

import (
	"encoding/binary"
	"strings"
	"testing"
)

const layout = `name: probe
ID: 7
format:
	field:unsigned short common_type;	offset:0;	size:2;	signed:0;

	field:int level;	offset:4;	size:4;	signed:1;
	field:const void * where;	offset:8;	size:8;	signed:0;
	field:char tag[2 + 2];	offset:16;	size:4;	signed:0;
	field:__data_loc char[] path;	offset:20;	size:4;	signed:0;
	field:__rel_loc u16[] ports;	offset:24;	size:4;	signed:0;
	field:__u8 peer[4];	offset:28;	size:4;	signed:0;
	field:char rest[];	offset:40;	size:0;	signed:0;

print fmt: `

func record() []byte {
	b, _ := binary.Append(nil, le, struct {
		typ, level  int32
		where       uint64
		tag         [4]byte
		path, ports uint32
		peer        [4]byte
		pathData    [4]byte
		portsData   [2]uint16
		rest        [3]byte
	}{7, -3, 0xffff0010, [4]byte([]byte("full")), 4<<16 | 32, 4<<16 | 8, [4]byte{10, 0, 0, 1}, [4]byte([]byte("/a\x00x")), [2]uint16{80, 443}, [3]byte{'o', 'k'}})
	return b
}

type someTypes struct{}

func (someTypes) Constant(name string) (uint64, bool)   { return 13, name == "LUCKY" }
func (someTypes) Integer(name string) (int, bool, bool) { return 1, false, name == "tiny_t" }

func symbol(addr uint64) (string, uint64, bool) { return "start", addr & 0xff, addr>>16 == 0xffff }

func compiled(t *testing.T, print string) (*Event, *Printer) {
	t.Helper()
	e, err := Parse(layout + print)
	if err != nil {
		t.Fatal(err)
	}
	return e, e.Compile(someTypes{})
}

func TestPrint(t *testing.T) {
	const beyond = "not printed"
	for _, c := range [][2]string{
		{`"%d %u %hhx %lx 100%%", REC->level, REC->level, REC->level, (REC)->level`, "-3 4294967293 fd fffffffffffffffd 100%"},
		{`"[%5d|%-5d|%05d|%+d|%.3d|%#06x|%#o|%X|%*d]", 1, 2, -3, 4, 5, 6, 8, 255, -3, 9`, "[    1|2    |-0003|+4|005|0x0006|010|FF|9  ]"},
		{`"%s %s %.*s %6s %s%c", REC->tag, __get_str(path), 2, REC->tag, "a" "b", REC->rest, 'x'`, "full /a fu     ab okx"},
		{`"%d %d %d %d %d", 1 + 2 * 3 << 1, -7 / 2, -1 < 1U, -1L < 1U, REC->level >> 1`, "14 -3 0 1 -2"},
		{`"%d %d %lu %d", (tiny_t)REC->level, (LUCKY) - 1, sizeof(u16) + sizeof(REC->tag), REC->peer[0]`, "253 12 6 10"},
		{`"%s", REC->level > 0 ? "up" : !REC->level ? "even" : "down"`, "down"},
		{`"%s %s", __print_symbolic(REC->level, { 1, "A" }, { -3, "B" }), __print_symbolic(5, { LUCKY, "C" }, { -1, ((void *)0) })`, "B 0x5"},
		{`"%s", __print_flags(REC->level & 0x1f, "|", { 5, "BOTH" }, { 1, "ONE" }, { (1UL << 3), "EIGHT" })`, "BOTH|EIGHT|0x10"},
		{`"%p %ps %pS %pS %pI4", REC->where, REC->where, (void *)REC->where, (void *)1, REC->peer`, "0xffff0010 start start+0x10 0x1 10.0.0.1"},
		{`"%s %s", __print_hex(REC->peer, 9), __print_array(__get_rel_dynamic_array(ports), __get_rel_dynamic_array_len(ports) / 2, 2)`, "0a 00 00 01 {0x50,0x1bb}"},
		{`"%s", REC->level > 0 ? REC->tag : ((void *)0)`, "(null)"},
		{`"%s", REC->where`, beyond},
		{`"%d", helper(REC->level)`, beyond},
		{`"%d", variable`, beyond},
		{`"%d", REC->peer[4]`, beyond},
		{`"%d", 1 / (REC->level + 3)`, beyond},
		{`"%s", __print_symbolic(REC->level, { UNKNOWN, "A" })`, beyond},
		{`"%d %d", 1`, beyond},
		{`"%d", ` + strings.Repeat("(", 100000), beyond},
	} {
		_, p := compiled(t, c[0])
		text, ok := p.Append(nil, record(), symbol)
		if !ok {
			text = []byte(beyond)
		}
		if string(text) != c[1] {
			t.Errorf("%.200s:\n got %s\nwant %s", c[0], text, c[1])
		}
	}
}

func TestOnlyAFieldsOwnTableNamesIt(t *testing.T) {
	for print, named := range map[string]bool{
		`"%d %s", unknown(), __print_symbolic((long)REC->level, { 1, "A" })`:                                     true,
		`"%s", REC->level & 3 ? __print_flags(REC->level & 3, "|", { 1, "A" }) : "NONE"`:                         true,
		`"%s", __print_symbolic(REC->level & 3, { 1, "A" })`:                                                     false,
		`"%s", __print_symbolic((u8)REC->level, { 1, "A" })`:                                                     false,
		`"%s", __print_flags(REC->level >> 1, "|", { 1, "A" })`:                                                  false,
		`"%s", REC->where ? __print_symbolic(REC->level, { 1, "A" }) : __print_symbolic(REC->level, { 1, "B" })`: false,
	} {
		if e, p := compiled(t, print); (p.Use(e.Field("level")).Table != nil) != named {
			t.Errorf("%s: want named=%t", print, named)
		}
	}
}

func FuzzFormat(f *testing.F) {
	f.Add(layout+`"%*s %pISpc %s", REC->level ? 1 : 2, __get_str(path), REC->rest, __print_flags(REC->level, "|", { 1, "A" })`, record())
	f.Add(layout+`"%s %d", __print_array(REC->peer, sizeof(REC->peer), 2), (u8)REC->tag[REC->level % 'a']`, record()[:22])
	f.Fuzz(func(t *testing.T, text string, record []byte) {
		e, err := Parse(text)
		if err != nil {
			return
		}
		for i := range e.Fields {
			if b, _ := e.Fields[i].Bytes(record); len(b) > len(record) {
				t.Errorf("%s has %d bytes of %d", e.Fields[i].Name, len(b), len(record))
			}
		}
		e.Compile(someTypes{}).Append(nil, record, symbol)
	})
}
