package decode

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"sync"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event/value"
)

// field is a named value.
type field struct {
	name string
	kind *kind
}

type (
	fields []field
	args   = fields
)

// record declares a sequence of fields, the same for every ABI: the arguments of
// a call, the members of a struct, or a case of either.
type record struct {
	name   string
	fields fields

	// Cases.
	key    string
	mask   uint64
	set    *abi.Set
	cases  []*record
	later  func() []*record // see also
	labels string           // of a case: the constants that select it
	source string           // of a case: the argument that points to its arguments
	borrow bool             // of a case: it is the row of that name

	// Calls.
	result *kind
	remark func(d *Decoder) string
	aside  func(d *Decoder)
	order  []int
	abis   []abi.ID
	groups group
	flags  plan.Flags

	// Structs.
	printed  string
	notation value.Notation
	tight    bool
	extended bool // see extensible
	open     bool // see abridged
}

// row is the record of a call.
type row = record

// sys declares a syscall by the name of its number.
func sys(name string, a args) *row { return &row{name: name, fields: a} }

// returns gives the kind of the result, which is otherwise a long.
func (r *record) returns(k *kind) *record {
	r.result = k
	return r
}

// remarks sets the function behind Decoder.Remark.
func (r *record) remarks(remark func(d *Decoder) string) *record {
	r.remark = remark
	return r
}

// namedBy makes the Remark the result's name in set.
func (r *record) namedBy(set *abi.Set) *record {
	return r.remarks(func(d *Decoder) string {
		name, _ := d.constant(set, uint64(d.call.Ret), anyBit)
		return name.Full
	})
}

// reports sets the function behind Decoder.Aside.
func (r *record) reports(aside func(d *Decoder)) *record {
	r.aside = aside
	return r
}

// flagged sets the flags by which the BPF programs treat the call specially.
func (r *record) flagged(f plan.Flags) *record {
	r.flags = f
	return r
}

// in adds the call to groups that do not follow from its kinds.
func (r *record) in(g group) *record {
	r.groups |= g
	return r
}

// inGroup adds rows to groups.
func inGroup(g group, rows []*row) []*row {
	for _, r := range rows {
		r.in(g)
	}
	return rows
}

// only restricts the row to some ABIs. There it overrides a general row of the same name.
func (r *record) only(ids ...abi.ID) *record {
	r.abis = ids
	return r
}

// registers says which register holds each word of the arguments.
func (r *record) registers(order ...int) *record {
	r.order = order
	return r
}

// on adds cases, which are chosen by the value of the field key. Their labels are
// constants of set.
func (r *record) on(key string, set *abi.Set, cases ...*record) *record {
	return r.onBits(key, ^uint64(0), set, cases...)
}

// onBits is on for a command that shares its field with flags.
func (r *record) onBits(key string, mask uint64, set *abi.Set, cases ...*record) *record {
	r.key, r.mask, r.set, r.cases = key, mask, set, cases
	return r
}

// is declares the fields that follow the key when it has one of the values in
// labels: names of constants, or numbers, with spaces between.
func is(labels string, rest fields) *record { return &record{labels: labels, fields: rest} }

// calls declares a case that stands for the syscall of that name.
func calls(labels, name string) *record { return &record{labels: labels, name: name, borrow: true} }

// becomes declares a case that stands for a call with a row of its own.
func becomes(labels string, r *row) *record {
	r.labels = labels
	return r
}

// from says that the call's arguments are an array of longs, to which the named
// argument of its multiplexer points.
func (r *record) from(name string) *record {
	r.source = name
	return r
}

// structure is a C struct.
func structure(f fields) *kind { return structOf(&record{fields: f}) }

// argumentBlock is the arguments of a call that takes them in memory.
func argumentBlock(a args) *kind { return structOf(&record{fields: a, notation: value.Arguments}) }

// union is a struct in which the field key decides what follows it. It is as
// large as its largest case.
func union(f fields, key string, set *abi.Set, cases ...*record) *kind {
	return structOf((&record{fields: f}).on(key, set, cases...))
}

func structOf(r *record) *kind {
	var shapes [abi.Count]struct {
		sync.Once
		*shape
	}
	shapeFor := func(id abi.ID) *shape {
		s := &shapes[id]
		s.Do(func() { s.shape = binder{abi: id, tight: r.tight}.bind(r, nil) })
		return s.shape
	}
	return &kind{
		record:  r,
		written: r.writes(),
		measure: func(id abi.ID) (int, int) { s := shapeFor(id); return s.size, s.align },
		show:    func(d *Decoder, v datum) { d.showStruct(shapeFor(d.abi), r, v) },
		capture: func(p *planner, at place) { p.fields(shapeFor(p.abi), at) },
	}
}

func (r *record) writes() bool {
	return slices.ContainsFunc(r.fields, func(f field) bool { return f.kind.written }) ||
		slices.ContainsFunc(r.cases, (*record).writes)
}

