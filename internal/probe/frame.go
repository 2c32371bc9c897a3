package probe

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"slices"
	"strings"

	"sysreel/internal/binary/code"
	"sysreel/internal/binary/debuginfo"
)

// A frame is what is known of the variables at one site.
type frame struct {
	arch *arch
	// undescribed says why the variables are not known. It is nil if they are.
	undescribed func() string
	// locals are the innermost first. Only a return has results.
	params, locals, results []variable
	// globals returns the global variables with a name, or all of them if that is "".
	globals func(name string) []variable
	// registers are those of arg1 and so on. If they do not hold that here, noRegisters says why.
	registers   []int
	noRegisters string
	// symbol returns the address of a global variable.
	symbol func(name string) (Piece, bool)

	// entry describes the start of the function, for a return that can use what it was given. Else it is nil.
	entry func() *frame

	// offset is the site's offset into its file.
	offset                   uint64
	isReturn, isGo, isKernel bool
}

// A variable is a value with a place, or a reason for having none.
type variable struct {
	name   string
	typ    *sourceType
	pieces []Piece
	absent string
	// bits and shift are as in a Type.
	bits, shift int
}

// frameAt describes a place. If what the definition needs is only stored by the function's prologue, it moves the place past that.
func (b *Binary) frameAt(at *place, d *Definition, o *Options) *frame {
	f := b.newFrame(at)
	if f.isReturn = d.Point.Return; !at.scope.Valid() {
		f.undescribed = b.undescribed
		if f.isReturn {
			f.results = b.result(at)
		}
		return f
	}
	switch {
	case f.isGo && at.start && !at.inlined() && b.goFrame(f, at):
	case f.isReturn && f.isGo:
		f.results = []variable{{name: "retval", typ: untyped, absent: unknownPlace}}
	case f.isReturn:
		f.results = b.result(at)
	case len(d.Args) > 0 || o.Typed:
		b.readVariables(f, at)
		if at.start && !at.inlined() && !f.isGo {
			return b.settle(f, at, d, o)
		}
	}
	return f
}

// result returns what a function leaves for its caller. Where its type or its convention is not known, that is the register.
func (b *Binary) result(at *place) []variable {
	t := untyped
	// Rust returns a scalar as C does.
	if l := functionLanguage(at.scope); l == languageC || l == languageCPP || l == languageRust {
		t = readType(at.scope.Type(), 0)
	}
	if t != nil && mayDropResult(at) {
		return []variable{{name: "retval", typ: t, absent: "not known in a copy that the compiler changed"}}
	}
	return b.arch.returned(t)
}

// mayDropResult reports whether a function is a copy that need not compute a result that its callers ignore.
func mayDropResult(at *place) bool {
	if at.symbol != nil && !at.isGo() {
		if _, clone := splitClone(string(at.symbol.name)); strings.Contains(clone, ".isra") || strings.Contains(clone, ".part") {
			return true
		}
	}
	return at.scope.Valid() && at.scope.Inherited(dwarf.AttrCalling).Number == callingNever
}

func (b *Binary) newFrame(at *place) *frame {
	f := &frame{arch: b.arch, registers: b.arch.params, isGo: at.isGo()}
	f.offset, _ = b.file.offset(at.addr, elf.PF_X)
	pc := at.addr
	f.symbol = func(name string) (Piece, bool) {
		addr, ok := b.variableNamed(name)
		return b.global(addr, pc), ok
	}
	if f.isGo {
		f.registers = b.arch.goParams
	}
	switch {
	case at.inlined():
		f.noRegisters = "not passed to an inlined copy"
	case !at.start:
		f.noRegisters = pastStart
	case at.altered || at.scope.Value(dwarf.AttrCalling).Number == callingNever:
		f.noRegisters = paramsChanged
	case f.isGo && at.symbol.assembly:
		f.noRegisters = unknownPlace
	}
	return f
}

// callingNever is DW_CC_nocall, which clang gives a function whose parameters or result it changed.
const callingNever = 3

// isConventional reports whether a function is called as C's convention says.
func isConventional(function debuginfo.Entry) bool {
	l := functionLanguage(function)
	return (l == languageC || l == languageCPP) && function.Inherited(dwarf.AttrCalling).Number <= 1
}

// functionLanguage looks at the function's abstract origin too, because with link-time
// optimisation a unit mixes languages.
func functionLanguage(function debuginfo.Entry) language {
	if !function.Valid() {
		return languageOther
	}
	return max(languageOf(function), languageOf(function.Origin()))
}

