package abi

// MaxErrno bounds the results that stand for errors: those from -MaxErrno to -1.
const MaxErrno = 4095

// ErrnoOf returns the error for which a syscall's result stands, or 0. The result
// of an i386 call is sign-extended, and arg1 is the call's second argument.
//
// A few calls depart from the convention, and a C library that applies it to them
// reports errors that did not happen.
func (id ID) ErrnoOf(nr int32, arg1 uint64, ret int64) int {
	const errBadFD, errAccess, errFault, getOwner = 9, 13, 14, 9
	errno := int(-int32(ret))
	if errno <= 0 || errno > MaxErrno {
		return 0
	}
	var failed bool
	switch name := id.Syscall(nr); {
	case name == "modify_ldt":
		// It returns an int that is not sign-extended.
		failed = true
	case ret != int64(-errno):
	case (name == "fcntl" || name == "fcntl64") && uint32(arg1) == getOwner:
		// A process group is returned as its negated id.
		failed = errno == errBadFD || errno == errAccess
	case id != I386:
		failed = true
	case name == "time" || name == "times":
		failed = errno == errFault
	default:
		failed = !usesAllBits(name)
	}
	if !failed {
		return 0
	}
	return errno
}

// usesAllBits reports whether an i386 call never fails and may return any 32 bits.
func usesAllBits(name string) bool {
	switch name {
	case "getuid32", "geteuid32", "getgid32", "getegid32", "setfsuid32", "setfsgid32", "sgetmask", "ssetmask", "alarm":
		return true
	}
	return false
}
