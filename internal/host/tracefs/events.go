package tracefs

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Events returns the names of all events, such as "sched:sched_switch", sorted.
func (fs *FS) Events() ([]string, error) {
	text, err := fs.Text("available_events")
	names := strings.Fields(text)
	slices.Sort(names)
	return slices.Compact(names), err
}

// Format returns the format file of one of Events.
func (fs *FS) Format(name string) (string, error) {
	system, event, _ := strings.Cut(name, ":")
	return fs.Text("events/" + system + "/" + event + "/format")
}

// Match returns the names that a glob matches.
func Match(glob string, names []string) (matches []string, err error) {
	if _, err := path.Match(glob, ""); err != nil {
		return nil, fmt.Errorf("read glob %q: %w", glob, err)
	}
	for _, name := range names {
		if matched, _ := path.Match(glob, name); matched {
			matches = append(matches, name)
		}
	}
	return matches, nil
}
