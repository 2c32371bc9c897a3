package html

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"sysreel/internal/abi"
	"sysreel/internal/event"
	"sysreel/internal/output"
)

// object is part of the data that the scripts read. Times are nanoseconds from the
// first event, and all text is already safe to show.
type object = map[string]any

// longestText bounds the bytes of a call, a command or a path on the page.
const longestText = 1000

func clip(text string) string {
	if len(text) <= longestText {
		return text
	}
	return strings.ToValidUTF8(text[:longestText], "") + "… (cut)"
}

func visible(text string) string { return clip(output.Visible(text)) }

func each[T, R any](rows []T, convert func(*T) R) []R {
	converted := make([]R, len(rows))
	for i := range rows {
		converted[i] = convert(&rows[i])
	}
	return converted
}

func (p *tracePage) report(t *event.Totals) object {
	d := p.digest
	notes := append([]string{}, p.notes...)
	if p.otherNotes > 0 {
		notes = append(notes, fmt.Sprintf("and %d more notes", p.otherNotes))
	}
	if unparsed := output.UnparsedSummary(&t.Unparsed); unparsed != "" {
		notes = append(notes, unparsed)
	}
	b := d.Overview.Breakdown
	p.workloads = map[string]int{}
	for i, w := range b.Workloads {
		p.workloads[w.Label()] = i
	}
	slowest := slices.Concat(d.Overview.Slowest, b.Slowest)
	slices.SortStableFunc(slowest, func(x, y event.Example) int { return cmp.Compare(y.Duration, x.Duration) })
	r := object{
		"host": visible(p.header.Host), "workloads": each(b.Workloads, workload), "cells": p.cells(),
		"began":    time.Unix(0, int64(d.Start)+p.header.UnixZero).UTC().Format("2006-01-02 15:04:05.000 UTC"),
		"length":   d.End - d.Start,
		"abi":      p.header.ABI.String(),
		"events":   t.Events,
		"lost":     t.Lost + t.LostNotices,
		"loss":     output.LossSummary(t),
		"caveat":   output.Caveat(d),
		"notes":    notes,
		"syscalls": each(p.summary.Rows, syscall), "otherSyscalls": p.summary.Omitted,
		"hits": each(p.summary.Hits, func(h *event.Hits) object { return object{"name": visible(h.Name), "count": h.Count} }),

		"width": d.Overview.Width,
		"slices": each(d.Overview.Slices, func(s *event.Slice) object {
			return object{"events": s.Events, "failed": s.Failed, "lost": s.Lost, "missed": s.MaybeMissed}
		}),
		"slowest": each(slowest, p.example), "slowestEach": d.Overview.SlowestEach,
		"failures": each(d.Overview.Failures, p.failure), "otherFailures": d.Overview.OtherFailures,
		"reasons": each(d.Overview.Reasons, p.failure), "otherReasons": d.Overview.OtherReasons,

		"processes": each(d.Processes.Tree, p.process), "otherProcesses": d.Processes.Other, "otherFailed": d.Processes.OtherFailed,
		"files": each(d.Files.Used, file),
		"names": each(slices.Concat(d.Files.Missing, d.Files.Searched), p.name), "otherMisses": d.Files.OtherMisses,
		"peers": each(d.Peers.Rows, peer),
	}
	p.addRequests(r)
	p.addTimes(r)
	p.addFlame(r)
	if d.Files.Other.Calls > 0 {
		r["otherFiles"] = file(&d.Files.Other)
	}
	if d.Peers.Other.Used() {
		r["otherPeers"] = peer(&d.Peers.Other)
	}
	return r
}

func (p *tracePage) since(t uint64) uint64 { return max(t, p.digest.Start) - p.digest.Start }

func workload(w **event.Workload) object {
	const shortID = 12
	id := (*w).ContainerID
	return object{"label": visible((*w).Label()), "host": visible((*w).Host), "id": visible(id[:min(len(id), shortID)])}
}

func indexOr[K comparable](indexes map[K]int, key K) int {
	if i, ok := indexes[key]; ok {
		return i
	}
	return event.None
}

// ownerOf returns the indexes of a task's process and workload.
func (p *tracePage) ownerOf(t *event.Task) (process, workload int) {
	return indexOr(p.digest.Overview.Breakdown.Rows, t.Process()), indexOr(p.workloads, t.Workload.Label())
}

