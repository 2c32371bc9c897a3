package test

import (
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"sysreel/internal/file/perfdata"
)

func TestRecordOffCPU(t *testing.T) {
	for _, method := range []string{"fp", "dwarf"} {
		t.Run(method, func(t *testing.T) {
			s := begin(t, needHost)
			began := time.Now()
			events := s.record("--off-cpu", "--call-graph", method, "-e", "cpu-clock", "waits", "profile").exits(0).recorded().Events
			if len(events) != 2 || events[1].Name != "offcpu-time" || !events[1].Nanoseconds() {
				t.Fatalf("got %+v", events)
			}
			// Both threads sleep in the C library's syscall, for 30 ms or more.
			long := 0
			for _, m := range regexp.MustCompile(`(\d+) +offcpu-time: *\n\s+\w+ syscall\+`).FindAllStringSubmatch(s.perfReads("script"), -1) {
				if ns, _ := strconv.Atoi(m[1]); ns >= leastWait && time.Duration(ns) < time.Since(began) {
					long++
				}
			}
			if long < 2 {
				t.Errorf("perf shows %d long sleeps", long)
			}
			s.matches(s.perfReads("report", "--stdio"), `of event 'offcpu-time'`)
			if method == "dwarf" {
				s.matches(s.reported("report --event offcpu-time --format=folded -o -"), `;get_cached;syscall \d{8,}$`)
			}
		})
	}
}

func TestRecordOffCPUCountsASleepThatGoesOn(t *testing.T) {
	s := begin(t, needNewest)
	pool := s.target("waits", "pool")
	sysreel := s.record("--off-cpu", "-e", "major-faults", "-p", pool.id()).recording()
	pool.step().says("served")
	pool.reaches(asleep)
	events := sysreel.signal(syscall.SIGINT).exits(0).recorded().Events
	if offCPU := events[1]; offCPU.Samples == 0 || sysreel.tally() != (perfdata.Tally{Kept: events[0].Samples + offCPU.Samples}) {
		t.Errorf("got %+v", offCPU)
	}
}
