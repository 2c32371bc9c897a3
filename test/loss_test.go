package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cilium/ebpf"
)

// tinyRings hold some hundreds of calls.
const tinyRings = "-m=64K"

// suspendedDuring does something between Ctrl-Z and fg.
func (p *process) suspendedDuring(something func()) {
	p.Helper()
	p.signal(syscall.SIGTSTP).reaches(stopped)
	something()
	p.signal(syscall.SIGCONT)
}

// overflowCalls is how often the target of overflow calls getppid.
const overflowCalls = 2 * 10000

// overflow attaches sysreel, with tiny rings, to a target that makes far more
// calls than they hold while sysreel is suspended.
func (s *scene) overflow(sysreel func(...string) *process, options ...string) *process {
	s.Helper()
	target := s.target("load", "held_storm", "2", fmt.Sprint(overflowCalls/2))
	p := sysreel(append(options, tinyRings, "-p", target.id())...).attached()
	p.suspendedDuring(func() { target.step().says("done") })
	target.step().exits(0)
	return p
}

// accountsFor checks that so many calls are either shown or counted as lost,
// and returns the number lost.
func (t *trace) accountsFor(calls int) (lost int) {
	t.Helper()
	end := t.totals()
	if end.number("events")+end.number("lost") != calls || !pattern("maybe_missed=false")(end) {
		t.Errorf("for %d calls: %s", calls, end.line)
	}
	return end.number("lost")
}

// curedByRings ends the message of a loss for which the output was not to blame.
const curedByRings = `events: (sysreel was kept from running|they came faster)[^;]*raise -m[^;]*$`

func TestSuspendedTracerCountsItsLoss(t *testing.T) {
	s := begin(t)
	sysreel := s.overflow(s.json, "-e", "getppid").exits(0)
	if sysreel.trace().accountsFor(overflowCalls) == 0 {
		t.Error("nothing was lost")
	}
	s.matches(sysreel.stderr(), `^sysreel: lost .*`+curedByRings)
}

// tally counts the calls of that name in a text trace, and the events lost.
func tally(out, name string) (shown, lost int) {
	for line := range strings.Lines(out) {
		if count, ok := strings.CutPrefix(line, "LOST "); ok {
			n, _ := strconv.Atoi(strings.TrimSuffix(count, " events!\n"))
			lost += n
		} else if strings.Contains(line, " "+name+"(") && !strings.HasSuffix(line, "...\n") {
			shown++
		}
	}
	return shown, lost
}

func TestLossInText(t *testing.T) {
	s := begin(t, needAnyKernel)
	out := s.overflow(s.text, "-e", "getppid").exits(0).stderr()
	shown, lost := tally(out, "getppid")
	if lost == 0 || shown+lost != overflowCalls {
		t.Errorf("%d shown and %d lost of %d", shown, lost, overflowCalls)
	}
	all := lines(out)
	s.matches(all[len(all)-1], fmt.Sprintf(`^sysreel: lost %d .*`+curedByRings, lost))
}

func TestLossStandsAtItsPlace(t *testing.T) {
	s := begin(t)
	target := s.target("load", "held_storm", "1", fmt.Sprint(overflowCalls))
	sysreel := s.json("-e", "getppid,exit_group", tinyRings, "-p", target.id()).attached()
	sysreel.suspendedDuring(func() { target.step().says("done") })

	// The loss is told while the target is quiet, and not only at the end.
	sysreel.shows("type=lost")
	target.step().exits(0)
	tr := sysreel.exits(0).trace()
	tr.accountsFor(overflowCalls + 2)
	losses, last := tr.all("type=lost"), tr.one("exit_group pid="+target.id())
	if losses[0].number("time_ns") < tr.all("getppid")[0].number("time_ns") || losses[len(losses)-1].number("time_ns") > last.number("time_ns") {
		t.Errorf("%s is not between the first call and %s", losses[0].line, last.line)
	}
}

