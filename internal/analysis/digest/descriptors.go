package digest

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/decode"
	"sysreel/internal/event"
)

const (
	// maxDescriptors bounds the open descriptors of all processes together.
	maxDescriptors = 1 << 20
	// maxEarlyChanges bounds what a child may do to its table before its fork returns.
	maxEarlyChanges = 1 << 12
)

// descriptors follows each process's table of descriptors.
type descriptors struct {
	holders map[event.Identity]*holder
	// forking has the table of each thread that is in a fork, as it was at the entry.
	forking map[event.Identity]descriptorTable
	// unborn has the tables of children that have made no call yet, and early the
	// children that made one before their fork returned. Both are keyed by process id.
	unborn cache[uint32, inheritance]
	early  map[uint32]*holder
	sites  cache[string, *callSite]
	count  int // of the entries in the tables of holders and unborn children

	rows *descriptorRows
	// incomplete and sharedTables are those of event.Descriptors.
	incomplete, sharedTables bool

	opened []decode.Opened
	key    []byte
}

// holder is a process.
type holder struct {
	task  event.Task
	table descriptorTable
	first uint64
	// changes are all that it has made, for as long as it is early. They are made again
	// on the table that it turns out to have inherited.
	changes      []tableChange
	early, ended bool
}

type inheritance struct {
	table       descriptorTable
	entry, exit uint64 // of the fork
}

func newDescriptors() *descriptors {
	ds := &descriptors{
		holders: map[event.Identity]*holder{}, forking: map[event.Identity]descriptorTable{}, early: map[uint32]*holder{},
		rows: newDescriptorRows(),
	}
	ds.unborn.forget = func(i inheritance) { ds.count -= len(i.table) }
	return ds
}

func (ds *descriptors) holder(t *event.Task, now uint64) *holder {
	h := ds.holders[t.Process()]
	if h == nil {
		h = &holder{task: *t, table: descriptorTable{}, first: now}
		ds.holders[t.Process()] = h
		if i, ok := ds.unborn.get(t.Key(t.PID)); ok && t.Process().MayBeBornIn(i.entry, i.exit) {
			h.table = i.table
			ds.unborn.take(t.Key(t.PID))
		} else if h.early = len(ds.forking) > 0; h.early {
			ds.early[t.Key(t.PID)] = h
		}
	}
	if t.TID == t.PID {
		h.task.Comm = t.Comm
	}
	return h
}

func (ds *descriptors) change(h *holder, change tableChange) {
	ds.count -= len(h.table)
	change(h.table)
	ds.count += len(h.table)
	if !h.early {
		return
	}
	if h.changes = append(h.changes, change); len(h.changes) > maxEarlyChanges {
		ds.incomplete = true
		ds.settle(h)
	}
}

func (ds *descriptors) enter(c *event.Call, d *decode.Decoder) {
	h := ds.holder(&c.Task, c.Entry)
	if c.Uring || meanings()[d.Name(c)].action != forks {
		return
	}
	switch flags := d.CloneFlags(c) & (unix.CLONE_FILES | unix.CLONE_THREAD); {
	case flags == unix.CLONE_FILES|unix.CLONE_THREAD:
	case flags != 0:
		ds.sharedTables = true
	case ds.count+len(h.table) > maxDescriptors:
		ds.incomplete = true
	default:
		ds.forking[c.Thread()] = h.table.forked()
	}
}

// endFork gives a child its table. For a call whose end was lost, it only forgets that.
func (ds *descriptors) endFork(c *event.Call) {
	table, ok := ds.forking[c.Thread()]
	if !ok || c.Uring {
		return
	}
	delete(ds.forking, c.Thread())
	if pid := c.Key(cmp.Or(c.Child, uint32(c.Ret))); c.Outcome == event.Returned && c.Ret > 0 {
		if child := ds.early[pid]; child != nil && child.first >= c.Entry {
			for _, change := range child.changes {
				change(table)
			}
			ds.count += len(table) - len(child.table)
			child.table = table
			ds.settle(child)
		} else if len(table) > 0 {
			ds.count += len(table)
			ds.unborn.put(pid, inheritance{table, c.Entry, c.Exit})
		}
	}
	if len(ds.forking) == 0 {
		ds.settleAll()
	}
}

// settle stops waiting for the fork that made a process.
func (ds *descriptors) settle(h *holder) {
	if ds.early[h.task.Process().Key()] == h {
		delete(ds.early, h.task.Process().Key())
	}
	if h.early, h.changes = false, nil; h.ended {
		ds.rows.add(h)
		ds.count -= len(h.table)
	}
}

