package pages

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"sysreel/internal/analysis/profile"
	"sysreel/internal/analysis/samples"
	"sysreel/internal/file/perfdata/perfdatatest"
	"sysreel/internal/output/report"
	"sysreel/internal/symbol"
	"sysreel/test/internal/browser"
)

const hostileFrame = `<img src=x onerror=pwned=1><!--<script>`

// writeFlameGraph names its frames after files that are not there.
func writeFlameGraph(t *testing.T) string {
	const main, parse, walk, write, hostile = 0x1001, 0x2001, 0x3001, 0x4001, 0x5001
	b := &perfdatatest.Builder{PID: 7, TID: 7}
	clock := b.Clock()
	b.Exec("</script>demo")
	for i, name := range []string{"main", "parse", "walk", "write", hostileFrame} {
		b.Map(uint64(i+1)<<12, 1<<12, "/"+name)
	}
	b.Sample(clock, 30e6, walk, walk, parse, main)
	b.Sample(clock, 20e6, parse, main)
	b.Sample(clock, 10e6, walk, main)
	b.Sample(clock, 15e6, write, main)
	b.Sample(clock, 25e6, hostile, main)

	dir := t.TempDir()
	f, err := samples.New(bytes.NewReader(b.File()), "test.data", symbol.Sources{Root: dir})
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	p, err := f.Profile(&samples.Selection{}, profile.Options{Keys: []profile.Key{profile.Comm}, Granularity: profile.Names}, samples.MaxFrames)
	if err != nil {
		t.Fatal(err)
	}
	var page bytes.Buffer
	if err := report.WriteFlameGraph(&page, p); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "flame.html")
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func checkFlameGraph(t *testing.T, p *browser.Page) {
	type box struct {
		Name             string
		X, Y, Left, Size float64 // its middle in pixels; its start and width in percent
		Match            bool
	}
	boxes := func() []box {
		return browser.Eval[[]box](p, `[...document.querySelectorAll(".frame")].map(e => {
			const r = e.getBoundingClientRect(), all = e.parentNode.getBoundingClientRect();
			return {Name: e.textContent, X: r.x + r.width / 2, Y: r.y + r.height / 2,
				Left: 100 * (r.x - all.x) / all.width, Size: 100 * r.width / all.width, Match: e.matches(".match")};
		})`)
	}
	shows := func(when string, want ...string) {
		t.Helper()
		var got []string
		for _, b := range boxes() {
			got = append(got, fmt.Sprint(b.Name, " ", math.Round(b.Left), "+", math.Round(b.Size), map[bool]string{true: " match"}[b.Match]))
		}
		if diff := cmp.Diff(append([]string{"all 0+100", "</script>demo 0+100", "[main] 0+100"}, want...), got); diff != "" {
			t.Errorf("%s: %s", when, diff)
		}
	}
	says := func(id, want string) {
		t.Helper()
		if got := browser.Eval[string](p, fmt.Sprintf("document.getElementById(%q).textContent", id)); !strings.Contains(got, want) {
			t.Errorf("#%s says %q, want %q", id, got, want)
		}
	}
	whole := []string{"[" + hostileFrame + "] 0+25", "[parse] 25+50", "[walk] 25+30", "[walk] 25+30", "[walk] 75+10", "[write] 85+15"}
	shows("at first", whole...)
	says("title", "cpu-clock: 5 samples, 100 ms")
	says("notes", hostileFrame+" is not here")
	if browser.Eval[bool](p, `"pwned" in window || document.images.length > 0`) {
		t.Error("a name was taken for HTML")
	}

	parse := browser.Point{X: boxes()[4].X, Y: boxes()[4].Y}
	p.Drag(parse, parse)
	shows("zoomed", "[parse] 0+100", "[walk] 0+60", "[walk] 0+60")
	says("details", "[parse] (parse): 50.00%, 20.00% in itself; 2 samples, 50 ms")

	// Unlike a keyboard, chromedp types the slash although the page has taken the key.
	p.Type("/" + browser.Backspace + "WA.k")
	shows("searched", "[parse] 0+100", "[walk] 0+60 match", "[walk] 0+60 match")
	says("matched", "60.00% of this zoom, 40.00% of all") // recursion counts once
	p.Screenshot("flamegraph")
	p.Type("(")
	says("matched", "No match")

	p.Click("#reset")
	shows("reset", whole...)
	p.Drag(parse, parse)
	p.Type(browser.Escape)
	shows("after Esc", whole...)
	if text := browser.Eval[string](p, `document.getElementById("search").value`); text != "" {
		t.Errorf("Esc left %q", text)
	}

	p.Travel(-1)
	shows("after Back", "[parse] 0+100", "[walk] 0+60", "[walk] 0+60")
	p.Travel(1)
	shows("after Forward", whole...)

	p.Focus(".frame")
	p.Type(strings.Repeat(browser.Down, 3) + browser.Right)
	says("details", "[walk] (walk): 10.00%, 10.00% in itself; 1 sample, 10 ms. In all its places: 40.00%, 40.00% in itself")

	p.Click("#inverted")
	if first := boxes()[1]; first.Name != "[walk]" || math.Round(first.Size) != 40 {
		t.Errorf("the inverted graph starts with %+v", first)
	}
	p.Screenshot("inverted")
	p.Click("#functions")
	pageShows(t, p, "tbody tr", "40.00%\t40 ms\t40.00%\t40 ms", "[walk]")
	p.Click("th:nth-child(3) button")
	pageShows(t, p, "tbody tr", "100.00%", "[main]")
	pageHas(t, p, "th[aria-sort] button:focus", 1)
	p.Screenshot("functions")
	p.Click("tbody tr:nth-child(2) button")
	says("matched", "50.00% of all")
}
