package perfdata

import (
	"bytes"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/cursor"
)

// Info is what a file says about its recording. Fields that it lacks are empty.
type Info struct {
	Hostname, OSRelease, Arch string
	Command                   []string
	Machine                   Machine
	// FirstSample and LastSample are the times of those.
	FirstSample, LastSample uint64
	// BuildIDs has those of files by their paths, and the kernel's by KernelName.
	// An id of 20 bytes may be a shorter one that zeros follow.
	BuildIDs map[string][]byte
	// UnixZero is what to add to a time to get Unix time, if WallClock is set.
	UnixZero  int64
	WallClock bool
	// Monotonic says that times are those of CLOCK_MONOTONIC.
	Monotonic bool
	// Names is what Writer.AddNames was given.
	Names []byte
}

const (
	maxName     = 4096
	maxListed   = 1 << 17 // build ids, formats or arguments
	maxRetained = 64 << 20
)

// featureReaders parse the features that matter. Each fails its cursor on a malformed one.
var featureReaders = [256]func(*Reader, *cursor.Cursor){
	FeatureTracingData: (*Reader).readTracingData,
	FeatureBuildID:     (*Reader).readBuildIDs,
	FeatureHostname:    func(r *Reader, c *cursor.Cursor) { r.Hostname = readString(c) },
	FeatureOSRelease:   func(r *Reader, c *cursor.Cursor) { r.OSRelease = readString(c) },
	FeatureArch:        func(r *Reader, c *cursor.Cursor) { r.Arch = readString(c) },
	FeatureVersion:     func(r *Reader, c *cursor.Cursor) { r.Machine.Version = readString(c) },
	FeatureNrCPUs:      (*Reader).readCPUCounts,
	featureCPUName:     func(r *Reader, c *cursor.Cursor) { r.Machine.CPUName = readString(c) },
	featureCPUID:       func(r *Reader, c *cursor.Cursor) { r.Machine.CPUID = readString(c) },
	featureMemory:      func(r *Reader, c *cursor.Cursor) { r.Machine.MemoryKiB = c.Uint(8) },
	FeatureCmdline:     (*Reader).readCommand,
	FeatureEventDesc:   (*Reader).readEventNames,
	FeatureSampleTime:  (*Reader).readSampleTimes,
	FeatureClockData: func(r *Reader, c *cursor.Cursor) {
		r.Monotonic = c.Uint(8)>>32 == unix.CLOCK_MONOTONIC
		wall, own := c.Uint(8), c.Uint(8)
		r.UnixZero, r.WallClock = int64(wall-own), true
	},
}

func (r *Reader) feature(f Feature, data []byte) error {
	read := featureReaders[f]
	if read == nil || len(data) == 0 {
		return nil
	}
	// A pipe can repeat a feature without end.
	if r.retained += len(data); r.retained > 2*maxRetained {
		return malformed("more than %d MiB of features", 2*maxRetained>>20)
	}
	c := cursor.Cursor{Data: data}
	if read(r, &c); c.Bad {
		return malformed("feature %d cannot be read", f)
	}
	return nil
}

// nameIn returns the text before the first NUL.
func nameIn(b []byte) string { return string(untilNUL(b)) }

func untilNUL(b []byte) []byte {
	b, _, _ = bytes.Cut(b[:min(len(b), maxName)], []byte{0})
	return b
}

func readString(c *cursor.Cursor) string { return nameIn(c.Bytes(c.Uint(4))) }

func (r *Reader) readCommand(c *cursor.Cursor) {
	r.Command = nil
	for n := min(c.Uint(4), maxListed); n > 0 && !c.Bad; n-- {
		r.Command = append(r.Command, readString(c))
	}
}

func (r *Reader) readEventNames(c *cursor.Cursor) {
	count, attrSize := c.Uint(4), c.Uint(4)
	for i := uint64(0); i < count && !c.Bad; i++ {
		c.Bytes(attrSize)
		n := c.Uint(4)
		name, ids := readString(c), c.Bytes(8*n)
		if len(ids) > 0 && r.byID[order.Uint64(ids)] != nil {
			r.byID[order.Uint64(ids)].Name = name
		} else if count == uint64(len(r.Events)) {
			r.Events[i].Name = name
		}
	}
}

// readCounts ignores the count of kept samples, since those are counted as they are read.
func (r *Reader) readCounts(c *cursor.Cursor) {
	if c.Bytes(16); !c.More() || string(c.Bytes(uint64(len(countsMagic)))) != countsMagic {
		return
	}
	r.Totals.SeparateMappings = true
	count, size := c.Uint(4), c.Uint(4)
	for _, e := range r.Events[:min(count, uint64(len(r.Events)))] {
		entry := cursor.At(c.Bytes(size), 8)
		e.Filtered = entry.Uint(8)
		r.Totals.Filtered += e.Filtered
		r.Totals.lostCounted += entry.Uint(8)
	}
}

func (r *Reader) readBuildIDs(c *cursor.Cursor) {
	const maxID = 20
	for c.More() {
		c.Uint(4)
		misc := c.Uint(2)
		entry := cursor.Cursor{Data: c.Bytes(c.Uint(2) - RecordHeaderSize)}
		entry.Uint(4)
		id, size := entry.Bytes(maxID), entry.Uint(4)&0xff
		if entry.Bad || len(r.BuildIDs) == maxListed {
			c.Fail()
			return
		}
		if misc&MiscBuildIDSize != 0 {
			id = id[:min(size, maxID)]
		}
		if mode := misc & unix.PERF_RECORD_MISC_CPUMODE_MASK; mode != unix.PERF_RECORD_MISC_GUEST_KERNEL && mode != unix.PERF_RECORD_MISC_GUEST_USER {
			r.BuildIDs[nameIn(entry.Data[entry.Pos:])] = bytes.Clone(id)
		}
	}
}

type tracepointFormat struct{ name, text string }

func (r *Reader) readTracingData(c *cursor.Cursor) {
	if string(c.Bytes(uint64(len(tracingMagic)))) != tracingMagic {
		c.Fail()
	}
	c.CString()    // the version
	c.Bytes(2 + 4) // byte order, and the sizes of a long and of a page
	for range 2 {  // header_page and header_event
		c.CString()
		c.Bytes(c.Uint(8))
	}
	r.readFormats(c, "ftrace")
	for n := c.Uint(4); n > 0 && !c.Bad; n-- {
		r.readFormats(c, string(c.CString()))
	}
}

func (r *Reader) readFormats(c *cursor.Cursor, system string) {
	const maxSystem, maxFormat = 256, 1 << 20
	for n := c.Uint(4); n > 0 && !c.Bad; n-- {
		text := string(c.Bytes(c.Uint(8)))
		name, rest, _ := strings.Cut(strings.TrimPrefix(text, "name: "), "\nID: ")
		number, _, _ := strings.Cut(rest, "\n")
		id, err := strconv.ParseUint(number, 10, 64)
		if len(r.formats) == maxListed || len(system) > maxSystem || len(text) > maxFormat {
			c.Fail()
		} else if err == nil && len(name) < maxName {
			r.formats[id] = tracepointFormat{system + ":" + name, text}
		}
	}
}

func (r *Reader) findFormat(e *Event) {
	// Events of the kprobe and uprobe PMUs have types of their own, and no formats.
	if f, ok := r.formats[e.Config]; ok && e.Tracepoint() {
		if e.Format = f.text; e.Name == "" {
			e.Name = f.name
		}
	}
}
