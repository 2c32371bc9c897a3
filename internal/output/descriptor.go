package output

import "sysreel/internal/event"

// WorkingDirectory is AT_FDCWD.
const WorkingDirectory = -100

// AppendReferent appends what a descriptor referred to, between angle brackets,
// as /proc/PID/fd names it. e must escape those brackets.
func AppendReferent(b []byte, fd *event.FD, e *Escaper) []byte {
	b = append(b, '<')
	switch fd.Kind {
	case event.File:
		if fd.Cut {
			b = append(b, "..."...)
		}
		b = e.Append(b, fd.Name)
	case event.Pipe:
		b = appendInode(append(b, "pipe"...), fd)
	case event.Socket:
		b = appendInode(append(b, "socket"...), fd)
	case event.Anonymous:
		b = e.Append(append(b, "anon_inode:"...), fd.Name)
	case event.Namespace:
		b = appendInode(e.Append(b, fd.Name), fd)
	}
	b = append(b, '>')
	if fd.Deleted {
		b = append(b, "(deleted)"...)
	}
	if fd.Replaced {
		b = append(b, "(replaced)"...)
	}
	return b
}

// AppendReplaced appends a remark to the continued line of a call whose descriptor was
// replaced, since the line that named it is out already.
func AppendReplaced(b []byte, c *event.Call, stage Stage) []byte {
	if stage != Continued || !c.In.Replaced() {
		return b
	}
	return append(AppendInt(append(b, " (descriptor "...), int64(c.In.FDs[0].Number)), " was replaced)"...)
}

func appendInode(b []byte, fd *event.FD) []byte {
	return append(AppendUint(append(b, ":["...), fd.Inode), ']')
}
