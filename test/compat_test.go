package test

import "testing"

func TestInt80(t *testing.T) {
	s := begin(t, needAMD64)
	s.verify("compat", "int80").has(0, "writev")
	// Selection goes by name, whatever the number.
	s.json("-e", "writev,brk", "compat", "int80").finish().has(0, "abi=i386")
	s.matches(s.text("-e", "getpid", "compat", "int80").exits(0).stderr(), `i386.* getpid\(\)`)
}

func TestMultiplexedCalls(t *testing.T) {
	for _, c := range []struct{ scenario, one string }{{"socketcall", "bind"}, {"ipc", "msgsnd"}} {
		t.Run(c.scenario, func(t *testing.T) {
			s := begin(t, needAMD64)
			s.verify("compat-i386", c.scenario)
			s.json("-e", c.one, "compat-i386", c.scenario).finish().has(1, c.one).has(1, "type=syscall")
		})
	}
}

func TestWideOffset(t *testing.T) {
	verifyEach(t, "compat", "offset")
}

// The first execve enters as an amd64 call and returns to an i386 program.
func TestExecveAcrossABIs(t *testing.T) {
	tr := begin(t, needAMD64).verify("family-i386", "vfork")
	tr.inOrder("execve !abi ret=0", "execve abi=i386 ret=0", marked("child")+" abi=i386")
}
