package html

import (
	"sysreel/internal/event"
	"sysreel/internal/output"
)

// shownWaits is how many kinds of blocked time a thread shows. The rest are summed up.
const shownWaits = 12

// addTimes adds the wall time of the threads and the critical path, which are empty without spans.
func (p *tracePage) addTimes(r object) {
	t := p.digest.Times
	if t == nil {
		t = &event.Times{}
	}
	r["causes"] = each(p.digest.Overview.Breakdown.CauseNames, func(name *string) object { return object{"name": visible(*name)} })
	r["threadGroups"], r["threads"], r["otherThreads"] = each(t.Groups, p.thread), each(t.Threads, p.thread), t.Other.Threads
	r["path"] = each(t.Path, p.step)
}

// thread has, for each cause, its time and then its texts.
func (p *tracePage) thread(t *event.ThreadTime) object {
	causes := [][]any{}
	add := func(ns uint64, texts ...string) {
		if cause := []any{ns}; ns > 0 {
			for _, text := range texts {
				if text != "" {
					cause = append(cause, clip(text))
				}
			}
			causes = append(causes, cause)
		}
	}
	var hottest string
	if len(t.Sampled) > 0 {
		hottest = "most in " + output.FunctionName(&t.Sampled[0].Frame)
	}
	add(t.Running, "running", hottest)
	add(t.Runnable, "waiting for a CPU")
	var rest uint64
	for i := range t.Blocked {
		if b := &t.Blocked[i]; b.Cause == event.CauseFolded || b.Cause < event.CauseThrottled && i >= shownWaits {
			rest += b.Total
		} else {
			add(b.Total, output.WaitName(b), output.WaitObject(b), output.WaitEnding(b), output.SiteName(b.Stack.Site()))
		}
	}
	add(rest, "(other waits)")
	return p.owned(&t.Task, object{
		"name": output.ThreadsName(t), "idle": t.Idle, "partial": t.Partial, "wall": t.Wall, "running": t.Running, "runnable": t.Runnable, "causes": causes,
	})
}

func (p *tracePage) step(s *event.PathStep) object {
	return p.owned(&s.Task, object{
		"name": clip(output.StepName(s)), "tid": s.TID, "at": p.since(s.Start), "wall": s.Total(), "running": s.Running, "runnable": s.Runnable,
		"wait": visible(s.Call + " " + s.Object),
	})
}
