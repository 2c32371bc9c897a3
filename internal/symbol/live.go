package symbol

import (
	"os"
	"runtime"

	"sysreel/internal/event"
	"sysreel/internal/host/mapfile"
)

// maxIdle bounds the modules that are kept although nothing maps them.
const maxIdle = 1024

// Live is the event.Resolver of a live trace. It reads the files that Files has pinned,
// and the symbols of the running kernel.
type Live struct {
	*Resolver
	files     *Files
	byVersion map[mapfile.Version]*module
	idle      []*module  // oldest first
	vdsos     [2]*module // for 64 and 32 bits
	kernel    runningKernel
}

// NewLive returns a resolver that knows no mappings yet.
func NewLive(f *Files) *Live {
	l := &Live{files: f, byVersion: map[mapfile.Version]*module{}}
	l.Resolver = newResolver(l, runtime.GOARCH)
	return l
}

func (l *Live) attach(g *region, m *event.Mapping) {
	g.pin = l.files.claim(m)
	switch {
	case isVDSO(m):
		g.module = l.vdso(is32Bit(m))
	case g.pin == nil:
	case g.pin.file != nil:
		g.module = l.moduleOf(g.pin.file.version)
	case g.pin.perfMap != nil:
		g.perfMap = g.pin.perfMap.perfMap
	}
}

func (l *Live) moduleOf(v mapfile.Version) *module {
	m := l.byVersion[v]
	if m == nil {
		m = &module{version: v}
		l.byVersion[v] = m
	} else if m.pins == 0 {
		l.idle = remove(l.idle, m)
	}
	m.pins++
	return m
}

// detach keeps an idle module for a while, as its program may well run again.
func (l *Live) detach(g *region) {
	l.files.release(g.pin)
	m := g.module
	if m == nil {
		return
	}
	if m.pins--; m.pins > 0 {
		return
	}
	if l.idle = append(l.idle, m); len(l.idle) > maxIdle {
		oldest := l.idle[0]
		l.idle = remove(l.idle, oldest)
		l.modules.unload(oldest)
		delete(l.byVersion, oldest.version)
	}
}

func (l *Live) open(g *region) *os.File { return l.files.open(g.pin) }

// verify has nothing to check: Files does that when it pins a file.
func (*Live) verify(*region, *event.Frame) bool { return true }

// vdso returns the module of a vDSO, or nil.
func (l *Live) vdso(compat bool) *module {
	slot, read := &l.vdsos[0], readOwnVDSO
	if compat {
		slot, read = &l.vdsos[1], l.files.compatVDSO
	}
	if *slot == nil {
		if image := read(); image != nil {
			*slot = &module{path: vdsoName, image: image}
		}
	}
	return *slot
}
