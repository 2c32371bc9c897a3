package reel

import (
	"bytes"
	"encoding/json"
	"io"
	"testing"

	"sysreel/internal/analysis/digest"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output"
	"sysreel/internal/output/html"
	"sysreel/internal/output/jsonl"
	"sysreel/internal/output/perfetto"
	"sysreel/internal/output/strace"
	"sysreel/internal/output/text"
)

// playToAll fails if a file makes the reader break its contract, or makes a format
// panic, send a terminal an escape, or write what is not JSON.
func playToAll(t *testing.T, file []byte) {
	d := decode.New(decode.Options{StringLimit: 128, Env: true})
	samples := output.Samples{Tracepoints: d.Tracepoints(decode.TracepointOptions{})}
	var plain, objects bytes.Buffer
	lines := text.New(&plain, d, text.Options{Samples: samples})
	for _, sink := range []event.Sink{
		&transcript{t: t},
		digest.NewSummary(lines, d, digest.Options{Lines: true, Histograms: true, Errnos: true}),
		jsonl.New(&objects, d, jsonl.Options{Tracepoints: samples.Tracepoints}),
		strace.New(&plain, d, strace.Options{Samples: samples}),
		html.New(io.Discard, d, html.Options{}),
		perfetto.New(io.Discard, d, samples.Tracepoints),
	} {
		r, err := Open(bytes.NewReader(file))
		if err != nil {
			return
		}
		if _, err := r.Play(sink); err != nil {
			t.Fatal(err)
		}
	}
	if bytes.Contains(plain.Bytes(), []byte{0x1b}) {
		t.Errorf("an escape in %q", &plain)
	}
	for line := range bytes.Lines(objects.Bytes()) {
		if !json.Valid(line) {
			t.Errorf("not JSON: %q", line)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(record(f, 300, tour))
	f.Fuzz(playToAll)
}

// FuzzPayloads gets behind the checksums, as a file made with ill will does.
func FuzzPayloads(f *testing.F) {
	for _, limit := range []int{chunkSize, 600} {
		s, err := newScanner(bytes.NewReader(record(f, limit, tour)))
		var payloads [][]byte
		for err == nil {
			var c chunk
			c, err = s.next()
			payloads = append(payloads, bytes.Clone(c.payload))
		}
		f.Add(payloads[0], payloads[2], payloads[3])
		for _, word := range []string{"tick", "majf", "cycl", "pars"} {
			f.Add(bytes.ReplaceAll(payloads[0], []byte(word), []byte(`\u001b\"`)), payloads[2], payloads[3])
		}
		for _, word := range []string{"tick", "main", "/bin", "app."} {
			f.Add(payloads[0], bytes.ReplaceAll(payloads[2], []byte(word), []byte("\x1b\"\\\xff")), payloads[3])
		}
	}
	p := newPacker()
	f.Fuzz(func(t *testing.T, info, first, second []byte) {
		file := p.pack(le.AppendUint32([]byte(magic), Version), chunkInfo, info)
		playToAll(t, p.pack(p.pack(file, chunkEvents, first), chunkEvents, second))
	})
}
