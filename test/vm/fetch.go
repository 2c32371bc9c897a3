package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"sysreel/test/internal/build"
	"sysreel/test/internal/cache"
)

// aptConfig gives apt a state of its own, for one architecture. It reads the
// machine's sources and keys, but runs none of its hooks and changes nothing.
const aptConfig = `
Dir::State "%[1]s";
Dir::State::status "/dev/null";
Dir::Cache "%[1]s";
APT::Architecture "%[2]s";
#clear APT::Architectures;
APT::Architectures { "%[2]s"; };
APT::Sandbox::User "root";
Acquire::Languages "none";
#clear APT::Update;
#clear Acquire::IndexTargets::deb::DEP-11;
`

var kernelImage = regexp.MustCompile(`Depends: (linux-image-\S+)`)

// fetch returns the one file that matches pattern in a Debian package, or in
// the image that a kernel's meta-package stands for. It installs nothing.
func fetch(arch, pkg, pattern string) (string, error) {
	dir, err := cache.Dir("debian/"+pkg+"_"+arch, func(dir string) error {
		fmt.Fprintf(os.Stderr, "vm: fetching %s for %s\n", pkg, arch)
		work := filepath.Join(dir, "work")
		defer os.RemoveAll(work)
		deb, err := download(arch, pkg, work)
		if err != nil {
			return err
		}
		if _, err := build.Output(exec.Command("dpkg-deb", "--extract", deb, work)); err != nil {
			return err
		}
		file, err := only(filepath.Join(work, pattern))
		if err != nil {
			return err
		}
		return os.Rename(file, filepath.Join(dir, filepath.Base(file)))
	})
	if err != nil {
		return "", fmt.Errorf("fetch %s: %w", pkg, err)
	}
	return only(filepath.Join(dir, "*"))
}

func download(arch, pkg, work string) (string, error) {
	if err := os.MkdirAll(filepath.Join(work, "lists", "partial"), 0o755); err != nil {
		return "", err
	}
	config := filepath.Join(work, "apt.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, aptConfig, work, arch), 0o644); err != nil {
		return "", err
	}
	apt := func(tool string, args ...string) (string, error) {
		cmd := exec.Command(tool, append([]string{"-q", "-c", config}, args...)...)
		cmd.Dir = work
		cmd.Env = append(os.Environ(), "LC_ALL=C")
		return build.Output(cmd)
	}

	// One unreachable source fails the update, which matters only if the
	// package was to come from there.
	_, updateErr := apt("apt-get", "update")
	depends, err := apt("apt-cache", "depends", pkg)
	if err != nil && updateErr != nil {
		return "", updateErr
	} else if err != nil {
		return "", err
	}
	if m := kernelImage.FindStringSubmatch(depends); m != nil {
		pkg = m[1]
	}
	if _, err := apt("apt-get", "download", pkg); err != nil {
		return "", err
	}
	return only(filepath.Join(work, "*.deb"))
}

func only(pattern string) (string, error) {
	files, err := filepath.Glob(pattern)
	if err != nil {
		return "", err
	}
	if len(files) != 1 {
		return "", fmt.Errorf("%d files match %s, not one", len(files), pattern)
	}
	return files[0], nil
}
