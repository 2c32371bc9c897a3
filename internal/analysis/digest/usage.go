package digest

import (
	"cmp"
	"slices"

	"sysreel/internal/event"
)

// charge adds a call to u.
func charge(u *event.Usage, c *call, errno int) {
	u.Calls++
	u.Time += c.took
	if errno != 0 {
		u.Errors = addErrno(u.Errors, errno, 1)
	}
}

func merge(into, u *event.Usage) {
	into.Calls += u.Calls
	into.In += u.In
	into.Out += u.Out
	into.Time += u.Time
	into.Errors = addErrnos(into.Errors, u.Errors)
}

func addErrnos(counts, more []event.ErrnoCount) []event.ErrnoCount {
	for _, e := range more {
		counts = addErrno(counts, e.Errno, e.Count)
	}
	return counts
}

// addErrno keeps counts in order of number.
func addErrno(counts []event.ErrnoCount, errno int, n uint64) []event.ErrnoCount {
	i, found := slices.BinarySearchFunc(counts, errno, func(e event.ErrnoCount, errno int) int { return cmp.Compare(e.Errno, errno) })
	if !found {
		counts = slices.Insert(counts, i, event.ErrnoCount{Errno: errno})
	}
	counts[i].Count += n
	return counts
}
