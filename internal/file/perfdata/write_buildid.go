package perfdata

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/cursor"
	"sysreel/internal/binary/object"
	"sysreel/internal/event"
	"sysreel/internal/host/mapfile"
	"sysreel/internal/host/opath"
)

// mappedFiles reads the build ids of mapped files while their processes still run,
// since that is the only way to a file in a container or to one that is deleted.
type mappedFiles struct {
	byPath map[string]*mappedFile
	// seen has the files that were looked at in this round.
	seen      map[fileID]bool
	roots     *mapfile.Roots
	onMapping func(*event.Mapping)
}

type fileID struct {
	path          string
	device, inode uint64
}

// mappedFile is what was mapped under one path. FeatureBuildID has only one id for a path.
type mappedFile struct {
	fileID
	version mapfile.Version // zero until the file has been found
	buildID []byte
	// ambiguous says that the path has stood for different code, or may have.
	ambiguous bool
}

func newMappedFiles() *mappedFiles {
	return &mappedFiles{byPath: map[string]*mappedFile{}, seen: map[fileID]bool{}, roots: mapfile.NewRoots(1)}
}

// note takes a PERF_RECORD_MMAP2.
func (fs *mappedFiles) note(record []byte) {
	c := cursor.At(record, RecordHeaderSize)
	m, code := parseMmap(&c, unix.PERF_RECORD_MMAP2, order.Uint16(record[4:]))
	mapping := event.Mapping{PID: m.PID, Start: m.Start, Size: m.Size, Device: m.Device, Inode: m.Inode, Generation: m.Generation, Path: m.Path}
	if code && fs.onMapping != nil {
		fs.onMapping(&mapping)
	}
	id := fileID{m.Path, m.Device, m.Inode}
	if !code || m.Inode == 0 || !strings.HasPrefix(m.Path, "/") || fs.seen[id] {
		return
	}
	f := fs.byPath[m.Path]
	if f == nil {
		f = &mappedFile{fileID: id}
		fs.byPath[m.Path] = f
	}
	root := fs.roots.Hold(m.PID)
	defer fs.roots.Release(root)
	handle, version := fs.roots.Find(&mapping, root)
	if handle == nil {
		f.ambiguous = f.ambiguous || id != f.fileID
		return
	}
	defer handle.Close()
	if fs.seen[id] = true; version == f.version {
		return
	}
	var buildID []byte
	if file, err := opath.Reopen(handle); err == nil {
		buildID = object.BuildID(file)
		file.Close()
	}
	if firstLook := f.version == (mapfile.Version{}) && id == f.fileID; !firstLook && !bytes.Equal(buildID, f.buildID) {
		f.ambiguous = true
	}
	f.version, f.buildID = version, buildID
}

// buildIDs returns FeatureBuildID.
func (fs *mappedFiles) buildIDs() []byte {
	b := packBuildID(nil, unix.PERF_RECORD_MISC_KERNEL, KernelName, object.KernelBuildID())
	for _, path := range slices.Sorted(maps.Keys(fs.byPath)) {
		if f := fs.byPath[path]; !f.ambiguous {
			b = packBuildID(b, unix.PERF_RECORD_MISC_USER, path, f.buildID)
		}
	}
	return b
}

func packBuildID(b []byte, mode uint16, name string, id []byte) []byte {
	var room [20]byte
	if len(id) == 0 {
		return b
	}
	const host = int32(-1)
	size := copy(room[:], id)
	body := packPadded(pack(nil, host, room, uint32(size)), name)
	return pack(b, uint32(0), mode|MiscBuildIDSize, uint16(RecordHeaderSize+len(body)), body)
}
