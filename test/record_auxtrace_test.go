package test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sysreel/internal/file/perfdata"
	"sysreel/test/internal/build"
)

// unitSize is that of what the test PMU emits: the packets PSB, TSC, PSBEND and PTW, and padding.
const unitSize = 40

// auxStreams returns the bytes of each stream of a perf.data, and the number of their decoder.
func (s *scene) auxStreams() (streams map[uint32][]byte, decoder uint32) {
	s.Helper()
	le, file := binary.LittleEndian, []byte(read(s.path("perf.data")))
	var h perfdata.Header
	_, err := binary.Decode(file, le, &h)
	s.must(err)
	streams = map[uint32][]byte{}
	for records := file[h.Data.Offset:][:h.Data.Size]; len(records) > 0; {
		size := uint64(le.Uint16(records[6:]))
		switch le.Uint32(records) {
		case perfdata.RecordAuxtraceInfo:
			decoder = le.Uint32(records[8:])
		case perfdata.RecordAuxtrace:
			index, data := le.Uint32(records[32:]), records[size:][:le.Uint64(records[8:])]
			streams[index], size = append(streams[index], data...), size+uint64(len(data))
		}
		records = records[size:]
	}
	return streams, decoder
}

// units checks that the streams of perf.data hold whole units and nothing else, and returns the sorted numbers of each tag.
func (s *scene) units() map[uint32][]uint32 {
	s.Helper()
	numbers := map[uint32][]uint32{}
	streams, _ := s.auxStreams()
	for _, stream := range streams {
		for u := range slices.Chunk(stream, unitSize) {
			if len(u) != unitSize || string(u[:17]) != strings.Repeat("\x02\x82", 8)+"\x19" || string(u[24:28]) != "\x02\x23\x02\x32" || string(u[36:]) != "\x00\x00\x00\x00" {
				s.Fatalf("a stream has % x", u)
			}
			tag := binary.LittleEndian.Uint32(u[32:])
			numbers[tag] = append(numbers[tag], binary.LittleEndian.Uint32(u[28:]))
		}
	}
	for _, list := range numbers {
		slices.Sort(list)
	}
	return numbers
}

// hasUnits checks that the trace is exactly a count of units from 0 on for each tag.
func (s *scene) hasUnits(want map[uint32]int) {
	s.Helper()
	got := s.units()
	for tag, numbers := range got {
		if len(numbers) != want[tag] || int(numbers[len(numbers)-1]) != want[tag]-1 || len(slices.Compact(numbers)) != want[tag] {
			s.Errorf("tag %d has %d units, want 0 to %d", tag, len(numbers), want[tag]-1)
		}
	}
	if len(got) != len(want) {
		s.Errorf("the trace has %d tags, want %v", len(got), want)
	}
}

func (s *scene) guestPerf(args ...string) string {
	s.Helper()
	return s.command(append([]string{filepath.Join(build.PMUDir, "perf")}, args...)...).under(`exec "$@" </dev/null`).exits(0).stdout()
}

