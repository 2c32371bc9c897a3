package kallsyms

import "testing"

func TestFind(t *testing.T) {
	table := Parse(`0000000000001000 A cpu_number
ffffffff81000000 T startup_64
ffffffff81000000 T _stext
ffffffff81000100 T __ia32_second
ffffffff81000100 t second
ffffffff81000200 T _etext
ffffffff82000000 D jiffies
ffffffff82000008 t init_only
ffffffff83000000 B _end
ffffffffc0002100 t last	[ext4]
ffffffffc0002000 t first	[ext4]
ffffffffc0008000 t bpf_prog_0123456789abcdef	[bpf]
junk
`)
	for addr, want := range map[uint64]string{
		0x1000:             "",
		0xffffffff80ffffff: "",
		0xffffffff810000ff: "startup_64",
		0xffffffff81000100: "second",
		0xffffffff81000200: "",
		0xffffffff82000004: "jiffies",
		0xffffffff82000008: "",
		0xffffffff83000000: "",
		0xffffffffc00020ff: "first[ext4]",
		0xffffffffc0002fff: "last[ext4]",
		0xffffffffc0003000: "",
		0xffffffffc0008000: "",
	} {
		var got string
		if s := table.Find(addr); s != nil {
			got = s.Name + s.Module
		}
		if got != want {
			t.Errorf("%#x is %q, want %q", addr, got, want)
		}
	}
}

func TestHiddenAddresses(t *testing.T) {
	if table := Parse("0000000000000000 T _stext\n0000000000000000 t second\n"); len(table) != 0 {
		t.Errorf("symbols %v", table)
	}
}
