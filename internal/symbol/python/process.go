package python

import (
	"bytes"
	"io"
	"runtime"
)

// These are as in bpf/python.h, whose way to the frames this file takes from outside the kernel.
const (
	pthreadKeys, firstKeys = 32, 0x30

	obType, obSize, stringState, bytesData = 8, 16, 32, 32
	tpBasicSize, tpFlags                   = 32, 168
	unicodeFlag                            = 1 << 28
	ownedByGenerator, ownedByC             = 1, 3
	stackRefTags                           = 3
	threadStateBytes                       = 184

	maxText      = 1024
	maxLineTable = 1<<16 - 2
)

// memory is that of a process.
type memory struct{ io.ReaderAt }

// read returns nil unless it has all n bytes.
func (m memory) read(addr uint64, n int) []byte {
	b := make([]byte, n)
	if _, err := m.ReadAt(b, int64(addr)); err != nil {
		return nil
	}
	return b
}

// word returns 0 for memory that cannot be read.
func (m memory) word(addr uint64) uint64 {
	if b := m.read(addr, 8); b != nil {
		return le.Uint64(b)
	}
	return 0
}

// Thread is a thread that runs Python code.
type Thread struct {
	memory
	*Layout
	// Ident is what threading.get_ident returns in it.
	Ident uint64
	state uint64
}

// FindThread returns nil if the thread runs no Python code. robustList is the head of its
// robust futexes, as get_robust_list gives it.
func FindThread(process io.ReaderAt, robustList uint64) *Thread {
	m, pthread := memory{process}, robustList-0x2e0
	if runtime.GOARCH == "arm64" {
		pthread = robustList - 0xe0
	}
	for keys := m.read(robustList+firstKeys, 16*pthreadKeys); len(keys) > 0; keys = keys[16:] {
		addr := le.Uint64(keys[8:])
		if addr == 0 {
			continue
		}
		state := m.read(addr, threadStateBytes)
		for i := range Layouts {
			t := &Thread{m, &Layouts[i], pthread, addr}
			if state != nil && le.Uint64(state[t.ThreadID:]) == pthread && t.fits() {
				return t
			}
		}
	}
	return nil
}

// top returns the innermost frame, and up to 3.11 the C frame that runs it.
func (t *Thread) top() (frame, call uint64) {
	frame = t.word(t.state + uint64(t.Top))
	switch {
	case t.Minor == 10:
		return frame, t.word(t.state + uint64(t.CurrentFrame))
	case t.OuterCall != 0:
		return t.word(frame + uint64(t.CurrentFrame)), frame
	}
	return frame, 0
}

func (t *Thread) fits() bool {
	object, _ := t.top()
	if t.Bytecode != 0 {
		if uint8(t.word(object+uint64(t.Owner))) >= ownedByC {
			object = t.word(object + uint64(t.Previous))
		}
		object = t.word(object+uint64(t.Code)) &^ stackRefTags
	}
	return t.word(t.word(object+obType)+tpBasicSize) == uint64(t.BasicSize)
}

// A link is what a frame says of itself.
type link struct {
	anchor, code, instruction uint64
	owner                     uint8
}

// chain follows up to limit frames. It is quick, so that a thread that runs changes little meanwhile.
func (t *Thread) chain(limit int) (links []link, cut bool) {
	size := int(max(t.Instruction+8, t.Owner+1))
	addr, call := t.top()
	for addr != 0 && len(links) < limit {
		b := t.read(addr, size)
		if b == nil {
			break
		}
		l := link{code: le.Uint64(b[t.Code:]) &^ stackRefTags, instruction: le.Uint64(b[t.Instruction:]), owner: ownedByGenerator}
		if t.Owner != 0 {
			l.owner = b[t.Owner]
		}
		if l.owner >= ownedByC {
			l.anchor = addr
		} else if t.Minor == 10 || t.IsEntry != 0 && b[t.IsEntry] != 0 {
			l.anchor, call = call, t.word(call+uint64(t.OuterCall))
		}
		links, addr = append(links, l), le.Uint64(b[t.Previous:])
	}
	return links, addr != 0
}

// Frames returns the thread's stack for event.Stack.Runtime. Nothing stops the thread, so
// the stack is read until it is the same twice in a row, but for the innermost line. If
// it never is, the result is nil.
func (t *Thread) Frames(limit int) []byte {
	const attempts = 20
	var last []byte
	for range attempts {
		links, cut := t.chain(2*limit + 2)
		copied, innermost := t.copy(links, cut)
		if last != nil && bytes.Equal(innermost, last) {
			return copied
		}
		last = innermost
	}
	return nil
}

// copy also returns the stack with nothing of the innermost frame's place in its code.
func (t *Thread) copy(links []link, cut bool) (copied, steady []byte) {
	var codeType uint64
	for i, l := range links {
		f := rawFrame{anchor: l.anchor}
		if l.owner < ownedByC && !t.describe(&f, l, &codeType) {
			cut = true
			break
		}
		if copied = f.append(copied); i == 0 {
			f.offset, f.table = 0, nil
		}
		steady = f.append(steady)
	}
	header := appendHeader(nil, t.Minor, cut)
	return append(header[:stackHeader:stackHeader], copied...), append(header, steady...)
}

// describe reports whether the frame's code is as it must be.
func (t *Thread) describe(f *rawFrame, l link, codeType *uint64) bool {
	code := t.read(l.code, int(max(t.LineTable+8, t.Bytecode)))
	if code == nil || le.Uint32(code) == 0 {
		return false
	}
	if *codeType == 0 {
		*codeType = le.Uint64(code[obType:])
	}
	offset := l.instruction
	if t.Bytecode != 0 {
		if offset -= l.code + uint64(t.Bytecode); offset+2 > 2*le.Uint64(code[obSize:])+2 {
			return false
		}
	} else if t.Minor == 10 {
		offset *= 2
	}
	if le.Uint64(code[obType:]) != *codeType {
		return false
	}
	f.offset, f.firstLine = int32(offset), int32(le.Uint32(code[t.FirstLine:]))
	if l.owner != ownedByGenerator && f.offset < 2*int32(le.Uint32(code[t.FirstTraceable:])) {
		return true
	}
	f.name, f.nameState = t.str(le.Uint64(code[t.Name:]))
	f.file, f.fileState = t.str(le.Uint64(code[t.File:]))
	table := le.Uint64(code[t.LineTable:])
	if size := t.read(table+obSize, 8); size != nil {
		enough := (3*uint64(uint32(f.offset)) + 32) &^ 1
		f.table = t.read(table+bytesData, int(min(le.Uint64(size)+1, enough, maxLineTable)))
	}
	return f.nameState != 0
}

// str returns the characters and the state of a string, or nothing.
func (t *Thread) str(addr uint64) (text []byte, state uint8) {
	header := t.read(addr, stringState+1)
	if header == nil || t.word(le.Uint64(header[obType:])+tpFlags)&unicodeFlag == 0 {
		return nil, 0
	}
	length, state, start := le.Uint64(header[obSize:]), header[stringState], t.CompactSize
	if state&stringASCII != 0 {
		start = t.ASCIISize
	}
	size := length * uint64(state>>2&7)
	if state&stringCompact == 0 || length > maxText || size > maxText {
		return nil, 0
	}
	if text = t.read(addr+uint64(start), int(size)); text == nil {
		return nil, 0
	}
	return text, state
}