// owned adds those to a row.
func (p *tracePage) owned(t *event.Task, row object) object {
	row["process"], row["workload"] = p.ownerOf(t)
	return row
}

func (p *tracePage) example(e *event.Example) object {
	return p.owned(&e.Task, object{
		"name": e.Name, "text": clip(e.Text), "result": clip(e.Result), "at": p.since(e.Time), "took": e.Duration, "atLeast": e.AtLeast,
		"task": output.TaskName(&e.Task),
	})
}

func (p *tracePage) failure(f *event.Failure) object {
	_, message := abi.Errno(f.Errno)
	if f.Partial {
		message += " (" + output.PartialRow + ")"
	}
	return object{
		"name": f.Name, "number": f.Errno, "errno": output.ErrnoName(f.Errno), "message": message, "why": visible(f.Why), "partial": f.Partial,
		"count": f.Count, "examples": each(f.Examples, p.example),
	}
}

func (p *tracePage) process(row *event.Process) object {
	r := object{
		"comm": visible(row.Comm), "workload": indexOr(p.workloads, row.Workload.Label()),
		"pid": row.PID, "depth": row.Depth, "at": p.since(row.Start), "took": row.End - row.Start,
		"started": row.Started, "ended": row.Ended, "exit": output.Ending(row), "failed": row.Failed(),
		"commands": each(output.Commands(row), func(line *string) string { return clip(*line) }),
	}
	if row.Last == nil {
		return r
	}
	r["misses"] = each(row.Last.Misses, func(m *event.Miss) object {
		return object{"name": visible(m.Name), "path": visible(m.Path), "count": m.Count}
	})
	r["why"], r["sender"] = visible(row.Last.Reason), string(output.AppendSender(nil, &row.Last.Sender))
	if row.Last.Stderr != "" {
		r["stderr"] = strings.Join(each(strings.Split(withoutColours(row.Last.Stderr), "\n"), func(line *string) string { return output.Visible(*line) }), "\n")
	}
	return r
}

// withoutColours removes the sequences by which a program colours its text for a terminal.
func withoutColours(text string) string {
	pieces := strings.Split(text, "\x1b[")
	for i := 1; i < len(pieces); i++ {
		if rest := strings.TrimLeft(pieces[i], "0123456789;"); rest != "" && (rest[0] == 'm' || rest[0] == 'K') {
			pieces[i] = rest[1:]
		} else {
			pieces[i] = "\x1b[" + pieces[i]
		}
	}
	return strings.Join(pieces, "")
}

func file(f *event.UsedFile) object {
	r := object{
		"path": clip(output.FilePath(f)), "opens": f.Opens, "calls": f.Calls, "read": f.In, "written": f.Out,
		"time": f.Time, "errors": output.FileRemarks(f), "failed": event.SumErrnos(f.Errors),
	}
	if f.Partial {
		r["partial"] = output.PartialRow
	}
	return r
}

func (p *tracePage) name(n *event.SoughtName) object {
	return object{
		"bare": visible(n.Name), "workload": indexOr(p.workloads, n.Workload.Label()),
		"name": output.Where(n.Workload) + visible(n.Name) + output.NameRemark(n), "misses": n.Misses, "by": visible(n.Comm), "found": visible(n.Found), "more": n.More,
		"tried": each(n.Tried, func(path *string) string { return visible(*path) }),
	}
}

func peer(p *event.Peer) object {
	return object{
		"protocol": p.Protocol, "name": output.PeerName(p), "outcome": output.Outcome(p), "connections": p.Connections(), "calls": p.Calls,
		"failed": event.SumErrnos(p.Failed), "sent": p.Out, "received": p.In, "time": p.Time, "span": p.Span,
	}
}

// syscall has a bin for each power of two: number n counts the durations of n bits.
func syscall(r *event.Row) object {
	bins := []uint64{}
	for _, bin := range r.Bins {
		n := bits.Len64(bin.Low)
		bins = append(bins, make([]uint64, max(0, n+1-len(bins)))...)
		bins[n] += bin.Count
	}
	return object{
		"name": output.RowName(r), "calls": r.Calls, "errors": r.Errors, "time": r.Total,
		"p50": r.P50.Estimate(), "p99": r.P99.Estimate(), "max": r.Max, "bins": bins,
	}
}
