package decode

import (
	"strings"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/decode/format"
)

// kernelTypes implements format.Types with the kernel's BTF. Without BTF it knows no
// names.
type kernelTypes struct {
	spec      *btf.Spec
	constants map[string]enumerator
}

type enumerator struct {
	value     uint64
	ambiguous bool
}

// Constant returns the value of an enumerator. Its first call reads all types.
func (k *kernelTypes) Constant(name string) (n uint64, ok bool) {
	if k.constants == nil && k.spec != nil {
		k.constants = map[string]enumerator{}
		for typ, err := range k.spec.All() {
			if err != nil {
				break
			}
			enum, _ := typ.(*btf.Enum)
			for i := 0; enum != nil && i < len(enum.Values); i++ {
				v := enum.Values[i]
				old, seen := k.constants[v.Name]
				k.constants[v.Name] = enumerator{v.Value, old.ambiguous || seen && old.value != v.Value}
			}
		}
	}
	c, ok := k.constants[name]
	return c.value, ok && !c.ambiguous
}

// named returns the type with that C name, without typedefs and qualifiers, or nil.
func (k *kernelTypes) named(spelling string) btf.Type {
	if k.spec == nil {
		return nil
	}
	name, isEnum := strings.CutPrefix(strings.TrimPrefix(spelling, "const "), "enum ")
	var enum *btf.Enum
	var typedef *btf.Typedef
	switch {
	case isEnum && k.spec.TypeByName(name, &enum) == nil:
		return enum
	case !isEnum && k.spec.TypeByName(name, &typedef) == nil:
		return btf.UnderlyingType(typedef)
	}
	return nil
}

func (k *kernelTypes) Integer(name string) (size int, signed, ok bool) {
	switch typ := k.named(name).(type) {
	case *btf.Int:
		return int(typ.Size), typ.Encoding == btf.Signed, format.IsInteger(int(typ.Size))
	case *btf.Enum:
		return int(typ.Size), typ.Signed, format.IsInteger(int(typ.Size))
	}
	return 0, false, false
}

// enum returns the enumerators of a field's type, or nil if that is no enum.
func (k *kernelTypes) enum(f *format.Field) *format.Table {
	enum, ok := k.named(f.Type).(*btf.Enum)
	if !ok {
		return nil
	}
	table := &format.Table{}
	for _, v := range enum.Values {
		b := le.AppendUint64(nil, v.Value)[:f.Element]
		table.Symbols = append(table.Symbols, format.Symbol{Value: fieldNumber(f, b), Name: v.Name})
	}
	return table
}
