package probe

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/binary/debuginfo"
)

// Sites are checked against running programs in the end-to-end tests. These are
// for what shows in a definition alone.

// shell runs a script in a new directory, in which $src is testdata, and returns the path of its file "out".
func shell(t testing.TB, script string) string {
	t.Helper()
	src, _ := filepath.Abs("testdata")
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "src="+src)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return filepath.Join(cmd.Dir, "out")
}

func build(t testing.TB, script string) *Binary {
	t.Helper()
	b, err := Open(shell(t, script), 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	return b
}

const forAMD64 = "clang-19 --target=x86_64-linux-gnu -fuse-ld=lld "

// expect checks the notes and then the commands, or else the error, of each definition against an expression.
func expect(t *testing.T, target Target, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		var lines []string
		var sites []Site
		d, err := Parse(text)
		if err == nil {
			sites, err = target.Resolve(d, Options{MaxSites: 20, Note: func(text string) { lines = append(lines, "note: "+text) }})
		}
		for _, s := range sites {
			if s.Path != "" {
				s.Path = "FILE"
			}
			lines = append(lines, s.Command())
		}
		got := strings.Join(lines, "\n")
		if err != nil {
			got = "error: " + err.Error()
		}
		if !regexp.MustCompile("^(?:" + strings.ReplaceAll(want, "AT", `FILE:0x\w+`) + ")$").MatchString(got) {
			t.Errorf("%s gives\n%s\nwant\n%s", text, got, want)
		}
	}
}

func TestDefinitions(t *testing.T) {
	t.Parallel()
	expect(t, build(t, forAMD64+"-g -O2 $src/calc.c -o out"), map[string]string{
		"scan expr:string n=base:u":        `p:probe_out/scan AT expr_string=\+0\(%di\):string n=%si:u32`,
		"g:e=parse%return $retval:s32":     `note: .*exception.*\nr:g/e AT \$retval:s32`,
		"parse %rdi:string $comm @total":   `p:probe_out/parse AT \+0\(%di\):string \$comm @\+0x\w+:x64`,
		"parse expr:u8[3] expr[1]":         `p:probe_out/parse AT expr_u8_3=\+0\(%di\):u8\[3\] expr=\+1\(%di\):s8`,
		"run job->id job->tag:string":      `p:probe_out/run AT id=\+48\(%di\):s64 tag=\+36\(%di\):string`,
		"run job->name job->next->name":    `p:probe_out/run AT name=\+0\(%di\):x64 name_1=\+0\(\+56\(%di\)\):x64`,
		"run $params":                      `note: run: share cannot be fetched.*\np:probe_out/run AT job=%di:x64 wait=%si:x8 a=%dx:s64 .* stacked=\+8\(%sp\):s64`,
		"note":                             `p:probe_out/note AT\np:probe_out/note AT`,
		"twice_*":                          `(p:probe_out/twice_(plain|shift) AT\n?){2}`,
		"parse@calc.c":                     `p:probe_out/parse AT`,
		"parse;sink=length*":               `p:probe_out/parse AT`,
		"prase":                            `error: .*did you mean "parse"\?`,
		"parse exrp":                       `error: .*did you mean "expr"\?`,
		"run job->nmae":                    `error: .*did you mean "name"\?`,
		"cacl.c:3":                         `error: .*did you mean "calc.c"\?`,
		"parse@other.c":                    `error: .*no function parse in other.c`,
		"malloc":                           `error: .*only calls malloc.*`,
		"calc.c:1":                         `error: .*no code starts on such a line.*`,
		"run+1":                            `error: .*inside an instruction.*`,
		"run+9999":                         `error: .*bytes long`,
		"0x10":                             `error: .*no code at that address.*`,
		"forget:4 early":                   `error: .*early is optimised out.*`,
		"run share":                        `error: .*in a floating-point register.*`,
		"note arg1":                        `error: .*not passed to an inlined copy.*`,
		"note%return":                      `error: .*inlined everywhere.*`,
		"_start%return":                    `error: .*no return address`,
		"parse%return expr":                `error: .*gone when a function returns.*`,
		"parse $retval":                    `error: .*takes %return`,
		"parse base:string":                `error: .*this is int`,
		"parse base:u7":                    `error: .*not a type.*`,
		"parse a=base a=expr":              `error: .*two arguments are called a`,
		"run job->limits.steps[4]":         `error: .*has no element 4`,
		"parse arg7":                       `error: .*only 6 arguments.*`,
		"parse %nothing":                   `error: .*no register nothing.*`,
		"twice%return $retval:s32 $stack0": `note: .*exception.*\n(r:probe_out/twice__return AT \$retval:s32 \$stack0\n?){2}`,
	})
}

