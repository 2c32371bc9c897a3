package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"sysreel/internal/analysis/digest"
	"sysreel/internal/event"
	"sysreel/internal/selection"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
)

// configured returns the configuration of a trace of true, as changed by edits.
func configured(edits ...func(*Config)) Config {
	c := Config{Command: Command{Argv: []string{"true"}}, Output: Output{Path: os.DevNull}}
	for _, edit := range edits {
		edit(&c)
	}
	return c
}

func summary(c *Config)                  { c.Summary = &digest.Options{} }
func withLines(c *Config)                { c.Summary.Lines = true }
func fileDigest(c *Config)               { c.Digests.Kinds = digest.Files }
func execDigest(c *Config)               { c.Digests.Kinds = digest.Exec }
func failures(c *Config)                 { c.Selection.Result.Failure = true }
func faults(c *Config)                   { c.Selection.MinorFaults = true }
func dwarfStacks(c *Config)              { c.Stacks.Unwinding = perfevent.DWARF }
func recorded(c *Config)                 { c.Reel = &Reel{} }
func asFormat(name string) func(*Config) { return func(c *Config) { c.Output.Format = name } }
func withStatuses(s selection.Statuses) func(*Config) {
	return func(c *Config) { c.Selection.Statuses = &s }
}
func withEvents(list string) func(*Config) {
	return func(c *Config) { c.Selection.Events = append(c.Selection.Events, selection.EventList{Text: list}) }
}

