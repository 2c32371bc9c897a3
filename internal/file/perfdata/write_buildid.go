package perfdata

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/binary/object"
	"sysreel/internal/host/opath"
)

// mappedFiles has, by path, the inode of each file whose code was mapped, or 0
// if there were several.
type mappedFiles map[string]uint64

// note takes a PERF_RECORD_MMAP2.
func (m mappedFiles) note(record []byte) {
	const inodeAt, pathAt = 48, 72
	if len(record) <= pathAt || order.Uint16(record[4:])&unix.PERF_RECORD_MISC_MMAP_DATA != 0 {
		return
	}
	path, _, _ := bytes.Cut(record[pathAt:], []byte{0})
	inode := order.Uint64(record[inodeAt:])
	if known, seen := m[string(path)]; !seen {
		m[string(path)] = inode
	} else if known != inode {
		m[string(path)] = 0
	}
}

// buildIDs returns FeatureBuildID, for the kernel and for the files that are
// still the ones that were mapped.
func (m mappedFiles) buildIDs() []byte {
	b := packBuildID(nil, unix.PERF_RECORD_MISC_KERNEL, KernelName, object.KernelBuildID())
	for _, path := range slices.Sorted(maps.Keys(m)) {
		if strings.HasPrefix(path, "/") && m[path] != 0 {
			b = packBuildID(b, unix.PERF_RECORD_MISC_USER, path, buildIDOfFile(path, m[path]))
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

func buildIDOfFile(path string, inode uint64) []byte {
	f, err := opath.Open(nil, path)
	if err != nil {
		return nil
	}
	defer f.Close()
	var st unix.Stat_t
	if unix.Fstat(int(f.Fd()), &st) != nil || st.Ino != inode {
		return nil
	}
	return object.BuildID(f)
}
