package pages

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output/html"
	"sysreel/internal/output/outputtest"
	"sysreel/test/internal/browser"
)

// madeUpTrace plays calls into the sink of a page.
type madeUpTrace struct {
	event.Sink
	task   event.Task
	us     uint64
	why    []event.Reason // of the next call
	totals event.Totals
}

func (m *madeUpTrace) call(name string, ret int64, in, out event.Snapshot, args ...uint64) {
	m.us += 10
	m.totals.Events++
	c := outputtest.Call(m.task, m.us, name, args...)
	c.In, c.Out, c.Why, m.why = in, out, m.why, nil
	m.Enter(c)
	outputtest.Finish(m, c, 1+m.us%70/10, ret)
}

const pathAt, argvAt = 0x1000, 0x2000

func (m *madeUpTrace) open(path string, ret int64) {
	m.call("open", ret, event.Snapshot{Regions: []event.Region{{Addr: pathAt, Form: event.String, Data: []byte(path)}}},
		event.Snapshot{FDs: []event.FD{{Number: 3, Name: []byte(path)}}}, pathAt)
}

func (m *madeUpTrace) exec(argv ...string) {
	m.call("execve", 0, event.Snapshot{Regions: []event.Region{
		{Addr: pathAt, Form: event.String, Data: []byte(argv[0])},
		{Addr: argvAt, Form: event.Strings, Count: uint32(len(argv)), Data: []byte(strings.Join(argv, "\x00") + "\x00")},
	}}, event.Snapshot{}, pathAt, argvAt)
}

func (m *madeUpTrace) exit(code uint32) {
	m.us += 10
	m.Exit(&event.Exit{Task: m.task, Time: outputtest.Start + m.us*1e3, Status: code << 8, Process: true})
}

func (m *madeUpTrace) complain(text string) {
	m.call("write", int64(len(text)), event.Snapshot{
		FDs: []event.FD{{Number: 2, Kind: event.Pipe}}, Regions: []event.Region{{Addr: pathAt, Data: []byte(text)}},
	}, event.Snapshot{}, 2, pathAt, uint64(len(text)))
}

func (m *madeUpTrace) wait(name string, us uint64) {
	c := outputtest.Call(m.task, m.us+10, name)
	m.us, m.totals.Events = m.us+10+us, m.totals.Events+1
	m.Enter(c)
	outputtest.Finish(m, c, us, 0)
}

// tracePage opens the page of a trace, and returns its size too.
func tracePage(t *testing.T, play func(*madeUpTrace)) (*browser.Page, int) {
	path, size := writeTracePage(t, play)
	return browser.Open(t, path), size
}

func writeTracePage(t *testing.T, play func(*madeUpTrace)) (path string, size int) {
	var text strings.Builder
	m := &madeUpTrace{Sink: html.New(&text, decode.New(decode.Options{StringLimit: 128}), html.Options{MaxRows: html.DefaultRows})}
	header := outputtest.Header
	header.Spans, header.Launched = true, true
	m.Begin(&header)
	play(m)
	if err := m.End(&m.totals); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(file, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return file, text.Len()
}

// pageShows checks the visible text of an element.
func pageShows(t *testing.T, p *browser.Page, selector string, wants ...string) {
	t.Helper()
	text := browser.Eval[string](p, fmt.Sprintf("document.querySelector(%q).innerText", selector))
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q:\n%.2000s", selector, want, text)
		}
	}
}

func pageLacks(t *testing.T, p *browser.Page, selector string, texts ...string) {
	t.Helper()
	text := browser.Eval[string](p, fmt.Sprintf("document.querySelector(%q).innerText", selector))
	for _, unwanted := range append(texts, "NaN", "undefined") {
		if at := strings.Index(text, unwanted); at >= 0 {
			t.Errorf("%s has %q: %.300s", selector, unwanted, text[max(at-100, 0):])
		}
	}
}

func pageHas(t *testing.T, p *browser.Page, selector string, want int) {
	t.Helper()
	if got := browser.Eval[int](p, fmt.Sprintf("document.querySelectorAll(%q).length", selector)); got != want {
		t.Errorf("%d of %s, want %d", got, selector, want)
	}
}

