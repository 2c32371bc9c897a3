package stuck

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestALockIsFoundByItsNameOnceTimeIsUp(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "lock"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	own := descriptor{os.Getpid(), os.Getpid(), int(f.Fd())}
	if err := unix.Flock(own.fd, unix.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	files := newOpenFiles(time.Now().Add(time.Hour), nil)
	files.listProcess(own.pid)
	files.deadline = time.Time{}
	if locks := files.locksOn(own); !slices.ContainsFunc(locks, func(l heldLock) bool { return l.by == own }) || files.incomplete() == "" {
		t.Errorf("locks %+v, gap %q", locks, files.incomplete())
	}
}
