package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cilium/ebpf/btf"

	"sysreel/internal/decode"
	"sysreel/internal/decode/format"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/host/target"
	"sysreel/internal/selection/filter"
	"sysreel/internal/source/capture"
	"sysreel/internal/source/perfevent"
)

const (
	// defaultEvent stands for cycles, which fallbackEvent replaces if need be. No
	// argument can hold a NUL.
	defaultEvent  = "\x00"
	fallbackEvent = "cpu-clock"
)

func (f *recordFlags) chooseEvents(r *sampler, stacks perfevent.Stacks) error {
	var catalog tracepointCatalog
	defer catalog.close()
	var scope *filter.Expr
	if uid := r.targets.UID; uid != nil {
		scope = filter.OfUser(*uid)
	}
	for _, id := range r.targets.Excluded {
		scope = filter.All(scope, filter.Without(id))
	}

	if len(f.lists) == 0 {
		f.lists = []eventList{{text: defaultEvent}}
	}
	for _, list := range f.lists {
		if list.text == defaultEvent && len(f.lists) > 1 {
			return fmt.Errorf("--filter %q belongs after the -e of its events", list.filters[0])
		} else if list.text == defaultEvent {
			fallback, _ := perfevent.Parse(fallbackEvent, stacks) // the name is known
			list.text, r.fallback = "cycles", &fallback
		}
		for _, text := range splitList(list.text) {
			events, err := sampledEvents(&catalog, strings.TrimSpace(text), stacks)
			if err != nil {
				return err
			}
			for _, e := range events {
				if err := addFilters(&e, list.filters); err != nil {
					return err
				}
				e.Keep = filter.All(scope, e.Keep)
				r.options.Events = append(r.options.Events, e)
			}
		}
	}
	return readTracingHeaders(&catalog, &r.about)
}

// sampledEvents returns those that one item of an -e stands for.
func sampledEvents(catalog *tracepointCatalog, text string, stacks perfevent.Stacks) ([]perfevent.Filtered, error) {
	spec, err := perfevent.Parse(text, stacks)
	switch {
	case strings.HasPrefix(text, "{"):
		return nil, errors.New("groups of events in {braces} are not supported: list the events without them")
	case err != nil:
		return nil, err
	case text == "":
		return nil, errors.New("-e has an empty name")
	case spec.Limited():
		return nil, fmt.Errorf("event %q: nr= is for trace", text)
	case spec.Tracepoint() && !strings.ContainsAny(spec.Event, ":*?["):
		if _, err := decode.Select([]string{spec.Event}); err == nil {
			return nil, fmt.Errorf("%q names syscalls, which trace shows; a tracepoint such as syscalls:sys_enter_openat samples one", text)
		}
	}
	specs, err := catalog.expand(text, stacks)
	events := make([]perfevent.Filtered, len(specs))
	for i, spec := range specs {
		if events[i] = (perfevent.Filtered{Spec: spec, Name: text}); spec.Tracepoint() {
			events[i].Name = spec.Event
		}
	}
	return events, err
}

// addFilters gives the tests of a tracepoint's own fields to the kernel's
// filter for those, and makes the rest e.Keep.
func addFilters(e *perfevent.Filtered, filters []string) (err error) {
	names := filter.Names{Cgroup: cgroupID}
	if e.Tracepoint() && len(filters) > 0 {
		layout, err := format.Parse(e.Format)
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
		expr, err := filter.Parse(text, names)
		if err != nil {
			return fmt.Errorf("--filter for %s: %w", e.Name, err)
		}
		all = filter.All(all, expr)
	}
	if own, e.Keep = all.Split(filter.OwnFields); own != nil {
		tracepoints := decode.New(decode.Options{Types: kernelTypesIfAny()}).Tracepoints(decode.TracepointOptions{})
		if e.Filter, err = tracepoints.Filter(e.Format, own.String()); err != nil {
			return fmt.Errorf("--filter for %s: %w", e.Name, err)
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

// kernelTypesIfAny is for what can do without them.
func kernelTypesIfAny() *btf.Spec {
	if k, err := capture.Inspect(); err == nil {
		return k.Types
	}
	return nil
}

// readTracingHeaders reads nothing unless some event has needed tracefs.
func readTracingHeaders(catalog *tracepointCatalog, about *perfdata.About) error {
	if catalog.fs == nil {
		return nil
	}
	for name, text := range map[string]*string{
		"events/header_page": &about.HeaderPage, "events/header_event": &about.HeaderEvent, "printk_formats": &about.PrintkFormats,
	} {
		var err error
		// Lockdown hides the formats, which only a few tracepoints point to.
		if *text, err = catalog.fs.Text(name); err != nil && text != &about.PrintkFormats {
			return err
		}
	}
	return nil
}
