// Collector is a minimal OpenTelemetry Collector for the tests of --otlp. It has the standard
// OTLP receiver, and an exporter named "print" that writes each batch to stdout as a line of
// OTLP's JSON. It is a module of its own, so that sysreel's go.mod stays small.
//
//	collector --config 'yaml:...'
package main

import (
	"context"
	"fmt"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/yamlprovider"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry"
)

func main() {
	settings := otelcol.CollectorSettings{BuildInfo: component.NewDefaultBuildInfo(), Factories: factories}
	settings.ConfigProviderSettings.ResolverSettings = confmap.ResolverSettings{
		ProviderFactories: []confmap.ProviderFactory{yamlprovider.NewFactory()}, DefaultScheme: "yaml",
	}
	if otelcol.NewCommand(settings).Execute() != nil {
		os.Exit(1)
	}
}

func factories() (f otelcol.Factories, err error) {
	noConfig := func() component.Config { return &struct{}{} }
	const stable = component.StabilityLevelStable
	f.Telemetry = telemetry.NewFactory(noConfig)
	if f.Receivers, err = otelcol.MakeFactoryMap(otlpreceiver.NewFactory()); err != nil {
		return f, err
	}
	f.Exporters, err = otelcol.MakeFactoryMap(exporter.NewFactory(component.MustNewType("print"), noConfig,
		exporter.WithLogs(func(context.Context, exporter.Settings, component.Config) (exporter.Logs, error) {
			return printer{}, nil
		}, stable),
		exporter.WithMetrics(func(context.Context, exporter.Settings, component.Config) (exporter.Metrics, error) {
			return printer{}, nil
		}, stable),
		exporter.WithTraces(func(context.Context, exporter.Settings, component.Config) (exporter.Traces, error) {
			return printer{}, nil
		}, stable),
	))
	return f, err
}

type printer struct {
	component.StartFunc
	component.ShutdownFunc
}

func (printer) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (printer) ConsumeLogs(_ context.Context, logs plog.Logs) error {
	return printLine(new(plog.JSONMarshaler).MarshalLogs(logs))
}

func (printer) ConsumeMetrics(_ context.Context, metrics pmetric.Metrics) error {
	return printLine(new(pmetric.JSONMarshaler).MarshalMetrics(metrics))
}

func (printer) ConsumeTraces(_ context.Context, traces ptrace.Traces) error {
	return printLine(new(ptrace.JSONMarshaler).MarshalTraces(traces))
}

func printLine(line []byte, err error) error {
	if err == nil {
		_, err = fmt.Printf("%s\n", line)
	}
	return err
}
