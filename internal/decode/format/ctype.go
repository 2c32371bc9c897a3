package format

import "strings"

// integer is a C integer type of a 64-bit kernel.
type integer struct {
	size   int
	signed bool
}

var (
	cInt   = integer{4, true}
	cUint  = integer{4, false}
	cLong  = integer{8, true}
	cUlong = integer{8, false}
)

// typedefs are the kernel's names for integers, without leading underscores.
var typedefs = map[string]integer{
	"bool": {1, false}, "Bool": {1, false},
	"u8": {1, false}, "u16": {2, false}, "u32": cUint, "u64": cUlong,
	"s8": {1, true}, "s16": {2, true}, "s32": cInt, "s64": cLong,
	"uint8_t": {1, false}, "uint16_t": {2, false}, "uint32_t": cUint, "uint64_t": cUlong,
	"int8_t": {1, true}, "int16_t": {2, true}, "int32_t": cInt, "int64_t": cLong,
	"le16": {2, false}, "le32": cUint, "le64": cUlong,
	"be16": {2, false}, "be32": cUint, "be64": cUlong,
	"size_t": cUlong, "ssize_t": cLong, "loff_t": cLong, "uintptr_t": cUlong, "sector_t": cUlong,
	"pid_t": cInt, "dev_t": cUint, "gfp_t": cUint, "fmode_t": cUint, "blk_opf_t": cUint,
	"isolate_mode_t": cUint, "slab_flags_t": cUint, "vm_fault_t": cUint, "vm_flags_t": cUlong,
	"cpumask_t": cUlong,
}

// unqualified returns a type without the words that say nothing of its layout.
func unqualified(typ string) string {
	var kept []string
	for word := range strings.FieldsSeq(typ) {
		if word != "const" && word != "volatile" && word != "__user" {
			kept = append(kept, word)
		}
	}
	return strings.Join(kept, " ")
}

// integerOf returns the integer that a type is stored as, if that is known.
func integerOf(typ string) (integer, bool) {
	if strings.Contains(typ, "*") {
		return cUlong, true
	}
	typ = unqualified(typ)
	if known, ok := typedefs[strings.TrimLeft(typ, "_")]; ok {
		return known, true
	}
	i := cInt
	for word := range strings.FieldsSeq(typ) {
		switch word {
		case "int", "signed":
		case "unsigned":
			i.signed = false
		case "char": // the kernel is built with -funsigned-char
			i = integer{1, strings.HasPrefix(typ, "signed")}
		case "short":
			i.size = 2
		case "long":
			i.size = 8
		default:
			return integer{}, false
		}
	}
	return i, typ != ""
}

func sizeOf(typ string) int {
	i, _ := integerOf(typ)
	return i.size
}
