package hotspot

import (
	"sort"

	"sysreel/internal/event"
)

// A codeHeap is a part of the code cache. It is divided into segments, and has a map with a
// byte for each that says how far to go back towards the start of its block.
type codeHeap struct {
	span
	segmentMap, log2Segment uint64
}

func (v *vm) readHeaps() {
	const maxHeaps = 8
	t := v.tables
	list := v.word(t.get("CodeCache::_heaps"))
	array, low, high := v.word(list+t.get("GrowableArray<int>::_data")), t.get("VirtualSpace::_low_boundary"), t.get("VirtualSpace::_high_boundary")
	space, segments, log2 := t.get("CodeHeap::_memory"), t.get("CodeHeap::_segmap"), t.get("CodeHeap::_log2_segment_size")
	for i := range min(v.u32(list+t.get("GrowableArrayBase::_len")), maxHeaps) {
		h := v.word(array + wordSize*i)
		v.heaps = append(v.heaps, codeHeap{span{v.word(h + space + low), v.word(h + space + high)}, v.word(h + segments + low), v.u32(h + log2)})
	}
}

// findBlob returns the address of the blob that holds an instruction, or 0.
func (v *vm) findBlob(pc uint64) uint64 {
	const free, window, maxWindows = 0xff, 512, 256
	for _, h := range v.heaps {
		if !h.has(pc) {
			continue
		}
		i := (pc - h.start) >> h.log2Segment
		for range maxWindows {
			first := i - min(i, window)
			steps := v.read(h.segmentMap+first, i-first+1)
			for ; steps != nil && i >= first; i -= uint64(steps[i-first]) {
				switch step := uint64(steps[i-first]); {
				case step == 0:
					return h.start + i<<h.log2Segment + v.block.sizeof
				case step == free || step > i:
					return 0
				}
			}
		}
	}
	return 0
}

// A blob is a compiled method, which HotSpot calls an nmethod, or some stubs.
type blob struct {
	lifetime
	identity
	addr uint64
	name string
	code span
	// The frame has frameBytes, with the return address, once the code has reached complete.
	frameBytes, complete uint64

	// The rest is for compiled methods. The code from stubs on is not part of the body.
	entry, stubs uint64
	// The frame of a deoptimized method returns to a handler, and keeps its true address at origPC.
	handlers [2]uint64
	origPC   uint64
	// metadata lists the inlined methods, scopes has their chains, and pcs indexes those by address.
	metadata, scopes, pcs fields
	methods               map[uint64]*method
	sites                 map[siteKey][]event.Frame
}

// identity differs between any two compiled methods that a JVM ever has.
type identity struct{ nameAddr, size, method, compileID uint64 }

type siteKey struct {
	pc    uint64
	exact bool
}

func (b *blob) compiled() bool { return b.method != 0 }

// readHeader returns the header of a blob, or nil if there is none at that address.
func (v *vm) readHeader(addr uint64) fields {
	if block := v.read(addr-v.block.sizeof, v.block.sizeof+v.nmethod.sizeof); block.uint(v.block.used, 1) == 1 && uint64(len(block)) > v.block.sizeof {
		return block[v.block.sizeof:]
	}
	return nil
}

func (v *vm) identify(header fields, compiled bool) identity {
	id := identity{nameAddr: header.word(v.blob.name), size: header.u32(v.blob.size)}
	if compiled {
		id.method, id.compileID = header.word(v.nmethod.method), header.u32(v.nmethod.compileID)
	}
	return id
}

// unchanged reports whether a blob is still in its place.
func (v *vm) unchanged(b *blob) bool {
	now := v.now()
	if v.identify(v.readHeader(b.addr), b.compiled()) != b.identity {
		return false
	}
	b.until = now
	return true
}

// blobOf returns the blob that held an instruction at some time, or nil if that is not known.
func (v *vm) blobOf(pc uint64, at moment) *blob {
	stale := func(b *blob) bool { return b == nil || at.time > b.until && !v.unchanged(b) }
	b := v.blobAt[pc]
	if stale(b) {
		addr := v.findBlob(pc)
		if b = v.blobs[addr]; stale(b) {
			if b = v.readBlob(addr); b == nil {
				return nil
			}
			v.blobs[addr] = b
		}
		v.blobAt[pc] = b
		v.cacheBytes += 48
	}
	if !b.code.has(pc) || !at.within(b.lifetime) {
		return nil
	}
	return b
}

