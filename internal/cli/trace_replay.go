package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"sysreel/internal/engine"
	"sysreel/internal/event"
	"sysreel/internal/file/outfile"
)

// replayRun is an engine.Replay or an engine.Merge.
type replayRun interface {
	Run(context.Context) (event.Totals, error)
	Close()
}

// runReplay shows the trace in a file, or in stdin for "-". It merges several, and those of a directory.
func runReplay(inputs []string, c engine.Config, strict bool) error {
	var recordings []engine.Recording
	for _, input := range inputs {
		names, err := reelsIn(input)
		if err != nil {
			return err
		}
		for _, name := range names {
			file := os.Stdin
			if name != "-" {
				if file, err = os.Open(name); err != nil {
					return err
				}
				defer file.Close()
			}
			recordings = append(recordings, engine.Recording{Name: name, File: file})
		}
	}
	if only := recordings[0]; len(recordings) == 1 && only.Name == inputs[0] {
		return play(c, strict, func(c engine.Config) (replayRun, error) { return engine.NewReplay(only.File, only.Name, c) })
	}
	return runMerge(recordings, c, strict)
}

func runMerge(recordings []engine.Recording, c engine.Config, strict bool) error {
	return play(c, strict, func(c engine.Config) (replayRun, error) { return engine.NewMerge(recordings, c) })
}

// reelsIn returns the .reel files of a directory, or else the name itself.
func reelsIn(name string) (names []string, err error) {
	if info, err := os.Stat(name); name == "-" || err != nil || !info.IsDir() {
		return []string{name}, nil
	}
	entries, err := os.ReadDir(name)
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".reel") {
			names = append(names, filepath.Join(name, e.Name()))
		}
	}
	if err == nil && names == nil {
		err = fmt.Errorf("%s is a directory, and has no .reel file", name)
	}
	return names, err
}

func play(c engine.Config, strict bool, open func(engine.Config) (replayRun, error)) error {
	if outfile.Stderr.IsTerminal() {
		c.Output.Progress = os.Stderr
	}
	r, err := open(c)
	if err != nil {
		return err
	}
	defer r.Close()
	if totals, err := r.Run(context.Background()); conclude(&c, strict, totals, err) {
		return exitStatus(failed)
	}
	return nil
}
