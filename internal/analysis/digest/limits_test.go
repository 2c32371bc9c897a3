package digest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

func (p *player) read(path string, n int64) {
	c := p.call("read", 3)
	c.In.FDs = []event.FD{{Number: 3, Name: []byte(path)}}
	p.run(c, n)
}

func find[T any](t *testing.T, what string, rows []T, is func(T) bool) T {
	t.Helper()
	i := slices.IndexFunc(rows, is)
	if i < 0 {
		t.Fatalf("%s has no row", what)
	}
	return rows[i]
}

func TestAFullTableKeepsTheHeaviestAndTheNewest(t *testing.T) {
	for name, c := range map[string]struct{ rows, padding int }{"rows": {maxRows + 100, 0}, "text": {maxText/4000 + 100, 4000}} {
		t.Run(name, func(t *testing.T) {
			files := play(t, 0, func(p *player) {
				p.open("/early", 3)
				p.read("/big", 1<<30)
				p.open("/gone", fails(unix.ENOENT))
				for i := range c.rows {
					p.open(fmt.Sprint("/f", i, strings.Repeat("x", c.padding)), 3)
				}
				p.read("/late", 1)
				p.read("/early", 7)
				p.open("/etc/early", fails(unix.ENOENT))
				p.open("/last.conf", fails(unix.ENOENT))
			}).Files
			for path, want := range map[string]string{"/big": "1 false", "/late": "1 false", "/early": "1 true"} {
				row := find(t, path, files.Used, func(f event.UsedFile) bool { return f.Path == path })
				same(t, fmt.Sprint(row.Calls, row.Partial), want)
			}
			var missing []string
			for _, n := range files.Missing {
				missing = append(missing, fmt.Sprint(n.Name, " ", n.Partial))
			}
			same(t, missing, []string{"last.conf false", "early true", "gone false"})
			calls := files.Other.Calls
			for _, f := range files.Used {
				calls += f.Calls
			}
			same(t, calls, uint64(c.rows+4))
		})
	}
}

func TestFullTablesOfProcessesPeersAndFailures(t *testing.T) {
	const n = maxRows + 100
	d := play(t, 0, func(p *player) {
		p.exec("/bin/make", 0, "make")
		p.connect(1, 0)
		p.run(p.onSocket(1, "write"), 1<<30)
		p.connect(2, fails(unix.EINPROGRESS))
		for i := range uint32(n) {
			p.pid = 100
			p.run(p.call("fork"), int64(1000+i))
			p.pid = 1000 + i
			p.connect(uint64(10+i), 0)
			p.run(p.call("getpid"), -1-int64(i%2000))
			p.run(p.call("getuid"), fails(unix.EIO))
			if i == 5 {
				p.exit(p.pid, 1)
			} else {
				p.exit(p.pid, 0)
			}
		}
	})
	for _, pid := range []uint32{1005, 1000 + n - 1} {
		same(t, find(t, fmt.Sprint(pid), d.Processes.Tree, func(p event.Process) bool { return p.PID == pid }).Depth, 1)
	}
	same(t, []uint64{uint64(len(d.Processes.Tree)) + d.Processes.Other, d.Processes.OtherFailed}, []uint64{n + 1, 0})
	same(t, fmt.Sprint(d.Peers.Rows[0].Address, d.Peers.Rows[0].Partial), "10.0.0.1:80false")
	connected, unknown := d.Peers.Other.Connected, d.Peers.Other.Unknown
	for _, p := range d.Peers.Rows {
		connected, unknown = connected+p.Connected, unknown+p.Unknown
	}
	same(t, []uint64{connected, unknown}, []uint64{n + 1, 1})
	same(t, fmt.Sprint(d.Overview.Failures[0].Name, d.Overview.Failures[0].Count, d.Overview.Failures[0].Partial), fmt.Sprint("getuid", n, false))
}

