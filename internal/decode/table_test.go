package decode

import (
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
)

func TestEverySyscallHasARow(t *testing.T) {
	for id := range abi.Foreign {
		var missing []string
		for _, name := range id.Syscalls() {
			if name != "" && rowFor(id, name) == nil {
				missing = append(missing, name)
			}
		}
		if missing != nil {
			t.Errorf("%v has no row for %v", id, missing)
		}
	}
}

func TestEveryOpcodeHasARow(t *testing.T) {
	for _, c := range abi.UringOps.For(abi.AMD64) {
		op := opcodes()[c.Value]
		if op.operation == nil {
			t.Errorf("%s has no row", c.Name)
			continue
		}
		for name := range strings.FieldsSeq(op.mirrors) {
			if rowFor(abi.AMD64, name) == nil {
				t.Errorf("%s mirrors %s, which is no syscall", c.Name, name)
			}
		}
	}
}

func TestNoTwoRowsServeOneCall(t *testing.T) {
	for name, rows := range rowsByName() {
		for i, r := range rows {
			if slices.ContainsFunc(rows[:i], func(other *row) bool { return slices.Equal(other.abis, r.abis) }) {
				t.Errorf("%s has two rows for the same ABIs", name)
			}
		}
	}
}

func TestEveryCaseNamesAConstant(t *testing.T) {
	var check func(call string, r *record)
	check = func(call string, r *record) {
		for _, c := range r.allCases() {
			for label := range strings.FieldsSeq(c.labels) {
				known := false
				for id := range abi.Foreign {
					known = known || callBinder(id).values(r.set, label, anyBit) != nil
				}
				if !known {
					t.Errorf("%s: no ABI has %s", call, label)
				}
			}
			check(call, c)
		}
	}
	for _, r := range slices.Concat(families...) {
		check(r.name, r)
	}
}

func TestArgumentsFitTheRegisters(t *testing.T) {
	for id := range abi.Foreign {
		for _, s := range syscalls[id]() {
			if s != nil && int(s.words(id)) > maxArgs {
				t.Errorf("%s takes %d registers on %v", s.name, s.words(id), id)
			}
		}
	}
}

func TestPlansFitTheKernelSide(t *testing.T) {
	const room = 16384 // MAX_OPS of the BPF side
	all, err := Select(nil)
	if err != nil {
		t.Fatal(err)
	}
	types, _ := btf.LoadKernelSpec() // Without it the plans are only shorter.
	set, err := Plans(abi.AMD64, all, Options{StringLimit: plan.MaxCopy, Env: true, WorkingDirectory: true, Types: types})
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%d ops", len(set.Ops))
	if len(set.Ops) > room {
		t.Errorf("there is room for %d", room)
	}
}
