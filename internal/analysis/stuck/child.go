package stuck

import (
	"strings"

	"golang.org/x/sys/unix"
)

// A child has its ids in each PID namespace, from ours down to its own.
type child struct {
	Party
	pids, groups []string
}

func childOf(pid int) child {
	text := procFile("%d/status", pid)
	return child{process(pid), strings.Fields(field(text, "NSpid")), strings.Fields(field(text, "NSpgid"))}
}

// idSeenBy returns the child's id in the PID namespace of t.
func idSeenBy(t *Thread, ids []string) int {
	if depth := t.status.depth; depth > 0 && len(ids) >= depth {
		return number(ids[depth-1])
	}
	return 0
}

// children returns the children of t's process that match.
func (q *inspector) children(t *Thread, match func(*child) bool) (matching []Party) {
	all := cached(q.offspring, t.PID, func() (all []child) {
		for _, pid := range q.family.children(t.PID) {
			all = append(all, childOf(pid))
		}
		return all
	})
	for i := range all {
		if match(&all[i]) {
			matching = append(matching, all[i].Party)
		}
	}
	return matching
}

// reaping describes a wait in wait4 or waitid.
func (q *inspector) reaping(t *Thread) Wait {
	kind, id := int(int32(t.Call.Args[0])), int(int32(t.Call.Args[1]))
	if t.name != "waitid" {
		switch id = kind; {
		case id == -1:
			kind = unix.P_ALL
		case id > 0:
			kind = unix.P_PID
		default:
			kind, id = unix.P_PGID, -id
		}
	}
	switch {
	case kind == unix.P_PIDFD:
		id = number(field(t.descriptor(id).info(), "Pid"))
	case kind == unix.P_PGID && id == 0:
		id = idSeenBy(t, childOf(t.PID).groups)
	}
	children := q.children(t, func(c *child) bool {
		switch kind {
		case unix.P_PID:
			return idSeenBy(t, c.pids) == id
		case unix.P_PGID:
			return idSeenBy(t, c.groups) == id
		case unix.P_PIDFD:
			return c.PID == id
		}
		return true
	})
	switch len(children) {
	case 0:
		return Wait{Kind: Child, what: "a child", Unknown: "it has no such child now, and may be tracing another process"}
	case 1:
		return Wait{Kind: Child, what: "its child", Holders: [][]Party{children}}
	}
	return Wait{Kind: Child, what: "any of its children", Holders: [][]Party{children}}
}

// vforked describes a parent that waits in vfork until its child execs or exits. That
// child is the one that shares its memory.
func (q *inspector) vforked(t *Thread) Wait {
	children := q.children(t, func(c *child) bool { return share(kcmpVM, t.TID, c.PID, 0, 0) })
	if len(children) != 1 {
		return unknown("no one child is known to share its memory")
	}
	return Wait{Kind: Child, what: "the exec or exit of its child", Holders: [][]Party{children}}
}
