package hotspot

import (
	"bytes"

	"sysreel/internal/binary/unwind"
	"sysreel/internal/event"
)

// The slots of an interpreted frame on amd64, in bytes below its frame pointer.
const (
	slotSenderSP  = 1 * wordSize
	slotMethod    = 3 * wordSize
	slotPoolCache = 6 * wordSize
	slotBytecode  = 8 * wordSize
	fixedSlots    = 9 * wordSize
)

// The DWARF numbers of registers. The interpreter keeps the current bytecode's address in r13.
const regFP, regSP, regBytecode = 6, 7, 13

// A moment is the time of a stack.
type moment struct {
	time uint64
	// current says that the thread is still where it was, so that its code cannot have gone.
	current bool
}

func (m moment) within(l lifetime) bool { return m.current || l.since <= m.time }

// An arrival says how the walk came to a frame.
type arrival uint8

const (
	// returned is for the caller of Java code or of a stub with a frame. The compilers
	// describe each such call.
	returned arrival = iota
	// fromLeaf is for the caller of native code or of a simple stub, which they may not describe.
	fromLeaf
	// interrupted is for a frame that may be at any instruction.
	interrupted
)

// A walk goes through one run of frames in generated code.
type walk struct {
	*vm
	stack      *event.Stack
	state      *unwind.State
	at         moment
	pc, sp, fp uint64
	arrival    arrival
	// bytecode is the interpreter's register in the first frame, or 0.
	bytecode uint64
}

// run appends frames. It returns true if it has come out in native code, and has left the
// state there.
func (w *walk) run() bool {
	for w.pc != w.callStubReturn {
		var ok bool
		sp := w.sp
		if len(w.stack.Frames) > w.stack.MaxFrames {
			return false
		} else if w.interpreter.has(w.pc) {
			ok = w.interpreted()
		} else if b := w.blobOf(w.pc, w.at); b == nil {
			return false
		} else if b.compiled() {
			ok = w.compiled(b)
		} else {
			ok = w.stub(b)
		}
		if w.bytecode = 0; !ok || w.sp <= sp {
			return false
		}
	}
	if w.fp < w.sp || !w.leave(w.fp) {
		return false
	}
	w.state.Resume(w.pc, w.sp, w.fp)
	return true
}

// leave goes to the caller of a frame that has the caller's frame pointer at link, and the
// return address above that.
func (w *walk) leave(link uint64) bool {
	fp, ok := w.state.Word(link)
	w.fp = fp
	return ok && w.pop(link+wordSize)
}

// pop goes to the caller of a frame whose return address is at top, and which has not changed
// the frame pointer.
func (w *walk) pop(top uint64) (ok bool) {
	w.pc, ok = w.state.Word(top)
	w.sp, w.arrival = top+wordSize, returned
	return ok
}

// hidesFrames reports whether the stack has an address of generated code between the stack
// pointer and end. Then the frame pointer may still be that of some caller further up.
func (w *walk) hidesFrames(end uint64) bool {
	for at := w.sp; at < end; at += wordSize {
		if word, ok := w.state.Word(at); !ok || w.code.has(word) {
			return true
		}
	}
	return end < w.sp
}

func (w *walk) interpreted() bool {
	slot := func(below uint64) uint64 {
		word, _ := w.state.Word(w.fp - below)
		return word
	}
	if w.fp < w.sp+fixedSlots || w.arrival == interrupted && w.hidesFrames(w.fp-fixedSlots) {
		return false
	}
	m := w.methodAt(slot(slotMethod), w.at)
	if m == nil || m.poolCache != slot(slotPoolCache) {
		return false
	}
	bci := noBCI
	switch saved := slot(slotBytecode); {
	case m.native:
	case !m.bytecode.has(saved):
		return false
	case m.bytecode.has(w.bytecode):
		bci = int(w.bytecode - m.bytecode.start)
	case w.arrival != interrupted: // The slot is written only at calls.
		bci = int(saved - m.bytecode.start)
	}
	w.stack.Frames = append(w.stack.Frames, m.frame(0, bci))
	// The frame has grown into that of its caller, whose own stack pointer it keeps.
	senderSP := slot(slotSenderSP)
	ok := w.leave(w.fp)
	w.sp = max(w.sp, senderSP)
	return ok
}

