package probe

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sysreel/internal/binary/code"
	"sysreel/internal/binary/object"
)

// The kernel's return probe replaces the return address on the stack, which breaks
// code that unwinds, switches stacks or reads that address. So a function's returns
// are trapped where they happen: at its RET instructions, and at those of the
// functions that it ends by jumping to.

// An exit is an instruction at which a call's return is caught.
type exit struct {
	addr uint64
	// atRET is false for the kernel's return probe. tailCalls is as in a Site.
	atRET     bool
	tailCalls int
}

// A route is the traps that follow a function's calls to their returns.
type route struct {
	exits []exit
	// waypoints are by address.
	waypoints map[uint64]Waypoint
	// unsafe says why an exit needs the kernel's return probe. It is nil if none does.
	unsafe error
	// shared says that other functions jump into the middle of this one.
	shared bool
	// endless says that there is no exit.
	endless bool
}

// A body is a function's code: its symbol, and the cold parts that the compiler
// moved away from that.
type body struct {
	parts []*symbol
	// returns are its RET instructions. jumps are those that leave it or go back to its start.
	returns []uint64
	jumps   []code.Instruction
	// opaque says why its exits cannot all be found, or is nil.
	opaque error
}

func (f *body) start() uint64 { return f.parts[0].addr }

func (f *body) covers(addr uint64) bool {
	return slices.ContainsFunc(f.parts, func(p *symbol) bool { return addr-p.addr < p.size })
}

var (
	errComputedJump = errors.New("it can end by jumping through a pointer")
	errUnknownCode  = errors.New("neither symbols nor unwind tables say where its code ends")
	errManyExits    = errors.New("it can end in too many other functions")
)

// A foreignJump is a tail call through the procedure linkage table. It holds the callee's name, if that is known.
type foreignJump string

func (name foreignJump) Error() string {
	return fmt.Sprintf("it can end by jumping to %s, which may be in another file", cmp.Or(object.Demangled(string(name)), "a function"))
}

// routeOf finds the exits of the function that starts at addr.
func (b *Binary) routeOf(addr uint64) (route, error) {
	own := b.bodyAt(addr)
	atEntry := func(why error) (route, error) { return route{exits: []exit{{addr: addr}}, unsafe: why}, nil }
	if own.opaque != nil {
		return atEntry(own.opaque)
	} else if own.start() != addr {
		return atEntry(errUnknownCode)
	}

	r := route{waypoints: map[uint64]Waypoint{}, shared: b.isJumpedInto(own)}
	for _, ret := range own.returns {
		r.exits = append(r.exits, exit{addr: ret, atRET: true})
	}
	reached, reentered := []callee{{body: own}}, false
	for _, jump := range own.jumps {
		more, err := b.reach(reached, jump.Target)
		switch name, _ := errors.AsType[foreignJump](err); {
		case returnsTwice(string(name)):
			return route{}, fmt.Errorf("it can end by jumping to %s, which returns twice, and a return probe would crash the program", string(name))
		case err == nil && jump.Target == addr:
			r.mark(jump, OwnCode|Loops)
		case err == nil:
			if reached = more; b.bodyAt(jump.Target).start() == jump.Target {
				r.mark(jump, OwnCode|Jumps)
			}
		case jump.Op == code.Branch, !b.startsFrame(jump.Addr):
			// There the kernel's probe would fire even if the jump is not taken, or might miss the return address.
			return atEntry(err)
		default:
			// At a tail call the stack is as it was at the entry. Only the calls that
			// leave this way then get their return address replaced, and only from here on.
			r.exits, r.unsafe = append(r.exits, exit{addr: jump.Addr}), err
		}
	}
	for _, f := range reached[1:] {
		r.waypoints[f.start()] |= Arrives
		for _, ret := range f.returns {
			r.exits = append(r.exits, exit{ret, true, f.depth})
		}
		for _, jump := range f.jumps {
			if reentered = reentered || jump.Target == addr; b.bodyAt(jump.Target).start() == jump.Target {
				r.mark(jump, Jumps)
			}
		}
	}
	if reentered && r.unsafe != nil { // the two ways of nesting calls in one frame do not mix
		return atEntry(r.unsafe)
	}
	return r, nil
}

