package decode_test

import (
	"strings"
	"testing"

	"sysreel/internal/decode"
	"sysreel/internal/output/outputtest"
)

func TestPathsStartFromTheirDirectory(t *testing.T) {
	const setPath = 3
	o := decode.Options{WorkingDirectory: true}
	for _, e := range []example{
		{on: x86, name: "open", args: of("a", 0), want: "/cwd+a"},
		{on: x86, name: "open", args: of("/a", 0), want: "+/a"},
		{on: x86, name: "open", args: of(unmapped, 0), want: ""},
		{on: x86, name: "rename", args: of("/a", "b"), want: "/cwd+/a /cwd+b"},
		{on: every, name: "execve", args: of("a", 0, 0), want: "/cwd+a"},
		{on: every, name: "inotify_add_watch", args: of(3, "a", 0), want: "/cwd+a"},
		{on: every, name: "openat", args: of(1000, "a", 0), want: "+a"},
		{on: every, name: "linkat", args: of(3, "a", cwd, "b", 0), want: "/f3+a /cwd+b"},
		{on: every, name: "symlinkat", args: of("a", 3, "b"), want: "+a /f3+b"},
		{on: every, name: "mount", args: of("tmpfs", "b", "tmpfs", 0, 0), want: "+tmpfs /cwd+b"},
		{on: every, name: "fsconfig", args: of(3, setPath, "key", "a", 4), want: "/f4+a"},
		{on: every, name: "connect", args: of(3, mem{uint16(1), raw("/run/s\x00x")}, 10), want: "+/run/s"},
		{on: every, name: "bind", args: of(3, mem{uint16(1), raw("\x00abstract")}, 11), want: ""},
		{on: every, name: "bind", args: of(3, mem{uint16(2), raw("/inet/inet/ine")}, 16), want: ""},
		{on: every, name: "fsetxattr", args: of(3, "user.a", 0, 0, 0), want: ""},
	} {
		for _, id := range e.on {
			p, c := newCall(id, outputtest.Number(id, e.name), e.args)
			p.run(planFor(t, id, o), c, -2)
			var got []string
			for _, path := range decode.New(o).AppendPaths(nil, c) {
				var dir []byte
				if path.Dir != nil {
					dir = path.Dir.Name
				}
				got = append(got, string(dir)+"+"+string(path.Name))
			}
			if got := strings.Join(got, " "); got != e.want {
				t.Errorf("%s on %v: got %q, want %q", e.name, id, got, e.want)
			}
		}
	}
}
