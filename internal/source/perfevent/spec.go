package perfevent

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// Unwinding is a way to find the user part of a stack.
type Unwinding uint8

// The methods.
const (
	NoStacks      Unwinding = iota
	FramePointers           // the kernel follows them
	DWARF                   // the kernel copies the registers and the top of the stack
)

// Stacks says what stack a sample has.
type Stacks struct {
	Unwinding Unwinding
	Frames    int // at most; 0 is for kernel.perf_event_max_stack
	Bytes     int // to copy for DWARF; 0 is for 8 KiB
}

const (
	defaultStackBytes = 8192
	maxStackBytes     = 65528
	defaultFrequency  = 4000
)

// Spec describes one source of samples.
type Spec struct {
	// Event is the name of a counter or a tracepoint. Parse leaves a glob in it.
	Event string
	// Format is a tracepoint's format file, and Config the id in it.
	Format string
	Type   uint32
	Config uint64
	Filter string
	Stacks Stacks
	// Optional says that a glob chose it, so that the kernel may refuse it.
	Optional bool

	label             string
	kind              event.SourceKind
	limit             int
	config1, config2  uint64
	period, frequency uint64
	bits              uint64 // of the modifiers
	offCPU            bool
	noInherit         bool

	read, mostPrecise bool   // the modifiers S and P
	cpus              string // the list of those that have its PMU, or "" for all
	auxPMU            pmu    // or "" if it has samples
	// members is the size of the group that it leads. member says that it is in one that it does not lead.
	members int
	member  bool
}

// Faults describes the major or the minor page faults.
func Faults(kind event.SourceKind, stacks Stacks) Spec {
	s := Spec{Event: "majfault", Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ, Stacks: stacks, kind: kind}
	if kind == event.MinorFault {
		s.Event, s.Config = "minfault", unix.PERF_COUNT_SW_PAGE_FAULTS_MIN
	}
	return s
}

// Parse reads an event as perf takes it: NAME, NAME:MODIFIERS or
// NAME/TERMS/MODIFIERS. A name that is neither a counter's nor a PMU's is taken
// for a tracepoint's. The terms override stacks.
func Parse(text string, stacks Stacks) (Spec, error) {
	s := Spec{Type: unix.PERF_TYPE_TRACEPOINT, Stacks: stacks}
	name, rest, hasTerms := strings.Cut(text, "/")
	terms, modifiers, closed := strings.Cut(rest, "/")
	if hasTerms && !closed {
		return s, fmt.Errorf("event %q: its terms lack their closing /", text)
	}
	parts, named := strings.Split(name, ":"), 2
	if c, ok := counterNamed(parts[0]); ok {
		s.Type, s.Config, s.kind, named = c.typ, c.config, event.Counter, 1
	}
	named = min(named, len(parts))
	s.Event = strings.Join(parts[:named], ":")

	err := s.modify(strings.Join(parts[named:], "") + strings.TrimPrefix(modifiers, ":"))
	if err == nil {
		err = s.setTerms(terms, hasTerms)
	}
	if err != nil {
		return s, fmt.Errorf("event %q: %w", text, err)
	}
	return s, nil
}

// setTerms also finds the PMU that s may name, which takes its own terms first.
func (s *Spec) setTerms(text string, given bool) (err error) {
	var terms []string
	for term := range strings.SplitSeq(text, ",") {
		if term = strings.TrimSpace(term); term != "" {
			terms = append(terms, term)
		}
	}
	var p pmu
	if s.Tracepoint() && !strings.Contains(s.Event, ":") {
		if p, err = pmuNamed(s.Event); err != nil {
			return err
		}
	}
	if p != "" && auxKindOf(p.name()) != 0 {
		s.auxPMU, terms, given = p, append(p.auxDefaults(), terms...), true
	}
	if p != "" && given {
		s.Event, s.kind, s.cpus = s.Event+"/"+text+"/", event.Counter, p.cpus()
		if terms, err = p.configure(s, terms); err != nil {
			return err
		}
	}
	for _, term := range terms {
		if err := s.setTerm(term); errors.Is(err, errUnknownTerm) && p != "" {
			return fmt.Errorf("%w, or one of the PMU's: %s", err, p.offers())
		} else if errors.Is(err, errUnknownTerm) && s.Tracepoint() && !strings.Contains(s.Event, ":") {
			return fmt.Errorf("%w; and %s has no PMU %q", err, pmuRoot, s.Event)
		} else if err != nil {
			return err
		}
	}
	if s.auxKind() == intelPT {
		return p.checkSettings(s.Config)
	}
	return nil
}

var errUnknownTerm = errors.New("unknown term")

func (s *Spec) modify(modifiers string) error {
	const all = unix.PerfBitExcludeUser | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv
	var wanted uint64
	for _, m := range modifiers {
		switch m {
		case 'u':
			wanted |= unix.PerfBitExcludeUser
		case 'k':
			wanted |= unix.PerfBitExcludeKernel
		case 'h':
			wanted |= unix.PerfBitExcludeHv
		case 'p':
		case 'P':
			s.mostPrecise = true
		case 'S':
			s.read = true
		case 'D':
			s.bits |= unix.PerfBitPinned
		case 'I':
			s.bits |= unix.PerfBitExcludeIdle
		case 'G':
			s.bits |= unix.PerfBitExcludeHost
		case 'H':
			s.bits |= unix.PerfBitExcludeGuest
		default:
			return fmt.Errorf("unknown modifier %q: want u, k, h, p, P, S, D, I, G or H", m)
		}
	}
	if wanted != 0 {
		s.bits |= all &^ wanted
	}
	if both := uint64(unix.PerfBitExcludeHost | unix.PerfBitExcludeGuest); s.bits&both == both {
		s.bits &^= both
	}
	s.bits |= uint64(min(strings.Count(modifiers, "p"), 3)) * unix.PerfBitPreciseIPBit1
	return nil
}

