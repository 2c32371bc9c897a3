package symbol

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sysreel/internal/host/procfs"
)

// nameIn reads the map again, and names an address.
func nameIn(m *perfMap, addr uint64) string {
	m.checked = time.Time{}
	m.refresh()
	if f := m.find(addr, new(jitClock)); f != nil {
		return f.name
	}
	return ""
}

func TestPerfMapFollowsItsFile(t *testing.T) {
	m := &perfMap{name: filepath.Join(t.TempDir(), "map"), growing: true, used: new(int)}
	var text string
	for _, step := range []struct{ add, want string }{
		{"0x3ff0 0x20 spans two buckets\n", "spans two buckets"},
		{"junk\n4000 ffffffffffffffff huge\n" + strings.Repeat("x", 2*maxJITLine) + "\n", "spans two buckets"},
		{"4000 10 half wri", "spans two buckets"},
		{"tten\n", "half written"},
	} {
		text += step.add
		must(t, os.WriteFile(m.name, []byte(text), 0o600))
		if got := nameIn(m, 0x4008); got != step.want {
			t.Errorf("after %.30q: %q, want %q", step.add, got, step.want)
		}
	}
	must(t, os.WriteFile(m.name, []byte("5000 1 other\n"), 0o600))
	if got := nameIn(m, 0x4008); got != "" || nameIn(m, 0x5000) != "other" {
		t.Errorf("%q from a file that was started anew", got)
	}
	if m.forget(); *m.used != 0 {
		t.Errorf("%d bytes are still counted", *m.used)
	}
}

func TestPerfMapOfAnotherProcessIsIgnored(t *testing.T) {
	p, _ := procfs.Describe(os.Getpid())
	m := perfMapOf(p, nil, new(int))
	if m.name != perfMapPath(uint32(os.Getpid())) {
		t.Errorf("our map is %s", m.name)
	}
	m.name = filepath.Join(t.TempDir(), "map")
	must(t, os.WriteFile(m.name, []byte("1000 10 f\n"), 0o600))
	must(t, os.Chtimes(m.name, time.Time{}, startOf(p).Add(-time.Second)))
	if got := nameIn(m, 0x1000); got != "" {
		t.Errorf("%q from a file that is older than the process", got)
	}
	must(t, os.Chtimes(m.name, time.Time{}, time.Now()))
	if got := nameIn(m, 0x1000); got != "f" || m.trusts(p.UID+1) {
		t.Errorf("%q from the process's own file; another user's is trusted: %v", got, m.trusts(p.UID+1))
	}
}
