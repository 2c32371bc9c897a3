package probe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// specs returns the arguments that a definition has or implies.
func (f *frame) specs(d *Definition, o *Options) []ArgSpec {
	switch {
	case len(d.Args) > 0 || !o.Typed && !d.Point.USDT:
		return d.Args
	case f.isReturn:
		return []ArgSpec{{Variable: "$retval"}}
	case f.undescribed == nil:
		return []ArgSpec{{Variable: "$params"}}
	}
	return nil
}

// find returns the variables that a name stands for. It does not look among globals.
func (f *frame) find(name string) []variable {
	switch name {
	case "$params":
		return f.params
	case "$retval":
		return f.results
	case "$vars":
		// Of those with one name, the innermost hides the others.
		all := slices.Clone(f.params)
		for _, v := range slices.Backward(f.locals) {
			if i := slices.IndexFunc(all, func(other variable) bool { return other.name == v.name }); i >= 0 {
				all[i] = v
			} else {
				all = append(all, v)
			}
		}
		return all
	}
	for _, v := range slices.Concat(f.locals, f.params, f.results) {
		if v.name == name && name != "" {
			return []variable{v}
		}
	}
	return nil
}

// argNumber returns the number in a name such as arg1, or 0.
func argNumber(name string) int {
	digits, ok := strings.CutPrefix(name, "arg")
	if n, err := strconv.ParseUint(digits, 10, 8); ok && err == nil {
		return int(n)
	}
	return 0
}

// name returns the name that perf would give an argument, or "" if the kernel makes one up.
func (a *ArgSpec) name() string {
	name := strings.TrimPrefix(a.Variable, "$")
	for _, step := range a.Steps {
		name = cmp.Or(step.Member, name)
	}
	switch {
	case a.Name != "" || a.Raw != "":
		return a.Name
	case a.Type != "" && len(a.Steps) == 0 && argNumber(name) == 0:
		name += "_" + a.Type
	}
	return identifier(name, maxArgName)
}

// Fetches reports whether a definition spells out the argument that a path such as job->id starts with.
func (d *Definition) Fetches(path string) bool {
	name, _, _ := cutAny(strings.TrimPrefix(path, "$"), ".-[")
	return d.Point.Return && name == "retval" || slices.ContainsFunc(d.Args, func(a ArgSpec) bool {
		a.Type = "" // it is part of the name only in a lasting event
		return a.name() == name
	})
}

// args returns what a definition fetches at the frame's site. It fails only for
// mistakes that would be wrong at every site.
func (f *frame) args(d *Definition, o *Options) (args []Arg, err error) {
	for _, spec := range f.specs(d, o) {
		found, err := f.expand(spec, o.Typed)
		if mistake, ok := errors.AsType[siteError](err); ok {
			found = []Arg{{Name: cmp.Or(spec.name(), "retval"), Type: &Type{Kind: Opaque}, Absent: "not available here", mistake: mistake}}
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", spec.Text, err)
		}
		for _, a := range found {
			if a.Name == "" {
				a.Name, a.unnamed = fmt.Sprint("arg", len(args)+1), true
			}
			if !o.Typed {
				a.limitToKernel()
			}
			base := a.Name[:min(len(a.Name), maxArgName-4)]
			for n := 1; slices.ContainsFunc(args, func(b Arg) bool { return b.Name == a.Name }); n++ {
				if spec.Name != "" {
					return nil, fmt.Errorf("two arguments are called %s", a.Name)
				}
				a.Name, a.unnamed = fmt.Sprint(base, "_", n), false
			}
			if args = append(args, a); len(args) > maxArgs {
				return nil, fmt.Errorf("more than %d arguments", maxArgs)
			}
		}
	}
	return args, nil
}

// A siteError says that an argument makes no sense at one site. It may be fine at the others.
type siteError struct{ error }

