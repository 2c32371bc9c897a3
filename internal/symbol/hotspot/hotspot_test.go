package hotspot

import (
	"bufio"
	"debug/elf"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sysreel/internal/binary/unwind"
	"sysreel/internal/event"
	"sysreel/internal/host/monotonic"
	"sysreel/internal/host/procfs"
)

// A frozenJVM is what has been read of a real JVM, whose threads are blocked.
type frozenJVM struct {
	memory
	exports map[string]uint64
	stacks  []event.Stack
}

func freezeJVM(t *testing.T) *frozenJVM {
	const java = "/usr/lib/jvm/java-17-openjdk-amd64/bin/java"
	if _, err := os.Stat(java); err != nil {
		t.Skip("needs Debian's JDK 17 for amd64")
	}
	cmd := exec.CommandContext(t.Context(), java, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=quiet",
		"-XX:CompileCommand=CompileThresholdScaling,Scenes::nest*,0.0001", "-Xbatch", "-XX:+PerfDisableSharedMem", "../../../test/testdata/java/Scenes.java", "locks")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	_, err := cmd.StdinPipe()
	must(err)
	out, err := cmd.StdoutPipe()
	must(err)
	must(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	_, err = bufio.NewReader(out).ReadString('\n')
	must(err)

	j := &frozenJVM{memory: cached(memory{processMemory(cmd.Process.Pid)}), exports: map[string]uint64{}}
	mappings := procfs.Mappings(cmd.Process.Pid)
	library := mappings[slices.IndexFunc(mappings, func(m procfs.Mapping) bool { return IsLibrary(m.Path) })]
	file, err := elf.Open(library.Path)
	must(err)
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	must(err)
	for _, s := range symbols {
		j.exports[s.Name] = library.Start + s.Value
	}
	v, err := openVM(j.memory, j.exports, monotonic.Now)
	must(err)
	// A blocked thread has noted its last Java frame.
	for _, th := range v.threads() {
		anchor := th.addr + v.tables.get("JavaThread::_anchor")
		get := func(name string) uint64 { return v.word(anchor + v.tables.get("JavaFrameAnchor::_last_Java_"+name)) }
		if s := (event.Stack{PC: get("pc"), SP: get("sp"), FP: get("fp")}); th.stack.has(s.SP) {
			if s.PC == 0 {
				s.PC = v.word(s.SP - wordSize)
			}
			s.Memory = v.read(s.SP, th.stack.end-s.SP)
			j.stacks = append(j.stacks, s)
		}
	}
	return j
}

func walkFrom(v *vm, s event.Stack, exact bool) (frames []event.Frame, whole bool) {
	var state unwind.State
	state.Reset(unwind.AMD64, s.PC, s.SP, s.FP, 0, s.Memory)
	s.Frames, s.MaxFrames = []event.Frame{{}}, 64
	whole = v.walk(&s, &state, exact, moment{current: true})
	return slices.DeleteFunc(s.Frames, func(f event.Frame) bool { return f.Language == 0 }), whole
}

// faultyMemory passes each read through a function.
type faultyMemory struct {
	io.ReaderAt
	spoil func(b []byte) error
}

func (m faultyMemory) ReadAt(b []byte, addr int64) (int, error) {
	n, err := m.ReaderAt.ReadAt(b, addr)
	if err == nil {
		err = m.spoil(b)
	}
	return n, err
}

func TestDamagedJVM(t *testing.T) {
	j, random := freezeJVM(t), rand.New(rand.NewPCG(1, 2))
	sound, err := openVM(j.memory, j.exports, monotonic.Now)
	if err != nil {
		t.Fatal(err)
	}
	var truth [][]event.Frame
	for _, s := range j.stacks {
		frames, _ := walkFrom(sound, s, false)
		truth = append(truth, frames)
	}
	if !slices.ContainsFunc(slices.Concat(truth...), func(f event.Frame) bool { return f.Symbol == "Scenes.nest" }) {
		t.Fatalf("the undamaged stacks are %v", truth)
	}
	through := func(spoil func([]byte) error) *vm {
		v := *sound
		v.memory, v.blobs = memory{faultyMemory{j.from, spoil}}, nil
		return &v
	}
	scramble := func(oneIn int) func([]byte) error {
		return func(b []byte) error {
			if random.IntN(oneIn) == 0 {
				b[random.IntN(len(b))] = []byte{0, 0xff, 0x7f, byte(random.Uint32())}[random.IntN(4)]
			}
			return nil
		}
	}

	t.Run("a read that fails cuts the stack", func(t *testing.T) {
		for range 300 {
			v := through(func([]byte) error {
				if random.IntN(40) == 0 {
					return io.ErrUnexpectedEOF
				}
				return nil
			})
			for i, s := range j.stacks {
				got, whole := walkFrom(v, s, false)
				if len(got) > len(truth[i]) || !slices.Equal(got, truth[i][:len(got)]) || whole && len(got) < len(truth[i]) {
					t.Fatalf("got %v, want %v or its start", got, truth[i])
				}
			}
		}
	})
	t.Run("a short copy cuts the stack", func(t *testing.T) {
		for i, s := range j.stacks {
			for size := min(len(s.Memory), 2048); size >= 0; size -= wordSize {
				s.Memory = s.Memory[:size]
				if got, _ := walkFrom(sound, s, false); len(got) > len(truth[i]) || !slices.Equal(got, truth[i][:len(got)]) {
					t.Fatalf("got %v, want %v or its start", got, truth[i])
				}
			}
		}
	})
	t.Run("hostile memory gives bounded stacks", func(t *testing.T) {
		for range 300 {
			v := through(scramble(8))
			v.waits()
			for _, s := range j.stacks {
				s.Memory = slices.Clone(s.Memory)
				_ = scramble(2)(s.Memory[:min(len(s.Memory), 512)])
				exact := random.IntN(2) == 0
				if exact {
					heap := v.heaps[random.IntN(len(v.heaps))]
					s.PC = heap.start + random.Uint64N(1<<20)
				}
				if got, _ := walkFrom(v, s, exact); len(got) > 64+256 {
					t.Fatalf("%d frames", len(got))
				}
			}
		}
		for range 40 {
			if v, err := openVM(memory{faultyMemory{j.from, scramble(1)}}, j.exports, monotonic.Now); err == nil {
				walkFrom(v, j.stacks[0], false)
			}
		}
	})
	t.Run("another version is refused", func(t *testing.T) {
		version := sound.tables.get("Abstract_VM_Version::_vm_major_version")
		j.from.(*pageCache).pages[version/pageSize][version%pageSize] = 25
		if _, err := openVM(j.memory, j.exports, monotonic.Now); err == nil || !strings.Contains(err.Error(), "HotSpot 25") {
			t.Errorf("error: %v", err)
		}
	})
}
