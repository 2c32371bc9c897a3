package samples

import (
	"bytes"
	"hash/maphash"

	"golang.org/x/sys/unix"

	"sysreel/internal/analysis/profile"
	"sysreel/internal/event"
)

// pathCache remembers what the addresses of samples came to in a profile. Most
// samples share their innermost address with one earlier sample and their callers
// with another, so most need no frame looked up.
type pathCache struct {
	profile   *profile.Profile
	maxFrames int
	seed      maphash.Seed
	leaves    [1 << leafBits]cachedLeaf
	chains    []cachedChain
	path      profile.Path
	code      []event.Frame
}

// A context is all that the meaning of an address depends on.
type context struct {
	epoch uint64
	pid   uint32
	mode  uint8
}

type cachedLeaf struct {
	context
	addr     uint64
	inKernel bool
	path     profile.Path
}

type cachedChain struct {
	context
	chain []byte
	path  profile.Path
}

const (
	leafBits       = 14
	cachedChains   = 1 << 15
	maxCachedChain = 1 << 11 // bytes
)

func newPathCache(p *profile.Profile, maxFrames int) *pathCache {
	c := &pathCache{profile: p, maxFrames: maxFrames, seed: maphash.MakeSeed()}
	if maxFrames > 1 {
		c.chains = make([]cachedChain, cachedChains)
	}
	return c
}

// of returns the path of a sample, valid until the next call.
func (c *pathCache) of(s *Resolved) profile.Path {
	// The innermost frame too may be a runtime's.
	if len(s.Runtime) > 0 {
		c.path = c.profile.AppendFrames(c.path[:0], s.Frames(c.maxFrames)...)
		return c.path
	}
	now := context{s.player.Symbols.Epoch(), s.PID, s.Mode}
	leaf := &c.leaves[(s.IP^uint64(s.PID)<<24)*0x9e3779b97f4a7c15>>(64-leafBits)]
	if leaf.addr != s.IP || leaf.context != now {
		c.code = s.appendCode(c.code[:0])
		code := c.code[:min(len(c.code), c.maxFrames)]
		// As in perf, a table of functions charges inlined code to the function that holds it.
		if c.profile.Granularity == profile.Functions {
			code = c.code[len(c.code)-1:]
		}
		*leaf = cachedLeaf{now, s.IP, code[0].InKernel(), c.profile.AppendFrames(leaf.path[:0], code...)}
	}
	if c.maxFrames == 1 || !s.Event.HasStacks() {
		return leaf.path
	}
	if c.path = append(c.path[:0], leaf.path...); !cacheable(s) {
		c.path = c.appendCallers(c.path, s, leaf.inKernel)
		return c.path
	}
	chain := s.Chain[16:]
	e := &c.chains[(maphash.Bytes(c.seed, chain)+uint64(s.PID))%cachedChains]
	if e.context != now || !bytes.Equal(e.chain, chain) {
		*e = cachedChain{now, append(e.chain[:0], chain...), c.appendCallers(e.path[:0], s, leaf.inKernel)}
	}
	c.path = append(c.path, e.path...)
	return c.path
}

// cacheable reports whether the chain has the whole stack, and starts with a marker
// and an address that stand for the leaf.
func cacheable(s *Resolved) bool {
	if s.Chain.Len() < 2 || len(s.Chain) > maxCachedChain || len(s.Registers) > 0 {
		return false
	}
	marker, first := int64(s.Chain.At(0)), int64(s.Chain.At(1))
	return s.Mode == unix.PERF_RECORD_MISC_KERNEL && marker == unix.PERF_CONTEXT_KERNEL && first < unix.PERF_CONTEXT_MAX && int64(s.IP) < 0 ||
		s.Mode == unix.PERF_RECORD_MISC_USER && marker == unix.PERF_CONTEXT_USER && first >= 0 && int64(s.IP) >= 0
}

func (c *pathCache) appendCallers(to profile.Path, s *Resolved, leafInKernel bool) profile.Path {
	// A chain can start elsewhere than the sample: with precise sampling, or if it leaves the kernel out.
	frames := s.Frames(c.maxFrames)
	if frames[0].InKernel() == leafInKernel {
		for len(frames) > 1 && frames[0].Inlined {
			frames = frames[1:]
		}
		frames = frames[1:]
	}
	return c.profile.AppendFrames(to, frames...)
}
