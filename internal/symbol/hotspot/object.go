package hotspot

// objectLayout says how a JVM stores references and the classes of objects.
type objectLayout struct {
	references, classes pointerCoding
	classOffset         uint64
}

// A pointerCoding says whether pointers are compressed to 32 bits, and how.
type pointerCoding struct {
	compressed  bool
	base, shift uint64
}

func (v *vm) readObjectLayout(references, classes bool) objectLayout {
	t := v.tables
	return objectLayout{
		references:  pointerCoding{references, v.word(t.get("CompressedOops::_narrow_oop._base")), v.u32(t.get("CompressedOops::_narrow_oop._shift"))},
		classes:     pointerCoding{classes, v.word(t.get("CompressedKlassPointers::_narrow_klass._base")), v.u32(t.get("CompressedKlassPointers::_narrow_klass._shift"))},
		classOffset: t.get("oopDesc::_metadata._klass"),
	}
}

func (v *vm) pointer(addr uint64, c pointerCoding) uint64 {
	if !c.compressed {
		return v.word(addr)
	}
	if narrow := v.u32(addr); narrow != 0 {
		return c.base + narrow<<c.shift
	}
	return 0
}

// classOf returns the Klass of an object, or 0.
func (v *vm) classOf(object uint64) uint64 {
	return v.pointer(object+v.objects.classOffset, v.objects.classes)
}

// A field is one of a class of Java. offsets has where it lies in the objects of each Klass
// that has been seen, which is 0 if they do not have it.
type field struct {
	class, name string
	offsets     map[uint64]uint64
}

func newField(class, name string) *field { return &field{class, name, map[uint64]uint64{}} }

// fieldAddress returns the address of a field of an object, or 0 if that is of another class.
func (v *vm) fieldAddress(object uint64, f *field) uint64 {
	const maxDepth = 64
	class := v.classOf(object)
	offset, known := f.offsets[class]
	if !known {
		for k, depth := class, 0; k != 0 && depth < maxDepth; k, depth = v.word(k+v.tables.get("Klass::_super")), depth+1 {
			if v.className(k) == f.class {
				offset = v.fieldOffset(k, f.name)
				break
			}
		}
		f.offsets[class] = offset
	}
	if offset == 0 {
		return 0
	}
	return object + offset
}

// reference returns the object to which a field refers, or 0.
func (v *vm) reference(object uint64, f *field) uint64 {
	return v.pointer(v.fieldAddress(object, f), v.objects.references)
}

// fieldOffset returns the offset of a field that a class declares, or 0.
func (v *vm) fieldOffset(klass uint64, name string) uint64 {
	const maxFields = 1024
	t := v.tables
	poolAddr := v.word(klass + t.get("InstanceKlass::_constants"))
	pool := v.read(poolAddr, v.pool.sizeof)
	array := v.word(klass + t.get("InstanceKlass::_fields", "InstanceKlass::_fieldinfo_stream"))
	if v.version < 21 {
		for i := range min(v.u16(klass+t.get("InstanceKlass::_java_fields_count")), maxFields) {
			size := 2 * t.get("FieldInfo::field_slots")
			f := v.read(array+t.get("Array<u2>::_data")+i*size, size)
			if v.constant(poolAddr, pool, f.u16(2*t.get("FieldInfo::name_index_offset"))) == name {
				return f.u32(2*t.get("FieldInfo::low_packed_offset")) >> t.get("FIELDINFO_TAG_SIZE")
			}
		}
		return 0
	}
	s := v.stream(v.read(array+t.get("Array<u1>::_data"), v.u32(array+t.get("Array<int>::_length"))), 0)
	declared, _ := s.next(), s.next() // The JVM's own fields follow those.
	for range min(declared, maxFields) {
		nameIndex, _, offset, _, flags := s.next(), s.next(), s.next(), s.next(), s.next()
		if !s.Bad && v.constant(poolAddr, pool, uint64(nameIndex)) == name {
			return uint64(offset)
		}
		for _, optional := range []string{"initialized", "generic", "contended"} {
			if flags>>t.get("FieldInfo::FieldFlags::_ff_"+optional)&1 != 0 {
				s.next()
			}
		}
	}
	return 0
}
