package pages

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
	"sysreel/test/internal/browser"
)

// failingBuild has make run two compilers, of which the second runs in a container and lacks
// a header. Then make sleeps for most of the trace, and reads one more file.
func failingBuild(m *madeUpTrace) {
	const missing = -int64(unix.ENOENT)
	fork := func(parent event.Task, name string, pid uint32) {
		m.task = parent
		m.call("fork", int64(pid), event.Snapshot{}, event.Snapshot{})
		m.task = outputtest.Task(name, pid)
		m.task.Workload = parent.Workload
	}
	root := outputtest.Task("make", 100)
	m.task = root
	m.exec("make", "-j2")
	for i := range 20 {
		m.open(fmt.Sprintf("/src/rule%d.mk", i), 3)
	}
	fork(root, "cc", 101)
	m.exec("cc", "-c", "good.c")
	for range 300 {
		m.open("/src/good.c", 3)
	}
	for range 7 {
		m.open("/src/good.gch", missing)
	}
	m.exit(0)

	fork(root, "cc", 102)
	m.task.Workload = event.NewWorkload(event.Workload{Container: "builder", ContainerID: "0123456789abcdef"})
	m.exec("cc", "-c", "bad.c")
	driver := m.task
	fork(driver, "cc1", 103)
	m.exec("cc1", "bad.c")
	m.open("/opt/stdio.h", missing)
	m.open("/usr/include/stdio.h", 3)
	m.open("/src/config.h", missing)
	m.open("/usr/include/config.h", missing)
	m.why = []event.Reason{{Text: "/usr/share/locale does not exist"}}
	m.open("/usr/share/locale/gcc.mo", missing)
	m.complain("\x1b[01mbad.c:1:\x1b[m fatal error: config.h: No such file\n")
	m.exit(1)
	m.task = driver
	m.exit(1)

	m.task = root
	m.wait("wait4", 2000)
	m.wait("nanosleep", 12000)
	m.open("/src/late.txt", 3)
	m.open("/src/later.txt", missing)
	m.exit(2)
}

func TestPages(t *testing.T) {
	t.Parallel()
	build, _ := writeTracePage(t, failingBuild)
	service, _ := writeTracePage(t, slowService)
	flame := writeFlameGraph(t)
	// One browser serves all of these, since Firefox takes seconds to start.
	browser.InEach(t, func(t *testing.T, p *browser.Page) {
		for _, check := range []func(*testing.T, *browser.Page){checkNarrowing, checkSearch, checkKeyboard} {
			p.Load(build)
			check(t, p)
		}
		p.Load(service)
		checkTimeAndRequests(t, p)
		p.Load(flame)
		checkFlameGraph(t, p)
	})
}

const badCompiler = `[data-key="processes-2"]`

