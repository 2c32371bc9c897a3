package probe

import (
	"debug/elf"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/object"
)

// A usdtNote describes one site of a statically defined probe.
type usdtNote struct {
	provider, name, args string
	addr, semaphore      uint64
}

func (b *Binary) usdtNotes() (notes []usdtNote) {
	const noteSDT = 3
	base := b.file.Section(".stapsdt.base")
	for data := range object.Notes(b.file.contents(b.file.Section(".note.stapsdt")), "stapsdt", noteSDT) {
		body := cursor.Cursor{Data: data}
		addr, linkedBase, semaphore := body.Uint(8), body.Uint(8), body.Uint(8)
		n := usdtNote{string(body.CString()), string(body.CString()), string(body.CString()), addr, semaphore}
		// prelink moves a file's code without updating the addresses in its notes.
		if base != nil && linkedBase != 0 {
			if n.addr += base.Addr - linkedBase; semaphore != 0 {
				n.semaphore += base.Addr - linkedBase
			}
		}
		if !body.Bad && b.file.isCode(n.addr) {
			notes = append(notes, n)
		}
	}
	return notes
}

// USDT returns the file's statically defined probes as points, sorted.
func (b *Binary) USDT() (points []string, err error) {
	err = b.guarded(func() error {
		for _, n := range b.usdtNotes() {
			points = append(points, Printable("%"+n.provider+":"+n.name))
		}
		return nil
	})
	slices.Sort(points)
	return slices.Compact(points), err
}

func (b *Binary) matchUSDT(p *Point) (matches []usdtNote, err error) {
	var names []string
	for _, n := range b.usdtNotes() {
		if names = append(names, n.provider+":"+n.name); (p.Provider == "" || Match(p.Provider, n.provider)) && Match(p.Function, n.name) {
			matches = append(matches, n)
		}
	}
	if matches == nil {
		slices.Sort(names)
		hint := choices(strings.TrimPrefix(p.Provider+":"+p.Function, ":"), slices.Compact(names), func(s string) string { return s })
		return nil, fmt.Errorf("%s has no such USDT probe%s", b.name, hint)
	}
	return matches, nil
}

func (b *Binary) usdtSites(d *Definition, o *Options) (sites []Site, err error) {
	notes, err := b.matchUSDT(&d.Point)
	if err != nil {
		return nil, err
	}
	if err := o.admit(len(notes)); err != nil {
		return nil, err
	}
	shadowed := false
	for _, n := range notes {
		f := b.usdtFrame(&n)
		s := Site{
			Group: identifier("sdt_"+n.provider, maxEventName), Point: Printable("%" + n.provider + ":" + n.name),
			Path: b.Path, File: b.info, Offset: f.offset, function: n.name,
		}
		s.ReturnOffset, s.Frameless = b.returnOffset(n.addr)
		if n.semaphore != 0 {
			var ok bool
			if s.Semaphore, ok = b.file.offset(n.semaphore, elf.PF_W); !ok {
				return nil, fmt.Errorf("the semaphore of %s is not among the file's data, so the kernel cannot set it", n.name)
			}
			s.SemaphoreShadowed = b.isShadowed(s.Semaphore)
			shadowed = shadowed || s.SemaphoreShadowed
		}
		if s.Args, err = f.args(d, o); err != nil {
			return nil, err
		}
		sites = append(sites, s)
	}
	if shadowed && !o.Typed {
		o.note("the semaphore of %s shares a page of the file with the RELRO segment, so the kernel sets it only in processes that are running when tracing starts; link with -z separate-loadable-segments", d.Point.Text)
	}
	return sites, nil
}

// isShadowed reports whether an earlier writable segment maps the page of the file that an offset is in.
func (b *Binary) isShadowed(offset uint64) bool {
	page := uint64(os.Getpagesize())
	for _, p := range b.file.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_W != 0 && p.Filesz != 0 && p.Off+p.Filesz <= offset && (p.Off+p.Filesz-1)/page == offset/page {
			return true
		}
	}
	return false
}

// usdtFrame has the probe's arguments as the parameters arg1, arg2 and so on.
func (b *Binary) usdtFrame(n *usdtNote) *frame {
	f := b.newFrame(&place{addr: n.addr})
	f.registers, f.noRegisters = nil, ""
	for i, text := range splitOperands(n.args) {
		v := variable{name: fmt.Sprint("arg", i+1), typ: untyped}
		if size, operand, ok := strings.Cut(text, "@"); ok {
			v.typ, text = usdtType(size), operand
		}
		if p, ok := b.operand(text, n.addr); ok && isWidth(v.typ.size) {
			p.Size = v.typ.size
			v.pieces = []Piece{p}
		} else if v.absent = computed; strings.Contains(text, "xmm") {
			v.absent = inFloatRegister
		}
		f.params = append(f.params, v)
	}
	return f
}

// usdtType reads a size such as 8, -4 for a signed number, or 8f.
func usdtType(text string) *sourceType {
	digits, isFloat := strings.CutSuffix(text, "f")
	size, _ := strconv.ParseInt(digits, 10, 8)
	t := &sourceType{kind: Unsigned, size: int(max(size, -size))}
	switch t.name = fmt.Sprintf("uint%d_t", 8*t.size); {
	case !isWidth(t.size):
		return &sourceType{kind: Opaque}
	case isFloat && t.size >= 4:
		t.kind, t.name = Float, fmt.Sprint("float", 8*t.size)
	case size < 0:
		t.kind, t.name = Signed, t.name[1:]
	case size == 8: // which is how pointers come too
		t.kind = Pointer
	}
	return t
}
