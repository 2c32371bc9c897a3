package top

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/event"
)

// bench is a meter over tallies that a test supplies. Processes from 1000 up have ended.
type bench struct {
	*Meter
	pending []event.Tally
	freed   int
}

func newBench() *bench {
	b := &bench{}
	b.Meter = NewMeter(Source{
		Exists: func(pid uint32, _ uint64) bool { return pid < 1000 },
		Read: func(add func(*event.Tally), ended map[event.Identity]bool) error {
			for i := range b.pending {
				add(&b.pending[i])
			}
			b.pending, b.freed = nil, b.freed+len(ended)
			return nil
		},
	}, decode.New(decode.Options{}), time.Unix(0, 0))
	return b
}

func (b *bench) count(pid uint32, comm string, calls, each uint64) {
	t := event.Tally{Task: event.Task{PID: pid}, ABI: abi.Native, Nr: unix.SYS_READ, Count: calls, Total: calls * each}
	copy(t.Comm[:], comm)
	b.pending = append(b.pending, t)
	t.Kind, t.Detail = event.TallyBucket, event.Bucket(each)
	b.pending = append(b.pending, t)
}

func (b *bench) after(d time.Duration) { _ = b.read(b.last.Add(d)) }

func TestRatesAreOfTheLastInterval(t *testing.T) {
	b := newBench()
	b.count(1, "a", 5000, 1e6)
	b.after(time.Second)
	b.count(1, "a", 980, 1000)
	b.count(1, "a", 19, 64_000)
	b.Finish(&event.Call{Task: event.Task{PID: 1}, ABI: abi.Native, Nr: unix.SYS_READ, Origin: event.Before, Outcome: event.Returned, Ret: -4})
	b.after(2 * time.Second)
	m := &model{meter: b.Meter, width: 120, height: 5}
	for totals, want := range map[bool]string{false: "1 a read 500 0.5 2.20us 63.5us 1.10ms EINTR", true: "1 a read 6000 1 834us 1.02ms 5.00s EINTR"} {
		m.Totals = totals
		m.arrange()
		if got := strings.Join(strings.Fields(ansi.Strip(m.screen()[2])), " "); got != want {
			t.Errorf("totals %v: got %q, want %q", totals, got, want)
		}
	}
}

func TestEndedProcessesAreFoldedAndStillCounted(t *testing.T) {
	const n = 3 * maxEnded
	b := newBench()
	for pid := range uint32(n) {
		b.count(1000+pid, "brief", 2, 10)
	}
	for range 3 {
		b.after(time.Second)
	}
	if rows, sum := (&Arrangement{Totals: true, Order: ByCalls}).rows(b.Meter); len(rows) != maxEnded+1 || sum.calls != 2*n || rows[0].command != foldedName {
		t.Errorf("%d rows of %d calls, led by %q", len(rows), sum.calls, rows[0].command)
	}
	if rows, _ := (&Arrangement{}).rows(b.Meter); len(rows) != 0 || b.freed != n {
		t.Errorf("%d rows of rates are left, and %d processes were freed", len(rows), b.freed)
	}
}

func TestAReusedPIDGetsARowOfItsOwn(t *testing.T) {
	b := newBench()
	for birth, comm := range []string{"first", "second"} {
		b.count(7, comm, 3+uint64(birth), 10)
		for i := range b.pending {
			b.pending[i].ProcessBirth, b.pending[i].First = uint32(birth), uint64(birth)
		}
		b.after(time.Second)
	}
	b.after(time.Second)
	rows, _ := (&Arrangement{Totals: true, Order: ByCommand}).rows(b.Meter)
	if len(rows) != 2 || rows[0].calls != 3 || !rows[0].process.ended || rows[1].calls != 4 || rows[1].process.ended || b.freed != 1 {
		t.Errorf("rows %+v, and %d processes were freed", rows, b.freed)
	}
}

func TestTailKeepsTheLastWholeLines(t *testing.T) {
	var tail tail
	for i := range 2 * maxLines {
		fmt.Fprintf(&tail, "%d\nline ", i)
	}
	if lines, written := tail.copy(0); written != 2*maxLines || len(lines) != maxLines-1 || lines[len(lines)-1] != fmt.Sprint("line ", written-1) {
		t.Errorf("%d of %d lines, the last %q", len(lines), written, lines[len(lines)-1])
	}
}

func TestALongCallKeepsItsResult(t *testing.T) {
	if got, want := shorten(`openat(dfd: CWD, filename: "/a/long/name") = 3`, 24), `openat(dfd: CWD, f…) = 3`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnyKeysLeaveAScreenThatFits(t *testing.T) {
	keys := []rune{
		tea.KeyUp, tea.KeyDown, tea.KeyLeft, tea.KeyRight, tea.KeyPgUp, tea.KeyPgDown, tea.KeyEnd, tea.KeyHome,
		tea.KeyEnter, tea.KeyEscape, tea.KeyTab, tea.KeySpace, tea.KeyBackspace, '/', '?', '!', 'p', 'r', 's',
	}
	styles := strings.NewReplacer(bold, "", faint, "", reverse, "", red, "", reset, "")
	rapid.Check(t, func(t *rapid.T) {
		b := newBench()
		for i, comm := range rapid.SliceOfN(rapid.String(), 0, 9).Draw(t, "names") {
			b.count(uint32(995+i), comm, 1<<(7*i), 10)
		}
		m := &model{meter: b.Meter}
		m.Update(tick{})
		for range 30 {
			m.Update(tea.WindowSizeMsg{Width: rapid.IntRange(1, 130).Draw(t, "width"), Height: rapid.IntRange(1, 12).Draw(t, "height")})
			key := tea.KeyPressMsg{Code: rapid.SampledFrom(keys).Draw(t, "key")}
			if key.Code >= ' ' && key.Code <= '~' {
				key.Text = string(key.Code)
			}
			m.Update(key)
			screen := m.screen()
			for _, line := range screen {
				if len(screen) != m.height || ansi.StringWidth(line) > m.width || strings.ContainsAny(styles.Replace(line), "\x1b\n\r\a") {
					t.Fatalf("%q on %dx%d", screen, m.width, m.height)
				}
			}
		}
	})
}
