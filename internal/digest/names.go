package digest

import (
	"bytes"
	"cmp"
	"slices"

	"sysreel/internal/event"
)

// maxTried is how many paths are kept of each name.
const maxTried = 8

// names tells a search that ended well from one that did not, by the last
// component of each path. It keeps the names that were found too, since a
// program may go on looking after it has found one.
type names struct {
	rows map[string]*event.SoughtName
	room room
	// full says that a name was turned away. None is taken after that, since it
	// might be one that was found before.
	full        bool
	otherMisses uint64
	// sought has the names whose Found is not yet a path that followed a miss.
	sought map[*event.SoughtName]struct{}
}

func (n *names) row(path []byte) *event.SoughtName {
	name := path[bytes.LastIndexByte(path, '/')+1:]
	row := n.rows[string(name)]
	if row == nil {
		if n.full = n.full || !n.room.take(len(name)+len(path)); n.full {
			return nil
		}
		row = &event.SoughtName{Name: string(name)}
		n.rows[row.Name] = row
	}
	return row
}

func (n *names) find(path []byte) {
	row := n.row(path)
	if row == nil {
		return
	}
	if _, sought := n.sought[row]; sought || row.Found == "" {
		if row.Found = string(path); sought {
			n.room.text += len(path)
		}
		delete(n.sought, row)
	}
}

func (n *names) miss(path, comm []byte) {
	row := n.row(path)
	if row == nil {
		n.otherMisses++
		return
	}
	if row.Misses++; row.Misses == 1 {
		if row.Comm = string(comm); n.sought == nil {
			n.sought = map[*event.SoughtName]struct{}{}
		}
		n.sought[row] = struct{}{}
	}
	switch {
	case slices.ContainsFunc(row.Tried, func(tried string) bool { return tried == string(path) }):
	case len(row.Tried) == 0, len(row.Tried) < maxTried && n.room.text+len(path) <= maxText:
		row.Tried = append(row.Tried, string(path))
		n.room.text += len(path)
	default:
		row.More = true
	}
}

func (n *names) tables(most int) (missing, searched []event.SoughtName, otherMisses uint64) {
	for _, row := range n.rows {
		switch {
		case row.Misses == 0:
		case row.Found == "":
			missing = append(missing, *row)
		default:
			searched = append(searched, *row)
		}
	}
	otherMisses = n.otherMisses
	shorten := func(rows []event.SoughtName) []event.SoughtName {
		slices.SortFunc(rows, func(a, b event.SoughtName) int {
			return cmp.Or(cmp.Compare(b.Misses, a.Misses), cmp.Compare(a.Name, b.Name))
		})
		kept, rest := cut(rows, most)
		for i := range rest {
			otherMisses += rest[i].Misses
		}
		return kept
	}
	missing, searched = shorten(missing), shorten(searched)
	return missing, searched, otherMisses
}