func (s *Spec) setTerm(term string) (err error) {
	key, text, _ := strings.Cut(term, "=")
	number := func(least, most uint64) uint64 {
		n, bad := strconv.ParseUint(text, 0, 64)
		if bad != nil || n < least || n > most {
			err = fmt.Errorf("%s: want a number from %d to %d", term, least, most)
		}
		return n
	}
	switch key {
	case "nr":
		s.limit = int(number(1, 1<<31-1))
	case "period":
		s.period, s.frequency = number(1, 1<<63-1), 0
	case "freq":
		s.period, s.frequency = 0, number(1, 1<<31-1)
	case "max-stack":
		if s.Stacks.Frames = int(number(0, 1<<16-1)); s.Stacks.Frames == 0 {
			s.Stacks.Unwinding = NoStacks
		} else {
			s.Stacks.Unwinding = cmp.Or(s.Stacks.Unwinding, FramePointers)
		}
	case "stack-size":
		s.Stacks.Bytes = int(number(8, maxStackBytes))
	case "call-graph":
		var known bool
		if s.Stacks.Unwinding, known = map[string]Unwinding{"no": NoStacks, "fp": FramePointers, "dwarf": DWARF}[text]; !known {
			return fmt.Errorf("%s: want fp, dwarf or no", term)
		}
	case "name":
		if s.label = strings.Trim(text, "'"); s.label == "" {
			return errors.New("name= is empty")
		}
	case "inherit", "no-inherit":
		s.noInherit = (key == "no-inherit") != (text == "0")
	case "time", "no-overwrite": // so it always is
	case "overwrite":
		return errors.New("overwrite would drop samples without counting them; record --overwrite counts them, and holds for all events")
	default:
		return fmt.Errorf("%w %q: want nr, max-stack, call-graph, stack-size, name, period, freq, time, inherit or no-inherit", errUnknownTerm, key)
	}
	return err
}

// Tracepoint reports whether s is a tracepoint.
func (s *Spec) Tracepoint() bool { return s.kind == event.Tracepoint }

// Addresses reports whether its samples hold addresses to be named.
func (s *Spec) Addresses() bool { return !s.Tracepoint() || s.Stacks.Unwinding != NoStacks }

// Limited reports whether s has an nr= term.
func (s *Spec) Limited() bool { return s.limit > 0 }

// Of the software events, two are clocks, and the others count occurrences.
func (s *Spec) clock() bool {
	return s.Type == unix.PERF_TYPE_SOFTWARE && s.Config <= unix.PERF_COUNT_SW_TASK_CLOCK
}

func (s *Spec) softwareCounter() bool { return s.Type == unix.PERF_TYPE_SOFTWARE && !s.clock() }

func (s *Spec) fault() bool { return s.kind == event.MajorFault || s.kind == event.MinorFault }

func (s *Spec) source() event.Source {
	source := event.Source{Name: cmp.Or(s.label, s.Event), Kind: s.kind, Format: s.Format, Limit: s.limit}
	if s.Stacks.Unwinding != NoStacks {
		source.MaxFrames = cmp.Or(s.Stacks.Frames, maxStack())
	}
	return source
}

func maxStack() int { return min(setting("max_stack", 127), 1<<16-1) }

// identity is the fields that every sample has, and that end every other record.
const identity = unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_STREAM_ID

func (s *Spec) attr() unix.PerfEventAttr {
	a := unix.PerfEventAttr{Type: s.Type, Config: s.Config, Ext1: s.config1, Ext2: s.config2, Bits: s.bits | unix.PerfBitSampleIDAll, Sample_type: identity}
	switch {
	case s.Tracepoint():
		a.Sample_type |= unix.PERF_SAMPLE_RAW
	case s.fault():
		a.Sample_type |= unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_ADDR
	default:
		a.Sample_type |= unix.PERF_SAMPLE_IP
	}

	occurs := s.Tracepoint() || s.softwareCounter()
	switch {
	case s.period > 1, s.period == 1 && !occurs:
		a.Sample = s.period
	case s.frequency != 0 || !occurs:
		a.Sample = cmp.Or(s.frequency, min(defaultFrequency, MaxFrequency()))
		a.Bits |= unix.PerfBitFreq
	default:
		// Asked for the period, the kernel takes one sample for each hit. Else
		// sched_stat_runtime, which counts nanoseconds, gives one for each of those.
		a.Sample = 1
		a.Sample_type |= unix.PERF_SAMPLE_PERIOD
	}

	if s.Stacks.Unwinding == NoStacks {
		return a
	}
	a.Sample_type |= unix.PERF_SAMPLE_CALLCHAIN | unix.PERF_SAMPLE_REGS_USER
	a.Sample_regs_user = userRegisters
	// One more frame than is shown tells whether the stack goes on.
	a.Sample_max_stack = uint16(min(s.source().MaxFrames+1, maxStack()))
	if s.Stacks.Unwinding == DWARF {
		a.Bits |= unix.PerfBitExcludeCallchainUser
		a.Sample_type |= unix.PERF_SAMPLE_STACK_USER
		a.Sample_stack_user = uint32(min((cmp.Or(s.Stacks.Bytes, defaultStackBytes)+7)&^7, maxStackBytes))
	}
	return a
}
