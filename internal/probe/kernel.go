package probe

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/host/kallsyms"
)

// Kernel is the running kernel with its modules. Parameters come from BTF.
type Kernel struct {
	arch     *arch
	kallsyms string
	// types returns those of a module, or for "" of the kernel proper.
	types func(module string) (*btf.Spec, error)
}

// OpenKernel opens the running kernel.
func OpenKernel() (Target, error) {
	text, err := os.ReadFile(kallsyms.Path)
	if err != nil {
		return nil, err
	}
	cache := btf.NewCache()
	return &Kernel{nativeArch(), string(text), func(module string) (*btf.Spec, error) {
		if module == "" {
			return cache.Kernel()
		}
		return cache.Module(module)
	}}, nil
}

// Close implements Target.
func (*Kernel) Close() error { return nil }

// symbols yields the kernel's symbols, with each Module out of its brackets.
func (k *Kernel) symbols(yield func(kallsyms.Entry) bool) {
	for s := range kallsyms.Entries(k.kallsyms) {
		s.Module = strings.Trim(s.Module, "[]")
		// Neither the padding before a function nor generated code can be probed.
		if s.Module == "bpf" || strings.HasPrefix(s.Module, "__builtin__") || strings.HasPrefix(s.Name, "__pfx_") || strings.HasPrefix(s.Name, "__cfi_") {
			continue
		}
		if !yield(s) {
			return
		}
	}
}

