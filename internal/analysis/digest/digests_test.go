package digest

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

// player makes calls up, one after the other, and keeps their digest.
type player struct {
	event.Sink // never called
	digests    *Digests
	sink       event.Sink // takes the calls
	digest     *event.Digest
	pid        uint32
	us         uint64
}

func (p *player) Begin(*event.Header)     {}
func (p *player) Loss(*event.Loss)        {}
func (p *player) Digest(d *event.Digest)  { p.digest = d }
func (p *player) End(*event.Totals) error { return nil }

func play(t testing.TB, maxRows int, script func(p *player)) *event.Digest {
	p := &player{pid: 100}
	p.digests = New(p, decode.New(decode.Options{}), Request{Kinds: All, MaxRows: maxRows, Spell: func(*event.Call) (string, string) { return "", "" }})
	p.sink = p.digests
	p.digests.Begin(&outputtest.Header)
	script(p)
	if err := p.digests.End(&event.Totals{}); err != nil {
		t.Fatal(err)
	}
	return p.digest
}

const pathAt, argvAt, addressAt, valueAt = 0x1000, 0x2000, 0x3000, 0x4000

func (p *player) call(name string, args ...uint64) *event.Call {
	p.us += 10
	return outputtest.Call(outputtest.Task("prog", p.pid), p.us, name, args...)
}

func (p *player) run(c *event.Call, ret int64) {
	p.sink.Enter(c)
	outputtest.Finish(p.sink, c, 1, ret)
}

func fails(errno unix.Errno) int64 { return -int64(errno) }

func (p *player) open(path string, ret int64) { p.onPath("openat", path, ret) }

func (p *player) onPath(name, path string, ret int64) {
	c := p.call(name, 1<<32-100, pathAt)
	c.In.Regions = []event.Region{{Addr: pathAt, Form: event.String, Data: []byte(path)}}
	c.In.FDs = []event.FD{{Number: -100, Name: []byte("/cwd")}}
	if ret >= 0 {
		c.Out.FDs = []event.FD{{Number: int32(ret), Name: []byte(path)}}
	}
	p.run(c, ret)
}

func (p *player) exec(path string, ret int64, argv ...string) {
	c := p.call("execve", pathAt, argvAt)
	c.In.Regions = []event.Region{
		{Addr: pathAt, Form: event.String, Data: []byte(path)},
		{Addr: argvAt, Form: event.Strings, Count: uint32(len(argv)), Data: []byte(strings.Join(argv, "\x00") + "\x00")},
	}
	p.run(c, ret)
}

func (p *player) exit(pid, code uint32) {
	p.us += 10
	p.sink.Exit(&event.Exit{Task: outputtest.Task("prog", pid), Time: outputtest.Start + p.us*1e3, Status: code << 8, Process: true})
}

func (p *player) onSocket(inode uint64, name string, args ...uint64) *event.Call {
	c := p.call(name, append([]uint64{3}, args...)...)
	c.In.FDs = []event.FD{{Number: 3, Kind: event.Socket, Inode: inode, Socket: event.SocketInfo{Family: unix.AF_INET, Type: unix.SOCK_STREAM, Protocol: unix.IPPROTO_TCP}}}
	return c
}

// connect goes to port 80 of the address that the inode spells.
func (p *player) connect(inode uint64, ret int64) {
	c := p.onSocket(inode, "connect", addressAt, 16)
	c.In.Regions = []event.Region{{Addr: addressAt, Data: []byte{unix.AF_INET, 0, 0, 80, 10, byte(inode >> 16), byte(inode >> 8), byte(inode)}}}
	p.run(c, ret)
}