// settle handles variables that are not yet where DWARF says at a function's first instruction.
// It takes them from their registers, or moves the place past the prologue.
func (b *Binary) settle(f *frame, at *place, d *Definition, o *Options) *frame {
	if !f.needs(d, o, notStored) && !f.needs(d, o, computed) {
		return f
	}
	// The prologue may reuse registers, and a loop that starts where it ends would hit once each turn.
	end := b.prologueEnd(at.scope)
	canMove := end > at.addr && !isOptimised(at.scope) && !f.usesRegisters(d) && !b.isJumpedTo(at.symbol, end)
	if isConventional(at.scope) && f.noRegisters == "" && (o.Typed || !canMove) {
		passed := slices.Clone(f.params)
		b.arch.assign(passed, readType(at.scope.Type(), 0))
		external := at.scope.Inherited(dwarf.AttrExternal).Present()
		for i, v := range passed {
			// An optimiser need not follow the convention for a static function, nor pass a parameter that it optimised out.
			if was := f.params[i].absent; (was == notStored || was == computed) && (v.absent == "" || !canMove) && (external || !isOptimised(at.scope)) {
				f.params[i] = v
			}
		}
	}
	if !canMove || !f.needs(d, o, notStored) {
		return f
	}
	at.addr, at.start = end, false
	f = b.newFrame(at)
	b.readVariables(f, at)
	return f
}

// isOptimised reports whether a function's variables may be anywhere but in their slots after its prologue.
func isOptimised(function debuginfo.Entry) bool {
	if bytes.HasPrefix(function.Unit.Root().Value(dwarf.AttrProducer).Text(), []byte("GNU ")) {
		return isOptimisedByGCC(function.Unit)
	}
	// LLVM describes calls only when it optimises. For Rust it never does, but then it has location lists.
	const attrGNUAllCallSites = 0x2117
	return languageOf(function) == languageRust && hasListedParameter(function) ||
		function.Value(dwarf.AttrCallAllCalls).Present() || function.Value(attrGNUAllCallSites).Present()
}

func hasListedParameter(function debuginfo.Entry) bool {
	for e := range function.Children() {
		if location := e.Value(dwarf.AttrLocation); isParameter(e) && location.Present() && location.Block == nil {
			return true
		}
	}
	return false
}

func (b *Binary) isJumpedTo(function *symbol, addr uint64) bool {
	if function == nil {
		return false
	}
	instructions, _ := b.decode(function)
	return slices.ContainsFunc(instructions, func(i code.Instruction) bool {
		return i.Addr >= addr && i.Target == addr && (i.Op == code.Jump || i.Op == code.Branch)
	})
}

// needs reports whether the definition asks for a variable that is absent for a reason.
func (f *frame) needs(d *Definition, o *Options, absent string) bool {
	for _, spec := range f.specs(d, o) {
		if slices.ContainsFunc(f.find(spec.Variable), func(v variable) bool { return v.absent == absent }) {
			return true
		}
	}
	return false
}

func (f *frame) usesRegisters(d *Definition) bool {
	return slices.ContainsFunc(d.Args, func(a ArgSpec) bool {
		return a.Raw != "" && a.Raw != "$comm" || argNumber(a.Variable) != 0 && f.find(a.Variable) == nil
	})
}

// A reader reads the variables at a place.
type reader struct {
	b        *Binary
	at       place
	function debuginfo.Entry
}

func (b *Binary) readVariables(f *frame, at *place) {
	const maxVariables = 4096
	r := reader{b, *at, at.scope}
	if at.inlined() {
		r.function = b.dwarf().FunctionAt(at.addr)
	}
	// An instance may omit or reorder the parameters that its origin declares.
	instances := map[debuginfo.Entry]debuginfo.Entry{}
	var own []debuginfo.Entry
	inScope := func(e debuginfo.Entry) bool {
		const tagParameterPack = 0x4108
		return e.Tag() == tagParameterPack || e.Tag() == dwarf.TagLexDwarfBlock && (e.Covers(at.addr) || e.Ranges() == nil)
	}
	for e := range at.scope.Walk(inScope) {
		switch {
		case len(own)+len(f.locals) == maxVariables:
		case isParameter(e):
			instances[e.Origin()], own = e, append(own, e)
		case (e.Tag() == dwarf.TagVariable || e.Tag() == dwarf.TagFormalParameter) && !e.Inherited(dwarf.AttrDeclaration).Present():
			f.locals = append(f.locals, r.read(e))
		}
	}
	slices.Reverse(f.locals)
	if origin := at.scope.Origin(); origin != at.scope {
		for e := range origin.Children() {
			if instance, ok := instances[e]; ok {
				f.params = append(f.params, r.read(instance))
				delete(instances, e)
			} else if isParameter(e) && len(f.params) < maxVariables && !isHidden(e, own) {
				f.params = append(f.params, r.read(e))
			}
		}
	}
	for _, e := range own {
		if _, ok := instances[e.Origin()]; ok {
			f.params = append(f.params, r.read(e))
		}
	}
	f.globals = r.globals
}

