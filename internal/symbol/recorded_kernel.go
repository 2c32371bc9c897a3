package symbol

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/object"
	"sysreel/internal/event"
	"sysreel/internal/host/kallsyms"
)

// recordedKernel is the kernel of a recording.
type recordedKernel struct {
	// anchor is a symbol that was at address. Each boot moves the kernel.
	anchor       string
	address, end uint64
	modules      spaces // the one of kernelPID

	read    bool
	symbols kallsyms.Table
	slide   uint64 // from recorded addresses to those of symbols
	// wanted, unless it is nil, gathers the functions that have named an address, as far as they have, by their starts.
	wanted map[uint64]*jitFunction
}

// MapKernel adds the kernel or one of its modules, named as perf does.
func (r *Recorded) MapKernel(m *event.Mapping) {
	r.epoch++
	k, name := &r.kernel, m.Path
	if anchor, isImage := strings.CutPrefix(name, kallsyms.ImageName); isImage {
		if k.anchor, k.address, k.end = anchor, m.Offset, m.Start+m.Size; m.BuildID != "" {
			r.origin.KernelID = []byte(m.BuildID)
		}
		return
	}
	// ".../snd-pcm.ko.xz" is "[snd_pcm]" to the kernel.
	if base, _, isFile := strings.Cut(path.Base(name), ".ko"); isFile {
		name = "[" + strings.ReplaceAll(base, "-", "_") + "]"
	}
	if r.paths += len(name); m.Start+m.Size > m.Start {
		k.modules.insert(kernelPID, region{start: m.Start, end: m.Start + m.Size, path: name})
	}
}

func (r *Recorded) kernelFrame(addr, at uint64) event.Frame {
	k := &r.kernel
	f, module := event.Frame{Addr: addr, Kind: event.KernelFrame, Object: kallsyms.ImageName}, ""
	if g := k.modules.byPID[kernelPID].find(at); g != nil {
		f.Object, module = g.path, g.path
	}
	if kept := r.kept.functions[kernelPID]; kept != nil && r.sources.Kallsyms == "" {
		// The maker of the recording has named all that can be, in the very boot.
		if function, _ := kept.find(at, &r.clock); function != nil {
			f.Symbol, f.Offset = function.name, addr-function.start
		}
		return f
	}
	if !k.read {
		k.read = true
		if reason := r.readKernel(); reason != "" {
			r.report(Problem{Path: kallsyms.ImageName, Reason: reason})
		}
	}
	// Modules move by themselves, so their names hold only within one boot.
	if s := k.symbols.Find(at + k.slide); s != nil && s.Module == module && (module == "" || k.slide == 0) {
		f.Symbol, f.Offset = s.Name, addr+k.slide-s.Start
		k.want(s.Name, s.Start-k.slide, at)
	}
	return f
}

func (k *recordedKernel) want(name string, start, at uint64) {
	if k.wanted == nil {
		return
	}
	if k.wanted[start] == nil {
		k.wanted[start] = &jitFunction{start: start, name: name}
	}
	k.wanted[start].size = max(k.wanted[start].size, at-start+1)
}

// sameKernel reports whether the recording is of the build that runs here.
func (r *Recorded) sameKernel() bool {
	if len(r.origin.KernelID) > 0 {
		return sameID(r.origin.KernelID, object.KernelBuildID())
	}
	if r.origin.OSRelease == "" {
		// A cut file has neither. The running kernel is accepted if it starts and ends at the same addresses.
		text, k := r.running(), &r.kernel
		return k.address != 0 && kallsyms.Address(text, k.anchor) == k.address && kallsyms.Address(text, "_etext") == k.end
	}
	var u unix.Utsname
	return unix.Uname(&u) == nil && r.origin.OSRelease == unix.ByteSliceToString(u.Release[:])
}

// readKernel returns why there are no symbols, or "".
func (r *Recorded) readKernel() (reason string) {
	if r.sources.Kallsyms != "" {
		if !r.kernel.adopt(kallsyms.Read(r.sources.Kallsyms)) {
			return "is not what --kallsyms describes, or that has no addresses"
		}
		return ""
	}
	same := r.sameKernel()
	if same && r.kernel.adopt(r.running()) || r.kernel.adopt(kallsyms.Read(r.cached(r.origin.KernelID, "kallsyms"))) {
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

// adopt takes the symbols of a list, if both the list and the recording have the anchor.
func (k *recordedKernel) adopt(text string) bool {
	address := kallsyms.Address(text, k.anchor)
	if address == 0 || k.address == 0 {
		return false
	}
	k.symbols, k.slide = kallsyms.Parse(text), address-k.address
	return true
}
