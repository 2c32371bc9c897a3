package symbol

import (
	"testing"
	"time"

	"sysreel/internal/host/kallsyms"
)

func TestUnloadedModuleLosesItsNames(t *testing.T) {
	const addr = 0xffffffffdead0000
	r := newLive(t)
	r.kernel = runningKernel{kallsyms.Parse("ffffffffdead0000 t probe\t[gone]\n"), []kallsyms.Module{{Name: "[gone]", Start: addr}}, time.Now().Add(time.Hour)}
	if name, _, _ := r.KernelSymbol(addr); name != "probe" {
		t.Errorf("%q while the module is loaded", name)
	}
	r.kernel.checked = time.Now().Add(-time.Hour)
	if name, _, _ := r.KernelSymbol(addr); name != "" {
		t.Errorf("%q after it has gone", name)
	}
}
