package engine

import (
	"cmp"
	"errors"

	"sysreel/internal/event"
	"sysreel/internal/output/jsonl"
	"sysreel/internal/output/otlp"
)

// ErrExportIsTheOutput is the error of an export beside a file or a format.
var ErrExportIsTheOutput = errors.New("it takes the place of the output")

// chooseExport returns the stage that takes the place of the format. An export leaves the
// machine, so it has no buffers and no environments unless c asks for them.
func chooseExport(c *Config) (format, error) {
	switch o := &c.Output; {
	case o.Path != "" || o.Format != "" && o.Format != formats[0].name:
		return format{}, &FieldError{Field: "OTLP", Err: ErrExportIsTheOutput}
	case c.Digests.Kinds != 0:
		return format{}, invalid("OTLP", nil, "OpenTelemetry has no place for a digest; a summary is sent as metrics")
	}
	c.StringLimit, c.Env = cmp.Or(c.StringLimit, new(0)), cmp.Or(c.Env, new(false))
	options := otlp.Options{Settings: c.Output.OTLP, Contents: *c.StringLimit > 0 || c.Output.Details}
	return format{sink: func(v *view, from *feed) event.Sink {
		options.JSON, options.Warn = jsonl.Options{ShowCPU: v.output.ShowCPU, Tracepoints: v.samples(from).Tracepoints}, v.reporter.Warn
		return otlp.New(from.decoder, options)
	}}, nil
}
