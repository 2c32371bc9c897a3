package test

import (
	"fmt"
	"testing"
)

func TestSummaryByCallSite(t *testing.T) {
	s := begin(t, needAnyKernel)
	check := func(tr *trace) {
		tr.has(1, "type=summary events=105 !call_sites_folded").has(3, "type=call_site").has(3, "type=call_site name=chdir calls=35 errors=35")
		if sum := tr.sum("type=call_site", "total_ns"); sum != tr.one("type=summary").number("syscalls.0.total_ns") {
			t.Errorf("the sites took %d ns: %s", sum, tr.one("type=summary").line)
		}
	}
	check(s.json("-c", "-k", "-e", "chdir", "filters", "counted").summed())
	s.text("record", "-k", "-e", "chdir", "filters", "counted").exits(0)
	check(s.json("-i", "trace.reel", "-c", "-k").summed())
	s.json("-i", "trace.reel", "-c").summed().has(0, "type=call_site")
	s.matches(s.text("-i", "trace.reel", "-c", "-k", "--max-summary=1").exits(0).stderr(),
		`^   chdir: count 35, 35 failed, total .*\n {7}\S+ \(.*/filters\)`, `other call sites, folded\): 70 events`)
}

func TestHistogramOfAReturnProbe(t *testing.T) {
	s := beginHits(t, needAnyKernel)
	s.text("record", "--probe", "parse%return", "./hits", "values").exits(0)
	lines := s.json("-i", "trace.reel").finish()
	hits := len(lines.all(parseReturn))
	row := fmt.Sprintf("type=summary returns.0.name=probe_hits:parse__return returns.0.calls=%d returns.0.timed=%[1]d", hits)
	s.json("-i", "trace.reel", "--histogram").summed().has(1, fmt.Sprint(row, " returns.0.total_ns=", lines.sum(parseReturn, "duration_ns")))
	s.json("-s", "--histogram", "--probe", "parse%return", "./hits", "values").summed().has(1, row)
	s.matches(s.text("-i", "trace.reel", "--histogram").exits(0).stderr(), `^   probe_hits:parse__return: p50 .*\n.*\|#`)
}
