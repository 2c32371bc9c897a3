package probe

import (
	"fmt"
	"strings"
)

// Command returns the line for uprobe_events or kprobe_events that makes a site
// a dynamic event. The site must have been resolved without Typed.
func (s *Site) Command() string {
	kind := "p"
	if s.Return && !s.AtRET {
		kind = "r"
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s:%s/%s ", kind, s.Group, s.Event)
	switch {
	case s.Path == "":
		fmt.Fprintf(&b, "%s+%d", s.Symbol, s.Offset)
	case s.Semaphore == 0:
		fmt.Fprintf(&b, "%s:%#x", s.Path, s.Offset)
	default:
		fmt.Fprintf(&b, "%s:%#x(%#x)", s.Path, s.Offset, s.Semaphore)
	}
	for i := range s.Args {
		a := &s.Args[i]
		if b.WriteByte(' '); !a.unnamed {
			b.WriteString(a.Name + "=")
		}
		if b.WriteString(a.fetch(s.Offset)); a.raw == "" || a.cast != "" {
			b.WriteString(":" + a.kernelType())
		}
	}
	return b.String()
}

func (a *Arg) kernelType() string {
	switch t := a.Type; {
	case a.cast != "":
		return a.cast
	case t.Bits != 0:
		return fmt.Sprintf("b%d@%d/%d", t.Bits, t.Shift, 8*t.Size)
	case t.Kind == Signed:
		return fmt.Sprint("s", 8*t.Size)
	case t.Kind == Unsigned:
		return fmt.Sprint("u", 8*t.Size)
	}
	return fmt.Sprint("x", 8*a.Type.Size)
}

// fetch returns the kernel's fetch argument for a at a file offset, or "" if there is none.
func (a *Arg) fetch(site uint64) string {
	if a.raw != "" || len(a.Pieces) != 1 {
		return a.raw
	}
	p := a.Pieces[0]
	// The kernel wants a string as a reference to its memory, and not as its address.
	if a.Type.Kind == String {
		if p.Memory {
			p = p.loaded()
		}
		p.Memory = true
	}
	if p.Memory {
		p = p.loaded()
	}
	text, loads := "%"+p.Register.Name, p.Loads
	switch {
	case p.isConstant():
		return fmt.Sprint(`\`, p.Offset)
	case p.Base == FromNowhere || p.InThread || p.Index.Scale != 0 || p.Offset != 0:
		return ""
	case p.Base == FromZero:
		text, loads = fmt.Sprintf("@%#x", uint64(loads[0])), loads[1:]
	case (p.Register.Name == "ip" || p.Register.Name == "pc") && loads != nil && int64(site)+loads[0] >= 0:
		// The kernel assumes that the distance between two offsets is that between their addresses.
		text, loads = fmt.Sprintf("@+%#x", int64(site)+loads[0]), loads[1:]
	}
	for i, offset := range loads {
		number := fmt.Sprintf("%+d", offset)
		if a.user && i == len(loads)-1 && a.Type.Kind != String {
			number = number[:1] + "u" + number[1:]
		}
		text = number + "(" + text + ")"
	}
	return text
}

// limitToKernel makes an argument absent if the kernel's events cannot fetch it, and renames one that they refuse.
func (a *Arg) limitToKernel() {
	if a.Absent == "" && a.fetch(0) == "" {
		a.Pieces, a.Absent = nil, "computed, which only sysreel trace --probe can fetch"
	}
	if strings.HasPrefix(a.Name, "common_") || strings.HasPrefix(a.Name, "__probe_") {
		a.Name = "_" + a.Name[:min(len(a.Name), maxArgName-1)]
	}
}
