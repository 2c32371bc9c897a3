// Package perfdata reads and writes perf.data, the file format of perf record.
//
// A file is a [Header], the attributes of its events, a section of records,
// and then the optional sections that are called features. Records of a type
// below 64 are the kernel's, as perf_event_open(2) describes them; their
// constants are in package unix.
package perfdata

import "encoding/binary"

// order is the byte order of files. A file has that of the machine that wrote
// it, and every machine that sysreel runs on is little-endian.
var order = binary.LittleEndian

// Magic opens every file: "PERFILE2".
const Magic uint64 = 0x32454c4946524550

// Sizes in bytes of the fixed parts of a file.
const (
	HeaderSize       = 104
	SectionSize      = 16
	RecordHeaderSize = 8 // u32 type, u16 misc, u16 size
	// pipeHeaderSize is the Header.Size of a file that was written to a pipe.
	// Records follow at once, and some of them carry attributes and features.
	pipeHeaderSize = 16
	// stringAlign is what the strings of features are padded to. Such a string
	// is a u32 length, padding included, and text that a NUL ends.
	stringAlign = 64
)

// A Section is a range of a file's bytes.
type Section struct {
	Offset, Size uint64
}

// Header is the start of a file, in the layout of encoding/binary.
type Header struct {
	Magic uint64
	Size  uint64 // HeaderSize
	// AttrSize is the size of an entry of Attrs: a perf_event_attr, and then
	// the Section that holds the u64 ids of that event.
	AttrSize uint64
	Attrs    Section
	// Data holds the records. Its size is zero until the writer has finished.
	// A Section for each feature follows it directly, in ascending order.
	Data       Section
	EventTypes Section // unused
	Features   FeatureSet
}

// A Feature is a kind of optional section.
type Feature uint8

// The features that sysreel reads or writes.
const (
	// FeatureTracingData holds the formats of tracepoints, after tracingMagic.
	FeatureTracingData Feature = 1
	// FeatureBuildID is a list of records: a record header whose misc has the
	// CPU mode and MiscBuildIDSize, an s32 pid (-1), 20 bytes of id, its u8
	// length, 3 bytes of padding, and a file name padded to stringAlign.
	FeatureBuildID   Feature = 2
	FeatureHostname  Feature = 3  // a string
	FeatureOSRelease Feature = 4  // a string
	FeatureVersion   Feature = 5  // a string
	FeatureArch      Feature = 6  // a string, as uname -m prints it
	FeatureNrCPUs    Feature = 7  // u32 available, u32 online
	FeatureCPUID     Feature = 9  // a string
	FeatureCmdline   Feature = 11 // a u32 count of strings
	// FeatureEventDesc is a u32 count of events and the u32 size of an
	// attribute; then, for each, its attribute, a u32 count of ids, its name
	// as a string, and the u64 ids.
	FeatureEventDesc   Feature = 12
	FeatureBranchStack Feature = 15 // empty; perf report then shows branches
	// FeatureGroupDesc is a u32 count of groups, each with its name as a string, and
	// the u32 index of its leader and number of its events.
	FeatureGroupDesc Feature = 17
	// FeatureAuxtrace is a u64 count of Sections, one for each RecordAuxtrace without its data.
	FeatureAuxtrace   Feature = 18
	FeatureSampleTime Feature = 21 // u64 times of the first and the last sample
	FeatureClockID    Feature = 23 // u64 resolution in nanoseconds
	FeatureDirFormat  Feature = 24 // the records are in other files of a directory
	// FeatureCompressed has five u32: a version (0), the method (1 for zstd), its level, the
	// ratio, and the most that one RecordCompressed holds.
	FeatureCompressed Feature = 27
	// FeatureClockData is a u32 version (1), a u32 clock id, and one moment in
	// u64 nanoseconds: by the wall clock, then by the clock of the samples.
	FeatureClockData Feature = 29
)

// A FeatureSet has a bit for each [Feature].
type FeatureSet [4]uint64

// Has reports whether f is in the set.
func (s *FeatureSet) Has(f Feature) bool { return s[f/64]&(1<<(f%64)) != 0 }

// Add puts f in the set.
func (s *FeatureSet) Add(f Feature) { s[f/64] |= 1 << (f % 64) }

// The types of record that perf adds to the kernel's. They carry no sample id.
const (
	RecordAttr        = 64
	RecordTracingData = 66
	RecordBuildID     = 67
	// RecordFinishedRound ends a pass over all rings. No record after it is
	// older than the newest one before the previous RecordFinishedRound.
	RecordFinishedRound = 68
	RecordAuxtraceInfo  = 70
	RecordAuxtrace      = 71
	RecordEventUpdate   = 78
	RecordTimeConv      = 79
	RecordFeature       = 80
	RecordCompressed    = 81
	RecordCompressed2   = 83
)

// Bits of a record's misc field that perf adds to the kernel's.
const (
	// MiscLostSamplesBPF marks a PERF_RECORD_LOST_SAMPLES that counts samples
	// which a filter dropped. Without it, the record repeats for one event what
	// the PERF_RECORD_LOST of its rings have told.
	MiscLostSamplesBPF = 1 << 15
	// MiscBuildIDSize says that an entry of FeatureBuildID has a length.
	MiscBuildIDSize = 1 << 15
)

// sysreel marks a gap in the changes to threads and mappings with PERF_RECORD_LOST
// records that count nothing and have these ids, which no event has.
const (
	mappingsLostID     = 0x54534f4c5350414d // "MAPSLOST"
	mappingsRestoredID = 0x4b4341425350414d // "MAPSBACK"
)

const (
	// KernelName is the kernel's file name in FeatureBuildID. In its
	// PERF_RECORD_MMAP, whose pid is -1, the name of a symbol such as _text
	// follows, and the offset is that symbol's address.
	KernelName = "[kernel.kallsyms]"
	// countsMagic follows the times of FeatureSampleTime in sysreel's files, where
	// perf does not look; a feature that it does not know would crash perf inject.
	// Then come a u32 count of events and the u32 size of an entry, which may grow,
	// and for each event the u64 numbers of samples that were kept, filtered and lost.
	countsMagic = "SYSREEL1"
	// tracingMagic opens FeatureTracingData.
	tracingMagic = "\x17\x08\x44tracing"
)
