package probe

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// rawArg parses one of the kernel's own fetch arguments, such as +8(%di).
func (f *frame) rawArg(spec *ArgSpec, typed bool) (Arg, error) {
	a := Arg{Name: spec.Name, Type: &Type{Size: 8}}
	if typed && a.Name == "" && isIdentifier(spec.Raw[1:]) {
		a.Name = identifier(spec.Raw, maxArgName)
	}
	if spec.Raw == "$comm" {
		const commSize = 16
		if spec.Type != "" && spec.Type != "string" {
			return a, errors.New("it is a string")
		}
		a.Type, a.Pieces = &Type{Kind: Chars, Size: commSize}, []Piece{{Size: commSize, Base: FromComm}}
		a.raw, a.cast = spec.Raw, spec.Type
		return a, nil
	}
	p, text, err := f.parseFetch(spec.Raw, 0)
	if err != nil {
		return a, err
	}
	p.Size = 8
	v := variable{typ: untyped, pieces: []Piece{p}}
	if spec.Type != "" {
		// The kernel takes a string or an array to be at the address of a reference to memory.
		inPlace := p.Memory && spec.Raw[0] != '$'
		if inPlace {
			v.typ = &sourceType{kind: Opaque, size: 8}
		}
		if v, err = a.convert(v, spec); err != nil {
			return a, err
		}
		if text != "" && !inPlace && (a.Type.Kind == String || a.Type.Kind == Array) {
			text = "+0(" + text + ")"
		}
	}
	a.raw = text
	return a.holding(v), nil
}

// parseFetch returns what a fetch argument stands for, and how to write it for
// the kernel. The text is "" if it has to be made from the Piece.
func (f *frame) parseFetch(s string, depth int) (p Piece, text string, err error) {
	const maxDepth = 14 // the kernel's
	number := func(s string) int64 {
		n, signedErr := strconv.ParseInt(s, 0, 64)
		if u, unsignedErr := strconv.ParseUint(s, 0, 64); unsignedErr == nil {
			n = int64(u)
		} else if signedErr != nil {
			err = fmt.Errorf("%q is not a number", s)
		}
		return n
	}
	switch a := f.arch; {
	case s == "" || depth > maxDepth:
	case s == "$retval" && !f.isReturn:
		return p, "", errors.New("it takes %return")
	case s == "$retval" && f.isGo:
		return a.in(a.result, 8), "", nil
	case s == "$retval":
		return a.in(a.result, 8), s, nil
	case s == "$stack":
		return a.in(a.sp, 8), s, nil
	case strings.HasPrefix(s, "$stack"):
		p = a.onStack(8*number(s[len("$stack"):]), 8)
		return p, s, err
	case s[0] == '$' && argNumber(s[1:]) != 0:
		if n := argNumber(s[1:]); n <= len(f.registers) && f.noRegisters == "" && !f.isReturn {
			return a.in(f.registers[n-1], 8), "", nil
		} else if n <= len(f.registers) && f.noRegisters == "" && f.entry != nil {
			p = a.in(f.registers[n-1], 8)
			p.AtEntry = true
			return p, "", nil
		}
		return p, "", siteError{fmt.Errorf("%s is not in a register there", s)}
	case s[0] == '%':
		r, ok := a.named(s[1:])
		if !ok {
			return p, "", fmt.Errorf("there is no register %s%s", s[1:], choices(s[1:], a.registers, func(r Register) string { return r.Name }))
		}
		return Piece{Base: FromRegister, Register: r}, "%" + r.Name, nil
	case s[0] == '\\':
		p.Offset = number(s[1:])
		return p, s, err
	case s[0] == '@' && len(s) > 1 && isDigit(s[1]):
		p = Piece{Offset: number(s[1:]), Memory: true}
		return p, s, err
	case s[0] == '@' && f.isReturn && !f.isKernel && !f.isGo:
		return p, "", errors.New("a file's variables cannot be reached from a return")
	case strings.HasPrefix(s, "@+") && !f.isKernel:
		p = a.in(a.ip, 8)
		p.Offset, p.Memory = number(s[2:])-int64(f.offset), true
		return p, s, err
	case s[0] == '@':
		end := strings.IndexAny(s+"+", "+-")
		p, ok := f.symbol(s[1:end])
		if !ok {
			return p, "", fmt.Errorf("the address of %q is not known", s[1:end])
		}
		if p.Memory = true; end < len(s) {
			p.Offset += number(s[end:])
		}
		if f.isKernel {
			text = s
		}
		return p, text, err
	case (s[0] == '+' || s[0] == '-') && strings.HasSuffix(s, ")") && strings.Contains(s, "("):
		offset, inner, _ := strings.Cut(s[:len(s)-1], "(")
		if p, text, err = f.parseFetch(inner, depth+1); p.Memory {
			p = p.loaded()
		}
		if p.Offset, p.Memory = p.Offset+number(strings.Replace(offset, "u", "", 1)), true; text != "" {
			text = offset + "(" + text + ")"
		}
		return p, text, err
	}
	return p, "", errors.New(`expected %REGISTER, +OFFSET(...), @SYMBOL, @ADDRESS, \NUMBER, $retval, $stack, $stackN or $comm`)
}

