package main

import (
	"slices"
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	for words, want := range map[string]string{
		"A_3 A_1":         "A_3 A_1",
		"A_1..A_3":        "A_1 A_2 A_3",
		"A_3..A_1":        "",
		"A_2 A_* !A_[34]": "A_2 A_1",
		"A_9 A_0":         "99",
		"A_8=1<<8":        "1<<8",
	} {
		src := source{
			declared: []string{"A_1", "B_1", "A_2", "A_3", "A_4"},
			fallback: func(name string) string { return map[string]string{"A_9": "99"}[name] },
			used:     map[string]bool{},
		}
		var got []string
		for _, m := range src.expand(set{prefix: "A_", words: strings.Fields(words)}) {
			got = append(got, m.expr)
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s expands to %q, want %q", words, got, want)
		}
	}
}

func TestParseSpecNamesTheBadLine(t *testing.T) {
	_, err := parseSpec("include a.h\n# comment\nset Lonely\n")
	if err == nil || !strings.HasPrefix(err.Error(), "line 3:") {
		t.Errorf("got %v, want an error for line 3", err)
	}
}
