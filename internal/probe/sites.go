package probe

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"sysreel/internal/binary/code"
)

// Resolve implements Target.
func (b *Binary) Resolve(d Definition, o Options) (sites []Site, err error) {
	err = b.guarded(func() (err error) {
		if d.Point.USDT {
			sites, err = b.usdtSites(&d, &o)
		} else {
			sites, err = b.sites(&d, &o)
		}
		if err == nil {
			sites, err = finish(sites, &d, groupName(b.name), &o)
		}
		return err
	})
	if err != nil {
		return nil, failure{d.Point.Text, err}
	}
	return sites, nil
}

func (b *Binary) sites(d *Definition, o *Options) (sites []Site, err error) {
	places, err := b.places(&d.Point, o)
	if err := cmp.Or(err, o.admit(len(places))); err != nil {
		return nil, err
	}
	var skipped, unsafe []string
	for _, at := range places {
		r, why := b.prepare(&at, d.Point.Return, o)
		if why != nil {
			skipped, err = append(skipped, fmt.Sprintf("%s is left out: %v", at.name, why)), why
			continue
		}
		if r.endless && len(places) == 1 {
			o.note("%s never returns", at.name)
		}
		if r.unsafe != nil {
			unsafe = append(unsafe, fmt.Sprintf("%s needs the kernel's return probe, since %v", pointText(at.name, &d.Point), r.unsafe))
		}
		found, err := b.sitesAt(at, &r, d, o)
		if err != nil {
			return nil, err
		}
		// The limit that the user sets is on places. This one is on memory.
		if sites = append(sites, found...); len(sites) > mostSites {
			return nil, o.admit(len(sites))
		}
	}
	if sites == nil {
		return nil, err
	}
	const maxNotes = 5
	for _, text := range skipped[:min(len(skipped), maxNotes)] {
		o.note("%s", text)
	}
	if len(skipped) > maxNotes {
		o.note("%d more functions are left out", len(skipped)-maxNotes)
	}
	switch {
	case len(unsafe) == 0:
	case !o.Typed:
		o.warn("as a lasting event, %s is the kernel's return probe. %s. sysreel trace --probe avoids that where it can", d.Point.Text, ReturnProbeRisk)
	case len(unsafe) == 1:
		o.warn("%s. %s", unsafe[0], ReturnProbeRisk)
	default:
		o.warn("%s; so do %d more that %s matches. %s", unsafe[0], len(unsafe)-1, d.Point.Text, ReturnProbeRisk)
	}
	if o.Typed && len(d.Args) == 0 && !d.Point.Return && b.dwarf() == nil {
		o.note("parameters are not shown: %s. Without, try '%s arg1 arg2:string'", b.undescribed(), d.Point.Text)
	}
	if !o.Typed {
		return sites, cmp.Or(b.dwarf().Err(), o.admit(len(sites)))
	}
	return sites, b.dwarf().Err()
}

// ReturnProbeRisk says what the kernel's return probe can do to a program.
const ReturnProbeRisk = "That replaces the return address, so the program can crash or misbehave if an exception, a panic or a thread's " +
	"cancellation unwinds through the call, if it switches stacks during the call, as fibers do, or if it reads the address"

var errNoReturn = errors.New("it never returns")

// returnsTwice reports whether a function saves its return address in order to return to it later.
func returnsTwice(name string) bool {
	return slices.Contains([]string{"setjmp", "sigsetjmp", "vfork", "getcontext", "swapcontext"}, strings.TrimLeft(name, "_"))
}

// prepare checks that a place can be probed, and moves a Go function's start past
// its stack check. For a return it finds the exits; otherwise the place is the only one.
func (b *Binary) prepare(at *place, isReturn bool, o *Options) (r route, err error) {
	if at.isGo() && at.addr == at.symbol.addr {
		at.addr = b.goEntry(at.symbol)
	}
	switch r.exits = []exit{{addr: at.addr}}; {
	case !b.file.isCode(at.addr):
		err = errors.New("it is outside the file's code")
	case !isReturn:
	case !at.start:
		err = errors.New("%return takes the start of a function")
	case at.isGo():
		r.exits, err = b.goReturns(at.symbol)
	case at.addr == b.file.Entry:
		err = errors.New("nothing calls the entry point, so it has no return address")
	case returnsTwice(at.name):
		err = errors.New("it returns twice, and a return probe would crash the program")
	case !o.Typed:
		r.unsafe = errors.New("it is a lasting event")
	default:
		if r, err = b.routeOf(at.addr); len(r.exits) == 0 {
			r.exits, r.endless = []exit{{addr: at.addr, atRET: true}}, true
		}
	}
	if err != nil {
		return r, err
	}
	wanted := at.addr
	at.addr, err = b.pastFragile(wanted)
	for i := range r.exits {
		if r.exits[i].addr == wanted {
			r.exits[i].addr = at.addr
		}
	}
	if w, ok := r.waypoints[wanted]; ok {
		r.waypoints[at.addr] |= w
	}
	return r, err
}

// pastFragile returns addr, or if a trap there could break the program, the next
// instruction at which a probe sees the same.
func (b *Binary) pastFragile(addr uint64) (uint64, error) {
	if !b.isFragile(addr) {
		return addr, nil
	}
	var instructions []code.Instruction
	if function, _ := b.extentAt(addr); function != nil {
		instructions, _ = b.decode(function)
	}
	for _, i := range instructions {
		if i.Addr != addr {
			continue
		} else if !i.Fragile {
			return addr, nil
		}
		addr += uint64(i.Size)
		if i.Op != code.Vector || slices.ContainsFunc(instructions, func(jump code.Instruction) bool { return jump.Target == addr }) {
			break
		}
	}
	return 0, errors.New("a uprobe on that instruction is not safe: many kernels refuse or skip it; probe a later one, as with +OFFSET")
}

