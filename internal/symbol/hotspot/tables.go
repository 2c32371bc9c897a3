package hotspot

import (
	"cmp"
	"errors"
	"fmt"
)

// exportPrefix starts the names of the symbols through which libjvm describes itself.
const exportPrefix = "gHotSpotVM"

var errUnreadable = errors.New("it has ended, or its memory may not be read")

// tables holds what a JVM says about its own types. A field is "Type::name", and its value is
// its offset, or its address if it is static. A type's value is its size.
type tables struct {
	values map[string]uint64
	// missing is the first name that was needed and not found.
	missing string
}

// readTables takes the addresses of libjvm's exported symbols.
func readTables(m memory, exports map[string]uint64) *tables {
	const maxEntries = 8192
	t := &tables{values: map[string]uint64{}}
	m = cached(m)
	// each visits a table up to the entry that has no name.
	each := func(table, key string, visit func(name string, column func(string) uint64)) {
		prefix, entry := exportPrefix+table+"Entry", m.word(exports[exportPrefix+table+"s"])
		stride := m.word(exports[prefix+"ArrayStride"])
		column := func(name string) uint64 { return entry + m.word(exports[prefix+name+"Offset"]) }
		for range maxEntries {
			name := m.text(m.word(column(key)))
			if name == "" {
				return
			}
			visit(name, column)
			entry += stride
		}
	}
	each("Struct", "TypeName", func(name string, column func(string) uint64) {
		value := column("Offset")
		if m.u32(column("IsStatic")) != 0 {
			value = column("Address")
		}
		t.values[name+"::"+m.text(m.word(column("FieldName")))] = m.word(value)
	})
	each("Type", "TypeName", func(name string, column func(string) uint64) { t.values[name] = m.word(column("Size")) })
	each("IntConstant", "Name", func(name string, column func(string) uint64) { t.values[name] = m.u32(column("Value")) })
	each("LongConstant", "Name", func(name string, column func(string) uint64) { t.values[name] = m.word(column("Value")) })
	return t
}

// get returns the value of the first of several names that the JVM has.
func (t *tables) get(names ...string) uint64 {
	for _, name := range names {
		if value, ok := t.values[name]; ok {
			return value
		}
	}
	t.missing = cmp.Or(t.missing, names[0])
	return 0
}

// check returns an error if a needed name was not found.
func (t *tables) check() error {
	if t.missing != "" {
		return fmt.Errorf("its tables lack %s", t.missing)
	}
	return nil
}

// layout has the offsets and sizes that walking a stack needs.
type layout struct {
	blob struct{ name, size, frameComplete, frameSize, codeBegin, codeEnd uint64 }
	// block is the header that precedes each blob in a heap of code.
	block   struct{ sizeof, used uint64 }
	nmethod struct {
		sizeof, method, compileID, verifiedEntry, stubs, deopt, deoptMH, origPC uint64
		metadata, scopes, pcs, pcsEnd                                           uint64
	}
	pcDesc      struct{ sizeof, pc, scope uint64 }
	method      struct{ constMethod, access uint64 }
	constMethod struct{ sizeof, pool, size, flags, hasLines, codeSize, name uint64 }
	pool        struct{ sizeof, holder, cache, length, sourceFile uint64 }
	klass       struct{ name, loader uint64 }
	symbol      struct{ length, body uint64 }
}

func (t *tables) layout() (l layout) {
	b := &l.blob
	b.name, b.size = t.get("CodeBlob::_name"), t.get("CodeBlob::_size")
	b.frameComplete, b.frameSize = t.get("CodeBlob::_frame_complete_offset"), t.get("CodeBlob::_frame_size")
	b.codeBegin, b.codeEnd = t.get("CodeBlob::_code_begin"), t.get("CodeBlob::_code_end")
	l.block.sizeof, l.block.used = t.get("HeapBlock"), t.get("HeapBlock::Header::_used")

	n := &l.nmethod
	n.sizeof, n.method, n.compileID = t.get("nmethod"), t.get("CompiledMethod::_method"), t.get("nmethod::_compile_id")
	n.verifiedEntry, n.stubs = t.get("nmethod::_verified_entry_point"), t.get("nmethod::_stub_offset")
	n.deopt, n.deoptMH = t.get("CompiledMethod::_deopt_handler_begin"), t.get("CompiledMethod::_deopt_mh_handler_begin")
	n.origPC, n.metadata = t.get("nmethod::_orig_pc_offset"), t.get("nmethod::_metadata_offset")
	n.scopes, n.pcs = t.get("CompiledMethod::_scopes_data_begin"), t.get("nmethod::_scopes_pcs_offset")
	n.pcsEnd = t.get("nmethod::_dependencies_offset")
	l.pcDesc.sizeof, l.pcDesc.pc, l.pcDesc.scope = t.get("PcDesc"), t.get("PcDesc::_pc_offset"), t.get("PcDesc::_scope_decode_offset")

	l.method.constMethod, l.method.access = t.get("Method::_constMethod"), t.get("Method::_access_flags")
	c := &l.constMethod
	c.sizeof, c.pool, c.size = t.get("ConstMethod"), t.get("ConstMethod::_constants"), t.get("ConstMethod::_constMethod_size")
	c.codeSize, c.name = t.get("ConstMethod::_code_size"), t.get("ConstMethod::_name_index")
	c.flags = t.get("ConstMethod::_flags", "ConstMethod::_flags._flags")
	c.hasLines = t.get("ConstMethod::_has_linenumber_table", "ConstMethodFlags::_misc_has_linenumber_table")

	p := &l.pool
	p.sizeof, p.holder, p.cache = t.get("ConstantPool"), t.get("ConstantPool::_pool_holder"), t.get("ConstantPool::_cache")
	p.length, p.sourceFile = t.get("ConstantPool::_length"), t.get("ConstantPool::_source_file_name_index")
	l.klass.name, l.klass.loader = t.get("Klass::_name"), t.get("Klass::_class_loader_data")
	l.symbol.length, l.symbol.body = t.get("Symbol::_length"), t.get("Symbol::_body")
	return l
}
