package pages

import (
	"testing"

	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
	"sysreel/test/internal/browser"
)

// slowService has a shell wait for a worker, which computes for 2 ms and then waits 8 ms for a
// database. The shell asks one quick question before, and the worker a slow one that fails.
func slowService(m *madeUpTrace) {
	const ms, start = 1_000_000, outputtest.Start
	shell, worker, source := outputtest.Task("sh", 100), outputtest.Task("python3", 101), event.RequestSource(0)
	in := func(names ...string) (s event.Stack) {
		for _, name := range names {
			s.Frames = append(s.Frames, event.Frame{Symbol: name, Language: event.Python})
		}
		return s
	}
	ask := func(t event.Task, from, to uint64, r event.Request) {
		r.Protocol, r.Peer, r.Start, r.End = "pg", "127.0.0.1:5432", start+from, start+to
		m.Sample(&event.Sample{Task: t, Time: r.End, Source: &source, Request: &r})
	}
	m.task = shell
	m.exec("sh", "job.sh")
	m.call("fork", 101, event.Snapshot{}, event.Snapshot{})
	ask(shell, ms/4, ms/2, event.Request{Operation: "SELECT 1", Status: "1 row"})
	m.Span(&event.Span{Task: shell, Start: start, Running: ms, Wakes: worker.Thread(), Starts: true, Command: []byte("sh\x00job.sh\x00")})
	m.task, m.us = worker, 1000
	m.exec("python3", "app.py")
	m.Span(&event.Span{Task: worker, Start: start + ms, Running: 2 * ms, Sampled: in("render", "handle"), Command: []byte("python3\x00app.py\x00")})
	ask(worker, 3*ms, 11*ms, event.Request{Operation: "SELECT * FROM users WHERE id = 7", Status: "ERROR 57014", Error: true})
	m.Span(&event.Span{
		Task: worker, Start: start + 3*ms, Blocked: 8 * ms, Waits: 1, Stack: in("find_user", "handle"), Last: true,
		Wait: event.Wait{Cause: event.CauseCall, Nr: outputtest.Number(outputtest.Header.ABI, "poll"), Path: []byte("db"), Ending: event.TimedOut},
	})
	m.us = 10_990
	m.exit(0)
	m.Span(&event.Span{
		Task: shell, Start: start + ms, Blocked: 10 * ms, Waits: 1, Last: true,
		Wait: event.Wait{Cause: event.CauseCall, Nr: outputtest.Number(outputtest.Header.ABI, "wait4"), Ending: event.WokenByTask, Waker: worker},
	})
}

func checkTimeAndRequests(t *testing.T, p *browser.Page) {
	p.Screenshot("service")
	pageShows(t, p, "#causes tbody", "10 ms\t48%\twait4", "8 ms\t38%\tpoll", "3 ms\t14%\trunning")
	pageShows(t, p, "#threads", "python3/101", "80%  poll  db  timed out  find_user", "woken by python3/101")
	pageShows(t, p, "#path", "11 ms in all", "python3 app.py\tpoll db")
	pageShows(t, p, "#requests tbody tr", "8 ms\t1\t1", "127.0.0.1:5432", "SELECT * FROM users WHERE id = ?")
	pageShows(t, p, "#slow-requests tbody tr", "id = 7", "ERROR 57014")
	pageShows(t, p, "#flame", "find_user", "poll db", "render", "wait4")

	p.Click("#path tbody tr:nth-child(2)")
	pageShows(t, p, "#causes tbody", "8 ms\t80%\tpoll", "2 ms\t20%\trunning")
	pageHas(t, p, "#requests tbody tr", 1)
	pageLacks(t, p, "#sections", "wait4", "SELECT 1")

	p.Focus(".flame button")
	p.Type(browser.Down + browser.Down + browser.Down + browser.Enter)
	pageShows(t, p, "#flame", "find_user: 8 ms, 80.0% of the selection")
	pageLacks(t, p, ".flame", "render")
	p.Travel(-1)
	pageShows(t, p, ".flame", "render")

	// A wait is split among the slices that it covers.
	p.Drag(p.At(".chart", 0.5), p.At(".chart", 0.75))
	pageShows(t, p, "#causes tbody", "100%\tpoll")
	if selected, waited := browser.Eval[string](p, `document.querySelector("#tiles b").textContent`), browser.Eval[string](p, `document.querySelector("#causes td").textContent`); selected != waited {
		t.Errorf("%s are selected, and the worker waited for %s of them", selected, waited)
	}
	pageShows(t, p, "#threads", "not of the selected span")
}
