// Package abi holds what differs between Linux's syscall interfaces, as data:
// syscall numbers, constants and error numbers.
//
// # Adding constants
//
// Sets of constants are declared in spec/FAMILY.txt, from which
// "go generate ./internal/abi" writes FAMILY_gen.go. It needs clang-19 and apt.
//
//	# A comment.
//	include linux/fcntl.h linux/mman.h
//
//	set MmapProt PROT_
//		PROT_NONE PROT_READ PROT_WRITE PROT_EXEC
//
// An include line names uapi headers for the whole file. A set line gives the Go
// name and the prefix ("-" for none). The indented words after it are the
// members, in the order of printing:
//
//	NAME         a macro or enumerator, left out for an ABI that lacks it; if the
//	             headers have it for none, it is taken from golang.org/x/sys/unix
//	NAME=EXPR    a C expression without spaces, for what neither has; name the
//	             header that defines it in a comment
//	FIRST..LAST  those two and every name with the set's prefix declared between
//	PR_SET_*     every name in the headers that matches, in order of declaration
//	!PATTERN     drops the members so far that match
//
// Prefer a range to a pattern, which grows when a stable kernel gains a name.
package abi

//go:generate go run ./gen

// ID names a syscall interface. It is chosen for each call, not for each
// process: a 64-bit program can make i386 calls with int $0x80.
//
// The values are part of the record format.
type ID uint8

// The interfaces.
const (
	AMD64 ID = iota
	I386
	ARM64
	// Foreign is an interface without a table: x32, or 32-bit Arm on arm64.
	// Its calls are shown by number.
	Foreign

	// Count is the number of IDs.
	Count = int(Foreign) + 1
)

func (id ID) String() string {
	switch id {
	case AMD64:
		return "amd64"
	case I386:
		return "i386"
	case ARM64:
		return "arm64"
	default:
		return "foreign"
	}
}

// WordSize is the size of a long and of a pointer, in bytes.
func (id ID) WordSize() int {
	if id == I386 {
		return 4
	}
	return 8
}
