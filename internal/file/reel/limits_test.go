package reel

import (
	"bytes"
	"strings"
	"testing"

	"sysreel/internal/event"
)

func TestAFilePastALimitIsRefused(t *testing.T) {
	enter := func(r *recorder, c *event.Call, n int) {
		for range n {
			r.prepare()
			r.enter(c, 0)
			r.at.Calls++
		}
	}
	for want, craft := range map[string]func(r *recorder){
		"262144 calls pending": func(r *recorder) { enter(r, &event.Call{}, maxPending+2) },
		"MiB of calls pending": func(r *recorder) {
			enter(r, &event.Call{Stack: event.Stack{Frames: []event.Frame{{Symbol: strings.Repeat("x", 1<<19)}}}}, 600)
		},
		"definitions": func(r *recorder) {
			r.prepare()
			for range maxDefinitions + 1 {
				r.define(kindFrame, nil)
			}
		},
		"name is longer": func(r *recorder) {
			enter(r, &event.Call{In: event.Snapshot{FDs: []event.FD{{Name: make([]byte, maxName+1)}}}}, 1)
		},
		"MiB of cgroups": func(r *recorder) {
			for id := range uint64(maxCgroupsSize >> 20) {
				r.prepare()
				r.cgroup(id, strings.Repeat("x", 1<<20))
			}
		},
		"CPU time": func(r *recorder) {
			for range maxRuntimes + 1 {
				r.prepare()
				r.runtime(&event.Tally{})
			}
		},
		"chunks that overlap": func(r *recorder) {
			head := r.packer.pack(nil, chunkEvents, nil)[:chunkHeaderSize]
			le.PutUint32(head[16:], 1<<20)
			le.PutUint32(head[28:], checksum(head[:28]))
			r.store(bytes.Repeat(head, 2<<20/chunkHeaderSize), position{})
		},
	} {
		t.Run(want, func(t *testing.T) {
			var file []byte
			r := newRecorder(Info{}, Machine{}, chunkSize, func(chunk []byte, _ position) { file = append(file, chunk...) })
			file, err := r.packer.appendStart(nil, &r.info, position{})
			if err != nil {
				t.Fatal(err)
			}
			craft(r)
			r.seal()
			reader, err := Open(bytes.NewReader(file))
			if err == nil {
				_, err = reader.Play(event.Ignore{})
			}
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
