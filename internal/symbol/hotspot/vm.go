package hotspot

import (
	"errors"
	"fmt"
	"runtime"

	"sysreel/internal/binary/cursor"
)

// maxCacheBytes bounds what is kept of the code and methods of one JVM. When the cache is
// full, it is emptied.
const maxCacheBytes = 32 << 20

var errStarting = errors.New("it has not finished starting")

// A vm is one running JVM.
type vm struct {
	memory
	layout
	tables  *tables
	version uint64
	// now reads the clock of events.
	now func() uint64

	code, interpreter span
	heaps             []codeHeap
	// callStubReturn is where Java code returns to when native code has called it.
	callStubReturn uint64
	// archive is where the classes of the shared archive lie, whose memory is never reused.
	archive span
	// describesAllCode says that the compilers note the source of code between safepoints too.
	describesAllCode bool
	objects          objectLayout
	history          history

	blobs      map[uint64]*blob // by address
	blobAt     map[uint64]*blob // by the address of an instruction
	methods    map[uint64]*method
	cacheBytes int
}

// A span is a range of addresses.
type span struct{ start, end uint64 }

func (s span) has(addr uint64) bool { return s.start <= addr && addr < s.end }

// openVM reads the tables of a JVM. Its errors speak of the JVM as "it".
func openVM(m memory, exports map[string]uint64, now func() uint64) (*vm, error) {
	if exports[exportPrefix+"Structs"] == 0 {
		return nil, errors.New("its library was not found, or does not export HotSpot's tables")
	}
	t := readTables(m, exports)
	version := m.u32(t.get("Abstract_VM_Version::_vm_major_version"))
	switch {
	case version == 0:
		return nil, errUnreadable
	case version != 17 && version != 21:
		return nil, fmt.Errorf("it is HotSpot %d, and only 17 and 21 are known", version)
	case runtime.GOARCH != "amd64":
		return nil, errors.New("the frames of HotSpot are known only on amd64")
	}
	v := &vm{memory: m, layout: t.layout(), tables: t, version: version, now: now}
	v.code = span{m.word(t.get("CodeCache::_low_bound")), m.word(t.get("CodeCache::_high_bound"))}
	queue := m.word(t.get("AbstractInterpreter::_code"))
	start := m.word(queue + t.get("StubQueue::_stub_buffer"))
	v.interpreter = span{start, start + m.u32(queue+t.get("StubQueue::_buffer_limit"))}
	v.callStubReturn = m.word(t.get("StubRoutines::_call_stub_return_address"))
	v.archive = span{m.word(t.get("MetaspaceObj::_shared_metaspace_base")), m.word(t.get("MetaspaceObj::_shared_metaspace_top"))}
	v.readHeaps()
	flags := v.readFlags("DebugNonSafepoints", "UseCompressedOops", "UseCompressedClassPointers")
	v.describesAllCode, v.objects = flags[0], v.readObjectLayout(flags[1], flags[2])
	// The list of threads gets its first entry when the interpreter is complete.
	threads := m.u32(t.get("Threads::_number_of_threads"))
	if err := t.check(); err != nil {
		return nil, err
	}
	if threads == 0 || start == 0 {
		return nil, errStarting
	}
	v.trimCache()
	return v, nil
}

// readFlags returns the values of boolean -XX options.
func (v *vm) readFlags(names ...string) []bool {
	const maxFlags = 8192
	t, m, values := v.tables, cached(v.memory), make([]bool, len(names))
	first, size := m.word(t.get("JVMFlag::flags")), t.get("JVMFlag")
	nameAt, valueAt := t.get("JVMFlag::_name"), t.get("JVMFlag::_addr")
	for i := range min(m.word(t.get("JVMFlag::numFlags")), maxFlags) {
		name := m.text(m.word(first + i*size + nameAt))
		for j := range names {
			if name == names[j] {
				values[j] = m.u8(m.word(first+i*size+valueAt)) != 0
			}
		}
	}
	return values
}

// trimCache is called between walks.
func (v *vm) trimCache() {
	if v.blobs == nil || v.cacheBytes > maxCacheBytes {
		v.blobs, v.blobAt, v.methods, v.cacheBytes = map[uint64]*blob{}, map[uint64]*blob{}, map[uint64]*method{}, 0
	}
}

func (v *vm) stream(data []byte, offset uint64) stream {
	s := stream{Cursor: cursor.At(data, offset)}
	if v.version >= 20 {
		s.excluded = 1
	}
	return s
}
