package main

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/test/internal/build"
)

//go:embed init.sh
var initScript string

// binDir holds sysreel, the test programs and the files of -with.
const binDir = "/opt/bin"

// populate makes the guest's file system under root.
func (g guest) populate(root string, j *job) error {
	busybox, err := fetch(g.arch, "busybox-static", "bin/busybox")
	if err != nil {
		return err
	}
	for _, dir := range []string{binDir, "bin", "etc"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
			return err
		}
	}
	if err := build.Binaries(g.arch, filepath.Join(root, binDir)); err != nil {
		return err
	}

	command := j.shell
	if command == "" {
		if err := build.Tests(g.arch, j.pkg, filepath.Join(root, "tests")); err != nil {
			return err
		}
		// The tests give up first, as they can tell where they are stuck.
		command = fmt.Sprintf("exec /tests -test.run=%s -test.count=%d -test.v=%t -test.timeout=%v",
			quote(j.run), j.count, j.verbose, j.timeout*9/10)
	}
	files := map[string]string{
		"init": initScript,
		"job":  command + "\n",
		"etc/environment": fmt.Sprintf("PATH=%s:/bin\nHOME=/root\nCI=true\n%s=%s\n%s=%s\n",
			binDir, build.BinVar, binDir, build.GuestVar, g.name),
		"etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n",
		"etc/group":  "root:x:0:\nusers:x:100:nobody\nnogroup:x:65534:\n",
		"etc/hosts":  "127.0.0.1 localhost\n",
	}
	copies := map[string]string{"bin/busybox": busybox}
	for _, file := range j.files {
		copies[filepath.Join(binDir, filepath.Base(file))] = file
	}
	for name, from := range copies {
		data, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		files[name] = string(data)
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(root, name), []byte(data), 0o755); err != nil {
			return err
		}
	}
	return nil
}

func quote(s string) string {
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// archive packs the directories and files under root in cpio's "newc" format.
// Whoever builds it, all belong to root and anyone may read and run them.
func archive(root, file string) error {
	f, err := os.Create(file)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	padding := func(n int) []byte { return make([]byte, -n&3) }
	add := func(name string, mode int, data []byte) {
		// Inode, mode, uid, gid, links, mtime, size, four device numbers, name size, checksum.
		header := fmt.Sprintf("070701%08x%08x%016x%08x%08x%08x%032x%08x%08x%s\x00", 0, mode, 0, 1, 0, len(data), 0, len(name)+1, 0, name)
		for _, part := range [][]byte{[]byte(header), padding(len(header)), data, padding(len(data))} {
			_, _ = w.Write(part) // Flush reports the error.
		}
	}
	tree := os.DirFS(root)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			add(name, unix.S_IFDIR|0o755, nil)
			return nil
		}
		data, err := fs.ReadFile(tree, name)
		add(name, unix.S_IFREG|0o755, data)
		return err
	})
	add("TRAILER!!!", 0, nil)
	return errors.Join(err, w.Flush(), f.Close())
}
