package engine

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sysreel/internal/abi"
	"sysreel/internal/analysis/digest"
	"sysreel/internal/event"
	"sysreel/internal/file/reel"
	"sysreel/internal/output/outputtest"
)

const wallZero = 1700000000e9

// machine writes a recording whose monotonic clock shows boot at wallZero.
type machine struct {
	*reel.Writer
	boot   uint64
	header *event.Header
}

func recordMachine(t *testing.T, host string, boot uint64, play func(*machine)) Recording {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "x.reel"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	m := &machine{boot: boot, header: &event.Header{
		ABI: abi.AMD64, Start: boot, UnixZero: wallZero - int64(boot), Host: host, Sources: []event.Source{{Name: "minfault", Kind: event.MinorFault}},
	}}
	cgroups := reel.Machine{CgroupPath: func(uint64) string { return "/of-" + host }}
	m.Writer = reel.NewWriter(file, reel.Info{Syscalls: true, Cgroups: true, Workloads: true, StringLimit: DefaultStringLimit}, cgroups)
	m.Begin(m.header)
	play(m)
	if err := m.End(&event.Totals{}); err != nil {
		t.Fatal(err)
	}
	if _, err := file.Seek(0, 0); err != nil {
		t.Fatal(err)
	}
	return Recording{Name: file.Name(), File: file}
}

// opens adds an open by process 7, which every machine has, from and to so many microseconds after wallZero.
func (m *machine) opens(path string, from, to uint64) {
	c := outputtest.Call(outputtest.Task("app", 7), 0, "openat", 1<<32-100, 0x1000)
	c.Entry, c.Cgroup, c.In.Regions = m.boot+from*1e3, 1, []event.Region{{Addr: 0x1000, Form: event.String, Data: []byte(path)}}
	m.Enter(c)
	c.Out.FDs = []event.FD{{Number: 3, Name: []byte(path)}}
	outputtest.Finish(m, c, to-from, 3)
}

func merged(t *testing.T, c Config, recordings ...Recording) (string, event.Totals) {
	t.Helper()
	c.Output.Path = filepath.Join(t.TempDir(), "out")
	m, err := NewMerge(recordings, c)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	totals, err := m.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(c.Output.Path)
	return string(text), totals
}

func TestAMergeOrdersByWallTime(t *testing.T) {
	const machines, calls = 23, 200
	random := rand.New(rand.NewPCG(1, 2))
	var recordings []Recording
	for i := range machines {
		host := fmt.Sprint("node-", i)
		recordings = append(recordings, recordMachine(t, host, 1+random.Uint64N(1e15), func(m *machine) {
			for now, n := uint64(0), 0; n < calls; n++ {
				from := now + random.Uint64N(50)
				now = from + random.Uint64N(50)
				m.opens(fmt.Sprintf("/%s/%d", host, from), from, now)
			}
		}))
	}
	text, totals := merged(t, Config{Output: Output{Format: "json"}}, recordings...)
	var ends []int64
	for line := range strings.Lines(text) {
		var o struct {
			Type, Host string
			Time       int64 `json:"time_ns"`
			Duration   int64 `json:"duration_ns"`
			Args       struct{ Filename string }
		}
		if err := json.Unmarshal([]byte(line), &o); err != nil {
			t.Fatal(err)
		}
		if o.Type == "syscall" {
			if ends = append(ends, o.Time+o.Duration); o.Args.Filename != fmt.Sprintf("/%s/%d", o.Host, (o.Time-wallZero)/1e3) {
				t.Fatalf("wrong host or time: %s", line)
			}
		}
	}
	if len(ends) != machines*calls || totals != (event.Totals{Events: machines * calls}) || !slices.IsSorted(ends) {
		t.Errorf("%d calls, %+v, sorted: %t", len(ends), totals, slices.IsSorted(ends))
	}
}

func twoMachines(t *testing.T) []Recording {
	fault := func(m *machine, us uint64) {
		m.Sample(&event.Sample{Task: outputtest.Task("app", 7), Time: m.boot + us*1e3, Source: &m.header.Sources[0], Cgroup: 1})
	}
	return []Recording{
		recordMachine(t, "east", 9e12, func(m *machine) {
			m.opens("/same", 10, 11)
			m.opens("/late", 30e3, 30e3+1)
			fault(m, 31e3)
		}),
		recordMachine(t, "west", 2e9, func(m *machine) {
			m.opens("/same", 20, 21)
			m.Loss(&event.Loss{Time: m.boot + 25e3, Events: 3})
			fault(m, 26)
		}),
	}
}

