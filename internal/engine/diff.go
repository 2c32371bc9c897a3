package engine

import (
	"context"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"sysreel/internal/analysis/diff"
	"sysreel/internal/analysis/digest"
	"sysreel/internal/analysis/profile"
	"sysreel/internal/analysis/samples"
	"sysreel/internal/event"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/file/reel"
	"sysreel/internal/symbol"
)

// IsProfile reports whether a file is a perf.data. It reads nothing of a pipe.
func IsProfile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var head [8]byte
	n, _ := file.ReadAt(head[:], 0)
	return n == len(head) && perfdata.Is(head[:])
}

// played is what is known of a recording after its replay.
type played struct {
	reel.Info
	totals     event.Totals
	startsLate bool
}

// playInto replays a file into the sink that build makes.
func playInto(ctx context.Context, path string, build func(*view, *feed) event.Sink) (p played, err error) {
	file, err := os.Open(path)
	if err != nil {
		return p, err
	}
	defer file.Close()
	r, err := NewReplay(file, path, Config{})
	if err != nil {
		return p, err
	}
	defer r.Close()
	r.format = format{sink: build}
	totals, err := r.Run(ctx)
	return played{r.info, totals, r.from.startsLate}, err
}

// both does a job for each of two files at once.
func both(ctx context.Context, job func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i := range 2 {
		group.Go(func() error { return job(ctx, i) })
	}
	return group.Wait()
}

// DiffRuns compares two reels.
func DiffRuns(ctx context.Context, paths diff.Pair[string]) (*diff.Result, error) {
	var sinks diff.Pair[*digest.RunSink]
	var files diff.Pair[played]
	err := both(ctx, func(ctx context.Context, i int) (err error) {
		files[i], err = playInto(ctx, paths[i], func(_ *view, from *feed) event.Sink {
			sinks[i] = digest.NewRunSink(from.decoder)
			return sinks[i]
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	var inputs diff.Pair[diff.Input]
	var limits []string
	for i := range files {
		gaps := files[i].gaps(sinks[i].Run())
		inputs[i] = diff.Input{Run: sinks[i].Run(), HasCall: files[i].HasSyscall, Partial: len(gaps) > 0}
		for _, gap := range gaps {
			limits = append(limits, "AB"[i:i+1]+" "+gap)
		}
	}
	a, b := &files[0], &files[1]
	if !slices.Equal(a.Only, b.Only) || !slices.Equal(a.Except, b.Except) || a.Syscalls != b.Syscalls {
		limits = append(limits, "A and B have different selections of syscalls, and only those of both are compared")
	} else if len(a.Only)+len(a.Except) > 0 || !a.Syscalls {
		limits = append(limits, "only some calls were recorded")
	}
	if a.Header.Requests || b.Header.Requests || len(a.Header.Sources)+len(b.Header.Sources) > 0 {
		limits = append(limits, "requests, tracepoints, probes and faults are not compared")
	}
	if a.Environment != b.Environment {
		limits = append(limits, "only one recording has environments, so those are not compared")
	}
	if a.Header.ABI != b.Header.ABI {
		limits = append(limits, fmt.Sprintf("A is from %s and B from %s, which have different syscalls", a.Header.ABI, b.Header.ABI))
	}
	result := diff.Compare(inputs[0], inputs[1])
	result.Limits = limits
	return result, nil
}

// gaps lists the reasons for which a run may lack something that the program did.
func (p *played) gaps(run *event.Run) (gaps []string) {
	note := func(condition bool, text string) {
		if condition {
			gaps = append(gaps, text)
		}
	}
	lost := p.totals.Lost + p.totals.LostNotices
	note(lost > 0, fmt.Sprintf("lost %d events", lost))
	note(p.totals.Damaged, "is cut or damaged")
	note(p.totals.MaybeMissed && !p.totals.Damaged, "may lack events, without a count")
	note(p.startsLate, "lacks its start, which a flight recorder has overwritten")
	note(p.Filtered && len(p.Only)+len(p.Except) == 0 || p.OneThread, "was recorded with a filter")
	note(run.Folded, "has more processes, names or peers than can be compared")
	return gaps
}

// DiffProfiles compares two perf.data files, or the stacks of two reels.
func DiffProfiles(ctx context.Context, paths diff.Pair[string], byTime bool) (*profile.Comparison, error) {
	var profiles diff.Pair[*profile.Profile]
	options := profile.Options{Granularity: profile.Names}
	err := both(ctx, func(ctx context.Context, i int) error {
		if IsProfile(paths[i]) {
			file, err := samples.Open(paths[i], symbol.Sources{})
			if err != nil {
				return err
			}
			defer file.Close()
			profiles[i], err = file.Profile(&samples.Selection{}, options, samples.MaxFrames)
			return err
		}
		file, err := playInto(ctx, paths[i], func(_ *view, from *feed) event.Sink {
			return profile.FromTrace(profile.TraceOptions{
				Options: options, ByTime: byTime, CallName: from.decoder.Name, Note: func(string) {},
				Done: func(p *profile.Profile, _ *event.Totals) error { profiles[i] = p; return nil },
			})
		})
		if err == nil {
			profiles[i].Notes = append(profiles[i].Notes, file.gaps(&event.Run{})...)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return profile.Compare(profiles[0], profiles[1])
}