func (b *Binary) sitesAt(at place, r *route, d *Definition, o *Options) (sites []Site, err error) {
	s := Site{Path: b.Path, File: b.info, Point: pointText(at.name, &d.Point), Return: d.Point.Return, function: at.name}
	if s.Return {
		s.Call = b.callOf(&at, r)
	}
	entry := b.entryOf(at, d, o)
	for _, e := range r.exits {
		at.addr, s.AtRET, s.TailCalls = e.addr, e.atRET, e.tailCalls
		f := b.frameAt(&at, d, o)
		f.entry = entry
		if s.Args, err = f.args(d, o); err != nil {
			return nil, err
		}
		if !b.file.isCode(at.addr) {
			return nil, errors.New("its debug information does not fit its code")
		}
		for i := 0; s.AtRET && !at.isGo() && i < len(s.Args); i++ {
			s.Args[i].Pieces = slices.Clone(s.Args[i].Pieces)
			for j, p := range s.Args[i].Pieces {
				s.Args[i].Pieces[j] = b.arch.asAfterReturn(p)
			}
		}
		if s.Offset = f.offset; o.Typed && at.isGo() {
			s.Go = b.goTypesAt(s.Args, at.addr)
		}
		if s.Frameless = s.AtRET || !s.Return && at.start && !at.inlined(); !s.Frameless && !s.Return {
			s.ReturnOffset, s.Frameless = b.returnOffset(at.addr)
		}
		sites = append(sites, s)
	}
	return sites, nil
}

func (b *Binary) callOf(at *place, r *route) *Call {
	c := &Call{Endless: r.endless, Shared: r.shared, Go: at.isGo(), Goroutine: b.arch.registers[b.arch.goroutine], Waypoints: map[uint64]Waypoint{}}
	c.Entry, _ = b.file.offset(at.addr, elf.PF_X)
	for addr, w := range r.waypoints {
		if offset, ok := b.file.offset(addr, elf.PF_X); ok && !b.isFragile(addr) {
			c.Waypoints[offset] = w
		}
	}
	return c
}

// isFragile reports whether a trap at addr could change what its instruction does.
func (b *Binary) isFragile(addr uint64) bool {
	const longest = 15
	offset, _ := b.file.offset(addr, elf.PF_X)
	first, _ := code.Decode(b.arch.machine, b.file.at(offset, min(longest, uint64(len(b.file.data))-offset)), addr)
	return len(first) > 0 && first[0].Fragile
}

// returnOffset gives a Site its ReturnOffset and Frameless, from the unwind tables.
func (b *Binary) returnOffset(addr uint64) (offset int, frameless bool) {
	cfa, known := b.cfa(addr)
	above := cfa.Offset - b.arch.stackParams
	if !known || cfa.Register != b.arch.registers[b.arch.sp] || cfa.Loads != nil || above < 0 || above > math.MaxInt32 {
		return 0, false
	}
	// Go's and arm64's tables go by the stack pointer even where a frame pointer has been set up.
	if _, isGo := b.golang().Lookup(addr); above > 0 && (isGo || b.arch.machine == elf.EM_AARCH64) {
		return 0, false
	}
	return int(above), true
}

// pointText is the point as it was written, but with the function that a glob matched.
func pointText(function string, p *Point) string {
	if p.Function == "" || newPattern(p.Function).glob == "" {
		return p.Text
	}
	if _, rest, mark := cutAny(p.Text, "@:+%;"); mark != 0 {
		function += string(mark) + rest
	}
	return Printable(function)
}

// Variables implements Target.
func (b *Binary) Variables(p Point, globals bool, o Options) (scopes []Scope, err error) {
	err = b.guarded(func() error {
		if p.USDT {
			notes, err := b.matchUSDT(&p)
			for _, n := range notes {
				scopes = append(scopes, b.usdtFrame(&n).scope(n.provider+":"+n.name, false))
			}
			return err
		}
		places, err := b.places(&p, &o)
		if err := cmp.Or(err, o.admit(len(places))); err != nil {
			return err
		}
		d := &Definition{Point: p, Args: []ArgSpec{{Variable: "$vars"}}}
		for _, at := range places {
			if _, err := b.prepare(&at, false, &o); err != nil || !at.scope.Valid() {
				continue
			}
			f, where := b.frameAt(&at, d, &o), at.name
			if at.symbol != nil {
				where = fmt.Sprint(at.symbol.display(), "+", at.addr-at.symbol.addr)
			}
			scopes = append(scopes, f.scope(where, globals))
		}
		if scopes == nil {
			return fmt.Errorf("variables are not known: %s", b.undescribed())
		}
		return b.dwarf().Err()
	})
	if err != nil {
		return nil, failure{p.Text, err}
	}
	return scopes, nil
}

func (f *frame) scope(where string, globals bool) Scope {
	s, all := Scope{Where: Printable(where)}, append(f.find("$vars"), f.results...)
	if globals && f.globals != nil {
		all = append(all, f.globals("")...)
	}
	for _, v := range all {
		if v.name != "" && v.name[0] != '.' && v.name[0] != '~' {
			s.Variables = append(s.Variables, Variable{Printable(v.name), Printable(v.typ.name), v.absent})
		}
	}
	s.Variables = slices.Compact(s.Variables)
	return s
}
