package perfevent

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/fstest"
)

func withPMUs(t *testing.T, texts map[string]string) {
	t.Helper()
	files := fstest.MapFS{}
	for path, text := range texts {
		files[path] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	before := pmuRoot
	t.Cleanup(func() { pmuRoot = before })
	pmuRoot = t.TempDir()
	if err := os.CopyFS(pmuRoot, files); err != nil {
		t.Fatal(err)
	}
}

func onEachCore(t *testing.T, texts ...string) (events []Filtered) {
	t.Helper()
	for _, text := range texts {
		s, err := Parse(text, Stacks{})
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range s.OnEachCore() {
			events = append(events, Filtered{Spec: spec})
		}
	}
	return events
}

func wantEvents(t *testing.T, events []Filtered, want ...string) {
	t.Helper()
	var got []string
	for _, e := range events {
		got = append(got, fmt.Sprintf("%s %d %#x on %q leads %d", e.Event, e.Type, e.Config, e.cpus, e.members))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHybridCPUs(t *testing.T) {
	withPMUs(t, map[string]string{
		"cpu_core/type": "4", "cpu_core/cpus": "0-3", "cpu_core/format/event": "config:0-7", "cpu_atom/type": "10", "cpu_atom/cpus": "4-7,9",
	})
	wantEvents(t, onEachCore(t, "instructions:u", "r01c2", "cpu_core/event=0x3c/", "cpu_atom/cycles/", "cpu-clock"),
		`cpu_atom/instructions/ 0 0xa00000001 on "4-7,9" leads 0`, `cpu_core/instructions/ 0 0x400000001 on "0-3" leads 0`,
		`cpu_atom/r01c2/ 10 0x1c2 on "4-7,9" leads 0`, `cpu_core/r01c2/ 4 0x1c2 on "0-3" leads 0`,
		`cpu_core/event=0x3c/ 4 0x3c on "0-3" leads 0`, `cpu_atom/cycles/ 0 0xa00000000 on "4-7,9" leads 0`, `cpu-clock 1 0x0 on "" leads 0`)

	groups, err := Group(onEachCore(t, "cycles", "faults"))
	if err != nil {
		t.Fatal(err)
	}
	wantEvents(t, groups, `cpu_atom/cycles/ 0 0xa00000000 on "4-7,9" leads 2`, `faults 1 0x2 on "4-7,9" leads 0`,
		`cpu_core/cycles/ 0 0x400000000 on "0-3" leads 2`, `faults 1 0x2 on "0-3" leads 0`)
	if atom := groups[0]; !atom.runsOn(9) || atom.runsOn(8) {
		t.Error("cpu_atom has CPU 9 and not CPU 8")
	}
}

func TestCoresOfArm(t *testing.T) {
	withPMUs(t, map[string]string{"armv8_a53/type": "8", "armv8_a53/cpus": "0-3", "armv8_a72/type": "9", "armv8_a72/cpus": "4-5"})
	wantEvents(t, onEachCore(t, "cycles"), `armv8_a53/cycles/ 0 0x0 on "0-3" leads 0`, `armv8_a72/cycles/ 0 0x0 on "4-5" leads 0`)
	withPMUs(t, map[string]string{"armv8_a53/type": "8", "armv8_a53/cpus": "0-3"})
	wantEvents(t, onEachCore(t, "cycles"), `cycles 0 0x0 on "" leads 0`)
}

func TestDefaultsOfArmSPE(t *testing.T) {
	withPMUs(t, map[string]string{
		"arm_spe_0/type": "9", "arm_spe_0/cpumask": "0-1", "arm_spe_0/format/ts_enable": "config:0", "arm_spe_0/format/load_filter": "config:33",
	})
	wantEvents(t, onEachCore(t, "arm_spe/load_filter/", "arm_spe_0/ts_enable=0/"),
		`arm_spe/load_filter/ 9 0x200000001 on "0-1" leads 0`, `arm_spe_0/ts_enable=0/ 9 0x0 on "0-1" leads 0`)
}
