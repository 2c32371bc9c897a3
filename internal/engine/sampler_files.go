package engine

import (
	"errors"
	"fmt"
	"os"
	"time"

	"sysreel/internal/file/outfile"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/source/perfevent"
	"sysreel/internal/symbol"
)

// SampleFiles says how a recording is laid out in files.
type SampleFiles struct {
	// Stdout is where the path "-" leads. The command must not write there too.
	Stdout outfile.File
	// Compression is a level of zstd, or 0.
	Compression int
	// Overwrite holds only the newest samples, as many as the rings would, until a file ends.
	Overwrite bool
	// MaxBytes, unless it is 0, ends the recording once that much has been written.
	MaxBytes uint64

	// A file ends and the next begins at each Trigger, at a size, or after a time.
	OnTrigger  bool
	EveryBytes uint64
	Every      time.Duration
	// Keep, unless it is 0, is how many of those files are kept.
	Keep int
	// Stamp adds the time of its end to the name of a file, as is always done in a series.
	Stamp bool
	// Switched, unless it is nil, is told of each file of a series but the last, on another goroutine.
	Switched func(path string, counts perfdata.Tally)
}

func (f *SampleFiles) series() bool { return f.OnTrigger || f.EveryBytes > 0 || f.Every > 0 }

// sampleFiles is what a Sampler knows of the files that it has written.
type sampleFiles struct {
	relay *perfevent.Relay // or nil
	began time.Time        // the open one
	// dropped has the recorder's counts at the end of the last file.
	dropped []perfevent.Dropped
	stamp   time.Time
	paths   []string
	// completing waits for the file that is being completed, and returns its size. It may be nil.
	completing func() (uint64, error)
	unfinished uint64 // the size of that file's records
}

// piped reports whether the output cannot seek.
func (c *SamplerConfig) piped() bool { return outfile.IsStream(c.Path) && c.Path != os.DevNull }

func (c *SamplerConfig) checkFiles() error {
	switch f := &c.Files; {
	case c.Path == "":
		return invalid("Path", nil, "the name is empty")
	case c.Path == "-" && f.Stdout.IsTerminal(), c.Path != "-" && outfile.IsTerminal(c.Path):
		return &FieldError{Field: "Path", Value: c.Path, Err: ErrTerminal}
	case outfile.IsStream(c.Path) && (f.series() || f.Stamp):
		return invalid("Path", c.Path, "only a regular file can be renamed when it ends")
	case f.Compression < 0 || f.Compression > perfdata.MaxCompression:
		return invalid("Compression", f.Compression, "want 1 to %d", perfdata.MaxCompression)
	case f.Overwrite && f.EveryBytes > 0:
		return invalid("Series", nil, "a file of the newest samples is empty until it ends, so no size can end it")
	case f.Keep > 0 && !f.series():
		return invalid("KeptFiles", f.Keep, "there is only one file")
	}
	return nil
}

// createFile opens the first file, and describes what is there already.
func (s *Sampler) createFile(running []int) error {
	if f := &s.config.Files; f.series() || f.Overwrite {
		s.files.relay = s.recorder.NewRelay(f.Overwrite)
	}
	if err := s.openFile(); err != nil {
		return err
	}
	var to perfevent.Writer = s.file
	if s.files.relay != nil {
		to = s.files.relay
	}
	s.recorder.DescribeAUX(s.file)
	s.recorder.Describe(to, running, s.config.Synthesis)
	s.file.EndRound()
	return s.file.Err()
}

func (s *Sampler) openFile() (err error) {
	if s.file, s.to = nil, s.config.Files.Stdout; s.config.Path != "-" {
		if s.to, err = outfile.Open(s.config.Path); err != nil {
			return err
		}
	}
	if s.config.Names && s.config.BuildIDs && !outfile.IsStream(s.config.Path) {
		s.keeper = symbol.NewKeeper()
		s.about.OnMapping = s.keeper.Note
	}
	var file *perfdata.Writer
	if s.config.piped() {
		file, err = perfdata.NewPipeWriter(s.to, s.sources(), &s.about)
	} else {
		file, err = perfdata.NewWriter(s.to, s.sources(), &s.about)
	}
	if err != nil {
		return err
	}
	if s.file, s.files.began = file, time.Now(); s.files.relay != nil {
		s.files.relay.Switch(file)
	}
	return nil
}

