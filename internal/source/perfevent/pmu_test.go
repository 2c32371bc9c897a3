package perfevent

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestPMUTerms(t *testing.T) {
	files := fstest.MapFS{}
	for path, text := range map[string]string{
		"cpu/type": "4", "cpu/format/event": "config:0-7,32-35", "cpu/format/umask": "config:8-15", "cpu/format/inv": "config:23",
		"cpu/format/ldlat": "config1:0-15", "cpu/format/wide": "config3:0-63", "cpu/events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
		"tracer/type": "9", "tracer/nr_addr_filters": "2",
	} {
		files[path] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	defer func(real string) { pmuRoot = real }(pmuRoot)
	pmuRoot = t.TempDir()
	if err := os.CopyFS(pmuRoot, files); err != nil {
		t.Fatal(err)
	}

	for text, want := range map[string][3]uint64{
		"cpu/event=0x1c2,umask=3,inv,period=9/u": {1<<32 | 1<<23 | 0x3c2, 0, 9},
		"cpu/mem-loads,ldlat=30,freq=5/pp":       {0x1cd, 30, 5},
		"cpu/config=0xffff,umask=1/":             {0x1ff, 0, defaultFrequency},
	} {
		s, err := Parse(text, Stacks{})
		if a := s.attr(); err != nil || s.Tracepoint() || a.Type != 4 || a.Config != want[0] || a.Ext1 != want[1] || a.Sample != min(want[2], MaxFrequency()) {
			t.Errorf("%s: got %+v, %v", text, a, err)
		}
	}
	for text, want := range map[string]string{
		"cpu/event=0x1000/": "at most 12 bits",
		"cpu/event=x/":      "want a number",
		"cpu/wide=1/":       "config3",
		"cpu/evnt=1/":       "mem-loads, event, inv",
		"intel_pt//u":       "has no intel_pt",
		"arm_spe_0/ts=1/":   "has no arm_spe_0",
		"cs_etm":            "AUX",
		"tracer//":          "AUX",
	} {
		if _, err := Parse(text, Stacks{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
