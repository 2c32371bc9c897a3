package procfs

import (
	"os"
	"strconv"
	"strings"
	"time"
)

// Process tells a process from others that have had its pid.
type Process struct {
	// Start is how long after boot it started, to a tick of 10 ms.
	Start time.Duration
	// OwnPID is its pid in its own PID namespace.
	OwnPID int
	// UID is the user who owns the files that it creates.
	UID uint32
}

// Describe returns false if there is no process of that pid.
func Describe(pid int) (p Process, ok bool) {
	const tick = 10 * time.Millisecond
	ticks, ok := statField(dir(pid), startField)
	status, _ := os.ReadFile(dir(pid) + "/status")
	if !ok || len(status) == 0 {
		return p, false
	}
	p.Start, p.OwnPID = time.Duration(ticks)*tick, pid
	for line := range strings.Lines(string(status)) {
		last, _ := strconv.ParseUint(strings.TrimSpace(line[strings.LastIndexByte(line, '\t')+1:]), 10, 32)
		if strings.HasPrefix(line, "NStgid:") {
			p.OwnPID = int(last)
		} else if strings.HasPrefix(line, "Uid:") {
			p.UID = uint32(last)
		}
	}
	return p, true
}