// isJumpedInto reports whether a neighbour of a function uses its code as its own
// end, as mempcpy does with memcpy's. Only assembly does that, within one source file.
func (b *Binary) isJumpedInto(f *body) bool {
	const near, leastAlignment = 4096, 4
	start, end := f.start(), f.start()+f.parts[0].size
	for addr := start - min(start, near); addr < end+near; addr += leastAlignment {
		other := b.bodyAt(addr)
		if other.parts == nil {
			continue
		}
		if !f.covers(addr) && slices.ContainsFunc(other.jumps, func(i code.Instruction) bool { return i.Target > start && i.Target < end }) {
			return true
		}
		addr = max(addr, other.start()+other.parts[0].size-leastAlignment)
	}
	return false
}

// mark makes a jump a waypoint. A trap cannot tell whether a conditional one will
// be taken, so the instruction after it says that it was not.
func (r *route) mark(jump code.Instruction, w Waypoint) {
	if r.waypoints[jump.Addr] |= w; jump.Op == code.Branch {
		r.waypoints[jump.Addr+uint64(jump.Size)] |= Stays
	}
}

// A callee is a function that is reached through depth tail calls.
type callee struct {
	*body
	depth int
}

// reach adds to a list the function at target and all that it can jump on to.
func (b *Binary) reach(reached []callee, target uint64) ([]callee, error) {
	// Each trap slows every caller of that function, and takes time to set and remove.
	const maxFunctions, maxTraps = 24, 256
	reached = slices.Clone(reached)
	add := func(target uint64, depth int) error {
		if target == 0 {
			return errComputedJump
		}
		if slices.ContainsFunc(reached, func(f callee) bool { return f.covers(target) }) {
			return nil
		}
		f := b.bodyAt(target)
		reached = append(reached, callee{f, depth})
		return f.opaque
	}
	first := len(reached)
	if err := add(target, 1); err != nil {
		return nil, err
	}
	traps := 0
	for n := 1; n < len(reached); n++ {
		f := reached[n]
		if traps += 1 + len(f.returns) + len(f.jumps); traps > maxTraps || n > maxFunctions {
			return nil, errManyExits
		}
		for i := 0; n >= first && i < len(f.jumps); i++ {
			if err := add(f.jumps[i].Target, f.depth+1); err != nil {
				return nil, err
			}
		}
	}
	return reached, nil
}

// bodyAt returns the function that covers addr.
func (b *Binary) bodyAt(addr uint64) *body {
	s, err := b.extentAt(addr)
	if err != nil {
		return &body{opaque: err}
	}
	f := b.bodies[s.addr]
	if f == nil {
		f = &body{parts: []*symbol{s}}
		for n := 0; n < len(f.parts) && f.opaque == nil; n++ {
			f.opaque = b.scan(f, f.parts[n])
		}
		b.bodies[s.addr] = f
	}
	return f
}

// extentAt returns the symbol that covers addr. In a stripped file, the unwind tables stand in for it.
func (b *Binary) extentAt(addr uint64) (*symbol, error) {
	if slices.ContainsFunc(b.file.Sections, func(s *elf.Section) bool {
		return addr-s.Addr < s.Size && (strings.HasPrefix(s.Name, ".plt") || s.Name == ".iplt")
	}) {
		return nil, foreignJump(b.imported()(addr))
	}
	if !b.file.isCode(addr) {
		return nil, errUnknownCode
	}
	if s := b.symbolAt(addr); s != nil && s.size != 0 {
		return s, nil
	}
	if start, size := b.frames[0]().Range(addr); size != 0 {
		return &symbol{addr: start, size: size}, nil
	}
	return nil, errUnknownCode
}

