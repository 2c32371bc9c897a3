package target

import (
	"debug/elf"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/object"
)

// inheritance is the part of what this process started with that Go changes before main.
type inheritance struct {
	blocked uint64
	// handlers has 0 for each signal that Go leaves alone.
	handlers  [lastSignal + 1]uint64
	openFiles unix.Rlimit
}

// inherited must first be called while few descriptors are open.
var inherited = sync.OnceValue(func() *inheritance {
	h := &inheritance{openFiles: startingOpenFiles()}
	if !h.readSignals() {
		// This is right but for the signals that Go must be able to handle.
		var now unix.Sigset_t
		_ = unix.PthreadSigmask(unix.SIG_BLOCK, nil, &now)
		h.blocked = now.Val[0]
	}
	return h
})

// startingOpenFiles returns the limit that Go has raised. syscall.Exec puts that
// back before it tries anything, and is the only API that does.
func startingOpenFiles() (limit unix.Rlimit) {
	var raised unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &raised)
	_ = syscall.Exec("", nil, nil)
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &raised)
	return limit
}

// readSignals copies two variables of the Go runtime, which are the only record of
// the signal state at the start. No API gives them, so it finds them as a debugger
// would. It reports false if this program has been stripped of its symbols.
//
//go:nocheckptr
func (h *inheritance) readSignals() bool {
	const maskName, handlersName, anchorName = "runtime.initSigmask", "runtime.fwdSig", "os.Args"
	sizes := map[string]uint64{maskName: sigsetSize, handlersName: 8 * (lastSignal + 1), anchorName: uint64(unsafe.Sizeof(os.Args))}
	addrs := ownVariables(sizes)
	if len(addrs) < len(sizes) {
		return false
	}
	// A position-independent build is not loaded at the addresses of its symbols.
	at := func(name string) unsafe.Pointer {
		return unsafe.Add(unsafe.Pointer(&os.Args), int64(addrs[name]-addrs[anchorName]))
	}
	h.blocked, h.handlers = *(*uint64)(at(maskName)), *(*[lastSignal + 1]uint64)(at(handlersName))
	return true
}

// ownVariables returns the addresses of those of this program's variables that have the given names and sizes.
func ownVariables(sizes map[string]uint64) map[string]uint64 {
	exe, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil
	}
	defer exe.Close()
	file, err := elf.NewFile(exe)
	if err != nil {
		return nil
	}
	table := file.SectionByType(elf.SHT_SYMTAB)
	if table == nil {
		return nil
	}
	// Mapping the file costs less than reading a megabyte of names.
	strings := file.Sections[table.Link]
	data, err := unix.Mmap(int(exe.Fd()), 0, int(max(table.Offset+table.Size, strings.Offset+strings.Size)), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil
	}
	defer unix.Munmap(data) //nolint:errcheck // it cannot fail for a whole mapping
	addrs, names := map[string]uint64{}, data[strings.Offset:]
	for s := range object.Symbols(file.Class, data[table.Offset:][:table.Size]) {
		if s.Type != elf.STT_OBJECT {
			continue
		}
		if name := cursor.StringAt(names, uint64(s.Name)); s.Size != 0 && s.Size == sizes[string(name)] {
			addrs[string(name)] = s.Addr
		}
	}
	return addrs
}
