package test

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
)

// twice records a script as a.reel and, after a change, as b.reel. Each run has a
// directory of its own, which prepare fills.
func (s *scene) twice(prepare, change, script string, flags ...string) {
	s.Helper()
	for _, run := range []string{"a", "b"} {
		before := fmt.Sprintf("mkdir %[1]s && cd %[1]s && %s", run, prepare)
		if run == "b" && change != "" {
			before += " && " + change
		}
		record := append(append([]string{"record", "-o", s.path(run + ".reel")}, flags...), "sh", "-c", script)
		s.text(record...).under(before + ` && exec "$@"`).start().status()
	}
}

func (s *scene) diff(status int, args ...string) string {
	s.Helper()
	return s.command(append([]string{"sysreel", "diff"}, args...)...).exits(status).stdout()
}

// cause checks that one of the first ten lines matches.
func (s *scene) cause(expr string) {
	s.Helper()
	all := lines(s.diff(1, "a.reel", "b.reel"))
	s.matches(strings.Join(all[:min(10, len(all))], "\n"), expr)
}

const smallProject = `for n in a b c; do printf '#include "config.h"\nint %s;\n' $n > $n.c; done && echo '#define X' > config.h &&
	echo 'int main(void) {}' > main.c && printf 'prog: a.o b.o c.o main.o\n\t$(CC) -o $@ $^\n' > Makefile`

func TestPlainRunsDifferInNothing(t *testing.T) {
	const server = `import os, socket, tempfile, threading, subprocess, multiprocessing
with tempfile.TemporaryDirectory() as d, tempfile.NamedTemporaryFile() as f:
    subprocess.run(["cp", f.name, d + "/copy"])
    open(f"/proc/{os.getpid()}/status").read()
listener = socket.create_server(("127.0.0.1", 0))
threads = [threading.Thread(target=lambda: socket.create_connection(listener.getsockname()).close()) for _ in range(4)]
[t.start() for t in threads], [listener.accept() for _ in threads], [t.join() for t in threads]
pool = multiprocessing.Pool(3)
pool.map(os.stat, ["/", "/usr", "/etc", "/dev"] * 5), pool.close(), pool.join()`
	for name, run := range map[string][2]string{
		"python": {"cat > x.py <<'E'\n" + server + "\nE\ntrue", "/usr/bin/python3 -B x.py"},
		"git":    {"echo text > file", "git init -q . && git add file && git status --short && git hash-object -w file"},
		"make":   {smallProject, "make -s -j4"},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, needHost)
			s.twice(run[0], "", run[1], "--env")
			s.matches(s.diff(0, "a.reel", "b.reel"), `^Nothing differs but timing\.\n`, `the working directories \S+/a and \S+/b`)
			s.parse(s.diff(0, "--format=json", "a.reel", "b.reel")).has(0, "type=difference").has(1, "type=diff differences=0")
		})
	}
}

func TestDiffPutsTheCauseFirst(t *testing.T) {
	t.Run("header", func(t *testing.T) {
		s := begin(t, needHost)
		s.twice(smallProject, "rm config.h", "make -s -j4")
		s.cause(`cc1: openat \S+/b/config.h: succeeds in A, fails with ENOENT in B`)
		s.parse(s.diff(1, "--format=json", "a.reel", "b.reel")).has(1, `type=difference kind=call program=cc1 a=succeeds uncertain=false`)
	})
	t.Run("reason", func(t *testing.T) {
		s := begin(t, needHost)
		s.twice("mkdir -p etc/app && touch etc/app/conf", "rm -r etc/app", "cat etc/app/conf", "--why")
		s.cause(`fails with ENOENT in B\n +why: etc/app does not exist \(found afterwards\)\n`)
		s.parse(s.diff(1, "--format=json", "a.reel", "b.reel")).has(1, `type=difference kind=call why="etc/app does not exist (found afterwards)"`)
	})
	t.Run("before an exec", func(t *testing.T) {
		s := begin(t, needHost)
		s.twice("mkdir inner", "rmdir inner", "cd inner && exec true")
		s.cause(`^call +sh: chdir \S+/inner: succeeds in A, fails with ENOENT in B\ncommand `)
	})
	t.Run("route", func(t *testing.T) {
		s := begin(t, needHost)
		s.twice("echo 10.1.1.2/24 > net", "echo 10.2.1.2/24 > net",
			`unshare -n sh -c 'ip link set lo up; echo addr add $(cat net) dev lo | ip -batch -; ip route add 10.9.0.0/16 via 10.1.1.1'`, "--why")
		// ip link also tries the kernel out with a request that is refused in both runs.
		s.cause(`^call +ip: recvmsg NETLINK socket: at times fails with ENODEV in A, at times fails with ENODEV or ENETUNREACH in B\n +why: netlink: Nexthop has invalid gateway\n`)
	})
	t.Run("library", func(t *testing.T) {
		s := begin(t, needHost)
		s.twice("mkdir lib", "cp /usr/lib/*-linux-gnu/libz.so.1 lib && export LD_LIBRARY_PATH=$PWD/lib", "/usr/bin/python3 -B -c pass", "--env")
		s.cause(`environment sh: LD_LIBRARY_PATH: unset in A, "\S+/b/lib" in B\n(.*\n)?library +python3: libz.so.1: /\S+ in A, \S+/b/lib/libz.so.1 in B`)
	})
	t.Run("module", func(t *testing.T) {
		s := begin(t, needHost)
		s.twice("touch helper.py", "rm helper.py", "/usr/bin/python3 -B -c 'import helper'")
		s.cause(`(?s)python3: \S+/helper.py: found in A, not looked for in B.*exits with 0 in A, exits with 1 in B`)
	})
	t.Run("program", func(t *testing.T) {
		s := begin(t, needHost)
		s.twice(`mkdir bin && export PATH=$PWD/bin:$PATH`, "cp /bin/false bin/uname", "uname; true")
		s.cause(`^program +sh: uname: \S+ in A, \S+/b/bin/uname in B`)
	})
	t.Run("peer", func(t *testing.T) {
		s := begin(t, needHost)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		s.must(err)
		connect := fmt.Sprintf(`import socket; socket.create_connection(("127.0.0.1", %d), timeout=60)`, listener.Addr().(*net.TCPAddr).Port)
		s.text("record", "-o", "a.reel", "/usr/bin/python3", "-B", "-c", connect).exits(0)
		s.must(listener.Close())
		s.text("record", "-o", "b.reel", "/usr/bin/python3", "-B", "-c", connect).exits(1)
		s.cause(`^peer +python3: TCP ` + listener.Addr().String() + `: reached in A, fails with ECONNREFUSED in B`)
	})
}

