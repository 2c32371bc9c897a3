package decode

import (
	"slices"
	"strings"
	"testing"

	"sysreel/internal/abi"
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
		for _, c := range r.cases {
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
