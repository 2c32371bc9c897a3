package test

import (
	"hash/crc32"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sysreel/test/internal/build"
)

// ofCompleteness matches the tests that the newest guest takes: those of loss and of hooks, and
// one of each kind of BPF program, for its verifier.
var ofCompleteness = regexp.MustCompile(`^Test(Preempted.*|Stress.*|.*Hooks.*|.*Loss.*|Strict|Backlog|BusyBystander.*|SeveralTracers|Doctor|` +
	`Arguments|DescriptorNames|Signals|Uring|SummaryModes|StackOfC|HitsShowValuesAmongSyscalls|HitsInTheKernel|KprobeEvents|` +
	`EverySyscallOfTheKernelIsKnown|AttachShowsEveryBlockedThread|PodsByName|RecordOfACommand|TimeAddsUp.*)$`)

// inShare reports whether a test falls to this machine. Emulation is too slow for each guest to
// run every test, so the two guests of Linux 6.1 halve them by their names.
func inShare(name string, needs []need) bool {
	name, _, _ = strings.Cut(name, "/")
	switch share := os.Getenv(build.ShareVar); {
	case share == "":
		return true
	case inNewest:
		return slices.Contains(needs, needNewest) || slices.Contains(needs, needPerf) || ofCompleteness.MatchString(name)
	default:
		return slices.Contains(needs, needAMD64) || slices.Contains(needs, needARM64) || strconv.Itoa(int(crc32.ChecksumIEEE([]byte(name))%2)) == share
	}
}
