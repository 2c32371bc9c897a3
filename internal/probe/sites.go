package probe

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Resolve implements Target.
func (b *Binary) Resolve(d Definition, o Options) (sites []Site, err error) {
	err = b.guarded(func() (err error) {
		if d.Point.USDT {
			sites, err = b.usdtSites(&d, &o)
		} else {
			sites, err = b.sites(&d, &o)
		}
		if err == nil {
			sites, err = finish(sites, &d, groupName(b.name), &o)
		}
		return err
	})
	if err != nil {
		return nil, failure{d.Point.Text, err}
	}
	return sites, nil
}

func (b *Binary) sites(d *Definition, o *Options) (sites []Site, err error) {
	places, err := b.places(&d.Point, o)
	if err := cmp.Or(err, o.admit(len(places))); err != nil {
		return nil, err
	}
	var skipped []string
	for _, at := range places {
		addrs, why := b.trapAddresses(&at, d.Point.Return)
		if why != nil {
			skipped, err = append(skipped, fmt.Sprintf("%s is left out: %v", at.name, why)), why
			continue
		}
		found, err := b.sitesAt(at, addrs, d, o)
		if err != nil {
			return nil, err
		}
		sites = append(sites, found...)
	}
	if sites == nil {
		return nil, err
	}
	const maxNotes = 5
	for _, text := range skipped[:min(len(skipped), maxNotes)] {
		o.note("%s", text)
	}
	if len(skipped) > maxNotes {
		o.note("%d more functions are left out", len(skipped)-maxNotes)
	}
	if !o.Typed && slices.ContainsFunc(sites, func(s Site) bool { return s.Return && s.Throws }) {
		o.note("while %s is traced, an exception or a panic that unwinds through it aborts the program", d.Point.Text)
	}
	if o.Typed && len(d.Args) == 0 && !d.Point.Return && b.dwarf() == nil {
		o.note("parameters are not shown: %s. Without, try '%s arg1 arg2:string'", b.undescribed(), d.Point.Text)
	}
	return sites, cmp.Or(b.dwarf().Err(), o.admit(len(sites)))
}

// returnsTwice lists the functions that keep their return address, which a uretprobe replaces with one that works once.
var returnsTwice = []string{"setjmp", "sigsetjmp", "vfork", "getcontext", "swapcontext"}

// trapAddresses returns where to trap for a place, or why it cannot be done. It moves a Go function's start past its stack check.
func (b *Binary) trapAddresses(at *place, isReturn bool) ([]uint64, error) {
	if at.isGo() && at.addr == at.symbol.addr {
		at.addr = b.goEntry(at.symbol)
	}
	switch {
	case !b.file.isCode(at.addr):
		return nil, errors.New("it is outside the file's code")
	case !isReturn:
	case !at.start:
		return nil, errors.New("%return takes the start of a function")
	case at.isGo():
		return b.goReturns(at.symbol)
	case at.addr == b.file.Entry:
		return nil, errors.New("nothing calls the entry point, so it has no return address")
	case slices.Contains(returnsTwice, strings.TrimLeft(at.name, "_")):
		return nil, errors.New("it returns twice, and a return probe would crash the program")
	}
	return []uint64{at.addr}, nil
}

func (b *Binary) sitesAt(at place, addrs []uint64, d *Definition, o *Options) (sites []Site, err error) {
	s := Site{Path: b.Path, Point: pointText(at.name, &d.Point), Return: d.Point.Return, Go: at.isGo(), function: at.name}
	if s.Return {
		s.Entry, _ = b.file.offset(at.addr, elf.PF_X)
	}
	if s.Go {
		s.Goroutine = b.arch.registers[b.arch.goroutine]
	}
	language := functionLanguage(at.scope)
	s.Throws = language == languageCPP || language == languageRust ||
		at.symbol != nil && (strings.HasPrefix(string(at.symbol.name), "_Z") || strings.HasPrefix(string(at.symbol.name), "_R"))
	for _, addr := range addrs {
		at.addr = addr
		f := b.frameAt(&at, d, o)
		if s.Args, err = f.args(d, o); err != nil {
			return nil, err
		}
		if !b.file.isCode(at.addr) {
			return nil, errors.New("its debug information does not fit its code")
		}
		s.Offset = f.offset
		sites = append(sites, s)
	}
	return sites, nil
}

// pointText is the point as it was written, but with the function that a glob matched.
func pointText(function string, p *Point) string {
	if p.Function == "" || newPattern(p.Function).glob == "" {
		return p.Text
	}
	if _, rest, mark := cutAny(p.Text, "@:+%;"); mark != 0 {
		function += string(mark) + rest
	}
	return Printable(function)
}

// Variables implements Target.
func (b *Binary) Variables(p Point, globals bool, o Options) (scopes []Scope, err error) {
	err = b.guarded(func() error {
		if p.USDT {
			notes, err := b.matchUSDT(&p)
			for _, n := range notes {
				scopes = append(scopes, b.usdtFrame(&n).scope(n.provider+":"+n.name, false))
			}
			return err
		}
		places, err := b.places(&p, &o)
		if err := cmp.Or(err, o.admit(len(places))); err != nil {
			return err
		}
		d := &Definition{Point: p, Args: []ArgSpec{{Variable: "$vars"}}}
		for _, at := range places {
			if _, err := b.trapAddresses(&at, false); err != nil || !at.scope.Valid() {
				continue
			}
			f, where := b.frameAt(&at, d, &o), at.name
			if at.symbol != nil {
				where = fmt.Sprint(at.symbol.display(), "+", at.addr-at.symbol.addr)
			}
			scopes = append(scopes, f.scope(where, globals))
		}
		if scopes == nil {
			return fmt.Errorf("variables are not known: %s", b.undescribed())
		}
		return b.dwarf().Err()
	})
	if err != nil {
		return nil, failure{p.Text, err}
	}
	return scopes, nil
}

func (f *frame) scope(where string, globals bool) Scope {
	s, all := Scope{Where: Printable(where)}, append(f.find("$vars"), f.results...)
	if globals && f.globals != nil {
		all = append(all, f.globals("")...)
	}
	for _, v := range all {
		if v.name != "" && v.name[0] != '.' && v.name[0] != '~' {
			s.Variables = append(s.Variables, Variable{Printable(v.name), Printable(v.typ.name), v.absent})
		}
	}
	s.Variables = slices.Compact(s.Variables)
	return s
}