// convert gives a the type that a definition asks for, and returns the value to read as that.
func (a *Arg) convert(v variable, spec *ArgSpec) (variable, error) {
	const maxLength = 64 // the kernel's
	name, count, isArray := strings.Cut(spec.Type, "[")
	if name == "u" || name == "s" || name == "x" {
		name += strconv.Itoa(8 * min(v.typ.size, 8))
	} else if name == "string" && spec.User {
		name = "ustring"
	}
	t := parseType(name)
	length, err := strconv.Atoi(strings.TrimSuffix(count, "]"))
	if t == nil || isArray && (err != nil || length < 1 || length > maxLength || t.Bits != 0 || !strings.HasSuffix(count, "]")) {
		return v, fmt.Errorf("%q is not a type; there are u8 to u64, s8 to s64, x8 to x64, char, string, symbol, bWIDTH@OFFSET/SIZE, TYPE[N] and bytes[LENGTH]", spec.Type)
	}
	if a.Type, a.cast = t, name; isArray {
		a.Type, a.cast = &Type{Kind: Array, Elem: t, Len: length, Size: length * t.Size}, fmt.Sprintf("%s[%d]", name, length)
	}
	a.user = spec.User
	indirect := v.typ.kind == Pointer || v.typ == untyped
	switch {
	case !isArray && t.Kind != String:
		return a.resize(v), nil
	case indirect && !isArray:
		return v, nil
	case indirect || v.typ.kind == GoSlice || v.typ.kind == GoString:
		if !isArray {
			return v, errors.New("a slice has no NUL to end it")
		}
		v = v.part(0, 8).pointee(untyped)
	case v.typ.isInteger() && !isArray:
		return v, siteError{fmt.Errorf("%s: a string is a pointer or an array, and this is %s", spec.Text, v.typ.name)}
	case v.absent == "" && (len(v.pieces) != 1 || !v.pieces[0].Memory):
		return variable{absent: "not in memory"}, nil
	}
	if v.absent == "" {
		v.pieces = slices.Clone(v.pieces)
		v.pieces[0].Size, v.pieces[0].Memory = a.Type.Size, isArray // a string's value is its address
	}
	return v, nil
}

// resize fits a value to the integer type of a. To widen one, it reads no more than is there.
func (a *Arg) resize(v variable) variable {
	switch {
	case v.absent != "":
	case v.bits != 0:
		a.cast = ""
	case a.Type.Size > v.covered() && a.Type.Bits == 0 && isWidth(v.covered()):
		a.Type.Size, a.cast = v.covered(), ""
	default:
		return v.part(0, a.Type.Size)
	}
	return v
}

// parseType returns one of the kernel's types, or nil.
func parseType(name string) *Type {
	var bits, shift, size int
	switch name {
	case "string", "ustring":
		return &Type{Kind: String, Size: 8}
	case "symbol":
		return &Type{Kind: Pointer, Size: 8}
	case "char":
		return &Type{Kind: Char, Size: 1}
	case "u8", "u16", "u32", "u64", "s8", "s16", "s32", "s64", "x8", "x16", "x32", "x64":
		size, _ = strconv.Atoi(name[1:])
		return &Type{Kind: map[byte]Kind{'u': Unsigned, 's': Signed, 'x': Hex}[name[0]], Size: size / 8}
	}
	const format = "b%d@%d/%d"
	if _, err := fmt.Sscanf(name, format, &bits, &shift, &size); err != nil || fmt.Sprintf(format, bits, shift, size) != name ||
		size%8 != 0 || !isWidth(size/8) || bits < 1 || bits > size || shift < 0 || shift > size-bits {
		return nil
	}
	return &Type{Kind: Unsigned, Size: size / 8, Bits: bits, Shift: shift}
}
