package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

const (
	// metaPackage leads to the current point release. Its headers serve all
	// architectures, since they are in the package that those have in common.
	metaPackage = "linux-headers-6.12-amd64"
	// shimDir holds the headers that a kernel's build or a C library would add.
	shimDir = "shim"
)

// kernelHeaders returns the root of a tree of kernel headers, which it unpacks
// into the user's cache on first use.
func kernelHeaders() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "sysreel")
	root := filepath.Join(cache, metaPackage)
	if _, err := os.Stat(root); err != nil {
		if err := unpack(cache, root); err != nil {
			return "", err
		}
	}
	return root, writeShims(root)
}

func unpack(cache, root string) (err error) {
	depends, err := output(exec.Command("apt-cache", "depends", metaPackage))
	if err != nil {
		return err
	}
	m := regexp.MustCompile(`(linux-headers-6\.12\.\S+)-amd64`).FindStringSubmatch(depends)
	if m == nil {
		return fmt.Errorf("apt does not know %s: it takes Debian 12 and apt-get update", metaPackage)
	}
	common := m[1] + "-common"

	if err := os.MkdirAll(cache, 0o755); err != nil {
		return err
	}
	tmp, err := os.MkdirTemp(cache, "unpack")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(tmp)) }()

	cmd := exec.Command("sh", "-c", `apt-get download "$0" && dpkg-deb -x ./*.deb .`, common)
	cmd.Dir = tmp
	if _, err := output(cmd); err != nil {
		return err
	}
	// A concurrent run may already have unpacked the same files.
	if err := os.Rename(filepath.Join(tmp, "usr/src", common), root); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

// writeShims adds the headers that are missing from an unbuilt tree: empty ones
// for those that the prelude replaces, and the generic form of each asm header
// for an architecture that has none of its own.
func writeShims(root string) error {
	shims := map[string]string{}
	for _, name := range []string{
		"linux/compiler.h", "linux/compiler_types.h", "stdlib.h", "string.h", "time.h", "unistd.h",
		"sys/ioctl.h", "sys/socket.h", "sys/time.h", "sys/types.h",
	} {
		shims[name] = ""
	}
	generic, err := os.ReadDir(filepath.Join(root, "include/uapi/asm-generic"))
	if err != nil {
		return err
	}
	for _, h := range generic {
		shims["asm/"+h.Name()] = "#include <asm-generic/" + h.Name() + ">\n"
	}
	for name, text := range shims {
		path := filepath.Join(root, shimDir, name)
		if _, err := os.Stat(path); err == nil {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
