package decode

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/abi"
)

// shape is a record laid out for one ABI. The arguments of a call are laid out
// as an array of words, so that they are read as a struct is.
type shape struct {
	*record
	slots       []slot // in the order of printing
	size, align int    // with every case
	// end is where the last field ends, or math.MaxInt if that field is trailing.
	end int

	// inherited is how many of a case's slots are those of its parent.
	inherited int
	selector  slot
	branches  []branch // sorted by value
	variants  []*shape // the shape of each case that this ABI has
	values    []uint64 // of a case: what selects it
	// These say that some case, at any depth, stands for another call or has a remark.
	multiplexes, casesRemark bool

	// returned is the kind of a call's result, which a case has from its parent.
	returned *kind
	// pointer is the slot of a case's multiplexer that leads to its arguments.
	pointer *slot
	// unreadable replaces such a case when its arguments were not captured.
	unreadable *shape
}

// slot is a field with its offset and size on one ABI.
type slot struct {
	*kind
	name          string
	offset, width int
}

type branch struct {
	value uint64
	shape *shape
}

// bytes returns the slot's part of b, the bytes of its shape, or nil if b is too short.
func (f *slot) bytes(b []byte) []byte {
	if f.tail && f.offset < len(b) {
		return b[f.offset:]
	}
	if f.tail || f.offset+f.width > len(b) {
		return nil
	}
	return b[f.offset : f.offset+f.width]
}

func (s *shape) slot(name string) *slot {
	for i := range s.slots {
		if s.slots[i].name == name {
			return &s.slots[i]
		}
	}
	return nil
}

// resolve returns the innermost case that b selects, or s itself.
func (s *shape) resolve(b []byte) *shape {
	for len(s.branches) > 0 {
		c := s.choose(b)
		if c == nil {
			break
		}
		s = c
	}
	return s
}

// choose returns the case that b selects, or nil.
func (s *shape) choose(b []byte) *shape {
	if len(s.branches) == 0 {
		return nil
	}
	key := s.selector.bytes(b)
	if key == nil {
		return nil
	}
	value, rest := word(key)&s.mask, s.branches
	for len(rest) > 0 {
		switch middle := len(rest) / 2; {
		case rest[middle].value < value:
			rest = rest[middle+1:]
		case middle > 0 && rest[middle-1].value >= value:
			rest = rest[:middle]
		case rest[middle].value == value:
			return rest[middle].shape
		default:
			return nil
		}
	}
	return nil
}

// binder lays out records.
type binder struct {
	abi   abi.ID
	tight bool
	// rows finds a call by name. It is nil for a struct.
	rows func(name string) *row
	// result is that of the enclosing case or call.
	result *kind
}

// bind lays out r after head, the slots that a case has from its parent.
func (b binder) bind(r *record, head []slot) *shape {
	b.result = cmp.Or(r.result, b.result)
	s := &shape{record: r, align: 1, inherited: len(head), returned: b.result}
	s.slots = append(make([]slot, 0, len(head)+len(r.fields)), head...)
	if len(head) > 0 {
		last := head[len(head)-1]
		s.size = last.offset + last.width
	}
	for _, f := range r.fields {
		size, align := f.kind.measure(b.abi)
		switch {
		case size == 0 && !f.kind.tail:
			continue
		case b.rows != nil:
			align = b.abi.WordSize()
		case b.tight:
			align = 1
		}
		offset := roundUp(s.size, align)
		s.slots = append(s.slots, slot{f.kind, f.name, offset, size})
		s.size, s.align = offset+size, max(s.align, align)
		if s.end = s.size; f.kind.tail {
			s.end = math.MaxInt
		}
	}
	if r.key != "" {
		b.bindCases(s)
	}
	s.size = roundUp(s.size, s.align)
	if r.printed != "" {
		s.reorder(strings.Fields(r.printed))
	}
	return s
}

func (b binder) bindCases(s *shape) {
	key := slices.IndexFunc(s.slots, func(f slot) bool { return f.name == s.key })
	s.selector = s.slots[key]
	head := s.slots[:max(key+1, s.inherited)]
	for _, c := range s.allCases() {
		values := b.values(s.set, c.labels, s.mask&ones(s.selector.width))
		if len(values) == 0 {
			continue
		}
		var v *shape
		if c.name == "" {
			v = b.bind(c, head)
			s.size, s.align = max(s.size, v.size), max(s.align, v.align)
		} else {
			v = b.bind(b.subcall(c), nil)
			if v.pointer = s.slot(c.source); v.pointer != nil {
				v.unreadable = unreadableArgs(v)
			}
		}
		v.values = values
		s.multiplexes = s.multiplexes || v.name != "" || v.multiplexes
		s.casesRemark = s.casesRemark || v.remark != nil || v.casesRemark
		s.variants = append(s.variants, v)
		for _, n := range values {
			s.branches = append(s.branches, branch{n, v})
		}
	}
	slices.SortStableFunc(s.branches, func(x, y branch) int { return cmp.Compare(x.value, y.value) })
}

// subcall returns the row for which a case of a multiplexer stands.
func (b binder) subcall(c *record) *row {
	if !c.borrow {
		return c
	}
	r := *b.rows(c.name)
	r.order = c.order
	r.result = cmp.Or(c.result, r.result)
	return &r
}

// values returns the values of the labels, leaving out the constants that the ABI lacks.
func (b binder) values(set *abi.Set, labels string, mask uint64) (values []uint64) {
	for label := range strings.FieldsSeq(labels) {
		if label[0] <= '9' {
			if n, err := strconv.ParseUint(label, 0, 64); err == nil {
				values = append(values, n&mask)
			}
		} else if n, ok := set.Value(b.abi, label); ok {
			values = append(values, n&mask)
		}
	}
	return values
}

func (s *shape) reorder(first []string) {
	rank := func(f slot) uint { return uint(slices.Index(first, f.name)) }
	slices.SortStableFunc(s.slots, func(x, y slot) int { return cmp.Compare(rank(x), rank(y)) })
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