func (ds *descriptors) settleAll() {
	for _, h := range ds.early {
		ds.settle(h)
	}
}

func (ds *descriptors) exit(e *event.Exit) {
	h := ds.holder(&e.Task, e.Time)
	delete(ds.holders, e.Task.Process())
	if h.ended = true; !h.early {
		ds.settle(h)
	}
}

func (ds *descriptors) add(c *call) {
	ds.endFork(c.Call)
	h := ds.holders[c.Process()]
	if h == nil {
		return // An io_uring operation has outlived its process.
	}
	if change := ds.changeOf(c); change != nil {
		ds.change(h, change)
	}
	if c.action == connects && c.fd != nil {
		if d, ok := h.table[c.fd.Number]; ok {
			d.connect(c.fd, parseAddress(c.decoder.Address(c.Call)))
		}
	}
	var more bool
	ds.opened, more = c.decoder.AppendOpened(ds.opened[:0], c.Call)
	ds.incomplete = ds.incomplete || more
	for _, o := range ds.opened {
		if ds.count >= maxDescriptors {
			ds.incomplete = true
			ds.change(h, closed(uint32(o.Number), uint32(o.Number), c.Exit))
			continue
		}
		from := &opening{fd: event.FD{Number: o.Number}, site: ds.siteOf(c), time: c.Exit}
		if from.named = o.FD != nil; from.named {
			from.fd, from.fd.Name = *o.FD, bytes.Clone(o.FD.Name)
		}
		ds.change(h, opened(from, o.CloseOnExec))
	}
}

// connect notes the peer of a socket, which it did not have when it was opened.
func (o *opening) connect(socket *event.FD, peer endpoint) {
	if socket.Kind != event.Socket || o.named && socket.Inode != o.fd.Inode {
		return
	}
	o.fd, o.named = *socket, true
	o.fd.Name = []byte(peer.name)
	if address := peer.inet.Addr(); o.fd.Socket.Family == unix.AF_INET6 {
		o.fd.Socket.Peer = address.As16()
	} else {
		copy(o.fd.Socket.Peer[:], address.AsSlice())
	}
	o.fd.Socket.PeerPort = peer.inet.Port()
}

// changeOf returns what a call has closed or flagged, or nil.
func (ds *descriptors) changeOf(c *call) tableChange {
	const setCloseOnExec, clearCloseOnExec = 0x5451, 0x5450 // FIOCLEX, FIONCLEX
	fd, second, third := uint32(c.Args[0]), uint32(c.Args[1]), uint32(c.Args[2])
	switch {
	case c.name == "close" && c.Uring:
		if slot, _ := c.decoder.Operand(c.Call, "file_index"); slot == 0 && c.succeeded() {
			return closed(fd, fd, c.Entry)
		}
	case c.name == "close":
		// The descriptor is gone whatever the error, unless seccomp kept the call from running.
		if c.Origin != event.Unseen || c.succeeded() {
			return closed(fd, fd, c.Entry)
		}
	case !c.succeeded():
	case c.action == execs:
		return executed
	case c.name == "close_range" && third&unix.CLOSE_RANGE_CLOEXEC != 0:
		return flagged(fd, second, true)
	case c.name == "close_range":
		return closed(fd, second, c.Entry)
	case strings.HasPrefix(c.name, "fcntl") && second == unix.F_SETFD:
		return flagged(fd, fd, third&unix.FD_CLOEXEC != 0)
	case c.name == "ioctl" && (second == setCloseOnExec || second == clearCloseOnExec):
		return flagged(fd, fd, second == setCloseOnExec)
	case c.name == "unshare" && fd&unix.CLONE_FILES != 0:
		ds.sharedTables = true
	}
	return nil
}

func (ds *descriptors) siteOf(c *call) *callSite {
	ds.key = appendStackKey(appendText(ds.key[:0], c.name), &c.Stack)
	site, ok := ds.sites.get(string(ds.key))
	if !ok {
		site = &callSite{string(ds.key), c.name, event.Stack{Frames: slices.Clone(c.Stack.Frames), Cut: c.Stack.Cut}}
		ds.sites.put(site.key, site)
	}
	return site
}

// take returns what is open now, and what the processes that have ended since the last
// period held.
func (ds *descriptors) take(most int, last bool) *event.Descriptors {
	if last {
		ds.settleAll()
	}
	for _, h := range ds.holders {
		ds.rows.add(h)
	}
	t := ds.rows.take(most)
	t.Incomplete, t.SharedTables = t.Incomplete || ds.incomplete, ds.sharedTables
	return t
}
