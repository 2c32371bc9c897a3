package test

import (
	"fmt"
	"strings"
	"testing"
)

func TestAReplayFollowsChildrenThatRunBeforeTheirForkReturns(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.reel("sh", "-c", `family vfork; family mark sibling`).exits(0)
	all := s.replay("x")
	parent := fmt.Sprint(all.one("execve args.argv.1=vfork ret=0").number("pid"))
	sibling := fmt.Sprint("pid=", all.one(marked("sibling")).number("pid"))
	shell := fmt.Sprint("pid=", all.all("execve")[0].number("pid"))
	want := len(all.without(sibling).without(shell).all("type=syscall"))
	s.replay("x", "-p", parent).has(want, "type=syscall").has(0, sibling).has(0, "type=note")
	s.json("-i", "-", "-p", parent).under(`cat x | "$@"`).finish().notes(`replay a file, not a pipe`)
}

func TestAReplayFollowsDescendantsThatAreOlderThanTheRecording(t *testing.T) {
	s := begin(t, needAnyKernel)
	shell := s.target("sh", "-c", `sh -c 'echo "middle $$"; family steps old; true'; family mark sibling`)
	middle := strings.TrimSpace(shell.says("middle"))
	recorder := s.reel("-p", shell.id()).attached()
	shell.step().exits(0)
	recorder.exits(0)
	s.replay("x", "-p", middle).marks("old")
	s.replay("x", "-p", shell.id()).marks("old", "sibling")
}

func TestAReplayWithoutForksSaysThatItMayLackDescendants(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.reel("-e", "chdir", "family", "tree").exits(0)
	pid := fmt.Sprint(s.replay("x").one(marked("leader")).number("pid"))
	s.replay("x", "-p", pid).notes(`may lack forks`)
	s.replay("x", "-p", pid, "--no-inherit").marks("leader", "thread").has(0, "type=note")
}
