package decode

import (
	"fmt"
	"slices"
	"sync"

	"sysreel/internal/abi"
	"sysreel/internal/event/value"
)

const (
	mapType     = 0xf
	mremapMoves = 0x2 | 0x4 // MREMAP_FIXED and MREMAP_DONTUNMAP take a new address
	policyMode  = 0xff
	x86PageBits = 12
	hugeShift   = 26 // of the logarithm of a huge page's size, among flags
	hugeMask    = 0x3f
)

var (
	address      = hex(ulong)
	protection   = flags(ulong, abi.MmapProt)
	mapFlags     = bitfield(ulong, oneOf(mapType, abi.MmapTypes), anyOf(abi.MmapFlags), hugeSize(abi.MmapHugeSizes))
	memoryAdvice = enum(u32, abi.MadviseAdvice)
	memoryPolicy = bitfield(u32, oneOf(policyMode, abi.MempolicyModes), anyOf(abi.MempolicyModeFlags))
	// The kernel reads one bit fewer than maxnode says.
	nodeMask = bitset(by("maxnode").lessOne().inBits()).shownBy(func(d *Decoder, v datum) { d.showNodes(v, d.get("maxnode")-1) })
	// It writes whole words for those bits, and no node from maxnode up exists.
	filledNodeMask = bitset(by("maxnode").inBits()).shownBy(func(d *Decoder, v datum) {
		const wordBits = 64
		n := d.get("maxnode")
		d.showNodes(v, min(n, (n-1+wordBits-1)&^(wordBits-1)))
	})

	mapping = args{{"addr", ptr}, {"len", ulong}, {"prot", protection}, {"flags", mapFlags}, {"fd", fd}}
	// strace shows the offset of mmap2 in bytes.
	pageOffset = ulong.shownBy(func(d *Decoder, v datum) {
		if d.w.Brief() {
			v.n <<= x86PageBits
		}
		d.w.Hex(v.n)
	})
)

// showNodes shows the nodes of the mask v that are below end. A brief format
// shows the mask's words.
func (d *Decoder) showNodes(v datum, end uint64) {
	if !d.w.Brief() {
		d.showBits(v, end, showMember)
		return
	}
	size := d.abi.WordSize()
	d.w.BeginList()
	for i := 0; i < len(v.b) && uint64(8*i) < end; i += size {
		var b [8]byte
		copy(b[:size], v.b[i:])
		d.w.Hex(le.Uint64(b[:]) & (1<<min(end-uint64(8*i), 64) - 1))
	}
	d.w.EndList(v.cut(), 0)
}

// hugeSize is the size of a huge page, which a brief format formats as a shift.
func hugeSize(sizes *abi.Set) part {
	named := oneOf(hugeMask<<hugeShift, sizes)
	shifts := sync.OnceValue(func() (names []string) {
		for n := range hugeMask + 1 {
			names = append(names, fmt.Sprintf("%d<<%sHUGE_SHIFT", n, sizes.Prefix))
		}
		return names
	})
	return func(d *Decoder, n uint64) uint64 {
		switch size := n >> hugeShift & hugeMask; {
		case size == 0:
			return n
		case d.w.Brief():
			d.names = append(d.names, value.Name{Full: shifts()[size]})
			return n &^ (hugeMask << hugeShift)
		}
		return named(d, n)
	}
}

// ranged declares a call on a range of addresses.
func ranged(name string, rest args) *row {
	return sys(name, append(args{{"start", ptr}, {"len", ulong}}, rest...))
}

