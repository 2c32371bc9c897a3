package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// firefox speaks Marionette, whose messages are JSON after their length and a colon.
type firefox struct {
	conn net.Conn
	in   *bufio.Reader
}

type object = map[string]any

// Beside --offline, these keep Firefox from the network and from work that no test needs.
const preferences = `user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("fission.autostart", false);
user_pref("browser.newtabpage.enabled", false);
user_pref("browser.newtab.preload", false);
user_pref("browser.startup.page", 0);
`

// newProfile avoids t.TempDir, which would fail the test if a dying process added a file.
func newProfile() (string, error) {
	dir, err := os.MkdirTemp("", "sysreel-firefox")
	if err != nil {
		return "", err
	}
	return dir, os.WriteFile(filepath.Join(dir, "user.js"), []byte(preferences), 0o600)
}

func startFirefox(t *testing.T, program string) driver {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("start Firefox: %v", err)
		}
	}
	profile, err := newProfile()
	t.Cleanup(func() { os.RemoveAll(profile) })
	must(err)
	cmd := exec.Command(program, "--headless", "--offline", "--marionette", "--no-remote", "--profile", profile)
	cmd.Env = append(os.Environ(), "HOME="+profile, fmt.Sprint("MOZ_HEADLESS_WIDTH=", width), fmt.Sprint("MOZ_HEADLESS_HEIGHT=", height))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // It may have ended.
		_ = cmd.Wait()                                      // It was killed.
	})

	f, deadline := &firefox{}, time.Now().Add(patience)
	for f.conn == nil {
		time.Sleep(20 * time.Millisecond)
		var port []byte
		if port, err = os.ReadFile(filepath.Join(profile, "MarionetteActivePort")); err == nil {
			f.conn, err = net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
		}
		if time.Now().After(deadline) {
			must(err)
		}
	}
	t.Cleanup(func() { f.conn.Close() })
	must(f.conn.SetDeadline(deadline.Add(patience)))
	f.in = bufio.NewReader(f.conn)
	must(f.receive(new(object))) // the greeting
	must(f.call("NewSession", object{}, nil))
	must(f.call("SetWindowRect", object{"width": width, "height": height}, nil))
	return f
}

func (f *firefox) receive(message any) error {
	var size int
	if _, err := fmt.Fscanf(f.in, "%d:", &size); err != nil {
		return err
	}
	text := make([]byte, size)
	if _, err := io.ReadFull(f.in, text); err != nil {
		return err
	}
	return json.Unmarshal(text, message)
}

// call runs a command of WebDriver, and stores its value unless that is nil.
func (f *firefox) call(command string, parameters object, value any) error {
	request, err := json.Marshal([]any{0, 1, "WebDriver:" + command, parameters})
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(f.conn, "%d:%s", len(request), request); err != nil {
		return err
	}
	var failure struct{ Error, Message string }
	if err := f.receive(&[]any{nil, nil, &failure, &struct{ Value any }{value}}); err != nil || failure.Error == "" {
		return err
	}
	return fmt.Errorf("%s: %s: %s", command, failure.Error, failure.Message)
}

// navigate has the page keep its later exceptions, which eval then reports.
func (f *firefox) navigate(address string) error {
	if err := f.call("Navigate", object{"url": address}, nil); err != nil || address == "about:blank" {
		return err
	}
	_, err := f.eval(`(addEventListener("error", event => window.thrown = event.message), true)`)
	return err
}

func (f *firefox) eval(expression string) (text string, err error) {
	script := `if (window.thrown) throw new Error("the page threw " + window.thrown); return JSON.stringify(` + expression + `)`
	err = f.call("ExecuteScript", object{"script": script, "args": []any{}}, &text)
	return text, err
}

func (f *firefox) perform(kind string, actions ...object) error {
	return f.call("PerformActions", object{"actions": []object{{"type": kind, "id": kind, "actions": actions}}}, nil)
}

func (f *firefox) drag(from, to Point) error {
	move := func(p Point) object { return object{"type": "pointerMove", "x": int(p.X), "y": int(p.Y)} }
	if err := f.perform("pointer", move(from), object{"type": "pointerDown", "button": 0}, move(to), object{"type": "pointerUp", "button": 0}); err != nil {
		return err
	}
	// This keeps the next click from counting as a double one.
	return f.call("ReleaseActions", object{}, nil)
}

func (f *firefox) press(keys string, shift bool) error {
	var actions []object
	for _, key := range keys {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	if shift {
		const key = "\ue008"
		actions = append(append([]object{{"type": "keyDown", "value": key}}, actions...), object{"type": "keyUp", "value": key})
	}
	return f.perform("key", actions...)
}

func (f *firefox) screenshot() (png []byte, err error) {
	err = f.call("TakeScreenshot", object{"full": true}, &png)
	return png, err
}
