package decode

import (
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/abi"
	"sysreel/internal/event"
)

const doorFormat = `name: door
ID: 1
format:
	field:enum door_state state;	offset:0;	size:4;	signed:0;
	field:int delta;	offset:4;	size:4;	signed:1;
	field:char path[8];	offset:8;	size:8;	signed:0;
	field:const char * owner;	offset:16;	size:8;	signed:0;

print fmt: "%d", REC->delta == AJAR
`

func doorTypes(t testing.TB, more ...btf.Type) *btf.Spec {
	u32 := &btf.Int{Name: "u32", Size: 4}
	b, err := btf.NewBuilder(append(more,
		&btf.Enum{Name: "door_state", Size: 4, Values: []btf.EnumValue{{Name: "SHUT"}, {Name: "OPEN", Value: 3}}},
		&btf.Enum{Size: 4, Values: []btf.EnumValue{{Name: "AJAR", Value: 7}, {Name: "UNUSED", Value: 8}}},
		&btf.Struct{Name: "uffdio_range", Size: 4, Members: []btf.Member{{Name: "start", Type: u32}}},
		&btf.Struct{Name: "task_struct", Size: 4, Members: []btf.Member{{Name: "pid", Type: u32}}},
	), nil)
	if err != nil {
		t.Fatal(err)
	}
	spec, err := b.Spec()
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestExportedTypesAreThoseThatDecodingUses(t *testing.T) {
	b, err := ExportTypes(doorTypes(t), []event.Source{{Format: doorFormat}, {Kind: event.MajorFault}})
	if err != nil {
		t.Fatal(err)
	}
	spec, err := ImportTypes(b)
	if err != nil {
		t.Fatal(err)
	}
	for name, wanted := range map[string]bool{"door_state": true, "uffdio_range": true, "task_struct": false} {
		if _, err := spec.AnyTypeByName(name); (err == nil) != wanted {
			t.Errorf("%s: %v", name, err)
		}
	}
	types := kernelTypes{spec: spec}
	if _, unused := types.Constant("UNUSED"); unused || types.constants["AJAR"].value != 7 {
		t.Errorf("constants %v", types.constants)
	}
}

func TestImpossibleTypesAreRefused(t *testing.T) {
	loop := &btf.Struct{Name: "fiemap", Size: 4}
	loop.Members = []btf.Member{{Type: loop}}
	for _, s := range []*btf.Struct{
		loop,
		{Name: "fiemap", Size: 1 << 30},
		{Name: "fiemap", Size: 4, Members: []btf.Member{{Name: "\x1b[2J", Type: &btf.Int{Size: 4}}}},
		{Name: "fiemap", Size: 4, Members: []btf.Member{{Name: "odd", Type: &btf.Int{Size: 3}}}},
	} {
		b, err := ExportTypes(doorTypes(t, s), nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := ImportTypes(b); err == nil {
			t.Errorf("%v was taken", s.Members)
		}
	}
}

func TestPredicates(t *testing.T) {
	tracepoints := New(Options{Types: doorTypes(t)}).Tracepoints(TracepointOptions{})
	s := &event.Sample{CPU: 2, Task: event.Task{Comm: [16]byte{'s', 'h'}}, Raw: []byte("\x03\x00\x00\x00\xfe\xff\xff\xff/a/b\x00...")}
	for filter, want := range map[string]string{
		"state == OPEN": "true", "state == SHUT": "false", "state & 2": "true", "state & 4": "false",
		"delta < 0": "true", "delta >= -2": "true", "delta > -2": "false", "delta != -ENOENT": "false",
		`path == "/a/b"`: "true", "path ~ /*b": "true", `path ~ "[!/]*"`: "false", "comm != sh": "false", "cpu == 2": "true",
		"cpu == 2 || cpu == 1 && state == 0": "true", "(cpu == 2 || cpu == 1) && state == 0": "false", "!(cpu == 1)": "true",
		"owner == me": "only the traced kernel", "(cpu == 1": "not closed", "cpu == 1 cpu == 2": "&& or || here", "cpu == 1 &&": "want a field",
		"path < a": "strings take", "size == 1": `no field "size"`, "cpu == 2 || cpu == 1, state == SHUT": "false",
	} {
		got := "false"
		if holds, err := tracepoints.Predicate(doorFormat, filter); err != nil {
			got = err.Error()
		} else if holds(s) {
			got = "true"
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s, want %s", filter, got, want)
		}
	}
}

func TestSelectsAsTheKernelDoes(t *testing.T) {
	const socketcall, sysConnect, restart, poll, uringOpenat = 102, 3, 219, 7, 18
	for _, c := range []struct {
		call    event.Call
		yes, no string
	}{
		{event.Call{ABI: abi.ARM64, Nr: 56}, "%file", "clone"},
		{event.Call{ABI: abi.I386, Nr: socketcall, Args: [6]uint64{sysConnect}}, "connect", "bind"},
		{event.Call{Nr: restart, Args: [6]uint64{poll + 1}}, "poll", "read"},
		{event.Call{Uring: true, Nr: uringOpenat}, "openat", "close"},
		{event.Call{Uring: true, Nr: 1 << 20}, "io_uring_enter", "openat"},
		{event.Call{Nr: 999}, "!read", "read"},
	} {
		for expr, want := range map[string]bool{c.yes: true, c.no: false} {
			if s, err := Select([]string{expr}); err != nil || New(Options{}).Selects(s, &c.call) != want {
				t.Errorf("-e %s and call %d: want %v (%v)", expr, c.call.Nr, want, err)
			}
		}
	}
}
