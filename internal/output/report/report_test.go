package report

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	pprof "github.com/google/pprof/profile"
	"golang.org/x/sys/unix"

	"sysreel/internal/analysis/profile"
	"sysreel/internal/analysis/samples"
	"sysreel/internal/file/perfdata/perfdatatest"
	"sysreel/internal/symbol"
)

// The functions of the made-up process, which it lists as a JIT compiler would, and of its kernel.
const (
	mainAt, parseAt, walkAt, oddAt, libraryAt = 0x1010, 0x1110, 0x1210, 0x1310, 0x9010
	kernelText, copyAt                        = 0xffffffff81000000, 0xffffffff81000110

	generated = "1000 100 main\n1100 100 parse\n1200 100 walk\n1300 100 odd;\x1b[2J\xff\n"
	// It is of another boot, 0x2000000 further up.
	kallsyms = "ffffffff83000000 T _stext\nffffffff83000000 T _text\nffffffff83000100 T copy\nffffffff83000200 T _etext\n"
)

func sources(t testing.TB) symbol.Sources {
	s := symbol.Sources{Root: t.TempDir(), Cache: t.TempDir()}
	s.Kallsyms = filepath.Join(s.Root, "kallsyms")
	for _, err := range []error{
		os.Mkdir(filepath.Join(s.Root, "tmp"), 0o700),
		os.WriteFile(filepath.Join(s.Root, "tmp", "perf-7.map"), []byte(generated), 0o600),
		os.WriteFile(s.Kallsyms, []byte(kallsyms), 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func demo() *perfdatatest.Builder {
	b := &perfdatatest.Builder{PID: 7, TID: 7, Time: 5_000_001_002}
	clock := b.Clock()
	b.MapKernel(kernelText)
	b.Exec("demo")
	b.Map(0x1000, 0x1000, "//anon")
	b.Map(0x9000, 0x1000, "/lib/libgone.so")
	b.Sample(clock, 40, walkAt, walkAt, parseAt, mainAt)
	b.Sample(clock, 20, walkAt+1, mainAt, 0xbad, parseAt)
	b.Sample(clock, 25, copyAt, parseAt, mainAt)
	b.Fork(7, 8)
	b.TID = 8
	b.Comm("new\nline")
	b.Sample(clock, 10, oddAt)
	b.Sample(clock, 5, libraryAt, oddAt)
	return b
}

func open(t *testing.T, b *perfdatatest.Builder) *samples.File {
	t.Helper()
	f, err := samples.New(bytes.NewReader(b.File()), "test.data", sources(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

// query is what the command line asks of a profile.
type query struct {
	samples.Selection
	keys        string
	granularity profile.Granularity
}

func (q query) of(f *samples.File) (*profile.Profile, error) {
	if q.keys == "" {
		q.keys = "comm,dso,symbol"
	}
	keys, err := profile.ParseKeys(q.keys)
	if err != nil {
		return nil, err
	}
	return f.Profile(&q.Selection, profile.Options{Keys: keys, Granularity: q.granularity}, samples.MaxFrames)
}

func folded(p *profile.Profile) func(io.Writer) error {
	return func(w io.Writer) error { return WriteFolded(w, p) }
}

func build(t *testing.T, b *perfdatatest.Builder, q query) *profile.Profile {
	t.Helper()
	p, err := q.of(open(t, b))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// prints takes ' for the backquote.
func prints(t *testing.T, write func(io.Writer) error, want string) {
	t.Helper()
	var got strings.Builder
	if err := write(&got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want[1:], strings.ReplaceAll(got.String(), "`", "'")); diff != "" {
		t.Error(diff)
	}
}

func tables(p *profile.Profile, o TableOptions) func(io.Writer) error {
	return func(w io.Writer) error { return WriteTables(w, p, o) }
}

const heading = `
# Samples: 5 of event 'cpu-clock'
# Event count: 100
#`

func TestCallers(t *testing.T) {
	prints(t, tables(build(t, demo(), query{}), TableOptions{Callers: true, CallerLimit: 6}), heading+`
# Overhead  Command    Shared Object      Symbol
    60.00%  demo       [anon]             [.] walk
            |-40.00%- walk
            |         parse
            |         main
            '-20.00%- main

    25.00%  demo       [kernel.kallsyms]  [k] copy
            '-25.00%- parse
                      main

    10.00%  new\nline  [anon]             [.] odd;\x1b[2J\xff
     5.00%  new\nline  libgone.so         [.] 0x0000000000000010
`)
}

func TestChildrenCountRecursionOnce(t *testing.T) {
	prints(t, tables(build(t, demo(), query{keys: "symbol"}), TableOptions{Children: true, Samples: true, RowLimit: 20}), heading+`
# Children    Self  Samples  Symbol
    85.00%   0.00%        0  [.] main
    65.00%   0.00%        0  [.] parse
    60.00%  60.00%        2  [.] walk
    25.00%  25.00%        1  [k] copy
`)
}

func TestKeysAndSelection(t *testing.T) {
	prints(t, tables(build(t, demo(), query{keys: "dso,pid"}), TableOptions{}), heading+`
# Overhead  Shared Object      PID
    70.00%  [anon]             7
    25.00%  [kernel.kallsyms]  7
     5.00%  libgone.so         7
`)
	p := build(t, demo(), query{keys: "tid,comm", granularity: profile.Names, Selection: samples.Selection{TIDs: []int{8}}})
	prints(t, folded(p), `
tid=8 new\nline;odd:\x1b[2J\xff 10
tid=8 new\nline;odd:\x1b[2J\xff;[libgone.so] 5
`)
	for want, o := range map[string]query{
		"record with --sample-cpu":      {keys: "cpu"},
		`no event "cpu", but cpu-clock`: {Selection: samples.Selection{Events: []string{"cpu"}}},
		`"3,2" is no span of time`:      {Selection: samples.Selection{Times: "3,2"}},
		"header lacks":                  {Selection: samples.Selection{Times: "10%"}},
	} {
		if _, err := o.of(open(t, demo())); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFolded(t *testing.T) {
	p := build(t, demo(), query{granularity: profile.Names, keys: "symbol"})
	prints(t, folded(p), `
main;parse;copy 25
main;parse;walk;walk 40
main;walk 20
odd:\x1b[2J\xff 10
odd:\x1b[2J\xff;[libgone.so] 5
`)
	if got := p.Notes; !slices.Equal(got, []string{"no symbols: /lib/libgone.so is not here, or cannot be read"}) {
		t.Errorf("warnings: %q", got)
	}
}

func TestAddressSpacesChange(t *testing.T) {
	b := &perfdatatest.Builder{PID: 20, TID: 20, Time: 1}
	clock := b.Clock()
	b.Exec("parent")
	b.Map(0x1000, 0x1000, "/first")
	b.Fork(21, 21)
	b.Map(0x1000, 0x1000, "/second")
	b.Sample(clock, 1, mainAt)
	b.PID, b.TID = 21, 21
	b.Sample(clock, 2, mainAt)
	b.Exec("child")
	b.Sample(clock, 3, mainAt)
	b.Map(0x1000, 0x1000, "/third")
	b.Fork(21, 22)
	b.Exit()
	// The first thread is long forgotten when the second is sampled.
	for b.PID = 100; b.PID < 10_000; b.PID++ {
		b.TID = b.PID
		b.Exec("other")
		b.Exit()
	}
	b.PID, b.TID = 21, 22
	b.Sample(clock, 4, mainAt)
	prints(t, folded(build(t, b, query{granularity: profile.Names})), `
child;[third] 4
child;[unknown] 3
parent;[first] 2
parent;[second] 1
`)
}

func TestTooManyMappings(t *testing.T) {
	b := &perfdatatest.Builder{PID: 1, TID: 1}
	b.Clock()
	for i := range uint64(30_000) {
		b.Map(i<<12, 1<<12, "/lib")
	}
	// Each of these small records would copy them all.
	for child := uint32(2); child < 10_000; child++ {
		b.PID, b.TID = 1, 1
		b.Fork(child, child)
		b.PID, b.TID = child, child
		b.Map(0, 1, "/lib")
	}
	if _, err := (query{}).of(open(t, b)); err == nil || !strings.Contains(err.Error(), "too many mappings") {
		t.Errorf("got %v", err)
	}
}

func TestPprof(t *testing.T) {
	b := demo()
	b.Sample(b.Event("faults", unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS), 3, parseAt, mainAt)
	var out bytes.Buffer
	if err := WritePprof(&out, build(t, b, query{granularity: profile.Addresses})); err != nil {
		t.Fatal(err)
	}
	p, err := pprof.Parse(&out)
	if err != nil {
		t.Fatal(err)
	}
	got := []string{p.DefaultSampleType}
	for _, kind := range p.SampleType {
		got = append(got, kind.Type+"/"+kind.Unit)
	}
	for _, s := range p.Sample {
		line := fmt.Sprint(s.Label["comm"], s.Value)
		for _, l := range s.Location {
			line += " " + l.Line[0].Function.Name
		}
		got = append(got, line+" in "+s.Location[0].Mapping.File)
	}
	if diff := cmp.Diff([]string{
		"cpu-clock", "cpu-clock_samples/count", "cpu-clock/nanoseconds", "faults_samples/count", "faults/count",
		"[demo] [1 40 0 0] walk walk parse main in [anon]",
		"[demo] [1 20 0 0] walk main in [anon]",
		"[demo] [1 25 0 0] copy parse main in [kernel.kallsyms]",
		`[new\nline] [1 10 0 0] odd;\x1b[2J\xff in [anon]`,
		`[new\nline] [1 5 0 0] [libgone.so] odd;\x1b[2J\xff in /lib/libgone.so`,
		`[new\nline] [0 0 1 3] parse main in [anon]`,
	}, got); diff != "" {
		t.Error(diff)
	}
}

const hitFields = "format:\n\tfield:int n;\toffset:0;\tsize:4;\tsigned:1;\n\tfield:char name[4];\toffset:4;\tsize:4;\tsigned:0;\n\n"

func withTracepoints() *perfdatatest.Builder {
	b := demo()
	b.Hit(b.Tracepoint("a", hitFields+`print fmt: "%s has %d", REC->name, REC->n`), int32(-2), "x\ny\x00")
	b.Hit(b.Tracepoint("b", hitFields+`print fmt: "%d", in_the_kernel(REC->n)`), int32(-2), "x\ny\x00")
	return b
}

func TestScript(t *testing.T) {
	script := func(o ScriptOptions) func(io.Writer) error {
		return func(w io.Writer) error { return WriteScript(w, open(t, withTracepoints()), o) }
	}
	prints(t, script(ScriptOptions{Selection: samples.Selection{Events: []string{"test"}}, Nanoseconds: true}), `
        new\nline     8     5.000001002:    test:a: x\ny has -2
        new\nline     8     5.000001002:    test:b: n=-2 name=x\ny
`)
	prints(t, script(ScriptOptions{Selection: samples.Selection{Comms: []string{"demo"}}, MaxFrames: 2}), strings.ReplaceAll(`
demo     7     5.000001:         40 cpu-clock:$
	            1210 walk+0x10 ([anon])
	            1210 walk+0x10 ([anon])

demo     7     5.000001:         20 cpu-clock:$
	            1211 walk+0x11 ([anon])
	            1010 main+0x10 ([anon])

demo     7     5.000001:         25 cpu-clock:$
	ffffffff81000110 copy+0x10 ([kernel.kallsyms])
	            1110 parse+0x10 ([anon])

`, "$", " "))
}

// Whatever a file holds, no format fails, and none lets a control character through.
func FuzzFormats(f *testing.F) {
	f.Add(withTracepoints().File())
	f.Add(withTracepoints().Pipe())
	s := sources(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		var text bytes.Buffer
		read := func(use func(*samples.File)) {
			if file, err := samples.New(bytes.NewReader(data), "fuzz", s); err == nil {
				defer file.Close()
				use(file)
			}
		}
		read(func(file *samples.File) { _ = WriteScript(&text, file, ScriptOptions{MaxFrames: 8}) })
		read(func(file *samples.File) {
			o := ScriptOptions{Records: []uint32{1, 2, 3, 4, 7, 10, 14, 15, 16, 19, 68}}
			_ = o.Fields.Set("+pid,+misc,+srcline")
			_, _ = WriteHeader(&text, file), WriteScript(&text, file, o)
		})
		read(func(file *samples.File) { _ = WriteStats(&text, file) })
		read(func(file *samples.File) {
			p, err := query{granularity: profile.Addresses}.of(file)
			if err != nil {
				return
			}
			var encoded bytes.Buffer
			for _, err := range []error{
				WriteTables(&text, p, TableOptions{Children: true, Callers: true}), WriteFolded(&text, p), WriteFlameGraph(&text, p), WritePprof(&encoded, p),
			} {
				if err != nil {
					t.Fatal(err)
				}
			}
			if _, err := pprof.Parse(&encoded); err != nil {
				t.Fatal(err)
			}
		})
		if i := bytes.IndexFunc(text.Bytes(), func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }); i >= 0 {
			t.Errorf("printed %q", text.Bytes()[max(i-40, 0):i+1])
		}
	})
}
