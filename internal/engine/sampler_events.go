package engine

import (
	"fmt"
	"slices"
	"strings"

	"sysreel/internal/decode"
	tracepoint "sysreel/internal/decode/format"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/host/target"
	"sysreel/internal/selection"
	"sysreel/internal/selection/filter"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
)

// fallbackEvent takes the place of cycles, the default, on a machine that cannot sample those.
const fallbackEvent = "cpu-clock"

func (s *Sampler) chooseEvents() error {
	var catalog selection.Catalog
	defer catalog.Close()
	var scope *filter.Expr
	if uid := s.targets.UID; uid != nil {
		scope = filter.OfUser(*uid)
	}
	for _, id := range s.targets.Excluded {
		scope = filter.All(scope, filter.Without(id))
	}

	lists, stacks := s.config.Events, s.config.Stacks.ofSamples(sampledStackBytes)
	if len(lists) == 0 {
		lists = []selection.EventList{{}}
	}
	for _, list := range lists {
		if list.Text == "" && len(lists) == 1 {
			fallback, _ := perfevent.Parse(fallbackEvent, stacks) // the name is known
			list.Text, s.fallback = "cycles", &fallback
		}
		for _, text := range sampledItems(list.Text) {
			events, err := sampledGroup(&catalog, text, stacks)
			if err != nil {
				return err
			}
			for _, e := range events {
				if err := addFilters(&e, list.Filters); err != nil {
					return err
				}
				e.Keep = filter.All(scope, e.Keep)
				s.options.Events = append(s.options.Events, e)
			}
		}
	}
	if s.config.OffCPU {
		spec := perfevent.OffCPU(stacks)
		s.options.Events = append(s.options.Events, perfevent.Filtered{Spec: spec, Name: spec.Event, Keep: scope})
	}
	if err := s.completeOptions(scope); err != nil {
		return err
	}
	return readTracingHeaders(&catalog, &s.about)
}

// sampledEvents returns the events that one item of a list stands for.
func sampledEvents(catalog *selection.Catalog, text string, stacks perfevent.Stacks) ([]perfevent.Filtered, error) {
	spec, err := perfevent.Parse(text, stacks)
	switch {
	case err != nil:
		return nil, err
	case text == "":
		return nil, invalid("Events", nil, "empty name")
	case spec.Limited():
		return nil, fmt.Errorf("event %q: nr= is for trace", text)
	case spec.Tracepoint() && !strings.ContainsAny(spec.Event, ":*?["):
		if _, err := decode.Select([]string{spec.Event}); err == nil {
			return nil, fmt.Errorf("%q names syscalls, which trace shows; a tracepoint such as syscalls:sys_enter_openat samples one", text)
		}
	}
	specs, err := catalog.Expand(text, stacks)
	events := make([]perfevent.Filtered, len(specs))
	for i, spec := range specs {
		if events[i] = (perfevent.Filtered{Spec: spec, Name: text}); spec.Tracepoint() {
			events[i].Name = spec.Event
		} else if len(specs) > 1 {
			// It is one kind of core's, and its name takes the modifiers.
			events[i].Name = spec.Event + strings.ReplaceAll(text[max(strings.LastIndexByte(text, '/')+1, strings.IndexAny(text+":", ":/")):], ":", "")
		}
	}
	return events, err
}

// addFilters splits the filters of an event. Tests of a tracepoint's own fields go to the
// kernel's tracepoint filter, and the rest become e.Keep, which a BPF program applies.
func addFilters(e *perfevent.Filtered, filters []string) (err error) {
	names := filter.Names{Cgroup: cgroupID}
	if e.Tracepoint() && len(filters) > 0 {
		layout, err := tracepoint.Parse(e.Format)
		if err != nil {
			return fmt.Errorf("%s: %w", e.Name, err)
		}
		names.Own = []string{"comm", "COMM", "CPU", "common_cpu"}
		for _, field := range layout.Fields {
			names.Own = append(names.Own, field.Name)
		}
	}
	var all, own *filter.Expr
	for _, text := range filters {
		if first, _, _ := strings.Cut(strings.TrimSpace(text), " "); e.AUX() && slices.Contains([]string{"filter", "start", "stop", "tracestop"}, first) {
			return fmt.Errorf("filter for %s: use perf record for address filters", e.Name)
		}
		expr, err := filter.Parse(text, names)
		if err != nil {
			return fmt.Errorf("filter for %s: %w", e.Name, err)
		}
		all = filter.All(all, expr)
	}
	if own, e.Keep = all.Split(filter.OwnFields); own != nil {
		tracepoints := decode.New(decode.Options{Types: capture.KernelTypes()}).Tracepoints(decode.TracepointOptions{})
		if e.Filter, err = tracepoints.Filter(e.Format, own.String()); err != nil {
			return fmt.Errorf("filter for %s: %w", e.Name, err)
		}
	}
	return nil
}

func cgroupID(path string) (uint64, error) {
	tree, err := target.OpenCgroups()
	if err != nil {
		return 0, err
	}
	groups, err := tree.ByPath(path)
	if err != nil {
		return 0, err
	}
	return groups[0].ID, nil
}

// readTracingHeaders reads the files of tracefs that perf needs to print tracepoints. It
// does nothing unless an event has needed tracefs.
func readTracingHeaders(catalog *selection.Catalog, about *perfdata.About) error {
	if catalog.FS == nil {
		return nil
	}
	for name, text := range map[string]*string{
		"events/header_page": &about.HeaderPage, "events/header_event": &about.HeaderEvent, "printk_formats": &about.PrintkFormats,
	} {
		var err error
		// Lockdown hides the formats, which only a few tracepoints point to.
		if *text, err = catalog.FS.Text(name); err != nil && text != &about.PrintkFormats {
			return err
		}
	}
	return nil
}
