package symbol

import (
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/object"
	"sysreel/internal/host/kallsyms"
)

// KernelPID stands for the kernel in the methods of a Recording.
const KernelPID = ^uint32(0)

// recordedKernel is the kernel of a recording. Its modules are the mappings of KernelPID.
type recordedKernel struct {
	image Binary
	// anchor is a symbol that was at address. Each boot moves the kernel.
	anchor  string
	address uint64
	end     uint64

	read    bool
	symbols kallsyms.Table
	slide   uint64 // from recorded addresses to those of symbols
}

// MapKernel adds the kernel or one of its modules, named as perf does.
func (r *Recording) MapKernel(start, size, offset uint64, id Identity) error {
	anchor, isImage := strings.CutPrefix(id.Path, kernelName)
	if !isImage {
		// ".../snd-pcm.ko.xz" is "[snd_pcm]" to the kernel.
		if name, _, isFile := strings.Cut(path.Base(id.Path), ".ko"); isFile {
			id.Path = "[" + strings.ReplaceAll(name, "-", "_") + "]"
		}
		return r.Map(KernelPID, start, size, start, id)
	}
	if r.kernel.anchor, r.kernel.address, r.kernel.end = anchor, offset, start+size; id.BuildID != "" {
		r.origin.KernelID = []byte(id.BuildID)
	}
	return nil
}

func (r *Recording) kernelBinary(addr uint64) *Binary {
	if g := r.spaces.byPID[KernelPID].find(addr); g != nil {
		return g.binary
	}
	return &r.kernel.image
}

// KernelSymbol names an address in the kernel or one of its modules.
func (r *Recording) KernelSymbol(addr uint64) (name string, offset uint64, ok bool) {
	if !kallsyms.IsKernel(addr) {
		return "", 0, false
	}
	c := r.Locate(KernelPID, addr)
	return c.Symbol, c.SymbolOffset, c.Symbol != ""
}

func (r *Recording) nameKernel(c *Code) {
	k := &r.kernel
	if !k.read {
		k.read = true
		if problem := r.readKernel(); problem != "" {
			r.giveUp(&k.image, problem)
		}
	}
	addr, module := c.Offset+k.slide, ""
	if c.Binary != &k.image {
		// Modules move by themselves, so their names hold only within one boot.
		if module = c.Binary.Path; k.slide != 0 {
			return
		}
	}
	if s := k.symbols.Find(addr - before(c.role)); s != nil && s.Module == module {
		c.Symbol, c.SymbolOffset = s.Name, addr-s.Start
	}
}

// sameKernel reports whether the recording is of the build that runs here.
func (r *Recording) sameKernel() bool {
	if len(r.origin.KernelID) > 0 {
		return sameID(r.origin.KernelID, object.KernelBuildID())
	}
	if r.origin.OSRelease == "" {
		// A cut file does not tell. A kernel that starts and ends at the very same addresses is taken for its own.
		text, k := readText("/proc/kallsyms"), &r.kernel
		return k.address != 0 && k.anchorIn(text) == k.address && strings.Contains(text, fmt.Sprintf("\n%016x T _etext\n", k.end))
	}
	var u unix.Utsname
	return unix.Uname(&u) == nil && r.origin.OSRelease == unix.ByteSliceToString(u.Release[:])
}

// readKernel returns why there are no symbols, or "".
func (r *Recording) readKernel() (problem string) {
	if r.sources.Kallsyms != "" {
		if !r.kernel.adopt(readText(r.sources.Kallsyms)) {
			return "is not what --kallsyms describes, or that has no addresses"
		}
		return ""
	}
	same := r.sameKernel()
	if same && r.kernel.adopt(readText("/proc/kallsyms")) || r.kernel.adopt(readText(r.cached(r.origin.KernelID, "kallsyms"))) {
		return ""
	}
	switch {
	case r.kernel.address == 0:
		return "has no address in the recording"
	case len(r.origin.KernelID) == 0 && r.origin.OSRelease == "":
		return "is not described in the recording: use --kallsyms with a copy of its /proc/kallsyms"
	case same:
		return "hides its addresses from this user: use sudo, or --kallsyms with a copy of /proc/kallsyms"
	}
	return "is not the kernel that runs here: use --kallsyms with a copy of its /proc/kallsyms"
}

func readText(path string) string {
	const usual, most = 8 << 20, 256 << 20
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	var text strings.Builder
	text.Grow(usual)
	if _, err := io.Copy(&text, io.LimitReader(f, most)); err != nil {
		return ""
	}
	return text.String()
}

// anchorIn returns the address that a list gives the anchor, or 0.
func (k *recordedKernel) anchorIn(text string) uint64 {
	const digits, kind = 16, len(" T")
	at := strings.Index(text, " "+k.anchor+"\n") - kind
	if at < digits {
		return 0
	}
	address, _ := strconv.ParseUint(text[at-digits:at], 16, 64)
	return address
}

// adopt takes the symbols of a list, if both that and the recording have the anchor.
func (k *recordedKernel) adopt(text string) bool {
	address := k.anchorIn(text)
	if address == 0 || k.address == 0 {
		return false
	}
	k.symbols, k.slide = kallsyms.Parse(text), address-k.address
	return true
}
