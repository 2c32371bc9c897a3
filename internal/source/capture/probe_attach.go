package capture

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"unsafe"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"sysreel/internal/host/opath"
	"sysreel/internal/host/procfs"
)

// probedFile is held open so that its name stays good whatever becomes of the
// path. It is mapped because only in a mapping does the kernel look at an
// instruction: one that it cannot probe is then refused, not silently passed over.
type probedFile struct {
	file    *os.File
	info    os.FileInfo
	mapping []byte
	own     *procfs.Mapping // the line for mapping, once it is needed
	*link.Executable
}

func openProbedFile(path string) (_ *probedFile, err error) {
	f := &probedFile{}
	if f.file, err = opath.Open(nil, path); err != nil {
		return nil, err
	}
	f.info, err = f.file.Stat()
	if err == nil {
		f.mapping, err = unix.Mmap(int(f.file.Fd()), 0, int(f.info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	}
	if err == nil {
		// A child of ours must not start with the traps.
		err = unix.Madvise(f.mapping, unix.MADV_DONTFORK)
	}
	if err == nil {
		f.Executable, err = link.OpenExecutable(fmt.Sprintf("/proc/self/fd/%d", f.file.Fd()))
	}
	if err != nil {
		f.close()
		return nil, fmt.Errorf("map %s: %w", path, err)
	}
	return f, nil
}

// holds reports whether this is the file in which a trap's place was found, with the same contents.
func (f *probedFile) holds(t *trap) bool {
	return t.File == nil || os.SameFile(t.File, f.info) && t.File.Size() == f.info.Size() && t.File.ModTime().Equal(f.info.ModTime())
}

func (f *probedFile) close() {
	_ = unix.Munmap(f.mapping)
	_ = f.file.Close()
}

// writableCopies counts the writable mappings that a process has of an offset in
// the file. The kernel raises a semaphore in the first, even if that is the wrong one.
func (f *probedFile) writableCopies(pid int, offset uint64) (n int) {
	// On some file systems a mapping has another device and inode than stat gives, so ours is the model.
	if f.own == nil {
		all, start := procfs.Mappings(procfs.Self), uint64(uintptr(unsafe.Pointer(&f.mapping[0])))
		f.own = &procfs.Mapping{}
		if i := slices.IndexFunc(all, func(m procfs.Mapping) bool { return m.Start == start }); i >= 0 {
			f.own = &all[i]
		}
	}
	for _, m := range procfs.Mappings(pid) {
		if m.Device == f.own.Device && m.Inode == f.own.Inode && m.Writable && offset-m.Offset < m.End-m.Start {
			n++
		}
	}
	return n
}

// A batch identifies the traps that one multi-uprobe can set together.
type batch struct {
	path                string // "" for the kernel
	returns, perProcess bool
	// shadowed is the offset of a semaphore if the traps must wait until the file is loaded, or else 0.
	shadowed uint64
}

func (t *trap) batch() batch {
	b := batch{path: t.Path, returns: t.returns, perProcess: t.PerProcess}
	if t.PerProcess && t.SemaphoreShadowed {
		b.shadowed = t.Semaphore
	}
	return b
}

// program returns the name of the BPF program for a trap.
func (p *prober) program(t *trap) string {
	switch {
	case t.Path == "":
		return probeProgAtKprobe
	case p.kernel.MultiUprobes() && (!t.PerProcess || multiUprobesByProcess()):
		return atUprobes
	}
	return probeProgAtUprobe
}

// An audience says whom a trap is for. The zero value is everyone.
type audience struct {
	// trapped is the process that gets the trap, or 0 for all that map the file.
	trapped int
	// shown is the process whose hits count, or 0 for any target.
	shown uint32
}

// nobody is a value of audience.shown that no process has.
const nobody = math.MaxUint32

func only(pid int) audience { return audience{pid, uint32(pid)} }

// set sets the traps of a batch.
// It calls refused for each trap that the kernel will not take, and goes on if that returns nil.
func (p *prober) set(traps []*trap, to audience, refused func(*trap, error) error) (links []link.Link, err error) {
	if len(traps) == 1 || len(traps) > 1 && p.program(traps[0]) == atUprobes {
		l, err := p.link(traps, to)
		switch {
		case err == nil:
			return []link.Link{l}, nil
		case len(traps) == 1 || !isRefusal(err):
			return nil, refused(traps[0], err)
		}
	}
	for part := range slices.Chunk(traps, max(len(traps)/2, 1)) {
		more, err := p.set(part, to, refused)
		if links = append(links, more...); err != nil {
			return links, err
		}
	}
	return links, nil
}

func (p *prober) link(traps []*trap, to audience) (link.Link, error) {
	t, name := traps[0], p.program(traps[0])
	program := p.session.programs[name]
	cookie := func(t *trap) uint64 { return uint64(to.shown)<<32 | uint64(t.index) }
	switch file := p.files[t.Path]; name {
	case probeProgAtKprobe:
		attach, symbol := link.Kprobe, t.Symbol[strings.IndexByte(t.Symbol, ':')+1:]
		if t.returns {
			attach = link.Kretprobe
		}
		if err := needPMU("kprobe", "CONFIG_KPROBE_EVENTS"); err != nil {
			return nil, err
		}
		return attach(symbol, program, &link.KprobeOptions{Offset: t.offset, Cookie: cookie(t)})
	case probeProgAtUprobe:
		attach := file.Uprobe
		if t.returns {
			attach = file.Uretprobe
		}
		if err := needPMU("uprobe", "CONFIG_UPROBE_EVENTS"); err != nil {
			return nil, err
		}
		return attach("", program, &link.UprobeOptions{Address: t.offset, RefCtrOffset: t.Semaphore, PID: to.trapped, Cookie: cookie(t)})
	default:
		attach, o := file.UprobeMulti, link.UprobeMultiOptions{PID: uint32(to.trapped)}
		if t.returns {
			attach = file.UretprobeMulti
		}
		for _, t := range traps {
			o.Addresses, o.RefCtrOffsets = append(o.Addresses, t.offset), append(o.RefCtrOffsets, t.Semaphore)
			o.Cookies = append(o.Cookies, cookie(t))
		}
		return attach(nil, program, &o)
	}
}

// needPMU keeps the library from falling back on tracefs, where a probe would outlast a kill -9.
func needPMU(name, option string) error {
	if _, err := os.Stat("/sys/bus/event_source/devices/" + name); err != nil {
		return fmt.Errorf("this kernel has no %ss: use one built with %s", name, option)
	}
	return nil
}

const errNotSupported = unix.Errno(524) // ENOTSUPP, which should not leave the kernel

// isRefusal reports whether an error concerns only the probed instruction, so that other traps may still work.
func isRefusal(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	return slices.Contains([]unix.Errno{errNotSupported, unix.EOPNOTSUPP, unix.ENOEXEC, unix.EILSEQ, unix.EINVAL, unix.EBUSY}, errno) ||
		errors.Is(err, os.ErrNotExist)
}

func explainTrap(t *trap, err error) error {
	errno, _ := errors.AsType[unix.Errno](err)
	switch {
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("probe %s: %w: this kind of probe needs root or CAP_SYS_ADMIN; see sysreel doctor", t, cmp.Or(errno, unix.EPERM))
	case errno == unix.EMFILE:
		return fmt.Errorf("probe %s: %w: on this kernel each takes two descriptors; probe less or raise ulimit -Hn", t, errno)
	case !isRefusal(err):
		return fmt.Errorf("probe %s: %w", t, err)
	case t.Path == "":
		return fmt.Errorf("probe %s: the kernel does not let that place be probed", t)
	case errno == unix.EINVAL:
		return fmt.Errorf("probe %s: the kernel refuses it; another tracer may have it with a different semaphore", t)
	}
	return fmt.Errorf("probe %s: the kernel cannot probe the instruction there; try a later one, as with +OFFSET", t)
}

// closeAll overlaps the grace periods that the kernel waits out for each link.
func closeAll(links []link.Link) {
	var group errgroup.Group
	group.SetLimit(64)
	for _, l := range links {
		group.Go(l.Close)
	}
	_ = group.Wait()
}