func (p *player) socketError(errno unix.Errno) {
	c := p.onSocket(1, "getsockopt", unix.SOL_SOCKET, unix.SO_ERROR, valueAt)
	c.Out.Regions = []event.Region{{Addr: valueAt, Data: []byte{byte(errno), 0, 0, 0}}}
	p.run(c, 0)
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestMissingNamesAndSearches(t *testing.T) {
	files := play(t, 0, func(p *player) {
		p.open("/a/lib.so", fails(unix.ENOENT))
		p.open("/b/lib.so", fails(unix.ENOTDIR))
		p.open("/c/lib.so", 3)
		p.open("/d/lib.so", 3)
		p.open("/early", 3)
		p.open("/x/early", fails(unix.ENOENT))
		p.open("./etc//conf/", fails(unix.ENOENT))
		p.open("etc/conf", fails(unix.ENOENT))
		p.open("../conf", fails(unix.ENOENT))
	}).Files
	same(t, files.Missing, []event.SoughtName{{Name: "conf", Misses: 3, Comm: "prog", Tried: []string{"/cwd/etc/conf", "/cwd/../conf"}}})
	same(t, files.Searched, []event.SoughtName{
		{Name: "lib.so", Misses: 2, Comm: "prog", Tried: []string{"/a/lib.so", "/b/lib.so"}, Found: "/c/lib.so"},
		{Name: "early", Misses: 1, Comm: "prog", Tried: []string{"/x/early"}, Found: "/early"},
	})
}

func TestTheLoadersLookAtADirectoryIsPartOfItsSearch(t *testing.T) {
	files := play(t, 0, func(p *player) {
		p.open("/a/tls/lib.so", fails(unix.ENOENT))
		p.onPath("newfstatat", "/a/tls", fails(unix.ENOENT))
		p.onPath("newfstatat", "/a", fails(unix.ENOENT))
		p.open("/b/lib.so", fails(unix.ENOENT))
		p.open("/c/lib.so", 3)
		p.onPath("newfstatat", "/b", fails(unix.ENOENT))
	}).Files
	same(t, files.Searched, []event.SoughtName{{Name: "lib.so", Misses: 3, Comm: "prog", Tried: []string{"/a/tls/lib.so", "/b/lib.so"}, Found: "/c/lib.so"}})
	same(t, files.Missing, []event.SoughtName{
		{Name: "b", Misses: 1, Comm: "prog", Tried: []string{"/b"}}, {Name: "a", Misses: 1, Comm: "prog", Tried: []string{"/a"}},
	})
}

func TestOutcomeOfANonBlockingConnect(t *testing.T) {
	poll := func(p *player, ready int64) { p.run(p.onSocket(1, "poll"), ready) }
	for name, c := range map[string]struct {
		then func(p *player)
		want string // connected, failed, unknown
	}{
		"nothing":         {func(*player) {}, "0 [] 1"},
		"ready, no error": {func(p *player) { poll(p, 1); p.socketError(0) }, "1 [] 0"},
		"asked too soon":  {func(p *player) { p.socketError(0) }, "0 [] 1"},
		"another's poll":  {func(p *player) { p.pid++; poll(p, 1); p.pid--; p.socketError(0) }, "0 [] 1"},
		"gave up":         {func(p *player) { poll(p, 1); poll(p, 0); p.socketError(0) }, "0 [] 1"},
		"refused":         {func(p *player) { poll(p, 1); p.socketError(unix.ECONNREFUSED); p.socketError(0) }, "0 [{111 1}] 0"},
		"again":           {func(p *player) { p.connect(1, fails(unix.EALREADY)); p.connect(1, fails(unix.EISCONN)) }, "1 [] 0"},
		"again, in vain":  {func(p *player) { p.connect(1, fails(unix.ETIMEDOUT)) }, "0 [{110 1}] 0"},
		"sent":            {func(p *player) { p.run(p.onSocket(1, "write"), 5) }, "1 [] 0"},
		"would block":     {func(p *player) { p.run(p.onSocket(1, "write"), fails(unix.EAGAIN)) }, "0 [] 1"},
		"read refused":    {func(p *player) { p.run(p.onSocket(1, "read"), fails(unix.ECONNREFUSED)) }, "0 [{111 1}] 0"},
	} {
		t.Run(name, func(t *testing.T) {
			rows := play(t, 0, func(p *player) { p.connect(1, fails(unix.EINPROGRESS)); c.then(p) }).Peers.Rows
			same(t, len(rows), 1)
			same(t, fmt.Sprint(rows[0].Address, " ", rows[0].Connected, rows[0].Failed, rows[0].Unknown), "10.0.0.1:80 "+c.want)
		})
	}
}

func outline(t *event.Processes) (rows []string) {
	for _, p := range t.Tree {
		row := fmt.Sprintf("%s%d=%d", strings.Repeat(" ", p.Depth), p.PID, p.Status>>8)
		for _, c := range p.Commands {
			row += fmt.Sprintf(" %s*%d:%d", c.Path, c.Tries, c.Errno)
		}
		rows = append(rows, row)
	}
	return rows
}

func TestProcessTree(t *testing.T) {
	script := func(p *player) {
		p.exec("/bin/sh", 0, "sh")
		// This child is gone before its parent returns.
		vfork := p.call("vfork")
		p.digests.Enter(vfork)
		p.pid = 101
		p.exec("/a/x", fails(unix.EACCES), "x")
		p.exec("/b/x", fails(unix.ENOENT), "x")
		p.exit(101, 127)
		outputtest.Finish(p.digests, vfork, 50, 101)

		p.pid, p.us = 100, p.us+50
		p.run(p.call("clone", unix.CLONE_THREAD), 102)
		p.run(p.call("fork"), 2) // in another namespace, and never seen
		p.run(p.call("fork"), 101)
		p.pid = 101
		p.exec("/a/y", fails(unix.ENOENT), "y")
		p.exec("/b/y", 0, "y")
		p.exit(101, 0)
	}
	same(t, outline(play(t, 0, script).Processes), []string{"100=0 /bin/sh*1:0", " 101=127 /a/x*2:13", " 101=0 /b/y*2:0"})
	short := play(t, 2, script).Processes
	same(t, outline(short), []string{"100=0 /bin/sh*1:0", " 101=127 /a/x*2:13"})
	same(t, short.Other, 1)
}

func TestNoProcessIsItsOwnAncestorWhenTimeRunsBackwards(t *testing.T) {
	digest := play(t, 0, func(p *player) {
		// No time counts as earlier than the first call's.
		p.pid = 99
		p.run(p.call("getpid"), 99)
		p.pid, p.us = 100, 1000
		p.run(p.call("fork"), 101)
		p.pid, p.us = 101, 500
		p.run(p.call("fork"), 100)
	})
	parents := map[uint32]uint32{}
	for _, p := range digest.Processes.Tree {
		parents[p.PID] = p.Parent
	}
	same(t, parents, map[uint32]uint32{99: 0, 100: 101, 101: 0})
}

func TestAnImpossibleResultCountsNoMessages(t *testing.T) {
	digest := play(t, 0, func(p *player) {
		p.connect(1, 0)
		c := p.onSocket(1, "sendmmsg", valueAt, 1)
		c.Out.Regions = []event.Region{{Addr: valueAt, Data: make([]byte, 64)}}
		p.run(c, -5000)
	})
	same(t, digest.Peers.Rows[0].Unmeasured, 0)
}

func TestPastTheLimitsAllIsFolded(t *testing.T) {
	const n = maxRows + 500
	d := play(t, 0, func(p *player) {
		for i := range uint32(n) {
			p.pid = 1000 + i
			p.open(fmt.Sprint("/f", i), 3)
			p.open(fmt.Sprint("/m", i), fails(unix.ENOENT))
			p.connect(uint64(i), fails(unix.ECONNREFUSED))
			p.exit(p.pid, 1)
		}
		if n := len(p.digests.processes.byPID); n > maxRows {
			t.Errorf("%d processes are remembered", n)
		}
		if sockets := p.digests.peers.sockets; len(sockets.young)+len(sockets.old) > maxRows {
			t.Error("sockets are never forgotten")
		}
	})
	files, processes, peers := uint64(len(d.Files.Used)), uint64(len(d.Processes.Tree)), uint64(len(d.Peers.Rows))
	if max(files, processes, peers) > maxRows {
		t.Errorf("%d files, %d processes and %d peers have rows", files, processes, peers)
	}
	same(t, []uint64{files + d.Files.Other.Opens, processes + d.Processes.Other, processes + d.Processes.OtherFailed, peers + d.Peers.Other.Connections()},
		[]uint64{n, n, n, n})
	same(t, uint64(len(d.Files.Missing))+d.Files.OtherMisses, n)

	var calls, failed uint64
	for _, s := range d.Overview.Slices {
		calls, failed = calls+s.Events[event.AboutFiles]+s.Events[event.AboutNetwork], failed+s.Failed
	}
	same(t, []uint64{calls, failed}, []uint64{3 * n, 2 * n})
}

func TestMemoryDoesNotGrowWithCalls(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	play(t, 0, func(p *player) {
		rounds := func(n int) int64 {
			for range n {
				p.open("/there", 3)
				p.open("/gone", fails(unix.ENOENT))
				p.exec("/bin/again", 0, "again")
				p.connect(1, 0)
			}
			return heap()
		}
		if before, after := rounds(100), rounds(30000); after > before+100<<10 {
			t.Errorf("the heap grew from %d to %d", before, after)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	play(b, 0, func(p *player) {
		c := p.call("read", 3)
		c.In.FDs = []event.FD{{Number: 3, Name: []byte("/var/lib/data/table")}}
		b.ReportAllocs()
		for b.Loop() {
			p.run(c, 100)
		}
	})
}
