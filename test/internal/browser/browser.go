// Package browser shows the pages that sysreel writes in a headless Chromium or Firefox,
// for tests. Only packages that never run in a guest may import it.
package browser

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// patience only keeps a broken page from hanging the tests.
const patience = 5 * time.Minute

const width, height = 1280, 800

// These are keys for Type, with the codes of WebDriver.
const (
	Backspace = "\ue003"
	Tab       = "\ue004"
	Enter     = "\ue007"
	Escape    = "\ue00c"
	End       = "\ue010"
	Home      = "\ue011"
	Left      = "\ue012"
	Up        = "\ue013"
	Right     = "\ue014"
	Down      = "\ue015"
)

// Point is a place in the window, in pixels.
type Point struct{ X, Y float64 }

// A driver controls one kind of browser. It ends the browser when its test ends.
type driver interface {
	navigate(address string) error
	// eval returns the JSON of an expression's value.
	eval(expression string) (string, error)
	// drag presses the mouse button at one point and releases it at another, or the same.
	drag(from, to Point) error
	press(keys string, shift bool) error
	screenshot() (png []byte, err error)
}

// Page is an open page. Its methods fail the test if they fail.
type Page struct {
	t       *testing.T
	driver  driver
	browser string
}

// Open shows a file in a Chromium of its own, until the test ends. The test
// fails if the page throws an exception or fetches anything.
func Open(t *testing.T, path string) *Page {
	t.Helper()
	p := &Page{t, startChromium(t, find(t, "chromium")), "chromium"}
	p.Load(path)
	return p
}

// InEach runs a subtest in Chromium and one in Firefox, each with a blank page.
func InEach(t *testing.T, test func(*testing.T, *Page)) {
	for name, start := range map[string]func(*testing.T, string) driver{"chromium": startChromium, "firefox-esr": startFirefox} {
		t.Run(name, func(t *testing.T) { test(t, &Page{t, start(t, find(t, name)), name}) })
	}
}

func find(t *testing.T, name string) string {
	t.Helper()
	program, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("needs " + name)
	}
	return program
}

func (p *Page) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// Load shows a file.
func (p *Page) Load(path string) {
	p.t.Helper()
	path, err := filepath.Abs(path)
	p.must(err)
	p.Go((&url.URL{Scheme: "file", Path: path}).String())
}

// Go loads an address anew, even if only its fragment differs from the current one.
func (p *Page) Go(address string) {
	p.t.Helper()
	p.must(p.driver.navigate("about:blank"))
	p.must(p.driver.navigate(address))
}

// Eval returns the value of a JavaScript expression.
func Eval[T any](p *Page, expression string) (v T) {
	p.t.Helper()
	text, err := p.driver.eval(expression)
	if err == nil {
		err = json.Unmarshal([]byte(text), &v)
	}
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return v
}

// At scrolls to the first element of a selector, and returns the point at a share of its width.
func (p *Page) At(selector string, share float64) Point {
	p.t.Helper()
	return Eval[Point](p, fmt.Sprintf(`(e => {
		e.scrollIntoView({block: "center"});
		const r = e.getClientRects()[0];
		return {X: r.x + %g * r.width, Y: r.y + r.height / 2};
	})(document.querySelector(%q))`, share, selector))
}

// Click clicks the middle of the first element of a selector.
func (p *Page) Click(selector string) {
	p.t.Helper()
	at := p.At(selector, 0.5)
	p.Drag(at, at)
}

// Drag drags the mouse, or clicks if the points are the same.
func (p *Page) Drag(from, to Point) {
	p.t.Helper()
	p.must(p.driver.drag(from, to))
}

// Focus moves the focus to the first element of a selector.
func (p *Page) Focus(selector string) {
	p.t.Helper()
	Eval[bool](p, fmt.Sprintf(`(document.querySelector(%q).focus(), true)`, selector))
}

// Type presses and releases keys, one after the other.
func (p *Page) Type(keys string) {
	p.t.Helper()
	p.must(p.driver.press(keys, false))
}

// TypeWithShift is Type while Shift is held.
func (p *Page) TypeWithShift(keys string) {
	p.t.Helper()
	p.must(p.driver.press(keys, true))
}

// Travel goes back or forward in the history, and waits until the page has seen that.
func (p *Page) Travel(steps int) {
	p.t.Helper()
	Eval[bool](p, fmt.Sprintf(`(window.travelled = false, addEventListener("popstate", () => window.travelled = true, {once: true}), history.go(%d), true)`, steps))
	for !Eval[bool](p, "window.travelled") {
		time.Sleep(time.Millisecond)
	}
}

// Screenshot writes BROWSER-name.png into the directory $SCREENSHOTS, if that is set.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		Eval[bool](p, "(scrollTo(0, 0), true)") // Otherwise a sticky header would cover part of the page.
		png, err := p.driver.screenshot()
		p.must(err)
		p.must(os.WriteFile(filepath.Join(dir, p.browser+"-"+name+".png"), png, 0o600))
	}
}
