// Package build compiles what the end-to-end tests run, for the host or for a
// guest: sysreel, the tests themselves and the C programs of test/testdata.
package build

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"sysreel/test/internal/cache"
)

// The variables through which a guest tells the tests about itself.
const (
	GuestVar  = "SYSREEL_TEST_GUEST"  // the guest's name
	NewestVar = "SYSREEL_TEST_NEWEST" // set in the guest with the newest kernel
	ShareVar  = "SYSREEL_TEST_SHARE"  // the share of the tests that it runs, or "" for all
	BinVar    = "SYSREEL_TEST_BIN"    // the directory that Binaries filled
)

// PMUDir is where one guest has the test PMU's module, and perf.
const PMUDir = "/opt/pmu"

// raceVar, if set, has sysreel built with the race detector.
const raceVar = "SYSREEL_TEST_RACE"

// Binaries puts sysreel and the test programs for a GOARCH into dir.
func Binaries(arch, dir string) error {
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	// Spelt out, since GOFLAGS can change the default.
	stamp := fmt.Sprint("-buildvcs=", Commit() != "")
	cmd := goTool(arch, "build", stamp, "-o", filepath.Join(dir, "sysreel"))
	if os.Getenv(raceVar) != "" {
		// The detector needs cgo. The tags keep the standard library from using it too.
		cmd.Args, cmd.Env = append(cmd.Args, "-race", "-pgo=off", "-tags=osusergo,netgo"), append(cmd.Env, "CGO_ENABLED=1")
	} else if arch != runtime.GOARCH {
		cmd.Args = append(cmd.Args, "-pgo=off") // This shares compiled packages with the tests, and saves minutes.
	}
	cmd.Args = append(cmd.Args, "sysreel/cmd/sysreel")
	if _, err := Output(cmd); err != nil {
		return err
	}
	testdata := filepath.Join(root, "test", "testdata")
	sources, err := filepath.Glob(filepath.Join(testdata, "*.c"))
	if err != nil {
		return err
	}
	headers, err := filepath.Glob(filepath.Join(testdata, "*.h"))
	if err != nil {
		return err
	}
	for _, source := range sources {
		if err := program(arch, source, headers, dir); err != nil {
			return err
		}
	}
	return nil
}

// Commit returns the one that Binaries stamps on sysreel, or "" where the go
// command could not: it takes only a repository whose .git is a directory.
func Commit() string {
	root, err := moduleRoot()
	if err != nil {
		return ""
	}
	if info, err := os.Stat(filepath.Join(root, ".git")); err != nil || !info.IsDir() {
		return ""
	}
	commit, err := Output(exec.Command("git", "-C", root, "rev-parse", "HEAD"))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(commit)
}

func moduleRoot() (string, error) {
	root, err := Output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}"))
	return strings.TrimSpace(root), err
}

// Tests compiles a package's tests for a GOARCH.
func Tests(arch, pkg, file string) error {
	_, err := Output(goTool(arch, "test", "-c", "-vet=off", "-o", file, pkg))
	return err
}

func goTool(arch string, args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0")
	return cmd
}

// A target is an ABI that a kernel runs.
type target struct {
	suffix string // of the program's name
	triple string
}

var targets = map[string][]target{
	"amd64": {{"", "x86_64-linux-gnu"}, {"-i386", "i686-linux-gnu"}},
	"arm64": {{"", "aarch64-linux-gnu"}},
}

var cflags = []string{"-static", "-pthread", "-fuse-ld=lld", "-O1", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE"}

// program compiles NAME.c to NAME in dir, and for amd64 also to NAME-i386.
func program(arch, source string, headers []string, dir string) error {
	name := strings.TrimSuffix(filepath.Base(source), ".c")
	cflags := append([]string{"-s"}, cflags...)
	if name == "stacks" || name == "interpreter" || name == "hits" || name == "stress" || name == "waits" { // The tests use their symbols and lines.
		cflags = append(cflags[1:], "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls")
	}
	sum := sha256.New()
	fmt.Fprintln(sum, cflags, targets[arch])
	for _, file := range append([]string{source}, headers...) {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		sum.Write(text)
	}
	built, err := cache.Dir(fmt.Sprintf("programs/%s-%.8x", name, sum.Sum(nil)), func(out string) error {
		for _, t := range targets[arch] {
			args := append([]string{"--target=" + t.triple, "-o", filepath.Join(out, name+t.suffix), source}, cflags...)
			if _, err := Output(exec.Command("clang-19", args...)); err != nil {
				return fmt.Errorf("%w\n`make test` and `make test-vm` install the compiler and its libraries", err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return os.CopyFS(dir, os.DirFS(built))
}

// Output runs a command and returns what it printed. An error includes the
// command and its complaints.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return string(out), nil
}
