package test

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

// pacer says that it is ready, and tries to enter a directory for each line of its input.
const pacer = `echo ready; while read dir; do cd "$dir" 2>/dev/null; echo "did $dir"; done`

func (p *process) enters(dir string) {
	p.Helper()
	_, err := fmt.Fprintln(p.input, dir)
	p.must(err)
	p.says("did " + dir)
}

func TestMergingRecordings(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.must(os.Mkdir(s.path("reels"), 0o700))
	shells, recorders := map[string]*process{}, []*process(nil)
	for _, host := range []string{"east", "west"} {
		shells[host] = s.target("sh", "-c", pacer)
		recorders = append(recorders, s.text("record", "-o", "reels/"+host+".reel", "-p", shells[host].id()).withEnv("SYSREEL_HOST="+host).attached())
	}
	shells["west"].enters("one")
	shells["east"].enters("two")
	shells["west"].enters("three")
	for _, r := range recorders {
		r.signal(syscall.SIGINT).exits(0)
	}
	for _, inputs := range [][]string{{"-i", "reels/east.reel", "-i", "reels/west.reel"}, {"-i", "reels"}} {
		s.json(append(inputs, "-e", "chdir")...).finish().has(3, "chdir").inOrder(
			"chdir host=west args.filename="+s.path("one"), "chdir host=east args.filename="+s.path("two"), "chdir host=west args.filename="+s.path("three"))
	}
	s.matches(s.text("-i", "reels", "-p", shells["east"].id(), "-c").exits(0).stderr(), `^ +chdir +1 +1 `)
	s.matches(s.text("-i", "reels", "-i", "reels/east.reel").exits(125).stderr(), `reels/east.reel: the file is given twice`)
	s.matches(s.text("-i", ".").exits(125).stderr(), `has no .reel file`)
}

func TestAnIdleStreamDoesNotHoldAMergeUp(t *testing.T) {
	s := begin(t, needAnyKernel)
	merge := s.json("-i", "/dev/fd/3", "-i", "/dev/fd/4", "-e", "chdir")
	var shells, recorders []*process
	for _, host := range []string{"idle", "busy"} {
		r, w := s.pipe()
		shell := s.target("sh", "-c", pacer)
		recorder := s.text("record", "-o", "-", "-p", shell.id()).withEnv("SYSREEL_HOST=" + host)
		recorder.cmd.Stdout, merge.cmd.ExtraFiles = w, append(merge.cmd.ExtraFiles, r)
		shells, recorders = append(shells, shell), append(recorders, recorder.attached())
	}
	merge.start()
	shells[1].enters("first")
	merge.shows("chdir host=busy")

	// The other goes on when one is cut off.
	recorders[0].signal(syscall.SIGKILL)
	shells[1].enters("second")
	merge.shows("chdir host=busy args.filename=" + s.path("second"))
	recorders[1].signal(syscall.SIGINT).exits(0)
	merge.exits(0).trace().has(1, "type=end maybe_missed=true").notes(`^idle: the file is cut`)
}
