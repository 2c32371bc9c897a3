package decode

import (
	"bytes"
	"slices"

	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
)

// Path is an argument that names a file.
type Path struct {
	Name []byte
	// Dir is where a relative name starts, or nil if that was not captured.
	Dir *event.FD
}

// AppendPaths appends the path arguments of c that were read whole, and the path
// that a unix socket binds or connects to. The latter has no Dir.
func (d *Decoder) AppendPaths(paths []Path, c *event.Call) []Path {
	name, fr := d.begin(nil, c, All)
	first := true
	for i := range fr.shape.slots {
		f := &fr.shape.slots[i]
		if f.kind == givenAddress {
			paths = appendSocketPath(paths, c.In.Region(event.Bytes, word(f.bytes(fr.data))))
		}
		if !f.isPath() {
			continue
		}
		// A symbolic link's target and a mount's source, such as "tmpfs", are not resolved
		// against the caller's directory.
		unresolved := first && (name == "symlink" || name == "symlinkat" || name == "mount")
		first = false
		r := c.In.Region(event.String, word(f.bytes(fr.data)))
		if r == nil || r.Cut || r.Fault {
			continue
		}
		p := Path{Name: r.Data}
		if dir := fr.shape.directoryOf(i); dir != nil && !unresolved {
			p.Dir = c.In.FD(int32(word(dir.bytes(fr.data))))
		} else if !unresolved {
			p.Dir = c.In.FD(atFDCWD)
		}
		paths = append(paths, p)
	}
	return paths
}

func appendSocketPath(paths []Path, address *event.Region) []Path {
	const familyUnix = 1
	if address == nil || address.Fault || len(address.Data) < familySize || le.Uint16(address.Data) != familyUnix {
		return paths
	}
	// An abstract name starts with a NUL.
	if name, _, _ := bytes.Cut(address.Data[familySize:], []byte{0}); len(name) > 0 {
		return append(paths, Path{Name: name})
	}
	return paths
}

func (f slot) isPath() bool      { return f.groups&groupFile != 0 && f.scalar }
func (f slot) isDirectory() bool { return f.kind == dirFD || f.kind == atDir.kind }

// directoryOf returns the slot of the descriptor from which the path in slot i starts, or
// nil for the working directory. The descriptor comes just before the path, except in
// fsconfig, where it follows.
func (s *shape) directoryOf(i int) *slot {
	for _, j := range [...]int{i - 1, i + 1} {
		if j >= 0 && j < len(s.slots) && s.slots[j].isDirectory() {
			return &s.slots[j]
		}
	}
	return nil
}

// workingDirectory plans the capture of the working directory, if the path at addr is
// relative and the call takes no directory descriptor.
func (p *planner) workingDirectory(addr plan.Reg) {
	if slices.ContainsFunc(p.scopes[len(p.scopes)-1].shape.slots, slot.isDirectory) {
		return
	}
	r := p.Temp()
	p.Load(r, addr.Plus(0), 1)
	p.Unless(plan.JumpEq, r, plan.Imm('/'), func() {
		p.Do(plan.Move, r, plan.Imm(1<<64+atFDCWD))
		p.Name(plan.DirFD, r)
	})
}
