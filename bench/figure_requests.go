package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
)

var (
	requestDigest = sysreel.with("sysreel --digest=requests", "--digest=requests")

	wrkTotal    = regexp.MustCompile(`(\d+) requests in `)
	digestTotal = regexp.MustCompile(`(?m)^Requests: (\d+)$`)
)

// requestsFigure compares a digest of nginx's requests with a trace of all its calls.
func (b *bench) requestsFigure() error {
	const title = "nginx under wrk, with its requests digested"
	rivals := b.chosen(untraced, sysreel, requestDigest)
	all, err := b.inRounds(title, rivals, func(t *tool) (sample, error) { return b.serve(nginx, t) })
	if err != nil {
		return err
	}
	table := b.report.table(title, "Tool", "Requests a second", "Tool's CPU for a request, ns")
	for _, t := range rivals {
		cpu := ""
		if t != untraced {
			cpu = show("%.0f", all[t].median(func(one sample) float64 { return one.cpu / float64(one.served) }))
		}
		table.add(t.name, show("%.0f", all[t].median(rate))+all[t].voided(), cpu)
	}
	// The digest can have more, since wrk does not count the requests that are under way at its end.
	missing := 0
	for _, n := range all[requestDigest].values(func(one sample) float64 { return float64(one.served - one.found) }) {
		missing += max(0, int(n))
	}
	lead := b.ratio(all[requestDigest], all[sysreel], rate)
	v := atMost(1, lead)
	if missing > 0 || all[requestDigest].voided() != "" {
		v = missed
	}
	b.report.judge("nginx under wrk with --digest=requests, requests a second", "at least those under a full text trace, none missing",
		show("%.2f ×", lead)+fmt.Sprintf(", %d missing", missing)+all[requestDigest].voided(), v)
	return nil
}

// requestsIn returns the number of requests in a digest.
func requestsIn(file string) (int, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	m := digestTotal.FindSubmatch(text)
	if m == nil {
		return 0, fmt.Errorf("no digest of requests in %.200q", text)
	}
	return strconv.Atoi(string(m[1]))
}
