package test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// startsContainer returns the commands by which a shell does what containerd does for a pod: it
// describes a container, makes its cgroup and enters it. Each attempt has another id.
func (s *scene) startsContainer(label string, attempt int) string {
	s.Helper()
	id, name := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, s.Name(), label, attempt))), strings.Split(label, "/")
	bundle := "/run/containerd/io.containerd.runtime.v2.task/k8s.io/" + id
	s.must(os.MkdirAll(bundle, 0o755))
	s.Cleanup(func() { s.must(os.RemoveAll(bundle)) })
	s.must(os.WriteFile(filepath.Join(bundle, "config.json"), fmt.Appendf(nil, `{"annotations":{"io.kubernetes.cri.sandbox-namespace":%q,`+
		`"io.kubernetes.cri.sandbox-name":%q,"io.kubernetes.cri.container-name":%q}}`, name[0], name[1], name[2]), 0o644))
	return s.laterCgroup("kubepods.slice", "cri-containerd-"+id+".scope")
}

// laterCgroup returns the commands by which a shell makes a cgroup and enters it.
func (s *scene) laterCgroup(parent, name string) string {
	s.Helper()
	s.cgroup(parent)
	dir := filepath.Join("/sys/fs/cgroup", parent, name)
	s.Cleanup(func() {
		s.await("an empty cgroup", func() bool { err := os.Remove(dir); return err == nil || os.IsNotExist(err) })
	})
	return fmt.Sprintf("mkdir %s; echo $$ >%[1]s/cgroup.procs; ", dir)
}

func TestPodsByName(t *testing.T) {
	s := beginWide(t)
	old := s.target("sh", "-c", s.startsContainer("shop/web-1/app", 0)+"exec family steps old")
	sysreel := s.json("--pod", "shop/web-*", "-e", "chdir").attached()
	reel := s.command("sysreel", "trace", "record", "-o", "all.reel", "--namespace", "shop,blog", "-e", "chdir").start().logs("attached to ")

	report := s.command("sysreel", "stuck", "--pod", "web-1").exits(0).stdout()
	s.matches(report, `(?m)^\[shop/web-1/app\] family/`+old.id())
	old.step().exits(0)
	s.command("sh", "-ec", s.startsContainer("shop/web-1/app", 1)+"family mark restarted; "+
		s.startsContainer("shop/db-0/app", 0)+"family mark database; "+s.startsContainer("blog/web-2/app", 0)+"family mark blog; "+
		s.startsContainer("shop/web-2/proxy", 0)+"family mark sidecar").exits(0)
	s.command("family", "mark", "host").exits(0)

	sysreel.signal(syscall.SIGINT).finish().without("chdir ret=0").marks("old", "restarted", "sidecar").
		has(1, marked("restarted")+" namespace=shop pod=web-1 container=app").has(1, marked("sidecar")+" pod=web-2 container=proxy")

	reel.signal(syscall.SIGINT).exits(0)
	s.json("-i", "all.reel").finish().without("chdir ret=0").marks("old", "restarted", "database", "blog", "sidecar")
	s.json("-i", "all.reel", "--namespace", "shop", "--container", "app").finish().without("chdir ret=0").marks("old", "restarted", "database")
	s.matches(s.text("-i", "all.reel", "--pod", "db-0").exits(0).stderr(), `\[shop/db-0/app\] family/\d+ chdir\(`)
}

func TestContainersHaveRowsOfTheirOwn(t *testing.T) {
	s := beginWide(t)
	sysreel := s.json("--namespace", "shop", "--digest=files").start().logs("waiting for one to start").logs("attached to ")
	counts := s.json("--pod", "web-1", "--summary-mode=total", "-s", "-e", "chdir").attached()
	s.command("sh", "-ec", s.startsContainer("shop/web-1/app", 0)+"family mark /same; "+s.startsContainer("shop/web-1/app", 1)+"family mark /same; "+
		s.startsContainer("shop/db-0/app", 0)+"family mark /same").exits(0)
	sysreel.signal(syscall.SIGINT).digests(0).has(2, "type=missing name=same").has(2, "type=file path="+filepath.Join(binDir, "family")).
		has(1, "type=missing name=same pod=web-1 misses=2").has(1, "type=missing name=same pod=db-0 misses=1")
	counts.signal(syscall.SIGINT).exits(0).trace().has(1, "type=summary").has(1, "type=summary syscalls.0.name=chdir syscalls.0.calls=2")
}

func TestUnitIsFollowedAcrossARestart(t *testing.T) {
	s := beginWide(t)
	start := s.laterCgroup("system.slice", "web.service")
	s.command("sh", "-ec", start).exits(0)
	restart := "rmdir /sys/fs/cgroup/system.slice/web.service; " + start
	s.marksOf(s.laterCgroup("system.slice", "other.service")+"family mark other; "+restart+"family mark restarted", "--unit", "web").marks("restarted")
}

func TestRecordFollowsLaterContainers(t *testing.T) {
	s := beginWide(t)
	s.must(os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte("+pids"), 0))
	wanted, other := s.startsContainer("shop/web-1/app", 0), s.startsContainer("shop/db-0/app", 0)
	sysreel := s.record("--pod", "web-1", "-e", "syscalls:sys_enter_chdir").recording()
	events := func() int { return strings.Count(sysreel.descriptors(), "perf_event") }
	before := events()
	target := s.target("sh", "-c", wanted+"exec family steps later")
	s.await("an event of the container on each CPU", func() bool { return events() >= before+2 })
	s.command("sh", "-ec", other+"family mark other").exits(0)
	target.step().exits(0)
	if kept := sysreel.signal(syscall.SIGINT).exits(0).tally().Kept; kept != 1 {
		t.Errorf("%d samples, want 1", kept)
	}
}

// descriptors returns what the descriptors of a process lead to, a line for each.
func (p *process) descriptors() (text string) {
	links, _ := filepath.Glob("/proc/" + p.id() + "/fd/*")
	for _, link := range links {
		to, _ := os.Readlink(link)
		text += to + "\n"
	}
	return text
}
