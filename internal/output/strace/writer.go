package strace

import (
	"fmt"
	"math"
	"net/netip"
	"strings"
	"time"

	"sysreel/internal/event"
	"sysreel/internal/event/value"
	"sysreel/internal/output"
)

var (
	quoted = octalEscaper("")
	angled = octalEscaper("<>")
)

// octalEscaper escapes all but printable ASCII, and the delimiters too. An octal
// escape is as short as the next character allows.
func octalEscaper(delimiters string) *output.Escaper {
	return output.NewEscaper(func(c byte, beforeDigit bool) string {
		switch named := strings.IndexByte("\t\n\v\f\r\"\\", c); {
		case named >= 0:
			return `\` + `tnvfr"\`[named:named+1]
		case c >= ' ' && c <= '~' && strings.IndexByte(delimiters, c) < 0:
			return string(rune(c))
		case beforeDigit:
			return fmt.Sprintf(`\%03o`, c)
		default:
			return fmt.Sprintf(`\%o`, c)
		}
	}, nil)
}

// writer is the value.Writer of the strace format.
type writer struct {
	output.Values
	depth int // of structs
	// notation is that of the innermost struct. Only Plain ones hold others.
	notation value.Notation
	// field is the name of the value that is due, if it was written as field=.
	field string
	// inBlock says that an Arguments struct is open, which is written as if it were not.
	inBlock bool
	// inSet says that values are members of a set, with spaces between them.
	inSet bool
	// inAside says that values follow the result, where a label is followed by a space
	// instead of "=", unless the label itself ends in "=".
	inAside bool
}

func (w *writer) start(b []byte) {
	w.Start(b)
	w.depth, w.notation, w.field, w.inAside, w.inBlock = 0, value.Plain, "", false, false
}

func (w *writer) Field(name string) {
	switch {
	case w.notation == value.WaitStatus:
		w.field = name
		w.Start(append(w.B, waitMacros[name]...))
	case w.notation == value.Tail:
		w.Start(append(w.B, tailSeparators[name]...))
	case w.notation == value.Plain && w.depth > 0:
		w.Label(name)
	}
}

// waitMacros has what stands before each field of a wait status.
var waitMacros = map[string]string{
	"exited":    "WIFEXITED(s) && WEXITSTATUS(s) == ",
	"signaled":  "WIFSIGNALED(s) && WTERMSIG(s) == ",
	"stopped":   "WIFSTOPPED(s) && WSTOPSIG(s) == ",
	"event":     "}|",
	"continued": "WIFCONTINUED(s)",
}

// tailSeparators has what stands before each field of a struct's tail.
var tailSeparators = map[string]string{"first": "/* bytes ", "last": "..", "bytes": " */ "}

func (w *writer) Label(name string) {
	w.field = name
	b := append(w.Next(), name...)
	switch {
	case !w.inAside || w.depth > 0:
		b = append(b, '=')
	case !strings.HasSuffix(name, "="):
		b = append(b, ' ')
	}
	w.Start(b)
}

// dropLabel takes back the field= before the next value, and reports whether there was one.
func (w *writer) dropLabel() bool {
	labeled := w.field != "" && !w.Follows && w.B[len(w.B)-1] == '='
	if labeled {
		w.B = w.B[:len(w.B)-len(w.field)-1]
	}
	return labeled
}

// due reports whether the next value is that of the given field.
func (w *writer) due(field string) bool { return w.field == field && !w.Follows }

func (w *writer) BeginStruct(n value.Notation) {
	switch n {
	case value.Arguments:
		w.inBlock = true
		return
	case value.Tail:
		w.dropLabel()
	case value.IOPriority:
		w.Open("IOPRIO_PRIO_VALUE(")
	case value.Swapped:
		w.Open("htons(")
	case value.Device:
		w.Open("makedev(")
	case value.Ioctl:
		w.Open("_IOC(")
	default:
		w.Open("{")
	}
	w.depth++
	w.notation, w.field = n, ""
}

func (w *writer) EndStruct(more bool) {
	if more {
		w.Word("...")
	}
	switch {
	case w.inBlock && w.depth == 0:
		w.inBlock = false
		return
	case w.notation == value.Tail:
	case w.inMacro(), w.notation == value.Swapped, w.notation == value.IOPriority:
		w.Close(")")
	case w.notation == value.WaitStatus && w.field == "event":
		w.Close("<<16")
	default:
		w.Close("}")
	}
	w.depth--
	w.notation, w.field = value.Plain, ""
}

// inMacro reports whether values are a macro's arguments, which are hexadecimal.
func (w *writer) inMacro() bool { return w.notation == value.Device || w.notation == value.Ioctl }

func (w *writer) BeginList() {
	w.field = ""
	w.Values.BeginList()
}

func (w *writer) BeginSet() {
	w.BeginList()
	w.inSet = true
}

func (w *writer) spaceMember() {
	if w.inSet && w.Follows {
		w.Start(append(w.B, ' '))
	}
}

func (w *writer) Int(v int64) {
	w.spaceMember()
	w.Values.Int(v)
}