func (f *frame) expand(spec ArgSpec, typed bool) (args []Arg, err error) {
	if length, isBuffer := spec.bufferLength(); isBuffer {
		return f.buffer(spec, length, typed)
	}
	// In a lasting event outside Go, $retval is left for the kernel to fetch.
	if spec.Raw == "$retval" && f.isReturn && len(f.results) > 0 && (f.isGo || typed) {
		spec.Variable, spec.Raw = spec.Raw, ""
	}
	if spec.Raw != "" {
		a, err := f.rawArg(&spec, typed)
		return []Arg{a}, err
	}
	variables, err := f.lookUp(&spec)
	if err != nil {
		return nil, err
	}
	several := spec.Variable[0] == '$' && spec.Name == "" && spec.Type == "" && spec.Steps == nil
	for i, v := range variables {
		name := spec.name()
		if typed && spec.Name == "" {
			name = (&ArgSpec{Variable: spec.Variable, Steps: spec.Steps}).name()
		}
		switch {
		case several && (v.name == "" || v.name == "_" || v.name[0] == '.' || v.name[0] == '~' || v.typ.size == 0 && v.typ.kind != Opaque):
			continue // the compiler's own, or of no size
		case several:
			name = identifier(v.name, maxArgName)
		case i > 0:
			continue
		}
		for _, step := range spec.Steps {
			if v, err = v.step(step); err != nil {
				return nil, siteError{fmt.Errorf("%s: %w", spec.Text, err)}
			}
		}
		found, err := v.args(name, &spec, typed)
		if err != nil {
			return nil, err
		}
		args = append(args, found...)
	}
	return args, nil
}

func (f *frame) lookUp(spec *ArgSpec) ([]variable, error) {
	name, n := spec.Variable, argNumber(spec.Variable)
	found := f.find(name)
	switch {
	case name == "$retval" && !f.isReturn:
		return nil, errors.New("it takes %return")
	case name == "$retval" && found == nil && spec.Text != "":
		return nil, siteError{errors.New("the function returns nothing")}
	case found != nil || name == "$retval":
		return found, nil
	case f.entry != nil:
		return f.lookUpAtEntry(spec)
	case f.isReturn:
		return nil, errors.New("for the kernel's events, variables are gone when a function returns; sysreel trace --probe keeps the parameters")
	case n > len(f.registers) && f.registers != nil:
		return nil, fmt.Errorf("only %d arguments are passed in registers", len(f.registers))
	case n > 0 && f.noRegisters != "":
		return []variable{{typ: untyped, absent: f.noRegisters}}, nil
	case n > 0 && f.registers != nil:
		return []variable{{typ: untyped, pieces: []Piece{f.arch.in(f.registers[n-1], 8)}}}, nil
	case f.undescribed != nil:
		return nil, siteError{fmt.Errorf("%s is not known: %s. These work without: arg1 to arg%d, as in arg1:string, $retval and registers",
			name, f.undescribed(), len(f.registers))}
	case name[0] == '$':
		return nil, nil
	}
	if f.globals != nil {
		if found = f.globals(name); found != nil {
			return found, nil
		}
	}
	return nil, siteError{fmt.Errorf("there is no variable %s%s", name, choices(name, f.find("$vars"), func(v variable) string { return v.name }))}
}

// choices suggests the nearest of some names, or else lists the first.
func choices[T any](word string, all []T, nameOf func(T) string) string {
	const most = 12
	var names []string
	for _, one := range all {
		if name := nameOf(one); name != "" {
			names = append(names, name)
		}
	}
	if text := suggest(word, slices.Clone(names)); text != "" || names == nil {
		return text
	}
	if len(names) > most {
		names = append(names[:most], "...")
	}
	return "; there are " + strings.Join(names, ", ")
}

// step follows a member or an index. A dot and an arrow both follow a pointer where there is one.
func (v variable) step(s Step) (variable, error) {
	t := v.typ
	if t.kind == Pointer || t.kind == GoSlice && s.Member == "" {
		if t.elem == nil || t.elem() == nil {
			return v, fmt.Errorf("what %s points to is not known", t.name)
		}
		v = v.part(0, 8).pointee(t.elem())
	} else if t.kind == Array && s.Member == "" {
		if t.length > 0 && (s.Index < 0 || s.Index >= int64(t.length)) {
			return v, fmt.Errorf("%s has no element %d", t.name, s.Index)
		}
		v.typ = t.elem()
	} else if s.Member == "" {
		return v, fmt.Errorf("%s cannot be indexed", cmp.Or(t.name, "a value without a type"))
	}
	if t = v.typ; s.Member == "" {
		return v.part(int(s.Index)*t.size, t.size), nil
	}
	fields := t.fields()
	i := slices.IndexFunc(fields, func(m member) bool { return m.name == s.Member })
	if i < 0 {
		return v, fmt.Errorf("%s has no member %s%s", cmp.Or(t.name, "a value without a type"), s.Member, choices(s.Member, fields, func(m member) string { return m.name }))
	}
	offset, size, shift := fields[i].container()
	v = v.part(offset, size)
	if v.typ = fields[i].typ; fields[i].bits != 0 {
		v.bits, v.shift = fields[i].bits, v.shift+shift
	}
	return v, nil
}

