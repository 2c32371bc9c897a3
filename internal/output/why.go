package output

import "sysreel/internal/event"

// AppendReasons appends the lines that stand under a call that failed.
func AppendReasons(b []byte, why []event.Reason) []byte {
	for _, r := range why {
		b = append(noteEscaper.AppendString(append(b, "    why: "...), r.String()), '\n')
	}
	return b
}

// AppendSender appends the clause that names the sender of a signal, if that is known.
func AppendSender(b []byte, s *event.Sender) []byte {
	switch s.Kind {
	case event.KernelSender:
		return append(b, ", sent by the kernel"...)
	case event.OOMKiller:
		return append(b, ", sent by the OOM killer"...)
	case event.ProcessSender:
		b = noteEscaper.Append(append(b, ", sent by "...), s.Process.Name())
		if s.Process.PID == 0 {
			return append(b, " (outside this PID namespace)"...)
		}
		if b = AppendUint(append(b, '/'), uint64(s.Process.PID)); s.Parent.PID != 0 {
			b = noteEscaper.Append(append(b, " (child of "...), s.Parent.Name())
			b = append(AppendUint(append(b, '/'), uint64(s.Parent.PID)), ')')
		}
	case event.UnknownSender:
	}
	return b
}
