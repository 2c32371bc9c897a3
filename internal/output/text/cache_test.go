package text

import (
	"math/rand/v2"
	"testing"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/outputtest"
)

// Calls that differ in one small thing follow one another. Each line must be the one that
// is formatted with no cache and no template.
func TestCachesChangeNoLine(t *testing.T) {
	for _, o := range []Options{{}, {Color: true}, {ShowCPU: true, HideZeros: true}} {
		l := newLayout(decode.New(decode.Options{StringLimit: 128}), o)
		r := rand.New(rand.NewPCG(1, 2))
		tasks := []event.Task{outputtest.Task("a.b", 7), outputtest.Task("c", 8)}
		c := outputtest.Call(tasks[0], 0, "read", 3, 0x1000, 8)
		data, name := []byte("ab"), []byte("/f")
		c.In.FDs, c.Out.Regions = []event.FD{{Number: 3, Name: name}}, []event.Region{{Addr: 0x1000, Data: data}}
		c.Outcome, c.Ret = event.Returned, 2
		hits := 0
		for range 20000 {
			switch r.IntN(60) {
			case 0:
				data[0] ^= 2
			case 1:
				name[1] ^= 1
			case 2:
				c.Args[2] ^= 1
			case 3:
				c.Ret = []int64{1, 2, -11}[r.IntN(3)]
			case 4:
				c.Task = tasks[r.IntN(2)]
			case 5:
				c.CPU ^= 1
			case 6:
				c.Entry += 1 << r.IntN(38)
			case 7:
				c.In.FDs[0].Deleted = !c.In.FDs[0].Deleted
			}
			c.Entry += r.Uint64N(50e3)
			c.Exit = c.Entry + r.Uint64N(1<<(10+r.IntN(12)))
			at := output.Place{Time: c.Entry, First: outputtest.Start}
			if l.cache.entry(c).holds(c) {
				hits++
			}
			got, want := l.Call(nil, at, c, output.Whole), l.appendBody(l.formatPrefix(nil, at, c), c, output.Whole)
			if string(got) != string(want) {
				t.Fatalf("\n got %swant %s", got, want)
			}
		}
		if hits < 10000 {
			t.Errorf("only %d of 20000 calls were in the cache", hits)
		}
	}
}
