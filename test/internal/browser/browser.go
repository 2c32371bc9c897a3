// Package browser shows the pages that sysreel writes in a headless Chromium,
// for tests. Only packages that never run in a guest may import it.
package browser

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// patience only keeps a broken page from hanging the tests.
const patience = 2 * time.Minute

// Page is an open page. Its methods fail the test if they fail.
type Page struct {
	t   *testing.T
	ctx context.Context

	mu     sync.Mutex
	faults []string
}

// Open shows a file in a browser of its own, until the test ends. The test
// fails if the page throws an exception or fetches anything.
func Open(t *testing.T, path string) *Page {
	t.Helper()
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	address := (&url.URL{Scheme: "file", Path: path}).String()
	p := &Page{t: t}

	ctx, expire := context.WithTimeout(context.Background(), patience)
	ctx, stop := chromedp.NewExecAllocator(ctx, options(t)...)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(func(ev any) { p.watch(ev, address) }))
	p.ctx = ctx
	t.Cleanup(func() {
		closeTab()
		stop()
		expire()
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, fault := range p.faults {
			t.Error(fault)
		}
	})
	p.Do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(address))
	return p
}

func options(t *testing.T) []chromedp.ExecAllocatorOption {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip("needs chromium")
	}
	o := []chromedp.ExecAllocatorOption{chromedp.ExecPath(program), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun}
	for _, name := range []string{
		"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync",
		"disable-extensions", "disable-dev-shm-usage",
	} {
		o = append(o, chromedp.Flag(name, true))
	}
	o = append(o, chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))
	// Chromium does not start as root with its sandbox.
	return append(o, chromedp.Flag("no-sandbox", os.Geteuid() == 0))
}

func (p *Page) watch(ev any, address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch ev := ev.(type) {
	case *runtime.EventExceptionThrown:
		p.faults = append(p.faults, fmt.Sprintf("the page threw %+v", ev.ExceptionDetails.Exception))
	case *network.EventRequestWillBeSent:
		if u, err := url.Parse(ev.Request.URL); err != nil || ev.Request.URL != address && u.Scheme != "data" {
			p.faults = append(p.faults, "the page fetched "+ev.Request.URL)
		}
	}
}

// Do runs actions of chromedp, such as Click and SendKeys.
func (p *Page) Do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

// Travel goes back or forward in the history, and waits until the page has seen that.
func (p *Page) Travel(steps int) {
	p.t.Helper()
	Eval[bool](p, fmt.Sprintf(`window.travelled = false; addEventListener("popstate", () => travelled = true, {once: true}); history.go(%d); true`, steps))
	for !Eval[bool](p, "travelled") {
		time.Sleep(time.Millisecond)
	}
}

// Eval returns the value of a JavaScript expression.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	v, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return v
}

// Screenshot writes name.png into the directory $SCREENSHOTS, if that is set.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	dir := os.Getenv("SCREENSHOTS")
	if dir == "" {
		return
	}
	const lossless = 100
	png, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(lossless))
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600)
	}
	if err != nil {
		p.t.Fatal(err)
	}
}
