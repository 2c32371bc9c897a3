// Package goroutine reads the goroutines of a running 64-bit Go program from its memory,
// without stopping it. It needs no symbols and no DWARF: the layouts come from the
// program's type descriptors, and the addresses of variables from the code that uses them.
package goroutine

import (
	"debug/elf"
	"errors"
	"fmt"
	"strings"

	"sysreel/internal/binary/code"
	"sysreel/internal/binary/gotype"
	"sysreel/internal/binary/object"
	"sysreel/internal/binary/pclntab"
)

// ErrNotGo says that a file has no Go code.
var ErrNotGo = errors.New("not a Go program")

// Program is what a file says of its runtime.
type Program struct {
	// Version is such as "go1.26.2".
	Version string

	table *pclntab.Table
	types *gotype.Types
	arm64 bool
	layout
	// wrapperID marks the functions that the compiler made to adapt a call.
	wrapperID byte
	// These have the addresses that a function uses. One of them is runtime.allgs, and
	// one runtime.waitReasonStrings.
	nearAll, nearReasons []uint64
}

// layout has the offsets of the fields that are read.
type layout struct {
	g struct {
		size, stackLow, stackHigh, m, sp, pc, lr, self, syscallSP, syscallPC uint64
		status, id, reason, creator, start, waiting                          uint64
	}
	threadID uint64
	waiter   struct{ size, g, elem, next, channel uint64 }
	channel  struct{ size, length, capacity, elem uint64 }
	poller   struct{ size, fd, reader, writer, self uint64 }
}

// Open reads a program's tables. The error says why its goroutines cannot be read.
func Open(f *object.File) (*Program, error) {
	version, known := f.GoVersion()
	switch {
	case version == "":
		return nil, ErrNotGo
	case !known:
		return nil, fmt.Errorf("it was built by %s, and only Go 1.%d to 1.%d are known", version, object.OldestGo, object.NewestGo)
	case f.Machine != elf.EM_X86_64 && f.Machine != elf.EM_AARCH64:
		return nil, errors.New("it is a 32-bit program")
	}
	p := &Program{Version: version, table: f.GoTable(), arm64: f.Machine == elf.EM_AARCH64}
	if p.types = f.GoTypes(p.table); p.types == nil {
		return nil, errors.New("its tables of functions and types were not found")
	}
	if err := p.readLayout(); err != nil {
		return nil, err
	}
	for function := range p.table.Functions() {
		switch string(function.Name) {
		case "runtime.forEachG":
			p.nearAll = addressesIn(f, function)
		case "runtime.goroutineheader":
			p.nearReasons = addressesIn(f, function)
		case "runtime.deferreturn": // The linker marks it as a wrapper, to keep it out of tracebacks.
			info, _ := p.table.Lookup(function.Entry)
			p.wrapperID = info.ID
		}
	}
	return p, nil
}

// addressesIn returns the fixed addresses that a function computes or loads from.
func addressesIn(f *object.File, function pclntab.Function) (addresses []uint64) {
	const longest = 16 << 10
	instructions, _ := code.Decode(f.Machine, f.Code(function.Entry, min(function.End, function.Entry+longest)), function.Entry)
	for _, i := range instructions {
		if (i.Op == code.Address || i.Op == code.Load) && i.Target != 0 {
			addresses = append(addresses, i.Target)
		}
	}
	return addresses
}

func (p *Program) readLayout() (err error) {
	const largest = 16 << 10
	find := func(name string) gotype.Type {
		t := p.types.Find("runtime", name)
		if t.Size() < 8 || t.Size() > largest {
			err = fmt.Errorf("its runtime has no type %s", name)
		}
		return t
	}
	field := func(t gotype.Type, path string) (offset uint64) {
		outer := t
		for name := range strings.SplitSeq(path, ".") {
			var at uint64
			t, at = t.Field(name)
			offset += at
		}
		if (!t.Valid() || offset+8 > outer.Size()) && err == nil {
			err = fmt.Errorf("%s in its runtime has no field %s", outer.Name(), path)
		}
		// Go 1.26 made some pointers a pair of words, of which the second is always set.
		if t.Size() == 16 {
			offset += 8
		}
		return offset
	}
	t, g := find("runtime.g"), &p.g
	g.size, g.stackLow, g.stackHigh, g.m = t.Size(), field(t, "stack.lo"), field(t, "stack.hi"), field(t, "m")
	g.sp, g.pc, g.lr, g.self = field(t, "sched.sp"), field(t, "sched.pc"), field(t, "sched.lr"), field(t, "sched.g")
	g.syscallSP, g.syscallPC = field(t, "syscallsp"), field(t, "syscallpc")
	g.status, g.id, g.reason = field(t, "atomicstatus"), field(t, "goid"), field(t, "waitreason")
	g.creator, g.start, g.waiting = field(t, "gopc"), field(t, "startpc"), field(t, "waiting")

	p.threadID = field(find("runtime.m"), "procid")

	t, w := find("runtime.sudog"), &p.waiter
	w.size, w.g, w.elem, w.next, w.channel = t.Size(), field(t, "g"), field(t, "elem"), field(t, "waitlink"), field(t, "c")

	t, c := find("runtime.hchan"), &p.channel
	c.size, c.length, c.capacity, c.elem = t.Size(), field(t, "qcount"), field(t, "dataqsiz"), field(t, "elemtype")

	// A program that polls nothing may lack this one.
	if t, d := p.types.Find("runtime", "runtime.pollDesc"), &p.poller; t.Valid() && t.Size() <= largest {
		d.size, d.fd, d.reader, d.writer, d.self = t.Size(), field(t, "fd"), field(t, "rg"), field(t, "wg"), field(t, "self")
	}
	return err
}
