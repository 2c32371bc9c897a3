package procfs

import (
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestParseMapping(t *testing.T) {
	for line, want := range map[string]Mapping{
		"1000-3000 r-xp 00002000 fe:01 77     /a b\\012c (deleted)\n": {
			Start: 0x1000, End: 0x3000, Offset: 0x2000, Executable: true, Device: unix.Mkdev(254, 1), Inode: 77, Path: "/a b\nc (deleted)",
		},
		"1000-2000 rw-p 00000000 00:00 0 \n": {Start: 0x1000, End: 0x2000, Writable: true},
	} {
		if got, ok := parseMapping(line); !ok || got != want {
			t.Errorf("%q: got %+v", line, got)
		}
	}
	if got, ok := parseMapping("1000 rw-p\n"); ok {
		t.Errorf("a broken line gave %+v", got)
	}
}

func TestOwnMappings(t *testing.T) {
	exe, _ := os.Executable()
	for _, pid := range []int{Self, os.Getpid()} {
		if !slices.ContainsFunc(Mappings(pid), func(m Mapping) bool { return m.Executable && m.Path == exe }) {
			t.Errorf("process %d does not map %s", pid, exe)
		}
	}
}
