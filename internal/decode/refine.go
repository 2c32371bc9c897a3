package decode

import (
	"slices"
	"sync"
)

// refined is the value k, whose plain form programs may already read in JSON. So a uniform
// format keeps that form, and adds k as a field with the suffix "_decoded". k may be narrower
// than plain.
func refined(name string, plain, k *kind) field {
	return field{name, k.storedAs(plain).alsoCapturing(plain).shownBy(func(d *Decoder, v datum) {
		if d.w.Uniform() {
			plain.show(d, v)
		}
		d.showDecoded(name, k, datumOf(v.b[:min(len(v.b), k.size(d.abi))]))
	})}
}

// showDecoded shows v as k, unless that is nil. In a uniform format it follows the plain form
// of the named value.
func (d *Decoder) showDecoded(name string, k *kind, v datum) {
	if k == nil {
		return
	}
	if d.w.Uniform() {
		d.w.Field(name + decodedSuffix)
	}
	k.show(d, v)
}

const decodedSuffix = "_decoded"

var argNames = [...]string{"arg2", "arg3", "arg4", "arg5"}

// refinedArgs are the four arguments after an option, which a uniform format has as numbers
// whatever the option. The other formats show only as many as there are kinds.
func refinedArgs(kinds ...*kind) args {
	a := make(args, len(argNames))
	for i, name := range argNames {
		switch {
		case i >= len(kinds):
			a[i] = field{name, unusedArg}
		case kinds[i] == ulong, kinds[i] == mustBeZero, kinds[i] == rawArg:
			a[i] = field{name, kinds[i]}
		default:
			a[i] = refined(name, rawArg, kinds[i])
		}
	}
	return a
}

var (
	rawArg    = hex(ulong)
	unusedArg = rawArg.showIf(func(d *Decoder) bool { return d.w.Uniform() })
)

// also adds cases that are not declared until the row is first laid out, so that a command
// which decodes no calls does not pay for them.
func (r *record) also(cases func() []*record) *record {
	r.later = sync.OnceValue(cases)
	return r
}

// allCases returns the cases that on and also have added.
func (r *record) allCases() []*record {
	if r.later == nil {
		return r.cases
	}
	return slices.Concat(r.cases, r.later())
}
