package object

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"io"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"sysreel/internal/binary/lines"
	"sysreel/internal/binary/pclntab"
	"sysreel/internal/binary/unwind"
)

type memorySource struct{ *bytes.Reader }

func (memorySource) Path() string                        { return "memory" }
func (memorySource) Others(string) iter.Seq[io.ReaderAt] { return func(func(io.ReaderAt) bool) {} }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(image []byte) (*Object, error) { return Open(memorySource{bytes.NewReader(image)}) }

func compile(t testing.TB, flags ...string) []byte {
	program := filepath.Join(t.TempDir(), "steps")
	args := append([]string{"-O2", "-g", "-o", program, "../../symbol/testdata/steps.c"}, flags...)
	if out, err := exec.Command("clang-19", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return must(os.ReadFile(program))
}

func TestLinesAgreeWithDebugDwarf(t *testing.T) {
	for _, flags := range []string{"-gdwarf-2", "-gdwarf-4 -gz", "-gdwarf-5 -ffunction-sections", "-gdwarf-4 -gdwarf64"} {
		image := compile(t, strings.Fields(flags)...)
		o, data := must(open(image)), must(must(elf.NewFile(bytes.NewReader(image))).DWARF())
		table := must(data.LineReader(must(data.Reader().Next())))
		var checked int
		var row, next dwarf.LineEntry
		for row.EndSequence = true; table.Next(&next) == nil; row = next {
			for addr := row.Address; !row.EndSequence && addr < next.Address; addr++ {
				got := o.Place(addr)
				if got.Line != row.Line || row.Line != 0 && filepath.Base(got.File) != filepath.Base(row.File.Name) {
					t.Fatalf("%s: %#x is at %+v, want %s:%d", flags, addr, got, row.File.Name, row.Line)
				}
				if _, err := os.Stat(got.File); got.Line != 0 && err != nil {
					t.Fatalf("%s: %v", flags, err)
				}
				checked++
			}
		}
		if checked < 100 {
			t.Errorf("%s: only %d addresses", flags, checked)
		}
	}
}

func TestGoTableAgreesWithTheRuntime(t *testing.T) {
	o := must(open(must(os.ReadFile("/proc/self/exe"))))
	start := reflect.ValueOf(bytes.Index).Pointer()
	var checked int
	for pc := start; pc < start+1<<19; pc += 97 {
		f := runtime.FuncForPC(pc)
		file, line := f.FileLine(pc)
		if line <= 0 {
			continue // padding
		}
		// The runtime names the innermost inlined function, and abridges type arguments.
		name, _, _ := strings.Cut(runtime.FuncForPC(f.Entry()).Name(), "[")
		got := o.Place(uint64(pc))
		if len(got.Inlines) > 0 {
			inner := got.Inlines[0]
			if got.File, got.Line = inner.File, inner.Line; !strings.HasPrefix(inner.Symbol, strings.Split(f.Name(), "[")[0]) {
				t.Fatalf("%#x is in %s, want %s", pc, inner.Symbol, f.Name())
			}
		}
		if got.Start != uint64(f.Entry()) || got.File != file || got.Line != line || pc == start && got.Symbol != name {
			t.Fatalf("%#x is at %+v, want %s %s:%d", pc, got, name, file, line)
		}
		checked++
	}
	if checked < 1000 {
		t.Errorf("only %d addresses", checked)
	}
}

func TestDemangled(t *testing.T) {
	for name, want := range map[string]string{
		"read":                                  "read",
		"_Zbroken":                              "_Zbroken",
		"_ZN4shop4CartIiE3addEi":                "shop::Cart<int>::add",
		"_ZN4shop4Cart3add17h0123456789abcdefE": "shop::Cart::add",
		"_RNvNtCs1234_4shop4cart3add":           "shop::cart::add",
	} {
		if got := Demangled(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

// walk unwinds from every address of a range, over a stack of arbitrary bytes.
func walk(a *unwind.Arch, start uint64, stack []byte, rule func(uint64) *unwind.Rule) {
	var s unwind.State
	for addr := start; addr-start < 1024; addr += 13 {
		s.Reset(a, addr, 0, 16, addr, stack)
		for i := 0; i < 4 && s.Step(rule(s.PC())) == unwind.Stepped; i++ {
		}
	}
}

func FuzzObject(f *testing.F) {
	small := []string{"-nostdlib", "-shared", "-fPIC", "-fuse-ld=lld"}
	f.Add(compile(f, small...))
	f.Add(compile(f, append(small, "-gdwarf-4", "-gz", "-fno-asynchronous-unwind-tables")...))
	f.Fuzz(func(t *testing.T, image []byte) {
		o, err := open(image)
		if err != nil || o.Arch == nil {
			return
		}
		start, _ := o.Address(0x800)
		if text := o.file.Section(".text"); text != nil {
			start = text.Addr
		}
		walk(o.Arch, start, image, func(addr uint64) *unwind.Rule { return o.Site(addr, Role(addr%3)).Rule })
		if o.Size() > 2*maxImage {
			t.Errorf("%d bytes for a file of %d", o.Size(), len(image))
		}
	})
}

// FuzzTables spends its mutations on the sections alone. None may panic.
func FuzzTables(f *testing.F) {
	for _, flags := range [][]string{{"-gdwarf-5"}, {"-gdwarf-4", "-fno-asynchronous-unwind-tables"}} {
		m := must(open(compile(f, flags...))).file
		for _, name := range []string{".eh_frame", ".debug_frame", ".debug_line"} {
			if s := m.Section(name); s != nil {
				f.Add(m.contents(s), s.Addr, m.Section(".plt").Addr)
			}
		}
	}
	goTable := append([]byte("\xf1\xff\xff\xff\x00\x00\x01\x04\x01\x00\x00\x00"), make([]byte, 8)...)
	goTable = append(goTable, bytes.Repeat([]byte{40, 0, 0, 0}, 5)...)
	goTable = append(goTable, "\x00\x00\x00\x00\x10\x00\x00\x00\xff\x00\x00\x00\x02\x7f\x02\x7f"...)
	f.Add(append(goTable, bytes.Repeat([]byte{12, 0, 0, 0}, 11)...), uint64(0), uint64(0))
	f.Fuzz(func(_ *testing.T, data []byte, addr, start uint64) {
		for _, a := range []*unwind.Arch{unwind.AMD64, unwind.ARM64, unwind.I386} {
			walk(a, start, data, unwind.EHFrame(a, data, addr).Rule)
			walk(a, start, data, unwind.DebugFrame(a, data).Rule)
		}
		source, golang := lines.New(data, func() lines.Strings { return lines.Strings{LineStr: data} }), pclntab.New(data, addr)
		pclntab.Find(data, 4, func(uint64, uint64) []byte { return data })
		for at := start; at-start < 1024; at += 61 {
			source.Find(at)
			golang.Lookup(at)
		}
	})
}
