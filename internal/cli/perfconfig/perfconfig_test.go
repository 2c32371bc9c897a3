package perfconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func loadText(t *testing.T, text string) (c Config, warnings string, err error) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("PERF_CONFIG", write(t, ".", "conf", text))
	c, err = Load(func(w string) { warnings += w + "\n" })
	return c, warnings, err
}

func TestEveryKey(t *testing.T) {
	const text = `# perf's own
[colors]
	top = red, \
[default]
	broken line
[trace "other"]
	show_prefix = nonsense
[Trace] no_inherit = 1
	add_events = "sched:sched_switch",  \
		sched:sched_wakeup ; two
	args_alignment = 40
	Show_Zeros = no
	show_duration = OFF
	show_timestamp=
	show_prefix = "yes"  # as in C
	tracepoint_beautifiers = libtraceevent
`
	want := Config{
		AddEvents: "sched:sched_switch, sched:sched_wakeup", NoInherit: true, ArgsAlignment: 40,
		ShowArgNames: true, ShowPrefix: true, KernelFormats: true,
	}
	for _, text := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), strings.TrimSpace(text)} {
		got, warnings, err := loadText(t, text)
		if diff := cmp.Diff(want, got); diff != "" || err != nil || warnings != "" {
			t.Errorf("%q: error %v, warnings %q, (-want +got):\n%s", text, err, warnings, diff)
		}
	}
}

func TestZerosStayWithoutNames(t *testing.T) {
	c, _, err := loadText(t, "[trace]\nshow_arg_names = no\nshow_zeros = no\n")
	if err != nil || c.ShowArgNames || !c.ShowZeros {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestErrorsNameFileLineAndValue(t *testing.T) {
	for text, want := range map[string]string{
		"[trace]\n\nshow_zeros = maybe":            `conf:3: trace.show_zeros = "maybe": choose true or false`,
		"[trace]\nargs_alignment = -1":             `conf:2: trace.args_alignment = "-1": give a column from 0 to 1000`,
		"[trace]\ntracepoint_beautifiers = pretty": `conf:2: trace.tracepoint_beautifiers = "pretty": choose libbeauty or libtraceevent`,
		"[trace]\nshow_zeros":                      `conf:2: "show_zeros" is not of the form name = value`,
		"[trace]\nadd_events = \"a":                `conf:2: "add_events = \"a": the quote is not closed`,
		"[trace]\nadd_events = \\q":                `conf:2: "add_events = \\q": a backslash may only come before n, t, b, " or \`,
		"trace.show_zeros = no":                    `conf:1: "trace.show_zeros = no" comes before any section heading such as [trace]`,
		"[trace\n":                                 `conf:1: "[trace" is no section heading such as [trace]`,
		"\xff\xfe[\x00":                            `conf:1: a NUL byte: save the file as UTF-8 text`,
	} {
		if _, _, err := loadText(t, text); err == nil || err.Error() != want {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestUnknownKeyWarns(t *testing.T) {
	c, warnings, err := loadText(t, "[trace]\nshow_zero = no\n")
	if c != Default || err != nil || warnings != "conf:2: ignoring the unknown key trace.show_zero\n" {
		t.Errorf("got %+v, %q, %v", c, warnings, err)
	}
}

func TestWhichFiles(t *testing.T) {
	home := t.TempDir()
	system := write(t, home, "system", "[trace]\nadd_events = system\nargs_alignment = 5")
	own := write(t, home, ".perfconfig", "[trace]\nadd_events = home")
	t.Setenv("HOME", home)
	t.Setenv("PERF_CONFIG", "")
	os.Unsetenv("PERF_CONFIG")
	owner := os.Geteuid()
	if owner == 0 {
		owner = 1234
		if err := os.Chown(own, owner, -1); err != nil {
			t.Fatal(err)
		}
	}
	check := func(user int, events string, alignment int, warning string) {
		t.Helper()
		var warned string
		l := loader{Config: Default, user: user, warn: func(w string) { warned = w }}
		err := l.load(system)
		if err != nil || l.AddEvents != events || l.ArgsAlignment != alignment || !strings.Contains(warned, warning) || warning == "" && warned != "" {
			t.Errorf("got %+v, warning %q, error %v", l.Config, warned, err)
		}
	}
	check(owner, "home", 5, "")
	check(owner+1, "system", 5, "ignoring "+own)
	t.Setenv("PERF_CONFIG_NOSYSTEM", "1")
	check(owner, "home", 70, "")
	t.Setenv("PERF_CONFIG_NOGLOBAL", "true")
	check(owner, "", 70, "")
	t.Setenv("PERF_CONFIG", own)
	check(owner+1, "home", 70, "")
	t.Setenv("PERF_CONFIG", "/dev/null")
	check(owner, "", 70, "")
	t.Setenv("PERF_CONFIG", own+"x")
	check(owner, "", 70, "does not exist")
}

func FuzzSyntax(f *testing.F) {
	f.Add("[trace]\na = \"b\\n\" \\\n c # d\n[x \"y\"]\n")
	f.Fuzz(func(t *testing.T, text string) {
		l := loader{warn: func(string) {}}
		if err := l.apply("conf", []byte(text)); err != nil && (!strings.HasPrefix(err.Error(), "conf:") || strings.ContainsAny(err.Error(), "\n\x1b")) {
			t.Errorf("the error %q is not one line that starts with the file", err)
		}
	})
}
