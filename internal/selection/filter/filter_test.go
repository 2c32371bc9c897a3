package filter

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"pgregory.net/rapid"
)

var names = Names{
	Own: []string{"flags", "comm"},
	Cgroup: func(path string) (uint64, error) {
		if path == "/a b" || path == "/x.slice/y-1" {
			return 7, nil
		}
		return 0, errors.New("no such cgroup")
	},
}

func TestHolds(t *testing.T) {
	const store, l2, dtlbL1Miss, snoopPeer = 0x4, 2 << 33, 0xc << 26, 2 << 38
	s := &Sample{PID: 1, TID: 2, Addr: 1 << 63, Cgroup: 7, Weight: 3<<48 | 2<<32 | 1, DataSource: store | l2 | dtlbL1Miss | snoopPeer}
	for text, want := range map[string]bool{
		"pid == 1":                       true,
		"pid==1,tid!=2":                  false,
		"pid == 1 || pid == 5, tid == 9": false,
		"pid==1 || pid==5 && tid==9":     true,
		"(pid==1 || pid==5) && tid==9":   false,
		"pid==9 || (pid==1, tid==2)":     true,
		"!(pid==1)":                      false,
		"tid&3&&tid<=2&&tid>=2&&tid<010": true,
		"tid & 1 || tid < 2 || tid > 2":  false,
		"addr > 0x7fffffffffffffff":      true,

		`cgroup == "/a b", cgroup==/x.slice/y-1`:            true,
		"weight1 == 1, ins_lat == 2, retire_lat == 3":       true,
		"mem_op == store, mem_lvl == l2, mem_snoop == peer": true,
		"mem_dtlb == l1_miss, mem_dtlb & any_miss":          true,
		"mem_op == load || mem_remote == remote":            false,
	} {
		e, err := Parse(text, names)
		if err != nil || e.Holds(s) != want {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
}

func TestErrorsPointAtTheirColumn(t *testing.T) {
	// A ‸ stands before the place.
	for marked, cause := range map[string]string{
		"‸":                                    "want a term",
		"pid == 1, ‸":                          "want a term",
		"pid == 1 ||‸| tid == 1":               "want a term",
		"‸pdi == 1":                            `unknown term "pdi"`,
		"pid ‸= 1":                             "want ==",
		"pid ‸&& tid":                          "want ==",
		"pid ‸~ 1":                             "want ==",
		"pid == ‸":                             "want a value",
		"flags & ‸A|, pid == 1":                "want a value",
		"pid == ‸-1":                           "unsigned",
		"pid == 1 ‸tid == 2":                   "want a comma",
		"pid == 1‸)":                           "has no (",
		"tid > 1 && ‸(pid == 1":                "not closed",
		"ip > ‸0x10000000000000000":            "64 bits",
		"mem_op == ‸l1":                        "one of exec, load",
		"cgroup ‸> /a":                         "only == and !=",
		"cgroup == ‸/absent":                   "no such cgroup",
		`comm == "é", cgroup == ‸"/a`:          "not closed",
		"flags == 1 || ‸uid == 0":              "only by a comma",
		strings.Repeat("(", maxDepth+1) + "‸(": "nested",

		strings.Repeat("ip>1,", maxTests) + "‸ip>1": "more than",
	} {
		before, after, _ := strings.Cut(marked, "‸")
		_, err := Parse(before+after, names)
		column := len([]rune(before)) + 1
		if e, ok := errors.AsType[*Error](err); !ok || e.Column() != column || !strings.Contains(e.Cause, cause) {
			t.Errorf("%.50s: got %.200v", marked, err)
		} else if !strings.HasSuffix(e.Error(), "\n    "+strings.Repeat(" ", column-1)+"^") {
			t.Errorf("%.50s: the mark is off in %.200v", marked, err)
		}
	}
}

func TestSplit(t *testing.T) {
	e, err := Parse(`uid==1, flags & O_CREAT|O_EXCL || comm ~ "a,*" && flags!=0, (ip>1 && addr>2), addr==1 || ip==2, comm.ustring!=x`, names)
	if err != nil {
		t.Fatal(err)
	}
	own, rest := e.Split(OwnFields)
	visible, rest := rest.Split(Set(UID, IP))
	got := []string{own.String(), visible.String(), rest.String()}
	want := []string{
		`(flags&O_CREAT|O_EXCL||comm~"a,*"&&flags!=0)&&comm.ustring!=x`,
		"uid==1&&ip>1",
		"addr>2&&(addr==1||ip==2)",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestFields(t *testing.T) {
	texts := map[string]string{"comm": "<a,b>", "req->path[0]": "/x/y.c"}
	bind := func(test Test) (func(int64) bool, error) {
		if text, ok := texts[test.Name]; ok {
			holds, err := test.Text()
			return func(int64) bool { return holds([]byte(text)) }, err
		}
		holds, err := test.Integer(true)
		return func(n int64) bool { return holds(uint64(n)) }, err
	}
	for text, want := range map[string]string{
		"n == -3": "true", "n > 5": "false", "n<-2, n & 0x1": "true", "n < 0 || n > 9, n == 1": "false", "!n == 1": "true",
		"comm == <a,b>": "true", "comm == <a,b>,n<0": "true", "comm == <a,b>, n > 0": "false", "comm ~ *,* && n < 0": "true",
		"req->path[0] ~ *.[c,h]": "true", `req->path[0] ~ "!/x*"`: "false", `req->path[0] != ''`: "true",
		"n < 0, comm < a": "column 8: strings take", "n ~ 1": "does not take ~", "n == x": "not an integer", "comm ~ [": "not a glob", "n = 1": "& or ~ after n",
	} {
		var holds func(int64) bool
		e, err := ParseFields(text)
		if err == nil {
			holds, err = Compile(e, bind)
		}
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(holds(-3))
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"pid==1||tid>2,(ip&0xf&&!cpu<1)", `flags & A | B, comm ~ 'x*', flags & CPUS{1,2}`, `cgroup != "/a b"`, "mem_op == load"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e, err := Parse(text, names)
		if err != nil {
			if shown := err.Error(); strings.Count(shown, "\n") != 2 || strings.Contains(shown, "\x1b") {
				t.Fatalf("error %q", shown)
			}
			return
		}
		// Parentheses that are added can pass the limit on nesting.
		if again, err := Parse(e.String(), names); err != nil && !strings.Contains(err.Error(), "nested") || err == nil && again.String() != e.String() {
			t.Fatalf("%q is written as %q, and that as %q: %v", text, e, again, err)
		}
		_, rest := e.Split(OwnFields)
		rest.Holds(&Sample{})
	})
}

var numbers = rapid.OneOf(rapid.Uint64Range(0, 3), rapid.Uint64(), rapid.SampledFrom([]uint64{1 << 31, 1 << 32, 1 << 63, 1<<64 - 1}))

func drawFilter(t *rapid.T, depth int) string {
	if depth == 0 || rapid.IntRange(0, 3).Draw(t, "shape") == 0 {
		name := rapid.SampledFrom(slices.DeleteFunc(slices.Sorted(maps.Keys(terms())), func(n string) bool { return n == "cgroup" })).Draw(t, "term")
		return fmt.Sprint(name, rapid.SampledFrom(slices.Sorted(maps.Keys(jumps))).Draw(t, "operator"), numbers.Draw(t, "value"))
	}
	form := rapid.SampledFrom([]string{"%s,%s", "%s||%s", "%s&&%s", "(%s)&&!(%s)"}).Draw(t, "form")
	return fmt.Sprintf(form, drawFilter(t, depth-1), drawFilter(t, depth-1))
}

// The program is attached to nothing: the kernel only runs it once.
func TestTheKernelAgrees(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to load programs")
	}
	rapid.Check(t, func(t *rapid.T) {
		e, err := Parse(drawFilter(t, 3), names)
		if err != nil {
			t.Fatal(err)
		}
		var s Sample
		var a assembler
		for f := range numFields {
			s[f] = numbers.Draw(t, "field")
			a.emit(asm.LoadImm(asm.R0, int64(s[f]), asm.DWord), asm.StoreMem(asm.RFP, slot(f), asm.R0, asm.DWord))
		}
		a.branch(e, "yes", "no")
		a.emit(asm.Mov.Imm(asm.R0, 1).WithSymbol("yes"), asm.Return(), asm.Mov.Imm(asm.R0, 0).WithSymbol("no"), asm.Return())
		program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.SocketFilter, Instructions: a.code, License: license})
		if err != nil {
			t.Fatal(err)
		}
		defer program.Close()
		if got, _, err := program.Test(make([]byte, 14)); err != nil || (got == 1) != e.Holds(&s) {
			t.Fatalf("%s on %v: the kernel says %d, %v", e, s, got, err)
		}
	})
}
