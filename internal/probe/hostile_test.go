package probe

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

var definitions = []string{
	"*", "* $vars", "*%return", "run job->next->limits.steps[1] job->retries", "parse:3 length total", "calc.c:60 value", "parse+1",
	"twice arg1:string", "sum pair.right", "%*", `parse\@V1`, "prase", "0x1200 +8(%di):u8[4] @total", "parse;*sink*",
}

func sample(t testing.TB, compiler string) []byte {
	data, err := os.ReadFile(shell(t, compiler+" $src/calc.c -o out"))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func load(data []byte) *Binary {
	m, err := newImage(data)
	if err != nil {
		return nil
	}
	b, _ := newBinary(m)
	if b != nil {
		b.Path = "FILE"
	}
	return b
}

// exercise does all that can be done with a file, and checks what is promised of sites.
func exercise(t *testing.T, b *Binary, definitions ...string) {
	if b == nil {
		return
	}
	defer b.Close()
	_, _ = b.Functions(true)
	for _, text := range definitions {
		_, _ = b.List(text, Options{})
		d, err := Parse(text)
		if err != nil {
			continue
		}
		_, _ = b.Variables(d.Point, true, Options{})
		for _, typed := range []bool{false, true} {
			sites, err := b.Resolve(d, Options{Typed: typed})
			if (err == nil) == (len(sites) == 0) || err != nil && err.Error() != Printable(err.Error()) {
				t.Fatalf("%q: %d sites, %q", text, len(sites), err)
			}
			for _, s := range sites {
				b.Describe(s.Offset, false)
				checkSite(t, &s, typed)
			}
		}
	}
}

func checkSite(t *testing.T, s *Site, typed bool) {
	if !isIdentifier(s.Event) || !isIdentifier(s.Group) || len(s.Event) > maxEventName {
		t.Fatalf("bad name %q", s.Name())
	}
	if !typed && len(strings.Fields(s.Command())) != 2+len(s.Args) {
		t.Fatalf("bad command %q", s.Command())
	}
	for _, a := range s.Args {
		covered := (&variable{pieces: a.Pieces}).covered()
		if !isIdentifier(a.Name) || a.Absent == "" && (covered != a.Type.Size || covered == 0 || covered > maxValue) {
			t.Fatalf("%s: bad argument %+v of type %+v", s.Name(), a, a.Type)
		}
		if a.Absent == "" {
			checkType(t, a.Type)
		}
	}
}

func checkType(t *testing.T, typ *Type) {
	scalar := slices.Contains([]Kind{Hex, Signed, Unsigned, Bool, Char, Float, Pointer, String}, typ.Kind)
	if scalar && !isWidth(typ.Size) || typ.Shift < 0 || typ.Shift+typ.Bits > 8*typ.Size || typ.Kind == Array && typ.Len*typ.Elem.Size != typ.Size {
		t.Fatalf("bad type %+v", typ)
	}
	if typ.Elem != nil {
		checkType(t, typ.Elem)
	}
	for _, f := range typ.Fields {
		if checkType(t, f.Type); f.Offset < 0 || f.Offset+f.Type.Size > typ.Size {
			t.Fatalf("field %+v is outside %+v", f, typ)
		}
	}
}

// damage changes a few bytes of one of the sections that are read, or of the headers.
func damage(data []byte, seed uint64) []byte {
	f, _ := elf.NewFile(bytes.NewReader(data))
	spans := [][2]uint64{{0, 1024}, {uint64(len(data)) - 2048, 2048}}
	for _, s := range f.Sections {
		if s.Name == ".debug_info" {
			spans = append(spans, slices.Repeat([][2]uint64{{s.Offset, s.Size}}, 8)...)
		} else if s.Size > 0 && (strings.HasPrefix(s.Name, ".debug_") || strings.Contains(".symtab .dynsym .strtab .text .eh_frame .rela.dyn", s.Name)) {
			spans = append(spans, [2]uint64{s.Offset, s.Size})
		}
	}
	r, out := rand.New(rand.NewPCG(seed, 0)), slices.Clone(data)
	span := spans[r.IntN(len(spans))]
	for range 1 + r.IntN(12) {
		at := span[0] + r.Uint64N(span[1])
		out[at] = []byte{0, 0xff, 0x7f, 0x80, out[at] + 1, out[at] - 1, byte(r.Uint32())}[r.IntN(7)]
	}
	return out
}

var compilers = []string{"gcc -g -O2", "gcc -gdwarf-4", "clang-19 -g -O2"}

func TestDamagedFiles(t *testing.T) {
	t.Parallel()
	for _, compiler := range compilers {
		data := sample(t, compiler)
		for seed := range uint64(60) {
			exercise(t, load(damage(data, seed)), definitions...)
		}
		for size := 0; size < len(data); size += 97 {
			if load(data[:size]) != nil {
				t.Errorf("the first %d bytes pass for a whole file", size)
			}
		}
	}
}

func FuzzDamage(f *testing.F) {
	var samples [][]byte
	for _, compiler := range compilers {
		samples = append(samples, sample(f, compiler))
	}
	f.Add(uint64(0))
	f.Fuzz(func(t *testing.T, seed uint64) {
		exercise(t, load(damage(samples[seed%uint64(len(samples))], seed)), definitions...)
	})
}

func FuzzDefinition(f *testing.F) {
	data := sample(f, compilers[0])
	for text := range points {
		f.Add(text)
	}
	for _, text := range definitions {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if filter, err := ParseFilter(text); err == nil {
			filter("parse")
		}
		exercise(t, load(data), text)
	})
}

func TestCompressionBomb(t *testing.T) {
	data := sample(t, "gcc -g -gz")
	f, _ := elf.NewFile(bytes.NewReader(data))
	header := data[f.Section(".debug_info").Offset:]
	binary.LittleEndian.PutUint64(header[8:], 3<<30)
	w := zlib.NewWriter(bytes.NewBuffer(header[24:24]))
	_, _ = w.Write(make([]byte, 64<<10))
	_ = w.Close()

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	expect(t, load(data), map[string]string{"parse expr": `error: .*is damaged.*`})
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 32<<20 {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestFileShrinksWhileOpen(t *testing.T) {
	b := build(t, "gcc -g $src/calc.c -o out")
	if err := os.Truncate(b.Path, 0); err != nil {
		t.Fatal(err)
	}
	expect(t, b, map[string]string{"parse": `error: .*changed while it was read`})
}

func TestOpenRefuses(t *testing.T) {
	dir := filepath.Dir(shell(t, "echo '#!/bin/sh' >script; gcc -c $src/calc.c -o object; head -c 100 /bin/sh >cut"))
	if err := unix.Mkfifo(dir+"/fifo", 0o600); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"script": "not an ELF file", "object": "neither an executable", "cut": "truncated", "fifo": "not a regular file", "none": "no such file",
	} {
		if _, err := Open(dir+"/"+name, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
	t.Chdir(dir)
	if _, err := Open("cut", 0); err == nil || !strings.Contains(err.Error(), "truncated") {
		t.Errorf("cut, which is a command too: got %v", err)
	}
}
