package decode

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/decode/format"
	"sysreel/internal/decode/plan"
	"sysreel/internal/event"
	"sysreel/internal/event/value"
)

// This file exports what decoding needs from the traced kernel, so that a recording can be
// replayed on another machine.

// ExportTypes returns, as BTF, the few of a kernel's types that calls and the
// samples of those sources are decoded by.
func ExportTypes(spec *btf.Spec, sources []event.Source) ([]byte, error) {
	if spec == nil {
		return nil, nil
	}
	e := typeExport{kernel: kernelTypes{spec: spec}, seen: map[string]bool{}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(typedStructs))) {
		var s *btf.Struct
		if spec.TypeByName(name, &s) == nil {
			e.types = append(e.types, s)
		}
	}
	for _, source := range sources {
		if f, err := format.Parse(source.Format); err == nil {
			f.Compile(&e)
			for _, field := range f.Fields {
				e.Integer(field.Type)
			}
		}
	}
	b, err := btf.NewBuilder(e.types, nil)
	if err != nil {
		return nil, err
	}
	return b.Marshal(nil, &btf.MarshalOptions{Order: le, PreventNoTypeFound: true})
}

// typeExport is a format.Types that collects every type that is looked up.
type typeExport struct {
	kernel kernelTypes
	seen   map[string]bool
	types  []btf.Type
}

func (e *typeExport) add(name string, t btf.Type) {
	if !e.seen[name] {
		e.seen[name], e.types = true, append(e.types, t)
	}
}

func (e *typeExport) Constant(name string) (n uint64, ok bool) {
	if n, ok = e.kernel.Constant(name); ok {
		e.add(name, &btf.Enum{Size: 8, Values: []btf.EnumValue{{Name: name, Value: n}}})
	}
	return n, ok
}

func (e *typeExport) Integer(name string) (size int, signed, ok bool) {
	if size, signed, ok = e.kernel.Integer(name); ok {
		t := e.kernel.named(name)
		if name = strings.TrimPrefix(name, "const "); !strings.HasPrefix(name, "enum ") {
			t = &btf.Typedef{Name: name, Type: t}
		}
		e.add(name, t)
	}
	return size, signed, ok
}

// ImportTypes reads what ExportTypes made. The bytes come from a file, so it refuses types
// and names that no kernel has.
func ImportTypes(b []byte) (*btf.Spec, error) {
	if len(b) == 0 {
		return nil, nil
	}
	spec, err := btf.LoadSpecFromReader(bytes.NewReader(b))
	if err != nil {
		return nil, err
	}
	budget := 1 << 20
	for t, err := range spec.All() {
		if err != nil {
			return nil, err
		}
		if !plausible(t, 0, &budget) {
			return nil, errors.New("a type is malformed")
		}
	}
	return spec, nil
}

func plausible(t btf.Type, depth int, budget *int) bool {
	const maxDepth = 32
	if *budget--; depth > maxDepth || *budget < 0 {
		return false
	}
	var members []btf.Member
	switch t := btf.UnderlyingType(t).(type) {
	case *btf.Int:
		return format.IsInteger(int(t.Size)) || t.Size == 16
	case *btf.Enum:
		return format.IsInteger(int(t.Size)) && !slices.ContainsFunc(t.Values, func(v btf.EnumValue) bool { return value.Printable(v.Name) != v.Name })
	case *btf.Array:
		size, _ := btf.Sizeof(t)
		return size <= plan.MaxCopy && plausible(t.Type, depth+1, budget)
	case *btf.Struct:
		members = t.Members
	case *btf.Union:
		members = t.Members
	}
	size, _ := btf.Sizeof(t)
	return size <= plan.MaxCopy && !slices.ContainsFunc(members, func(m btf.Member) bool {
		return value.Printable(m.Name) != m.Name || m.BitfieldSize > 64 || !plausible(m.Type, depth+1, budget)
	})
}

// SymbolFinder returns a function that calls add for each address in a sample
// that some format would show by the name that lookUp gives it.
func (d *Decoder) SymbolFinder(lookUp func(addr uint64) (string, uint64, bool)) func(*event.Sample, func(addr uint64, name string, offset uint64)) {
	var add func(uint64, string, uint64)
	t := d.Tracepoints(TracepointOptions{Verbose: true, KernelSymbol: func(addr uint64) (name string, offset uint64, ok bool) {
		if name, offset, ok = lookUp(addr); ok {
			add(addr, name, offset)
		}
		return name, offset, ok
	}})
	nowhere := &constantFinder{}
	return func(s *event.Sample, to func(uint64, string, uint64)) {
		// The top bits of the kernel's own addresses are set.
		if add = to; bytes.Contains(s.Raw, []byte{0xff, 0xff}) {
			t.Fields(nowhere, s)
			t.Text(s)
		}
	}
}