func TestHardwareTrace(t *testing.T) {
	if _, err := os.Stat(build.PMUDir); err != nil {
		t.Skip("needs the test PMU, which only the guest 6.1-amd64 has; runs under `make test-vm`")
	}
	if read("/sys/module/testpmu/initstate") == "" {
		begin(t, needGuest, needSolitude, needAMD64).command("insmod", filepath.Join(build.PMUDir, "testpmu.ko")).exits(0)
	}
	run := func(name string, test func(*scene)) {
		t.Run(name, func(t *testing.T) { test(begin(t, needGuest, needSolitude, needAMD64)) })
	}
	run("order", func(s *scene) {
		typ := strings.TrimSpace(read("/sys/bus/event_source/devices/intel_pt/type"))
		s.matches(s.command("traced", "orders", typ).exits(0).stdout(), "^enabled first: 0$", "^mapped first: 400$")
		s.record("--strict", "-a", "-e", "intel_pt//", "traced", "emit", "1", "10").exits(0)
		s.hasUnits(map[uint32]int{1: 10})
	})
	run("wraps", func(s *scene) {
		s.record("--strict", "-m", ",8K", "-e", "intel_pt//u", "traced", "emit", "7", "3000").exits(0).logs("120000 bytes kept, 0 filtered, 0 lost")
		s.hasUnits(map[uint32]int{7: 3000})
		s.command("sysreel", "report").exits(125).logs("not decoded: that is perf's job")
		s.record("-e", "intel_pt/mtc_period=2/", "true").exits(125).logs("this CPU takes 0, 3, 6, 9")
		s.text("-e", "intel_pt//", "true").exits(125).logs("only sysreel record")
	})
	run("as perf", traceIsPerfs)
	run("threads", func(s *scene) {
		// Without branches, perf decodes the trace without following the program's code.
		s.record("--strict", "-z", "-e", "intel_pt/branch=0,ptw/u", "traced", "family").exits(0)
		decoded := s.guestPerf("script", "--itrace=we", "-F", "comm,tid,synth")
		units := regexp.MustCompile(`traced +(\d+) .*payload: 0x([0-9a-f]+)[0-9a-f]{8}\b`).FindAllStringSubmatch(decoded, -1)
		for _, unit := range units {
			var tid, tag int
			if _, err := fmt.Sscanf(unit[1]+" "+unit[2], "%d %x", &tid, &tag); err != nil || tid != tag {
				s.Errorf("perf gives a unit to the wrong thread: %s", unit[0])
			}
		}
		if len(units) != 40 || len(lines(decoded)) != 40 {
			s.Errorf("want 40 units:\n%s", decoded)
		}
	})
	run("root", func(s *scene) {
		root, other := s.target("traced", "steps", "0", "1", "50"), s.target("traced", "steps", "1002", "2", "-50")
		sysreel := s.record("-e", "intel_pt//", "-u", "0").recording()
		root.step().says("done1")
		other.step().says("done1")
		s.command("traced", "emit", "3", "50").exits(0)
		sysreel.signal(syscall.SIGINT).exits(0)
		s.hasUnits(map[uint32]int{1: 50, 3: 50})
	})
	run("user", traceOfAUser)
	run("set-id", func(s *scene) {
		target := s.target("traced", "setid", "1002")
		sysreel := s.record("--strict", "-e", "intel_pt//", "-u", "1002").recording()
		sysreel.suspendedDuring(func() { target.step().exits(0) })
		sysreel.signal(syscall.SIGINT).exits(125).logs("run a set-id program")
		s.hasUnits(map[uint32]int{1: 5})
	})
	run("plain exec", func(s *scene) {
		s.record("--strict", "-e", "intel_pt//", "-a", "-u", "0", "sh", "-c", "traced emit 1 5; traced emit 2 5").exits(0)
		s.hasUnits(map[uint32]int{1: 5, 2: 5})
	})
	run("truncation", func(s *scene) {
		target := s.target("traced", "steps", "0", "1", "-1000", "10")
		sysreel := s.record("--strict", "-m", ",8K", "-e", "intel_pt//", "-p", target.id()).recording()
		sysreel.suspendedDuring(func() { target.step().says("done1") })
		// These units wait until sysreel has enabled the event again.
		target.step().says("done2")
		sysreel.signal(syscall.SIGINT).exits(125).logs("it has 1 gap of unknown size")
		const fit = 8192 / unitSize
		if got := s.units()[1]; len(got) != fit+10 || got[fit-1] != fit-1 || got[fit] != 1000 {
			s.Errorf("got the units %v", got)
		}
	})
	run("snapshots", func(s *scene) {
		target := s.target("traced", "steps", "0", "1", "10", "1000")
		sysreel := s.record("-Se4000", "-m", ",8K", "-e", "intel_pt//", "-p", target.id()).recording()
		target.step().says("done1")
		sysreel.signal(syscall.SIGUSR2).until("the snapshot", func() bool {
			return bytes.Count([]byte(read(s.path("perf.data"))), []byte("\x02\x23\x02\x32")) == 10
		})
		target.step().says("done2")
		sysreel.signal(syscall.SIGINT).exits(0)
		if got := s.units()[1]; len(got) != 110 || got[9] != 9 || got[10] != 910 || got[109] != 1009 {
			s.Errorf("got the units %v", got)
		}
	})
	run("bts", func(s *scene) {
		s.record("-e", "intel_bts//", "true").exits(125).logs("add --per-thread")
		s.record("--strict", "--per-thread", "-e", "intel_bts//u", "traced", "emit", "1", "30").exits(0)
		s.hasUnits(map[uint32]int{1: 30})
		s.matches(s.guestPerf("script", "-D"), `AUXTRACE_INFO type: 2$`, `AUXTRACE size: 0x4b0 .* cpu: -1$`, `Intel BTS data`)
	})
	run("spe", func(s *scene) {
		s.record("--strict", "-o", "-", "-e", "arm_spe//", "traced", "emit", "1", "30").under(`exec "$@" >perf.data`).exits(0)
		s.matches(s.command(filepath.Join(build.PMUDir, "perf"), "script", "-D", "-i", "-").under(`cat perf.data | "$@"`).exits(0).stdout(),
			`AUXTRACE_INFO type: 4$`, `ARM SPE data`)
	})
}

