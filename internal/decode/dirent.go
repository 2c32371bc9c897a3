package decode

import (
	"bytes"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event/value"
)

var direntType = enum(u8, abi.DirentTypes)

// dirents is what getdents wrote: records that start with two integers, the inode and the
// next offset, and then their own length. In getdents64 the type follows the length, and
// in getdents it is the record's last byte.
func dirents(number *kind, old bool) *kind {
	return &kind{
		measure: measured(1, 1),
		extent: &extent{length: byResult, limit: func(o *Options, _ int) int {
			if o.Strace {
				return plan.MaxCopy // Entries can be counted only if all are captured.
			}
			return max(o.StringLimit, direntBytes)
		}},
		show: func(d *Decoder, v datum) {
			size := number.size(d.abi)
			if d.w.Brief() {
				d.countDirents(v, size)
				return
			}
			d.w.BeginList()
			entry, rest := nextDirent(v.b, size)
			for ; entry != nil; entry, rest = nextDirent(rest, size) {
				d.showDirent(entry, size, old)
			}
			d.w.EndList(len(rest) > 0 || v.cut(), 0)
		},
	}
}

// direntBytes holds some dozens of entries.
const direntBytes = 2048

func nextDirent(b []byte, size int) (entry, rest []byte) {
	head := 2*size + 2
	if len(b) < head {
		return nil, b
	}
	n := int(le.Uint16(b[2*size:]))
	if n < head+2 || n > len(b) {
		return nil, b
	}
	return b[:n], b[n:]
}

func (d *Decoder) countDirents(v datum, size int) {
	var count uint64
	entry, rest := nextDirent(v.b, size)
	for ; entry != nil; entry, rest = nextDirent(rest, size) {
		count++
	}
	if addr := d.get("dirent"); len(rest) > 0 || v.cut() {
		d.w.Pointer(addr)
	} else {
		d.w.Elided(addr, count, "entries")
	}
}

func (d *Decoder) showDirent(entry []byte, size int, old bool) {
	tail := entry[2*size+2:]
	fileType, name := tail[:1], tail[1:]
	if old {
		fileType, name = tail[len(tail)-1:], tail[:len(tail)-1]
	}
	name, _, whole := bytes.Cut(name, []byte{0})

	d.w.BeginStruct(value.Plain)
	d.w.Field("d_ino")
	d.w.Uint(word(entry[:size]))
	d.w.Field("d_off")
	d.w.Uint(word(entry[size : 2*size]))
	d.w.Field("d_type")
	direntType.show(d, datumOf(fileType))
	d.w.Field("d_name")
	d.w.String(name, !whole)
	d.w.EndStruct(false)
}

const nameMax = 255

var oldDirent = structure(fields{{"d_ino", ulong}, {"d_off", ulong}, {"d_reclen", u16}, {"d_name", chars(nameMax + 1).trailing()}})

var direntCalls = []*row{
	sys("getdents64", args{{"fd", fd}, {"dirent", out(dirents(u64, false))}, {"count", u32}}),
	sys("getdents", args{{"fd", fd}, {"dirent", out(dirents(ulong, true))}, {"count", u32}}),
	sys("readdir", args{{"fd", fd}, {"dirent", outIfPositive(oldDirent)}, {"count", u32}}),
}
