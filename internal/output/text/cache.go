package text

import "sysreel/internal/event"

// Busy programs repeat themselves: they wait on the same futex, poll the same
// descriptors, and fail with the same EAGAIN. The call cache keeps the text of
// such calls, from the name to the result, so that they are decoded only once.
const (
	cacheBits = 7

	// A call is cached only if it fits these.
	cachedRegions, cachedFDs = 4, 3
	cachedBytes              = 768 // of its snapshots and its text together
)

type callCache [1 << cacheBits]cachedCall

// cachedCall holds all that the text of a returned call depends on, and that text.
type cachedCall struct {
	key     callKey
	in, out event.Snapshot
	text    []byte // nil in an empty entry
	// misses counts the calls that have come to this entry since its last hit.
	misses uint

	// The slices above point into these, so that the cache never allocates.
	regions [cachedRegions]event.Region
	fds     [cachedFDs]event.FD
	bytes   [cachedBytes]byte
}

type callKey struct {
	args [len(event.Call{}.Args)]uint64
	ret  int64
	// call has the number, the ABI, the origin and whether it is an io_uring operation.
	call uint64
}

func identify(c *event.Call) uint64 {
	call := uint64(uint32(c.Nr))<<32 | uint64(c.ABI)<<16 | uint64(c.Origin)<<8
	if c.Uring {
		call |= 1
	}
	return call
}

// entry returns the only place where c can be.
func (cache *callCache) entry(c *event.Call) *cachedCall {
	const golden = 0x9e3779b97f4a7c15 // for Fibonacci hashing
	mixed := uint64(c.Nr)<<32 + c.Args[0]<<16 + c.Args[1] + c.Args[2]<<8 + uint64(c.Ret)<<24
	return &cache[mixed*golden>>(64-cacheBits)]
}

// holds reports whether e has the text of c, which has returned.
func (e *cachedCall) holds(c *event.Call) bool {
	if e.key.call != identify(c) || e.key.ret != c.Ret || e.key.args != c.Args ||
		e.text == nil || !e.in.Equal(&c.In) || !e.out.Equal(&c.Out) {
		return false
	}
	e.misses = 0
	return true
}

// offer may store the text of a call that e did not hold. The longer an entry
// goes without a hit, the rarer it takes a call, so that a program which never
// repeats itself pays little.
func (e *cachedCall) offer(c *event.Call, text []byte) {
	const rarest = 64
	if e.misses++; e.misses != 2 && e.misses != 8 && e.misses%rarest != 0 {
		return
	}
	regions, fds, room := e.regions[:0], e.fds[:0], e.bytes[:0]
	if len(c.In.Regions)+len(c.Out.Regions) > cap(regions) || len(c.In.FDs)+len(c.Out.FDs) > cap(fds) ||
		sizeOf(&c.In)+sizeOf(&c.Out)+len(text) > cap(room) {
		return
	}
	keep := func(b []byte) []byte {
		room = append(room, b...)
		return room[len(room)-len(b):]
	}
	regions, fds = append(append(regions, c.In.Regions...), c.Out.Regions...), append(append(fds, c.In.FDs...), c.Out.FDs...)
	for i := range regions {
		regions[i].Data = keep(regions[i].Data)
	}
	for i := range fds {
		fds[i].Name = keep(fds[i].Name)
	}
	e.key, e.text = callKey{c.Args, c.Ret, identify(c)}, keep(text)
	e.in = event.Snapshot{Regions: regions[:len(c.In.Regions)], FDs: fds[:len(c.In.FDs)]}
	e.out = event.Snapshot{Regions: regions[len(c.In.Regions):], FDs: fds[len(c.In.FDs):]}
}

func sizeOf(s *event.Snapshot) (n int) {
	for i := range s.Regions {
		n += len(s.Regions[i].Data)
	}
	for i := range s.FDs {
		n += len(s.FDs[i].Name)
	}
	return n
}