// closeFile ends the file, which may be one of a series, and adds it to the result. Naming its
// samples can take seconds, so that goes on beside the recording until awaitFile.
func (s *Sampler) closeFile(last bool) error {
	r, files := &s.result, &s.files
	if files.relay != nil {
		files.relay.Dump()
		r.Overwritten = files.relay.Overwritten()
	}
	dropped, gaps, err := s.recorder.Dropped()
	if err != nil {
		return err
	}
	counts := make([]perfdata.Tally, len(dropped))
	for i, d := range dropped {
		if files.dropped != nil {
			d.Filtered, d.Lost = d.Filtered-files.dropped[i].Filtered, d.Lost-files.dropped[i].Lost
		}
		counts[i] = perfdata.Tally{Filtered: d.Filtered, Lost: d.Lost}
	}
	files.dropped = dropped
	err = s.file.Finish(s.sources(), counts)
	ended, whole := endedFile{s.to, s.file, s.keeper, s.config.Warn}, err == nil
	err = errors.Join(err, s.awaitFile())
	var total perfdata.Tally
	for _, c := range counts {
		total.Kept, total.Filtered, total.Lost = total.Kept+c.Kept, total.Filtered+c.Filtered, total.Lost+c.Lost
	}
	r.Kept, r.Filtered, r.Lost = r.Kept+total.Kept, r.Filtered+total.Filtered, r.Lost+total.Lost
	r.Gaps, r.LostMappings, r.Crowded, r.AUX = gaps, s.recorder.LostMappings(), s.recorder.Crowded(), s.recorder.AUXTally()
	r.Path, r.Files = s.to.Name, r.Files+1
	if s.file, s.keeper = nil, nil; s.config.Files.series() || s.config.Files.Stamp {
		err = errors.Join(err, s.stampFile())
	}
	path, switched, closed := r.Path, s.config.Files.Switched, make(chan error, 1)
	go func() {
		if whole {
			ended.keepNames()
		}
		if ended.keeper != nil {
			ended.keeper.Close()
		}
		err := ended.to.Close()
		if whole && err == nil && !last && switched != nil {
			switched(path, total)
		}
		closed <- err
	}()
	files.unfinished = ended.file.Written()
	files.completing = func() (uint64, error) {
		err := <-closed
		return ended.file.Size(), err
	}
	return err
}

// awaitFile returns when the last file that has ended is complete.
func (s *Sampler) awaitFile() error {
	if s.files.completing == nil {
		return nil
	}
	size, err := s.files.completing()
	s.result.Bytes, s.files.completing, s.files.unfinished = s.result.Bytes+int64(size), nil, 0
	return err
}

// stampFile gives the file that has ended perf's name for it, and removes the oldest if there are too many.
func (s *Sampler) stampFile() error {
	const step = 10 * time.Millisecond
	files := &s.files
	if files.stamp = files.stamp.Add(step); files.stamp.Before(time.Now()) {
		files.stamp = time.Now().Truncate(step)
	}
	path := fmt.Sprintf("%s.%s%02d", s.to.Name, files.stamp.Format("20060102150405"), files.stamp.Nanosecond()/int(step))
	if err := os.Rename(s.to.Name, path); err != nil {
		return err
	}
	s.result.Path = path
	keep := s.config.Files.Keep
	if keep == 0 {
		return nil
	}
	if files.paths = append(files.paths, path); len(files.paths) > keep {
		_ = os.Remove(files.paths[0]) // Its user may have taken it away.
		files.paths = files.paths[1:]
	}
	return nil
}

// Trigger takes a snapshot of the hardware trace, or starts the next file, whichever the
// configuration asks for. It may be called from any goroutine between Start and Close.
func (s *Sampler) Trigger() {
	if s.options.Interruptible {
		s.triggered.Store(true)
		s.recorder.Interrupt()
	}
}

// drain writes what the rings hold, and ends the file if it is time. It reports whether the recording goes on.
func (s *Sampler) drain() (more bool, err error) {
	triggered := s.triggered.Swap(false)
	if triggered {
		s.recorder.Snapshot()
	}
	s.recorder.Drain()
	f, size := &s.config.Files, s.file.Written()
	if f.MaxBytes > 0 && uint64(s.result.Bytes)+s.files.unfinished+size >= f.MaxBytes {
		s.config.Note("the recording has reached its greatest size")
		return false, nil
	}
	due := triggered && f.OnTrigger || f.EveryBytes > 0 && size >= f.EveryBytes || f.Every > 0 && time.Since(s.files.began) >= f.Every
	if !due || s.file.Err() != nil {
		return true, nil
	}
	if err = s.closeFile(false); err == nil {
		err = s.openFile()
	}
	return err == nil, err
}

// finish completes the last file.
func (s *Sampler) finish() error {
	if s.file == nil {
		return s.awaitFile() // The next file of a series could not be opened.
	}
	s.recorder.Stop()
	if s.triggered.Load() || s.config.SnapshotAtEnd {
		s.recorder.Snapshot()
	}
	s.recorder.Drain()
	return errors.Join(s.closeFile(true), s.awaitFile())
}
