package cli

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
	"sysreel/internal/output/perfetto"
)

func perfettoSink(s *formatSetup) event.Sink {
	return perfetto.New(s.to, s.decoder, s.samples.Tracepoints)
}

// checkPerfetto refuses what the format cannot serve, before anything starts.
func checkPerfetto(f *formatFlags, tables bool) error {
	switch {
	case tables:
		return errors.New("--format=perfetto is a timeline, with no place for a summary or a digest")
	case f.output == "":
		return errors.New("--format=perfetto is binary: give -o FILE, or -o - for a pipe")
	case leadsToTerminal(f.output):
		return fmt.Errorf("--format=perfetto is binary, and -o %s is a terminal: give a file or a pipe", f.output)
	}
	return nil
}

func leadsToTerminal(path string) bool {
	if d, standard := standardStreams[path]; standard {
		return d.isTerminal()
	}
	if info, err := os.Stat(path); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return false
	}
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return destination{fd: fd}.isTerminal()
}
