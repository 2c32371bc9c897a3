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

func appendInode(b []byte, fd *event.FD) []byte {
	return append(AppendUint(append(b, ":["...), fd.Inode), ']')
}
