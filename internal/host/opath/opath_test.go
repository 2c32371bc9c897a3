package opath

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOpenWithinARoot(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	if err := errors.Join(
		os.WriteFile(in("file"), []byte("text"), 0o600), os.WriteFile(in("empty"), nil, 0o600),
		os.Symlink("/../file", in("link")), unix.Mkfifo(in("fifo"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	root, err := LookUp(nil, dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()

	f, err := Open(root, "/link")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if text, err := io.ReadAll(f); string(text) != "text" {
		t.Errorf("read %q: %v", text, err)
	}
	for path, want := range map[string]string{
		"/fifo":   "/fifo is not a regular file",
		"/empty":  "/empty is empty",
		"/absent": "open /absent: no such file or directory",
	} {
		if _, err := Open(root, path); err == nil || err.Error() != want {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
