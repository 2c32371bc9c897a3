package perfevent

import (
	"bytes"
	"fmt"

	"golang.org/x/sys/unix"
)

// setIDWatch finds the processes from which the kernel has taken our events, as
// it does at the exec of a set-id program. They seem to exit before the new
// program is mapped.
type setIDWatch map[uint32]*execution

// execution has the times of a process's last records of each kind.
type execution struct {
	name                   string
	execed, mapped, exited uint64
	// settled says that a whole pass over the rings has begun since the exit was read.
	settled bool
}

// note takes a side-band record.
func (w setIDWatch) note(record Record, time uint64) {
	pid := le.Uint32(record[headerSize:])
	of := func() *execution {
		if w[pid] == nil {
			w[pid] = &execution{}
		}
		return w[pid]
	}
	switch typ := record.Type(); {
	case typ == unix.PERF_RECORD_MMAP2:
		of().mapped = max(of().mapped, time)
	case typ == unix.PERF_RECORD_COMM && record.Misc()&unix.PERF_RECORD_MISC_COMM_EXEC != 0 && time > of().execed:
		name, _, _ := bytes.Cut(record[headerSize+8:], []byte{0})
		of().execed, of().name = time, string(name)
	case typ == unix.PERF_RECORD_EXIT && pid == le.Uint32(record[headerSize+8:]):
		of().exited = time
	}
}

// check ends a pass over the rings, and returns a note for each such process.
func (w setIDWatch) check(last bool) (remarks []string) {
	for pid, e := range w {
		if e.exited != 0 && (e.settled || last) {
			if e.mapped < e.execed && e.execed < e.exited {
				remarks = append(remarks, fmt.Sprintf("the kernel lets no events follow a process into %q, a set-id program; -a samples it", e.name))
			}
			delete(w, pid)
		}
		e.settled = e.exited != 0
	}
	return remarks
}
