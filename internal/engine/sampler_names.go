package engine

import (
	"fmt"
	"os"

	"sysreel/internal/analysis/samples"
	"sysreel/internal/file/outfile"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/symbol"
)

// endedFile is a file that has all its records.
type endedFile struct {
	to     outfile.File
	file   *perfdata.Writer
	keeper *symbol.Keeper // or nil
	warn   func(string)
}

// keepNames names the samples of the finished file, and appends those names to it, so that
// it can be read when the programs are gone. The recording is whole without them.
func (e *endedFile) keepNames() {
	if e.keeper == nil {
		return
	}
	names, err := e.nameSamples()
	if err == nil {
		err = e.file.AddNames(names)
	}
	if err != nil {
		e.warn(fmt.Sprintf("%s keeps no names, so reading it takes the programs that were sampled: %v", e.to.Name, err))
	}
}

func (e *endedFile) nameSamples() ([]byte, error) {
	source, err := os.Open(fmt.Sprint("/proc/self/fd/", e.to.FD))
	if err != nil {
		return nil, err
	}
	defer source.Close()
	file, err := samples.New(source, e.to.Name, symbol.Sources{Keeper: e.keeper, Lines: true})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = file.Each(func(sample *samples.Resolved) error {
		if sample.Code(); sample.Event.HasStacks() {
			sample.Frames(samples.MaxFrames)
		}
		return nil
	})
	return file.Symbols.Names(), err
}
