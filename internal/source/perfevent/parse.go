package perfevent

import (
	"bytes"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

// cursor reads a record's fields in turn. Past the end they are zero.
type cursor struct {
	b     []byte
	short bool
}

func (c *cursor) bytes(n uint64) []byte {
	if n > uint64(len(c.b)) {
		c.b, c.short = nil, true
		return nil
	}
	b := c.b[:n]
	c.b = c.b[n:]
	return b
}

func (c *cursor) word() uint64 {
	if b := c.bytes(8); b != nil {
		return le.Uint64(b)
	}
	return 0
}

func (c *cursor) half() uint32 {
	if b := c.bytes(4); b != nil {
		return le.Uint32(b)
	}
	return 0
}

// sample reads a PERF_RECORD_SAMPLE of an event with that attr, after its id.
// It returns the id of the inherited copy that took the sample.
func (c *cursor) sample(a *unix.PerfEventAttr, h *wire.Header, s *wire.SampleBody) (stream uint64) {
	if a.Sample_type&unix.PERF_SAMPLE_IP != 0 {
		s.Code = c.word()
	}
	s.PID, h.TID, h.Time = c.half(), c.half(), c.word()
	if a.Sample_type&unix.PERF_SAMPLE_ADDR != 0 {
		s.Data = c.word()
	}
	stream = c.word()
	if a.Sample_type&unix.PERF_SAMPLE_PERIOD != 0 {
		c.word()
	}
	if a.Sample_type&unix.PERF_SAMPLE_CALLCHAIN != 0 {
		s.Kernel, s.User = splitChain(c.bytes(8 * c.word()))
		if len(s.Kernel)+len(s.User) >= 8*int(a.Sample_max_stack) {
			h.Flags |= wire.ChainCut
		}
	}
	if a.Sample_type&unix.PERF_SAMPLE_RAW != 0 {
		s.Raw = c.bytes(uint64(c.half()))
	}
	if a.Sample_type&unix.PERF_SAMPLE_REGS_USER != 0 {
		switch c.word() {
		case unix.PERF_SAMPLE_REGS_ABI_32:
			h.Flags |= wire.Compat
			fallthrough
		case unix.PERF_SAMPLE_REGS_ABI_64:
			c.registers(s)
		}
	}
	if a.Sample_type&unix.PERF_SAMPLE_STACK_USER != 0 {
		if room := c.bytes(c.word()); len(room) > 0 {
			s.Memory = room[:min(c.word(), uint64(len(room)))]
		}
	}
	if a.Sample_type&unix.PERF_SAMPLE_CGROUP != 0 {
		s.Cgroup = c.word()
	}
	return stream
}

// splitChain cuts a callchain at the markers that say whose addresses follow.
func splitChain(chain []byte) (kernel, user []byte) {
	for end, i := len(chain), len(chain)-8; i >= 0; i -= 8 {
		marker := int64(le.Uint64(chain[i:]))
		if marker >= 0 || marker < unix.PERF_CONTEXT_MAX {
			continue
		}
		switch marker {
		case unix.PERF_CONTEXT_KERNEL:
			kernel = chain[i+8 : end]
		case unix.PERF_CONTEXT_USER:
			user = chain[i+8 : end]
		}
		end = i
	}
	return kernel, user
}

// trailerSize is that of the identity which ends every record but a sample.
const trailerSize = 32

// open returns the body of a record that is no sample, and its time.
func (r Record) open() (body cursor, time uint64) {
	if len(r) < headerSize+trailerSize {
		return cursor{short: true}, 0
	}
	return cursor{b: r[headerSize : len(r)-trailerSize]}, le.Uint64(r[len(r)-trailerSize+8:])
}

// mapping reads a PERF_RECORD_MMAP2.
func (c *cursor) mapping() event.Mapping {
	m := event.Mapping{PID: c.half()}
	c.half() // the thread
	m.Start, m.Size, m.Offset = c.word(), c.word(), c.word()
	m.Device, m.Inode = unix.Mkdev(c.half(), c.half()), c.word()
	c.word() // the inode's generation
	m.Executable = c.half()&unix.PROT_EXEC != 0
	c.half() // flags
	path, _, _ := bytes.Cut(c.b, []byte{0})
	m.Path = string(path)
	return m
}
