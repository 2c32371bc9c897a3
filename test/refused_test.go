package test

import (
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// refusedFamilies are the scenarios of refused.c that strace can judge.
var refusedFamilies = strings.Fields("files mounts memory process signals messages options")

// eachABI runs a subtest for each scenario of a program, as built for each of this machine's ABIs.
func eachABI(t *testing.T, program string, scenarios []string, run func(t *testing.T, argv ...string)) {
	suffixes := []string{""}
	if runtime.GOARCH == "amd64" {
		suffixes = append(suffixes, "-i386")
	}
	for _, scenario := range scenarios {
		for _, suffix := range suffixes {
			t.Run(scenario+suffix, func(t *testing.T) { run(t, program+suffix, scenario) })
		}
	}
}

func TestRefusedValuesAreShown(t *testing.T) {
	eachABI(t, "refused", append(slices.Clip(refusedFamilies), "beyond_strace"), func(t *testing.T, argv ...string) {
		begin(t, needAnyKernel).verify(argv...)
	})
}

// unlikeWhenRefused matches the lines of refused.c for which docs/decoding.md lists a difference.
var unlikeWhenRefused = regexp.MustCompile(`^(set_mempolicy|mbind|sched_setattr|perf_event_open|io_uring_setup|futex_waitv|quotactl|syslog)\(|` +
	`PR_GET_SPECULATION_CTRL|F_OFD_SETLK|MAP_SHARED_VALIDATE|SO_LINGER, 0x\w+, 2\)`)

func TestRefusedValuesAgainstStrace(t *testing.T) {
	eachABI(t, "refused", refusedFamilies, func(t *testing.T, argv ...string) {
		begin(t, needHost).compare(comparison{argv: argv, unlike: unlikeWhenRefused, short: true})
	})
}

func TestCallsOnlyAMultiplexerHas(t *testing.T) {
	s := begin(t, needAMD64, needAnyKernel)
	s.json("-e", "recv", "oracle_io-i386", "network").finish().has(1, "recv abi=i386").has(1, "type=syscall")
	s.must(os.Remove(s.path("file")))
	s.must(os.Remove(s.path("socket")))
	s.json("-e", "%network", "oracle_io-i386", "network").finish().has(1, "recv").has(1, "send")
}

func TestGroupsAgainstStrace(t *testing.T) {
	for _, expr := range []string{"%stat,%statfs", "%lstat,%fstatfs", "%fstat", "%%stat,%%statfs", "%pure,/^open", "trace=ipc,?nothing"} {
		t.Run(expr, func(t *testing.T) {
			s := begin(t, needHost)
			names := func(tracer ...string) (names []string) {
				s.command(append(tracer, "-e", expr, "-o", s.path("trace"), "--", "arguments", "every_number")...).exits(0)
				for _, m := range regexp.MustCompile(`(?m)^\d+ +(\w+)\(`).FindAllStringSubmatch(read(s.path("trace")), -1) {
					names = append(names, m[1])
				}
				slices.Sort(names)
				// strace shows every call that it does not know, whatever is selected.
				return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
					return strings.HasPrefix(name, "syscall_") || name == "open_tree_attr"
				})
			}
			want, got := names("/usr/bin/strace", "-f"), names("sysreel", "trace", "--format=strace")
			if len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("selects %v, and in strace %v", got, want)
			}
		})
	}
}
