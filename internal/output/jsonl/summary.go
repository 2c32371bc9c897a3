package jsonl

import (
	"fmt"

	"sysreel/internal/event"
	"sysreel/internal/output"
)

// Period writes an object for the period, and has its number added to those of its tables.
func (s *sink) Period(p *event.Period) {
	s.periodKey = fmt.Sprintf(`,"period":%d`, p.Number)
	s.endRow(fmt.Appendf(s.begin(`{"type":"period"`, p.Start), `,"duration_ns":%d,"lossy":%t`, p.End-p.Start, p.Lossy))
}

// endRow ends an object that belongs to a table.
func (s *sink) endRow(b []byte) { s.end(append(b, s.periodKey...)) }

// Summary writes an object for each group, so that no line grows with the
// number of threads.
func (s *sink) Summary(summary *event.Summary) {
	for i := range summary.Groups {
		g := &summary.Groups[i]
		b := appendWord(append(s.out.Bytes(), `{"type":"summary","mode":`...), event.GroupingNames[summary.Grouping])
		b = fmt.Appendf(appendSubject(b, summary.Grouping, g), `,"events":%d`, g.Events)
		b = appendUnlessZero(b, `,"major_faults":`, g.MajorFaults)
		b = appendUnlessZero(b, `,"minor_faults":`, g.MinorFaults)
		if summary.Runtimes {
			b = fmt.Appendf(b, `,"cpu_ns":%d`, g.Runtime)
		}
		b = appendEach(b, `,"syscalls":[`, g.Rows, appendRow, ']')
		b = appendUnlessZero(b, `,"omitted":`, uint64(g.Omitted))
		if len(g.Hits) > 0 {
			b = appendEach(b, `,"hits":{`, g.Hits, func(b []byte, h *event.Hits) []byte {
				return fmt.Appendf(escaper.Quote(b, []byte(h.Name)), ":%d", h.Count)
			}, '}')
		}
		if len(g.Returns) > 0 {
			b = appendEach(b, `,"returns":[`, g.Returns, appendRow, ']')
		}
		s.endRow(appendUnlessZero(appendPartial(b, g.Partial), `,"call_sites_folded":`, g.FoldedSiteEvents))
		for i := range g.Sites {
			site := &g.Sites[i]
			b = appendSubject(append(s.out.Bytes(), `{"type":"call_site"`...), summary.Grouping, g)
			b = appendStack(appendRowKeys(append(b, ','), &site.Row), &site.Stack)
			s.endRow(appendPartial(b, site.Partial))
		}
	}
}

func appendPartial(b []byte, partial bool) []byte {
	if partial {
		return append(b, `,"partial":true`...)
	}
	return b
}

func appendSubject(b []byte, by event.Grouping, g *event.Group) []byte {
	if g.Folded {
		return append(b, `,"folded":true`...)
	}
	switch by {
	case event.ByThread:
		b = appendComm(fmt.Appendf(b, `,"pid":%d,"tid":%d`, g.PID, g.TID), g.Name())
	case event.ByProcess:
		b = appendComm(fmt.Appendf(b, `,"pid":%d`, g.PID), g.Name())
	case event.ByCgroup:
		if b = appendUnlessZero(b, `,"cgroup_id":`, g.Cgroup); g.CgroupPath != "" {
			b = appendString(append(b, `,"cgroup":`...), g.CgroupPath)
		}
	}
	return appendWorkload(b, g.Workload, true)
}

func appendRow(b []byte, r *event.Row) []byte { return append(appendRowKeys(append(b, '{'), r), '}') }

func appendRowKeys(b []byte, r *event.Row) []byte {
	b = escaper.Quote(append(b, `"name":`...), []byte(r.Name))
	if r.Uring {
		b = append(b, `,"io_uring":true`...)
	}
	if r.ABI != "" {
		b = appendWord(append(b, `,"abi":`...), r.ABI)
	}
	b = fmt.Appendf(b, `,"calls":%d,"errors":%d`, r.Calls, r.Errors)
	if len(r.Errnos) > 0 {
		b = appendEach(b, `,"errnos":{`, r.Errnos, func(b []byte, e *event.ErrnoCount) []byte {
			return fmt.Appendf(b, `"%s":%d`, output.ErrnoName(e.Errno), e.Count)
		}, '}')
	}
	b = fmt.Appendf(b, `,"timed":%d,"total_ns":%d`, r.Timed, r.Total)
	if r.Timed > 0 {
		b = fmt.Appendf(b, `,"min_ns":%d,"avg_ns":%d,"max_ns":%d,"stderr_percent":%.2f`, r.Min, r.Mean(), r.Max, r.Spread)
	}
	if len(r.Bins) > 0 {
		b = appendPercentile(appendPercentile(b, "p50", r.P50), "p99", r.P99)
		b = appendEach(b, `,"histogram":[`, r.Bins, func(b []byte, bin *event.Bin) []byte {
			return fmt.Appendf(b, `{"min_ns":%d,"max_ns":%d,"count":%d}`, bin.Low, bin.High, bin.Count)
		}, ']')
	}
	return b
}

func appendPercentile(b []byte, name string, p event.Percentile) []byte {
	return fmt.Appendf(b, `,"%[1]s_ns":%[2]d,"%[1]s_bounds_ns":[%[3]d,%[4]d]`, name, p.Estimate(), p.Low, p.High)
}

// appendEach appends the members of an array or an object.
func appendEach[T any](b []byte, opening string, items []T, appendItem func([]byte, *T) []byte, closing byte) []byte {
	b = append(b, opening...)
	for i := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendItem(b, &items[i])
	}
	return append(b, closing)
}