// part returns some of a value's bytes. Those from the middle of a register become a bitfield of it.
func (v variable) part(offset, size int) variable {
	if v.absent != "" {
		return v
	}
	if len(v.pieces) == 1 && v.pieces[0].Memory {
		p := v.pieces[0]
		p.Offset, p.Size = p.Offset+int64(offset), size
		v.pieces = []Piece{p}
		return v
	}
	offset += v.shift / 8
	out, start := variable{typ: v.typ}, 0
	for _, p := range v.pieces {
		skip, end := max(offset-start, 0), min(offset+size-start, p.Size)
		if start += p.Size; skip >= end {
			continue
		}
		switch p.Size = end - skip; {
		case p.Memory:
			p.Offset += int64(skip)
		case p.isConstant():
			p.Offset >>= 8 * skip
		case skip > 0 && p.Base != FromNowhere:
			if p.Size != size {
				return variable{typ: v.typ, absent: unknownPlace}
			}
			p.Size, out.bits, out.shift = 8, 8*size, 8*skip
		}
		out.pieces = append(out.pieces, p)
	}
	if !slices.ContainsFunc(out.pieces, func(p Piece) bool { return p.Base != FromNowhere }) {
		return variable{typ: v.typ, absent: optimisedOut}
	}
	return out
}

// pointee returns what a pointer points to.
func (v variable) pointee(t *sourceType) variable {
	if v.absent != "" || len(v.pieces) != 1 {
		return variable{typ: t, absent: cmp.Or(v.absent, unknownPlace)}
	}
	p := v.pieces[0]
	if p.Memory {
		p = p.loaded()
	}
	p.Size, p.Memory = t.size, true
	return variable{typ: t, pieces: []Piece{p}}
}

// args returns the value as one argument, or as two where the kernel has no type for it.
func (v variable) args(name string, spec *ArgSpec, typed bool) ([]Arg, error) {
	a := Arg{Name: name}
	switch t := v.typ; {
	case t.kind == GoString && spec.Type == "string" && !typed:
		return nil, errors.New("the kernel's events cannot fetch a string that has a length and no NUL; sysreel trace --probe can")
	case spec.Type != "" && (t.kind != GoString || spec.Type != "string"):
		var err error
		if v, err = a.convert(v, spec); err != nil {
			return nil, err
		}
	case typed && t != untyped:
		if a.Type = describe(t); t.size > maxValue && a.Type.Kind == Chars {
			v, _ = a.convert(v, &ArgSpec{Type: "string"})
		} else if t.size > maxValue {
			v.absent, a.Type = "too large to show whole", &Type{Kind: Opaque}
		} else if t.size == 0 || v.bits != 0 && !t.isInteger() {
			v.absent, a.Type = cmp.Or(v.absent, unknownPlace), &Type{Kind: Opaque}
		}
	case t.kind == GoString || t.kind == GoSlice:
		address, length := v.part(0, 8), v.part(8, 8)
		return []Arg{
			Arg{Name: name, Type: &Type{Size: 8}}.holding(address),
			Arg{Name: identifier(name+"_len", maxArgName), Type: &Type{Kind: Signed, Size: 8}}.holding(length),
		}, nil
	default:
		a.Type = &Type{Size: 1}
		for a.Type.Size < 8 && 2*a.Type.Size <= t.size {
			a.Type.Size *= 2
		}
		if t.isSigned() {
			a.Type.Kind = Signed
		}
		if v.bits == 0 {
			v = v.part(0, a.Type.Size)
		}
	}
	return []Arg{a.holding(v)}, nil
}

// holding returns the argument with its Pieces set to the location of v. Its Type must be set.
func (a Arg) holding(v variable) Arg {
	if v.bits != 0 && v.absent == "" {
		if len(v.pieces) != 1 || !isWidth(v.pieces[0].Size) || v.shift+v.bits > 8*v.pieces[0].Size {
			v.absent = unknownPlace
		} else {
			a.Type.Size, a.Type.Bits, a.Type.Shift = v.pieces[0].Size, v.bits, v.shift
		}
	}
	if a.Absent = v.absent; a.Absent == "" && v.covered() != a.Type.Size {
		a.Absent = unknownPlace
	} else if a.Absent == "" {
		a.Pieces = v.pieces
	}
	return a
}
