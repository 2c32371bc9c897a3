package main

import (
	"regexp"
	"strconv"
)

var flagsInOops = regexp.MustCompile(`EFLAGS: ([0-9a-f]{8})`)

// showsEmulatorFault reports whether a line of the console has an x86 flags register
// with reserved bits set. No program can bring that about, but QEMU 7.2 now and then
// does, and the direction flag that comes with them crashes the kernel.
func showsEmulatorFault(line string) bool {
	const definedBits = 22
	m := flagsInOops.FindStringSubmatch(line)
	if m == nil {
		return false
	}
	flags, _ := strconv.ParseUint(m[1], 16, 32) // eight digits
	return flags>>definedBits != 0
}

// despiteEmulator runs a guest, and once more if the emulator has crashed it. Any
// other failure stands.
func despiteEmulator(run func(show func(line string)) (int, error), show func(line string)) (int, error) {
	faulty := false
	status, err := run(func(line string) {
		faulty = faulty || showsEmulatorFault(line)
		show(line)
	})
	if err == nil || !faulty {
		return status, err
	}
	show("the emulator has corrupted the flags register; starting again")
	return run(show)
}