// Functions implements Target.
func (k *Kernel) Functions(bool) (names []string, _ error) {
	for s := range k.symbols {
		if s.IsCode && !strings.Contains(s.Name, ".cold") {
			names = append(names, s.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// A kernelFunction is a symbol that a point matched.
type kernelFunction struct {
	kallsyms.Entry
	plain, clone string
}

func (k *Kernel) functions(p *Point, o *Options) (found []kernelFunction, err error) {
	if p.Function == "" || p.USDT || p.File != "" || p.Line != 0 || p.Pattern != "" {
		return nil, errors.New("a point in the kernel is FUNCTION, FUNCTION+OFFSET or FUNCTION%return; for a program, give -x")
	}
	pat, count := newPattern(p.Function), map[string]int{}
	for s := range k.symbols {
		if !s.IsCode || !strings.Contains(s.Name, string(pat.word)) {
			continue
		}
		if name, clone := pat.find([]byte(s.Name), false); name != "" {
			if count[s.Module+":"+s.Name]++; count[s.Module+":"+s.Name] == 1 {
				found = append(found, kernelFunction{s, name, clone})
			}
		}
	}
	if found == nil {
		names, _ := k.Functions(false)
		return nil, fmt.Errorf("the kernel has no function %s, or has inlined it (for a program, give -x)%s", p.Function, suggest(p.Function, names))
	}
	// If several functions have one name, a kprobe would attach to one and miss the calls of the others.
	found = slices.DeleteFunc(found, func(f kernelFunction) bool {
		n := count[f.Module+":"+f.Name]
		if n > 1 {
			if err = fmt.Errorf("the kernel has %d functions called %s", n, f.Name); pat.glob != "" {
				o.note("%v, which are left out", err)
			}
		}
		return n > 1
	})
	if len(found) == 0 {
		return nil, err
	}
	return found, o.admit(len(found))
}

// Resolve implements Target.
func (k *Kernel) Resolve(d Definition, o Options) (sites []Site, err error) {
	functions, err := k.functions(&d.Point, &o)
	for i := 0; i < len(functions) && err == nil; i++ {
		f := &functions[i]
		s := Site{Symbol: f.Name, Point: pointText(f.plain, &d.Point), Offset: d.Point.Offset, Return: d.Point.Return, function: f.plain}
		if s.Return {
			s.Call = &Call{Entry: s.Offset}
		}
		if f.Module != "" {
			s.Symbol = f.Module + ":" + f.Name
		}
		if len(d.Args) > 0 || o.Typed {
			at := k.frame(f, &d.Point)
			if d.Point.Return && o.Typed {
				at.entry = func() *frame { return k.frame(f, &Point{}) }
			}
			s.Args, err = at.args(&d, &o)
		}
		sites = append(sites, s)
	}
	if err == nil {
		sites, err = finish(sites, &d, "probe", &o)
	}
	if err != nil {
		return nil, failure{d.Point.Text, err}
	}
	return sites, nil
}

// Variables implements Target.
func (k *Kernel) Variables(p Point, _ bool, o Options) (scopes []Scope, _ error) {
	functions, err := k.functions(&p, &o)
	for _, function := range functions {
		if f := k.frame(&function, &p); f.undescribed == nil {
			scopes = append(scopes, f.scope(fmt.Sprint(function.Name, "+", p.Offset), false))
		} else {
			err = cmp.Or(err, errors.New(f.undescribed()))
		}
	}
	if scopes == nil {
		return nil, failure{p.Text, err}
	}
	return scopes, nil
}

func (k *Kernel) frame(function *kernelFunction, p *Point) *frame {
	f := &frame{arch: k.arch, registers: k.arch.params, symbol: k.address, isKernel: true, isReturn: p.Return}
	proto, err := k.prototype(function)
	switch {
	case p.Offset != 0:
		f.noRegisters, err = pastStart, errors.New("BTF describes only the start of a function")
	case function.clone != "" && !strings.HasPrefix(function.clone, ".llvm"):
		f.noRegisters, err = paramsChanged, fmt.Errorf("the compiler changed the parameters of %s", function.Name)
	}
	switch {
	case err != nil:
		if f.undescribed = err.Error; p.Return {
			f.results = k.arch.returned(untyped)
		}
	case p.Return:
		f.results = k.arch.returned(btfType(proto.Return))
	default:
		for _, param := range proto.Params {
			if t := btfType(param.Type); t != nil { // void stands for the dots
				f.params = append(f.params, variable{name: param.Name, typ: t})
			}
		}
		k.arch.assign(f.params, btfType(proto.Return))
	}
	return f
}

func (k *Kernel) prototype(function *kernelFunction) (*btf.FuncProto, error) {
	spec, err := k.types(function.Module)
	if err != nil {
		return nil, fmt.Errorf("read the kernel's BTF: %w", err)
	}
	var described *btf.Func
	if spec.TypeByName(function.plain, &described) == nil {
		if proto, ok := described.Type.(*btf.FuncProto); ok {
			return proto, nil
		}
	}
	return nil, fmt.Errorf("the kernel's BTF does not describe %s", function.plain)
}

func (k *Kernel) address(name string) (Piece, bool) {
	for s := range k.symbols {
		if s.Name == name {
			return Piece{Offset: int64(s.Addr)}, s.Addr != 0
		}
	}
	return Piece{}, false
}

func btfType(declared btf.Type) *sourceType {
	size, _ := btf.Sizeof(declared)
	t := &sourceType{kind: Opaque, name: btfName(declared), size: size}
	members := func(all []btf.Member) func() []member {
		return func() (members []member) {
			for _, m := range all {
				members = append(members, member{m.Name, btfType(m.Type), int(m.Offset), int(m.BitfieldSize)})
			}
			return members
		}
	}
	switch actual := btf.UnderlyingType(declared).(type) {
	case *btf.Void:
		return nil
	case *btf.Int:
		switch t.signed = actual.Encoding&btf.Signed != 0; {
		case !isWidth(size):
		case actual.Name == "char":
			t.kind = Char
		case actual.Encoding&btf.Bool != 0:
			t.kind = Bool
		case t.signed:
			t.kind = Signed
		default:
			t.kind = Unsigned
		}
	case *btf.Enum:
		if t.kind = Unsigned; actual.Signed {
			t.kind = Signed
		}
		t.enumerators = func() (all []Enumerator) {
			for _, v := range actual.Values {
				all = append(all, Enumerator{v.Name, t.normal(v.Value)})
			}
			return all
		}
	case *btf.Pointer:
		t.kind, t.elem = Pointer, func() *sourceType { return btfType(actual.Target) }
	case *btf.Array:
		t.kind, t.length, t.elem = Array, int(actual.Nelems), func() *sourceType { return btfType(actual.Type) }
	case *btf.Struct:
		t.kind, t.members = Struct, members(actual.Members)
	case *btf.Union:
		t.kind, t.members, t.union = Struct, members(actual.Members), true
	}
	return t
}

func btfName(t btf.Type) string {
	switch t := t.(type) {
	case *btf.Void:
		return "void"
	case *btf.Pointer:
		return btfName(t.Target) + "*"
	case *btf.Array:
		return fmt.Sprintf("%s[%d]", btfName(t.Type), t.Nelems)
	case *btf.Const:
		return "const " + btfName(t.Type)
	case *btf.Volatile, *btf.Restrict, *btf.TypeTag:
		return btfName(btf.QualifiedType(t))
	case *btf.Struct:
		return "struct " + t.Name
	case *btf.Union:
		return "union " + t.Name
	case *btf.Enum:
		return "enum " + t.Name
	case *btf.FuncProto:
		return btfName(t.Return) + "()"
	}
	return t.TypeName()
}
