package probe

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"sysreel/internal/binary/code"
	"sysreel/internal/binary/debuginfo"
	"sysreel/internal/binary/object"
)

// A place is an instruction that a point stands for.
type place struct {
	addr uint64
	// name is the function's, as the point matched it.
	name string
	// symbol is the function whose code this is, or nil.
	symbol *symbol
	// scope is the function or inlined copy whose variables are meant. It may be invalid.
	scope debuginfo.Entry
	// start says that scope, or else symbol, is entered here.
	start bool
	// altered says that the compiler may have changed the function's parameters.
	altered bool
}

func (p *place) inlined() bool { return p.scope.Tag() == dwarf.TagInlinedSubroutine }
func (p *place) isGo() bool    { return p.symbol != nil && p.symbol.isGo }

// places returns the instructions that a point stands for: at least one, or an error.
func (b *Binary) places(p *Point, o *Options) ([]place, error) {
	// By the grammar, main.serve:3 is a line of a file.
	if p.Function == "" && p.File != "" && b.golang() != nil && !slices.Contains([]string{".go", ".s", ".S", ".c", ".h", ".cc", ".cpp"}, path.Ext(p.File)) {
		p.Function, p.File = p.File, ""
	}
	switch {
	case p.Address != 0:
		return b.addressPlace(p.Address, o)
	case p.Function == "":
		return b.filePlaces(p, o)
	}
	inner := p.Line != 0 || p.Pattern != ""
	starts, err := b.functionPlaces(p, o)
	switch {
	case err != nil:
		return nil, err
	case inner:
		return b.innerPlaces(starts, p, o)
	case p.Offset == 0:
		return starts, nil
	}
	for i := range starts {
		at := &starts[i]
		if at.addr, at.start = at.addr+p.Offset, false; p.Offset >= at.symbol.size && at.symbol.size != 0 {
			return nil, fmt.Errorf("%s is only %d bytes long", at.name, at.symbol.size)
		}
		if err := b.checkBoundary(at, o); err != nil {
			return nil, err
		}
	}
	return starts, nil
}

func (b *Binary) addressPlace(addr uint64, o *Options) ([]place, error) {
	if !b.file.isCode(addr) {
		return nil, fmt.Errorf("%s has no code at that address; give it as nm or objdump does", b.name)
	}
	at := place{addr: addr, name: fmt.Sprintf("abs_%x", addr), symbol: b.symbolAt(addr), scope: b.dwarf().FunctionAt(addr), start: true}
	if at.symbol != nil {
		at.name, at.start = sourceName(at.symbol, at.scope), addr == at.symbol.addr
	}
	return []place{at}, b.checkBoundary(&at, o)
}

// sourceName picks among a function's aliases the one that it was written with, unless that is an internal one.
func sourceName(s *symbol, function debuginfo.Entry) string {
	if name := function.Name(); languageOf(function) == languageC && name != "" && name[0] != '_' {
		return name
	}
	return s.display()
}

// checkBoundary refuses a place inside an instruction, which a trap would turn into another.
func (b *Binary) checkBoundary(at *place, o *Options) error {
	switch {
	case b.arch.machine == elf.EM_AARCH64 && at.addr%4 != 0:
		return errors.New("that is inside an instruction: each is 4 bytes long")
	case b.arch.machine == elf.EM_AARCH64 || at.start:
		return nil
	}
	instructions, err := b.decode(at.symbol)
	for _, i := range instructions {
		if into := at.addr - i.Addr; into == 0 {
			return nil
		} else if offset := i.Addr - at.symbol.addr; into < uint64(i.Size) {
			return fmt.Errorf("that is inside an instruction; the nearest start at %s+%d and +%d", at.name, offset, offset+uint64(i.Size))
		}
	}
	o.note("could not check that an instruction starts at %#x, as it must: %v", at.addr, err)
	return nil
}

