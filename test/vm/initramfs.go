package main

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"sysreel/test/internal/build"
)

//go:embed init.sh
var initScript string

// binDir holds sysreel, the test programs and the files of -with.
const binDir = "/opt/bin"

// commonFiles returns a directory with what all guests of an architecture have.
// It is filled by the first guest that asks.
func (j *job) commonFiles(arch string) (string, error) {
	root := filepath.Join(j.scratch, arch)
	fill, _ := j.fills.LoadOrStore(arch, sync.OnceValue(func() error {
		busybox, err := fetch(arch, deb{name: "busybox-static"}, "busybox")
		if err != nil {
			return err
		}
		if err := install(root, "bin/busybox", busybox); err != nil {
			return err
		}
		if err := build.Binaries(arch, filepath.Join(root, binDir)); err != nil || j.shell != "" {
			return err
		}
		return build.Tests(arch, j.pkg, filepath.Join(root, "tests"))
	}))
	return root, fill.(func() error)()
}

// ownFiles fills root with what only this guest has.
func (g guest) ownFiles(root string, j *job) error {
	programs := slices.Clone(j.files)
	environment := []string{"PATH=" + binDir + ":/bin", "HOME=/root", "CI=true", build.BinVar + "=" + binDir, build.GuestVar + "=" + g.name}
	if j.containers {
		environment = append(environment, "SYSREEL_TEST_PIVOT=true")
	}
	if j.run == "" && !j.full {
		environment = append(environment, build.ShareVar+"="+g.share)
	}
	if g.newest {
		environment = append(environment, build.NewestVar+"=true")
		if g.arch == runtime.GOARCH {
			perf, err := exec.LookPath("perf")
			if err != nil {
				return fmt.Errorf("%w; `make test-vm` installs it", err)
			}
			programs = append(programs, perf)
		}
	}
	if g.wantsPMU(j) {
		if err := g.installPMU(root); err != nil {
			return err
		}
	}
	for _, program := range programs {
		if err := installProgram(root, program); err != nil {
			return err
		}
	}
	for name, text := range map[string]string{
		"init":            initScript,
		"job":             g.command(j) + "\n",
		"etc/environment": strings.Join(environment, "\n") + "\n",
		"etc/passwd":      "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n",
		"etc/group":       "root:x:0:\nusers:x:100:nobody\nnogroup:x:65534:\n",
		"etc/hosts":       "127.0.0.1 localhost\n",
	} {
		if err := write(root, name, []byte(text)); err != nil {
			return err
		}
	}
	return nil
}

// command returns the shell command that the guest runs.
func (g guest) command(j *job) string {
	if j.shell != "" {
		return j.shell
	}
	run := j.run
	if run == "" && !j.full && j.pkg == endToEnd {
		run = g.focus
	}
	// The tests give up before the runner does, since they can tell where they are stuck.
	command := fmt.Sprintf("exec /tests -test.run=%s -test.count=%d -test.v=%t -test.timeout=%v", quote(run), j.count, j.verbose, j.timeout*9/10)
	if g.newest {
		// While one test's tracer is preempted in a map operation, the kernel skips the hooks of the others.
		command += " -test.parallel=1"
	}
	return command
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// installProgram puts a file on the guest's PATH, and the shared libraries that
// it needs where the host has them.
func installProgram(root, file string) error {
	// ldd fails for a file that needs no library.
	needed, _ := exec.Command("ldd", file).Output()
	for _, m := range libraryPath.FindAllStringSubmatch(string(needed), -1) {
		if err := install(root, m[1], m[1]); err != nil {
			return err
		}
	}
	return install(root, filepath.Join(binDir, filepath.Base(file)), file)
}

func install(root, name, from string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return write(root, name, data)
}

func write(root, name string, data []byte) error {
	file := filepath.Join(root, name)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o755)
}

// initramfs writes the guest's file system to an archive, and returns its name.
func (g guest) initramfs(j *job) (string, error) {
	common, err := j.commonFiles(g.arch)
	if err != nil {
		return "", err
	}
	own, err := os.MkdirTemp(j.scratch, g.name)
	if err != nil {
		return "", err
	}
	if err := g.ownFiles(own, j); err != nil {
		return "", err
	}
	file := own + ".cpio"
	if err := archive(file, common, own); err != nil {
		return "", fmt.Errorf("write the initramfs: %w", err)
	}
	return file, nil
}

func quote(s string) string {
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// archive packs the directories and files under the roots in cpio's "newc" format.
// A later file replaces an earlier one of the same name. All belong to root, and
// anyone may read and run them.
func archive(file string, roots ...string) error {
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
	for _, root := range roots {
		tree := os.DirFS(root)
		err = errors.Join(err, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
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
		}))
	}
	add("TRAILER!!!", 0, nil)
	return errors.Join(err, w.Flush(), f.Close())
}
