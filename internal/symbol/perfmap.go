package symbol

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/mapfile"
	"sysreel/internal/host/opath"
	"sysreel/internal/host/procfs"
)

const (
	// perfMapBudget bounds the memory of all perf maps. Lines beyond it are not read.
	perfMapBudget = 256 << 20
	maxJITSize    = 64 << 20 // of one function
	maxJITLine    = 64 << 10
	bucketBits    = 14
)

// isAnonymous reports whether a mapping of that path is memory in which a JIT compiler may put code.
func isAnonymous(path string) bool {
	return hasPrefix(path, "//anon", "/dev/zero", "/anon_hugepage", "[anon", "[heap]", "[stack")
}

// A perfMap is the file /tmp/perf-PID.map, in which a JIT compiler lists the code
// that it generates: a line "START SIZE NAME" for each function, in hexadecimal.
type perfMap struct {
	// tmp is the directory that has name, or nil if name is a whole path.
	tmp  *os.File
	name string
	// process is zero if the process was gone before it could be looked at.
	process procfs.Process
	// A file that was last written before notBefore is left over from another process.
	notBefore time.Time
	// growing says that the process may add to the file.
	growing bool
	// used counts the bytes of all maps that share the budget.
	used *int

	checked       time.Time
	inode, offset uint64 // of the file, and how far it has been read
	jitTable
	// The process's jitdump, and what a recording has kept, come before the file. Both may be nil.
	dump *jitDump
	kept *keptFunctions
	// ambiguous says that find has been asked for an address that has had several functions.
	ambiguous bool
}

// perfMapOf returns the map of a running process, in its own mount and PID namespaces.
func perfMapOf(p procfs.Process, root *mapfile.Root, used *int) *perfMap {
	// The slack is for the coarse clock of file systems.
	const slack = 50 * time.Millisecond
	m := &perfMap{name: perfMapPath(uint32(p.OwnPID)), process: p, notBefore: startOf(p).Add(-slack), used: used}
	if root != nil {
		// Unlike the root, a handle to the directory keeps a mount on it within reach after the namespace has ended.
		if m.tmp, _ = opath.LookUp(root.Dir(), "/tmp"); m.tmp == nil {
			m.name = ""
		}
		m.name = strings.TrimPrefix(m.name, "/tmp/")
	}
	return m
}

func perfMapPath(pid uint32) string { return fmt.Sprintf("/tmp/perf-%d.map", pid) }

func startOf(p procfs.Process) time.Time {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // It fails only for a bad clock.
	return time.Now().Add(p.Start - time.Duration(uptime.Nano()))
}

func (m *perfMap) closeFiles() {
	if m.dump != nil {
		m.dump.file.Close()
	}
	if m.tmp != nil {
		m.tmp.Close()
	}
}

func (m *perfMap) forget() {
	if m.clear(m.used); m.dump != nil {
		m.dump.clear(m.used)
	}
}

// exists reports whether the process is known to list its code.
func (m *perfMap) exists() bool { return m.inode != 0 || m.dump != nil || m.kept != nil }

// refresh reads what is new in the files, and reports whether anything is.
func (m *perfMap) refresh() bool {
	if !m.checked.IsZero() && (!m.growing || time.Since(m.checked) < recheckAfter) {
		return false
	}
	m.checked = time.Now()
	dumped := m.dump != nil && m.dump.read(m.used)
	return m.readFile() || dumped
}

func (m *perfMap) readFile() bool {
	f := openRegular(m.tmp, m.name)
	if f == nil {
		return false
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return false
	}
	st := info.Sys().(*syscall.Stat_t)
	if !m.trusts(st.Uid) || info.ModTime().Before(m.notBefore) {
		return false
	}
	replaced := st.Ino != m.inode || uint64(st.Size) < m.offset
	if replaced {
		m.inode, m.offset = st.Ino, 0
		m.clear(m.used)
	}
	old := m.offset
	m.read(io.NewSectionReader(f, int64(old), min(st.Size-int64(old), perfMapBudget)))
	return replaced || m.offset != old
}

// trusts reports whether a user can have written the process's map. Anyone can write to /tmp.
func (m *perfMap) trusts(owner uint32) bool {
	if m.process != (procfs.Process{}) {
		return owner == 0 || owner == m.process.UID
	}
	// Root profiles the processes of all users.
	me := uint32(os.Geteuid())
	return owner == 0 || owner == me || me == 0
}

func (m *perfMap) read(r *io.SectionReader) {
	if r.Size() == 0 {
		return
	}
	for lines := bufio.NewReaderSize(r, maxJITLine); *m.used < perfMapBudget; {
		line, err := lines.ReadSlice('\n')
		// The last line of a growing file may be half written.
		if err != nil && err != bufio.ErrBufferFull && (m.growing || len(line) == 0) { //nolint:errorlint // bufio wraps nothing
			return
		}
		m.offset += uint64(len(line))
		m.add(strings.TrimSuffix(string(line), "\n"))
	}
}

func (m *perfMap) add(line string) {
	hex := func(s string) (uint64, error) { return strconv.ParseUint(strings.TrimPrefix(s, "0x"), 16, 63) }
	words := strings.SplitN(line, " ", 3)
	if len(words) < 3 {
		return
	}
	start, startErr := hex(words[0])
	size, sizeErr := hex(words[1])
	if startErr == nil && sizeErr == nil {
		m.insert(&jitFunction{start: start, size: size, name: words[2]}, m.used)
	}
}

// find returns the function at an address, or nil.
func (m *perfMap) find(addr uint64, clock *jitClock) (f *jitFunction) {
	var doubt bool
	if m.kept != nil {
		f, doubt = m.kept.find(addr, clock)
	}
	if f == nil && m.dump != nil {
		f, doubt = m.dump.find(addr, clock)
	}
	if f == nil {
		f, doubt = m.jitTable.find(addr, clock)
	}
	// While the file grows, its last function is that of the present.
	m.ambiguous = m.ambiguous || doubt && !m.growing
	return f
}
