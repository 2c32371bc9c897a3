package report

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/file/perfdata"
)

// appendRecord appends a record that is no sample, in the layout of perf script, if its kind is shown.
func (s *script) appendRecord(b []byte, o *perfdata.Other, commOf func(tid uint32) string) []byte {
	if !slices.Contains(s.Records, o.Kind) || o.Event != nil && len(s.CPUs) > 0 && !slices.Contains(s.CPUs, int(o.CPU)) {
		return b
	}
	c := cursor.Cursor{Data: o.Body}
	if o.Event != nil {
		named := o.TID
		if o.Time == 0 && o.Kind != unix.PERF_RECORD_CGROUP && len(o.Body) >= 8 {
			// A record that the writer made up has a blank sample id, and its thread in its body.
			ids := cursor.At(o.Body, 4)
			if o.Kind == unix.PERF_RECORD_FORK {
				ids.Uint(4)
			}
			named = uint32(ids.Uint(4))
		}
		b = s.appendStart(b, &s.events[o.Event.Index], commOf(named), &perfdata.Sample{
			PID: o.PID, TID: o.TID, CPU: o.CPU, Time: o.Time, Mode: uint8(o.Misc & unix.PERF_RECORD_MISC_CPUMODE_MASK),
		})
	}
	b = append(append(b, "PERF_RECORD_"...), perfdata.RecordName(o.Kind)...)
	switch o.Kind {
	case unix.PERF_RECORD_MMAP, unix.PERF_RECORD_MMAP2:
		b = appendMapping(b, o, &c)
	case unix.PERF_RECORD_COMM:
		if o.Misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0 {
			b = append(b, " exec"...)
		}
		pid, tid := c.Int(4), c.Int(4)
		b = fmt.Appendf(b, ": %s:%d/%d", shown(string(c.CString())), pid, tid)
	case unix.PERF_RECORD_FORK, unix.PERF_RECORD_EXIT:
		b = fmt.Appendf(b, "(%[1]d:%[3]d):(%[2]d:%[4]d)", c.Int(4), c.Int(4), c.Int(4), c.Int(4))
	case unix.PERF_RECORD_SWITCH, unix.PERF_RECORD_SWITCH_CPU_WIDE:
		b = appendSwitch(b, o, &c)
	case unix.PERF_RECORD_NAMESPACES:
		b = appendNamespaces(b, &c)
	case unix.PERF_RECORD_CGROUP:
		b = fmt.Appendf(b, " cgroup: %d %s", c.Uint(8), shown(string(c.CString())))
	case unix.PERF_RECORD_LOST:
		c.Uint(8)
		b = fmt.Appendf(b, " lost %d", c.Uint(8))
	}
	return append(b, '\n')
}

func appendMapping(b []byte, o *perfdata.Other, c *cursor.Cursor) []byte {
	hex := func() string {
		if n := c.Uint(8); n != 0 {
			return fmt.Sprintf("%#x", n)
		}
		return "0"
	}
	b = fmt.Appendf(b, " %d/%d: [%s(%s) @ %s", c.Int(4), c.Int(4), hex(), hex(), hex())
	access := []byte("x")
	switch {
	case o.Kind == unix.PERF_RECORD_MMAP && o.Misc&unix.PERF_RECORD_MISC_MMAP_DATA != 0:
		access[0] = 'r'
	case o.Kind == unix.PERF_RECORD_MMAP:
	case o.Misc&unix.PERF_RECORD_MISC_MMAP_BUILD_ID != 0:
		size, id := c.Uint(4)&0xff, c.Bytes(20)
		b = fmt.Appendf(b, " <%x>", id[:min(int(size), len(id))])
	default:
		b = fmt.Appendf(b, " %02x:%02x %d %d", c.Uint(4), c.Uint(4), c.Uint(8), c.Uint(8))
	}
	if o.Kind == unix.PERF_RECORD_MMAP2 {
		protection, flags := c.Uint(4), c.Uint(4)
		access = []byte("---p")
		for i, bit := range []uint64{unix.PROT_READ, unix.PROT_WRITE, unix.PROT_EXEC} {
			if protection&bit != 0 {
				access[i] = "rwx"[i]
			}
		}
		if flags&unix.MAP_SHARED != 0 {
			access[3] = 's'
		}
	}
	return fmt.Appendf(b, "]: %s %s", access, shown(string(c.CString())))
}

func appendSwitch(b []byte, o *perfdata.Other, c *cursor.Cursor) []byte {
	way, other := "IN", "prev"
	if o.Misc&unix.PERF_RECORD_MISC_SWITCH_OUT != 0 {
		if way, other = "OUT", "next"; o.Misc&unix.PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0 {
			way += " preempt"
		}
	}
	if b = fmt.Appendf(b, " %-11s", way); o.Kind == unix.PERF_RECORD_SWITCH {
		return b
	}
	return fmt.Appendf(b, "  %s pid/tid: %5d/%-5d", other, c.Int(4), c.Int(4))
}

func appendNamespaces(b []byte, c *cursor.Cursor) []byte {
	names := strings.Fields("net uts ipc pid user mnt cgroup")
	pid, tid, n := c.Int(4), c.Int(4), c.Uint(8)
	b = fmt.Appendf(b, " %d/%d - nr_namespaces: %d\n\t\t[", pid, tid, n)
	for i := 0; uint64(i) < n && c.More(); i++ {
		if i > 0 {
			if b = append(b, ", "...); i%4 == 0 {
				b = append(b, "\n\t\t "...)
			}
		}
		name := "UNKNOWN"
		if i < len(names) {
			name = names[i]
		}
		b = fmt.Appendf(b, "%d/%s: %d/%#x", i, name, c.Uint(8), c.Uint(8))
	}
	return append(b, ']')
}
