package tracefs

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParseProbes(t *testing.T) {
	const list = "p:a/sale /x:y:0x0000000000001096(0x302e) n=%bx:x64\nr:b/sale /z:0x0000000000000010\n"
	got, ok := parseProbes(Uprobe, list, "  /x:y sale 3\n  /z sale 12\n")
	if diff := cmp.Diff([]Probe{
		{Kind: Uprobe, Group: "a", Event: "sale", Place: "/x:y", Offset: 0x1096, Args: []string{"n=%bx:x64"}, Hits: 3},
		{Kind: Uprobe, Group: "b", Event: "sale", Return: true, Place: "/z", Offset: 0x10, Args: []string{}, Hits: 12},
	}, got); !ok || diff != "" {
		t.Error(ok, diff)
	}
	got, ok = parseProbes(Kprobe, "r16:probe/get fs:get\n", "  get 7 2\n")
	if diff := cmp.Diff([]Probe{{Kind: Kprobe, Group: "probe", Event: "get", Return: true, Place: "fs:get", Args: []string{}, Hits: 7, Missed: 2}}, got); !ok || diff != "" {
		t.Error(ok, diff)
	}
	for _, profile := range []string{"  /x:y sale 3\n", "  /x:y sale 3\n  /z other 1\n", "  /x:y sale 3\n  /z sale 1\n  /z more 1\n"} {
		if _, ok := parseProbes(Uprobe, list, profile); ok {
			t.Errorf("%q passes for the list's profile", profile)
		}
	}
}
