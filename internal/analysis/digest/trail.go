package digest

import (
	"bytes"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// These bound what is kept of each process. docs/page.md states them.
const (
	slowestOfProcess = 2
	lastMisses       = 12
	// Of stderr the start is kept, which has a compiler's first error, and the end, which has a crash.
	stderrStart, stderrEnd = 1024, 1024
)

// trail is what a report page shows of one process beside its sums.
type trail struct {
	slowest []event.Example // the longest first
	misses  []event.Miss    // the latest last
	reason  string
	sender  event.Sender
	stderr  []byte
	// skipped counts the bytes that were taken out of stderr, after its start.
	skipped int
	// diverted says that stdout is a copy of stderr, as a shell makes it for >&2.
	diverted bool
	text     int // the bytes of slowest and misses
}

func (t *trail) size() int { return t.text + len(t.stderr) + len(t.reason) }

func (t *trail) add(c *call, b *breakdown) {
	if n := len(t.slowest); c.hasLength() && (n < slowestOfProcess || c.elapsed() > t.slowest[n-1].Duration) {
		t.addSlow(b.digests.overview.example(c))
	}
	for _, touched := range b.names.touched {
		t.addName(touched.row.Name, touched.row.Misses > touched.before.Count, b.digests.files.path)
	}
	switch {
	case len(c.Why) > 0 && c.errno != int(unix.ENOENT):
		t.reason = c.name + ": " + event.JoinReasons(c.Why)
	case !c.succeeded():
	case c.sink != nil && (c.sink.Number == 2 || c.sink.Number == 1 && t.diverted):
		b.buffer = c.decoder.AppendWritten(b.buffer[:0], c.Call)
		t.addStderr(b.buffer, c.moved)
	case c.Ret == 1 && (c.name == "dup2" || c.name == "dup3"):
		t.diverted = c.Args[0] == 2
	}
}

func (t *trail) addSlow(e event.Example) {
	const exampleSize = 160
	at := len(t.slowest)
	for at > 0 && t.slowest[at-1].Duration < e.Duration {
		at--
	}
	if t.slowest, t.text = slices.Insert(t.slowest, at, e), t.text+exampleSize+len(e.Text); len(t.slowest) > slowestOfProcess {
		t.text -= exampleSize + len(t.slowest[slowestOfProcess].Text)
		t.slowest = slices.Delete(t.slowest, slowestOfProcess, slowestOfProcess+1)
	}
}

// addName notes that a name was missed at a path, or was found.
func (t *trail) addName(name string, missed bool, path []byte) {
	miss := event.Miss{Name: name}
	if i := slices.IndexFunc(t.misses, func(m event.Miss) bool { return m.Name == name }); i >= 0 {
		miss = t.dropMiss(i)
	}
	if !missed {
		return
	}
	// A look at the directory of a miss counts as a miss of that name, and has a path of its own.
	if miss.Count++; miss.Path == "" || string(path[bytes.LastIndexByte(path, '/')+1:]) == name {
		miss.Path = string(path)
	}
	if len(t.misses) == lastMisses {
		t.dropMiss(0)
	}
	t.misses, t.text = append(t.misses, miss), t.text+len(miss.Path)
}

func (t *trail) dropMiss(i int) event.Miss {
	miss := t.misses[i]
	t.misses, t.text = slices.Delete(t.misses, i, i+1), t.text-len(miss.Path)
	return miss
}

// addStderr takes the captured start of n bytes.
func (t *trail) addStderr(data []byte, n uint64) {
	if t.stderr = append(t.stderr, data...); uint64(len(data)) < n {
		t.stderr = fmt.Appendf(t.stderr, "[%d bytes not captured]\n", n-uint64(len(data)))
	}
	if extra := len(t.stderr) - stderrStart - stderrEnd; extra > 0 {
		t.stderr, t.skipped = slices.Delete(t.stderr, stderrStart, stderrStart+extra), t.skipped+extra
		if cap(t.stderr) > 2*len(t.stderr) {
			t.stderr = bytes.Clone(t.stderr)
		}
	}
}

// forgetWords is for a process that has ended well.
func (t *trail) forgetWords() {
	for len(t.misses) > 0 {
		t.dropMiss(len(t.misses) - 1)
	}
	t.misses, t.stderr, t.reason = nil, nil, ""
}

func (t *trail) lastWords() *event.LastWords {
	words := &event.LastWords{Misses: slices.Clone(t.misses), Stderr: string(t.stderr), Reason: t.reason, Sender: t.sender}
	if slices.Reverse(words.Misses); t.skipped > 0 {
		words.Stderr = fmt.Sprintf("%s\n[%d bytes left out]\n%s", t.stderr[:stderrStart], t.skipped, t.stderr[stderrStart:])
	}
	return words
}
