package test

import (
	"regexp"
	"strings"
	"testing"
)

var (
	unfinishedText   = regexp.MustCompile(`^.*\( {9}\): (\S+ )(.*\)) +\.\.\.$`)
	continuedText    = regexp.MustCompile(`^(.*\): )(\S+ ) \.\.\. \[continued\]: [^(]*\(((?:\w+: )?)(.*)\) +(= .*)$`)
	unfinishedStrace = regexp.MustCompile(`^(\d+) +.* <unfinished \.\.\.>$`)
	resumedStrace    = regexp.MustCompile(`^(\d+) +<\.\.\. \w+ resumed>(.*)$`)
)

// rejoined makes one line of each call that a trace shows in two. On a busy
// machine any call can take long enough for that.
func rejoined(text string) string {
	var out []string
	pending := map[string]int{} // the index in out, by thread
	for _, line := range lines(text) {
		if m := unfinishedText.FindStringSubmatch(line); m != nil {
			pending[m[1]] = len(out)
		} else if m := unfinishedStrace.FindStringSubmatch(line); m != nil {
			pending[m[1]] = len(out)
		} else if m := resumedStrace.FindStringSubmatch(line); m != nil && len(out) > 0 {
			at := pending[m[1]]
			out[at] = strings.TrimSuffix(out[at], " <unfinished ...>") + m[2]
			continue
		} else if m := continuedText.FindStringSubmatch(line); m != nil && len(out) > 0 {
			if start := unfinishedText.FindStringSubmatch(out[pending[m[2]]]); start != nil {
				call := start[2]
				if written := m[3]; written != "" {
					call = regexp.MustCompile(written+`0x\w+`).ReplaceAllLiteralString(call, written+m[4])
				}
				out[pending[m[2]]] = m[1] + m[2] + call + " " + m[5]
				continue
			}
		}
		out = append(out, line)
	}
	return strings.Join(out, "\n") + "\n"
}

func TestRejoined(t *testing.T) {
	const split = ` 1.000 (         ): a/1 read(fd: 0, buf: 0x10, count: 1) ...
 2.000 ( 0.001 ms): b/2 getpid() = 2
 1.000 (200.000 ms): a/1  ... [continued]: read(buf: "x")   = 1
1  read(0,  <unfinished ...>
1  <... read resumed>"x", 1) = 1
`
	const want = ` 1.000 (200.000 ms): a/1 read(fd: 0, buf: "x", count: 1) = 1
 2.000 ( 0.001 ms): b/2 getpid() = 2
1  read(0, "x", 1) = 1
`
	if got := rejoined(split); got != want {
		t.Errorf("got:\n%s", got)
	}
}
