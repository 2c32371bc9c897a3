package test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// allParsed checks that no traffic was left over.
func (t *trace) allParsed() *trace {
	t.Helper()
	return t.has(1, "type=end !unparsed")
}

func TestRequestsThroughEveryCall(t *testing.T) {
	for program, needs := range map[string][]need{"talks": nil, "talks-i386": {needAMD64, needAnyKernel}} {
		t.Run(program, func(t *testing.T) {
			s := begin(t, needs...)
			s.verify("--requests", program, "calls").allParsed().has(8, "type=request").has(0, "type=syscall").has(0, "type=exit")
			// A call that is shown has a plan of another kind.
			s.verify("--requests", "-e", "chdir,sendmmsg,recvfrom,socketcall", program, "datagrams").allParsed().has(4, "type=request").has(0, "close")
		})
	}
}

func TestRequestsAfterAnAttachInABody(t *testing.T) {
	s := begin(t, needAnyKernel)
	target := s.target("talks", "joined")
	sysreel := s.json("--requests", "-p", target.id()).attached()
	target.step().exits(0)
	trace := sysreel.finish().has(0, `operation="GET /decoy"`).has(1, "type=end unparsed.skipped.connections=2 unparsed.skipped.bytes=46")
	trace.has(10, `type=request status="204"`).has(10, "type=request").has(2, `operation="GET /later/0" mid_stream=true`).has(2, "mid_stream=true")
}

func TestRequestsAfterALoss(t *testing.T) {
	s := begin(t, needAnyKernel)
	target := s.target("talks", "many", "3000", "10")
	sysreel := s.json(tinyRings, "--requests", "-p", target.id()).attached()
	sysreel.suspendedDuring(func() { target.step().says("round0") })
	sysreel.shows("type=lost")
	target.step().says("round1")
	target.step().exits(0)
	trace := sysreel.exits(0).trace()
	trace.totals()
	trace.has(2, `operation="POST /roundB/1" outcome=answered`)
	for _, r := range trace.all("type=request") {
		m := regexp.MustCompile(`^POST /round./(\d+)$`).FindStringSubmatch(r.text("operation"))
		if m == nil {
			t.Fatalf("a body was taken for a request: %s", r.line)
		}
		if n, _ := strconv.Atoi(m[1]); r.text("status") != "" && r.text("status") != fmt.Sprint(200+n%4) {
			t.Errorf("it has another's response: %s", r.line)
		}
	}
}

// The rings hold a sixteenth of what the two ends move, and nobody reads them meanwhile.
func TestALongBodyIsNotCopied(t *testing.T) {
	s := begin(t, needNewest)
	target := s.target("talks", "download", "512")
	sysreel := s.json("-m", "2M", "--requests", "-e", "chdir", "-p", target.id()).attached()
	target.step()
	sysreel.shows(marked("begun")).suspendedDuring(func() { target.step().says("done") })
	target.step().exits(0)
	sysreel.finish().allParsed().has(1, `operation="GET /long" received_bytes=16777261`).has(2, `operation="GET /next" status="204"`)
}

func TestRequestsAreFilteredAndReplayed(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.command("sysreel", "trace", "record", "--requests", "-k", "-o", "r.reel", "talks", "slow").exits(0)
	s.command("sysreel", "trace", "record", "-o", "plain.reel", "true").exits(0)
	s.text("-i", "plain.reel", "--requests").exits(125).logs("has no requests: trace record needs --requests")
	for _, source := range [][]string{{"-k", "talks", "slow"}, {"-i", "r.reel"}} {
		run := func(flags ...string) *trace { return s.json(append(flags, source...)...).exits(0).trace() }
		failed := run("--requests", "--failure").whole().has(4, "type=request failed=true").has(4, "type=request")
		if o := failed.one(`role=client status="500"`); o.number("stack.0.address") == 0 || o.number("duration_ns") < 300e6 {
			t.Errorf("want a stack and 300 ms: %s", o.line)
		}
		run("--requests", "--duration", "299").has(2, `operation="GET /users/18"`)
		run("--requests", "--duration", "60000").has(0, "type=request")
		run("--digest=requests").has(4, "type=requests").has(2, `type=requests operation="GET /users/?" count=2 errors=1 timed=2`).
			has(2, `type=requests role=server peer="127.0.0.1"`).has(1, "type=digest filtered=false lossy=false")
	}
	text := s.text("-i", "r.reel", "--call-graph=none").exits(0).stderr()
	s.matches(text, `^ +\d+\.\d+ \( *\d+\.\d+ ms\): talks/\d+ http  → 127\.0\.0\.1:\d+ +GET /users/18 += 500$`, `http  ← .* GET /\\x1b\[2J += no answer`)
	s.matches(s.text("-i", "r.reel", "--digest=requests").exits(0).stderr(), `^Requests: 6$`, `^ +2 +1 .* http  → 127\.0\.0\.1:\d+ +GET /users/\?$`)
}

func TestRequestsInPerfetto(t *testing.T) {
	s := begin(t, needHost)
	s.text("--requests", "--format=perfetto", "-o", "out", "talks", "slow").exits(0)
	got := s.perfettoQueries(s.path("out"),
		`select extract_arg(arg_set_id, 'debug.role') || ' ' || extract_arg(arg_set_id, 'debug.status')
			from slice where category = 'request' and name = 'GET /users/18' and dur >= 300e6 order by ts`)
	if want := []string{"client 500", "server 500"}; !slices.Equal(got[0], want) {
		t.Errorf("slices %q, want %q", got[0], want)
	}
}

func TestRequestDetailsAreKeptOnlyIfAskedFor(t *testing.T) {
	s := begin(t, needAnyKernel)
	for flag, want := range map[string]bool{"--requests": false, "--request-details": true} {
		s.command("sysreel", "trace", "record", flag, "-o", "r.reel", "talks", "slow").exits(0)
		text := s.text("-i", "r.reel", "--syscalls").exits(0).stderr()
		if strings.Contains(text, "> Cookie: secret") != want || strings.Contains(text, "oops") != want {
			t.Errorf("with %s:\n%s", flag, text)
		}
	}
}

func TestRequestsBesideOtherDigests(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.json("--digest=files,requests", "talks", "calls").exits(0).trace().has(8, "type=requests count=1").has(1, "type=file path="+s.path("body"))
}

func TestPageHasRequests(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.text("--requests", "--format=html", "-o", "page.html", "talks", "calls").exits(0)
	s.pageData().has(1, `requests.7.calls=1 !requests.8 slowRequests.7.process=0 processes.0.exit="0"`)
}

func TestAReturnUsesTheArgumentsOfItsEntry(t *testing.T) {
	s := beginHits(t)
	const fill = "type=event name=probe_hits:fill__return "
	s.json("--probe", "fill%return room all=buffer:bytes[$retval] some=arg1:bytes[+0($arg3)] two=buffer:bytes[2] given=buffer:bytes[room]", "./hits", "fills").
		finish().inOrder(
		fill+`args={"room":2,"all":"","some":"","two":"..","given":".."}`,
		fill+`args={"room":8,"all":"hello","some":"hell","two":"he","given":"hello..."}`)
}
