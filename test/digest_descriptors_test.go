package test

import (
	"strings"
	"testing"
)

func TestDigestOfDescriptors(t *testing.T) {
	check := func(p, digester *process) {
		expected := lines(p.stdout())
		rows := digester.digests(0).has(len(expected), "type=fds").has(1, "type=digest !fds_incomplete !fds_shared")
		for _, line := range expected {
			rows.has(1, strings.TrimPrefix(line, "expect "))
		}
	}
	for _, scenario := range []string{"kinds", "exec"} {
		t.Run(scenario, func(t *testing.T) {
			p := begin(t, needAnyKernel).json("--digest=fds", "leaks", scenario).exits(0)
			check(p, p)
		})
		t.Run(scenario+" on i386, replayed", func(t *testing.T) {
			s := begin(t, needAnyKernel, needAMD64)
			check(s.text("record", "-o", "reel", "leaks-i386", scenario).exits(0), s.json("-i", "reel", "--digest=fds"))
		})
	}
}

func TestDescriptorsByCallSite(t *testing.T) {
	s := begin(t, needHost)
	const program = `
import os, socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
clients = [socket.create_connection(server.getsockname()) for _ in range(7)]
files = [os.open("/dev/null", os.O_RDONLY) for _ in range(20)]
os._exit(0)`
	p := s.text("--digest=fds", "-k", "/usr/bin/python3", "-S", "-c", program).exits(0)
	s.matches(p.stderr(), `still open: 28\n`, `\n +\d+  file +openat +python3/\d+ +\d+</dev/null> .*\(at exit\)\n +\S*open`,
		`\n +[78]  TCP +socket .*<127\.0\.0\.1:`+strings.TrimSpace(p.stdout())+`>`)
}
