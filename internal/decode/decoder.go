package decode

import (
	"slices"
	"strconv"
	"unsafe"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/abi"
	"sysreel/internal/event"
	"sysreel/internal/event/value"
)

// Options say how much is captured and shown. Plans and New must be given the same.
type Options struct {
	// StringLimit is how many bytes of a buffer are shown, 0 to plan.MaxCopy.
	StringLimit int
	// Strace sets strace's default limits for arrays and argv.
	Strace bool
	// Env shows the environment of execve, which is otherwise only counted.
	Env bool
	// WorkingDirectory captures the working directory for a relative path in a call
	// without a dirfd, so that AppendPaths knows where that starts. It is never shown.
	WorkingDirectory bool
	// Payloads captures the calls that concern sockets, whether or not they are selected, with
	// the bytes that they move.
	Payloads bool
	// Types describes the structs that have no decoder. It may be nil.
	Types *btf.Spec
	// Kernel is the traced kernel's own ABI, or nil if that is this machine's.
	Kernel *abi.ID
	// NoMemory says that calls come without snapshots. Pointers are then shown as
	// addresses, and not as unreadable memory.
	NoMemory bool
}

func (o *Options) kernel() abi.ID {
	if o.Kernel != nil {
		return *o.Kernel
	}
	return abi.Native
}

// elements is how many elements of an array are shown.
func (o *Options) elements() int {
	if o.Strace {
		return 32
	}
	return 128
}

// Part picks some of a call's arguments.
type Part uint8

// The parts.
const (
	All     Part = iota
	Given        // all, as known at the entry: outputs are pointers
	Written      // only those that the kernel wrote
	Head         // those before the first that the kernel may write
	Tail         // the rest
)

const maxArgs = len(event.Call{}.Args)

// Decoder describes calls. It is not safe for concurrent use.
type Decoder struct {
	opts   Options
	tables tables

	w    value.Writer
	bare pointersOnly
	call *event.Call
	abi  abi.ID
	part Part
	// mem is the snapshot from which the value being shown came.
	mem *event.Snapshot
	// frames are the call's arguments and the structs being shown, outermost first.
	frames []frame

	words   [2][maxArgs * 8]byte
	result  [8]byte
	names   []value.Name
	prefix  string // of the flags being shown
	unknown map[number]string
	// unassigned is how many of the received bytes are left for the iovecs that have not
	// been shown yet.
	unassigned uint64
	netlink    netlinkState
}

type frame struct {
	shape *shape
	data  []byte
}

// New returns a Decoder for calls that were captured with the same options.
func New(o Options) *Decoder {
	return &Decoder{opts: o, unknown: map[number]string{}}
}

// lookUp returns the slot and the bytes of the nearest value of that name. The
// bytes are nil if they were not captured.
func (d *Decoder) lookUp(name string) (*slot, []byte) {
	for _, fr := range slices.Backward(d.frames) {
		if f := fr.shape.slot(name); f != nil {
			return f, f.bytes(fr.data)
		}
	}
	return nil, nil
}

// get returns the nearest value of that name, or 0 if it was not captured.
func (d *Decoder) get(name string) uint64 {
	_, b := d.lookUp(name)
	return word(b)
}

// returned reports whether the call's outputs are known and wanted.
func (d *Decoder) returned() bool {
	return d.call.Outcome == event.Returned && d.part != Given && !d.call.Uring
}

func (d *Decoder) succeeded() bool { return d.returned() && d.call.Errno() == 0 }

func (d *Decoder) failedWith(errno int) bool {
	return d.call.Outcome == event.Returned && d.call.Errno() == errno
}

// plain returns the shape of c if it has no cases, and nil otherwise. Such a shape does
// not depend on the arguments.
func (d *Decoder) plain(c *event.Call) *shape {
	if _, s := d.tables.shapeOf(c); len(s.branches) == 0 {
		return s
	}
	return nil
}

// begin makes c the call being shown and finds the shape of its arguments. The
// name is "" if the call has no row.
func (d *Decoder) begin(w value.Writer, c *event.Call, part Part) (name string, f frame) {
	if d.opts.NoMemory && w != nil {
		d.bare.Writer, w = w, &d.bare
	}
	d.w, d.call, d.part, d.mem = w, c, part, &c.In
	var s *shape
	d.abi, s = d.tables.shapeOf(c)

	size := d.abi.WordSize()
	if size == 8 && s.order == nil && !s.multiplexes {
		// For most calls the registers are the words, as they lie in c.
		words := (*[maxArgs * 8]byte)(unsafe.Pointer(&c.Args))[:]
		f = frame{s.resolve(words), words}
		d.frames = append(d.frames[:0], f)
		return s.name, f
	}
	data := d.words[0][:maxArgs*size]
	for i, arg := range c.Args {
		le.PutUint64(d.words[0][i*size:], arg)
	}
	for turn := 1; s != nil; s = s.choose(data) {
		if s.name != "" {
			name = s.name
		}
		if s.pointer != nil {
			array := s.pointer.bytes(data)
			if data = bytesAt(&c.In, word(array), s.size); len(data) < s.size {
				f = frame{s.unreadable, array}
				break
			}
		}
		if s.order != nil {
			moved := d.words[turn%2][:len(s.order)*size]
			for i, from := range s.order {
				copy(moved[i*size:][:size], data[min(from*size, len(data)):])
			}
			data = moved
			turn++
		}
		f = frame{s, data}
	}
	d.frames = append(d.frames[:0], f)
	return name, f
}

