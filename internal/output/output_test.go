package output

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

func TestMain(m *testing.M) {
	outputtest.Seed()
	time.Local = time.FixedZone("east", 3600)
	m.Run()
}

func TestNumbers(t *testing.T) {
	check := func(v uint64) {
		hex := fmt.Sprintf("%#x", v)
		if v == 0 {
			hex = "0"
		}
		for _, c := range [][2]string{
			{string(AppendUint(nil, v)), fmt.Sprint(v)},
			{string(AppendInt(nil, int64(v))), fmt.Sprint(int64(v))},
			{string(AppendHex(nil, v)), hex},
			{string(AppendMillis(nil, v, 10)), fmt.Sprintf("%6d.%03d", v/1e6, v/1e3%1e3)},
			{string(AppendMillis(nil, v, 6)), fmt.Sprintf("%2d.%03d", v/1e6, v/1e3%1e3)},
			{string(AppendMillis(nil, v, 0)), fmt.Sprintf("%d.%03d", v/1e6, v/1e3%1e3)},
			{string(AppendSeconds(nil, v, 13)), fmt.Sprintf("%6d.%06d", v/1e9, v/1e3%1e6)},
		} {
			if c[0] != c[1] {
				t.Errorf("%d: got %q, want %q", v, c[0], c[1])
			}
		}
	}
	for p := uint64(1e19); p > 0; p /= 10 {
		check(p - 1)
		check(p)
	}
	for v := range uint64(1e4) {
		check(v * 10001) // each half of a word of digits
	}
	for shift := range 64 {
		check(1 << shift)
		check(math.MaxUint64 >> shift)
	}
}

func TestPlainPrefix(t *testing.T) {
	for c := range 256 {
		const neighbours = " !#~=?[];~ !#=?[];~"
		for at := range len(neighbours) {
			src, want := []byte(neighbours), at
			src[at] = byte(c)
			if c >= ' ' && c <= '~' && !strings.ContainsRune(`"\<>`, rune(c)) {
				want = len(src)
			}
			if got := plainPrefix(src); got != want {
				t.Errorf("plainPrefix(%q) = %d, want %d", src, got, want)
			}
		}
	}
}

func TestTerminalEscapesRoundTrip(t *testing.T) {
	e := TerminalEscaper(`\"<>`)
	rapid.Check(t, func(t *rapid.T) {
		src := outputtest.Hostile().Draw(t, "src")
		text := string(e.Append([]byte("x"), src)[1:])
		unsafe := func(r rune) bool { return !unicode.IsPrint(r) || r == '<' || r == '>' }
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unsafe) {
			t.Fatalf("%q is not safe to show", text)
		}
		// Go's syntax lacks only the short NUL.
		long := strings.NewReplacer(`\\`, `\\`, `\0`, `\x00`).Replace(text)
		if got, err := strconv.Unquote(`"` + long + `"`); err != nil || got != string(src) {
			t.Fatalf("%s reads back as %q, %v", text, got, err)
		}
	})
}

func TestTerminalEscapes(t *testing.T) {
	got := string(TerminalEscaper(`\"`).Quote(nil, []byte("\x00a\x001\t\x1b\x7f\"\\<é\u009b\u202e\xff")))
	if want := `"\0a\x001\t\x1b\x7f\"\\<é\xc2\x9b\xe2\x80\xae\xff"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestClocks(t *testing.T) {
	const start = outputtest.Start
	at := Place{Time: start + 2500e6, First: start, Previous: start + 2400e6}
	for name, want := range map[string]string{
		"relative": "  1002.003",
		"delta":    "   100.000",
		"wall":     "23:13:21.002003",
		"unix":     "1700000001.002003",
	} {
		clock, err := ParseClock(name)
		if err != nil {
			t.Fatal(err)
		}
		s := Stamper{Clock: clock, UnixZero: outputtest.Header.UnixZero, Span: AppendMillis, SpanWidth: 10}
		s.Append(nil, at, start)
		if got := string(s.Append(nil, at, start+1002003999)); got != want || len(got) != s.Width() {
			t.Errorf("%s: got %q in %d columns, want %q", name, got, s.Width(), want)
		}
	}
	if _, err := ParseClock("tai"); err == nil || !strings.Contains(err.Error(), `"tai"`) {
		t.Errorf("an unknown clock gave %v", err)
	}
}

type recorder struct {
	writes []string
	err    error
}

func (r *recorder) Write(p []byte) (int, error) {
	r.writes = append(r.writes, string(p))
	return len(p), r.err
}

func TestSharedWritesAreAtomic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var r recorder
		var want string
		b := NewBuffer(Shared(&r))
		for _, n := range rapid.SliceOf(rapid.SampledFrom([]int{0, 90, 2047, 4095, 4096, 40000})).Draw(t, "lengths") {
			line := strings.Repeat("x", n) + "\n"
			want += line
			b.Commit(append(b.Bytes(), line...))
		}
		if err := b.Flush(); err != nil || strings.Join(r.writes, "") != want {
			t.Fatalf("the output differs; error %v", err)
		}
		for _, w := range r.writes {
			if !strings.HasSuffix(w, "\n") || len(w) > pipeBuf && strings.Count(w, "\n") > 1 {
				t.Fatalf("a write of %d bytes and %d line ends", len(w), strings.Count(w, "\n"))
			}
		}
	})
}

func TestBufferKeepsFirstError(t *testing.T) {
	r := recorder{err: errors.New("disk full")}
	b := NewBuffer(Shared(&r))
	for range 100 {
		b.Commit(append(b.Bytes(), strings.Repeat("line\n", 1000)...))
	}
	if err := b.Flush(); !errors.Is(err, r.err) || len(r.writes) != 1 {
		t.Errorf("got %v after %d writes", err, len(r.writes))
	}
}

func TestLossSummary(t *testing.T) {
	if got := LossSummary(&event.Totals{Events: 5}); got != "" {
		t.Errorf("a complete trace ends with %q", got)
	}
	for want, totals := range map[string]event.Totals{
		"lost 2 of 7 events:":    {Events: 5, Lost: 2},
		"and 1 signals or exits": {Events: 5, LostNotices: 1},
		"events may be missing":  {Events: 5, MaybeMissed: true},
	} {
		got := LossSummary(&totals)
		// A gap without a count has its cause, and its cure, in a note.
		advises := strings.Contains(got, " -m ") && strings.Contains(got, "--backlog")
		if !strings.Contains(got, want) || advises == totals.MaybeMissed {
			t.Errorf("%+v: got %q", totals, got)
		}
	}
}

func TestAppendError(t *testing.T) {
	for errno, want := range map[int]string{
		2:   "-1 ENOENT (No such file or directory)",
		85:  "-1 ERESTART (Interrupted system call should be restarted)",
		512: "? ERESTARTSYS (To be restarted if SA_RESTART is set)",
		600: "-1 (errno 600)",
	} {
		if got := string(AppendError(nil, errno)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnUnknownLineIsNotShownAsZero(t *testing.T) {
	for line, want := range map[int]string{0: "wait Object.java", 7: "wait Object.java:7"} {
		if got := SiteName([]event.Frame{{Symbol: "wait", File: "java/lang/Object.java", Line: line}}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
