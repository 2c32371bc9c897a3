package symbol

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"sysreel/internal/event"
)

func descriptors(t *testing.T) int {
	all, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	return len(all)
}

func TestOnlyTheMappedFileIsRead(t *testing.T) {
	other, err := os.ReadFile(compile(t, "-Dlast=impostor"))
	must(t, err)
	// Moving a file keeps its inode's number from being given to what takes its place.
	moved := func(path string) { must(t, os.Rename(path, path+".old")) }
	for name, c := range map[string]struct {
		pinned bool
		change func(path string)
		want   string
	}{
		"left alone":          {false, func(string) {}, atTrap},
		"pinned and deleted":  {true, func(path string) { must(t, os.Remove(path)) }, atTrap},
		"pinned and replaced": {true, func(path string) { moved(path); must(t, os.WriteFile(path, other, 0o755)) }, atTrap},
		"pinned and written":  {true, func(path string) { must(t, os.WriteFile(path, append(other, 0), 0o755)) }, "..."},
		"replaced":            {false, func(path string) { moved(path); must(t, os.WriteFile(path, other, 0o755)) }, "..."},
		"replaced by a FIFO":  {false, func(path string) { moved(path); must(t, unix.Mkfifo(path, 0o600)) }, "..."},
	} {
		t.Run(name, func(t *testing.T) {
			program := compile(t)
			p := trapped(t, program)
			r, pid, s, mappings := newLive(t), uint32(p.pid), p.stack(), p.mappings()
			for _, m := range mappings {
				if c.pinned {
					r.files.Pin(m)
				}
			}
			p.kill()
			c.change(program)
			apply(r, mappings)
			if r.Resolve(pid, s); named(s, program) != c.want {
				t.Errorf("stack %q, want %q", named(s, program), c.want)
			}
		})
	}
}

func TestDeletedProgramOfLiveProcess(t *testing.T) {
	program := compile(t)
	p := trapped(t, program)
	must(t, os.Remove(program))
	if got, _ := p.resolved(program + " (deleted)"); got != atTrap {
		t.Errorf("stack %q", got)
	}
}

func TestDescriptorsAreBoundedAndReturned(t *testing.T) {
	program := compile(t)
	p := trapped(t, program)
	r, pid, s := newLive(t), uint32(p.pid), p.stack()
	r.files.limit = 1
	before := descriptors(t)
	apply(r, p.mappings())
	r.Map(&event.Mapping{Kind: event.Forked, PID: 1, Parent: pid})
	r.Map(&event.Mapping{Kind: event.Ended, PID: pid})
	r.Resolve(1, s)
	if got, held := named(s, program), descriptors(t)-before; got != atTrap || held != 1 {
		t.Errorf("stack %q with %d descriptors", got, held)
	}
	r.Map(&event.Mapping{Kind: event.Execed, PID: 1})
	if held := descriptors(t) - before; held != 0 || len(r.files.files) != 0 {
		t.Errorf("%d descriptors and %d files after the last process", held, len(r.files.files))
	}
}

// The model of an address space is an array of what lies at each address.
func TestSpacesFollowTheModel(t *testing.T) {
	const size = 32
	file := mappingOf(t, "files_test.go", 0)
	rapid.Check(t, func(rt *rapid.T) {
		r := newLive(t)
		var model [3][size]event.Frame
		for range rapid.IntRange(1, 30).Draw(rt, "changes") {
			m := *file
			m.Kind = event.MappingKind(max(0, rapid.IntRange(-6, int(event.Ended)).Draw(rt, "kind")))
			m.PID, m.Parent = rapid.Uint32Range(0, 2).Draw(rt, "pid"), rapid.Uint32Range(0, 2).Draw(rt, "parent")
			m.Start, m.Offset = rapid.Uint64Range(0, size-1).Draw(rt, "start"), rapid.Uint64Range(0, 99).Draw(rt, "offset")
			m.Size, m.Executable = rapid.Uint64Range(0, size-m.Start).Draw(rt, "size"), rapid.Bool().Draw(rt, "code")
			switch m.Kind {
			case event.Mapped:
				for i := range m.Size {
					model[m.PID][m.Start+i] = event.Frame{Object: m.Path, ObjectOffset: m.Offset + i}
				}
			case event.Forked:
				model[m.PID] = model[m.Parent]
			default:
				model[m.PID] = [size]event.Frame{}
			}
			m.PID, m.Parent = m.PID+file.PID, m.Parent+file.PID
			r.files.Pin(&m)
			r.Map(&m)
		}
		for i := range model {
			pid := file.PID + uint32(i)
			for addr, want := range model[i] {
				want.Addr = uint64(addr)
				if got := r.Locate(pid, want.Addr); got != want {
					rt.Fatalf("process %d has %+v, want %+v", i, got, want)
				}
			}
			r.Map(&event.Mapping{Kind: event.Ended, PID: pid})
		}
		if len(r.files.held) != 0 {
			rt.Fatal("a file is held after the last process")
		}
	})
}
