package test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A transcript is a trace in strace's format, thread by thread, with the calls
// that another thread's line had split joined again.
type transcript struct {
	ids   []string // in the order of first appearance
	lines map[string][]string
}

var (
	threadLine = regexp.MustCompile(`^(\d+) +(?:<\.\.\. \w+ resumed>)?(.*)$`)
	// The padding before a result follows the width of the ids and of a split.
	resultPadding = regexp.MustCompile(`\) +(= [^"]*)$`)
	// That of the first execve is in the tracer's memory.
	environment = regexp.MustCompile(`0x[0-9a-f]+( /\* \d+ vars)`)
	number      = regexp.MustCompile(`\b\d+\b`)
)

func (s *scene) transcribe(trace string) transcript {
	s.Helper()
	t := transcript{lines: map[string][]string{}}
	heads := map[string]string{}
	for _, line := range lines(trace) {
		m := threadLine.FindStringSubmatch(line)
		if m == nil {
			s.Fatalf("line of no thread: %s", line)
		}
		id, text := m[1], heads[m[1]]+m[2]
		if len(t.ids) == 0 {
			text = environment.ReplaceAllString(text, "ADDRESS$1")
		}
		if !slices.Contains(t.ids, id) {
			t.ids = append(t.ids, id)
		}
		delete(heads, id)
		if head, split := strings.CutSuffix(text, " <unfinished ...>"); split {
			heads[id] = head
		} else {
			t.lines[id] = append(t.lines[id], resultPadding.ReplaceAllString(text, ") $1"))
		}
	}
	if len(t.ids) == 0 || len(heads) > 0 {
		s.Fatalf("%d threads, with calls never resumed: %q", len(t.ids), heads)
	}
	return t
}

// varying has the values that differ between two runs under the same tracer.
var varying = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`\b(pipe|socket):\[\d+\]`), "$1:[INODE]"},
	{regexp.MustCompile(`^(getrandom\(")(?:\\x[0-9a-f]{2})+`), "${1}RANDOM"},
	{regexp.MustCompile(`^((?:clock_gettime|gettimeofday)\(.*tv_sec=)\d+(, tv_.sec=)\d+`), "${1}TIME${2}TIME"},
	{regexp.MustCompile(`\b((?:sem|shm|msg)_.time=)[1-9]\d*`), "${1}TIME"},
	{regexp.MustCompile(`\b(uptime|freeram|sharedram|bufferram|freeswap|procs)=\d+|\b(loads)=\[[\d, ]+\]`), "$1$2=LOAD"},
	{regexp.MustCompile(`^(getsockname\(.*sin_port=htons\()\d{5}`), "${1}EPHEMERAL"},
	{regexp.MustCompile(`\b(si_[us]time=)\d+(?: /\* [\d.]+ s \*/)?`), "${1}TIME"},
}

// normalized returns each thread's lines, but for those that timed matches. The
// ids of all the runs become the ranks of their threads, so that a number which
// only happens to equal one is treated alike in each.
func (t transcript) normalized(timed *regexp.Regexp, runs []transcript) (threads [][]string) {
	rank := func(n string) string {
		for _, run := range runs {
			if i := slices.Index(run.ids, n); i >= 0 {
				return "THREAD" + strconv.Itoa(i)
			}
		}
		return n
	}
	for _, id := range t.ids {
		var kept []string
		for _, line := range t.lines[id] {
			if timed != nil && timed.MatchString(line) {
				continue
			}
			for _, v := range varying {
				line = v.pattern.ReplaceAllString(line, v.with)
			}
			kept = append(kept, number.ReplaceAllStringFunc(line, rank))
		}
		threads = append(threads, kept)
	}
	return threads
}
