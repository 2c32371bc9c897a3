package report

import (
	"io"
	"testing"

	"golang.org/x/sys/unix"

	"sysreel/internal/analysis/profile"
	"sysreel/internal/analysis/samples"
	"sysreel/internal/file/perfdata/perfdatatest"
)

func TestCallGraphs(t *testing.T) {
	p := build(t, demo(), query{keys: "symbol"})
	for want, o := range map[string]TableOptions{
		`
    60.00%  [.] walk
            |-66.67%- walk
            |         parse
            |         main
            '-33.33%- main

`: {Graph: CallGraph{Style: Fractal}},
		`
    60.00%  [.] walk
            '-60.00%- main
                      |-40.00%- parse
                      |         walk
                      |         walk
                      '-20.00%- walk

`: {Graph: CallGraph{OutermostFirst: true}},
		`
    85.00%  0.00%  [.] main
            |------2- parse
            |         |------1- walk
            |         |         walk

`: {Children: true, RowLimit: 80, Graph: CallGraph{OutermostFirst: true, Value: Count, MaxEntries: 2}},
		`
    60.00%  [.] walk
40 main;parse;walk;walk
20 main;walk
`: {Graph: CallGraph{Style: Folded, OutermostFirst: true, Value: Period}},
	} {
		o.Quiet, o.Callers, o.RowLimit = true, true, max(o.RowLimit, 50)
		prints(t, tables(p, o), want)
	}
}

func TestShares(t *testing.T) {
	for shares, want := range map[samples.Shares]string{samples.OfThreads: "29.41%", samples.OfAll: "25.00%", samples.OfSelection: "100.00%"} {
		s := samples.Selection{TIDs: []int{7}, Symbols: []string{"copy"}, Shares: shares}
		prints(t, tables(build(t, demo(), query{Selection: s}), TableOptions{Quiet: true, Separator: "e"}), "\n"+want+"ed.moe[k.rn.l.kallsyms]e[k] copy\n")
	}
}

func TestAnEmptySelection(t *testing.T) {
	p := build(t, demo(), query{granularity: profile.Addresses, Selection: samples.Selection{Comms: []string{"other"}}})
	prints(t, tables(p, TableOptions{Callers: true}), `
# Samples: 0 of event 'cpu-clock'
# Event count: 0
#
# Overhead  Command  Shared Object  Symbol
`)
	for _, write := range []func(io.Writer, *profile.Profile) error{WriteFolded, WriteFlameGraph, WritePprof} {
		if err := write(io.Discard, p); err != nil {
			t.Error(err)
		}
	}
}

func listing(t *testing.T, b *perfdatatest.Builder, fields string, o ScriptOptions) func(io.Writer) error {
	t.Helper()
	if err := o.Fields.Set(fields); err != nil {
		t.Fatal(err)
	}
	return func(w io.Writer) error { return WriteScript(w, open(t, b), o) }
}

func TestSwitchingOnAndOff(t *testing.T) {
	b := &perfdatatest.Builder{PID: 7, TID: 7}
	clock, on, off := b.Clock(), b.Tracepoint("on", hitFields), b.Tracepoint("off", hitFields)
	for i, event := range []uint64{clock, off, on, clock, on, off, clock, on, clock} {
		b.Sample(event, uint64(i), mainAt)
	}
	o := ScriptOptions{Selection: samples.Selection{SwitchOn: "test:on", SwitchOff: "test:off"}}
	prints(t, listing(t, b, "period", o), "\n         3 \n         4 \n         8 \n")
}

func TestAUserAddressIsNeverTheKernels(t *testing.T) {
	b := demo()
	b.Records = append(b.Records, perfdatatest.Record(unix.PERF_RECORD_SAMPLE, unix.PERF_RECORD_MISC_KERNEL, uint64(1), uint64(parseAt), uint32(7), uint32(9), b.Time,
		uint64(1), uint64(4), []int64{unix.PERF_CONTEXT_KERNEL, parseAt, unix.PERF_CONTEXT_USER, parseAt}, uint32(0))...)
	o := ScriptOptions{Selection: samples.Selection{TIDs: []int{9}}}
	prints(t, listing(t, b, "ip,sym,dso", o), "\n             1110 parse ([anon])\n")
	o.MaxFrames = 8
	prints(t, listing(t, b, "ip,sym,dso", o), "\n\n\t            1110 parse ([anon])\n\n")
}
