package engine

import (
	"fmt"
	"os"

	"sysreel/internal/analysis/samples"
	"sysreel/internal/symbol"
)

// keepNames names the samples of the finished file, and appends those names to it, so that
// it can be read when the programs are gone. The recording is whole without them.
func (s *Sampler) keepNames() {
	if s.keeper == nil {
		return
	}
	names, err := s.nameSamples()
	if err == nil {
		err = s.file.AddNames(names)
	}
	if err != nil {
		s.config.Warn(fmt.Sprintf("%s keeps no names, so reading it takes the programs that were sampled: %v", s.to.Name, err))
	}
}

func (s *Sampler) nameSamples() ([]byte, error) {
	source, err := os.Open(fmt.Sprint("/proc/self/fd/", s.to.FD))
	if err != nil {
		return nil, err
	}
	defer source.Close()
	file, err := samples.New(source, s.to.Name, symbol.Sources{Keeper: s.keeper, Lines: true})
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
