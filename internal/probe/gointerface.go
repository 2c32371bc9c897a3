package probe

import (
	"slices"

	"sysreel/internal/binary/gotype"
)

// Interface says which of Go's interface types a Struct is.
type Interface uint8

// The interfaces. The first word of a GoAny is its dynamic type. That of the others leads to it.
const (
	NoInterface Interface = iota
	GoAny
	GoError
	GoOther
)

// GoTypes says how to learn what the interfaces at a site hold.
type GoTypes struct {
	// Start is the address of the program's type descriptors, which take Size bytes.
	Start Piece
	Size  uint64
	// Known has the dynamic types whose values can be shown.
	Known []GoType
}

// A GoType is a dynamic type.
type GoType struct {
	Name string
	// Offset is that of its descriptor.
	Offset uint64
	// Value is what the second word of an interface points to, as far as it is shown.
	Value *Type
	Role  GoRole
	// Wraps names the GoWrapper that its error may be. That may be any GoLeaf too.
	Wraps string
}

// GoRole says where a dynamic type is looked for.
type GoRole uint8

// The roles.
const (
	GoScalar  GoRole = iota // in a GoAny
	GoLeaf                  // an error that has its whole text
	GoWrapper               // an error whose text ends with that of another
	GoAddress               // in a field of a GoWrapper
)

// A goField is a field that is needed for the text of a type.
type goField struct {
	name string
	typ  Type
}

// readGoTypes finds those of the known types that the program has. Package hit makes their texts.
func (b *Binary) readGoTypes() *GoTypes {
	types := b.file.GoTypes(b.golang())
	if types == nil {
		return nil
	}
	g := &GoTypes{Start: Piece{Offset: int64(types.Start)}, Size: uint64(len(types.Data))}
	scalars := func(kind Kind, names ...string) {
		for _, name := range names {
			for t := range types.Named(name) {
				g.Known = append(g.Known, GoType{Name: name, Offset: t.Offset, Value: &Type{Kind: kind, Size: int(min(t.Size(), 16))}})
				break
			}
		}
	}
	scalars(GoString, "string")
	scalars(Bool, "bool")
	scalars(Signed, "int", "int32", "int64")
	scalars(Unsigned, "uint", "uint32", "uint64")
	scalars(Float, "float64")
	if t := types.Find("syscall", "syscall.Errno"); t.Size() == 8 {
		g.Known = append(g.Known, GoType{Name: "syscall.Errno", Offset: t.Offset, Value: &Type{Kind: Unsigned, Size: 8}, Role: GoLeaf})
	}

	text := func(name string) goField { return goField{name, Type{Kind: GoString, Size: 16}} }
	address := func(name string) goField { return goField{name, Type{Kind: Struct, Size: 16, Interface: GoOther}} }
	cause := goField{"Err", Type{Kind: Struct, Size: 16, Interface: GoError}}
	endpoint := []goField{
		{"IP", Type{Kind: GoSlice, Size: 24, Elem: &Type{Kind: Unsigned, Size: 1}}}, {"Port", Type{Kind: Signed, Size: 8}}, text("Zone"),
	}
	add := func(packagePath, name string, role GoRole, wraps string, fields ...goField) {
		if t := types.Find(packagePath, name); t.Valid() {
			if value := goStruct(t, fields); value != nil {
				g.Known = append(g.Known, GoType{name, t.Offset, value, role, wraps})
			}
		}
	}
	add("errors", "*errors.errorString", GoLeaf, "", text("s"))
	add("fmt", "*fmt.wrapError", GoLeaf, "", text("msg"))
	add("fmt", "*fmt.wrapErrors", GoLeaf, "", text("msg"))
	add("context", "context.deadlineExceededError", GoLeaf, "")
	add("internal/poll", "*poll.DeadlineExceededError", GoLeaf, "")
	add("internal/poll", "poll.errNetClosing", GoLeaf, "")
	add("io/fs", "*fs.PathError", GoWrapper, "", text("Op"), text("Path"), cause)
	add("os", "*os.LinkError", GoWrapper, "", text("Op"), text("Old"), text("New"), cause)
	add("os", "*os.SyscallError", GoWrapper, "", text("Syscall"), cause)
	add("strconv", "*strconv.NumError", GoWrapper, "", text("Func"), text("Num"), cause)
	add("net", "*net.OpError", GoWrapper, "*os.SyscallError", text("Op"), text("Net"), address("Source"), address("Addr"), cause)
	add("net/url", "*url.Error", GoWrapper, "*net.OpError", text("Op"), text("URL"), cause)
	add("net", "*net.TCPAddr", GoAddress, "", endpoint...)
	add("net", "*net.UDPAddr", GoAddress, "", endpoint...)
	add("net", "*net.UnixAddr", GoAddress, "", text("Name"))
	return g
}

// goStruct describes some fields of what t points to. It returns nil if one is not as expected.
func goStruct(t gotype.Type, fields []goField) *Type {
	value := &Type{Kind: Struct}
	for _, f := range fields {
		found, offset := t.Elem().Field(f.name)
		if found.Size() != uint64(f.typ.Size) || offset > maxValue {
			return nil
		}
		value.Fields = append(value.Fields, Field{f.name, int(offset), &f.typ})
		value.Size = max(value.Size, int(offset)+f.typ.Size)
	}
	return value
}

// goTypesAt returns the GoTypes for some arguments at pc, or nil if they have no interface.
func (b *Binary) goTypesAt(args []Arg, pc uint64) *GoTypes {
	if !slices.ContainsFunc(args, func(a Arg) bool { return a.Absent == "" && a.Type.hasInterface() }) || b.goTypes() == nil {
		return nil
	}
	g := *b.goTypes()
	start := g.Start.Offset
	g.Start = b.arch.in(b.arch.ip, 8)
	g.Start.Offset = start - int64(pc)
	return &g
}

func (t *Type) hasInterface() bool {
	return t != nil && (t.Interface != NoInterface || t.Elem.hasInterface() ||
		slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.hasInterface() }))
}