func TestPageOfAMillionCalls(t *testing.T) {
	t.Parallel()
	p, size := tracePage(t, func(m *madeUpTrace) {
		root := outputtest.Task("make", 1)
		m.task = root
		m.exec("make", "-j8")
		for job := range uint32(5000) {
			m.task = root
			m.call("fork", int64(2+job), event.Snapshot{}, event.Snapshot{})
			m.task = outputtest.Task("cc", 2+job)
			source := fmt.Sprintf("/src/unit%d.c", job)
			m.exec("cc", "-c", source)
			m.open(source+".gch", -int64(unix.ENOENT))
			m.open(source, 3)
			file := event.Snapshot{FDs: []event.FD{{Number: 3, Name: []byte(source)}}}
			for range 196 {
				m.call("read", 100, file, event.Snapshot{}, 3)
			}
			if job == 4321 {
				m.Loss(&event.Loss{Time: outputtest.Start + m.us*1e3, Events: 77})
				m.totals.Lost = 77
				m.exit(1)
			} else {
				m.exit(0)
			}
		}
	})
	p.Screenshot("million")
	if size > 1<<20 {
		t.Errorf("the page has %d bytes", size)
	}
	if nodes := browser.Eval[int](p, `document.querySelectorAll("*").length`); nodes > 4000 {
		t.Errorf("the page opens with %d elements", nodes)
	}
	pageShows(t, p, "#tiles", "1,000,001", "5,001", "1 failed")
	pageShows(t, p, "#findings", "lost 77 of 1000078 events", "cc -c /src/unit4321.c")
	pageHas(t, p, "#activity .lost", 1)
	pageShows(t, p, "#processes", "4,001 more processes are folded")
	pageShows(t, p, "#files tfoot", "all other files, folded")
	pageShows(t, p, "#missing", "4,000 misses of other names")
	pageShows(t, p, "#failures", "5,000", "ENOENT")
	pageShows(t, p, "#latency", "980,000")

	p.Click("#processes .more")
	pageHas(t, p, "#processes tr[tabindex]", 240)
	p.Click("#processes .twig button")
	pageHas(t, p, "#processes tr[tabindex]", 1)
	p.Click("#latency th:nth-child(2) button")
	pageShows(t, p, "#latency tbody tr", "execve")

	p.Focus("#search")
	p.Type("UNIT4321.c")
	p.Screenshot("million-search")
	pageHas(t, p, "#processes tr[tabindex]", 2)
	pageShows(t, p, "#files", "may be folded")
	pageShows(t, p, "#processes mark", "unit4321.c")
	pageHas(t, p, "#latency[hidden]", 1)
	p.Type("?")
	pageHas(t, p, "#nothing:not([hidden])", 1)

	p.Type(browser.Escape)
	p.Click("#findings button")
	pageShows(t, p, "#tiles", "199\ncalls")
	pageShows(t, p, "#latency", "read\t196\t")
	pageLacks(t, p, "#sections", "lower bounds")
}

func TestPageKeepsTextAsText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=alert(1)><!--<script>{{script}}&amp;`
	const hostile = "</script>" + markup + "\x1b[2J\n\xff\u202e"
	p, _ := tracePage(t, func(m *madeUpTrace) {
		m.task = outputtest.Task("<img src=y>", 1)
		m.exec(hostile, hostile)
		m.open("/"+hostile, 3)
		m.open("/gone"+markup, -int64(unix.ENOENT))
		m.call("connect", -int64(unix.ECONNREFUSED), event.Snapshot{
			FDs:     []event.FD{{Number: 3, Kind: event.Socket, Socket: event.SocketInfo{Family: unix.AF_UNIX}}},
			Regions: []event.Region{{Addr: pathAt, Data: []byte("\x01\x00" + hostile)}},
		}, event.Snapshot{}, 3, pathAt, uint64(2+len(hostile)))
		m.Note(&event.Note{Text: hostile})
		m.complain(hostile)
		m.why = []event.Reason{{Text: hostile}}
		m.open("/denied", -int64(unix.EACCES))
		m.exit(1)
	})
	p.Screenshot("hostile")
	for _, part := range []string{"h1", "#findings", "#processes", "#slowest", "#files", "#peers", "#reasons"} {
		pageShows(t, p, part, markup, `\x1b[2J\n\xff\xe2\x80\xae`)
	}
	pageShows(t, p, "#missing", markup, "<img src=y>")
	p.Focus("#search")
	p.Type("<img src")
	p.Click("#failures tbody tr")
	pageShows(t, p, "#failures", markup)
	pageHas(t, p, "img", 0)
	pageHas(t, p, "script", 2)
}

func TestPageOfNothing(t *testing.T) {
	t.Parallel()
	p, _ := tracePage(t, func(*madeUpTrace) {})
	p.Screenshot("empty")
	pageShows(t, p, "main", "0 processes", "No call failed.")
	if text := browser.Eval[string](p, "document.body.innerText"); strings.Contains(text, "NaN") || strings.Contains(text, "undefined") {
		t.Error(text)
	}
}