// scan adds the exits of one part to a body, and the cold parts that it leads to.
func (b *Binary) scan(f *body, part *symbol) error {
	const maxParts = 64
	instructions, err := b.decode(part)
	if err != nil {
		return err
	}
	inside := func(addr uint64) bool { return addr != part.addr && addr-part.addr < part.size }
	addPart := func(s *symbol) {
		if !f.covers(s.addr) {
			f.parts = append(f.parts, s)
		}
	}
	var switches, mentionsItself, jumpsAway bool
	last, hiddenBlock := code.Other, lazy(func() bool { return hasHiddenBlock(instructions) })
	for _, i := range instructions {
		if i.Op != code.Padding {
			last = i.Op
		}
		switch computed := i.Op == code.Table || i.Op == code.Jump && i.Target == 0; {
		case i.Op == code.Return && i.Fragile:
			return errors.New("the kernel cannot trap the instruction that it returns by")
		case i.Op == code.Return:
			f.returns = append(f.returns, i.Addr)
		case i.Op == code.Call && inside(i.Target):
			return errors.New("it returns or jumps through a retpoline")
		case i.Op == code.Address, i.Op == code.Load:
			mentionsItself = mentionsItself || inside(i.Target)
		case i.Op == code.Switch, i.Op == code.Table && b.tableLeads(i.Target, inside):
			switches = true
		case computed && b.hasFrame(i.Addr) && hiddenBlock():
			switches = true
		case computed:
			i.Op, i.Target, jumpsAway = code.Jump, 0, true
			f.jumps = append(f.jumps, i)
		case i.Op != code.Jump && i.Op != code.Branch, f.covers(i.Target) && i.Target != f.start():
		default:
			// No function starts with something on the stack, but a cold part can.
			if s, _ := b.extentAt(i.Target); s != nil && i.Target != f.start() && (isCold(s) || b.hasFrame(i.Addr) && b.hasFrame(i.Target)) {
				addPart(s)
			} else {
				f.jumps = append(f.jumps, i)
			}
		}
	}
	if cold := b.coldParts(f.parts[0]); switches && len(cold) == 1 {
		addPart(cold[0]) // a table may be all that leads there
	}
	switch {
	case len(f.parts) > maxParts:
		return errManyExits
	case jumpsAway && (mentionsItself || hiddenBlock()):
		return errors.New("it has a computed jump that may or may not leave it")
	case mentionsItself && !switches:
		return errors.New("it may have data among its instructions")
	case last != code.Return && last != code.Call && last != code.Halt && !last.AlwaysJumps() && part.size > 0 && !b.hasFrame(part.addr+part.size-1):
		return errors.New("it runs on into the next function")
	}
	return nil
}

func isCold(s *symbol) bool { return bytes.Contains(s.name, []byte(".cold")) }

// coldParts returns the symbols that are named as a function's cold part.
func (b *Binary) coldParts(function *symbol) []*symbol { return b.cold()[string(function.name)] }

func (b *Binary) indexColdParts() map[string][]*symbol {
	parts := map[string][]*symbol{}
	for _, s := range b.byAddress() {
		if name, _, ok := bytes.Cut(s.name, []byte(".cold")); ok {
			parts[string(name)] = append(parts[string(name)], s)
		}
	}
	return parts
}

// hasFrame reports whether the unwind tables say that the function at addr has something on the stack.
func (b *Binary) hasFrame(addr uint64) bool {
	_, known := b.cfa(addr)
	return known && !b.startsFrame(addr)
}

// tableLeads reports whether one of the first addresses in a table is wanted.
func (b *Binary) tableLeads(table uint64, wanted func(addr uint64) bool) bool {
	const entries = 4
	offset, ok := b.file.offset(table, elf.PF_R)
	for word := range slices.Chunk(b.file.at(offset, 8*entries), 8) {
		if ok && wanted(binary.LittleEndian.Uint64(word)) {
			return true
		}
	}
	return false
}

// hasHiddenBlock reports whether there is code that no direct jump leads to, as the labels of a computed goto are.
func hasHiddenBlock(instructions []code.Instruction) bool {
	targets := map[uint64]bool{}
	for _, i := range instructions {
		if i.Op == code.Jump || i.Op == code.Branch {
			targets[i.Target] = true
		}
	}
	reachable := true
	for _, i := range instructions {
		if reachable = reachable || targets[i.Addr]; !reachable && i.Op != code.Padding && i.Op != code.Halt {
			return true
		}
		reachable = reachable && i.Op != code.Return && !i.Op.AlwaysJumps()
	}
	return false
}

// asAfterReturn makes a piece that is fetched at a RET instruction see the stack
// pointer and the instruction pointer that the kernel's return probe would.
func (a *arch) asAfterReturn(p Piece) Piece {
	switch {
	case p.Base != FromRegister:
	case p.Register == a.registers[a.ip] && a.machine == elf.EM_AARCH64:
		p.Register, _ = a.named("lr")
	case p.Register == a.registers[a.ip]:
		p.Register, p.Loads = a.registers[a.sp], slices.Concat([]int64{0}, p.Loads)
	case p.Register == a.registers[a.sp] && len(p.Loads) > 0:
		p.Loads = slices.Concat([]int64{p.Loads[0] + a.stackParams}, p.Loads[1:])
	case p.Register == a.registers[a.sp]:
		p.Offset += a.stackParams
	}
	return p
}