// functionPlaces returns the starts of the functions and inlined copies that a point names.
func (b *Binary) functionPlaces(p *Point, o *Options) ([]place, error) {
	pat, file := newPattern(p.Function), p.File
	// A version should be written with \@, but a plain @ works too if the file has such a version.
	if file != "" && slices.ContainsFunc(b.symbols(), func(s symbol) bool { return string(s.version) == file }) {
		pat.version, file = file, ""
	}
	if file != "" && b.dwarf() == nil {
		return nil, fmt.Errorf("source files are not known: %s", b.undescribed())
	}
	elsewhere := func(at place) bool {
		if file == "" {
			return false
		}
		declared, _ := at.scope.Declared()
		return !isSource(declared, file)
	}
	starts, err := b.symbolPlaces(pat, o)
	if err != nil {
		return nil, err
	}
	starts = slices.DeleteFunc(starts, elsewhere)
	var copies []place
	if pat.version == "" && (!o.NoInlines || len(starts) == 0) {
		copies = slices.DeleteFunc(b.inlinedPlaces(pat), elsewhere)
	}
	switch {
	case len(starts)+len(copies) == 0:
		return nil, b.noFunction(p, file)
	case len(copies) == 0:
	case !o.NoInlines && !p.Return && p.Offset == 0:
		starts = append(starts, copies...)
	case len(starts) == 0 && p.Return:
		return nil, errors.New("it is inlined everywhere, so it has no return to probe; probe one of its lines")
	case len(starts) == 0:
		return nil, errors.New("it is inlined everywhere")
	default:
		o.note("%s misses the calls that were inlined (copies: %d)", p.Text, len(copies))
	}
	return starts, nil
}

func (b *Binary) noFunction(p *Point, file string) error {
	names := b.functionNames(true)
	switch {
	case file != "":
		return fmt.Errorf("%s has no function %s in %s", b.name, p.Function, file)
	case strings.Contains(p.Function, "@"):
		return fmt.Errorf("%s has no such version of that function", b.name)
	case b.imports(p.Function):
		return fmt.Errorf("%s only calls %s; name the library that has it, as in -x libc", b.name, p.Function)
	}
	hint := suggest(p.Function, names)
	if b.described().SectionByType(elf.SHT_SYMTAB) == nil && b.golang() == nil {
		hint = "; it is stripped, so only exported functions, addresses and USDT probes can be used: " + b.undescribed() + hint
	}
	return fmt.Errorf("%s has no function %s%s", b.name, p.Function, hint)
}

// imports reports whether a name that no function of the file has is among its dynamic symbols.
func (b *Binary) imports(name string) bool {
	_, isVariable := b.variableNamed(name)
	return !isVariable && bytes.Contains(b.file.linked(b.file.SectionByType(elf.SHT_DYNSYM)), []byte("\x00"+name+"\x00"))
}

// symbolPlaces returns the starts of the functions that have a matching symbol, by address.
func (b *Binary) symbolPlaces(pat *pattern, o *Options) (starts []place, err error) {
	var matches []place
	current := map[string]bool{}
	for i, all := 0, b.symbols(); i < len(all); i++ {
		s := &all[i]
		if !s.isFunction() || pat.version != "" && !Match(pat.version, string(s.version)) {
			continue
		}
		if name, clone := pat.find(s.name, s.isGo); name != "" && b.file.isCode(s.addr) {
			altered := strings.Contains(clone, ".isra") || strings.Contains(clone, ".constprop") || strings.Contains(clone, ".part")
			matches = append(matches, place{addr: s.addr, name: name, symbol: s, start: true, altered: altered})
			current[name] = current[name] || !b.superseded(s)
		}
		if err := (&Options{}).admit(len(matches)); err != nil {
			return nil, err
		}
	}
	for _, at := range matches {
		switch {
		case current[at.name] && pat.version == "" && b.superseded(at.symbol):
		case at.symbol.kind != elf.STT_GNU_IFUNC:
			starts = append(starts, at)
		default:
			chosen, err := b.implementations(at)
			if err != nil && pat.glob == "" {
				return nil, err
			} else if err != nil {
				o.note("%s is left out: %v", at.name, err)
			}
			starts = append(starts, chosen...)
		}
	}
	// Aliases count as one function. The resolver of an indirect function is left out.
	resolvers := map[uint64]bool{}
	for _, at := range matches {
		resolvers[at.addr] = resolvers[at.addr] || at.symbol.kind == elf.STT_GNU_IFUNC
	}
	starts = slices.DeleteFunc(starts, func(at place) bool { return resolvers[at.addr] })
	slices.SortStableFunc(starts, func(a, b place) int {
		if a.addr == b.addr && object.Plainer([]byte(a.name), []byte(b.name)) {
			return -1
		}
		return cmp.Compare(a.addr, b.addr)
	})
	starts = slices.CompactFunc(starts, func(a, b place) bool { return a.addr == b.addr })
	for i := range starts {
		starts[i].scope = b.dwarf().FunctionAt(starts[i].addr)
	}
	return starts, nil
}

