package test

import "testing"

func TestMaxEventsWaitsForTheLastResult(t *testing.T) {
	s := begin(t, needAnyKernel)
	// The sleep is long enough to count as blocked.
	args := []string{"--max-events", "1", "-e", "clock_nanosleep", "sleep", "0.25"}
	s.json(args...).finish().has(1, "clock_nanosleep ret=0").has(0, "type=unfinished")
	s.matches(s.text(args...).exits(0).stderr(), `\A.*clock_nanosleep\(.* = 0\n\z`)
}

func TestPathFilterKeepsWhatItCannotTell(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.json("-e", "pwrite64", "--path", "watched/*", "digests", "deep").finish().has(1, "pwrite64").notes("cannot tell")
	s.dir = s.TempDir()
	s.json("-e", "pwrite64", "--path", "watched/*.c", "digests", "deep").finish().has(0, "pwrite64").has(0, "type=note")
}
