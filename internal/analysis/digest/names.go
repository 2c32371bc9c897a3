package digest

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"

	"sysreel/internal/event"
)

// maxTried is how many paths are kept of each name.
const maxTried = 8

// names groups paths by their last component, to tell the searches that ended well
// from those that did not. It also keeps the names that were found, since a program
// may go on looking after it has found one.
type names struct {
	rows        *table[name]
	otherMisses uint64
	key         []byte
	// last has the miss of each thread whose latest call with a path was a miss.
	last cache[event.Identity, lastMiss]
}

type name struct {
	event.SoughtName
	// sought says that no path with this name has been found since the first miss.
	sought   bool
	missedAt uint64
}

type lastMiss struct {
	entry *entry[name]
	// directory is a hash of where it was missed.
	directory uint64
}

var directorySeed = maphash.MakeSeed()

func newNames() *names {
	n := &names{}
	n.rows = newTable(digestLimits, func(row *name) { n.otherMisses += row.Misses },
		func(row *name) uint64 { return row.Misses }, (*name).lastMissInVain)
	return n
}

// lastMissInVain returns the time of the last miss, or 0 if the name was found.
func (row *name) lastMissInVain() uint64 {
	if row.Found != "" {
		return 0
	}
	return row.missedAt
}

func (n *names) entry(w *event.Workload, path []byte) *entry[name] {
	base := path[bytes.LastIndexByte(path, '/')+1:]
	n.key = appendLabel(append(n.key[:0], base...), w)
	e, isNew := n.rows.get(n.key)
	if isNew {
		e.row.Workload, e.row.Name, e.row.Partial = w, e.key[:len(base)], e.partial
	}
	return e
}

func (n *names) find(path []byte, c *call) {
	n.last.drop(c.Thread())
	e := n.entry(c.Workload, path)
	if row := &e.row; row.sought || row.Found == "" {
		n.rows.grow(e, len(path)-len(row.Found))
		row.Found, row.sought = string(path), false
	}
}

func (n *names) miss(path []byte, c *call) {
	// The dynamic loader follows each miss with a look at its directory, so as not to
	// go there again. That is part of the same search, and not a name of its own.
	last, ok := n.last.take(c.Thread())
	if ok && c.action == looksUp && last.directory == maphash.Bytes(directorySeed, path) {
		n.rows.touch(last.entry)
		if last.entry.row.Misses++; last.entry.removed {
			n.otherMisses++
		}
		return
	}
	e := n.entry(c.Workload, path)
	if i := bytes.LastIndexByte(path, '/'); i > 0 && c.action == opens {
		n.last.put(c.Thread(), lastMiss{e, maphash.Bytes(directorySeed, path[:i])})
	}
	row := &e.row
	if row.Misses++; row.Misses == 1 {
		for _, old := range row.Tried { // of an earlier period
			n.rows.grow(e, -len(old))
		}
		row.Comm, row.sought, row.Tried, row.More = string(c.Name()), true, nil, false
	}
	row.missedAt = c.Exit
	n.noteTried(e, path)
}

// noteTried keeps the first paths and the newest.
func (n *names) noteTried(e *entry[name], path []byte) {
	row := &e.row
	if slices.ContainsFunc(row.Tried, func(tried string) bool { return tried == string(path) }) {
		return
	}
	if len(row.Tried) == maxTried {
		n.rows.grow(e, -len(row.Tried[maxTried-1]))
		row.Tried, row.More = row.Tried[:maxTried-1], true
	}
	row.Tried = append(row.Tried, string(path))
	n.rows.grow(e, len(path))
}

// take returns the misses of a period. What was found is remembered for the next.
// The latest of the missing names comes first, since a program gives up just after
// the miss that matters, and the most frequent misses are routine.
func (n *names) take(most int) (missing, searched []event.SoughtName, otherMisses uint64) {
	otherMisses, n.otherMisses = n.otherMisses, 0
	list := func(found bool, rank func(*name) uint64) (list []event.SoughtName) {
		var rows []*name
		for _, e := range n.rows.entries {
			if row := &e.row; row.Misses > 0 && found == (row.Found != "") {
				rows = append(rows, row)
			}
		}
		slices.SortFunc(rows, func(a, b *name) int {
			return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Workload.Label(), b.Workload.Label()))
		})
		for i, row := range rows {
			if most == 0 || i < most {
				list = append(list, row.SoughtName)
			} else {
				otherMisses += row.Misses
			}
			row.Misses = 0
		}
		return list
	}
	missing = list(false, (*name).lastMissInVain)
	searched = list(true, func(row *name) uint64 { return row.Misses })
	return missing, searched, otherMisses
}