// superseded reports whether another function of the same name, if there is
// one, is meant instead: s is an old version, or a wrapper between Go's ABIs.
func (b *Binary) superseded(s *symbol) bool {
	if s.isGo {
		f, _ := b.golang().Lookup(s.addr)
		return f.File == "<autogenerated>"
	}
	return s.outdated
}

// implementations returns every function that the resolver of an indirect
// function mentions. Finding out which one it picks would mean running it.
func (b *Binary) implementations(resolver place) (starts []place, err error) {
	if resolver.name == "time" || strings.HasSuffix(resolver.name, "gettimeofday") {
		return nil, errors.New("it is an indirect function that runs in the vDSO, which cannot be probed")
	}
	instructions, err := b.decode(resolver.symbol)
	if err != nil {
		return nil, fmt.Errorf("read the resolver of that indirect function: %w", err)
	}
	var targets []uint64
	loaded := map[uint64]bool{}
	for _, i := range instructions {
		switch i.Op {
		case code.Address:
			targets = append(targets, i.Target)
		case code.Load:
			loaded[i.Target] = true
		}
	}
	for _, s := range b.file.slots(func(s slot) bool { return loaded[s.addr] }) {
		targets = append(targets, s.target)
	}
	for _, addr := range targets {
		// A constant, such as a mask of CPU features, can look like an address.
		if s := b.symbolAt(addr); b.file.isCode(addr) && (s != nil && s.addr == addr || s == nil && b.startsFrame(addr)) {
			starts = append(starts, place{addr: addr, name: resolver.name, symbol: cmp.Or(s, &symbol{addr: addr}), start: true})
		}
	}
	if starts == nil {
		return nil, errors.New("it is an indirect function, and its resolver does not show the implementations; probe them by their own names")
	}
	return starts, nil
}

// startsFrame reports whether the unwind tables say that nothing is on the stack at addr but what a call leaves.
func (b *Binary) startsFrame(addr uint64) bool {
	cfa, ok := b.cfa(addr)
	return ok && cfa.Register == b.arch.registers[b.arch.sp] && cfa.Offset == b.arch.stackParams
}

// inlinedPlaces returns the starts of the inlined copies of the functions that match.
func (b *Binary) inlinedPlaces(pat *pattern) (copies []place) {
	if b.dwarf() == nil {
		return nil
	}
	type start struct {
		addr   uint64
		origin debuginfo.Entry
	}
	seen := map[start]bool{}
	for e := range b.dwarf().Inlined(func(e debuginfo.Entry) bool { return matchEntry(pat, e) != "" }) {
		at := start{e.Start(), e.Origin()}
		if seen[at] || !b.file.isCode(at.addr) || isOwnPart(e) {
			continue
		}
		seen[at] = true
		copies = append(copies, place{addr: at.addr, name: matchEntry(pat, e), symbol: b.symbolAt(at.addr), scope: e, start: true})
	}
	slices.SortStableFunc(copies, func(a, b place) int { return cmp.Compare(a.addr, b.addr) })
	return copies
}

// matchEntry returns the name by which a function matches, or "".
func matchEntry(pat *pattern, e debuginfo.Entry) string {
	symbol := linkageName(e)
	name, _ := pat.find(symbol, languageOf(e) == languageGo)
	return name
}

func linkageName(e debuginfo.Entry) []byte {
	const attrMIPSLinkageName = 0x2007
	// In C, a linkage name is only an alias that the library uses internally.
	if languageOf(e) != languageC {
		for _, attr := range []dwarf.Attr{dwarf.AttrLinkageName, attrMIPSLinkageName} {
			if name := e.Inherited(attr).Text(); name != nil {
				return name
			}
		}
	}
	return e.Inherited(dwarf.AttrName).Text()
}

// isOwnPart reports whether an inlined copy is the rest of a function that gcc
// split and then joined again. That is "called" from the function's own declaration.
func isOwnPart(e debuginfo.Entry) bool {
	line, column := e.Value(dwarf.AttrCallLine), e.Value(dwarf.AttrCallColumn)
	if !line.Present() || line.Number != e.Inherited(dwarf.AttrDeclLine).Number || column.Number != e.Inherited(dwarf.AttrDeclColumn).Number {
		return false
	}
	file, _ := e.Declared()
	return file == e.Unit.File(e.Value(dwarf.AttrCallFile).Number)
}

// isSource reports whether a source file's path ends with what the user wrote.
func isSource(file, wanted string) bool {
	wanted = path.Clean(wanted)
	return file == wanted || strings.HasSuffix(file, "/"+wanted)
}
