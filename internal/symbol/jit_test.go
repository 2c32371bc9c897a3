package symbol

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"sysreel/internal/binary/object"
	"sysreel/internal/binary/unwind"
	"sysreel/internal/event"
)

func dumpRecord(kind uint32, time uint64, name string, words ...uint64) []byte {
	le := binary.LittleEndian
	b := le.AppendUint64(le.AppendUint32(le.AppendUint32(nil, kind), uint32(32+8*len(words)+len(name))), time)
	b = append(b, make([]byte, 16)...)
	for _, w := range words {
		b = le.AppendUint64(b, w)
	}
	return append(b, name...)
}

// dumped returns a recording of one process whose address 0x1000 has had two functions.
func dumped(t testing.TB, keep []byte) *Recorded {
	root := t.TempDir()
	r := NewRecorded(Origin{Arch: "x86_64"}, Sources{Root: root})
	t.Cleanup(r.Close)
	if keep == nil {
		dump := append([]byte("DTiJ\x01\x00\x00\x00\x28"), make([]byte, 31)...)
		dump = append(dump, dumpRecord(jitCodeLoad, 10, "first\x00"+string(make([]byte, 100<<10)), 0x1000, 0x10, 1)...)
		dump = append(dump, dumpRecord(jitCodeMove, 20, "", 0x1000, 0x1800, 0x10, 1)...)
		dump = append(dump, dumpRecord(jitCodeLoad, 30, "second\x00", 0x1000, 0x10, 2)...)
		dump = append(dump, dumpRecord(jitCodeLoad, 31, "half written\x00", 0x1000, 0x10, 3)[:60]...)
		if err := os.WriteFile(filepath.Join(root, "jit-7.dump"), dump, 0o600); err != nil {
			t.Fatal(err)
		}
	} else if r.UseNames(keep) != nil {
		return nil
	}
	r.Map(&event.Mapping{PID: 1, Start: 0x9000, Size: 0x1000, Executable: true, Path: "/jit-7.dump", Inode: 1})
	r.Map(&event.Mapping{PID: 1, Start: 0x1000, Size: 0x1000, Executable: true, Path: "//anon"})
	r.Map(&event.Mapping{PID: 1, Start: 0x4000, Size: 0x1000, Executable: true, Path: "/program", Inode: 2})
	return r
}

func TestJITDumpNamesByTime(t *testing.T) {
	var kept []byte
	for _, from := range []string{"the file", "what was kept"} {
		r := dumped(t, kept)
		for _, c := range []struct {
			time, addr uint64
			want       string
		}{{5, 0x1004, ""}, {15, 0x1004, "first"}, {15, 0x1804, ""}, {25, 0x1804, "first"}, {25, 0x1004, "first"}, {35, 0x1004, "second"}} {
			if r.Advance(c.time); r.Locate(1, c.addr).Symbol != c.want {
				t.Errorf("from %s, %#x at %d is %+v, want %q", from, c.addr, c.time, r.Locate(1, c.addr), c.want)
			}
		}
		kept = r.Names()
	}
}

func TestNamesOfV8(t *testing.T) {
	for name, want := range map[string]event.Frame{
		"JS:*handle /srv/my app.js:12:18":      {Symbol: "handle", File: "/srv/my app.js", Line: 12, Language: event.JavaScript},
		"LazyCompile:~get size node:fs:3:1":    {Symbol: "get size", File: "node:fs", Line: 3, Language: event.JavaScript},
		"JS:^ file:///srv/a.mjs:7:2":           {Symbol: "(anonymous:7)", File: "/srv/a.mjs", Line: 7, Language: event.JavaScript},
		"JS:":                                  {Symbol: "JS:"},
		"Builtin:ArrayMap":                     {Symbol: "Builtin:ArrayMap"},
		"py::handler:/srv/app.py and more:1:2": {Symbol: "py::handler:/srv/app.py and more:1:2"},
	} {
		got := event.Frame{Symbol: name}
		if nameV8(&got); got != want {
			t.Errorf("%s is %+v", name, got)
		}
	}
}

func FuzzKeptNames(f *testing.F) {
	r := dumped(f, nil)
	r.Locate(1, 0x1004)
	for _, m := range r.byIdentity {
		place := object.Place{Symbol: "f", File: "f.c", Line: 1, Inlines: []object.Inline{{Symbol: "g"}}}
		m.sites = map[siteKey]*site{siteKey(object.Exact): {Site: object.Site{Place: place, Rule: unwind.AMD64.FrameRecord()}, arch: unwind.AMD64}}
	}
	whole := r.Names()
	f.Add(whole)
	f.Add(whole[:len(whole)/2])
	f.Fuzz(func(t *testing.T, names []byte) {
		r := dumped(t, append([]byte{}, names...))
		if r == nil {
			return
		}
		s := event.Stack{PC: 0x4000, SP: 0x100, FP: 0x108, Memory: make([]byte, 64), MaxFrames: 8}
		if r.ResolveSample(1, &s, &Registers{}); len(s.Frames) > s.MaxFrames || string(names) == string(whole) && len(s.Frames) != 2 {
			t.Errorf("frames %+v", s.Frames)
		}
	})
}
