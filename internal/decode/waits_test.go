package decode

import (
	"strings"
	"testing"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
)

func TestACallOnASocketWaitsForIt(t *testing.T) {
	want := map[string]plan.Wait{"socket": plan.WaitOther, "socketpair": plan.WaitOther, "sendfile": plan.WaitOther}
	for name := range strings.FieldsSeq("read connect accept accept4 sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg") {
		want[name] = plan.WaitFD
	}
	for nr, got := range Waits(abi.AMD64)[0] {
		name := abi.AMD64.Syscall(int32(nr))
		if w, listed := want[name]; listed && got != w {
			t.Errorf("%s has the wait %d, want %d", name, got, w)
		}
		delete(want, name)
	}
	if len(want) > 0 {
		t.Errorf("these are no syscalls: %v", want)
	}
}
