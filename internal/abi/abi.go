// Package abi holds what differs between Linux's syscall interfaces, as data:
// syscall numbers, constants and error numbers.
package abi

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
