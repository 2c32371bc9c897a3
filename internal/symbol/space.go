package symbol

import (
	"math/bits"
	"slices"
	"sort"
)

// maxRegions is about the kernel's own limit. No record reports munmap, so a space may outgrow it.
const maxRegions = 1 << 16

// A space is an address space. A forked process shares its parent's until either changes.
type space struct {
	regions []region // by address, disjoint
	users   int
	// execed says that the next code to be mapped is the program's own.
	execed bool
	// listsCode says that the process needs no hint on how to name its generated code.
	listsCode bool
}

// A region is what is left of a mapping.
type region struct {
	start, end uint64
	base       uint64 // the address of offset 0
	path       string
	inode      uint64
	time       uint64 // when it was mapped, or 0
	executable bool
	program    bool     // It is code of the process's executable.
	pin        *pin     // nil unless it is code in a live trace
	module     *module  // nil unless it is code from a file that may be read
	perfMap    *perfMap // nil unless it is code in anonymous memory
}

// index returns the position of the first region that ends above addr.
func (s *space) index(addr uint64) int {
	return sort.Search(len(s.regions), func(i int) bool { return s.regions[i].end > addr })
}

// find returns the region at addr, or nil. A nil space has none.
func (s *space) find(addr uint64) *region {
	if s == nil {
		return nil
	}
	if i := s.index(addr); i < len(s.regions) && s.regions[i].start <= addr {
		return &s.regions[i]
	}
	return nil
}

// strip removes arm64's pointer authentication code, which occupies the bits
// above the 39 to 52 that a kernel uses for addresses.
func (s *space) strip(addr uint64) uint64 {
	if s == nil || len(s.regions) == 0 {
		return addr
	}
	top := s.regions[len(s.regions)-1].end - 1
	return addr & (1<<max(bits.Len64(top), 39) - 1)
}

// codeOf returns the code that was loaded with a region of data, or nil.
func (s *space) codeOf(data *region) *region {
	const maxSegments = 4
	i := s.index(data.start)
	for j := max(i-maxSegments, 0); j < min(i+maxSegments, len(s.regions)); j++ {
		if r := &s.regions[j]; r.module != nil && r.inode == data.inode && r.path == data.path {
			return r
		}
	}
	return nil
}

// spaces holds the address spaces of processes, and counts their uses of pins and modules.
type spaces struct {
	byPID map[uint32]*space
	// unused is called for the last region that has a pin.
	unused func(*region)
	// regions counts those of all spaces.
	regions int
}

func (ss *spaces) retain(regions []region) {
	ss.regions += len(regions)
	for i := range regions {
		if p := regions[i].pin; p != nil {
			p.refs++
		}
	}
}

func (ss *spaces) release(regions []region) {
	ss.regions -= len(regions)
	for i := range regions {
		if p := regions[i].pin; p != nil {
			if p.refs--; p.refs == 0 {
				ss.unused(&regions[i])
			}
		}
	}
}

func (ss *spaces) fork(pid, parent uint32) {
	if pid == parent {
		return
	}
	ss.drop(pid)
	if s := ss.byPID[parent]; s != nil {
		s.users++
		ss.byPID[pid] = s
	}
}

func (ss *spaces) drop(pid uint32) {
	if s := ss.byPID[pid]; s != nil {
		delete(ss.byPID, pid)
		if s.users--; s.users == 0 {
			ss.release(s.regions)
		}
	}
}

// own returns a space that only pid uses.
func (ss *spaces) own(pid uint32) *space {
	shared := ss.byPID[pid]
	if shared != nil && shared.users == 1 {
		return shared
	}
	s := &space{users: 1}
	if shared != nil {
		shared.users--
		s.regions = slices.Clone(shared.regions)
		ss.retain(s.regions)
	}
	ss.byPID[pid] = s
	return s
}

// insert puts r over whatever was there.
func (ss *spaces) insert(pid uint32, r region) {
	s := ss.own(pid)
	if len(s.regions) >= maxRegions {
		ss.shrink(s)
	}
	first := s.index(r.start)
	last := first
	for last < len(s.regions) && s.regions[last].start < r.end {
		last++
	}
	pieces := make([]region, 0, 3)
	if first < last && s.regions[first].start < r.start {
		pieces = append(pieces, s.regions[first])
		pieces[0].end = r.start
	}
	pieces = append(pieces, r)
	if first < last && s.regions[last-1].end > r.end {
		pieces = append(pieces, s.regions[last-1])
		pieces[len(pieces)-1].start = r.end
	}
	ss.retain(pieces)
	ss.release(s.regions[first:last])
	s.regions = slices.Replace(s.regions, first, last, pieces...)
}

// shrink forgets all but the code of files, and that too if it is most of the space.
func (ss *spaces) shrink(s *space) {
	s.regions = slices.DeleteFunc(s.regions, func(g region) bool {
		if g.module == nil {
			ss.release([]region{g})
		}
		return g.module == nil
	})
	if len(s.regions) > maxRegions/2 {
		ss.release(s.regions)
		s.regions = nil
	}
}
