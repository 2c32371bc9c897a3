package python

import (
	"math/rand/v2"
	"slices"
	"testing"

	"sysreel/internal/event"
)

// copiedStack has two frames of 3.13, on the lines 12 and 22.
func copiedStack() []byte {
	b := appendHeader(nil, 13, false)
	for i, name := range []string{"load", "serve"} {
		f := rawFrame{
			firstLine: int32(10 * (i + 1)), offset: 4, name: []byte(name), nameState: stringASCII, fileState: stringASCII,
			table: []byte{0x80, 0, 0x80 | 12<<3 | 7, 0, 0}, sameFile: i > 0,
		}
		if i == 0 {
			f.file = []byte("app.py")
		}
		b = f.append(b)
	}
	return b
}

func framesOf(copied []byte) []event.Frame {
	s := event.Stack{Runtime: copied}
	New(func(string) {}).Rewrite(1, &s)
	return s.Frames
}

func TestACutCopyHasTheInnerFrames(t *testing.T) {
	want := []event.Frame{
		{Language: event.Python, Symbol: "load", File: "app.py", Line: 12},
		{Language: event.Python, Symbol: "serve", File: "app.py", Line: 22},
	}
	whole := copiedStack()
	for n := range len(whole) + 1 {
		got := framesOf(whole[:n])
		if !slices.Equal(got, want[:len(got)]) || (n == len(whole)) != (len(got) == len(want)) {
			t.Errorf("%d bytes of %d give %v", n, len(whole), got)
		}
	}
}

// A recording can hold anything in the place of the frames.
func TestCompactingKeepsTheFramesOfAnyBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		copied := copiedStack()
		copied[1] = byte(9 + random.IntN(6))
		for range random.IntN(4) {
			copied[1+random.IntN(len(copied)-1)] = byte(random.Uint32())
		}
		if got, want := framesOf(new(Compactor).Append(nil, copied)), framesOf(copied); !slices.Equal(got, want) {
			t.Fatalf("%x gives %v, and %v when it is compacted", copied, want, got)
		}
	}
}
