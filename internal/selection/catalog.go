package selection

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"sysreel/internal/decode"
	"sysreel/internal/decode/format"
	"sysreel/internal/host/tracefs"
	"sysreel/internal/source/perfevent"
	"sysreel/internal/spelling"
)

// Catalog looks up this machine's perf events. It opens tracefs when that is first needed.
type Catalog struct {
	// FS is nil until Open has succeeded. Tracepoints then has the name of each.
	FS          *tracefs.FS
	Tracepoints []string
}

// Open reads the list of tracepoints, once.
func (c *Catalog) Open() (err error) {
	if c.FS != nil {
		return nil
	}
	if c.FS, err = tracefs.Open(); err == nil {
		c.Tracepoints, err = c.FS.Events()
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: events need tracefs, which as a rule only root may read or mount", err)
	}
	return err
}

// Close lets go of tracefs.
func (c *Catalog) Close() {
	if c.FS != nil {
		_ = c.FS.Close()
	}
}

// Expand returns the events that one item of a list stands for.
func (c *Catalog) Expand(text string, stacks perfevent.Stacks) ([]perfevent.Spec, error) {
	spec, err := perfevent.Parse(text, stacks)
	if err != nil {
		return nil, err
	} else if !spec.Tracepoint() {
		return spec.OnEachCore(), nil
	}
	if _, err := decode.Select([]string{spec.Event}); err == nil {
		return nil, fmt.Errorf("event %q: syscalls take no terms; syscalls:sys_enter_%s does", text, spec.Event)
	}
	if err := c.Open(); err != nil {
		return nil, fmt.Errorf("event %q: %w", text, err)
	}
	names, err := tracefs.Match(spec.Event, c.Tracepoints)
	glob := strings.ContainsAny(spec.Event, "*?[")
	switch {
	case err != nil:
		return nil, err
	case len(names) == 0 && glob:
		return nil, fmt.Errorf("no event matches %q; see sysreel list", spec.Event)
	case len(names) == 0:
		return nil, fmt.Errorf("unknown event %q%s", spec.Event, cmp.Or(c.suggest(spec.Event), "; see sysreel list"))
	}

	var specs []perfevent.Spec
	for _, name := range names {
		spec.Event, spec.Optional = name, glob
		if spec.Format, err = c.FS.Format(name); err != nil {
			return nil, err
		}
		e, err := format.Parse(spec.Format)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		spec.Config = e.ID
		specs = append(specs, spec)
	}
	return specs, nil
}

// suggest finds the nearest name. It also finds an event that is given without its
// system, or under the wrong one.
func (c *Catalog) suggest(word string) string {
	bare := word[strings.IndexByte(word, ':')+1:]
	for _, name := range c.Tracepoints {
		if strings.HasSuffix(name, ":"+bare) {
			return fmt.Sprintf("; did you mean %q?", name)
		}
	}
	software, hardware := perfevent.Counters()
	return spelling.Suggest(word, slices.Concat(c.Tracepoints, software, hardware))
}

// NotASyscallError says that an event is named where only syscalls can be.
type NotASyscallError struct{ Event string }

func (e *NotASyscallError) Error() string {
	return fmt.Sprintf("%q is an event, and trace= takes only syscalls", e.Event)
}

// improve adds to an error about an unknown syscall the event that may have been meant.
func (c *Catalog) improve(err error) error {
	unknown, ok := errors.AsType[*decode.UnknownError](err)
	if !ok || unknown.Suggestion != "" {
		return err
	}
	if perfevent.Names(unknown.Name) {
		return &NotASyscallError{unknown.Name}
	}
	_ = c.Open() // without tracefs there are still the counters
	return fmt.Errorf("unknown syscall or event %q%s", unknown.Name, c.suggest(unknown.Name))
}
