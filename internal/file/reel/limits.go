package reel

import (
	"fmt"
	"unsafe"

	"sysreel/internal/event"
)

// These bound the memory and the time that a crafted file can take. docs/reel.md
// states them.
const (
	maxPending     = 1 << 18
	maxPendingSize = 256 << 20
	// maxDefinitions is more than fit in a chunk of chunkSize.
	maxDefinitions = 1 << 18
	maxName        = 64 << 10
	maxCgroupsSize = 64 << 20
	// maxRuntimes is more than the kernel has tallies.
	maxRuntimes = 1 << 19
	maxRereads  = 8

	maxSpare     = 1024
	maxSpareSize = 64 << 10
)

// These are about what a cgroup and a container take besides their names.
const cgroupSize, workloadSize = 64, 256

// usage counts the bytes that outlive a chunk.
type usage struct{ pending, cgroups int }

// checkLimits stops the play if the file has passed a limit.
func (p *player) checkLimits() {
	switch {
	case len(p.older) > maxPending:
		p.refuse("more than %d calls pending at once", maxPending)
	case p.usage.pending > maxPendingSize:
		p.refuse("more than %d MiB of calls pending at once", maxPendingSize>>20)
	case max(len(p.threads), len(p.descriptors), len(p.frames), len(p.symbols)) > maxDefinitions:
		p.refuse("more than %d definitions in one chunk", maxDefinitions)
	case len(p.descriptors) > 0 && len(p.descriptors[len(p.descriptors)-1].Name) > maxName:
		p.refuse("a descriptor whose name is longer than %d KiB", maxName>>10)
	case p.usage.cgroups > maxCgroupsSize:
		p.refuse("more than %d MiB of cgroups", maxCgroupsSize>>20)
	case len(p.runtimes) > maxRuntimes:
		p.refuse("more than %d records of CPU time", maxRuntimes)
	}
}

func (p *player) refuse(what string, limit int) {
	p.stopped, p.refusal = true, fmt.Errorf("the file has %s, which is past the limit of a replay", fmt.Sprintf(what, limit))
}

// listSize returns the bytes of a call's lists, without what their items point to.
func (c *pending) listSize() int {
	return (cap(c.In.Regions)+cap(c.Out.Regions))*int(unsafe.Sizeof(event.Region{})) +
		(cap(c.In.FDs)+cap(c.Out.FDs))*int(unsafe.Sizeof(event.FD{})) +
		cap(c.Stack.Frames)*int(unsafe.Sizeof(event.Frame{}))
}

// memory returns the most that a pending call keeps alive.
func (c *pending) memory() int {
	size := int(unsafe.Sizeof(*c)) + c.listSize()
	for i := range c.In.Regions {
		size += len(c.In.Regions[i].Data)
	}
	for i := range c.In.FDs {
		size += len(c.In.FDs[i].Name)
	}
	for i := range c.Stack.Frames {
		f := &c.Stack.Frames[i]
		size += len(f.Symbol) + len(f.Object) + len(f.BuildID) + len(f.File)
	}
	return size
}
