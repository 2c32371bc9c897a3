package cli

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

// tracepointCatalog opens tracefs when it is first needed.
type tracepointCatalog struct {
	fs    *tracefs.FS
	names []string
}

func (c *tracepointCatalog) open() (err error) {
	if c.fs != nil {
		return nil
	}
	if c.fs, err = tracefs.Open(); err == nil {
		c.names, err = c.fs.Events()
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: events need tracefs, which as a rule only root may read or mount", err)
	}
	return err
}

func (c *tracepointCatalog) close() {
	if c.fs != nil {
		_ = c.fs.Close()
	}
}

// expand returns the events that one item of an -e stands for.
func (c *tracepointCatalog) expand(text string, stacks perfevent.Stacks) ([]perfevent.Spec, error) {
	spec, err := perfevent.Parse(text, stacks)
	if err != nil || !spec.Tracepoint() {
		return []perfevent.Spec{spec}, err
	}
	if _, err := decode.Select([]string{spec.Event}); err == nil {
		return nil, fmt.Errorf("event %q: syscalls take no terms; syscalls:sys_enter_%s does", text, spec.Event)
	}
	if err := c.open(); err != nil {
		return nil, fmt.Errorf("event %q: %w", text, err)
	}
	names, err := tracefs.Match(spec.Event, c.names)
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
		if spec.Format, err = c.fs.Format(name); err != nil {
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

// suggest also knows an event by its name alone, or under the wrong system.
func (c *tracepointCatalog) suggest(word string) string {
	bare := word[strings.IndexByte(word, ':')+1:]
	for _, name := range c.names {
		if strings.HasSuffix(name, ":"+bare) {
			return fmt.Sprintf("; did you mean %q?", name)
		}
	}
	software, hardware := perfevent.Counters()
	return spelling.Suggest(word, slices.Concat(c.names, software, hardware))
}

// improve adds to an error about an unknown syscall the event that may have been meant.
func (c *tracepointCatalog) improve(err error) error {
	unknown, ok := errors.AsType[*decode.UnknownError](err)
	if !ok || unknown.Suggestion != "" {
		return err
	}
	if perfevent.Names(unknown.Name) {
		return fmt.Errorf("%q is an event, and trace= takes only syscalls: use -e %s", unknown.Name, unknown.Name)
	}
	_ = c.open() // without tracefs there are still the counters
	return fmt.Errorf("unknown syscall or event %q%s", unknown.Name, c.suggest(unknown.Name))
}
