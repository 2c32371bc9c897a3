package decode_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/outputtest"
	textformat "sysreel/internal/output/text"
)

// column is a field of a made-up tracepoint, with its value.
type column struct {
	declaration string
	value       any
}

func sampleOf(name, print string, columns ...column) *event.Sample {
	s := &event.Sample{Source: &event.Source{Name: "test:" + name, Format: "name: " + name + "\nID: 1\nformat:\n"}}
	for _, c := range columns {
		offset := len(s.Raw)
		s.Raw, _ = binary.Append(s.Raw, binary.LittleEndian, c.value)
		signed := 0
		if strings.Contains(fmt.Sprintf(" %T", c.value), " int") {
			signed = 1
		}
		s.Source.Format += fmt.Sprintf("\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:%d;\n", c.declaration, offset, len(s.Raw)-offset, signed)
	}
	s.Source.Format += "\nprint fmt: " + print + "\n"
	return s
}

const kernelText = 0xffffffff81000000

func tracepoints(t testing.TB, lists bool) (*decode.Decoder, *decode.Tracepoints) {
	builder, err := btf.NewBuilder([]btf.Type{
		&btf.Enum{Name: "colour", Size: 4, Values: []btf.EnumValue{{Name: "RED"}, {Name: "GREEN", Value: 2}}},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	types, err := builder.Spec()
	if err != nil {
		t.Fatal(err)
	}
	d := decode.New(decode.Options{Types: types})
	return d, d.Tracepoints(decode.TracepointOptions{BitmaskList: lists, KernelSymbol: func(addr uint64) (string, uint64, bool) {
		return "start", addr - kernelText, addr >= kernelText
	}})
}

func sampleSink(t testing.TB, w io.Writer, lists bool) event.Sink {
	d, describer := tracepoints(t, lists)
	sink := textformat.New(w, d, textformat.Options{Samples: output.Samples{Tracepoints: describer}})
	sink.Begin(&outputtest.Header)
	return sink
}

var (
	scalars = sampleOf("scalars",
		`"%s %s %s %pS %lx", __print_symbolic(REC->state, { GREEN, "GO\"" }), REC->how ? __print_flags(REC->how, "|", { 1, "R" }, { 4, "X" }) : "-", unknown(), REC->site, REC->bits`,
		column{"int common_pid", int32(1)}, column{"int level", int32(-3)}, column{"bool done", true},
		column{"enum colour paint", uint32(2)}, column{"enum colour odd", uint32(9)}, column{"u8 state", uint8(2)},
		column{"unsigned int how", uint32(0x15)}, column{"unsigned long site", uint64(kernelText + 16)},
		column{"unsigned long bits", uint64(255)}, column{"void * object", uint64(kernelText + 8)},
		column{"void * whole", uint64(kernelText)}, column{"dev_t dev", uint32(8<<20 | 1)})
	arrays = sampleOf("arrays", `"%pI4", REC->peer`,
		column{"__data_loc char[] path", uint32(4<<16 | 12)}, column{"__data_loc cpumask_t cpus", uint32(8<<16 | 16)},
		column{"__data_loc char[] outside", uint32(9<<16 | 999)}, column{"char comm[4]", []byte("a\x1b\x00b")},
		column{"u32 words[2]", []uint32{0x105, 0}}, column{"u8 peer[4]", []byte{10, 0, 0, 1}}, column{"u8 key[2]", []byte{1, 2}})
	opening = sampleOf("sys_enter_openat", `""`,
		column{"int __syscall_nr", int32(0)}, column{"int dfd", uint64(0xffffff9c)}, column{"const char * filename", uint64(0x1000)},
		column{"int flags", uint64(0o2000001)}, column{"umode_t mode", uint64(0)})
)

func TestTracepointFields(t *testing.T) {
	for _, c := range []struct {
		sample *event.Sample
		lists  bool
		want   string
	}{
		{scalars, false, `(level: -3, done: true, paint: GREEN, odd: 9, state: GO?, how: R|X|0x10, site: start+0x10, bits: 0xff, ` +
			`object: 0xffffffff81000008, whole: start, dev: { .major: 8, .minor: 1 })`},
		{arrays, false, `(path: "a\x1b", cpus: "00000000,00000105", comm: "a\x1b", words: [261, 0], peer: 10.0.0.1, key: "\x01\x02")`},
		{arrays, true, `cpus: [0, 2, 8],`},
		{opening, false, `(dfd: CWD, filename: 0x1000, flags: WRONLY|CLOEXEC)`},
	} {
		var out strings.Builder
		sink := sampleSink(t, &out, c.lists)
		sink.Sample(c.sample)
		if err := sink.Advance(1); err != nil || !strings.Contains(out.String(), c.want) {
			t.Errorf("got %s (%v), want %s", &out, err, c.want)
		}

		sink = sampleSink(t, io.Discard, c.lists)
		if n := testing.AllocsPerRun(100, func() { sink.Sample(c.sample) }); n > 0 {
			t.Errorf("%s: %v allocations for each sample", c.sample.Source.Name, n)
		}
	}
}

func TestTracepointFilters(t *testing.T) {
	_, describer := tracepoints(t, false)
	for _, c := range []struct {
		sample       *event.Sample
		filter, want string
	}{
		{scalars, `paint==GREEN&&(how & R|X || level > -2)`, `paint==2&&(how&5||level>-2)`},
		{scalars, `level == -ENOENT || level==SIGKILL||CPU==0x1`, `level==-2||level==9||CPU==0x1`},
		{scalars, `site.function == start`, `site.function==start`},
		{scalars, `level == 1 || level == 2, paint == RED`, `(level==1||level==2)&&paint==0`},
		{arrays, `path ~ /etc/* && comm != "a == B" && cpus & CPUS{1}`, `path~"/etc/*"&&comm!="a == B"&&cpus&CPUS{1}`},
		{opening, `flags & O_CREAT|TRUNC`, `flags&576`},
		{scalars, `paint == BLUE`, `field paint has no value "BLUE"; it has RED, GREEN`},
		{opening, `flag & 1`, `no field "flag"; it has __syscall_nr, dfd, filename, flags, mode, common_pid`},
	} {
		got, err := describer.Filter(c.sample.Source.Format, c.filter)
		if err != nil {
			got, _, _ = strings.Cut(strings.TrimPrefix(err.Error(), "column 1: "), "\n")
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.filter, got, c.want)
		}
	}
}

func FuzzTracepoint(f *testing.F) {
	for _, s := range []*event.Sample{scalars, arrays, opening} {
		f.Add(s.Source.Format, s.Raw, "paint == GREEN|-1")
	}
	f.Fuzz(func(t *testing.T, format string, raw []byte, filter string) {
		var out strings.Builder
		sink := sampleSink(t, &out, len(raw)%2 == 0)
		sink.Sample(&event.Sample{Source: &event.Source{Name: "a:b", Format: format}, Raw: raw})
		if err := sink.Advance(1); err != nil || strings.Count(out.String(), "\n") != 1 || strings.Contains(out.String(), "\x1b") {
			t.Errorf("not one line of text (%v): %q", err, &out)
		}
		_, describer := tracepoints(t, false)
		_, _ = describer.Filter(format, filter) // It must only not panic.
	})
}