// traceIsPerfs compares what perf dumps of our file and of its own.
func traceIsPerfs(s *scene) {
	same := regexp.MustCompile(`(?m)^(?:  (?:PMU Type|Time \w+|Cap [\w ]+?|\w+ bit|Snapshot mode|Per-cpu maps|MTC freq bits|TSC:CTC \w+|Max non-turbo ratio|Filter string len\.) .*|\.\.\. (?:Time \w+|Cap Time \w+) .*)$|PTWRITE 0x\w+`)
	config := regexp.MustCompile(`name = intel_pt//u, .*(type = \d+).*(config = \w+).*(sample_freq \} = \d+).*(exclude_kernel = 1).*(aux_watermark = \d+)`)
	dump := func() []string {
		text := s.guestPerf("script", "-D", "--header")
		s.matches(text, "PERF_RECORD_TIME_CONV", "PERF_RECORD_ITRACE_START", "PERF_RECORD_SWITCH", `PERF_RECORD_AUX offset`, `PERF_RECORD_MMAP2 .*/traced$`, `Cap Time Zero +1$`)
		attr := config.FindStringSubmatch(text)
		if attr == nil || strings.Contains(text, "Bad packet") || strings.Count(text, "PTWRITE") != 50 {
			s.Fatalf("perf dumps:\n%.6000s", text)
		}
		return slices.Sorted(slices.Values(append(same.FindAllString(text, -1), attr[1:]...)))
	}
	line := []string{"-e", "intel_pt//u", "traced", "switched", "5", "50"}
	s.record(line...).exits(0)
	ours := dump()
	s.guestPerf(append([]string{"record", "-BN", "--no-bpf-event"}, line...)...)
	if theirs := dump(); !slices.Equal(ours, theirs) || len(ours) < 50+20 {
		s.Errorf("our file has\n%q\nand perf's\n%q", ours, theirs)
	}
}

func traceOfAUser(s *scene) {
	old := s.target("traced", "steps", "1002", "1", "50")
	// The command inherits the events, so the hardware traces root's part of it too.
	sysreel := s.record("-e", "intel_pt//", "-a", "-u", "1002", "sh", "-c", "traced users; traced emit 0 100; echo ready; read step").start()
	sysreel.says("ready")
	old.step().says("done1")
	// This one is root's at first, and has no events.
	late := s.target("traced", "steps", "1002", "2", "50")
	late.step().says("done1")
	sysreel.step().exits(0).logs("has changed its user")

	var kept, filtered, lost int
	_, counts, _ := strings.Cut(sysreel.stderr(), "hardware trace ")
	_, err := fmt.Sscanf(counts, "%d bytes kept, %d filtered, %d lost", &kept, &filtered, &lost)
	s.must(err)
	got := s.units()
	if emitted := 2 + 2*20 + 100 + 2*50; len(got[0]) > 0 || len(got[1]) != 50 || len(got[2]) != 50 ||
		kept != (100+len(got[1002]))*unitSize || kept+filtered+lost != emitted*unitSize || kept+lost < (100+21)*unitSize {
		s.Errorf("got %v, with the counts %s", got, counts)
	}
	if strings.Contains(read(s.path("perf.data")), "/tests\x00") {
		s.Error("the file names a program of root's")
	}
}
