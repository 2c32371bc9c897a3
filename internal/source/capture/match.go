package capture

import (
	"slices"

	"sysreel/internal/event"
)

// These do for recorded events what the kernel side does for live ones.

// Match reports whether one of the globs matches name.
func (n *Names) Match(name []byte) bool {
	states := n.start
	for _, c := range name {
		states = (states&n.steps[c])<<1 | states&n.stars
	}
	return states&n.accept != 0
}

// Passes reports whether a call that has ended gets through an active filter.
func (f *Filter) Passes(c *event.Call) bool { return f.PassesAs(c, c.Errno()) }

// PassesAs reports whether c would pass if it had ended with that errno.
func (f *Filter) PassesAs(c *event.Call, errno int) bool {
	duration, _ := c.Duration()
	switch {
	case c.Outcome != event.Returned || duration < uint64(f.MinDuration):
		return false
	case len(f.Errnos) > 0:
		return slices.Contains(f.Errnos, errno)
	case errno != 0:
		return !f.Success
	}
	return !f.Failure
}
