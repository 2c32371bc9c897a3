package html

import (
	"sysreel/internal/event"
	"sysreel/internal/output"
)

// addRequests adds the groups of requests, and the slowest single ones.
func (p *tracePage) addRequests(r object) {
	t := p.digest.Requests
	r["requests"], r["slowRequests"] = each(t.Rows, requestGroup), each(p.digest.Overview.Breakdown.Slow, p.request)
	if t.Other.Calls > 0 {
		r["otherRequests"] = requestGroup(&t.Other)
	}
}

func requestGroup(g *event.RequestGroup) object {
	return object{
		"protocol": visible(g.Protocol), "peer": clip(output.RequestPeer(g)), "operation": visible(output.OneLine(g.Operation)), "partial": g.Partial,
		"calls": g.Calls, "errors": g.Errors, "time": g.Total, "p50": g.P50.Estimate(), "p99": g.P99.Estimate(), "max": g.Max,
		"sent": g.Sent, "received": g.Received,
	}
}

func (p *tracePage) request(s *event.Sample) object {
	r := s.Request
	took, known := r.Duration()
	operation := visible(output.OneLine(r.Operation))
	if r.Cut {
		operation += "..."
	}
	return p.owned(&s.Task, object{
		"task": output.TaskName(&s.Task), "at": p.since(r.Start), "took": took, "atLeast": !known, "protocol": visible(r.Protocol),
		"peer": output.Arrow(r.Server) + visible(output.OrUnknown(r.Peer)), "operation": operation, "result": visible(r.Result()), "failed": r.Failed(),
	})
}
