package test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"sysreel/test/internal/build"
	"sysreel/test/internal/cache"
)

// collectorBinary builds the module in test/collector, unless the cache has it.
func collectorBinary() (string, error) {
	sum := sha256.Sum256([]byte(read("collector/go.mod") + read("collector/main.go")))
	dir, err := cache.Dir(fmt.Sprintf("collector-%.8x", sum), func(dir string) error {
		cmd := exec.Command("go", "build", "-C", "collector", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(dir, "collector"))
		// Its speed does not matter, and it builds faster so. The standard library is cached as it is.
		for _, packages := range []string{"go.opentelemetry.io/...", "google.golang.org/grpc/...", "gonum.org/...", "github.com/..."} {
			cmd.Args = append(cmd.Args, "-gcflags="+packages+"=-N -l -dwarf=false")
		}
		_, err := build.Output(cmd)
		return err
	})
	return filepath.Join(dir, "collector"), err
}

// A collector is a real OpenTelemetry Collector that can be stopped and started at one address.
type collector struct {
	*scene
	address string
	runs    []*process
}

var collectors atomic.Uint32

// collector picks an address and starts nothing. No other test uses its host, so the port stays free.
func (s *scene) collector() *collector {
	s.Helper()
	l, err := net.Listen("tcp", fmt.Sprintf("127.0.21.%d:0", 1+collectors.Add(1)%250))
	s.must(err)
	s.must(l.Close())
	return &collector{scene: s, address: l.Addr().String()}
}

func (c *collector) url() string { return "http://" + c.address }

func (c *collector) start() *collector {
	c.Helper()
	binary, err := collectorBinary()
	c.must(err)
	const pipeline = "{receivers: [otlp], exporters: [print]}"
	p := c.command(binary, "--config", fmt.Sprintf("yaml:{receivers: {otlp: {protocols: {http: {endpoint: %q}}}}, exporters: {print: {}}, "+
		"service: {pipelines: {logs: %[2]s, metrics: %[2]s, traces: %[2]s}}}", c.address, pipeline)).start()
	p.until("the Collector to listen", func() bool {
		conn, err := net.Dial("tcp", c.address)
		return err == nil && conn.Close() == nil
	})
	c.runs = append(c.runs, p)
	return c
}

func (c *collector) stop() { c.runs[len(c.runs)-1].signal(syscall.SIGTERM).exits(0) }

// printed returns all that the Collector has got, in OTLP's JSON.
func (c *collector) printed() (text string) {
	for _, p := range c.runs {
		text += p.stdout()
	}
	return text
}

// items returns the objects in one kind of list, such as "logRecords". Their attributes are a map,
// with underscores in the place of the keys' dots.
func (c *collector) items(list string) *trace {
	c.Helper()
	var found strings.Builder
	var walk func(v any, metric string)
	walk = func(v any, metric string) {
		switch v := v.(type) {
		case []any:
			for _, element := range v {
				walk(element, metric)
			}
		case map[string]any:
			if name, named := v["name"].(string); named {
				metric = name
			}
			items, _ := v[list].([]any)
			for _, item := range items {
				found.WriteString(flatten(item.(map[string]any), metric) + "\n")
			}
			for _, element := range v {
				walk(element, metric)
			}
		}
	}
	for _, line := range lines(c.printed()) {
		v, _, err := decodeValue(line)
		c.must(err)
		walk(v, "")
	}
	return c.parse(found.String())
}

func flatten(item map[string]any, metric string) string {
	attributes, _ := item["attributes"].([]any)
	for _, a := range attributes {
		pair := a.(map[string]any)
		for _, value := range pair["value"].(map[string]any) {
			item[strings.ReplaceAll(pair["key"].(string), ".", "_")] = value
		}
	}
	item["type"], item["metric"] = "item", metric
	text, _ := json.Marshal(item) // It was decoded from JSON.
	return string(text)
}

// bodies returns the bodies of the log records, which are objects of the JSON format.
func (c *collector) bodies() *trace {
	c.Helper()
	var text string
	for _, record := range c.items("logRecords").objects {
		body, _ := record.get("body.stringValue")
		text += fmt.Sprintln(body)
	}
	return c.parse(text)
}

const exportLosses = "metric=sysreel.lost sysreel_loss_stage=export sysreel_loss_kind=event"