func (v *vm) readBlob(addr uint64) *blob {
	h, l := v.readHeader(addr), &v.blob
	b := &blob{addr: addr, name: v.text(h.word(l.name)), code: span{h.word(l.codeBegin), h.word(l.codeEnd)}}
	compiled := b.name == "nmethod" || b.name == "native nmethod"
	b.identity = v.identify(h, compiled)
	if b.name == "" || b.code.start <= addr || b.code.end > addr+b.size || compiled != b.compiled() {
		return nil
	}
	if words := int32(h.u32(l.frameSize)); words > 0 {
		b.frameBytes = wordSize * uint64(words)
	}
	b.complete = b.code.start + h.u32(l.frameComplete) // -1, for never, is past the end
	if compiled && !v.readScopes(b, h) || !v.poll() || !v.unchanged(b) {
		return nil
	}
	b.since = v.codeSince()
	v.cacheBytes += 512 + len(b.metadata) + len(b.scopes) + len(b.pcs)
	return b
}

// readScopes adds what only a compiled method has.
func (v *vm) readScopes(b *blob, h fields) bool {
	n := &v.nmethod
	b.entry, b.stubs = h.word(n.verifiedEntry), b.addr+h.u32(n.stubs)
	b.handlers, b.origPC = [2]uint64{h.word(n.deopt), h.word(n.deoptMH)}, h.u32(n.origPC)
	b.methods, b.sites = map[uint64]*method{}, map[siteKey][]event.Frame{}
	if b.name == "native nmethod" {
		b.stubs = b.code.end
		return true
	}
	metadata, scopes, pcs, end := h.u32(n.metadata), h.word(n.scopes)-b.addr, h.u32(n.pcs), h.u32(n.pcsEnd)
	if metadata > scopes || scopes > pcs || pcs > end || end > b.size {
		return false
	}
	data := v.read(b.addr+metadata, end-metadata)
	if data == nil {
		return false
	}
	b.metadata, b.scopes, b.pcs = data[:scopes-metadata], data[scopes-metadata:pcs-metadata], data[pcs-metadata:]
	return true
}

// scopeOf returns the scope of the first record of a compiled method at or after an address,
// and whether the record is for that very address. The scope 0 is none.
func (v *vm) scopeOf(b *blob, pc uint64) (scope uint64, exact bool) {
	d, offset := &v.pcDesc, int32(pc-b.code.start)
	offsetOf := func(i int) int32 { return int32(b.pcs.u32(uint64(i)*d.sizeof + d.pc)) }
	i := sort.Search(int(uint64(len(b.pcs))/max(d.sizeof, 1)), func(i int) bool { return offsetOf(i) >= offset })
	scope = b.pcs.u32(uint64(i)*d.sizeof + d.scope)
	return scope, scope != 0 && offsetOf(i) == offset
}

// framesOf returns the frames at an address in a compiled method, innermost first, or nil.
// returned says that it is a return address. If the compiler has not noted what the code there
// came from, the only frame is that of the compiled method itself, without a line.
func (v *vm) framesOf(b *blob, pc uint64, returned bool) []event.Frame {
	key := siteKey{pc, returned}
	if frames, ok := b.sites[key]; ok {
		return frames
	}
	// A record describes the code that ends at its address.
	end := pc
	if !returned {
		end++
	}
	var frames []event.Frame
	if scope, exact := v.scopeOf(b, end); returned && exact || scope != 0 && v.describesAllCode {
		frames = v.decodeScopes(b, pc, scope)
	} else if m := v.methodOf(b, b.method); m != nil {
		frames = []event.Frame{m.frame(pc, noBCI)}
	}
	if frames != nil {
		b.sites[key] = frames
		v.cacheBytes += 64 + 128*len(frames)
	}
	return frames
}

// decodeScopes follows a scope to those of its callers, the last of which is the compiled method.
func (v *vm) decodeScopes(b *blob, pc, scope uint64) (frames []event.Frame) {
	const maxDepth = 256
	for len(frames) < maxDepth {
		s := v.stream(b.scopes, scope)
		caller, index, bci := uint64(s.next()), uint64(s.next()), int(s.next())-1
		addr := b.metadata.word(wordSize * (index - 1))
		m := v.methodOf(b, addr)
		if s.Bad || m == nil || caller == 0 && addr != b.method {
			return nil
		}
		if frames, scope = append(frames, m.frame(pc, bci)), caller; scope == 0 {
			return frames
		}
	}
	return nil
}

// methodOf returns a method to which compiled code refers, or nil. Such a method lasts as long
// as that code.
func (v *vm) methodOf(b *blob, addr uint64) *method {
	m := b.methods[addr]
	if m == nil {
		if m = v.readMethod(addr); m == nil || !v.unchanged(b) {
			return nil
		}
		b.methods[addr] = m
	}
	return m
}
