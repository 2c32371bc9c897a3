package perfevent

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/host/kallsyms"
	"sysreel/internal/host/procfs"
	"sysreel/internal/host/target"
	"sysreel/internal/selection/filter"
)

// Synthesis says what Describe writes, besides the kernel.
type Synthesis struct {
	Tasks, Mappings, Cgroups bool
}

// describer makes the records that the kernel would have written, had it been
// asked in time. Their id is zero, which readers take for the first event.
type describer struct {
	w       Writer
	trailer int
}

// Describe writes what was there before the events were opened: the kernel, and the
// processes of those threads. Every later record goes to w too.
func (rec *Recorder) Describe(w Writer, threads []int, what Synthesis) {
	rec.describer, rec.synthesis = describer{rec.withFixedIDs(w), rec.reader.trailerSize()}, what
	if rec.scoped() {
		rec.scope = &scope{describer: rec.describer, processes: map[uint32]*heldProcess{}}
	}
	for _, e := range rec.events {
		if e.attr.Bits&unix.PerfBitExcludeKernel == 0 {
			if !rec.kernel() {
				rec.reader.noteOnce("the kernel's addresses are hidden, so its samples will have no names; see kernel.kptr_restrict")
			}
			break
		}
	}
	rec.describeProcesses(threads, 0)
	if what.Cgroups && rec.sideBits()&bitCgroup != 0 {
		rec.cgroupPaths = target.CgroupPaths()
	}
}

// scoped reports whether the side-band events see processes that may never be sampled.
func (rec *Recorder) scoped() bool {
	r := rec.reader
	return r.wide != nil && (len(r.cgroups) > 0 || rec.changing != nil || len(r.opts.CPUs) > 0 ||
		slices.ContainsFunc(rec.opts.Events, func(f Filtered) bool { return f.Keep != nil || f.Filter != "" }))
}

// record makes one of some fixed fields and a string. The time 0 is before all others.
func (d describer) record(typ uint32, misc uint16, fields any, text string, time uint64) Record {
	b, _ := binary.Append(make([]byte, headerSize), le, fields) // It fails only for a type of no fixed size.
	b = append(b, text[:min(len(text), unix.PathMax-1)]...)
	b = append(b, make([]byte, 8-len(b)%8+d.trailer)...)
	le.PutUint32(b, typ)
	le.PutUint16(b[4:], misc)
	le.PutUint16(b[6:], uint16(len(b)))
	d.stamp(b, time)
	return b
}

// stamp gives a side-band record a trailer that has only a time.
func (d describer) stamp(record Record, time uint64) {
	trailer := record[len(record)-d.trailer:]
	clear(trailer)
	le.PutUint64(trailer[8:], time)
}

// describeProcesses writes the threads and mappings of the processes of those threads.
func (rec *Recorder) describeProcesses(threads []int, time uint64) {
	seen := map[int]bool{}
	for _, id := range threads {
		if seen[id] || !rec.synthesis.Tasks && !rec.synthesis.Mappings {
			continue
		}
		pid := target.ProcessOf(id)
		rec.reader.gap.processes[uint32(pid)] = rec.reader.clock.now()
		for _, tid := range procfs.Threads(pid) {
			seen[tid] = true
			if comm := procFile("%d/task/%d/comm", pid, tid); comm != "" {
				rec.addSide(rec.record(unix.PERF_RECORD_COMM, 0, [2]uint32{uint32(pid), uint32(tid)}, strings.TrimSuffix(comm, "\n"), time))
			}
		}
		if rec.synthesis.Mappings {
			rec.describeMappings(pid, time)
		}
	}
}

func (rec *Recorder) describeMappings(pid int, time uint64) {
	for _, m := range Mappings(pid, pid) {
		var misc, protection uint32 = unix.PERF_RECORD_MISC_USER, unix.PROT_READ | unix.PROT_EXEC
		if !m.Executable {
			misc, protection = misc|unix.PERF_RECORD_MISC_MMAP_DATA, unix.PROT_READ
		}
		if m.Executable || rec.reader.data {
			rec.addSide(rec.record(unix.PERF_RECORD_MMAP2, uint16(misc), mmap2{
				mmap:  mmap{m.PID, m.PID, m.Start, m.Size, m.Offset},
				Major: unix.Major(m.Device), Minor: unix.Minor(m.Device), Inode: m.Inode,
				Protection: protection, Flags: unix.MAP_PRIVATE,
			}, m.Path, time))
		}
	}
}

// addSide writes a side-band record, or holds it back until it is known to concern a target.
func (rec *Recorder) addSide(record Record) {
	switch rec.tellObserver(record); {
	case record.Type() == unix.PERF_RECORD_CGROUP:
		path, _, _ := bytes.Cut(record[headerSize+8:], []byte{0})
		rec.cgroupPaths[le.Uint64(record[headerSize:])] = string(path)
	case rec.scope != nil:
		rec.scope.add(record, rec.reader.timeOf(record))
	default:
		rec.w.Add(record)
	}
}

// addSample writes a sample in its extended form, and what its reader needs to know of its cgroup and its process.
func (rec *Recorder) addSample(e *recorded, sample, extended Record) {
	if e.offCPU {
		rec.sleeps.hold(sample, extended)
	} else {
		rec.writeSample(e, sample, extended)
	}
}

func (rec *Recorder) writeSample(e *recorded, sample, extended Record) {
	if at := e.layout.fields[filter.Cgroup]; at != 0 {
		id := le.Uint64(sample[len(sample)+at:])
		if path, unwritten := rec.cgroupPaths[id]; unwritten {
			rec.w.Add(rec.record(unix.PERF_RECORD_CGROUP, 0, id, path, 0))
			delete(rec.cgroupPaths, id)
		}
	}
	if rec.w.Add(extended); rec.scope != nil {
		rec.scope.sampled(le.Uint32(sample[sampleTask:]), le.Uint64(sample[sampleTime:]))
	}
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
		d.w.Add(d.record(unix.PERF_RECORD_MMAP, unix.PERF_RECORD_MISC_KERNEL, mmap{PID: math.MaxUint32, Start: start, Size: size, Offset: offset}, name, 0))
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
