package decode

import (
	"cmp"
	"strings"
	"sync"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/abi"
	"sysreel/internal/event/value"
)

// typedStructs has the names that typed has been given.
var typedStructs []string

// typed is a pointer, made by pointerTo, to the kernel's struct of that name. The struct
// is printed from Options.Types. It stays an address if those lack it, and on i386, where
// the 64-bit kernel's layout may not hold. The struct is not looked up until a row that
// has it is planned or shown.
func typed(pointerTo func(*kind) *kind, name string) *kind {
	typedStructs = append(typedStructs, name)
	var (
		mu       sync.Mutex
		spec     *btf.Spec
		resolved = ptr
	)
	resolve := func(await func() *btf.Spec, id abi.ID) *kind {
		if id == abi.I386 {
			return ptr
		}
		types := await()
		if types == nil {
			return ptr
		}
		mu.Lock()
		defer mu.Unlock()
		if spec != types {
			spec, resolved = types, ptr
			var s *btf.Struct
			if types.TypeByName(name, &s) == nil && s.Size > 0 {
				resolved = pointerTo(kindOfType(s))
			}
		}
		return resolved
	}
	return pointerTo(u8).
		shownBy(func(d *Decoder, v datum) { resolve(func() *btf.Spec { return d.opts.Types }, d.abi).show(d, v) }).
		capturedBy(func(p *planner, at place) { p.visit(resolve(p.types, p.abi), at) })
}

// typedOfSize points to a struct that the kernel reads, and of which n bytes count.
func typedOfSize(name string, n length) *kind {
	return typed(func(k *kind) *kind { return in(sized(k, n)) }, name)
}

// kindOfType describes a kernel type. Pointers in it are not followed.
func kindOfType(t btf.Type) *kind {
	size, _ := btf.Sizeof(t) // 0 for a type that has none, which is then not shown
	switch t := btf.UnderlyingType(t).(type) {
	case *btf.Pointer:
		return ptr
	case *btf.Int:
		if size <= 8 && t.Encoding == btf.Signed {
			return integer(size, showInt)
		} else if size <= 8 {
			return integer(size, showUint)
		}
	case *btf.Enum:
		return integer(size, func(d *Decoder, v datum) { showEnumerator(d, t, v) })
	case *btf.Array:
		element, _ := btf.UnderlyingType(t.Type).(*btf.Int)
		if element != nil && element.Name == "char" {
			return chars(size)
		} else if size > 0 && (element == nil || element.Size > 1) {
			return inline(kindOfType(t.Type), int(t.Nelems))
		}
	case *btf.Struct, *btf.Union:
		members := membersOf(t, 0)
		return octets(size).shownBy(func(d *Decoder, v datum) { showMembers(d, members, v) })
	}
	return octets(size)
}

func showEnumerator(d *Decoder, t *btf.Enum, v datum) {
	for _, e := range t.Values {
		if e.Value&ones(len(v.b)) == v.n {
			d.w.Enum(value.Name{Full: e.Name})
			return
		}
	}
	d.w.Uint(v.n)
}

// btfMember is a field of a kernel struct.
type btfMember struct {
	slot
	// shift and bits place a bit-field within the slot's bytes.
	shift, bits int
}

// membersOf lists the members of a struct or union that starts at base. The members of an
// anonymous member are listed in its place. All members of a union are listed, since
// nothing says which is in use.
func membersOf(t btf.Type, base btf.Bits) (members []btfMember) {
	var declared []btf.Member
	switch t := btf.UnderlyingType(t).(type) {
	case *btf.Struct:
		declared = t.Members
	case *btf.Union:
		declared = t.Members
	}
	for _, m := range declared {
		start := base + m.Offset
		if m.Name == "" {
			members = append(members, membersOf(m.Type, start)...)
			continue
		}
		k, shift, bits := kindOfType(m.Type), int(start%8), int(m.BitfieldSize)
		if isByteArray(m.Type) && strings.HasSuffix(m.Name, "_name") {
			k = chars(k.size(abi.AMD64))
		}
		width := cmp.Or((shift+bits+7)/8, k.size(abi.AMD64))
		members = append(members, btfMember{slot{k, m.Name, int(start / 8), width}, shift, bits})
	}
	return members
}

func isByteArray(t btf.Type) bool {
	a, ok := btf.UnderlyingType(t).(*btf.Array)
	size, _ := btf.Sizeof(t)
	return ok && size == int(a.Nelems)
}

func showMembers(d *Decoder, members []btfMember, v datum) {
	more := false
	d.w.BeginStruct(value.Plain)
	for i := range members {
		m := &members[i]
		b := m.bytes(v.b)
		// A member of no width is a flexible array, which is not captured.
		if b == nil || m.width == 0 {
			more = more || m.width == 0 || uint64(m.offset) < v.size
			continue
		}
		d.w.Field(m.name)
		if m.bits == 0 {
			m.show(d, datumOf(b))
			continue
		}
		var padded [8]byte
		copy(padded[:], b)
		d.w.Uint(le.Uint64(padded[:]) >> m.shift & (1<<m.bits - 1))
	}
	d.w.EndStruct(more)
}