// isParameter tells a parameter from a result, which Go describes as one.
func isParameter(e debuginfo.Entry) bool {
	return e.Tag() == dwarf.TagFormalParameter && e.Inherited(dwarf.AttrVarParam).Number == 0
}

// isHidden reports whether a parameter is one that only some variants of a C++ constructor or destructor take.
func isHidden(e debuginfo.Entry, own []debuginfo.Entry) bool {
	return own != nil && e.Value(dwarf.AttrArtificial).Present() && e.Name() != "this"
}

func (r *reader) globals(name string) (found []variable) {
	units := slices.Compact([]*debuginfo.Unit{r.at.scope.Origin().Unit, r.at.scope.Unit})
	for _, u := range units {
		for e := range u.Root().Walk(func(e debuginfo.Entry) bool { return e.Tag() == dwarf.TagNamespace }) {
			if e.Tag() != dwarf.TagVariable || name != "" && e.Name() != name {
				continue
			}
			// A declaration comes before its definition, if the unit has that.
			v := r.read(e)
			if len(found) > 0 && name != "" {
				if v.absent == "" {
					found[0] = v
				}
			} else {
				found = append(found, v)
			}
		}
	}
	return found
}

func (r *reader) read(e debuginfo.Entry) variable {
	v := variable{name: e.Name(), typ: typeOf(e)}
	location := e.Inherited(dwarf.AttrLocation)
	if value := e.Inherited(dwarf.AttrConstValue); value.Present() && !location.Present() {
		p, absent := constant(value.Block)
		if v.absent = absent; value.Block == nil && !value.Constant() || v.typ.size > 8 {
			v.absent = computed
		} else if absent == "" {
			p.Size, p.Offset = v.typ.size, p.Offset|int64(value.Number)
			v.pieces = []Piece{p}
		}
		return v
	}
	if !location.Present() && e.Inherited(dwarf.AttrExternal).Present() {
		if addr, ok := r.b.variableNamed(string(linkageName(e))); ok {
			p := r.b.global(addr, r.at.addr)
			p.Size, p.Memory = v.typ.size, true
			v.pieces = []Piece{p}
		} else {
			v.absent = unknownPlace
		}
		return v
	}
	expr, listed := location.Location(r.at.addr, r.at.start && isParameter(e))
	ev := evaluator{b: r.b, pc: r.at.addr, function: r.function, unit: location.Unit()}
	// An array of unknown length still has an address.
	v.pieces, v.absent = ev.locate(expr, max(v.typ.size, 1))
	if v.absent == "" && r.isEarly(&ev, v.pieces, expr, listed) {
		v.pieces, v.absent = nil, notStored
	}
	return v
}

// isEarly reports whether a location is a stack slot that the prologue has not yet filled.
func (r *reader) isEarly(ev *evaluator, pieces []Piece, expr []byte, listed bool) bool {
	a := r.b.arch
	inFrame := slices.ContainsFunc(pieces, func(p Piece) bool {
		return (p.Memory || p.Loads != nil) && (p.Register == a.registers[a.sp] || p.Register == a.registers[a.fp])
	})
	switch fromBase := len(expr) > 0 && expr[0] == opFbreg; {
	case !inFrame && (!fromBase || listed), r.at.inlined(), r.at.isGo():
		return false
	case ev.viaCFA && (listed || ev.fromCFA >= 0): // the caller's own stack is ready from the start
		return false
	case listed && !fromBase:
		return false
	}
	start := r.function.Start()
	if r.at.addr == start && !ev.viaCFA && r.b.prologueEnd(r.function) == start {
		return false // there is no prologue
	}
	return r.at.addr == start || r.at.addr > start && r.at.addr < r.b.prologueEnd(r.function)
}
