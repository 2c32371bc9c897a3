package symbol

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"sysreel/internal/binary/object"
	"sysreel/internal/event"
)

// A jitFunction is a piece of generated code.
type jitFunction struct {
	start, size uint64
	// since is when it was put there, or 0 if that is not known.
	since uint64
	name  string
	// serial is its place in its table, and wanted says that it has named an address.
	serial int
	wanted bool
}

// A jitTable finds functions by address.
type jitTable struct {
	// buckets has the functions that overlap each range of addresses, in the order in which they came.
	buckets     map[uint64][]*jitFunction
	count, size int
}

// insert adds f, unless it is absurd, and adds its bytes to used.
func (t *jitTable) insert(f *jitFunction, used *int) bool {
	if f.size == 0 || f.size > maxJITSize || f.start+f.size < f.start {
		return false
	}
	if t.buckets == nil {
		t.buckets = map[uint64][]*jitFunction{}
	}
	bytes := 64 + len(f.name)
	for b := f.start >> bucketBits; b <= (f.start+f.size-1)>>bucketBits; b++ {
		t.buckets[b] = append(t.buckets[b], f)
		bytes += 64
	}
	f.serial = t.count
	t.count, t.size, *used = t.count+1, t.size+bytes, *used+bytes
	return true
}

func (t *jitTable) clear(used *int) {
	*used -= t.size
	*t = jitTable{}
}

// A jitClock is the time of the event whose addresses are named.
type jitClock struct {
	// now is 0 if the time is not known.
	now uint64
	// next is when an address that has been named goes to another function.
	next uint64
}

// Advance tells the time of CLOCK_MONOTONIC at which the next addresses were seen.
func (r *Resolver) Advance(now uint64) {
	if r.clock.now = now; now >= r.clock.next {
		r.clock.next = math.MaxUint64
		r.epoch++
	}
}

// find returns the function that was at an address, or nil. Without times it is the last that
// is listed, and doubt then says whether there was another.
func (t *jitTable) find(addr uint64, clock *jitClock) (last *jitFunction, doubt bool) {
	// A bucket grows without end if a compiler keeps reusing its addresses.
	const maxScanned = 1 << 14
	bucket := t.buckets[addr>>bucketBits]
	for _, f := range slices.Backward(bucket[max(len(bucket)-maxScanned, 0):]) {
		switch timed := f.since != 0 && clock.now != 0; {
		case addr-f.start >= f.size:
		case timed && f.since > clock.now:
			clock.next = min(clock.next, f.since)
		case timed && last == nil:
			return f, false
		case last == nil:
			last = f
		case f.name != last.name:
			return last, true
		}
	}
	return last, false
}

// describeJIT fills an entry for an address in anonymous memory.
func (r *Resolver) describeJIT(e *cacheEntry, s *space, m *perfMap) {
	r.refresh(m)
	e.site, e.perfMap = unknownSite, m
	f := &e.frame
	function := m.find(f.Addr-before(e.role), &r.clock)
	if function == nil {
		r.hint(s)
		return
	}
	f.Kind, f.Symbol, f.Offset, function.wanted = event.JITFrame, function.name, f.Addr-function.start, true
	if nameV8(f) && r.native != nil {
		if r.v8Site == nil {
			r.v8Site = &site{Site: object.Site{Rule: r.native.FrameRecord()}, arch: r.native}
		}
		e.site = r.v8Site
	}
}

// nameV8 reports whether a frame has a name of V8's, whose code keeps frame pointers. It
// makes a frame of JavaScript of one such as "JS:*handle /srv/app.js:12:18".
func nameV8(f *event.Frame) bool {
	kind, rest, _ := strings.Cut(f.Symbol, ":")
	switch kind {
	case "Builtin", "BytecodeHandler", "RegExp":
		return rest != ""
	case "JS", "LazyCompile", "Function", "InterpretedFunction", "Script", "Eval":
	default:
		return false
	}
	// The mark says which of V8's compilers made the code.
	if rest != "" && strings.IndexByte("~^+*", rest[0]) >= 0 {
		rest = strings.TrimPrefix(rest[1:], "'")
	}
	// Both a name, such as "get size", and a path can have spaces.
	gap := strings.LastIndexByte(rest, ' ')
	for _, start := range []string{" file://", " /"} {
		if i := strings.Index(rest, start); i >= 0 {
			gap = i
			break
		}
	}
	place, _, _ := cutNumber(rest[gap+1:])
	file, line, ok := cutNumber(place)
	if gap < 0 || !ok {
		return true
	}
	f.Language, f.Symbol, f.Offset, f.File, f.Line = event.JavaScript, rest[:gap], 0, strings.TrimPrefix(file, "file://"), line
	if f.Symbol == "" {
		f.Symbol = "(anonymous:" + strconv.Itoa(line) + ")"
	}
	return true
}

// cutNumber splits off a number that follows the last colon.
func cutNumber(s string) (rest string, n int, ok bool) {
	i := strings.LastIndexByte(s, ':')
	number, err := strconv.ParseUint(s[i+1:], 10, 31)
	if i < 0 || err != nil {
		return "", 0, false
	}
	return s[:i], int(number), true
}

// v8Interpreter runs each function of JavaScript that has no code of its own.
const v8Interpreter = "Builtins_InterpreterEntryTrampoline"

const jitHint = "a process runs generated code and lists it in no perf map or jitdump, so that code has no names; " +
	"for Node.js, run node --perf-basic-prof --interpreted-frames-native-stack; for .NET, set DOTNET_PerfMapEnabled=1"

// hint says, once, how to get names for a process that lists none of its generated code.
func (r *Resolver) hint(s *space) {
	if r.Note == nil || r.hinted || s.listsCode {
		return
	}
	for i := range s.regions {
		g := &s.regions[i]
		if g.perfMap != nil {
			r.refresh(g.perfMap)
		}
		// HotSpot's code is named from its own tables.
		if s.listsCode = g.perfMap != nil && g.perfMap.exists() || strings.HasSuffix(g.path, "/libjvm.so"); s.listsCode {
			return
		}
	}
	r.hinted = true
	r.Note(jitHint)
}
