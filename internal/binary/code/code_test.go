package code

import (
	"debug/elf"
	"encoding/hex"
	"testing"
)

func TestDecode(t *testing.T) {
	const at = 0x1000
	for machine, cases := range map[elf.Machine]map[string]Instruction{
		elf.EM_X86_64: {
			"c3":                       {Op: Return},
			"f30f1efa":                 {},
			"7610":                     {Op: Branch, Target: at + 0x12},
			"e9fbffffff":               {Op: Jump, Target: at},
			"ff24c500204000":           {Op: Table, Target: 0x402000},
			"0f1f4000":                 {Op: Padding},
			"6690":                     {Op: Padding},
			"0f0b":                     {Op: Halt},
			"ffe0":                     {Op: Jump},
			"488d05f9ffffff":           {Op: Address, Target: at},
			"488b0510000000":           {Op: Load, Target: at + 0x17},
			"c5f877":                   {Op: Vector, Fragile: true}, // vzeroupper
			"c5fa7f07":                 {Fragile: true},             // vmovdqu %xmm0, (%rdi)
			"c4e2f9f7c3":               {},                          // shlx, whose last byte alone is a RET
			"c5fe6f8424c3000000":       {},                          // vmovdqu 0xc3(%rsp)
			"c4e37d39c0c3":             {},                          // vextracti128
			"62f1fe486f05c3000000":     {},                          // vmovdqu64 0xc3(%rip)
			"62f37d203f042500100000c3": {},                          // vpcmpb with an absolute address
		},
		elf.EM_AARCH64: {
			"c0035fd6":         {Op: Return},
			"ff0b5fd6":         {Op: Return, Fragile: true},
			"00021fd6":         {Op: Jump},
			"2088208b00001fd6": {Op: Switch}, // add, br
			"89000054":         {Op: Branch, Target: at + 16},
			"ffffff17":         {Op: Jump, Target: at - 4},
			"02000094":         {Op: Call, Target: at + 8},
			"40000036":         {Op: Branch, Target: at + 8},
			"010000b020400091": {Op: Address, Target: 0x2010}, // adrp, add
			"010000b0200840f9": {Op: Load, Target: 0x2010},    // adrp, ldr
		},
	} {
		for text, want := range cases {
			code, _ := hex.DecodeString(text)
			if want.Size = len(code); machine == elf.EM_AARCH64 {
				want.Size = 4
			}
			want.Addr = at + uint64(len(code)-want.Size)
			if all, err := Decode(machine, code, at); err != nil || all[len(all)-1] != want {
				t.Errorf("%s: got %+v, %v; want %+v", text, all, err, want)
			}
			if all, err := Decode(machine, code[:len(code)-1], at); err == nil && len(code) > 1 {
				t.Errorf("%s without its last byte gives %+v", text, all)
			}
		}
	}
}
