package engine

import (
	"errors"
	"fmt"
	"os"

	"sysreel/internal/file/outfile"
	"sysreel/internal/host/target"
)

// ErrIsRecording says that the output would replace the file that is replayed.
var ErrIsRecording = errors.New("the file")

// spareInputs refuses an output file that would replace something that a live run
// reads. command may be nil.
func spareInputs(path string, command *target.Command, argv []string, pids []int, probes []ProbeRequest) error {
	if _, err := os.Stat(path); err != nil || outfile.IsStream(path) {
		return nil
	}
	var errs []error
	spare := func(check func(string, os.FileInfo, error) error, input, what string) {
		if info, err := os.Stat(input); err == nil {
			errs = append(errs, check(path, info, errors.New(what)))
		}
	}
	if command != nil {
		spare(outfile.Spare, command.Path(), "the command's program")
		spare(outfile.Spare, "/proc/self/fd/0", "the command's input")
		// A command may be meant to read the output, as tail -f is. That loses nothing.
		for _, arg := range argv[1:] {
			spare(outfile.SpareOld, arg, "an argument of the command")
		}
	}
	for _, pid := range pids {
		spare(outfile.Spare, fmt.Sprintf("/proc/%d/exe", pid), fmt.Sprint("the program of process ", pid))
	}
	for _, p := range probes {
		spare(outfile.Spare, p.Binary, "the file of a probe")
		spare(outfile.Spare, p.Point.Binary, "the file of a probe")
	}
	for _, err := range errs {
		if err != nil {
			return &FieldError{Field: "Path", Value: path, Err: err}
		}
	}
	return nil
}
