package test

import (
	"fmt"
	"testing"
)

func TestUring(t *testing.T) {
	verifyEach(t, "uring", "plain sqpoll worker multishot")
}

func TestUringUnderAFilter(t *testing.T) {
	tr := begin(t).json("--failure", "uring", "plain").finish()
	tr.has(1, "type=io_uring").has(1, "type=io_uring name=openat args.filename=missing errno=ENOENT")
}

func TestUringCompletionsOutOfOrder(t *testing.T) {
	tr := begin(t).verify("uring", "overtaking")
	timeout, read := tr.one("type=io_uring name=timeout"), tr.one("type=io_uring name=read")
	if timeout.number("duration_ns") < 20e6 || read.number("duration_ns") < timeout.number("duration_ns") {
		t.Errorf("a timeout of 20 ms inside a read:\n%s\n%s", timeout.line, read.line)
	}
}

func TestUringPollingThreadBeforeAttach(t *testing.T) {
	s := begin(t)
	target := s.target("uring", "held_sqpoll")
	sysreel := s.json("-p", target.id()).attached()
	target.step().exits(0)
	sysreel.finish().fulfils(target)
}

func TestUringLossIsExact(t *testing.T) {
	s := begin(t)
	const operations = 10000
	target := s.target("uring", "nops", fmt.Sprint(operations))
	sysreel := s.json("-e", "io_uring_enter", tinyRings, "-p", target.id()).attached()
	sysreel.suspendedDuring(func() { target.step().exits(0) })
	// Each is one io_uring_enter and one operation.
	if sysreel.exits(0).trace().accountsFor(2*operations) == 0 {
		t.Error("nothing was lost")
	}
}