func TestARM64(t *testing.T) {
	t.Parallel()
	const cc = "clang-19 --target=aarch64-linux-gnu -fuse-ld=lld -g $src/calc.c -o out"
	expect(t, build(t, cc+" -O2"), map[string]string{
		"run job->retries stacked": `p:probe_out/run AT retries=\+12\(%x0\):b5@1/32 stacked=%x6:s64`,
		"twice arg1":               `(p:probe_out/twice AT arg1=%x0:x64\n?){2}`,
		"run+2":                    `error: .*inside an instruction.*`,
	})
	expect(t, build(t, cc), map[string]string{
		"parse base": `p:probe_out/parse AT base=[-+]\d+\(%(sp|x29)\):s32`,
		"drain left": `p:probe_out/drain AT left=\S+:s32`,
	})
}

func TestCPlusPlus(t *testing.T) {
	t.Parallel()
	expect(t, build(t, "g++ -g -O1 $src/cart.cc -o out"), map[string]string{
		"shop::Cart::add":                 `(p:probe_out/shop_Cart_add AT\n?){2}`,
		"_ZN4shop4Cart3addEi this->id":    `p:probe_out/shop_Cart_add AT id=\+0\(%\w+\):s32`,
		"shop::Cart::touch times":         `p:probe_out/shop_Cart_touch AT times=\S+:s32`,
		"shop::larger a":                  `p:probe_out/shop_larger AT a=\S+\np:probe_out/shop_larger_1 AT a=\S+`,
		"shop::larger<long>%return":       `note: .*exception.*\nr:probe_out/shop_larger_long__return AT`,
		"add":                             `error: .*did you mean "shop::Cart::add"\?`,
		"shop::Cart::add count":           `note: .*count cannot be fetched at 1 of 2 sites.*(\np:probe_out/shop_Cart_add(_1)? AT( count=\S+)?){2}`,
		"shop::Cart::add this->items:x32": `(p:probe_out/shop_Cart_add AT items=\+4\(%\w+\):x32\n?){2}`,
	})
}

func TestSeparateDebugFiles(t *testing.T) {
	t.Parallel()
	const split = "objcopy --only-keep-debug --compress-debug-sections out out.debug; objcopy -S --add-gnu-debuglink=out.debug out\n"
	found := map[string]string{"run job->limits.high": `p:probe_out/run AT high=\+18\(%\w+\):s16`}
	missing := map[string]string{"run job": `error: .*stripped.*no debug information; build it with -g, or install its debug package.*`}
	expect(t, build(t, "gcc -g -O1 $src/calc.c -o out\n"+split+"mkdir .debug; mv out.debug .debug"), found)
	expect(t, build(t, "gcc -g -O1 $src/calc.c -o out -Wl,--build-id=none\n"+split), found)
	expect(t, build(t, "gcc -g -O1 $src/calc.c -o out\n"+split+"gcc -g $src/calc.c -o out.debug"), missing)
	expect(t, build(t, "gcc -g -O1 $src/calc.c -o out; cp out twin; dwz -m $PWD/shared.debug out twin\n"+split), found)
	expect(t, build(t, "gcc -O1 $src/calc.c -o out"), map[string]string{
		"parse arg1:string": `p:probe_out/parse AT arg1=\+0\(%\w+\):string`,
		"parse expr":        `error: .*no debug information.*These work without: arg1 to.*`,
	})
	expect(t, build(t, "gcc -g -gsplit-dwarf $src/calc.c -o out; rm *.dwo"), map[string]string{"parse expr": `error: .*-gsplit-dwarf.*calc.dwo is missing.*`})
}

func TestVersions(t *testing.T) {
	t.Parallel()
	b := build(t, `cat >v.c <<'END'
int old(void) { return 1; }
int new(void) { return 2; }
__asm__(".symver old, get@V1; .symver new, get@@V2");
END
echo 'V1 {}; V2 {} V1;' >map; gcc -shared -fPIC -s -Wl,--version-script=map v.c -o out`)
	offset := func(text string) uint64 {
		d, _ := Parse(text)
		sites, err := b.Resolve(d, Options{})
		if len(sites) != 1 {
			t.Fatalf("%s: %d sites, %v", text, len(sites), err)
		}
		return sites[0].Offset
	}
	for text, same := range map[string]string{"get": "new", `get\@V1`: "old", "get@V1": "old", `get\@\@V2`: "new"} {
		if offset(text) != offset(same) {
			t.Errorf("%s is not %s", text, same)
		}
	}
	if !b.Shared {
		t.Error("the library is not Shared")
	}
}

func TestShortNames(t *testing.T) {
	t.Parallel()
	for name, shared := range map[string]bool{"libc": true, "c": true, "libc.so.6": true, "sh": false} {
		b, err := Open(name, 0)
		if err != nil {
			t.Fatal(err)
		}
		if b.Shared != shared || shared && groupName(b.Path) != "probe_libc" {
			t.Errorf("%s is %s, Shared %v", name, b.Path, b.Shared)
		}
		b.Close()
	}
}