var memoryCalls = append(inGroup(groupMemory, []*row{
	sys("brk", args{{"brk", ptr}}).returns(address),
	sys("mmap", slices.Concat(mapping, args{{"off", hex(ulong)}})).returns(address),
	sys("mmap", args{{"arg", in(argumentBlock(slices.Concat(mapping, args{{"offset", hex(ulong)}})))}}).returns(address).only(abi.I386),
	sys("mmap2", slices.Concat(mapping, args{{"pgoff", pageOffset}})).returns(address),
	sys("munmap", args{{"addr", ptr}, {"len", ulong}}),
	sys("mremap", args{
		{"addr", ptr}, {"old_len", ulong}, {"new_len", ulong}, {"flags", flags(ulong, abi.MremapFlags)},
		{"new_addr", ptr.ifSet("flags", mremapMoves)},
	}).returns(address),
	sys("remap_file_pages", args{{"start", ptr}, {"size", ulong}, {"prot", protection}, {"pgoff", ulong}, {"flags", mapFlags}}),
	sys("map_shadow_stack", args{{"addr", ptr}, {"size", ulong}, {"flags", flags(u32, abi.ShadowStackFlags)}}).returns(address),
	sys("madvise", args{{"start", ptr}, {"len_in", ulong}, {"behavior", memoryAdvice}}),
	ranged("mprotect", args{{"prot", protection}}),
	ranged("pkey_mprotect", args{{"prot", protection}, {"pkey", i32}}),
	ranged("mseal", args{{"flags", hex(ulong)}}),
	ranged("msync", args{{"flags", flags(u32, abi.MsyncFlags)}}),
	// On arm64 the size of a page varies, and a trace does not hold it.
	ranged("mincore", args{{"vec", out(array(u8, by("len").bytePer(x86PageBits))).except(abi.ARM64, ptr)}}),
	ranged("mlock", nil),
	ranged("mlock2", args{{"flags", flags(u32, abi.MlockFlags)}}),
	ranged("munlock", nil),
	sys("mlockall", args{{"flags", flags(u32, abi.MlockallFlags)}}),
	sys("munlockall", nil),

	ranged("mbind", args{{"mode", memoryPolicy}, {"nmask", in(nodeMask)}, {"maxnode", ulong}, {"flags", flags(u32, abi.MbindFlags)}}),
	ranged("set_mempolicy_home_node", args{{"home_node", ulong}, {"flags", hex(ulong)}}),
	sys("set_mempolicy", args{{"mode", memoryPolicy}, {"nmask", in(nodeMask)}, {"maxnode", ulong}}),
	sys("get_mempolicy", args{
		{"policy", either("flags", policyAsNode, out(i32), out(memoryPolicy))}, {"nmask", out(filledNodeMask)}, {"maxnode", ulong},
		{"addr", ptr}, {"flags", flags(ulong, abi.GetMempolicyFlags)},
	}),
	sys("migrate_pages", args{{"pid", i32}, {"maxnode", ulong}, {"old_nodes", in(nodeMask)}, {"new_nodes", in(nodeMask)}}),
	sys("move_pages", args{
		{"pid", i32}, {"nr_pages", ulong}, {"pages", in(array(ptr, by("nr_pages")))}, {"nodes", in(array(i32, by("nr_pages")))},
		{"status", outWhen(array(i32, by("nr_pages")), movedAll)}, {"flags", flags(u32, abi.MbindFlags)},
	}),
}),
	sys("pkey_alloc", args{{"flags", hex(ulong)}, {"init_val", flags(ulong, abi.PkeyRights)}}),
	sys("pkey_free", args{{"pkey", i32}}),
	sys("memfd_create", args{{"uname", label}, {"flags", bitfield(u32, anyOf(abi.MemfdFlags), hugeSize(abi.MemfdHugeSizes))}}).returns(fd),
	sys("memfd_secret", args{{"flags", statusFlags}}).returns(fd),
	sys("userfaultfd", args{{"flags", flags(u32, abi.UserfaultfdFlags)}}).returns(fd),
	sys("process_madvise", args{{"pidfd", fd}, {"vec", in(array(memoryRange, by("vlen")))}, {"vlen", ulong}, {"behavior", memoryAdvice}, {"flags", hex(u32)}}),
	sys("process_mrelease", args{{"pidfd", fd}, {"flags", hex(u32)}}),
	sys("membarrier", args{
		{"cmd", enum(u32, abi.MembarrierCommands)}, {"flags", flags(u32, abi.MembarrierFlags)}, {"cpu_id", i32.unlessZero("flags")},
	}),
)

// policyAsNode is MPOL_F_NODE.
const policyAsNode = 0x1

// movedAll reports whether move_pages wrote the status of every page.
func movedAll(d *Decoder) bool { return d.call.Ret == 0 }
