package capture

import (
	"strings"
	"testing"
)

// matches runs the automaton as name_matches does.
func (n *Names) matches(name string) bool {
	states := n.start
	for _, c := range []byte(name) {
		states = states&n.steps[c]<<1 | states&n.stars
	}
	return states&n.accept != 0
}

func TestNames(t *testing.T) {
	for _, c := range []struct{ globs, match, differ string }{
		{"nginx", "nginx", "ngin nginxx xnginx"},
		{"py*", "py python3", "p cpython"},
		{"*sql*", "sql mysqld", "sq"},
		{"a?c b", "abc a-c b", "ac abcb bb"},
		{"a b", "a b", "ab"},
		{"[a-c]x[!0-9]", "axy cx-", "dxy ax1"},
		{"[]a]", "] a", "b"},
		{`\*`, "*", "a"},
		{"systemd-resolved", "systemd-resolve", "systemd-resolv"},
	} {
		n, err := CompileNames(strings.Fields(c.globs))
		if err != nil {
			t.Fatal(err)
		}
		for name := range strings.FieldsSeq(c.match) {
			if !n.matches(name) {
				t.Errorf("%s does not match %s", c.globs, name)
			}
		}
		for name := range strings.FieldsSeq(c.differ) {
			if n.matches(name) {
				t.Errorf("%s matches %s", c.globs, name)
			}
		}
	}
}

func TestBadNames(t *testing.T) {
	for _, glob := range []string{"", "[", "a[b", "[]", `a\`, strings.Repeat("?", 64)} {
		if _, err := CompileNames([]string{glob}); err == nil {
			t.Errorf("%q is accepted", glob)
		}
	}
}