func TestListsASourceThatHasMoved(t *testing.T) {
	b := build(t, `echo 'int f(void) { return 1; }' >one.c; `+forAMD64+`-g -shared -nostdlib -o out one.c; mkdir moved; mv one.c moved`)
	l, err := b.List("one.c", Options{SourceDir: filepath.Join(filepath.Dir(b.Path), "moved")})
	if want := (Line{"int f(void) { return 1; }", true}); err != nil || len(l.Lines) != 1 || l.Lines[0] != want {
		t.Errorf("got %+v and %v, want %+v alone", l.Lines, err, want)
	}
}

func TestUSDTOperands(t *testing.T) {
	for machine, cases := range map[elf.Machine]map[string]string{
		elf.EM_X86_64: {
			"-4@%r8d": "%r8:s32", "1@%sil": "%si:x8", "-1@%al": "%ax:s8", "8@-16(%rbp)": "-16(%bp):x64", "-4@$-5": `\-5:s32`, "2@(%rax)": "+0(%ax):x16",
			"8@4+stock(%rip)": "@+0x24:x64", "8@gone(%rip)": "", "4@(%rax,%rdx,4)": "", "8f@%xmm0": "", "1@%ah": "", "8@%fs:8": "",
		},
		elf.EM_AARCH64: {"8@x3": "%x3:x64", "-4@[sp, 12]": "+12(%sp):s32", "4@[x1]": "+0(%x1):x32", "-4@7": `\7:s32`, "8@xzr": `\0:x64`, "8@[x0, x1]": ""},
	} {
		b := &Binary{arch: archOf(machine), symbols: func() []symbol { return []symbol{{name: []byte("stock"), addr: 0x20, kind: elf.STT_OBJECT}} }}
		b.described = func() *image { return b.file }
		b.dwarf = func() *debuginfo.Data { return nil }
		b.file, _ = newImage(append([]byte("\x7fELF\x02\x01\x01"+strings.Repeat("\x00", 13)+"\x01"), make([]byte, 64)...))
		for text, want := range cases {
			args, err := b.usdtFrame(&usdtNote{args: text}).args(&Definition{Point: Point{USDT: true}}, &Options{})
			got := ""
			if err != nil || len(args) != 1 {
				t.Fatalf("%s: %v, %v", text, args, err)
			} else if args[0].Absent == "" {
				got = args[0].fetch(0) + ":" + args[0].kernelType()
			}
			if got != want {
				t.Errorf("%s is %q, want %q", text, got, want)
			}
		}
	}
}

func TestKernelFunctions(t *testing.T) {
	integer, text := &btf.Int{Name: "int", Size: 4, Encoding: btf.Signed}, &btf.Pointer{Target: &btf.Int{Name: "char", Size: 1}}
	file := &btf.Struct{Name: "file", Size: 16, Members: []btf.Member{{Name: "name", Type: text}, {Name: "mode", Type: integer, Offset: 64}}}
	proto := &btf.FuncProto{Return: integer, Params: []btf.FuncParam{{Name: "f", Type: &btf.Pointer{Target: file}}, {Name: "buf", Type: text}}}
	builder, _ := btf.NewBuilder([]btf.Type{&btf.Func{Name: "get", Type: proto}, &btf.Func{Name: "put", Type: proto}}, nil)
	spec, err := builder.Spec()
	if err != nil {
		t.Fatal(err)
	}
	var kallsyms strings.Builder
	for i, name := range []string{"T __pfx_get", "T get", "t get.cold", "t put.isra.0", "t twin", "t twin", "t mount\t[fs]", "D jiffies"} {
		fmt.Fprintf(&kallsyms, "ffffffff8100%04x %s\n", 16*i, name)
	}
	expect(t, &Kernel{amd64, kallsyms.String(), func(string) (*btf.Spec, error) { return spec, nil }}, map[string]string{
		"*get f->mode buf:string@user @jiffies": `p:probe/get get\+0 mode=\+8\(%di\):s32 buf_string=\+0\(%si\):ustring @jiffies`,
		"get%return $retval":                    `r:probe/get__return get\+0 \$retval`,
		"mount arg2":                            `p:probe/mount fs:mount\+0 arg2=%si:x64`,
		"put":                                   `p:probe/put put.isra.0\+0`,
		"put buf":                               `error: .*changed the parameters.*`,
		"get+4 buf":                             `error: .*only the start.*`,
		"twin":                                  `error: .*2 functions called twin`,
		"gte":                                   `error: .*did you mean "get"\?`,
		"get:3":                                 `error: .*give -x`,
	})
}
