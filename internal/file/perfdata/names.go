package perfdata

import (
	"fmt"
	"io"
	"math"
)

// namesMagic ends a file that keeps the names of its samples. Before it are their u64
// size, and before that the names. They follow all that the header refers to, so perf
// does not see them.
const (
	namesMagic       = "SRNAMES1"
	namesTrailerSize = 8 + len(namesMagic)
)

// AddNames appends to a finished file what its reader will find in Info.Names. After an
// error the file is as it was.
func (w *Writer) AddNames(names []byte) error {
	if len(names) > maxFeature {
		return fmt.Errorf("they take more than %d MiB", maxFeature>>20)
	}
	names = append(pack(names, uint64(len(names))), namesMagic...)
	if _, err := w.out.WriteAt(names, int64(w.size)); err != nil {
		_ = w.out.Truncate(int64(w.size)) // What is left does no harm.
		return err
	}
	w.size += uint64(len(names))
	return nil
}

// readNames returns the names at the end of a file, or nil.
func readNames(file io.ReaderAt, h *Header) []byte {
	s, seeks := file.(io.Seeker)
	if !seeks {
		return nil
	}
	size, err := s.Seek(0, io.SeekEnd)
	room := size - int64(namesTrailerSize) - int64(h.Data.Offset+h.Data.Size)
	if err != nil || room < 0 || size > math.MaxInt64/2 {
		return nil
	}
	end := uint64(size) - uint64(namesTrailerSize)
	trailer, err := readSection(file, Section{end, uint64(namesTrailerSize)})
	if err != nil || string(trailer[8:]) != namesMagic || order.Uint64(trailer) > uint64(room) {
		return nil
	}
	names, _ := readSection(file, Section{end - order.Uint64(trailer), order.Uint64(trailer)})
	return names
}
