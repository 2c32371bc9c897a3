package digest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

func playWithBreakdown(t *testing.T, maxRows int, script func(p *player)) *event.Digest {
	p := &player{pid: 100}
	p.digests = New(p, decode.New(decode.Options{}), Request{Kinds: All, MaxRows: maxRows, Breakdown: true, Spell: func(*event.Call) (string, string) { return "", "" }})
	p.sink = p.digests
	p.digests.Begin(&outputtest.Header)
	script(p)
	if err := p.digests.End(&event.Totals{}); err != nil {
		t.Fatal(err)
	}
	return p.digest
}

// madeUpOpen is one open of a made-up trace. line has its process and all the ancestors of that.
type madeUpOpen struct {
	line []uint32
	path string
	time uint64
}

// randomOpens plays a tree of processes, one in 50 of which fails.
func randomOpens(p *player, r *rand.Rand, processes, files, each int) (opens []madeUpOpen) {
	next := p.pid
	var run func(line []uint32)
	run = func(line []uint32) {
		for range each {
			path := fmt.Sprint("/file", r.IntN(files))
			p.pid = line[0]
			p.open(path, 3)
			opens = append(opens, madeUpOpen{line, path, outputtest.Start + (p.us+1)*1e3})
		}
		for processes > 0 && (len(line) == 1 || len(line) < 4 && r.IntN(2) == 0) {
			next, processes, p.pid = next+1, processes-1, line[0]
			p.run(p.call("fork"), int64(next))
			run(append([]uint32{next}, line...))
		}
		p.exit(line[0], uint32(r.IntN(50)/49))
	}
	run([]uint32{next})
	return opens
}

// For any process, time and file, the cells give the true count or bounds around it.
func TestBreakdownIsExactOrBounded(t *testing.T) {
	for name, c := range map[string]struct {
		processes, files, each, rows int
		exact                        bool
	}{
		"small":            {40, 30, 50, 1000, true},
		"folded rows":      {400, 300, 20, 50, true},
		"folded on time":   {3000, 100, 30, 100, true},
		"merged with loss": {300, 900, 400, 1000, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 2))
			var opens []madeUpOpen
			d := playWithBreakdown(t, c.rows, func(p *player) { opens = randomOpens(p, r, c.processes, c.files, c.each) })
			cells, tree := d.Overview.Breakdown.Files, d.Processes.Tree
			var total uint64
			for _, cell := range cells {
				total += cell.Opens
			}
			if total != uint64(len(opens)) || len(cells) > maxCells || len(tree)+int(d.Processes.Other) != c.processes+1 {
				t.Fatalf("%d cells have %d of %d opens, by %d and %d processes", len(cells), total, len(opens), len(tree), d.Processes.Other)
			}
			var found, doubts uint64
			for range 150 {
				top, row, from := r.IntN(len(tree))*r.IntN(2), r.IntN(len(d.Files.Used)), r.IntN(len(d.Overview.Slices))*r.IntN(2)
				end, to := top+1, from+r.IntN(maxSlices)
				for end < len(tree) && tree[end].Depth > tree[top].Depth {
					end++
				}
				var want, sure, unsure uint64
				for _, o := range opens {
					above := len(o.line) - 1 - tree[top].Depth
					if slice := int((o.time - d.Start) / d.Overview.Width); above >= 0 && o.line[above] == tree[top].PID && slice >= from && slice <= to && o.path == d.Files.Used[row].Path {
						want++
					}
				}
				for _, c := range cells {
					switch below := c.Process >= top && c.Process < end; {
					case c.Row == row && below && c.First >= from && c.Last <= to:
						sure += c.Opens
					case (c.Row == row || c.Row == event.Unknown) && (below || c.Process == event.Unknown) && c.Last >= from && c.First <= to:
						unsure += c.Opens
					}
				}
				if found, doubts = found+sure, doubts+unsure; want < sure || want > sure+unsure {
					t.Fatalf("process %d, file %d, slices %d to %d: got %d and perhaps %d more, want %d", top, row, from, to, sure, unsure, want)
				}
			}
			if found == 0 || (doubts == 0) != c.exact {
				t.Errorf("%d opens were found, and %d in doubt", found, doubts)
			}
		})
	}
}

func TestLastWords(t *testing.T) {
	write := func(p *player, fd int32, captured string, size int) {
		c := p.call("write", uint64(fd), valueAt, uint64(size))
		c.In = event.Snapshot{FDs: []event.FD{{Number: fd, Kind: event.Pipe}}, Regions: []event.Region{{Addr: valueAt, Data: []byte(captured)}}}
		p.run(c, int64(size))
	}
	tree := playWithBreakdown(t, 0, func(p *player) {
		p.open("/a/found", fails(unix.ENOENT))
		p.open("/a/gone", fails(unix.ENOENT))
		p.open("/b/gone", fails(unix.ENOENT))
		p.onPath("newfstatat", "/b", fails(unix.ENOENT))
		p.open("/b/found", 3)
		write(p, 1, "result", 6)
		write(p, 2, "cut", 10)
		p.run(p.call("dup2", 2, 1), 1)
		write(p, 1, "diverted", 8)
		p.exit(p.pid, 1)

		p.pid++
		for _, letter := range "abc" {
			write(p, 2, strings.Repeat(string(letter), 1024), 1024)
		}
		p.exit(p.pid, 1)
		p.pid++
		write(p, 2, "a warning", 9)
		p.exit(p.pid, 0)
	}).Processes.Tree
	same(t, tree[0].Last, &event.LastWords{Misses: []event.Miss{{Name: "gone", Path: "/b/gone", Count: 3}}, Stderr: "cut[7 bytes not captured]\ndiverted"})
	same(t, tree[1].Last.Stderr, strings.Repeat("a", 1024)+"\n[1024 bytes left out]\n"+strings.Repeat("c", 1024))
	same(t, tree[2].Last, nil)
}
