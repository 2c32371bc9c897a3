package jsonl

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	"sysreel/internal/abi"
	"sysreel/internal/analysis/digest"
	"sysreel/internal/decode"
	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

const docs = "../../../docs/"

func TestMain(m *testing.M) {
	outputtest.Seed()
	m.Run()
}

func newSink(w io.Writer) event.Sink {
	return New(w, decode.New(decode.Options{StringLimit: 128}), Options{})
}

// validator returns a function that checks a line against the published schema.
// It is stricter than that: keys must be unique, and known to the schema.
func validator(t *testing.T) func(line string) error {
	text, err := os.ReadFile(docs + "json.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	root := doc.(map[string]any)
	root["unevaluatedProperties"] = false
	for _, name := range []string{"descriptor", "frame", "row"} {
		root["$defs"].(map[string]any)[name].(map[string]any)["additionalProperties"] = false
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema", doc); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("schema")
	if err != nil {
		t.Fatal(err)
	}
	return func(line string) error {
		v, err := jsonschema.UnmarshalJSON(strings.NewReader(line))
		if err != nil {
			return err
		}
		if err := uniqueKeys(json.NewDecoder(strings.NewReader(line))); err != nil {
			return err
		}
		return schema.Validate(v)
	}
}

// uniqueKeys reads one value.
func uniqueKeys(d *json.Decoder) error {
	opening, err := d.Token()
	if _, nested := opening.(json.Delim); !nested {
		return err
	}
	seen := map[json.Token]bool{}
	for d.More() {
		if opening == json.Delim('{') {
			key, _ := d.Token()
			if seen[key] {
				return fmt.Errorf("key %q twice", key)
			}
			seen[key] = true
		}
		if err := uniqueKeys(d); err != nil {
			return err
		}
	}
	_, err = d.Token()
	return err
}

func validateLines(t *testing.T, lines string) {
	t.Helper()
	validate := validator(t)
	for line := range strings.Lines(lines) {
		if err := validate(line); err != nil {
			t.Errorf("%s%v", line, err)
		}
	}
}

func TestTour(t *testing.T) {
	out := outputtest.Render(newSink, outputtest.TourTotals, outputtest.Tour)
	outputtest.Golden(t, "tour.jsonl", out)
	validateLines(t, out)
	for _, kind := range []string{"syscall", "unfinished", "io_uring", "signal", "exit", "lost", "note", "end"} {
		if !strings.Contains("\n"+out, "\n"+`{"type":"`+kind+`"`) {
			t.Errorf("no object of type %s", kind)
		}
	}
}

func TestSamples(t *testing.T) {
	withCPU := func(w io.Writer) event.Sink { return New(w, decode.New(decode.Options{}), Options{ShowCPU: true}) }
	out := outputtest.Render(withCPU, event.Totals{}, outputtest.SampleTour)
	outputtest.Golden(t, "samples.jsonl", out)
	validateLines(t, out)
}

func TestSummariesFitTheSchema(t *testing.T) {
	for by := range event.GroupingNames {
		o := digest.Options{Grouping: event.Grouping(by), Errnos: true, Histograms: true, Runtimes: true, MaxRows: 12}
		o.Kernel = func(add func(*event.Tally)) error {
			add(&event.Tally{Cgroup: 7, Count: 1})
			return nil
		}
		o.CgroupPath = func(uint32, uint64) string { return "/a\xff" }
		summed := func(w io.Writer) event.Sink { return digest.NewSummary(newSink(w), decode.New(decode.Options{}), o) }
		validateLines(t, outputtest.Render(summed, event.Totals{}, func(s event.Sink) {
			outputtest.Tour(s)
			outputtest.SampleTour(s)
		}))
	}
}

func TestValues(t *testing.T) {
	var lines string
	outputtest.GoldenValues(t, func(emit outputtest.Value) []byte {
		var w writer
		emit(&w)
		lines += fmt.Sprintf(`{"type":"unfinished","time_ns":1,"pid":1,"tid":1,"comm":"","name":"x","args":{"x":%s}%s}`+"\n", w.b, w.fds.appendTo(nil))
		return w.fds.appendTo(w.b)
	})
	validateLines(t, lines)
}

func TestDocumentedExamples(t *testing.T) {
	page, err := os.ReadFile(docs + "json.md")
	if err != nil {
		t.Fatal(err)
	}
	var examples string
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, "{") {
			examples += line
		}
	}
	if examples == "" {
		t.Fatal("no examples")
	}
	validateLines(t, examples)
}

func TestSchemaRefuses(t *testing.T) {
	validate := validator(t)
	const call = `{"type":"syscall","time_ns":1,"duration_ns":1,"pid":1,"tid":1,"comm":"","name":"x","args":{}`
	for _, line := range []string{
		`{"type":"end","events":1,"lost":0}`,
		`{"type":"lost","count":1,"time_ns":1,"colour":1}`,
		`{"type":"lost","count":1,"count":1,"time_ns":1}`,
		call + `,"ret":null}`,
		call + `,"ret":0,"errno":"EIO"}`,
		call + `,"ret":0,"fds":{"3":"/etc/hosts"}}`,
	} {
		if validate(line) == nil {
			t.Errorf("%s passes", line)
		}
	}
}

// Every argument is the same small number or address, so that descriptors repeat
// and pointers find memory.
func TestEverySyscallIsValid(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	validateLines(t, outputtest.Render(newSink, event.Totals{}, func(s event.Sink) {
		for _, id := range []abi.ID{abi.AMD64, abi.I386} {
			for nr := range id.Syscalls() {
				for _, arg := range []uint64{1, 4096} {
					memory := event.Snapshot{
						Regions: []event.Region{{Addr: arg, Data: make([]byte, 512)}},
						FDs:     []event.FD{{Number: int32(arg), Name: []byte("/x")}},
					}
					_, _ = random.Read(memory.Regions[0].Data)
					c := &event.Call{ABI: id, Nr: int32(nr), Args: [6]uint64{arg, arg, arg, arg, arg, arg}, In: memory, Out: memory}
					s.Enter(c)
					outputtest.Finish(s, c, 1, int64(arg))
				}
			}
		}
	}))
}

func TestTextRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		src, cut := outputtest.Hostile().Draw(t, "src"), rapid.Bool().Draw(t, "cut")
		if rapid.Bool().Draw(t, "valid") {
			src = []byte(strings.ToValidUTF8(string(src), ""))
		}
		out := appendText(nil, src, cut)
		unsafe := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) }
		if !utf8.Valid(out) || strings.ContainsFunc(string(out), unsafe) {
			t.Fatalf("%q is not safe to show", out)
		}
		var got struct {
			Text   string
			Base64 []byte
			Cut    bool
		}
		var into any = &got
		if utf8.Valid(src) && !cut {
			into = &got.Text
		}
		if err := json.Unmarshal(out, into); err != nil || got.Text+string(got.Base64) != string(src) || got.Cut != cut {
			t.Fatalf("%s reads back as %+v, %v", out, got, err)
		}
	})
}

func TestAllocations(t *testing.T) { outputtest.CheckAllocations(t, newSink) }

func BenchmarkCall(b *testing.B) { outputtest.Benchmark(b, newSink) }