var dateLayouts = map[int]string{
	0: "2006-01-02T15:04:05-0700",
	6: "2006-01-02T15:04:05.000000-0700",
	9: "2006-01-02T15:04:05.000000000-0700",
}

func (w *writer) Date(sec, nsec int64, digits int) {
	if sec == 0 && nsec == 0 || nsec < 0 || nsec >= int64(time.Second) {
		return
	}
	if nsec == 0 {
		digits = 0
	}
	w.B = append(time.Unix(sec, nsec).AppendFormat(append(w.B, " /* "...), dateLayouts[digits]), " */"...)
}

func (w *writer) EndList(more bool, _ uint64) {
	if more {
		w.spaceMember()
		w.Word("...")
	}
	w.inSet = false
	w.Close("]")
}

func (w *writer) Brief() bool { return true }

func (w *writer) Bool(v bool) {
	switch {
	case w.notation != value.WaitStatus:
		w.Values.Bool(v)
	case v && w.field == "core_dumped":
		w.Close(" && WCOREDUMP(s)")
	}
}

func (w *writer) Uint(v uint64) {
	switch {
	case w.inMacro():
		w.Hex(v)
	case w.due("sin6_flowinfo"):
		w.swapped("htonl(", v)
	default:
		w.Values.Uint(v)
	}
}

func (w *writer) swapped(function string, v uint64) {
	w.Open(function)
	w.Values.Uint(v)
	w.Close(")")
}

func (w *writer) Unreadable(addr uint64)    { w.Pointer(addr) }
func (w *writer) Enum(n value.Name)         { w.Word(n.Full) }
func (w *writer) Mode(mode uint64)          { w.FileMode(mode, 0) }
func (w *writer) Signal(n int32)            { w.B = output.AppendSignal(w.Next(), n) }
func (w *writer) Buffer(b []byte, cut bool) { w.Quoted(quoted, b, cut) }
func (w *writer) Port(port uint16)          { w.swapped("htons(", uint64(port)) }

func (w *writer) Flags(names []value.Name, rest uint64) {
	switch {
	case len(names) == 0 && rest == 0 && (w.due("c_iflag") || w.due("c_lflag")):
		w.Word("")
	case len(names) > 0 && (w.due("effective") || w.due("permitted") || w.due("inheritable")):
		// A capability is the number of its bit.
		for _, n := range names {
			w.Start(append(append(append(w.B, "1<<"...), n.Full...), '|'))
		}
		if rest != 0 {
			w.Hex(rest)
		} else {
			w.B, w.Follows = w.B[:len(w.B)-1], true
		}
	default:
		w.Joined(names, rest, false)
	}
}

const hexDigits = "0123456789abcdef"

// Hex pads a few fields as C's %#08x does.
func (w *writer) Hex(v uint64) {
	if v>>24 != 0 || !w.due("nl_groups") && !w.due("base_addr") && !w.due("limit") {
		w.Values.Hex(v)
		return
	}
	if v == 0 {
		w.Word("00000000")
		return
	}
	w.Word("0x")
	for shift := 20; shift >= 0; shift -= 4 {
		w.B = append(w.B, hexDigits[v>>shift&0xf])
	}
}

// Binary writes a hardware address with colons.
func (w *writer) Binary(b []byte, cut bool) {
	if !w.due("sa_data") || len(b) == 0 {
		w.Values.Binary(b, cut)
		return
	}
	line := w.Next()
	for _, c := range b {
		line = append(line, hexDigits[c>>4], hexDigits[c&0xf], ':')
	}
	w.B = line[:len(line)-1]
}

func (w *writer) Unnamed(v uint64, prefix string) {
	w.Hex(v)
	if prefix != "" {
		w.B = append(append(append(w.B, " /* "...), prefix...), "??? */"...)
	}
}

func (w *writer) Limit(v uint64) {
	switch {
	case v == math.MaxUint64:
		w.Word("RLIM64_INFINITY")
	case v > 1024 && v%1024 == 0:
		w.Uint(v / 1024)
		w.Close("*1024")
	default:
		w.Uint(v)
	}
}

func (w *writer) String(b []byte, cut bool) {
	if w.due("sun_path") && len(b) > 0 && b[0] == 0 {
		w.Open("@")
		b = b[1:]
	}
	w.Quoted(quoted, b, cut)
}

func (w *writer) FD(number int32, fd *event.FD) {
	if number == output.WorkingDirectory {
		w.Word("AT_FDCWD")
	} else {
		w.Int(int64(number))
	}
	if fd != nil {
		w.B = output.AppendReferent(w.B, fd, angled)
	}
}

// IP writes the C that would set the address. For version 6 that names the field
// at its end, in place of the usual field=.
func (w *writer) IP(addr netip.Addr) {
	if addr.Is4() {
		w.B = append(addr.AppendTo(append(w.Next(), `inet_addr("`...)), `")`...)
		return
	}
	named := w.dropLabel()
	b := append(addr.AppendTo(append(w.Next(), `inet_pton(AF_INET6, "`...)), '"')
	if named {
		b = append(append(b, ", &"...), w.field...)
	}
	w.B = append(b, ')')
}
