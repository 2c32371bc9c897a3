package main

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"sysreel/test/internal/build"
	"sysreel/test/internal/cache"
)

//go:embed pmu/testpmu.c
var pmuSource []byte

// wantsPMU reports whether the guest gets the test PMU. Debian's tools for building modules
// are programs of the guest's architecture, as perf must be.
func (g guest) wantsPMU(j *job) bool {
	test, _, _ := strings.Cut(j.run, "/")
	selected, _ := regexp.MatchString(test, "TestHardwareTrace") // The tests report a bad pattern.
	return g.pmu && g.arch == runtime.GOARCH && j.pkg == endToEnd && selected
}

// installPMU puts the module and perf into build.PMUDir. That is not on the PATH, so the
// other tests that run perf stay in the newest guest.
func (g guest) installPMU(root string) error {
	module, err := g.buildPMU()
	if err != nil {
		return fmt.Errorf("build the test PMU: %w\n`make test-vm` installs the compiler; if Debian has dropped this kernel, delete ~/.cache/sysreel/debian", err)
	}
	perf, err := exec.LookPath("perf")
	if err != nil {
		return fmt.Errorf("%w; `make test-vm` installs it", err)
	}
	if err := errors.Join(install(root, filepath.Join(build.PMUDir, "testpmu.ko"), module), installProgram(root, perf)); err != nil {
		return err
	}
	return os.Rename(filepath.Join(root, binDir, "perf"), filepath.Join(root, build.PMUDir, "perf"))
}

func (g guest) buildPMU() (string, error) {
	kernel, err := fetch(g.arch, g.kernel, "vmlinuz*")
	if err != nil {
		return "", err
	}
	release := strings.TrimPrefix(filepath.Base(kernel), "vmlinuz-")
	dir, err := cache.Dir(fmt.Sprintf("debian/testpmu-%s-%.8x", release, sha256.Sum256(pmuSource)), func(dir string) error {
		headers, err := g.headers(release)
		if err != nil {
			return err
		}
		if err := errors.Join(write(dir, "testpmu.c", pmuSource), write(dir, "Kbuild", []byte("obj-m := testpmu.o\n"))); err != nil {
			return err
		}
		// The Makefile of a flavor only includes the common one, by its installed path.
		common := filepath.Join(headers, commonHeaders(release))
		cmd := exec.Command("make", "-f", filepath.Join(common, "Makefile"), "M="+dir, "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules")
		cmd.Dir = filepath.Join(headers, "linux-headers-"+release)
		// A make that runs us would pass on its variables.
		cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
		_, err = build.Output(cmd)
		return err
	})
	return filepath.Join(dir, "testpmu.ko"), err
}

// commonHeaders names the package that all flavors of a release such as 6.1.0-59-cloud-amd64 share.
func commonHeaders(release string) string {
	abi, _, _ := strings.Cut(release, "-cloud-")
	return "linux-headers-" + abi + "-common"
}

// headers returns the /usr/src of the packages that a module is built with. It installs nothing.
func (g guest) headers(release string) (string, error) {
	dir, err := cache.Dir("debian/linux-headers-"+release, func(dir string) error {
		fmt.Fprintf(os.Stderr, "vm: fetching the headers of %s\n", release)
		work := filepath.Join(dir, "work")
		defer os.RemoveAll(work)
		state, err := newAptState(work, g.arch)
		if err != nil {
			return err
		}
		series := strings.Join(strings.SplitN(release, ".", 3)[:2], ".")
		if _, err := state.run("apt-get", "download", "linux-headers-"+release, commonHeaders(release), "linux-kbuild-"+series); err != nil {
			return errors.Join(err, state.updateErr)
		}
		archives, err := filepath.Glob(filepath.Join(work, "*.deb"))
		for _, archive := range archives {
			if _, err := build.Output(exec.Command("dpkg-deb", "--extract", archive, dir)); err != nil {
				return err
			}
		}
		return err
	})
	return filepath.Join(dir, "usr", "src"), err
}