func TestTheFirstCommandAndTheLatestAreKept(t *testing.T) {
	p := play(t, 0, func(p *player) {
		for i := range 100 {
			p.exec("/bin/x", 0, fmt.Sprint(i))
		}
	}).Processes.Tree[0]
	same(t, []string{p.Commands[0].Argv[0], p.Commands[1].Argv[0], p.Commands[maxCommands-1].Argv[0]}, []string{"0", "69", "99"})
	same(t, p.OtherCommands, 100-maxCommands)
}

func TestAProcessWithAReusedIDIsNotTheChildOfAnOldFork(t *testing.T) {
	tree := play(t, 0, func(p *player) {
		fork := p.call("fork")
		p.run(fork, 101)
		p.pid, p.us = 101, p.us+1000
		stranger := p.call("getpid")
		stranger.ProcessBirth = uint32(stranger.Entry)
		p.run(stranger, 101)
	}).Processes.Tree
	same(t, tree[1].Parent, 0)
}

func TestFastOpen(t *testing.T) {
	send := func(p *player, ret int64) {
		c := p.onSocket(1, "sendto", 0, 5, unix.MSG_FASTOPEN, addressAt, 16)
		c.In.Regions = []event.Region{{Addr: addressAt, Data: []byte{unix.AF_INET, 0, 0, 80, 10, 0, 0, 1}}}
		p.run(c, ret)
	}
	deferred := func(p *player) {
		p.run(p.onSocket(1, "setsockopt", unix.SOL_TCP, unix.TCP_FASTOPEN_CONNECT), 0)
		p.connect(1, 0)
		p.run(p.onSocket(1, "write"), 5)
	}
	refused := func(p *player) { p.run(p.onSocket(1, "read"), fails(unix.ECONNREFUSED)) }
	for name, c := range map[string]struct {
		script func(p *player)
		want   string // connected, failed, unknown, sent
	}{
		"sent":                   {func(p *player) { send(p, 5) }, "1 [] 0 5"},
		"refused":                {func(p *player) { send(p, fails(unix.ECONNREFUSED)) }, "0 [{111 1}] 0 0"},
		"in progress":            {func(p *player) { send(p, fails(unix.EINPROGRESS)) }, "0 [] 1 0"},
		"queued, then refused":   {func(p *player) { send(p, 5); refused(p) }, "0 [{111 1}] 0 5"},
		"deferred":               {deferred, "1 [] 0 5"},
		"deferred, then refused": {func(p *player) { deferred(p); refused(p) }, "0 [{111 1}] 0 5"},
	} {
		t.Run(name, func(t *testing.T) {
			rows := play(t, 0, c.script).Peers.Rows
			same(t, len(rows), 1)
			same(t, fmt.Sprint(rows[0].Address, " ", rows[0].Connected, rows[0].Failed, rows[0].Unknown, rows[0].Out), "10.0.0.1:80 "+c.want)
		})
	}
}

func TestAFullSummaryFoldsItsLightestTables(t *testing.T) {
	s := NewSummary(event.Ignore{}, decode.New(decode.Options{}), Options{CallSites: true})
	s.groups.table.limits.rows = 64
	p := &player{sink: s, pid: 1}
	for range 10 {
		p.read("/f", 1)
	}
	for p.pid = 2; p.pid < 200; p.pid++ {
		p.read("/f", 1)
	}
	p.pid = 2
	for nr := range int32(2 * maxNumbered) {
		c := p.call("getpid")
		c.Nr = 10000 + nr
		p.run(c, 0)
	}
	p.read("/f", 1)

	sum, inSites := s.groups.take(), uint64(0)
	for _, g := range sum.Groups {
		inSites += g.FoldedSiteEvents
		for _, site := range g.Sites {
			inSites += site.Calls
		}
	}
	const all = 10 + 198 + 2*maxNumbered + 1
	same(t, []uint64{sum.Events, inSites}, []uint64{all, all})
	last := sum.Groups[len(sum.Groups)-3:]
	same(t, fmt.Sprint(last[0].PID, last[0].Partial, last[1].PID, last[1].Partial, len(last[1].Rows), last[2].Folded), fmt.Sprint(1, false, 2, true, maxNumbered+2, true))
}
