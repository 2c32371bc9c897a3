package object

import (
	"debug/elf"
	"io"
	"iter"
	"os"

	"sysreel/internal/binary/cursor"
)

// Notes yields the bodies of the ELF notes in data that have an owner and a type.
func Notes(data []byte, owner string, typ uint64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for c := (cursor.Cursor{Data: data}); c.More(); {
			nameSize, size, kind := c.Uint(4), c.Uint(4), c.Uint(4)
			name, body := c.Bytes((nameSize+3)&^3), c.Bytes(size)
			if !c.Bad && kind == typ && string(name[:nameSize]) == owner+"\x00" && !yield(body) {
				return
			}
			c.Bytes(-size & 3)
		}
	}
}

// BuildID returns the GNU build id of a file, or nil.
func BuildID(r io.ReaderAt) (id []byte) {
	// debug/elf does not promise to withstand hostile files.
	defer func() { _ = recover() }()
	if m, err := OpenFile(r); err == nil {
		id = m.BuildID()
	}
	return id
}

// BuildID returns the GNU build id, or nil.
func (m *File) BuildID() []byte {
	const maxNotes = 4096
	for _, s := range m.Sections {
		if s.Type != elf.SHT_NOTE || s.Size > maxNotes {
			continue
		}
		if id := buildIDIn(m.contents(s)); id != nil {
			return id
		}
	}
	return nil
}

// KernelBuildID returns the build id of the running kernel, or nil.
func KernelBuildID() []byte {
	notes, _ := os.ReadFile("/sys/kernel/notes")
	return buildIDIn(notes)
}

func buildIDIn(notes []byte) []byte {
	const noteBuildID = 3
	for id := range Notes(notes, "GNU", noteBuildID) {
		if len(id) > 0 {
			return id
		}
	}
	return nil
}
