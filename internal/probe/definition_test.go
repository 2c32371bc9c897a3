package probe

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var points = map[string]Point{
	"parse":                     {Function: "parse"},
	"pa*e%return":               {Function: "pa*e", Return: true},
	"parse+0x10":                {Function: "parse", Offset: 16},
	"parse:3":                   {Function: "parse", Line: 3, HasLine: true},
	"parse@calc.c:3":            {Function: "parse", File: "calc.c", Line: 3, HasLine: true},
	"parse:3@calc.c":            {Function: "parse", File: "calc.c", Line: 3, HasLine: true},
	"src/calc.c:12":             {File: "src/calc.c", Line: 12, HasLine: true},
	"calc.c;sink=*+1":           {File: "calc.c", Pattern: "sink=*+1"},
	"0x401000":                  {Address: 0x401000},
	`malloc\@GLIBC_2.2.5`:       {Function: "malloc@GLIBC_2.2.5"},
	"shop::Cart::add:2":         {Function: "shop::Cart::add", Line: 2, HasLine: true},
	`"Cart::operator+="%return`: {Function: "Cart::operator+=", Return: true},
	"main.(*T).run%return":      {Function: "main.(*T).run", Return: true},
	`"main.run":2`:              {Function: "main.run", Line: 2, HasLine: true},
	"main.run@*:2":              {Function: "main.run", Line: 2, HasLine: true},
	"%sale":                     {USDT: true, Function: "sale"},
	"sdt_shop:sale":             {USDT: true, Provider: "shop", Function: "sale"},
	"%sdt_shop:sale@/bin/shop":  {USDT: true, Provider: "shop", Function: "sale", Binary: "/bin/shop"},
	"sdt_init:4":                {Function: "sdt_init", Line: 4, HasLine: true},
}

func TestParsePoints(t *testing.T) {
	for text, want := range points {
		want.Text = text
		d, err := Parse(text)
		if diff := cmp.Diff(Definition{Point: want}, d); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
	}
}

func TestParseArguments(t *testing.T) {
	d, err := Parse("g:e=run  n=a->b.c[-2]:u8\t+8(%di):b4@2/32 p:string@user $vars")
	want := Definition{Group: "g", Event: "e", Point: Point{Text: "run", Function: "run"}, Args: []ArgSpec{
		{Text: "n=a->b.c[-2]:u8", Name: "n", Variable: "a", Type: "u8", Steps: []Step{{Member: "b"}, {Member: "c"}, {Index: -2}}},
		{Text: "+8(%di):b4@2/32", Raw: "+8(%di)", Type: "b4@2/32"},
		{Text: "p:string@user", Variable: "p", Type: "string", User: true},
		{Text: "$vars", Variable: "$vars"},
	}}
	if diff := cmp.Diff(want, d); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "no function",
		"f:3%return":                    "exclude one another",
		"f%ret":                         "not %return",
		"f:x":                           "not a line number",
		"f+":                            "not an offset",
		"0x10+4":                        "only %return",
		`"f`:                            "quote",
		"a-b=f":                         "cannot name an event",
		"f a->":                         "expected .MEMBER",
		"f a:":                          "WHAT[:TYPE]",
		"f x=$params":                   "takes no name",
		"f %di\n-:other/event":          "control character",
		"f" + strings.Repeat(" a", 129): "more than 128",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestFilter(t *testing.T) {
	names := []string{"read", "_read", "write", "a/b.(*T).run"}
	for text, want := range map[string]string{
		"!_*":                     "read write a/b.(*T).run",
		"*read & !_* | write":     "read write",
		"*r* & !(write | *.run)":  "read _read",
		"(*.(*T).*) & (a* | foo)": "a/b.(*T).run",
		"(read":                   "",
		"read &":                  "",
		"read write":              "",
	} {
		var got []string
		filter, err := ParseFilter(text)
		for _, name := range names {
			if err == nil && filter(name) {
				got = append(got, name)
			}
		}
		if strings.Join(got, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestEventFilter(t *testing.T) {
	names := []string{"a:parse", "a:run", "b:parse"}
	for text, want := range map[string]string{
		"parse":        "a:parse b:parse",
		"a*":           "",
		"a:* & !parse": "a:run",
		"b:* | run":    "a:run b:parse",
	} {
		wanted, err := ParseEventFilter(text)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, name := range names {
			if wanted(name) {
				got = append(got, name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
