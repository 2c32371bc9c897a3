package test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// The hierarchy has a name and no controller, as systemd's has on a version 1 host.
func TestTheCureForAContainerInCgroupV1Works(t *testing.T) {
	s := begin(t, needGuest, needSolitude)
	s.must(os.Mkdir(s.path("v1"), 0o755))
	const mount = `mount -nt cgroup -o none,name=test cgroup v1; `
	dir := "v1/docker/abc" + strings.Repeat("0", 61)
	container := s.command("sh", "-c", `family steps old; family mark new`).
		withMounts(mount + `mkdir -p ` + dir + `; echo $$ >` + dir + `/cgroup.procs; exec "$@"`).start()
	container.says("ready")

	var cure []string
	for _, host := range []string{mount, mount + `umount -nl /sys/fs/cgroup; `} {
		refusal := s.text("--container", "abc").withMounts(host + `exec "$@"`)
		refusal.refuses(`cgroup v1`, ` -p `+container.id()+`$`)
		cure = strings.Fields(regexp.MustCompile(`-p \S+`).FindString(refusal.stderr()))
		s.text("--container", "def").withMounts(host + `exec "$@"`).refuses(`no running container`)
	}
	sysreel := s.json(append(cure, "-e", "chdir")...).attached()
	container.step().exits(0)
	sysreel.finish().marks("old", "new")
}
