package perfevent

import (
	"encoding/binary"
	"math"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/file/perfdata"
	"sysreel/internal/host/kallsyms"
	"sysreel/internal/host/procfs"
	"sysreel/internal/host/target"
)

// Synthesis says what Describe tells of, besides the kernel.
type Synthesis struct {
	Tasks, Mappings, Cgroups bool
}

// describer makes the records that the kernel would have written, had it been
// asked in time. Their id and time are zero, which readers take for the first
// event and for a time before all others.
type describer struct {
	w       *perfdata.Writer
	trailer int
}

// Describe tells of what was there before the events were opened: the kernel,
// the processes of those threads, and the cgroups.
func (rec *Recorder) Describe(w *perfdata.Writer, threads []int, what Synthesis) {
	d := describer{w, rec.events[0].trailerSize()}
	for _, e := range rec.events {
		if e.attr.Bits&unix.PerfBitExcludeKernel == 0 {
			if !d.kernel() {
				rec.reader.tell("the kernel's addresses are hidden, so its samples will have no names; see kernel.kptr_restrict")
			}
			break
		}
	}
	seen := map[int]bool{}
	for _, id := range threads {
		if !seen[id] && (what.Tasks || what.Mappings) {
			for _, tid := range d.process(target.ProcessOf(id), what.Mappings, rec.reader.data) {
				seen[tid] = true
			}
		}
	}
	if what.Cgroups && rec.sideBits()&bitCgroup != 0 {
		for id, path := range target.CgroupPaths() {
			d.add(unix.PERF_RECORD_CGROUP, 0, id, path)
		}
	}
}

// add writes a record of some fixed fields and a string.
func (d describer) add(typ uint32, misc uint16, fields any, text string) {
	b, _ := binary.Append(make([]byte, headerSize), le, fields) // fails only for a type of no fixed size
	b = append(b, text[:min(len(text), unix.PathMax-1)]...)
	b = append(b, make([]byte, 8-len(b)%8+d.trailer)...)
	le.PutUint32(b, typ)
	le.PutUint16(b[4:], misc)
	le.PutUint16(b[6:], uint16(len(b)))
	d.w.Add(b)
}

// process returns the threads that it has told of.
func (d describer) process(pid int, withMappings, withData bool) (threads []int) {
	threads = procfs.Threads(pid)
	for _, tid := range threads {
		if comm := procFile("%d/task/%d/comm", pid, tid); comm != "" {
			d.add(unix.PERF_RECORD_COMM, 0, [2]uint32{uint32(pid), uint32(tid)}, strings.TrimSuffix(comm, "\n"))
		}
	}
	if !withMappings {
		return threads
	}
	for _, m := range Mappings(pid, pid) {
		var misc, protection uint32 = unix.PERF_RECORD_MISC_USER, unix.PROT_READ | unix.PROT_EXEC
		if !m.Executable {
			misc, protection = misc|unix.PERF_RECORD_MISC_MMAP_DATA, unix.PROT_READ
		}
		if m.Executable || withData {
			d.add(unix.PERF_RECORD_MMAP2, uint16(misc), mmap2{
				mmap:  mmap{m.PID, m.PID, m.Start, m.Size, m.Offset},
				Major: unix.Major(m.Device), Minor: unix.Minor(m.Device), Inode: m.Inode,
				Protection: protection, Flags: unix.MAP_PRIVATE,
			}, m.Path)
		}
	}
	return threads
}

// mmap and mmap2 are the fixed fields of the records of those names.
type mmap struct {
	PID, TID            uint32
	Start, Size, Offset uint64
}

type mmap2 struct {
	mmap
	Major, Minor      uint32
	Inode, Generation uint64
	Protection, Flags uint32
}

// kernel describes the kernel and its modules. It returns false if their addresses are hidden.
func (d describer) kernel() bool {
	text := kallsyms.TextStart()
	if text.Addr == 0 {
		return false
	}
	add := func(name string, start, size, offset uint64) {
		d.add(unix.PERF_RECORD_MMAP, unix.PERF_RECORD_MISC_KERNEL, mmap{PID: math.MaxUint32, Start: start, Size: size, Offset: offset}, name)
	}
	// Readers go by the symbols, so the end need only keep clear of the modules.
	// Finding _etext would take as long as all the rest of starting.
	modules, end := kallsyms.Modules(), uint64(math.MaxUint64)
	for _, m := range modules {
		if m.Start > text.Addr {
			end = min(end, m.Start)
		}
	}
	add(kallsyms.ImageName+text.Name, text.Addr, end-text.Addr, text.Addr)
	for _, m := range modules {
		add(m.Name, m.Start, m.Size, 0)
	}
	return true
}
