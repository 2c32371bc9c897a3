package object

import (
	"debug/elf"
	"testing"
)

func TestSlotOf(t *testing.T) {
	for _, c := range []struct {
		name    string
		machine elf.Machine
		code    string
		want    uint64
	}{
		{"lazy", elf.EM_X86_64, "\xff\x25\xca\x2f\x00\x00\x68\x00\x00\x00\x00", 0x14000},
		{"with endbr and bnd, backwards", elf.EM_X86_64, "\xf3\x0f\x1e\xfa\xf2\xff\x25\xf0\xff\xff\xff", 0x1102b},
		{"the table's head", elf.EM_X86_64, "\xff\x35\xca\x2f\x00\x00\xff\x25\xcc\x2f\x00\x00", 0},
		{"arm64", elf.EM_AARCH64, "\x90\x00\x00\xb0\x11\x0e\x40\xf9", 0x22018},
		{"arm64's head", elf.EM_AARCH64, "\xf0\x7b\xbf\xa9\x90\x00\x00\xb0", 0},
	} {
		if got := slotOf(c.machine, 0x11030, []byte(c.code)); got != c.want {
			t.Errorf("%s: got %#x, want %#x", c.name, got, c.want)
		}
	}
}
