package decode

import (
	"slices"

	"sysreel/internal/abi"
)

var (
	xattrFlags = flags(u32, abi.XattrFlags)
	// With a size of 0, a call only reports how much there is.
	xattrList   = either("size", anyBit, out(buffer(byResult)), ptr)
	xattrGotten = either("size", anyBit, out(xattrValue(byResult)), ptr)
	xattrGiven  = in(xattrValue(by("size")))

	xattrGet = args{{"name", label}, {"value", xattrGotten}, {"size", ulong}}
	xattrSet = args{{"name", label}, {"value", xattrGiven}, {"size", ulong}, {"flags", xattrFlags}}
)

// xattrValue is a buffer, whose closing NUL a brief format leaves out.
func xattrValue(n length) *kind {
	return buffer(n).shownBy(func(d *Decoder, v datum) {
		cut := v.cut()
		if last := len(v.b) - 1; d.w.Brief() && !cut && last >= 0 && v.b[last] == 0 {
			v.b = v.b[:last]
		}
		d.w.Buffer(v.b, cut)
	})
}

func xattrArgs(value *kind) args {
	s := structure(fields{{"value", value.storedAs(alignedU64)}, {"size", u32}, {"flags", xattrFlags}})
	return args{{"name", label}, {"uargs", in(extensible(s, by("usize")))}, {"usize", ulong}}
}

// xattrForms declares an operation by path, by link, by descriptor and relative
// to a directory.
func xattrForms(name string, plain, at args) []*row {
	return append(alike(name+" l"+name, append(args{{"pathname", path}}, plain...)),
		sys("f"+name, append(args{{"fd", fd}}, plain...)),
		sys(name+"at", append(args{{"dfd", dirFD}, {"pathname", path}, {"at_flags", atFlags}}, at...)))
}

var xattrCalls = slices.Concat(
	xattrForms("getxattr", xattrGet, xattrArgs(xattrGotten)),
	xattrForms("setxattr", xattrSet, xattrArgs(xattrGiven)),
	xattrForms("listxattr", args{{"list", xattrList}, {"size", ulong}}, args{{"list", xattrList}, {"size", ulong}}),
	xattrForms("removexattr", args{{"name", label}}, args{{"name", label}}),
)
