package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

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

// ownSources makes apt read one list of sources in place of the machine's.
const ownSources = `
Dir::Etc::SourceList "%s";
Dir::Etc::SourceParts "/dev/null";
`

// A deb names a Debian package.
type deb struct {
	name  string
	suite string // empty for the suites in the machine's own sources
}

// fetch returns the file whose name matches pattern in a Debian package, or in
// the image that a kernel's meta-package stands for. It installs nothing.
func fetch(arch string, pkg deb, pattern string) (string, error) {
	dir, err := cache.Dir(filepath.Join("debian", pkg.suite, pkg.name+"_"+arch), func(dir string) error {
		fmt.Fprintf(os.Stderr, "vm: fetching %s for %s\n", pkg.name, arch)
		work := filepath.Join(dir, "work")
		defer os.RemoveAll(work)
		state, err := newAptState(work, arch)
		if err == nil && pkg.suite != "" {
			err = state.switchTo(pkg.suite)
		}
		if err != nil {
			return err
		}
		file, err := state.extract(pkg.name, pattern)
		if err != nil {
			return err
		}
		return os.Rename(file, filepath.Join(dir, filepath.Base(file)))
	})
	if err != nil {
		return "", fmt.Errorf("fetch %s: %w", pkg.name, err)
	}
	return only(filepath.Join(dir, "*"))
}

// An aptState is a directory in which apt keeps package lists and downloads.
type aptState struct {
	dir, config string
	// updateErr is kept for later. One unreachable source fails an update, which
	// matters only if a package was to come from there.
	updateErr error
}

func newAptState(dir, arch string) (*aptState, error) {
	if err := os.MkdirAll(filepath.Join(dir, "lists", "partial"), 0o755); err != nil {
		return nil, err
	}
	a := &aptState{dir: dir}
	return a, a.update(fmt.Sprintf(aptConfig, dir, arch))
}

// update adds to the configuration and fetches the package lists.
func (a *aptState) update(config string) error {
	a.config += config
	if err := os.WriteFile(filepath.Join(a.dir, "apt.conf"), []byte(a.config), 0o644); err != nil {
		return err
	}
	_, a.updateErr = a.run("apt-get", "update")
	return nil
}

func (a *aptState) run(tool string, args ...string) (string, error) {
	cmd := exec.Command(tool, append([]string{"-q", "-c", "apt.conf"}, args...)...)
	cmd.Dir = a.dir
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	return build.Output(cmd)
}

// switchTo replaces the machine's sources with another suite on the same mirror.
// The installed keyring may be older than that suite, so the current one is
// fetched first, which the installed one vouches for.
func (a *aptState) switchTo(suite string) error {
	mirrors, err := a.run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Created-By: Packages", "Label: Debian")
	if err != nil {
		return err
	}
	mirror, _, _ := strings.Cut(mirrors, "\n")
	if mirror == "" {
		return errors.Join(errors.New("no Debian mirror among the machine's apt sources"), a.updateErr)
	}
	keyring, err := a.extract("debian-archive-keyring", "debian-archive-keyring.gpg")
	if err != nil {
		return err
	}
	list := filepath.Join(a.dir, "sources.list")
	if err := os.WriteFile(list, fmt.Appendf(nil, "deb [signed-by=%s] %s %s main\n", keyring, mirror, suite), 0o644); err != nil {
		return err
	}
	return a.update(fmt.Sprintf(ownSources, list))
}

// kernelPart matches a dependency on the way from a meta-package to vmlinuz.
// Newer kernels have it in linux-binary-*, on which linux-image-* depends.
var kernelPart = regexp.MustCompile(`Depends: (linux-(?:image|binary)-\S+)`)

// extract unpacks a package and returns its first file whose name matches pattern.
func (a *aptState) extract(pkg, pattern string) (string, error) {
	depends, err := a.run("apt-cache", "depends", pkg)
	if err != nil {
		return "", errors.Join(err, a.updateErr)
	}
	if m := kernelPart.FindStringSubmatch(depends); m != nil {
		return a.extract(m[1], pattern)
	}
	if _, err := a.run("apt-get", "download", pkg); err != nil {
		return "", err
	}
	archive, err := only(filepath.Join(a.dir, pkg+"_*.deb"))
	if err != nil {
		return "", err
	}
	tree := filepath.Join(a.dir, pkg)
	if _, err := build.Output(exec.Command("dpkg-deb", "--extract", archive, tree)); err != nil {
		return "", err
	}
	var found []string
	err = filepath.WalkDir(tree, func(file string, entry fs.DirEntry, err error) error {
		if ok, _ := filepath.Match(pattern, filepath.Base(file)); err == nil && ok && entry.Type().IsRegular() {
			found = append(found, file)
		}
		return err
	})
	if err != nil || len(found) == 0 {
		return "", errors.Join(fmt.Errorf("%s has no file named %s", pkg, pattern), err)
	}
	return found[0], nil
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
