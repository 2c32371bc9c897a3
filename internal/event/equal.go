package event

import "bytes"

// Equal reports whether two snapshots hold the same, in the same order.
func (s *Snapshot) Equal(other *Snapshot) bool {
	if len(s.Regions) != len(other.Regions) || len(s.FDs) != len(other.FDs) {
		return false
	}
	for i := range s.Regions {
		if !s.Regions[i].equal(&other.Regions[i]) {
			return false
		}
	}
	for i := range s.FDs {
		if !s.FDs[i].Equal(&other.FDs[i]) {
			return false
		}
	}
	return true
}

func (r *Region) equal(other *Region) bool {
	return r.Addr == other.Addr && r.Count == other.Count && r.Form == other.Form &&
		r.Cut == other.Cut && r.Fault == other.Fault && r.Uncounted == other.Uncounted && bytes.Equal(r.Data, other.Data)
}

// Equal reports whether two descriptors are described alike.
func (fd *FD) Equal(other *FD) bool {
	return fd.Number == other.Number && fd.Kind == other.Kind && fd.Deleted == other.Deleted && fd.Cut == other.Cut &&
		fd.Replaced == other.Replaced && fd.Inode == other.Inode && bytes.Equal(fd.Name, other.Name) && (fd.Kind != Socket || fd.Socket == other.Socket)
}
