package decode

import (
	"slices"
	"strings"

	"sysreel/internal/abi"
	"sysreel/internal/decode/format"
	"sysreel/internal/decode/plan"
)

// kind describes a value: an argument, a field, or what a pointer leads to.
// Kinds are shared and, once declared, never change.
type kind struct {
	// measure returns the size and alignment. For a kind with an extent, they are those of
	// one element. A value of size 0 is left out, unless it is trailing.
	measure func(id abi.ID) (size, align int)
	// show emits exactly one value.
	show func(d *Decoder, v datum)
	// capture, if not nil, plans what is needed besides the value's own bytes.
	capture func(p *planner, at place)
	// visible, if not nil, says whether the value is shown at all.
	visible func(d *Decoder) bool

	// wrote, if not nil, reports whether the kernel wrote the memory. If it is nil, the
	// kernel writes it whenever the call succeeds.
	wrote func(d *Decoder) bool
	// waits, if not nil, reports whether the value is held back until the call returns. If
	// it is nil, every written value is held back.
	waits func(d *Decoder) bool

	alias string // see labeledAs

	extent *extent // of a kind whose size is known only from the call
	record *record // of a struct

	groups  group // those into which an argument of this kind puts a call
	scalar  bool
	signed  bool // it is an integer that can be negative
	sparse  bool // see nonzero
	written bool // it leads to memory that the kernel writes
	detail  bool // see verbose
	named   bool // see labeled
	tail    bool // see trailing
}

// datum is a value as it was captured.
type datum struct {
	n    uint64 // a scalar's value, zero-extended
	b    []byte
	size uint64 // the true size, of which b may hold less if the kind has an extent
}

func datumOf(b []byte) datum { return datum{word(b), b, uint64(len(b))} }

// signed returns a scalar's value, sign-extended.
func (v datum) signed() int64 {
	unused := 64 - 8*len(v.b)
	return int64(v.n<<unused) >> unused
}

// cut reports whether part of a value with an extent is missing.
func (v datum) cut() bool { return uint64(len(v.b)) < v.size }

// word returns the integer that b holds, or 0 if no integer has that size.
func word(b []byte) uint64 { return format.Uint(b) }

// ones is the mask of an integer of that many bytes.
func ones(size int) uint64 { return 1<<(8*size) - 1 }

func (k *kind) size(id abi.ID) int {
	size, _ := k.measure(id)
	return size
}

func (k *kind) with(change func(*kind)) *kind {
	derived := *k
	change(&derived)
	return &derived
}

// shownBy returns k with another show function.
func (k *kind) shownBy(show func(d *Decoder, v datum)) *kind {
	return k.with(func(k *kind) { k.show = show })
}

// capturedBy returns k with another capture function. That function is called for the
// entry plan and for the exit plan, and should record only while planner.live is set.
func (k *kind) capturedBy(capture func(p *planner, at place)) *kind {
	return k.with(func(k *kind) { k.capture = capture })
}

// storedAs returns k with the size and alignment of another integer, such as a pointer in
// a __u64.
func (k *kind) storedAs(storage *kind) *kind {
	return k.with(func(k *kind) { k.measure = storage.measure })
}

// showIf returns a k that is shown only if visible reports true.
func (k *kind) showIf(visible func(d *Decoder) bool) *kind {
	return k.with(func(k *kind) { k.visible = visible })
}

// hidden returns a k that is never shown or captured. It keeps its size, and other fields
// can refer to it.
func (k *kind) hidden() *kind {
	return k.showIf(func(*Decoder) bool { return false }).capturedBy(nil)
}

// verbose is a field that a brief format leaves out.
func (k *kind) verbose() *kind { return k.with(func(k *kind) { k.detail = true }) }

// labeled is an argument that every format shows with its name.
func (k *kind) labeled() *kind { return k.with(func(k *kind) { k.named = true }) }

// labeledAs is like labeled, but a brief format uses the alias, which is strace's name for
// the argument.
func (k *kind) labeledAs(alias string) *kind {
	return k.labeled().with(func(k *kind) { k.alias = alias })
}

// nonzero is a field that is left out while all its bytes are 0. It suits the
// reserved fields for which the kernel refuses any other value.
func (k *kind) nonzero() *kind { return k.with(func(k *kind) { k.sparse = true }) }

// unlessZero is k, left out while the named value is 0.
func (k *kind) unlessZero(name string) *kind { return k.ifSet(name, anyBit) }

const anyBit = ^uint64(0)

// anySet reports whether any of the named values is not 0. The names have spaces between them.
func anySet(names string) func(*Decoder) bool {
	list := strings.Fields(names)
	return func(d *Decoder) bool {
		return slices.ContainsFunc(list, func(name string) bool { return d.get(name) != 0 })
	}
}

// trailing is the last field of a sized struct, which takes the bytes that are
// left. It is shown as if k had that extent.
func (k *kind) trailing() *kind { return k.with(func(k *kind) { k.tail = true }) }

// ifSet is k, left out unless the named value has one of the bits of mask.
func (k *kind) ifSet(name string, mask uint64) *kind {
	return either(name, mask, k, ptr).showIf(func(d *Decoder) bool { return d.get(name)&mask != 0 })
}

// either behaves as the kind set if the named value has any bit of mask, and as the kind
// unset otherwise. It has the size of set.
func either(name string, mask uint64, set, unset *kind) *kind {
	return set.with(func(k *kind) {
		k.written = set.written || unset.written
		k.groups |= unset.groups
		k.show = func(d *Decoder, v datum) {
			if d.get(name)&mask != 0 {
				set.show(d, v)
			} else {
				unset.show(d, v)
			}
		}
		k.capture = func(p *planner, at place) {
			bits := p.masked(p.find(name), mask)
			p.Unless(plan.JumpEq, bits, plan.Imm(0), func() { p.visit(set, at) })
			p.Unless(plan.JumpNe, bits, plan.Imm(0), func() { p.visit(unset, at) })
		}
	})
}

// except returns a kind that behaves as other on one ABI and as k on the rest. Only the
// size, the capture and the printing are taken from other.
func (k *kind) except(id abi.ID, other *kind) *kind {
	pick := func(on abi.ID) *kind {
		if on == id {
			return other
		}
		return k
	}
	return k.with(func(k *kind) {
		k.measure = func(on abi.ID) (int, int) { return pick(on).measure(on) }
		k.show = func(d *Decoder, v datum) { pick(d.abi).show(d, v) }
		k.capture = func(p *planner, at place) { p.visit(pick(p.abi), at) }
	})
}

// absent is a field of size 0, which is not shown.
var absent = pad(0)

// ignored is a register that the kernel does not look at, and that may hold anything.
var ignored = ulong.hidden()
