package output

import (
	"fmt"
	"strconv"

	"sysreel/internal/event"
)

func (w tableWriter) requests(t *event.RequestGroups) {
	total, width := t.Other.Calls, len("PEER")
	for i := range t.Rows {
		total, width = total+t.Rows[i].Calls, max(width, min(len([]rune(RequestPeer(&t.Rows[i]))), widestPeer))
	}
	row := "%8v %7v %9s %9s %9s %9s  %-5s %-" + strconv.Itoa(width) + "s  %s"
	if w.line("\nRequests: %d", total); total > 0 {
		w.line("\n"+row, "COUNT", "ERRORS", "P50", "P99", "MAX", "TOTAL", "PROTO", "PEER", "OPERATION")
	}
	group := func(g *event.RequestGroup, peer, operation string) {
		time := func(ns uint64) string {
			if g.Timed == 0 {
				return "-"
			}
			return Span(ns)
		}
		if g.Timed < g.Calls {
			operation += aside(fmt.Sprintf("%d not seen to end", g.Calls-g.Timed))
		}
		if g.Partial {
			operation += aside(PartialRow)
		}
		w.line(row, g.Calls, g.Errors, time(g.P50.Estimate()), time(g.P99.Estimate()), time(g.Max), time(g.Total), Visible(g.Protocol), peer, operation)
	}
	for i := range t.Rows {
		g := &t.Rows[i]
		group(g, RequestPeer(g), Visible(OneLine(g.Operation)))
	}
	if t.Other.Calls > 0 {
		group(&t.Other, "", "(all other requests, folded)")
	}
}

// RequestPeer formats the other end of a group of requests.
func RequestPeer(g *event.RequestGroup) string {
	name := Where(g.Workload) + Arrow(g.Server)
	switch {
	case g.Local == "":
		return name + Visible(OrUnknown(g.Peer))
	case g.Peer == "":
		return name + Visible(g.Local)
	}
	return name + Visible(g.Peer) + " at " + Visible(g.Local)
}