func checkNarrowing(t *testing.T, p *browser.Page) {
	p.Screenshot("build")
	pageShows(t, p, "#findings", "Exit 1", "cc1 bad.c", "/usr/include/config.h  (the last of 2 tries)  named in its stderr", "bad.c:1: fatal error: config.h")
	pageShows(t, p, `[data-key="processes-3"] + .beside`, "/usr/include/config.h", "fatal error")
	pageShows(t, p, "#missing tbody tr", "config.h", "cc1/103")
	pageShows(t, p, "#slowest", "nanosleep(", "1 wait is hidden; the longest is 2 ms in wait4")
	pageShows(t, p, "#failures tbody tr", "12\tENOENT")
	heights := browser.Eval[[]float64](p, `["open", "nanosleep"].map(name => Math.max(...[...[...document.querySelectorAll("#latency tbody tr")]
		.find(tr => tr.cells[1].textContent === name).querySelectorAll(".bins i")].map(i => i.offsetHeight)))`)
	if labels := browser.Eval[int](p, `document.querySelectorAll("#latency .axis span").length`); labels < 4 || heights[0] < 4*heights[1] {
		t.Errorf("the histograms have %d labels, and draw hundreds of calls and one with the heights %v", labels, heights)
	}

	p.Click(badCompiler)
	ofCompiler := func() {
		t.Helper()
		pageShows(t, p, "#selection", "cc/102 and its descendants")
		pageShows(t, p, "#tiles", "9\ncalls", "4\nfailed calls")
		pageShows(t, p, "#failures tbody tr", "4\tENOENT")
		pageShows(t, p, "#reasons tbody tr", "1\tENOENT\topen", "/usr/share/locale does not exist")
		pageShows(t, p, "#files", "/usr/include/stdio.h")
		pageHas(t, p, "#processes tr[tabindex]", 3)
		pageHas(t, p, "#missing tbody tr", 2)
		pageLacks(t, p, "#sections", "good.", "nanosleep")
	}
	ofCompiler()
	p.Screenshot("process")
	p.Travel(-1)
	pageShows(t, p, "#failures tbody tr", "12\tENOENT")
	p.Travel(1)
	ofCompiler()
	p.Go(browser.Eval[string](p, "location.href"))
	ofCompiler()
	p.Type(browser.Escape)

	p.Click("#containers tbody tr")
	pageShows(t, p, "#containers tbody tr", "9\t4\t2\t2", "builder", "0123456789ab")
	pageShows(t, p, "#failures tbody tr", "4\tENOENT")
	p.Click(".chip")

	p.Drag(p.At(".chart", 0.6), p.At(".chart", 1.005))
	p.Screenshot("time")
	pageShows(t, p, "#tiles", "3\ncalls", "1\nfailed call")
	pageShows(t, p, "#files tbody", "/src/late.txt")
	pageShows(t, p, "#latency", "nanosleep")
	pageHas(t, p, "#processes tr[tabindex]", 1)
	pageLacks(t, p, "#sections", "good.", "config.h")
	p.Type(browser.Escape)

	p.Click("#processes label")
	pageHas(t, p, "#processes tr[tabindex]", 3)
	p.Travel(-1)
	pageHas(t, p, "#processes tr[tabindex]", 4)
	pageHas(t, p, "#processes input:checked", 0)
	p.Travel(1)
	pageHas(t, p, "#processes input:checked", 1)
}

func checkSearch(t *testing.T, p *browser.Page) {
	search := func(text string) {
		p.Focus("#search")
		p.Type(browser.Escape + text)
	}
	search("101")
	pageShows(t, p, "#failures", "7\tENOENT", "the 1 process that matches")
	search("enoent")
	pageShows(t, p, "#failures", "12\tENOENT")
	search("later.txt")
	pageShows(t, p, "#failures", "not counted by their arguments", "1 miss of the names")
	search("good.gch")
	pageShows(t, p, "#failures", "≥ 3\tENOENT", "7 misses of the names")

	search("cc1")
	p.Screenshot("search")
	pageHas(t, p, "#processes tr[tabindex]", 3)
	p.Click(badCompiler + " button")
	pageHas(t, p, "#processes tr[tabindex]", 2)
	pageShows(t, p, badCompiler, "▸", "+1")
	p.Click(badCompiler + " button")
	pageHas(t, p, "#processes tr[tabindex]", 3)
}

func checkKeyboard(t *testing.T, p *browser.Page) {
	p.Focus("#processes input")
	p.Type(browser.Tab + browser.Down + browser.Down + browser.Left)
	pageHas(t, p, "#processes tr[tabindex]", 3)
	p.Type(browser.Right + browser.Enter)
	pageShows(t, p, "#selection", "cc/102")
	pageHas(t, p, badCompiler+":focus", 1)
	p.Type(browser.Escape)

	p.Focus(".chart")
	p.Type(browser.End)
	p.TypeWithShift(strings.Repeat(browser.Left, 5))
	p.Type(browser.Enter)
	pageShows(t, p, "#tiles", "3\ncalls")
	p.Type(browser.Escape)

	p.Focus("#files th:nth-child(3) button")
	p.Type(browser.Enter)
	pageShows(t, p, "#files tbody tr", "300", "/src/good.c")
	pageHas(t, p, "#files th[aria-sort=descending] button:focus", 1)
	p.Click("#files tbody tr")
	p.Click("#files .more")
	pageHas(t, p, "#files tr.open", 1)
	pageHas(t, p, "#files tbody tr:nth-child(13):focus", 1)
}
