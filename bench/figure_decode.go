package main

import (
	"fmt"
	"io"
	"runtime"
	"time"

	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output/jsonl"
	"sysreel/internal/output/outputtest"
	straceformat "sysreel/internal/output/strace"
	"sysreel/internal/output/text"
)

// decodeFigure measures how fast each format decodes and prints paired calls: an even
// mix of openat, read, write and close, with paths, buffers and descriptor names.
func (b *bench) decodeFigure() error {
	decoder := decode.New(decode.Options{StringLimit: 128})
	for _, format := range []struct {
		name string
		sink event.Sink
	}{
		{"text", text.New(io.Discard, decoder, text.Options{})},
		{"JSON", jsonl.New(io.Discard, decoder, jsonl.Options{})},
		{"strace", straceformat.New(io.Discard, decode.New(decode.Options{StringLimit: 32, Strace: true}), straceformat.Options{})},
	} {
		rate, allocations := b.printRate(format.sink)
		b.report.judge("Decoding and printing, "+format.name, "2 million calls a second, no allocation",
			fmt.Sprintf("%.2f million, %.3f allocations a call", rate/1e6, allocations),
			// The runtime allocates now and then by itself.
			atMost(2e6, rate).and(atMost(allocations, 0.0005)))
	}
	return nil
}

// printRate returns calls a second and allocations a call.
func (b *bench) printRate(sink event.Sink) (rate, allocations float64) {
	const warmUp = 1000
	n, load := b.scaled(500e3), outputtest.NewLoad(1)
	sink.Begin(&outputtest.Header)
	load.Play(sink, warmUp)

	rates := make([]float64, b.rounds)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range rates {
		start := time.Now()
		load.Play(sink, n)
		rates[i] = float64(n) / time.Since(start).Seconds()
	}
	runtime.ReadMemStats(&after)
	return median(rates), float64(after.Mallocs-before.Mallocs) / float64(n*b.rounds)
}