func TestRingSizeIsTheTotal(t *testing.T) {
	s := begin(t)
	const total = 64 << 20
	sysreel := s.json(fmt.Sprintf("-m=%dB", total), "family", "steps", "label").start()
	sysreel.says("ready")
	size := 0
	for _, id := range sysreel.held("map") {
		m, err := ebpf.NewMapFromID(ebpf.MapID(id))
		s.must(err)
		if m.Type() == ebpf.RingBuf {
			size += int(m.MaxEntries())
		} else if m.Type() == ebpf.Array && m.ValueSize() > total/4 { // the CPUs' rings, and the buffers
			size += int(m.ValueSize())
		}
		m.Close()
	}
	// Beside the rings, each CPU has less than 512 KiB of buffers.
	if cpus, _ := ebpf.PossibleCPU(); size < total || size > total+cpus<<19 {
		t.Errorf("the rings take %d bytes", size)
	}
	sysreel.step().finish()
}

func TestStrict(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.overflow(s.json, "--strict", "-e", "getppid").exits(125).trace().accountsFor(overflowCalls)
	s.json("--strict", "family", "mark", "label", "7").exits(7).trace().whole()
}

// stalled starts sysreel with its trace going to a pipe that nobody reads yet.
func (s *scene) stalled(args ...string) (sysreel *process, out *os.File) {
	s.Helper()
	sysreel = s.text(args...)
	out, w := s.pipe()
	sysreel.cmd.Stderr = w
	return sysreel.start(), out
}

func TestStalledReaderAndTinyRings(t *testing.T) {
	s := begin(t)
	each := scaled(62500, 2500)
	sysreel, out := s.stalled("-e", "getppid", tinyRings, "--backlog=0", "load", "storm", "16", fmt.Sprint(each))
	sysreel.says("done")
	if shown, lost := tally(s.drain(out), "getppid"); shown+lost != 16*each {
		t.Errorf("%d shown and %d lost of %d", shown, lost, 16*each)
	}
	sysreel.exits(0)
}

// spilled returns the size of the unlinked files in a process's TMPDIR that it
// holds open.
func (p *process) spilled() (size int64) {
	unlinked := regexp.MustCompile(`^` + regexp.QuoteMeta(p.dir) + `/.* \(deleted\)$`)
	descriptors, _ := filepath.Glob("/proc/" + p.id() + "/fd/*")
	for _, fd := range descriptors {
		name, _ := os.Readlink(fd)
		if info, err := os.Stat(fd); err == nil && unlinked.MatchString(name) {
			size += info.Size()
		}
	}
	return size
}

func TestBacklog(t *testing.T) {
	// A batch is 1 MiB, and the last is past all that sysreel may keep in memory.
	const batchCalls, callSize, lastBatch = 32, "32768", 72
	for _, c := range []struct {
		backlog string
		limit   int64
		loses   bool
	}{
		{"1G", 1 << 30, false},
		{"24M", 24 << 20, true},
		{"0", 0, true},
	} {
		t.Run(c.backlog, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			sysreel, out := s.stalled("-e", "pwrite64", "-m=32M", "--string-limit="+callSize, "--backlog="+c.backlog, "load", "bulk", fmt.Sprint(batchCalls), callSize)
			for batch := 1; batch <= lastBatch; batch++ {
				sysreel.step().says(fmt.Sprint("batch ", batch))
				sysreel.reaches(asleep) // so that the rings never fill
			}
			if size := sysreel.spilled(); size > c.limit || size == 0 && c.limit > 0 {
				t.Errorf("%d bytes in a temporary file", size)
			}
			sysreel.input.Close()
			text := s.drain(out)
			if shown, lost := tally(text, "pwrite64"); shown+lost != lastBatch*batchCalls || lost > 0 != c.loses {
				t.Errorf("%d shown and %d lost of %d", shown, lost, lastBatch*batchCalls)
			}
			if all := lines(text); c.loses {
				s.matches(all[len(all)-1], `^sysreel: lost .*events.*: the output fell behind[^;]*--backlog[^;]*$`)
			}
			sysreel.exits(0)
		})
	}
}

// A preemptible kernel may skip our programs for the target while the bystander
// is preempted inside them.
func TestBusyBystanderOnTheSameCPU(t *testing.T) {
	s := begin(t, needSolitude)
	calls := scaled(50000, 5000)
	cpu := s.command("load", "bystander").start().says("cpu")
	tr := s.json("-e", "getppid", "load", "pinned", cpu, fmt.Sprint(calls)).start().step().exits(0).trace()
	if end := tr.totals(); !pattern("maybe_missed=true")(end) {
		tr.accountsFor(calls)
	} else if end.number("events")+end.number("lost") > calls {
		t.Errorf("for %d calls: %s", calls, end.line)
	}
}
