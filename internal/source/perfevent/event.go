// Package perfevent opens perf events and reads their rings. Event and Ring are
// the kernel's objects; a Reader turns a set of them into a stream of records.
//
// An event is always opened disabled, given its filter and its ring, and then
// enabled, once: changing an enabled event can lose samples or stop it.
package perfevent

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"unsafe"

	"golang.org/x/sys/unix"
)

var le = binary.LittleEndian

// Bits of perf_event_attr that package unix does not name.
const (
	bitCgroup        = 1 << 32
	bitInheritThread = 1 << 35
)

// Where says what an event watches.
type Where struct {
	// Task is a thread's id, ThisThread or AllTasks; with Cgroup, a descriptor
	// of that directory.
	Task   int
	CPU    int // or AnyCPU
	Cgroup bool
	Clock  Clock
	// Leader is the first event of the group that this one joins, or nil.
	Leader *Event
}

// Special values of Where.
const (
	ThisThread = 0
	AllTasks   = -1
	AnyCPU     = -1
)

// Event is an open perf event. No child process gets its descriptor.
type Event struct {
	fd     int // -1 once it is closed
	format uint64
}

// readFormat is what Counts needs of every event.
const readFormat = unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_LOST

// OpenEvent opens an event, disabled.
func OpenEvent(attr unix.PerfEventAttr, w Where) (*Event, error) {
	attr.Size = uint32(unsafe.Sizeof(attr))
	attr.Bits |= unix.PerfBitDisabled
	w.Clock.apply(&attr)
	attr.Read_format |= readFormat
	flags, leader := unix.PERF_FLAG_FD_CLOEXEC, -1
	if w.Leader != nil {
		leader = w.Leader.fd
	}
	if w.Cgroup {
		flags |= unix.PERF_FLAG_PID_CGROUP
	}
	fd, err := unix.PerfEventOpen(&attr, w.Task, w.CPU, leader, flags)
	if err != nil {
		return nil, err
	}
	return &Event{fd, attr.Read_format}, nil
}

func (e *Event) ioctl(request uintptr, arg unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(e.fd), request, uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}

// SetFilter gives a tracepoint's event a filter in the kernel's language.
func (e *Event) SetFilter(filter string) error {
	text, err := unix.BytePtrFromString(filter)
	if err != nil {
		return err
	}
	return e.ioctl(unix.PERF_EVENT_IOC_SET_FILTER, unsafe.Pointer(text))
}

// SetProgram has a BPF program decide on each sample of this event and its
// inherited copies. The event must not be a tracepoint's.
func (e *Event) SetProgram(fd int) error {
	return unix.IoctlSetInt(e.fd, unix.PERF_EVENT_IOC_SET_BPF, fd)
}

// WriteTo sends the event's records to a ring of the same CPU.
func (e *Event) WriteTo(r *Ring) error {
	return unix.IoctlSetInt(e.fd, unix.PERF_EVENT_IOC_SET_OUTPUT, r.owner.fd)
}

// ID returns the number by which records name the event and its inherited copies.
func (e *Event) ID() (id uint64, err error) {
	err = e.ioctl(unix.PERF_EVENT_IOC_ID, unsafe.Pointer(&id))
	return id, err
}

// Enable starts the event and its inherited copies.
func (e *Event) Enable() error { return e.ioctl(unix.PERF_EVENT_IOC_ENABLE, nil) }

// Disable stops them.
func (e *Event) Disable() error { return e.ioctl(unix.PERF_EVENT_IOC_DISABLE, nil) }

// Counts is what an event and its inherited copies have counted.
type Counts struct {
	Enabled uint64 // nanoseconds
	Lost    uint64 // records for which the ring had no room
}

// Counts reads them. It interrupts the CPUs on which the event is active.
func (e *Event) Counts() (Counts, error) {
	var room [5 * 8]byte
	b, lostAt := room[:], 8*(2+bits.OnesCount64(e.format&(unix.PERF_FORMAT_TOTAL_TIME_RUNNING|unix.PERF_FORMAT_ID)))
	if e.format&unix.PERF_FORMAT_GROUP != 0 {
		// The size of the group comes first, and the leader's value after the times. The kernel bounds the whole.
		b, lostAt = make([]byte, 16<<10), lostAt+8
	}
	if _, err := unix.Read(e.fd, b); err != nil {
		return Counts{}, fmt.Errorf("read perf event: %w", err)
	}
	return Counts{Enabled: le.Uint64(b[8:]), Lost: le.Uint64(b[lostAt:])}, nil
}

// Close ends the event. For the last one of a tracepoint the kernel first waits
// out a grace period.
func (e *Event) Close() {
	if e.open() {
		_ = unix.Close(e.fd)
		e.fd = -1
	}
}

func (e *Event) open() bool { return e.fd >= 0 }

// dummy is an event that counts nothing.
func dummy() unix.PerfEventAttr {
	return unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY,
		Bits: unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}
}