func TestAMergeKeepsTheMachinesApart(t *testing.T) {
	grouped := func(by event.Grouping) func(*Config) {
		return func(c *Config) { c.Summary = &digest.Options{Grouping: by} }
	}
	for name, test := range map[string]struct {
		edit     func(*Config)
		inOrder  []string
		unwanted string
	}{
		"text":    {asFormat("text"), []string{"0.000 ", "[east] app/7 openat", "0.010 ", "[west] app/7 openat", "[west] LOST 3 events!", "[east] app/7 openat"}, ""},
		"strace":  {asFormat("strace"), []string{"[east] 7 ", "[west] 7 ", "/late"}, ""},
		"json":    {asFormat("json"), []string{`"host":"east"`, `"type":"lost","count":3,"host":"west"`, `"events":5,"lost":3`}, ""},
		"folded":  {asFormat("folded"), []string{"[east] app;openat 2", "[west] app;openat 1"}, ""},
		"html":    {asFormat("html"), []string{"[west] /same"}, ""},
		"tracks":  {asFormat("perfetto"), []string{"[east] app", "[west] app"}, ""},
		"threads": {grouped(event.ByThread), []string{"[west] app (7), 2 events", "[east] app (7), 3 events"}, ""},
		"cgroups": {grouped(event.ByCgroup), []string{"[east]", "/of-east", "[west]", "/of-west"}, ""},
		"files":   {fileDigest, []string{"[east] /same", "[west] /same"}, ""},
		"exec":    {execDigest, []string{"[east]", "[west]"}, ""},
		"faults":  {faults, []string{"[west] app/7 minfault", "[east] app/7 minfault"}, "openat"},
		"cgroup":  {func(c *Config) { c.Selection.Cgroups = []string{"/of-west"} }, []string{"[west] app/7 openat"}, "east"},
		"process": {func(c *Config) { c.Selection.Processes = []int{7} }, []string{"[east]", "[west]"}, ""},
		"timeout": {func(c *Config) { c.Selection.Timeout = time.Millisecond }, []string{"[east]", "[west]"}, "/late"},
		"limit":   {func(c *Config) { c.Selection.MaxEvents = 1 }, []string{"[east]"}, "west"},
	} {
		t.Run(name, func(t *testing.T) {
			var c Config
			test.edit(&c)
			text, _ := merged(t, c, twoMachines(t)...)
			rest := text
			for _, want := range test.inOrder {
				var found bool
				if _, rest, found = strings.Cut(rest, want); !found {
					t.Fatalf("no %q at its place in:\n%.3000s", want, text)
				}
			}
			if test.unwanted != "" && strings.Contains(text, test.unwanted) {
				t.Errorf("%q in:\n%s", test.unwanted, text)
			}
		})
	}
}

func TestAMergeGoesOnWithoutAMachine(t *testing.T) {
	recordings := twoMachines(t)
	info, _ := recordings[1].File.Stat()
	if err := recordings[1].File.Truncate(info.Size() - 1); err != nil {
		t.Fatal(err)
	}
	text, totals := merged(t, Config{}, append(recordings, Recording{Name: "north"})...)
	for _, want := range []string{"north: all events of this machine are missing", "west: the file is cut", "/late"} {
		if !strings.Contains(text, want) || !totals.MaybeMissed || !totals.Damaged {
			t.Errorf("%+v; want %q in:\n%s", totals, want, text)
		}
	}
}

func TestAMergeEndsWhenItsOutputFails(t *testing.T) {
	var recordings []Recording
	for _, host := range []string{"a", "b", "c"} {
		recordings = append(recordings, recordMachine(t, host, 1e9, func(m *machine) {
			for us := range uint64(10) {
				m.opens("/x", us, us)
				_ = m.Advance(m.boot + us*1e3)
			}
		}))
	}
	m, err := NewMerge(recordings, Config{Output: Output{Path: "/dev/full"}})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := m.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "no space") {
		t.Errorf("got %v", err)
	}
}

func TestAMergeRefuses(t *testing.T) {
	both := twoMachines(t)
	for want, recordings := range map[string][]Recording{
		"given twice":  {both[0], both[0]},
		"too many":     make([]Recording, event.MaxMachines+1),
		"no recording": {{Name: "gone"}},
	} {
		if _, err := NewMerge(recordings, Config{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := NewMerge(both[1:], Config{Env: new(true)}); err == nil || !strings.HasPrefix(err.Error(), both[1].Name+": the recording has no env") {
		t.Errorf("got %v", err)
	}
}
