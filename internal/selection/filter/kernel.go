package filter

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// Kernel knows where the running kernel keeps what a program reads.
type Kernel struct {
	types *btf.Spec
	// Visible has the fields that a program on a perf event can see.
	Visible Fields
	// inData has the offsets of the fields that lie in perf_sample_data. data is the
	// offset of the pointer to that struct in the kernel's form of the program's context.
	inData map[Field]int32
	data   int32
}

// Inspect finds the fields in the kernel's types. types may be nil.
func Inspect(types *btf.Spec) *Kernel {
	k := &Kernel{types: types, Visible: Set(IP, Period, CPU, UID, GID, Cgroup), inData: map[Field]int32{}}
	// A program sees the ids of the initial PID namespace, but a sample has those of ours.
	if ns, _ := os.Readlink("/proc/self/ns/pid"); ns == "pid:[4026531836]" {
		k.Visible |= Set(PID, TID)
	}

	// Since Linux 6.3 the sample is filled in before the program runs. The same
	// change added this function.
	var fn *btf.Func
	if types == nil || types.TypeByName("perf_prepare_header", &fn) != nil {
		return k
	}
	var err error
	if k.data, err = k.offsetOf("bpf_perf_event_data_kern.data"); err != nil {
		return k
	}
	for field, member := range map[Field]string{
		IP: "ip", ID: "id", Time: "time", Addr: "addr", PhysAddr: "phys_addr", CodePageSize: "code_page_size",
		DataPageSize: "data_page_size", Weight: "weight", Transaction: "txn", DataSource: "data_src",
	} {
		if offset, err := k.offsetOf("perf_sample_data." + member); err == nil {
			k.inData[field] = offset
			k.Visible |= Set(field)
		}
	}
	if k.Visible.Has(Weight) {
		k.Visible |= WeightParts
	}
	return k
}

// offsetOf takes "STRUCT.MEMBER".
func (k *Kernel) offsetOf(path string) (int32, error) {
	name, member, _ := strings.Cut(path, ".")
	var s *btf.Struct
	if k.types != nil && k.types.TypeByName(name, &s) == nil {
		if offset, ok := memberOffset(s.Members, member); ok {
			return offset, nil
		}
	}
	return 0, fmt.Errorf("the kernel's BTF has no %s", path)
}

func memberOffset(members []btf.Member, name string) (int32, bool) {
	for _, m := range members {
		if m.Name == name {
			return int32(m.Offset.Bytes()), true
		}
		// Structure layout randomization wraps members in a struct without a name.
		if inner, ok := m.Type.(*btf.Struct); ok && m.Name == "" {
			if offset, ok := memberOffset(inner.Members, name); ok {
				return int32(m.Offset.Bytes()) + offset, true
			}
		}
	}
	return 0, false
}

// contextOffsets returns where struct bpf_perf_event_data has the instruction
// pointer, and the period that follows the registers.
func contextOffsets() (ip, period int16) {
	if runtime.GOARCH == "arm64" {
		return 32 * 8, 34 * 8
	}
	return 16 * 8, 21 * 8
}
