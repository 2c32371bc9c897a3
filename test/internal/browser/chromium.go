package browser

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

type chromium struct {
	ctx context.Context

	mu      sync.Mutex
	address string // without its fragment
	faults  []string
}

func startChromium(t *testing.T, program string) driver {
	t.Helper()
	o := []chromedp.ExecAllocatorOption{chromedp.ExecPath(program), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun}
	for _, name := range []string{
		"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync",
		"disable-extensions", "disable-dev-shm-usage",
	} {
		o = append(o, chromedp.Flag(name, true))
	}
	// Chromium does not start as root with its sandbox.
	o = append(o, chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))

	c := &chromium{}
	ctx, expire := context.WithTimeout(context.Background(), patience)
	ctx, stop := chromedp.NewExecAllocator(ctx, o...)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(c.watch))
	c.ctx = ctx
	t.Cleanup(func() {
		closeTab()
		stop()
		expire()
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, fault := range c.faults {
			t.Error(fault)
		}
	})
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(width, height)); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *chromium) watch(ev any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch ev := ev.(type) {
	case *runtime.EventExceptionThrown:
		c.faults = append(c.faults, fmt.Sprintf("the page threw %+v", ev.ExceptionDetails.Exception))
	case *network.EventRequestWillBeSent:
		if ev.Request.URL != c.address && !strings.HasPrefix(ev.Request.URL, "data:") {
			c.faults = append(c.faults, "the page fetched "+ev.Request.URL)
		}
	}
}

func (c *chromium) navigate(address string) error {
	c.mu.Lock()
	c.address, _, _ = strings.Cut(address, "#")
	c.mu.Unlock()
	return chromedp.Do(c.ctx, chromedp.Navigate(address))
}

func (c *chromium) eval(expression string) (string, error) {
	return chromedp.Run(c.ctx, chromedp.Evaluate[string]("JSON.stringify("+expression+")"))
}

func (c *chromium) drag(from, to Point) error {
	return chromedp.Do(c.ctx,
		chromedp.MouseEvent(chromedp.MousePressed, from.X, from.Y, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(chromedp.MouseMoved, to.X, to.Y, chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseReleased, to.X, to.Y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

func (c *chromium) press(keys string, shift bool) error {
	keys = strings.NewReplacer(Backspace, kb.Backspace, Tab, kb.Tab, Enter, kb.Enter, Escape, kb.Escape, End, kb.End, Home, kb.Home,
		Left, kb.ArrowLeft, Up, kb.ArrowUp, Right, kb.ArrowRight, Down, kb.ArrowDown).Replace(keys)
	if shift {
		return chromedp.Do(c.ctx, chromedp.KeyEvent(keys, chromedp.KeyModifiers(chromedp.ModifierShift)))
	}
	return chromedp.Do(c.ctx, chromedp.KeyEvent(keys))
}

func (c *chromium) screenshot() ([]byte, error) {
	const lossless = 100
	return chromedp.Run(c.ctx, chromedp.FullScreenshot(lossless))
}
