package mapfile

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"sysreel/internal/event"
	"sysreel/internal/host/procfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFindGoesByInodeAndNotByName(t *testing.T) {
	exe, err := os.Executable()
	must(t, err)
	found := 0
	for _, m := range procfs.Mappings(procfs.Self) {
		if m.Path != exe {
			continue
		}
		mapping := event.Mapping{PID: uint32(os.Getpid()), Start: m.Start, Size: m.End - m.Start, Device: m.Device, Inode: m.Inode, Path: "mapfile_test.go"}
		handle, _ := NewRoots(1).Find(&mapping, nil)
		if handle == nil {
			t.Fatalf("no file for %+v", m)
		}
		if device, inode := asMapped(handle); device != m.Device || inode != m.Inode {
			t.Errorf("found device %d and inode %d for %+v", device, inode, m)
		}
		handle.Close()
		found++
	}
	if found == 0 {
		t.Error("the test's own program is not mapped")
	}
}

func TestVersionSeesThroughARestoredTime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "program")
	write := func(text string) Version {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		must(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
		f, err := os.Open(path)
		must(t, err)
		defer f.Close()
		v, _ := VersionOf(f)
		return v
	}
	// The time of a change may be as coarse as a tick.
	for first, end := write("one"), time.Now().Add(10*time.Second); write("two") == first; {
		if time.Now().After(end) {
			t.Fatal("two contents have one version")
		}
	}
}
