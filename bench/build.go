package main

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// lastRelease is the commit with which the work tree is compared.
const lastRelease = "45eafde"

// build makes the programs that no flag has supplied.
func (b *bench) build() error {
	if b.bin == "" {
		b.bin = b.dir
		if err := b.runIn(".", "go", "build", "-o", b.bin, "sysreel/bench/floor", "sysreel/bench/load"); err != nil {
			return err
		}
	}
	if b.sysreel == "" && (b.uses(sysreel) || b.uses(again) || b.uses(safe)) {
		b.sysreel = filepath.Join(b.dir, "sysreel")
		if err := b.buildSysreel(".", b.sysreel); err != nil {
			return err
		}
	}
	if info, err := os.Stat(b.released); err == nil && info.Mode().IsRegular() || !b.uses(released) {
		return nil
	}
	revision := b.released
	b.released = filepath.Join(b.dir, "released")
	if err := b.buildRevision(revision, b.released); err != nil {
		return fmt.Errorf("build %s (give -released a binary, or leave released out of -tools): %w", revision, err)
	}
	return nil
}

// buildSysreel builds as a release does. PGO is spelt out, since GOFLAGS can turn it off.
func (b *bench) buildSysreel(source, binary string) error {
	fmt.Fprintln(os.Stderr, "bench: building", filepath.Base(binary))
	return b.runIn(source, "go", "build", "-pgo=auto", "-trimpath", "-buildvcs=false", "-o", binary, "sysreel/cmd/sysreel")
}

func (b *bench) buildRevision(revision, binary string) error {
	source, err := os.MkdirTemp(b.dir, "source")
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	const unpack = `cd "$(git rev-parse --show-toplevel)" && git archive -o "$1/tar" "$0" && tar -C "$1" -xf "$1/tar"`
	if err := b.runIn(".", "sh", "-c", unpack, revision, source); err != nil {
		return err
	}
	return b.buildSysreel(source, binary)
}

// runIn runs a step of a build in a directory.
func (b *bench) runIn(dir string, argv ...string) error {
	cmd := exec.CommandContext(b.ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", argv[0], err, out)
	}
	return nil
}

// lacksPGO reports whether a file is a Go program that was built without a profile.
func lacksPGO(binary string) bool {
	info, err := buildinfo.ReadFile(binary)
	return err == nil && !slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool { return s.Key == "-pgo" })
}