func (k *kind) withRecord(change func(*record)) *kind {
	r := *k.record
	change(&r)
	return structOf(&r)
}

// packed is the struct k with no padding.
func (k *kind) packed() *kind { return k.withRecord(func(r *record) { r.tight = true }) }

// abridged is the struct k, of which the kernel has further fields with no
// decoder. It is marked as cut unless those are known to be 0, and their bytes
// are shown only if the call is refused.
func (k *kind) abridged() *kind {
	return k.withRecord(func(r *record) { r.extended, r.open = true, true })
}

// printedAs is the struct k with the named fields first, in that order.
func (k *kind) printedAs(names string) *kind {
	return k.withRecord(func(r *record) { r.printed = names })
}

// sized is the first n bytes of the struct k. Fields past those bytes are left out.
func sized(k *kind, n length) *kind {
	return k.with(func(s *kind) {
		s.extent = &extent{length: n.inBytes(), limit: func(_ *Options, size int) int { return size }}
	})
}

// largestStruct is the most that the kernel takes of an extensible struct: a page of x86.
const largestStruct = 4096

// extensible is the struct k, whose size n the caller chooses. The kernel fails
// with E2BIG if a byte past the fields that it knows is not 0, so all n bytes are
// captured, and those past k's fields are shown unless they are all 0.
func extensible(k *kind, n length) *kind {
	return k.withRecord(func(r *record) { r.extended = true }).with(func(k *kind) {
		k.extent = &extent{length: n.inBytes(), limit: func(*Options, int) int { return largestStruct }}
	})
}

// showStruct shows the fields of s that lie within v.
func (d *Decoder) showStruct(s *shape, r *record, v datum) {
	s = s.resolve(v.b)
	more, brief := false, d.w.Brief()
	d.frames = append(d.frames, frame{s, v.b})
	d.w.BeginStruct(r.notation)
	for i := range s.slots {
		f := &s.slots[i]
		switch b := f.bytes(v.b); {
		case more && f.detail && brief:
		case b == nil:
			more = d.showPartial(f, v) || more
		case f.visible != nil && !f.visible(d), f.sparse && isZero(b):
		case f.detail && brief:
			more = true
		case f.tail:
			d.w.Field(f.name)
			f.show(d, datum{word(b), b, v.size - uint64(f.offset)})
		default:
			d.w.Field(f.name)
			f.show(d, datumOf(b))
		}
	}
	if r.extended && s.end != math.MaxInt {
		more = d.showTail(r, v, s.end, more || v.cut())
	}
	d.w.EndStruct(more)
	d.frames = d.frames[:len(d.frames)-1]
}

// showPartial deals with a field that v does not hold whole. If the size that
// the caller gave ends within the field, it shows those bytes. It reports whether
// the field is missing though the struct has it.
func (d *Decoder) showPartial(f *slot, v datum) (missing bool) {
	if uint64(f.offset) >= v.size {
		return false
	}
	part := v.b[min(f.offset, len(v.b)):]
	wanted := f.visible == nil || f.visible(d)
	if v.cut() {
		// A reserved field was 0 if the kernel accepted it.
		return wanted && (!f.sparse || !d.succeeded())
	}
	if f.name != "" && (wanted && !f.sparse || !isZero(part)) {
		d.w.Field(f.name)
		d.w.Binary(part, false)
	}
	return false
}

// showTail shows the bytes of v from end on, unless they are all 0. It takes and
// returns whether the struct is to be marked as cut.
func (d *Decoder) showTail(r *record, v datum, end int, more bool) bool {
	tail := v.b[min(end, len(v.b)):]
	if isZero(tail) {
		return more
	}
	more = more || r.open
	if r.open && !d.refused() || more && d.w.Brief() {
		return true
	}
	if !d.w.Brief() {
		rest := bytes.TrimLeft(tail, "\x00")
		end, tail = end+len(tail)-len(rest), bytes.TrimRight(rest, "\x00")
	}
	d.w.Field("tail")
	d.w.BeginStruct(value.Tail)
	d.w.Field("first")
	d.w.Uint(uint64(end))
	d.w.Field("last")
	d.w.Uint(uint64(end + len(tail) - 1))
	d.w.Field("bytes")
	d.w.Binary(tail[:min(len(tail), d.opts.StringLimit)], len(tail) > d.opts.StringLimit)
	d.w.EndStruct(false)
	return more
}

func isZero(b []byte) bool { return len(bytes.TrimLeft(b, "\x00")) == 0 }

// each declares fields of one kind, whose names have spaces between them.
func each(k *kind, names string) (f fields) {
	for name := range strings.FieldsSeq(names) {
		f = append(f, field{name, k})
	}
	return f
}

// alike declares syscalls that take the same arguments.
func alike(names string, a args) (rows []*row) {
	for name := range strings.FieldsSeq(names) {
		rows = append(rows, sys(name, a))
	}
	return rows
}