func TestExportOfEventsKeepsSecrets(t *testing.T) {
	s := begin(t, needHost)
	const script = `echo "$WORD" >out; cd missing; exec sh -c 'exit 3'`
	const word = "hunter2"
	s.text("record", "-o", "x", "--env", "--string-limit", "256", "sh", "-c", script).withEnv("WORD=" + word).exits(3)
	for _, source := range [][]string{{"sh", "-c", script}, {"-i", "x"}} {
		for _, asked := range [][]string{nil, {"--env"}, {"--string-limit=32"}} {
			c := s.collector().start()
			args := append(append([]string{"--strict", "--otlp", c.url()}, asked...), source...)
			p := s.text(args...).withEnv("WORD="+word, "OTEL_EXPORTER_OTLP_COMPRESSION=gzip", "OTEL_SERVICE_NAME=shop").exits(map[string]int{"sh": 3}[source[0]])
			c.stop()
			c.bodies().inOrder("openat args.filename=out", "chdir errno=ENOENT args.filename="+s.path("missing"), `execve args.argv.2="exit 3" ret=0`, "type=exit code=3")
			c.items("logRecords").has(1, "eventName=sysreel.syscall sysreel_syscall_name=chdir error_type=ENOENT thread_name=sh")
			if text := c.printed(); strings.Contains(text, word) != (asked != nil) || !strings.Contains(text, `"stringValue":"shop"`) || strings.Contains(p.stderr(), "sysreel:") {
				t.Errorf("%q: the secret was sent: %t; stderr: %s", args, strings.Contains(text, word), p.stderr())
			}
		}
	}
}

func TestExportOfASummary(t *testing.T) {
	s := begin(t, needHost)
	c, shell := s.collector().start(), s.target("sh", "-c", pacer)
	p := s.text("--strict", "-s", "--histogram", "--errno-summary", "--interval=50ms", "--otlp", c.url(), "-p", shell.id()).attached()
	const calls = "metric=sysreel.syscall.calls sysreel_syscall_name=chdir"
	for i, dir := range []string{"one", "two"} {
		shell.enters(dir)
		p.until("the period's counts", func() bool { return len(c.items("dataPoints").all(calls)) > i })
	}
	p.signal(syscall.SIGINT).exits(0)
	c.items("dataPoints").has(2, calls+` asInt="1"`).
		has(2, `metric=sysreel.syscall.errors sysreel_syscall_name=chdir error_type=ENOENT asInt="1"`).
		has(2, `metric=sysreel.syscall.duration sysreel_syscall_name=chdir count="1" bucketCounts~"1"`)
	c.items("logRecords").has(0, "type=item")
}

func TestExportOutlastsARestartOfTheCollector(t *testing.T) {
	s := begin(t, needHost)
	c, shell := s.collector().start(), s.target("sh", "-c", pacer)
	p := s.text("--strict", "-e", "chdir", "--otlp", c.url(), "-p", shell.id()).withEnv("OTEL_EXPORTER_OTLP_TIMEOUT=60000").attached()
	shell.enters("before")
	p.until("the first call", func() bool { return len(c.bodies().objects) == 1 })
	c.stop()
	shell.enters("during")
	p.logs(`^sysreel: cannot send logs to http://127\S+, and will try again: `)
	c.start()
	p.logs(`^sysreel: sending logs to \S+ again`)
	shell.enters("after")
	p.signal(syscall.SIGINT).exits(0)
	c.bodies().has(3, "chdir").inOrder("args.filename="+s.path("before"), "args.filename="+s.path("during"), "args.filename="+s.path("after"))
	points := c.items("dataPoints")
	points.has(len(points.all(exportLosses)), exportLosses+` asInt="0"`)
}

func TestWhatCannotBeExportedIsLost(t *testing.T) {
	s := begin(t, needAnyKernel)
	url := s.collector().url()
	export := func(args ...string) *process {
		args = append(append([]string{"--otlp", url, "-e", "chdir", "-qq"}, args...), "sh", "-c", "cd /; cd /; cd /")
		return s.text(args...).withEnv("OTEL_EXPORTER_OTLP_TIMEOUT=200")
	}
	s.matches(export().exits(0).stderr(), `lost 3 of 3 events: the OTLP receiver did not take them`)
	export("--strict").exits(125)
	s.matches(export("--strict", "-c").exits(125).stderr(), `^sysreel: 2 points of metrics could not be delivered`)
}

func TestNothingIsExportedWithoutTheFlag(t *testing.T) {
	s := begin(t, needAnyKernel)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(net.Conn, http.ConnState) { t.Error("a connection was made") }
	server.Start()
	defer server.Close()
	s.json("true").withEnv("OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL).finish()
	for args, hint := range map[string]string{
		"--otlp localhost:4318 true":                    `such as http://localhost:4318`,
		"--otlp " + server.URL + " -o file true":        `takes the place of the output`,
		"--otlp " + server.URL + " --format=json true":  `takes the place of the output`,
		"--otlp " + server.URL + " --digest=files true": `no place for a digest`,
		"record --otlp " + server.URL + " true":         `is for showing a trace`,
	} {
		s.text(strings.Fields(args)...).refuses(hint)
	}
}

func TestExportOfRequests(t *testing.T) {
	s := begin(t, needHost)
	c := s.collector().start()
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	s.text("--strict", "--requests", "-qq", "--otlp", c.url(), "curl", "-s", server.URL+"/users/42?token=hunter2").exits(0)
	c.items("spans").has(1, "type=item").
		has(1, `name="GET /users/?" kind=3 status.code=2 http_request_method=GET url_path="/users/42" http_response_status_code="404" server_address="127.0.0.1"`)
	if strings.Contains(c.printed(), "hunter2") {
		t.Error("the query was sent")
	}
}
