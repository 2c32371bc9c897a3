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

// names tells a search that ended well from one that did not, by the last
// component of each path. It keeps the names that were found too, since a
// program may go on looking after it has found one.
type names struct {
	rows map[string]*name
	room room
	// full says that a name was turned away. None is taken after that, since it
	// might be one that was found before.
	full        bool
	otherMisses uint64
	// last has the miss of each thread whose latest call with a path was one.
	last recent[uint32, lastMiss]
}

type name struct {
	event.SoughtName
	// sought says that Found is not yet a path that followed a miss.
	sought   bool
	missedAt uint64
}

type lastMiss struct {
	row *name
	// directory is a hash of where it was missed.
	directory uint64
}

var directorySeed = maphash.MakeSeed()

func (n *names) row(path []byte) *name {
	base := path[bytes.LastIndexByte(path, '/')+1:]
	row := n.rows[string(base)]
	if row == nil {
		if n.full = n.full || !n.room.take(len(base)+len(path)); n.full {
			return nil
		}
		row = &name{SoughtName: event.SoughtName{Name: string(base)}}
		n.rows[row.Name] = row
	}
	return row
}

func (n *names) find(path []byte, c *call) {
	n.last.remove(c.TID)
	row := n.row(path)
	if row == nil || !row.sought && row.Found != "" {
		return
	}
	if row.sought {
		n.room.text += len(path)
	}
	row.Found, row.sought = string(path), false
}

func (n *names) miss(path []byte, c *call) {
	// The dynamic loader follows each miss with a look at its directory, so as not to
	// go there again. That is part of the same search, and no name of its own.
	last, ok := n.last.get(c.TID)
	n.last.remove(c.TID)
	if ok && c.action == looksUp && last.directory == maphash.Bytes(directorySeed, path) {
		last.row.Misses++
		return
	}
	row := n.row(path)
	if row == nil {
		n.otherMisses++
		return
	}
	if i := bytes.LastIndexByte(path, '/'); i > 0 && c.action == opens {
		n.last.put(c.TID, lastMiss{row, maphash.Bytes(directorySeed, path[:i])})
	}
	if row.Misses++; row.Misses == 1 {
		row.Comm, row.sought = string(c.Name()), true
	}
	row.missedAt = c.Exit
	switch {
	case slices.ContainsFunc(row.Tried, func(tried string) bool { return tried == string(path) }):
	case len(row.Tried) == 0, len(row.Tried) < maxTried && n.room.text+len(path) <= maxText:
		row.Tried = append(row.Tried, string(path))
		n.room.text += len(path)
	default:
		row.More = true
	}
}

// tables puts the latest of the missing names first, since a program gives up
// just after the miss that matters, and the most frequent are routine.
func (n *names) tables(most int) (missing, searched []event.SoughtName, otherMisses uint64) {
	otherMisses = n.otherMisses
	table := func(found bool, rank func(*name) uint64) (table []event.SoughtName) {
		var rows []*name
		for _, row := range n.rows {
			if row.Misses > 0 && found == (row.Found != "") {
				rows = append(rows, row)
			}
		}
		slices.SortFunc(rows, func(a, b *name) int { return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(a.Name, b.Name)) })
		kept, rest := cut(rows, most)
		for _, row := range kept {
			table = append(table, row.SoughtName)
		}
		for _, row := range rest {
			otherMisses += row.Misses
		}
		return table
	}
	missing = table(false, func(row *name) uint64 { return row.missedAt })
	searched = table(true, func(row *name) uint64 { return row.Misses })
	return missing, searched, otherMisses
}
