package decode

// sigset is the kernel's sigset_t.
var sigset = octets(8).shownBy(func(d *Decoder, v datum) { d.w.SignalSet(v.n) })

var siginfo = structure(fields{{"si_signo", signal}, {"si_errno", i32}, {"si_code", i32}})