func TestDiffSaysWhereTimeGrewAndWhatItLacks(t *testing.T) {
	s := begin(t, needHost)
	s.twice("echo 0 > delay", "echo 0.3 > delay", `/usr/bin/python3 -B -c 'import time; time.sleep(float(open("delay").read()) + 1e-6)'`)
	s.matches(s.diff(0, "a.reel", "b.reel"), `GREW BY[^$]* python3: clock_nanosleep\n`)

	s.text("record", "-o", "all.reel", "family", "tree").exits(0)
	s.text("record", "-o", "some.reel", "-e", "chdir", "family", "tree").exits(0)
	s.matches(s.diff(0, "all.reel", "some.reel"), `^sysreel: A and B have different selections`)
	s.text("record", "-o", "requests.reel", "--requests", "--syscalls", "family", "tree").exits(0)
	s.matches(s.diff(0, "all.reel", "requests.reel"), `sysreel: requests, .* are not compared`)
	whole := read(s.path("all.reel"))
	s.must(os.WriteFile(s.path("cut.reel"), []byte(whole[:len(whole)-10]), 0o600))
	s.command("chmod", "a+r", "all.reel", "cut.reel").exits(0)
	s.matches(s.command("sysreel", "diff", "all.reel", "cut.reel").asNobody().exits(0).stdout(), `^sysreel: B is cut or damaged`)

	for args, complaint := range map[string]string{
		"all.reel":                      "takes two files",
		"all.reel absent":               "absent: no such file",
		"all.reel a/delay":              "a/delay: .*not a",
		"-o all.reel all.reel cut.reel": "a file that is compared",
	} {
		s.command(append([]string{"sysreel", "diff"}, strings.Fields(args)...)...).exits(125).logs(complaint)
	}
}

func TestDiffOfProfiles(t *testing.T) {
	s := begin(t, needHost)
	s.must(os.WriteFile(s.path("work.c"), []byte(`#include <stdlib.h>
volatile long sink;
void steady(void) { for (long i = 0; i < 20000000; i++) sink++; }
void slower(long n) { for (long i = 0; i < n; i++) sink++; }
int main(int, char **argv) { steady(); slower(atol(argv[1])); }`), 0o600))
	s.command("sh", "-c", "gcc -std=c2x -o old work.c && cp old new").exits(0)
	s.command("sysreel", "record", "-g", "-o", "a.data", "./old", "1").exits(0)
	s.command("sysreel", "record", "-g", "-o", "b.data", "./new", "200000000").exits(0)
	s.matches(s.diff(0, "a.data", "b.data"), `FUNCTION\n +\+[\d.]+ m?s +0\.00% +\d+\.\d+% .* slower \(new\)\n`)
	if steady := s.parse(s.diff(0, "--format=json", "a.data", "b.data")).one("type=function name=steady"); steady.number("own_a") == 0 || steady.number("own_b") == 0 {
		s.Errorf("a function of both programs is %v", steady)
	}
	s.matches(s.diff(0, "--format=flamegraph", "a.data", "b.data"), `"before":\[`)
}
