package capture

import (
	"os"
	"testing"

	"sysreel/internal/host/preempt"
)

func mustLayout(t *testing.T, o *Options, cpus int, online []int) layout {
	t.Helper()
	l, err := newLayout(o, cpus, online, 0)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func firstCPUs(n int) (cpus []int) {
	for cpu := range n {
		cpus = append(cpus, cpu)
	}
	return cpus
}

func (l *layout) ringBytes() uint64 { return l.sharedRing + uint64(len(l.online))*l.cpuRing }

func TestOfflineCPUsTakeNoRoomFromTheRings(t *testing.T) {
	for _, online := range []int{1, 2, 3, 64, 128} {
		l := mustLayout(t, &Options{RingBytes: 64 << 20}, 128, firstCPUs(online))
		if got := l.ringBytes(); got > 64<<20 || got < 63<<20 {
			t.Errorf("%d CPUs online: the rings have %d bytes", online, got)
		}
	}
}

func TestDefaultRingsGrowWithTheRecords(t *testing.T) {
	plain := mustLayout(t, &Options{CopyBytes: 32}, 2, firstCPUs(2))
	for _, o := range []Options{{CopyBytes: 64 << 10}, {Stacks: Stacks{UserBytes: 16 << 10}}} {
		if heavy := mustLayout(t, &o, 2, firstCPUs(2)); heavy.ringBytes() != maxScale*plain.ringBytes() {
			t.Errorf("%+v: %d bytes, against %d for small records", o, heavy.ringBytes(), plain.ringBytes())
		}
	}
}

func TestArenaStaysWithinTheVerifiersReach(t *testing.T) {
	heaviest := Options{LargeRecords: true, Stacks: Stacks{UserBytes: 64 << 10, KernelFrames: 1024}, Filter: Filter{Failure: true}}
	for _, cpus := range []int{1, 2, 64, 256, 384} {
		for _, heaviest.RingBytes = range []uint64{0, 1, MaxRingBytes} {
			l := mustLayout(t, &heaviest, cpus, firstCPUs(min(cpus, 256)))
			if l.arenaLimit() >= 1<<29 || l.ringStart(0)%uint32(os.Getpagesize()) != 0 {
				t.Errorf("%d CPUs, %d bytes: rings from %d to %d", cpus, heaviest.RingBytes, l.ringStart(0), l.arenaLimit())
			}
		}
	}
	if _, err := newLayout(&heaviest, 8192, firstCPUs(2), 0); err == nil {
		t.Error("no refusal for 8192 CPUs")
	}
}

func TestOnlyAKnownModeAllowsFastHooks(t *testing.T) {
	all := Risk{Calls: true, Others: true}
	for mode, risky := range map[preempt.Mode]bool{
		preempt.None: false, preempt.Voluntary: false, preempt.Full: true, preempt.Lazy: true, preempt.Unknown: true,
	} {
		current := func() preempt.Mode { return mode }
		if r := assess(all, current); r.Calls != risky || r.Others != risky || r.Why == "" {
			t.Errorf("mode %q: %+v", mode, r)
		}
		if r := assess(Risk{}, current); r.Calls || r.Others {
			t.Errorf("mode %q, on a kernel that turns preemption off: %+v", mode, r)
		}
	}
}
