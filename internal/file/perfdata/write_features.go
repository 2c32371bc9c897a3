package perfdata

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/host/monotonic"
)

// About is what a file says of a recording besides its events and the machine.
type About struct {
	Command []string
	// BuildIDs asks for those of the kernel and of the files that were mapped.
	BuildIDs bool
	// OnMapping, unless it is nil, is told of each mapping of code, if BuildIDs is set.
	OnMapping func(*event.Mapping)
	// Compression is a level of zstd, from 1 to MaxCompression, or 0 for none.
	Compression int
	// AUX says that there is a hardware trace.
	AUX bool
	// PossibleCPUs is one more than the highest number that a CPU can have.
	PossibleCPUs int
	// These files of tracefs are needed if there is a tracepoint.
	HeaderPage, HeaderEvent, PrintkFormats string
}

const (
	// attrSize is the size of Linux 6.1's perf_event_attr. perf refuses a larger one than it knows.
	attrSize = unix.PERF_ATTR_SIZE_VER7
	// tallySize is the size of an entry after countsMagic.
	tallySize = 24
)

func packAttr(b []byte, attr unix.PerfEventAttr) []byte {
	attr.Size = attrSize
	return pack(b, &attr)[:len(b)+attrSize]
}

// packPadded appends text, a NUL, and padding.
func packPadded(b []byte, text string) []byte {
	return append(append(b, text...), make([]byte, stringAlign-len(text)%stringAlign)...)
}

func packString(b []byte, text string) []byte {
	padded := packPadded(nil, text)
	return pack(b, uint32(len(padded)), padded)
}

func eventDesc(sources []Source) []byte {
	b := pack(nil, uint32(len(sources)), uint32(attrSize))
	for _, s := range sources {
		b = pack(packAttr(b, s.Attr), uint32(len(s.IDs)))
		b = pack(packString(b, s.Name), s.IDs)
	}
	return b
}

// features returns the features that are known from the start.
func (a *About) features(sources []Source) map[Feature][]byte {
	var u unix.Utsname
	_ = unix.Uname(&u) // It fails only for a bad pointer.

	command := pack(nil, uint32(len(a.Command)))
	for _, arg := range a.Command {
		command = packString(command, arg)
	}
	all := map[Feature][]byte{
		FeatureHostname:  packString(nil, unix.ByteSliceToString(u.Nodename[:])),
		FeatureOSRelease: packString(nil, unix.ByteSliceToString(u.Release[:])),
		FeatureArch:      packString(nil, unix.ByteSliceToString(u.Machine[:])),
		FeatureVersion:   packString(nil, "sysreel"),
		FeatureNrCPUs:    pack(nil, uint32(a.PossibleCPUs), uint32(runtime.NumCPU())),
		FeatureCmdline:   command,
	}
	if attr := &sources[0].Attr; attr.Bits&unix.PerfBitUseClockID != 0 {
		all[FeatureClockID], all[FeatureClockData] = clockFeatures(attr.Clockid)
	}
	if groups := groupDesc(sources); groups != nil {
		all[FeatureGroupDesc] = groups
	}
	if slices.ContainsFunc(sources, func(s Source) bool {
		return s.Attr.Branch_sample_type != 0 && s.Attr.Branch_sample_type&unix.PERF_SAMPLE_BRANCH_CALL_STACK == 0
	}) {
		all[FeatureBranchStack] = nil
	}
	if a.Compression > 0 {
		all[FeatureCompressed] = compressedFeature(a.Compression, 0)
	}
	if a.AUX {
		// With an empty index, which a killed writer leaves, perf looks through the records.
		all[FeatureAuxtrace], all[FeatureCPUID] = pack(nil, uint64(0)), packString(nil, cpuID())
	}
	if slices.ContainsFunc(sources, func(s Source) bool { return s.Tracepoint != "" }) {
		all[FeatureTracingData] = a.tracingData(sources)
	}
	if a.BuildIDs {
		all[FeatureBuildID] = newMappedFiles().buildIDs()
	}
	return all
}

func clockFeatures(clock int32) (id, data []byte) {
	// These fail only for a bad clock, which the kernel has refused by now.
	var resolution, own unix.Timespec
	_ = unix.ClockGetres(clock, &resolution)
	_ = unix.ClockGettime(clock, &own)
	now := uint64(own.Nano())
	if clock == unix.CLOCK_MONOTONIC {
		now = monotonic.Now()
	}
	return pack(nil, resolution.Nano()), pack(nil, uint32(1), clock, time.Now().UnixNano(), now)
}

// groupDesc returns nil if there is no group.
func groupDesc(sources []Source) []byte {
	var groups []byte
	var count uint32
	for i, s := range sources {
		if s.Members > 1 {
			groups, count = pack(packString(groups, "{anon_group}"), uint32(i), uint32(s.Members)), count+1
		}
	}
	if count == 0 {
		return nil
	}
	return pack(nil, count, groups)
}

func (a *About) tracingData(sources []Source) []byte {
	systems := map[string][]string{}
	for _, s := range sources {
		if system, _, ok := strings.Cut(s.Tracepoint, ":"); ok && !slices.Contains(systems[system], s.Format) {
			systems[system] = append(systems[system], s.Format)
		}
	}
	const littleEndian, longSize, ftraceFormats, kallsymsSize, commsSize = uint8(0), uint8(8), uint32(0), uint32(0), uint64(0)
	b := pack([]byte(tracingMagic+"0.6\x00"), littleEndian, longSize, uint32(os.Getpagesize()))
	b = pack(b, []byte("header_page\x00"), uint64(len(a.HeaderPage)), []byte(a.HeaderPage))
	b = pack(b, []byte("header_event\x00"), uint64(len(a.HeaderEvent)), []byte(a.HeaderEvent))
	b = pack(b, ftraceFormats, uint32(len(systems)))
	for _, system := range slices.Sorted(maps.Keys(systems)) {
		b = pack(b, []byte(system+"\x00"), uint32(len(systems[system])))
		for _, format := range systems[system] {
			b = pack(b, uint64(len(format)), []byte(format))
		}
	}
	return pack(b, kallsymsSize, uint32(len(a.PrintkFormats)), []byte(a.PrintkFormats), commsSize)
}
