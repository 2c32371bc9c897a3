package object

import (
	"bytes"
	"io"

	"github.com/mikelolasagasti/xz"
)

// MiniDebugInfo returns the ELF file in .gnu_debugdata, or nil. Fedora and RHEL keep
// there the symbols of the functions that .dynsym lacks.
func (m *File) MiniDebugInfo() []byte {
	const maxSize = 64 << 20
	compressed := m.contents(m.Section(".gnu_debugdata"))
	if compressed == nil {
		return nil
	}
	r, err := xz.NewReader(bytes.NewReader(compressed), maxSize)
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(r, maxSize))
	if err != nil {
		return nil
	}
	return data
}