// Name returns the name of the call. A multiplexer has the name of the call that it stands
// for, and an io_uring operation has the name of its opcode in lower case.
func (d *Decoder) Name(c *event.Call) string {
	if _, s := d.tables.shapeOf(c); !s.multiplexes && s.name != "" {
		return s.name
	}
	if name, _ := d.begin(nil, c, All); name != "" {
		return name
	}
	return d.unnamed(number{c.Uring, c.Nr})
}

// number is that of a syscall or an io_uring opcode.
type number struct {
	uring bool
	nr    int32
}

func (d *Decoder) unnamed(n number) string {
	name, ok := d.unknown[n]
	if !ok {
		// The target chooses the numbers, so the cache is emptied when it is full.
		if len(d.unknown) >= 4096 {
			clear(d.unknown)
		}
		prefix := "syscall_"
		if n.uring {
			prefix = "op_"
		}
		name = prefix + strconv.Itoa(int(n.nr))
		d.unknown[n] = name
	}
	return name
}

// Args emits a Field or Label and a value for each argument of part p. It
// reports whether Head left any for Tail.
func (d *Decoder) Args(w value.Writer, c *event.Call, p Part) (more bool) {
	_, fr := d.begin(w, c, p)
	inTail := false
	for i := range fr.shape.slots {
		f := &fr.shape.slots[i]
		b := f.bytes(fr.data)
		if b == nil || f.visible != nil && !f.visible(d) {
			continue
		}
		if p != All {
			inTail = inTail || f.written && (f.waits == nil || f.waits(d))
			if p == Head && inTail {
				return true
			}
			if p == Tail && !inTail || p == Written && !d.wrote(f.kind, word(b)) {
				continue
			}
		}
		switch {
		case f.alias != "" && w.Brief():
			w.Label(f.alias)
		case f.named:
			w.Label(f.name)
		default:
			w.Field(f.name)
		}
		f.show(d, datumOf(b))
	}
	return false
}

// wrote reports whether the kernel wrote through a pointer argument of kind k with the
// value addr.
func (d *Decoder) wrote(k *kind, addr uint64) bool {
	if k.wrote != nil {
		return addr != 0 && k.wrote(d)
	}
	return addr != 0 && k.written && d.succeeded()
}

// Result emits the result of a call that returned without error.
func (d *Decoder) Result(w value.Writer, c *event.Call) {
	if s := d.plain(c); s == nil || s.returned != nil {
		if _, f := d.begin(w, c, All); f.shape.returned != nil {
			k := f.shape.returned
			le.PutUint64(d.result[:], uint64(c.Ret))
			d.showFrom(&c.Out, k, datumOf(d.result[:min(k.size(d.abi), d.abi.WordSize())]))
			return
		}
	}
	if c.ABI == abi.I386 {
		// Results are unsigned, and those of i386 were sign-extended.
		w.Uint(uint64(uint32(c.Ret)))
	} else {
		w.Int(c.Ret)
	}
}

// Remark returns a word that explains the result, such as "Timeout", or "".
func (d *Decoder) Remark(c *event.Call) string {
	if _, s := d.tables.shapeOf(c); s.remark == nil && !s.casesRemark {
		return ""
	}
	if _, f := d.begin(nil, c, All); f.shape.remark != nil && d.succeeded() {
		return f.shape.remark(d)
	}
	return ""
}

// Aside emits what a brief format shows after the result and not among the arguments, such
// as the descriptors that poll found ready. It emits any number of values, each of which
// may follow a Label.
func (d *Decoder) Aside(w value.Writer, c *event.Call) {
	if s := d.plain(c); s != nil && s.aside == nil {
		return
	}
	if _, f := d.begin(w, c, All); f.shape.aside != nil && d.succeeded() {
		f.shape.aside(d)
	}
}

// Resumes returns the name of the call that c, a restart_syscall, continues, or "" if c is
// another call or that is not known.
func (d *Decoder) Resumes(c *event.Call) string {
	if c.Uring || c.Args[0] == 0 || c.ABI.Syscall(c.Nr) != "restart_syscall" {
		return ""
	}
	return c.ABI.Syscall(int32(c.Args[0] - 1))
}

// Siginfo emits a siginfo_t that is laid out for that ABI.
func (d *Decoder) Siginfo(w value.Writer, id abi.ID, info []byte) {
	d.w, d.call, d.abi, d.part, d.mem, d.frames = w, &noCall, id, All, &noCall.In, d.frames[:0]
	siginfo.show(d, datumOf(info))
}

var noCall event.Call
