package hotspot

import (
	"bytes"
	"slices"
	"strings"

	"sysreel/internal/event"
)

// A method is what frames need of a Java method.
type method struct {
	lifetime
	name, file string
	native     bool
	// bytecode and poolCache are what an interpreted frame of this method points to.
	bytecode  span
	poolCache uint64
	lines     []lineStart
	// header is the copy of the ConstMethod at constAddr, by which a replacement is noticed.
	constAddr uint64
	header    fields
	// permanent says that its class is never unloaded.
	permanent bool
}

// A lineStart is the index of the first bytecode of a piece of a source line.
type lineStart struct{ bci, line int32 }

// noBCI stands for an unknown place in a method.
const noBCI = -2

// frame describes a place in the method. addr is 0 for interpreted code.
func (m *method) frame(addr uint64, bci int) event.Frame {
	f := event.Frame{Addr: addr, Language: event.Java, Symbol: m.name, File: m.file}
	if bci == noBCI {
		return f
	}
	// The index -1 is the locking at the entry of a synchronized method.
	bci, best := max(bci, 0), int32(0)
	for _, l := range m.lines {
		if int(l.bci) == bci {
			f.Line = int(l.line)
			break
		}
		if int(l.bci) < bci && l.bci >= best {
			best, f.Line = l.bci, int(l.line)
		}
	}
	return f
}

// methodAt returns the method that had an address at some time, or nil if that is not known.
func (v *vm) methodAt(addr uint64, at moment) *method {
	m := v.methods[addr]
	if m == nil || at.time > m.until && !v.renew(m, at) {
		now := v.now()
		if m = v.readMethod(addr); m == nil || !v.poll() {
			return nil
		}
		if m.lifetime = (lifetime{v.classesSince(), now}); v.archive.has(addr) && m.permanent {
			m.since = 0
		}
		v.methods[addr] = m
	}
	if !at.within(m.lifetime) {
		return nil
	}
	return m
}

// renew reports whether a method has stayed in its place until now.
func (v *vm) renew(m *method, at moment) bool {
	now := v.now()
	header := v.read(m.constAddr, v.constMethod.sizeof)
	switch {
	case header == nil:
		return m.permanent // The process has ended.
	case !bytes.Equal(header, m.header):
		return false // The class has been redefined or unloaded.
	case m.permanent:
		m.until = now
	case (at.time <= v.history.polled || v.poll()) && v.classesSince() <= m.until:
		m.until = v.history.polled
	default:
		return false
	}
	return true
}

// readMethod returns nil unless all that it reads is consistent.
func (v *vm) readMethod(addr uint64) *method {
	const accNative = 0x100
	c := &v.constMethod
	head := v.read(addr, max(v.method.constMethod, v.method.access)+wordSize)
	m := &method{constAddr: head.word(v.method.constMethod), native: head.u32(v.method.access)&accNative != 0}
	m.header = v.read(m.constAddr, c.sizeof)
	poolAddr := m.header.word(c.pool)
	pool := v.read(poolAddr, v.pool.sizeof)
	holder := pool.word(v.pool.holder)
	class, name := v.className(holder), v.constant(poolAddr, pool, m.header.u16(c.name))
	fileIndex := pool.u16(v.pool.sourceFile)
	m.name, m.file = class+"."+name, v.constant(poolAddr, pool, fileIndex)
	if class == "" || name == "" || m.file == "" && fileIndex != 0 {
		return nil
	}
	m.poolCache, m.permanent = pool.word(v.pool.cache), v.isPermanent(holder)
	m.bytecode = span{m.constAddr + c.sizeof, m.constAddr + c.sizeof + m.header.u16(c.codeSize)}
	if m.header.u16(c.flags)&c.hasLines != 0 {
		const maxTable = 256 << 10
		end := m.constAddr + wordSize*m.header.u32(c.size)
		if m.lines = v.parseLines(v.read(m.bytecode.end, min(end-m.bytecode.end, maxTable))); m.lines == nil {
			return nil
		}
	}
	v.cacheBytes += 256 + len(m.name) + len(m.file) + 8*len(m.lines)
	return m
}

// parseLines returns nil for a table that does not end properly. Most entries are one byte,
// which holds the steps of the bytecode index and of the line.
func (v *vm) parseLines(table []byte) []lineStart {
	const end, escape = 0, 0xff
	lines, s, bci, line := []lineStart{}, v.stream(table, 0), 0, 0
	for {
		switch b := s.Byte(); {
		case s.Bad:
			return nil
		case b == end:
			return slices.Clip(lines)
		case b == escape:
			bci += s.nextSigned()
			line += s.nextSigned()
		default:
			bci, line = bci+int(b>>3), line+int(b&7)
		}
		if uint(bci) > 0xffff || uint(line) > 0xffff {
			return nil
		}
		lines = append(lines, lineStart{int32(bci), int32(line)})
	}
}

// constant returns a string of a constant pool, or "".
func (v *vm) constant(addr uint64, pool fields, index uint64) string {
	if index == 0 || index >= pool.u32(v.pool.length) {
		return ""
	}
	return v.symbolText(v.word(addr + v.pool.sizeof + wordSize*index))
}

func (v *vm) symbolText(addr uint64) string {
	const longest = 4096
	length := v.u16(addr + v.symbol.length)
	if length > longest {
		return ""
	}
	// The JVM's variant of UTF-8 has no zero bytes.
	if text := v.read(addr+v.symbol.body, length); bytes.IndexByte(text, 0) < 0 {
		return string(text)
	}
	return ""
}

// className returns the name of a Klass as Java prints it, or "".
func (v *vm) className(klass uint64) string {
	name := strings.ReplaceAll(v.symbolText(v.word(klass+v.klass.name)), "/", ".")
	// A hidden class, such as that of a lambda, has its address appended.
	if i := strings.LastIndex(name, "+0x"); i >= 0 {
		return name[:i] + "/" + name[i+1:]
	}
	return name
}

// isPermanent reports whether a class belongs to one of the three loaders that every JVM has.
func (v *vm) isPermanent(klass uint64) bool {
	t, data := v.tables, v.word(klass+v.klass.loader)
	alone := v.read(data+t.get("ClassLoaderData::_has_class_mirror_holder"), 1)
	handle := v.read(data+t.get("ClassLoaderData::_class_loader"), wordSize)
	if alone == nil || handle == nil || alone[0] != 0 {
		return false
	}
	return handle.word(0) == 0 || strings.HasPrefix(v.className(v.classOf(v.word(handle.word(0)))), "jdk.internal.loader.ClassLoaders$")
}
