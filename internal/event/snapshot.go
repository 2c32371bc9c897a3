package event

// Snapshot is what a capture plan copied at one moment: pieces of the target's
// memory, found by address, and the names of descriptors, found by number. So
// a decoder reads it as it would read the process, knowing nothing of the plan.
type Snapshot struct {
	Regions []Region
	FDs     []FD
}

// Form says how a region was copied.
type Form uint8

// The forms.
const (
	Bytes   Form = iota
	String       // up to a NUL, which Data leaves out
	Strings      // Addr is a NULL-terminated array of strings; Data has them, each with its NUL
)

// Region is one piece of the target's memory.
type Region struct {
	Addr uint64
	Data []byte
	// Count is the true length of a Strings array, however few Data holds.
	Count uint32
	Form  Form
	// Cut says that a limit ended the copy. The last string of a cut Strings
	// region lacks its NUL if it is not whole.
	Cut bool
	// Fault says that unreadable memory ended the copy.
	Fault bool
	// Uncounted says that the array goes on, or may, past Count.
	Uncounted bool
}

// Region returns the region of that form that starts at addr, or nil if there is none: the
// plan did not ask for it, or the record was full. If there are several, it prefers the
// longest, and one without a fault.
func (s *Snapshot) Region(form Form, addr uint64) *Region {
	var best *Region
	for i := range s.Regions {
		r := &s.Regions[i]
		if r.Addr != addr || r.Form != form {
			continue
		}
		if best == nil || len(r.Data) > len(best.Data) || best.Fault && !r.Fault {
			best = r
		}
	}
	return best
}

// Reread reports whether memory that could not be read at the entry was read at the exit.
func (s *Snapshot) Reread() bool {
	for i := range s.Regions {
		if r := &s.Regions[i]; r.Fault && !s.Region(r.Form, r.Addr).Fault {
			return true
		}
	}
	return false
}

// FD returns the descriptor with that number, or nil if it was not open or
// not captured. AT_FDCWD gives the working directory.
func (s *Snapshot) FD(number int32) *FD {
	for i := range s.FDs {
		if s.FDs[i].Number == number {
			return &s.FDs[i]
		}
	}
	return nil
}

// Replaced reports whether the first descriptor is Replaced. No other is checked.
func (s *Snapshot) Replaced() bool { return len(s.FDs) > 0 && s.FDs[0].Replaced }

// SetReplaced marks the first descriptor as Replaced.
func (s *Snapshot) SetReplaced() {
	if len(s.FDs) > 0 {
		s.FDs[0].Replaced = true
	}
}

// FDKind says what a descriptor refers to.
type FDKind uint8

// The kinds.
const (
	File      FDKind = iota // Name is the path in the target's mount namespace
	Pipe                    // Inode
	Socket                  // Inode and Socket; Name is a unix socket's address, as bound
	Anonymous               // Name is such as "[eventfd]"
	Namespace               // Name is such as "net"; Inode
)

// FD is what a descriptor referred to at the moment of the snapshot.
type FD struct {
	Number  int32
	Kind    FDKind
	Deleted bool // the file has no name any more; Name is its last
	Cut     bool // the path is too long; Name is its end
	// Replaced says that another thread closed or replaced the descriptor during the
	// call, so that the kernel may have used another file. It is set when the call ends.
	Replaced bool
	Name     []byte
	Inode    uint64
	Socket   SocketInfo
}

// CarriesNetlink reports whether the descriptor is a socket whose data is netlink messages.
func (fd *FD) CarriesNetlink() bool {
	const familyNetlink, protocolUevent = 16, 15 // uevents are text
	return fd.Kind == Socket && fd.Socket.Family == familyNetlink && fd.Socket.Protocol != protocolUevent
}

// SocketInfo describes a socket. IPv4 addresses take the first four bytes.
type SocketInfo struct {
	Family, Type, Protocol uint16
	LocalPort, PeerPort    uint16 // 0 while unbound, unconnected
	Local, Peer            [16]byte
	PeerInode              uint64 // of a connected unix socket
}
