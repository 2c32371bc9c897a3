package decode

import (
	bin "encoding/binary"
	"math"
	"math/bits"
	"strings"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event/value"
)

// Every ABI in the table is little-endian.
var le = bin.LittleEndian

// The integers.
var (
	u8       = integer(1, showUint)
	u16, u32 = integer(2, showUint), integer(4, showUint)
	u64      = integer(8, showUint)
	ulong    = &kind{scalar: true, show: showUint, measure: measureWord}

	i16, i32, i64, long = signed(u16), signed(u32), signed(u64), signed(ulong)

	// alignedU64 is aligned to 8 bytes even on i386.
	alignedU64 = &kind{scalar: true, show: showUint, measure: measured(8, 8)}
)

// Other scalars.
var (
	// ptr is an address whose memory is not shown.
	ptr    = ulong.shownBy(func(d *Decoder, v datum) { d.w.Pointer(v.n) })
	mode   = u16.shownBy(func(d *Decoder, v datum) { d.w.Mode(v.n) })
	signal = asInt(func(d *Decoder, n int32) { d.w.Signal(n) })
	// port is in network byte order.
	port = u16.shownBy(func(d *Decoder, v datum) { d.w.Port(bits.ReverseBytes16(uint16(v.n))) })
	// owner is a user or group id. The id with all bits set means none, and is shown as
	// -1.
	owner = u32.shownBy(func(d *Decoder, v datum) {
		if v.n == ones(len(v.b)) {
			d.w.Int(-1)
		} else {
			d.w.Uint(v.n)
		}
	})

	fd = descriptor(plan.FD)
	// dirFD may be AT_FDCWD.
	dirFD = descriptor(plan.DirFD)
)

func showInt(d *Decoder, v datum)  { d.w.Int(v.signed()) }
func showUint(d *Decoder, v datum) { d.w.Uint(v.n) }

func integer(size int, show func(*Decoder, datum)) *kind {
	return &kind{scalar: true, show: show, measure: func(id abi.ID) (int, int) {
		return size, min(size, id.WordSize())
	}}
}

func signed(k *kind) *kind { return k.with(func(k *kind) { k.signed, k.show = true, showInt }) }

// asInt is an int that show prints. Where it is stored in 64 bits and does not
// fit an int, the kernel refuses it, and it is shown as the whole number.
func asInt(show func(d *Decoder, n int32)) *kind {
	return i32.shownBy(func(d *Decoder, v datum) {
		if len(v.b) == 8 && v.n > math.MaxInt32 {
			d.w.Uint(v.n)
		} else {
			show(d, int32(v.n))
		}
	})
}

// intOrLong is the 32-bit argument k, for which older kernels, such as 6.1,
// check the whole register. The upper half is shown if it may be why the call failed.
func intOrLong(k *kind) *kind {
	return k.storedAs(ulong).shownBy(func(d *Decoder, v datum) {
		low := datumOf(v.b[:4])
		if v.n == low.n || v.signed() == low.signed() || !d.failedWith(errInvalid) {
			v = low
		}
		k.show(d, v)
	})
}

func measureWord(id abi.ID) (size, align int) { return id.WordSize(), id.WordSize() }

func measured(size, align int) func(abi.ID) (int, int) {
	return func(abi.ID) (int, int) { return size, align }
}

// hex is the integer k, shown in hexadecimal.
func hex(k *kind) *kind { return k.shownBy(func(d *Decoder, v datum) { d.w.Hex(v.n) }) }

const atFDCWD = -100

func descriptor(code plan.Code) *kind {
	return asInt(func(d *Decoder, n int32) {
		if n == atFDCWD && code == plan.FD {
			d.w.Int(atFDCWD)
		} else {
			d.showFD(n)
		}
	}).with(func(k *kind) {
		k.groups = groupDesc
		k.capture = func(p *planner, at place) {
			if p.live {
				p.Name(code, p.raw(at))
			}
		}
	})
}

func (d *Decoder) showFD(n int32) { d.w.FD(n, d.mem.FD(n)) }

func nameOf(set *abi.Set, name string) value.Name {
	if len(name) > len(set.Prefix) && strings.HasPrefix(name, set.Prefix) {
		return value.Name{Full: name, Prefix: uint8(len(set.Prefix))}
	}
	return value.Name{Full: name}
}

// constant finds the first constant of set that has the value n in the bits of mask.
func (d *Decoder) constant(set *abi.Set, n, mask uint64) (value.Name, bool) {
	for _, c := range set.For(d.abi) {
		if c.Value&mask == n {
			return nameOf(set, c.Name), true
		}
	}
	return value.Name{}, false
}

// enum is the integer k, whose values the sets name.
func enum(k *kind, sets ...*abi.Set) *kind {
	unnamed := k.shownBy(func(d *Decoder, v datum) { d.w.Unnamed(v.n, sets[0].Prefix) })
	return special(unnamed, sets...)
}

// special is the integer k, of which a few values have names. Others print as k does.
func special(k *kind, sets ...*abi.Set) *kind {
	return k.shownBy(func(d *Decoder, v datum) {
		for _, set := range sets {
			if name, ok := d.constant(set, v.n, ones(len(v.b))); ok {
				d.w.Enum(name)
				return
			}
		}
		k.show(d, v)
	})
}

// A part of a bitfield adds the names that it finds in n to d.names, and
// returns the bits that are left.
type part func(d *Decoder, n uint64) uint64

// anyOf is flags that combine freely. In the set, a flag of several bits must come before
// the flags for its single bits. A flag with no bits names the value 0.
func anyOf(set *abi.Set) part {
	return func(d *Decoder, n uint64) uint64 {
		if n == 0 && len(d.names) > 0 {
			return 0
		}
		d.prefix = set.Prefix
		for _, c := range set.For(d.abi) {
			if n&c.Value == c.Value && (c.Value != 0 || n == 0) {
				d.names = append(d.names, nameOf(set, c.Name))
				if n &^= c.Value; n == 0 {
					break
				}
			}
		}
		return n
	}
}

// oneOf is an enum in the bits of mask.
func oneOf(mask uint64, set *abi.Set) part {
	return func(d *Decoder, n uint64) uint64 {
		name, ok := d.constant(set, n&mask, ^uint64(0))
		if !ok {
			return n
		}
		d.names = append(d.names, name)
		return n &^ mask
	}
}

// bitfield is the integer k, made of parts, which print in that order.
func bitfield(k *kind, parts ...part) *kind {
	return k.shownBy(func(d *Decoder, v datum) {
		d.names, d.prefix = d.names[:0], ""
		for _, take := range parts {
			v.n = take(d, v.n)
		}
		if len(d.names) == 0 && v.n != 0 && d.w.Brief() {
			d.w.Unnamed(v.n, d.prefix)
		} else {
			d.w.Flags(d.names, v.n)
		}
	})
}

// flags is the integer k, whose bits set names.
func flags(k *kind, set *abi.Set) *kind { return bitfield(k, anyOf(set)) }