func (w *walk) compiled(b *blob) bool {
	if w.arrival != interrupted && (w.pc == b.handlers[0] || w.pc == b.handlers[1]) {
		if w.pc, _ = w.state.Word(w.sp + b.origPC); !b.code.has(w.pc) {
			return false
		}
	}
	// A word that only looks like a return address is all but never at a described call.
	if w.arrival == returned && b.pcs != nil {
		if _, exact := w.scopeOf(b, w.pc); !exact {
			return false
		}
	}
	frames := w.framesOf(b, w.pc, w.arrival != interrupted)
	if frames == nil {
		return false
	}
	w.stack.Frames = append(w.stack.Frames, frames...)
	if w.arrival == interrupted {
		return w.leaveInterrupted(b)
	}
	return w.leaveWhole(b)
}

// leaveWhole goes to the caller of a blob whose frame is complete.
func (w *walk) leaveWhole(b *blob) bool {
	return b.frameBytes >= 2*wordSize && w.leave(w.sp+b.frameBytes-2*wordSize)
}

// The instructions that build and remove frames, or their first bytes.
const (
	opPushFP     = "\x55"
	opPopFP      = "\x5d"
	opReturn     = "\xc3"
	opSetFP      = "\x48\x8b\xec"
	opProbeStack = "\x89\x84\x24" // mov [rsp+disp32], eax
	opSubSP8     = "\x48\x83\xec"
	opSubSP32    = "\x48\x81\xec"
	opPollReturn = "\x49\x3b\xa7" // cmp rsp, [r15+disp32]
	opJumpAbove  = "\x0f\x87"
)

func starts(code []byte, op string) bool { return bytes.HasPrefix(code, []byte(op)) }

// instructions returns some code of a blob, or nil if the blob has gone.
func (w *walk) instructions(b *blob, addr uint64) fields {
	const size = 64
	if code := w.read(addr, min(size, b.addr+b.size-addr)); w.unchanged(b) {
		return code
	}
	return nil
}

// leaveInterrupted goes to the caller of a compiled method that may be building or removing
// its frame.
func (w *walk) leaveInterrupted(b *blob) bool {
	switch {
	case w.pc >= b.stubs:
		return false
	case w.pc <= b.entry:
		return w.pop(w.sp)
	case w.pc < b.complete:
		return w.leavePrologue(b)
	}
	switch code := w.instructions(b, w.pc); {
	case code == nil:
		return false
	case starts(code, opPopFP):
		return w.leave(w.sp)
	case starts(code, opReturn), starts(code, opPollReturn), starts(code, opJumpAbove) && len(code) > 6 && starts(code[6:], opReturn):
		return w.pop(w.sp)
	case b.pcs == nil && w.fp != w.sp+b.frameBytes-2*wordSize:
		return false // The wrapper of a native method keeps a frame pointer while it has its frame.
	}
	return w.leaveWhole(b)
}

// leavePrologue follows the instructions that have run since the method's entry.
func (w *walk) leavePrologue(b *blob) bool {
	code, depth, pushed := w.instructions(b, b.entry), uint64(0), false
	for at := uint64(0); b.entry+at < w.pc && depth+wordSize != b.frameBytes; {
		switch rest := code[min(at, uint64(len(code))):]; {
		case starts(rest, opProbeStack):
			at += 7
		case starts(rest, opPushFP):
			at, depth, pushed = at+1, depth+wordSize, true
		case starts(rest, opSetFP):
			at += 3
		case starts(rest, opSubSP8):
			at, depth = at+4, depth+rest.uint(3, 1)
		case starts(rest, opSubSP32):
			at, depth = at+7, depth+rest.u32(3)
		default:
			return false
		}
	}
	if pushed {
		return w.leave(w.sp + depth - wordSize)
	}
	return w.pop(w.sp + depth)
}

// stub passes a frame of the JVM's own generated code. It is shown only if it is the innermost.
func (w *walk) stub(b *blob) (ok bool) {
	if w.arrival != interrupted {
		if b.frameBytes != 0 {
			return w.leaveWhole(b)
		}
		return w.leaveSimpleStub()
	}
	w.stack.Frames = append(w.stack.Frames, event.Frame{Addr: w.pc, Language: event.Java, Symbol: "[" + b.name + "]"})
	switch code := w.instructions(b, w.pc); {
	case code == nil || b.frameBytes != 0:
		return false
	case b.name == "vtable chunks":
		return w.pop(w.sp)
	case !starts([]byte(b.name), "StubRoutines"):
		return false
	case starts(code, opReturn):
		ok = w.pop(w.sp)
	case starts(code, opSetFP):
		ok = w.leave(w.sp)
	default:
		return w.leaveSimpleStub()
	}
	w.arrival = fromLeaf
	return ok
}

// leaveSimpleStub goes to the caller of a stub, such as arraycopy, that keeps a frame pointer.
func (w *walk) leaveSimpleStub() bool {
	ok := !w.hidesFrames(w.fp) && w.leave(w.fp)
	w.arrival = fromLeaf
	return ok
}
