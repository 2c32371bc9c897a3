package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// digests waits for that exit status, and returns the digests of a trace that lost nothing.
func (p *process) digests(status int) *trace {
	p.Helper()
	return p.exits(status).trace().has(1, "type=digest lossy=false").has(0, "type=syscall")
}

func TestDigests(t *testing.T) {
	check := func(s *scene, p, digester *process) {
		rows := digester.digests(0).has(5, "type=process").has(0, "type=missing name=unwanted").has(1, "type=digest filtered=false")
		expected := 0
		for _, line := range lines(p.stdout()) {
			rows.has(1, strings.TrimPrefix(line, "expect "))
			expected++
		}
		if expected < 13 {
			s.Errorf("only %d rows were expected", expected)
		}
	}
	live := func(s *scene, program string) {
		p := s.json("--digest=files,exec,net", program, "all")
		check(s, p, p)
	}
	t.Run("native", func(t *testing.T) { live(begin(t), "digests") })
	t.Run("i386", func(t *testing.T) { live(begin(t, needAMD64, needAnyKernel), "digests-i386") })
	t.Run("replayed", func(t *testing.T) {
		s := begin(t, needAnyKernel)
		check(s, s.text("record", "-o", "reel", "digests", "all").exits(0), s.json("-i", "reel", "--digest=all"))
		s.text("-i", "reel", "--format=html", "-o", "page.html").exits(0)
		s.matches(read(s.path("page.html")), `"name":"nowhere"`)
	})
}

// The calls of Python's start are the oracle for the names that it never found.
func TestDigestOfPython(t *testing.T) {
	s := begin(t, needHost)
	python := []string{"/usr/bin/python3", "-B", "-c", "import json, decimal; open('settings.ini')"}
	libraries := "LD_LIBRARY_PATH=" + s.dir
	calls := s.json(append([]string{"-e", "%file"}, python...)...).withEnv(libraries).exits(1).trace()
	missed, found := map[string]int{}, map[string]bool{}
	notOpened := ""
	for _, o := range calls.all("type=syscall") {
		path, errno, opens := o.text("args.filename")+o.text("args.path"), o.text("errno"), o.text("name") == "openat"
		before := notOpened
		switch notOpened = ""; {
		case path == "":
		case errno != "ENOENT" && errno != "ENOTDIR":
			found[filepath.Base(path)] = true
		case !opens && before != "" && filepath.Clean(path) == filepath.Dir(before):
			missed[filepath.Base(before)]++
		default:
			if missed[filepath.Base(path)]++; opens {
				notOpened = path
			}
		}
	}

	rows := s.json(append([]string{"--digest=files"}, python...)...).withEnv(libraries).digests(1)
	never := 0
	for name, misses := range missed {
		kind := "searched"
		if !found[name] {
			kind = "missing"
			never++
		}
		rows.has(1, fmt.Sprintf("type=%s name=%q misses=%d", kind, name, misses))
	}
	rows.has(never, "type=missing").has(1, "type=missing name=settings.ini tried.0="+s.path("settings.ini"))
	rows.has(1, "type=searched name=libc.so.6 tried~"+s.path("libc.so.6")).has(0, "type=process")
	rows.has(0, "type=missing tried~/glibc-hwcaps/")
}

func TestDigestOfParallelMake(t *testing.T) {
	s := begin(t, needHost)
	// Each of the first two jobs can end only while the other runs.
	s.must(unix.Mkfifo(s.path("meeting"), 0o600))
	s.must(os.WriteFile(s.path("Makefile"), []byte(
		"last: a b\n\tenv false\na:\n\tdd if=/dev/zero of=meeting bs=1000 count=3\nb:\n\tdd if=meeting of=b\n"), 0o600))
	rows := s.json("--digest=exec,files", "make", "-j2").withEnv("PATH=/none/a:/none/b:/usr/bin:/bin").digests(2).has(4, "type=process")

	child := fmt.Sprintf("type=process parent=%d depth=1 started=true ended=true ", rows.one("type=process depth=0 code=2 commands.0.argv.1=-j2").number("pid"))
	a, b := rows.one(child+"code=0 commands.0.argv~count=3"), rows.one(child+"code=0 commands.0.argv~of=b")
	last := rows.one(child + `code=1 commands.0.argv.0=env commands.1.path=/usr/bin/false commands.1.tries=3 !commands.2`)
	end := func(o object) int { return o.number("time_ns") + o.number("duration_ns") }
	if max(a.number("time_ns"), b.number("time_ns")) >= min(end(a), end(b)) || last.number("time_ns") < max(end(a), end(b)) {
		t.Errorf("the first two should overlap, and the third follow:\n%s\n%s\n%s", a.line, b.line, last.line)
	}
	rows.has(1, "type=file read_bytes=3000 written_bytes=3000 opens=2 path="+s.path("meeting"))
}

