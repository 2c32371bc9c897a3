package target

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Relay is a process that passes our output on to the user. Tracing it would cause more
// output, which would cause more events, without end.
type Relay struct {
	PID  int
	Name string
}

// A channel is a pipe or a pseudo-terminal.
type channel struct {
	terminal  bool
	dev, node uint64 // for a terminal, node is its number
}

// Device numbers of terminals.
const (
	ttyAuxMajor = 5 // minor 0 is /dev/tty and minor 2 /dev/ptmx
	ptsMajor    = 136
)

// process describes a process and its channels, as read from /proc.
type process struct {
	Relay
	parent int
	tty    uint64
	reads  []channel // the pipes that it can read, and the terminals whose master it has
	writes []channel
	// outputs are its stdout and stderr.
	outputs []channel
}

// Relays finds the processes through which what is written to fd reaches the
// user: the readers of a pipe, whoever is behind a terminal (tmux, sshd, sudo,
// an emulator), and so on through their own output. It also returns the inodes of
// the pipes on the way.
func Relays(fd int) (relays []Relay, pipes []uint64) {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return nil, nil
	}
	first, isChannel := channelOf(&st, readStat(os.Getpid()).tty)
	if !isChannel && st.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return nil, nil
	}
	all := readProcesses()
	found := map[int]bool{}
	if peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
		found[int(peer.Pid)] = true
	}

	seen := map[channel]bool{}
	for todo := []channel{first}; isChannel && len(todo) > 0; todo = todo[1:] {
		c := todo[0]
		if seen[c] {
			continue
		}
		if seen[c] = true; !c.terminal {
			pipes = append(pipes, c.node)
		}
		for pid, p := range all {
			if !slices.Contains(p.reads, c) {
				continue
			}
			found[pid] = true
			todo = append(todo, p.outputs...)
			// tmux and sudo write to another terminal, which is not their stdout.
			for _, w := range p.writes {
				if c.terminal && w.terminal {
					todo = append(todo, w)
				}
			}
		}
	}
	// sshd is also recognised by its name, because we may not be allowed to read its descriptors.
	for p, steps := all[os.Getppid()], 0; p != nil && steps < len(all); p, steps = all[p.parent], steps+1 {
		if strings.HasPrefix(p.Name, "sshd") {
			found[p.PID] = true
			break
		}
	}

	for pid := range found {
		if p := all[pid]; p != nil {
			relays = append(relays, p.Relay)
		}
	}
	slices.SortFunc(relays, func(a, b Relay) int { return a.PID - b.PID })
	return relays, pipes
}

// channelOf returns the channel that a file is, if any. tty is the controlling terminal
// of the process that has the file open, which /dev/tty stands for.
func channelOf(st *unix.Stat_t, tty uint64) (channel, bool) {
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFIFO:
		return channel{dev: st.Dev, node: st.Ino}, true
	case unix.S_IFCHR:
		dev := st.Rdev
		if dev == unix.Mkdev(ttyAuxMajor, 0) {
			dev = tty
		}
		return channel{terminal: true, node: uint64(unix.Minor(dev))}, unix.Major(dev) == ptsMajor
	}
	return channel{}, false
}

func readProcesses() map[int]*process {
	all := map[int]*process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != os.Getpid() {
			all[pid] = readStat(pid)
			all[pid].readChannels()
		}
	}
	return all
}

func readStat(pid int) *process {
	p := &process{Relay: Relay{PID: pid}}
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	stat := string(text)
	if open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')'); open >= 0 && end > open {
		var state string
		var group, session int
		p.Name = stat[open+1 : end]
		_, _ = fmt.Sscan(stat[end+1:], &state, &p.parent, &group, &session, &p.tty)
	}
	return p
}

func (p *process) readChannels() {
	dir := fmt.Sprintf("/proc/%d/fd/", p.PID)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		link := dir + entry.Name()
		// Ask only for cached attributes, because the file may be on a server that hangs.
		var x unix.Statx_t
		if unix.Statx(unix.AT_FDCWD, link, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &x) != nil {
			continue
		}
		st := unix.Stat_t{Mode: uint32(x.Mode), Ino: x.Ino, Dev: unix.Mkdev(x.Dev_major, x.Dev_minor), Rdev: unix.Mkdev(x.Rdev_major, x.Rdev_minor)}
		if st.Mode&unix.S_IFMT == unix.S_IFCHR && st.Rdev == unix.Mkdev(ttyAuxMajor, 2) {
			info, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%s", p.PID, entry.Name()))
			_, index, _ := strings.Cut(string(info), "tty-index:")
			master := channel{terminal: true}
			if _, err := fmt.Sscan(index, &master.node); err == nil {
				p.reads = append(p.reads, master)
			}
			continue
		}
		c, ok := channelOf(&st, p.tty)
		// The link's own mode says how the descriptor is open.
		if !ok || unix.Lstat(link, &st) != nil {
			continue
		}
		if st.Mode&unix.S_IRUSR != 0 && !c.terminal {
			p.reads = append(p.reads, c)
		}
		if st.Mode&unix.S_IWUSR != 0 {
			p.writes = append(p.writes, c)
			if entry.Name() == "1" || entry.Name() == "2" {
				p.outputs = append(p.outputs, c)
			}
		}
	}
}
