package probe

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sysreel/internal/binary/code"
)

// goEntry returns the first instruction past a Go function's stack check. When
// that fails, the function grows the stack and starts again, which is no new call.
// The frame is not yet pushed there, and the parameters are where they were passed.
func (b *Binary) goEntry(s *symbol) uint64 {
	const maxCheck = 8 // instructions
	instructions, _ := b.decode(s)
	entry := s.addr
	for _, i := range instructions[:min(len(instructions), maxCheck)] {
		next := i.Addr + uint64(i.Size)
		if f, _ := b.golang().Lookup(next); f.FrameSize != 0 {
			break
		}
		if i.Op == code.Branch && b.growsStack(s, i.Target) {
			entry = next
		}
	}
	return entry
}

// growsStack reports whether the code at addr goes straight to runtime.morestack.
func (b *Binary) growsStack(s *symbol, addr uint64) bool {
	instructions, _ := b.decode(&symbol{addr: addr, size: min(s.addr+s.size-addr, 512)})
	for _, i := range instructions {
		if i.Op == code.Call {
			callee, _ := b.golang().Lookup(i.Target)
			return strings.HasPrefix(callee.Name, "runtime.morestack")
		} else if i.Op == code.Jump || i.Op == code.Branch || i.Op == code.Return {
			break
		}
	}
	return false
}

// goReturns returns the RET instructions of a Go function. A uretprobe replaces
// the return address, which the runtime needs in order to move the stack.
func (b *Binary) goReturns(s *symbol) (exits []exit, err error) {
	if s.assembly {
		return nil, errors.New("it is in Go's assembly, whose returns cannot be followed")
	}
	instructions, err := b.decode(s)
	if err != nil {
		return nil, fmt.Errorf("find its returns: %w", err)
	}
	for _, i := range instructions {
		if i.Op == code.Jump && i.Target != 0 && i.Target-s.addr >= s.size {
			return nil, errors.New("it is a wrapper that jumps to another function; probe that one")
		} else if i.Op == code.Return {
			exits = append(exits, exit{addr: i.Addr, atRET: true})
		}
	}
	if exits == nil {
		return nil, errNoReturn
	}
	return exits, nil
}

// goFrame places the parameters of a Go function at its entry, or its results at
// a return, by the register ABI: DWARF's locations for them are missing or have gaps.
// It reports false unless the outcome agrees with the size that the runtime has for them.
func (b *Binary) goFrame(f *frame, at *place) bool {
	var params, results []variable
	seen := map[string]bool{}
	for e := range at.scope.Children() {
		v := variable{name: e.Name()}
		if e.Tag() != dwarf.TagFormalParameter || seen[v.name] && v.name != "_" || len(seen) > maxArgs {
			continue
		}
		if seen[v.name], v.typ = true, typeOf(e); isParameter(e) {
			params = append(params, v)
		} else {
			results = append(results, v)
		}
	}
	// Generic code takes a dictionary, after the receiver if there is one.
	if name := string(at.symbol.name); strings.Contains(name, "[go.shape") && !seen[".dict"] && !strings.Contains(name, "].func") {
		i := 0
		if !strings.HasSuffix(name, "]") {
			i = min(1, len(params))
		}
		params = slices.Insert(params, i, variable{name: ".dict", typ: untyped})
	}
	abi := goABI{arch: b.arch}
	spill := abi.assign(params)
	abi.assign(results)
	if at.symbol.assembly || alignUp(abi.stack+spill, 8) != int(at.symbol.argSize) {
		return false
	}
	if !f.isReturn {
		b.readVariables(f, at)
		f.params = params
		return true
	}
	for i := range results {
		if v := &results[i]; len(results) == 1 {
			v.name = "retval"
		} else if strings.HasPrefix(v.name, "~") || v.name == "_" {
			v.name = fmt.Sprint("retval", i)
		}
	}
	f.results = results
	return true
}

// goABI follows cmd/compile/abi-internal.md.
type goABI struct {
	arch             *arch
	integers, floats int // registers in use
	stack            int // bytes in use
	budget           int // of types to visit
}

// assign places the parameters or the results, and returns the room that spilling their registers takes.
func (g *goABI) assign(all []variable) (spill int) {
	const returnAddress = 8 // on arm64, the slot for the link register
	g.integers, g.floats = 0, 0
	for i := range all {
		v, before := &all[i], *g
		g.budget = 1024
		alignment := g.alignment(v.typ)
		if g.budget = 1024; v.typ.size > 0 && g.inRegisters(v, v.typ, 0) {
			spill = alignUp(spill, alignment) + v.typ.size
			if v.pad(v.typ.size); v.typ.kind == Float {
				v.pieces, v.absent = nil, inFloatRegister
			}
			continue
		}
		*g = before
		g.stack = alignUp(g.stack, alignment)
		v.pieces = []Piece{g.arch.onStack(int64(returnAddress+g.stack), v.typ.size)}
		g.stack += v.typ.size
	}
	g.stack = alignUp(g.stack, 8)
	return spill
}

// inRegisters gives the part of v that is of type t and at an offset the next registers, if they suffice.
func (g *goABI) inRegisters(v *variable, t *sourceType, offset int) bool {
	switch g.budget--; {
	case t == nil || g.budget < 0 || offset < v.covered() || offset+t.size > v.typ.size:
		return false
	case t.size == 0:
		return true
	case t.kind == Float:
		g.floats++
		return g.floats <= g.arch.goFloats
	case t.isInteger() && g.integers < len(g.arch.goParams):
		v.pad(offset)
		v.pieces = append(v.pieces, g.arch.in(g.arch.goParams[g.integers], t.size))
		g.integers++
		return true
	case t.kind == Array:
		return t.length == 1 && g.inRegisters(v, t.elem(), offset)
	case t.members != nil:
		return !slices.ContainsFunc(t.members(), func(m member) bool { return !g.inRegisters(v, m.typ, offset+m.bitOffset/8) })
	}
	return false
}

func (g *goABI) alignment(t *sourceType) int {
	switch g.budget--; {
	case t == nil || g.budget < 0:
		return 1
	case t.kind == Array:
		return g.alignment(t.elem())
	case t.members == nil:
		return min(max(t.size, 1), 8)
	}
	most := 1
	for _, m := range t.members() {
		most = max(most, g.alignment(m.typ))
	}
	return most
}

func alignUp(n, alignment int) int { return (n + alignment - 1) / alignment * alignment }

func (v *variable) covered() (size int) {
	for _, p := range v.pieces {
		size += p.Size
	}
	return size
}

// pad makes the pieces reach to an offset.
func (v *variable) pad(offset int) {
	if gap := offset - v.covered(); gap > 0 {
		v.pieces = append(v.pieces, Piece{Size: gap, Base: FromNowhere})
	}
}
