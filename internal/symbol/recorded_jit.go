package symbol

import (
	"os"
	"path/filepath"
	"slices"

	"sysreel/internal/event"
	"sysreel/internal/host/mapfile"
	"sysreel/internal/host/procfs"
)

// perfMapOf returns the list of a process's generated code, which may be empty.
func (r *Recorded) perfMapOf(pid uint32) *perfMap {
	m := r.perfMaps[pid]
	if m == nil {
		m = r.findPerfMap(pid)
		if m.used, m.kept = &r.perfMapBytes, r.kept.functions[pid]; m.kept != nil {
			m.ambiguous = m.kept.ambiguous
		}
		r.perfMaps[pid] = m
	}
	return m
}

// findPerfMap returns a map without a name if the process's cannot be on this machine.
func (r *Recorded) findPerfMap(pid uint32) *perfMap {
	if k := r.sources.Keeper; k != nil && k.perfMaps[pid] != nil {
		return k.perfMaps[pid]
	}
	if !r.origin.Local && r.sources.Root == "" {
		return new(perfMap)
	}
	if r.mayStillRun() {
		switch p, running := procfs.Describe(int(pid)); {
		case !running:
		case !r.origin.Ended.IsZero() && startOf(p).After(r.origin.Ended):
			return new(perfMap) // The pid has gone to another process, and with it the name of the file.
		default:
			m := perfMapOf(p, r.root, &r.perfMapBytes)
			m.refresh()
			m.closeFiles()
			return m
		}
	}
	m := &perfMap{name: filepath.Join(r.sources.Root, perfMapPath(pid))}
	if r.sources.Keeper != nil {
		m.notBefore = r.sources.Keeper.created
	}
	return m
}

// readDump reads the jitdump that a mapping announces, if it is still there.
func (r *Recorded) readDump(m *event.Mapping) {
	if f := r.openDump(m); f != nil {
		defer f.Close()
		list := r.perfMapOf(m.PID)
		list.useDump(f)
		list.dump.read(list.used)
	}
}

func (r *Recorded) openDump(m *event.Mapping) *os.File {
	if r.sources.Root != "" {
		return openRegular(nil, filepath.Join(r.sources.Root, m.Path))
	} else if !r.origin.Local {
		return nil
	}
	candidates := slices.Collect(r.roots.Candidates(m, r.root))
	if kept := r.sources.Keeper.file(m); kept != nil {
		candidates = append(candidates, kept.candidate())
	}
	for _, c := range candidates {
		if f := openRegular(c.Root.Dir(), c.Path); f != nil {
			if v, _ := mapfile.VersionOf(f); mapfile.IsInode(f, v, m.Device, m.Inode, c.ViaProcess) && hasGeneration(f, m.Generation) {
				return f
			}
			f.Close()
		}
	}
	return nil
}
