package tracefs

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ProbeKind is a kind of dynamic event.
type ProbeKind string

// The kinds.
const (
	Kprobe ProbeKind = "kprobe"
	Uprobe ProbeKind = "uprobe"
)

// Probe is one site of a dynamic event.
type Probe struct {
	Kind         ProbeKind
	Group, Event string
	Return       bool
	// Place is a kprobe's symbol with its offset, or a uprobe's file.
	Place  string
	Offset uint64 // into the file
	// Args are as the kernel has them: NAME=FETCH[:TYPE].
	Args []string
	// Hits counts while the event is enabled, in all processes that have the trap.
	// Missed is how many more a kprobe could not handle.
	Hits, Missed uint64
}

// Name returns the event's full name.
func (p *Probe) Name() string { return p.Group + ":" + p.Event }

// Probes returns all kprobe and uprobe sites, whoever made them.
func (fs *FS) Probes() (all []Probe, err error) {
	for _, kind := range []ProbeKind{Kprobe, Uprobe} {
		probes, err := fs.probes(kind)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		all = append(all, probes...)
	}
	return all, nil
}

// probes joins the list and the profile. That names no groups, so only its order tells which site a count is of.
func (fs *FS) probes(kind ProbeKind) ([]Probe, error) {
	const attempts = 100
	for range attempts {
		list, err := fs.Text(string(kind) + "_events")
		if err != nil {
			return nil, err
		}
		profile, err := fs.Text(string(kind) + "_profile")
		if err != nil {
			return nil, err
		}
		if probes, ok := parseProbes(kind, list, profile); ok {
			return probes, nil
		}
	}
	return nil, fmt.Errorf("%[1]s_events and %[1]s_profile keep changing", kind)
}

// parseProbes reports false if the two texts are not of the same sites.
func parseProbes(kind ProbeKind, list, profile string) (probes []Probe, ok bool) {
	for line := range strings.Lines(list) {
		var counted string
		counted, profile, _ = strings.Cut(profile, "\n")
		words, counts := strings.Fields(line), strings.Fields(counted)
		if len(words) < 2 || len(counts) != 3 {
			return nil, false
		}
		_, name, _ := strings.Cut(words[0], ":")
		p := Probe{Kind: kind, Return: line[0] == 'r', Place: words[1], Args: words[2:]}
		p.Group, p.Event, _ = strings.Cut(name, "/")
		if kind == Kprobe {
			p.Missed, _ = strconv.ParseUint(counts[2], 10, 64)
		} else if colon := strings.LastIndexByte(p.Place, ':'); colon >= 0 {
			offset, _, _ := strings.Cut(p.Place[colon+1:], "(")
			p.Offset, _ = strconv.ParseUint(offset, 0, 64)
			p.Place, counts = p.Place[:colon], counts[1:]
		}
		if p.Hits, _ = strconv.ParseUint(counts[1], 10, 64); counts[0] != p.Event {
			return nil, false
		}
		probes = append(probes, p)
	}
	return probes, profile == ""
}

// Has reports whether there is an event of any kind with a name.
func (fs *FS) Has(group, event string) bool {
	return unix.Faccessat(fs.root, "events/"+group+"/"+event, unix.F_OK, 0) == nil
}

// Add makes a site by a line such as "p:GROUP/EVENT PATH:OFFSET". If the event exists, the site joins it.
func (fs *FS) Add(kind ProbeKind, command string) error {
	err := fs.command(kind, command)
	// An entry of the log is "[TIME] SOURCE: error: TEXT", the command, and a caret.
	if log, _ := fs.Text("error_log"); err != nil {
		if end := strings.LastIndex(log, "\n  Command: "+command+"\n"); end >= 0 {
			_, text, _ := strings.Cut(log[strings.LastIndexByte(log[:end], '\n')+1:end], "error: ")
			return fmt.Errorf("%w (%s)", err, text)
		}
	}
	return err
}

// Remove deletes an event with all its sites.
func (fs *FS) Remove(kind ProbeKind, group, event string) error {
	err := fs.command(kind, "-:"+group+"/"+event)
	if errors.Is(err, unix.EBUSY) {
		return errors.New("it is in use: a tracer has it open, or it is enabled in ftrace")
	}
	return err
}

func (fs *FS) command(kind ProbeKind, line string) error {
	// Opening with O_TRUNC would delete everybody's events.
	name := string(kind) + "_events"
	fd, err := unix.Openat(fs.root, name, unix.O_WRONLY|unix.O_APPEND|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("this kernel has no %s events (CONFIG_%s)", kind, strings.ToUpper(name))
	} else if err != nil {
		return &os.PathError{Op: "open tracefs", Path: name, Err: err}
	}
	defer unix.Close(fd)
	_, err = unix.Write(fd, []byte(line+"\n"))
	return err
}
