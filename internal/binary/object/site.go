package object

import (
	"bytes"
	"path"
	"strings"

	"sysreel/internal/binary/unwind"
)

// Role says how a thread came to an address, which decides the instruction that it stands for.
type Role uint8

// The roles.
const (
	// Exact is the address of an instruction that was about to run.
	Exact Role = iota
	// Return is a return address. It stands for the call before it, which may be the last thing in a function.
	Return
	// Innermost is where a thread entered the kernel: after a syscall instruction, or else Exact.
	Innermost
)

// Site is all that is known about a frame's address.
type Site struct {
	Place
	// Rule leads to the caller; it is nil if none is known.
	Rule *unwind.Rule
	// Tentative says that Rule holds only if the caller that it gives is Called.
	Tentative bool
	// Called says that a Return address follows a direct call on amd64, or a call into the vDSO on i386.
	Called bool
}

// Site describes a frame at addr.
func (o *Object) Site(addr uint64, role Role) Site {
	a, at := o.Arch, addr
	code := o.codeAround(addr)
	syscall := role == Innermost && a != nil && code.precedes(addr, a.Syscall)
	if role == Return || syscall {
		at--
	}
	if a == nil {
		return Site{Place: o.Place(at)}
	}
	for _, t := range a.Trampolines {
		size := uint64(len(t.Code))
		if syscall && code.precedes(addr, t.Code) {
			return Site{Place: o.Place(addr - size), Rule: t.Rule}
		}
		if code.precedes(addr+size, t.Code) {
			return Site{Place: o.Place(addr), Rule: t.Rule}
		}
	}
	s := Site{Rule: o.rule(at)}
	if s.Rule != nil && s.Rule.Signal && role == Return {
		at = addr // nothing called a trampoline
	}
	s.Place = o.Place(at)
	if s.Rule == nil && role == Return && isFramedBuiltin(a, s.Symbol) {
		s.Rule = a.FrameRecord()
	}
	if s.Rule == nil && role == Return {
		s.Rule = o.switchRule(at)
	}
	switch a {
	case unwind.I386:
		const callKernel = "\x65\xff\x15\x10\x00\x00\x00" // call *%gs:0x10
		s.Called = role == Return && code.precedes(addr, callKernel)
	case unwind.AMD64:
		const call, callSize = "\xe8", 5
		s.Called = role == Return && code.precedes(addr-callSize+1, call)
		// glibc's clone ends its description just before the syscall, as it is wrong for the new thread.
		if s.Rule == nil && syscall {
			s.Rule, s.Tentative = o.frames.Rule(at-uint64(len(a.Syscall))), true
		}
	}
	return s
}

// switchRule returns the rule at a call from a function of Go's that sets the stack pointer, or nil.
func (o *Object) switchRule(addr uint64) *unwind.Rule {
	switch f, _ := o.golang.Lookup(addr); {
	case f.Depth <= 0:
	case f.Name == "runtime.cgocallback": // It has made its frame look like a call from the goroutine's last.
		return o.Arch.GoFrame(f.Depth)
	case o.Arch == unwind.AMD64 && (f.Name == "runtime.asmcgocall" || strings.HasPrefix(f.Name, "runtime.callCgo")):
		// C keeps the frame pointer. If that leads to another stack, it is not in the copy.
		return o.Arch.FrameRecord()
	}
	return nil
}

// isFramedBuiltin reports whether a function is one of V8's builtins, which have no unwind tables
// and keep frame pointers. On arm64, those that C++ calls have more than a frame record above theirs.
func isFramedBuiltin(a *unwind.Arch, name string) bool {
	entered := strings.HasPrefix(name, "Builtins_JS") && strings.HasSuffix(name, "Entry")
	return strings.HasPrefix(name, "Builtins_") && (a == unwind.AMD64 || a == unwind.ARM64 && !entered)
}

// A window is some bytes of code from an address on.
type window struct {
	start uint64
	bytes []byte
}

// codeAround reads, at once, all the code that Site may look at.
func (o *Object) codeAround(addr uint64) window {
	const reach = 16
	for _, p := range o.file.Progs {
		if Loads(p, addr) || Loads(p, addr-1) {
			start := addr - min(addr-p.Vaddr, reach)
			return window{start, o.file.memory(start, min(2*reach, p.Vaddr+p.Filesz-start))}
		}
	}
	return window{}
}

// precedes reports whether code ends at addr.
func (w window) precedes(addr uint64, code string) bool {
	end := addr - w.start
	return end <= uint64(len(w.bytes)) && bytes.HasSuffix(w.bytes[:end], []byte(code))
}

func (o *Object) rule(addr uint64) *unwind.Rule {
	if f, ok := o.golang.Lookup(addr); ok {
		switch {
		case f.Outermost:
			return unwind.Outermost
		case f.FrameSize < 0:
			return nil
		}
		return o.Arch.GoFrame(f.FrameSize)
	}
	if r := o.frames.Rule(addr); r != nil {
		return r
	}
	if r := o.debug().frames.Rule(addr); r != nil {
		return r
	}
	if o.startsLoader(addr) {
		return unwind.Outermost
	}
	return o.Arch.FramePointer
}

// startsLoader reports whether addr is among the few instructions at the entry
// of the dynamic loader, which are all that it leaves undescribed.
func (o *Object) startsLoader(addr uint64) bool {
	const entrySize = 80
	m := o.file
	return m.Entry != 0 && addr-m.Entry < entrySize && strings.HasPrefix(path.Base(o.source.Path()), "ld-")
}
