package text

import (
	"sysreel/internal/event"
	"sysreel/internal/event/value"
	"sysreel/internal/output"
)

// styled is the writer for perf's settings of names, zeros and prefixes. It is a
// type of its own so that the default pays nothing for them.
type styled struct {
	*writer
	options *Options

	// last is the argument being written.
	last struct {
		start, value int // in B
		follows      bool
	}
}

// trim takes the last argument, which has just ended, off b if it is zero.
func (w *styled) trim(b []byte) []byte {
	if !w.optional {
		return b
	}
	w.optional = false
	switch string(b[w.last.value:]) {
	case "0", "000", "NULL":
		w.Follows = w.last.follows
		return b[:w.last.start]
	}
	return b
}

func (w *styled) Field(name string) {
	if w.depth > 0 || !w.options.HideNames {
		w.Label(name)
	}
}

func (w *styled) Label(name string) {
	if w.depth > 0 {
		w.writer.Field(name)
		return
	}
	w.B = w.trim(w.B)
	w.last.start, w.last.follows = len(w.B), w.Follows
	w.writer.Field(name)
	w.optional, w.last.value = w.options.HideZeros, len(w.B)
}

// A constant or a descriptor is shown even if it is 0.

func (w *styled) Unnamed(v uint64, prefix string) {
	w.optional = false
	w.writer.Unnamed(v, prefix)
}

func (w *styled) FD(number int32, fd *event.FD) {
	w.optional = false
	if number == output.WorkingDirectory && w.options.Prefixes {
		w.Word("AT_FDCWD")
	} else {
		w.writer.FD(number, fd)
	}
}

func (w *styled) Enum(n value.Name) {
	if w.options.Prefixes {
		n.Prefix = 0
	}
	w.writer.Enum(n)
}

func (w *styled) Flags(names []value.Name, rest uint64) { w.Joined(names, rest, !w.options.Prefixes) }

func (w *styled) Mode(mode uint64) {
	if w.options.Prefixes {
		w.FileMode(mode, 0)
	} else {
		w.writer.Mode(mode)
	}
}

func (w *styled) Signal(n int32) {
	if w.options.Prefixes {
		w.B = output.AppendSignal(w.Next(), n)
	} else {
		w.writer.Signal(n)
	}
}
