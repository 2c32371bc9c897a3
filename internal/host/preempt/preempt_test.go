package preempt

import "testing"

func TestEachSourceOfTheMode(t *testing.T) {
	for i, c := range []struct{ got, want Mode }{
		{ofBuild("#1 SMP Debian 5.10.0"), None},
		{ofBuild("#1 SMP PREEMPT_RT Debian 7.3.8-1"), Full},
		{ofBuild("#1 SMP PREEMPT_DYNAMIC Debian 7.3.8-1"), Unknown},
		{chosen("none (voluntary) full\n"), Voluntary},
		{chosen("full (lazy)\n"), Lazy},
		{chosen(""), Unknown},
		{lastLogged("<6>[0.1] Dynamic Preempt: none\n<6>[9.0] Dynamic Preempt: full\n<6>[9.5] eth0: up\n"), Full},
		{lastLogged("<4>[0.0] Dynamic Preempt: unsupported mode: none\n<6>[0.1] Dynamic Preempt: lazy\n"), Lazy},
		{lastLogged("<4>[0.0] Dynamic Preempt: unsupported mode: none\n"), Unknown},
		{lastLogged("<5>[0.0] Kernel command line: preempt=none\n"), Unknown},
	} {
		if c.got != c.want {
			t.Errorf("case %d: %q, want %q", i, c.got, c.want)
		}
	}
	if Unknown.Never() || Lazy.Never() || !Voluntary.Never() {
		t.Error("only a known mode without preemption may count as safe")
	}
}