func TestWhatTheKernelIsAskedFor(t *testing.T) {
	// asked names the parts of the capture that are on.
	asked := func(t *Trace) string {
		var parts []string
		o := &t.capture
		for _, part := range []struct {
			name string
			on   bool
		}{
			{"getppid", t.selected.Syscalls.Has("getppid")}, {"openat", t.selected.Syscalls.Has("openat")},
			{"buffers", t.decode.StringLimit > 0}, {"cwd", t.decode.WorkingDirectory}, {"notices", o.Notices},
			{"tallies", o.Summary != nil && o.Summary.Calls}, {"cgroups", t.byCgroup()},
			{"results", o.Filter.Active()}, {"stacks", o.Stacks != capture.Stacks{}}, {"tasks", o.Announce},
		} {
			if part.on {
				parts = append(parts, part.name)
			}
		}
		return strings.Join(parts, " ")
	}
	for name, c := range map[string]struct {
		config Config
		want   string
	}{
		"lines":                           {configured(), "getppid openat buffers notices"},
		"a summary is counted there":      {configured(summary), "getppid openat buffers tallies"},
		"unless lines are shown":          {configured(summary, withLines), "getppid openat buffers notices"},
		"or user space filters the calls": {configured(summary, withStatuses(selection.Failed|selection.Unfinished)), "getppid openat buffers"},
		"a filter hides notices":          {configured(failures), "getppid openat buffers results"},
		"one status is a kernel filter":   {configured(withStatuses(selection.Failed)), "getppid openat buffers results"},
		"a digest takes what it reads":    {configured(fileDigest), "openat cwd"},
		"or what is selected":             {configured(fileDigest, withEvents("getppid")), "getppid buffers cwd"},
		"or all, for a summary":           {configured(fileDigest, summary), "getppid openat buffers cwd"},
		"the process tree needs exits":    {configured(execDigest, failures), "getppid openat buffers cwd notices results"},
		"faults replace syscalls":         {configured(faults, dwarfStacks), "buffers tasks"},
		"unless those are named":          {configured(faults, dwarfStacks, withEvents("openat")), "openat buffers notices stacks tasks"},
		"a reel keeps what replays ask":   {configured(recorded), "getppid openat buffers cwd notices cgroups"},
	} {
		trace, err := NewTrace(c.config)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := asked(trace); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestErrorsNameAFieldAndNoFlag(t *testing.T) {
	for field, edits := range map[string][]func(*Config){
		"Format":      {asFormat("html"), summary},
		"StringLimit": {func(c *Config) { c.StringLimit = new(-1) }},
		"Frames":      {func(c *Config) { c.Stacks.Frames = MaxFrames + 1 }},
		"MinStack":    {func(c *Config) { c.Selection.MinStack = DefaultFrames + 1 }},
		"RingBytes":   {func(c *Config) { c.RingBytes = 3 << 30 }},
		"Processes":   {func(c *Config) { c.Selection.Processes = []int{os.Getpid()} }},
		"CPUs":        {func(c *Config) { c.Selection.CPUs = []int{1 << 15} }},
		"Names":       {func(c *Config) { c.Selection.Names = []string{"["} }},
		"Events":      {withEvents("!cs")},
		"Filters":     {withEvents("read"), func(c *Config) { c.Selection.Events[0].Filters = []string{"fd == 1"} }},
		"User":        {func(c *Config) { c.Command.User = "a:b" }},
		"Keep":        {recorded, func(c *Config) { c.Reel.Keep = new(int64(1 << 20)) }},
		"Path":        {recorded, func(c *Config) { c.Output.Path = "-" }},
	} {
		_, err := NewTrace(configured(edits...))
		if field == "Path" && errors.Is(err, ErrTerminal) {
			continue // the test's own stdout is a terminal
		}
		if e, ok := errors.AsType[*FieldError](err); !ok || e.Field != field || strings.Contains(err.Error(), "--") {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

const sampleReel = "../file/reel/testdata/v1-arm64.reel"

// replayed returns the text of the sample reel.
func replayed(ctx context.Context, t *testing.T, c Config) (string, event.Totals, error) {
	t.Helper()
	file, err := os.Open(sampleReel)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	c.Output.Path = filepath.Join(t.TempDir(), "out")
	r, err := NewReplay(file, sampleReel, c)
	if err != nil {
		return "", event.Totals{}, err
	}
	defer r.Close()
	totals, err := r.Run(ctx)
	text, _ := os.ReadFile(c.Output.Path)
	return string(text), totals, err
}

func TestARunLeavesItsConfigAsItWas(t *testing.T) {
	for _, edits := range [][]func(*Config){{fileDigest}, {fileDigest, summary}, {withEvents("openat"), failures}} {
		c := configured(edits...)
		if _, err := NewTrace(c); err != nil {
			t.Fatal(err)
		}
		if text, _, err := replayed(t.Context(), t, c); err != nil || text == "" {
			t.Fatalf("%q, %v", text, err)
		}
		if !reflect.DeepEqual(c, configured(edits...)) {
			t.Errorf("changed to %+v", c)
		}
	}
}

func TestAReplayRefusesWhatWasNotRecorded(t *testing.T) {
	_, _, err := replayed(t.Context(), t, Config{Env: new(true)})
	if e, ok := errors.AsType[*selection.NotRecordedError](err); !ok || e.Field != "Env" {
		t.Errorf("got %v", err)
	}
	if _, _, err := replayed(t.Context(), t, Config{Selection: selection.Selection{Targets: selection.Targets{UID: new(uint32(0))}}}); !errors.Is(err, selection.ErrLiveOnly) {
		t.Errorf("got %v", err)
	}
}

func TestAContextEndsAReplay(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := replayed(ctx, t, Config{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestWhatEndsARun(t *testing.T) {
	start := func(ctx context.Context, limit time.Duration, endsWithCommand bool) *run {
		command, err := (&Command{Argv: []string{"sh", "-c", "exit $STATUS"}, Env: []string{"STATUS=7"}}).find()
		if err == nil {
			err = command.Start()
		}
		if err != nil {
			t.Fatal(err)
		}
		r := &run{command: command}
		r.begin(ctx, limit, endsWithCommand, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		<-r.CommandDone()
		if status, err := r.CommandStatus(); status != 7 || err != nil {
			t.Errorf("status %d, %v", status, err)
		}
		return r
	}
	ctx, cancel := context.WithCancel(t.Context())
	outlasting := start(ctx, 0, false)
	<-start(t.Context(), 0, true).Done()
	<-start(t.Context(), time.Nanosecond, false).Done()
	select {
	case <-outlasting.Done():
		t.Error("the run has ended with its command")
	default:
	}
	cancel()
	if <-outlasting.Done(); !errors.Is(outlasting.Err(), context.Canceled) {
		t.Errorf("got %v", outlasting.Err())
	}
}