func TestDigestOfCurl(t *testing.T) {
	s := begin(t, needHost)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("x", 1000)) }))
	defer server.Close()
	// A socket that is bound and does not listen keeps its port closed.
	closed, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	s.must(err)
	defer unix.Close(closed)
	s.must(unix.Bind(closed, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := unix.Getsockname(closed)
	s.must(err)
	refusing := fmt.Sprint("127.0.0.1:", bound.(*unix.SockaddrInet4).Port)

	p := s.json("--digest=net", "curl", "-q", "-s", "-o", "body", "-w", "%{size_request} %{size_header}\n", server.URL, "http://"+refusing)
	rows := p.digests(7).has(2, "type=peer protocol=TCP")
	var request, header int
	_, err = fmt.Sscan(p.stdout(), &request, &header)
	s.must(err)
	rows.has(1, fmt.Sprintf("type=peer address=%q connections=1 connected=1 !connect_errnos !errnos sent_bytes=%d received_bytes=%d",
		server.Listener.Addr(), request, header+1000))
	rows.has(1, fmt.Sprintf("type=peer address=%q connections=1 connected=0 unknown=0 connect_errnos.ECONNREFUSED=1", refusing))
}

func TestDigestOfUring(t *testing.T) {
	s := begin(t, needAnyKernel)
	p := s.json("--digest=files,net", "uring", "digested")
	rows := p.digests(0).has(3, "type=peer")
	for _, line := range lines(p.stdout()) {
		rows.has(1, strings.TrimPrefix(line, "expect "))
	}
}

func TestDigestOfFastOpen(t *testing.T) {
	p := begin(t, needHost).json("--digest=net", "digests", "fast_open")
	p.digests(0).fulfils(p)
}

func TestDigestPastItsLimits(t *testing.T) {
	p := begin(t, needAnyKernel).json("--digest=files", "-m", "64M", "digests", "many_names")
	p.digests(0).fulfils(p).has(1, "type=folded of=file").has(1, "type=folded of=name")
}

func TestDigestOfARunningProcess(t *testing.T) {
	s := begin(t, needAnyKernel)
	target := s.target("digests", "running")
	p := s.json("--digest=exec,net", "-p", target.id()).attached()
	target.step()
	p.digests(0).has(1, "type=process started=false ended=true code=0 comm=digests !commands.0 pid="+target.id()).
		has(1, "type=peer").has(1, "type=peer already_open=1 connected=0 sent_bytes=3 address=\""+target.says("server")+"\"")
}

func TestDigestKeepsHostileTextOnItsLine(t *testing.T) {
	s := begin(t, needAnyKernel)
	text := s.text("--digest=all", "digests", "hostile").exits(0).stderr()
	if strings.Contains(text, "\x1b") || !utf8.ValidString(text) {
		t.Errorf("raw bytes in %q", text)
	}
	s.matches(text, `(?m)then "\\x1b\[2J\\n\\xff<img.*not run: ENOENT`, `(?m)^ +1 +\d+ .*/\\x1b\[2J\\n\\xff<img`,
		`(?m)^Never found: \d`, `(?m)^ +1  \\x1b\[2J\\n\\xff +\\x1b\]0;\\n\\xff +in /`)
	s.json("--digest=all", "digests", "hostile").digests(0).has(1, `type=missing name.base64="G10wOwr/"`)
}

func TestDigestSaysWhatItLacks(t *testing.T) {
	s := begin(t, needAnyKernel)
	text := s.text("--digest=all", "--max-summary=1", "-e", "!close", "-s", "digests", "all").exits(0).stderr()
	s.matches(text, `Summary of events`, `\(4 more processes, folded; 2 of them failed\)`,
		`\(all other files, folded\)`, `\(all other peers, folded\)`, `sysreel: the digests cover only the selected calls`)
}

func (s *scene) pageData() *trace {
	s.Helper()
	_, data, _ := strings.Cut(read(s.path("page.html")), `id="data">`)
	data, _, _ = strings.Cut(data, "</script>")
	return s.parse(data + "\n")
}

// The page itself is tested in a browser, in pages.
func TestPageHasTheDigests(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.text("--format=html", "-o", "page.html", "digests", "all").exits(0)
	s.pageData().has(1, `lost=0 caveat="" processes.2.exit=SIGKILL processes.2.depth=1 processes.4.depth=2 !processes.5`)
	s.matches(read(s.path("page.html")), `"name":"nowhere"`, `2 connected, 1 ECONNREFUSED`, `"text":"sendfile\(`)
}

func TestPageHasWallTime(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.text("-k", "--format=html", "-o", "page.html", "waits", "build").exits(0)
	s.matches(read(s.path("page.html")), `"name":"[^"]*waits job compile[^"]*","process":[1-9]`, `\{"name":"running"\}`, `\["main","native"\]`, `\["waitid","blocked"\]`)
}

func TestPageHasTheLastWordsOfAFailure(t *testing.T) {
	s := begin(t, needHost)
	s.must(os.WriteFile(s.path("a.c"), []byte("#include \"absent.h\"\n"), 0o600))
	const script = `gcc -c a.c; python3 -c 'import os; os.writev(2, [b"two ", b"pieces"]); exit(3)'; ./a.c; echo the end >&2; exit 1`
	s.text("--why", "--format=html", "-o", "page.html", "sh", "-c", script).exits(1)
	s.matches(read(s.path("page.html")), `"name":"absent.h","path":"/usr/include/absent.h"`, `"stderr":"a.c:1:10: fatal error: absent.h`,
		`"stderr":"[^"]*two pieces"`, `"stderr":"[^"]*the end\\n"`, `"why":"execve: [^"]*a.c`)
}

func TestDigestRefusals(t *testing.T) {
	s := begin(t, needAnyKernel)
	for flags, want := range map[string]string{
		"--digest=file":                      `unknown digest "file": choose among files, exec, net`,
		"--digest=":                          `unknown digest ""`,
		"--digest=net -S":                    `takes the place of the lines`,
		"--format=html":                      `give -o FILE`,
		"--format=html -o page --digest=net": `digests already`,
	} {
		s.matches(s.text(slices.Concat(strings.Fields(flags), []string{"touch", "ran"})...).exits(125).stderr(), want)
	}
	if _, err := os.Stat(s.path("ran")); err == nil {
		t.Error("the command ran")
	}
}
