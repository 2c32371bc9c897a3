package protocol_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/http2/hpack"

	"sysreel/internal/decode/protocol"
	"sysreel/internal/decode/protocol/dns"
	"sysreel/internal/decode/protocol/http1"
	"sysreel/internal/decode/protocol/http2"
	"sysreel/internal/decode/protocol/postgres"
	"sysreel/internal/decode/protocol/redis"
	"sysreel/internal/event"
)

// journal is a Log that notes each request that is shown.
type journal struct {
	open  map[*protocol.Exchange]bool
	lines []string
}

func (j *journal) Begin() *protocol.Exchange {
	x := &protocol.Exchange{Detailed: len(j.open)%2 == 1}
	j.open[x] = true
	return x
}

func (j *journal) Finish(x *protocol.Exchange) {
	if !j.open[x] || len(x.Operation) > protocol.MaxOperation {
		panic(fmt.Sprintf("%q ends twice, or is too long", x.Operation))
	}
	if delete(j.open, x); x.Operation != "" {
		j.lines = append(j.lines, x.Operation+" = "+x.Result()+map[bool]string{true: "!"}[x.Error])
	}
}

// play feeds a conversation in pieces of at most a size. Each turn starts with > for the client or < for the server.
func play(p *protocol.Protocol, turns []string, size int) []string {
	j := &journal{open: map[*protocol.Exchange]bool{}}
	parser := p.New(j, true)
	for _, turn := range turns {
		if turn == "" {
			continue
		}
		from := map[bool]protocol.Side{true: protocol.Server}[turn[0] == '<']
		for piece := range slices.Chunk([]byte(turn[1:]), size) {
			in := protocol.Input{Data: piece}
			if turn[0] == '?' {
				in = protocol.Input{Gap: uint64(len(piece))}
			}
			if err := parser.Feed(from, &in); err != nil {
				return append(j.lines, err.Error())
			}
		}
	}
	parser.Close()
	return j.lines
}

func pg(kind, body string) string {
	return kind + string(binary.BigEndian.AppendUint32(nil, uint32(4+len(body)))) + body
}

func frame(kind, flags, stream byte, body string) string {
	return string([]byte{0, byte(len(body) >> 8), byte(len(body)), kind, flags, 0, 0, 0, stream}) + body
}

func headers(pairs ...string) string {
	var b bytes.Buffer
	for pair := range slices.Chunk(pairs, 2) {
		_ = hpack.NewEncoder(&b).WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1]})
	}
	return b.String()
}

const (
	decoy    = "GET /decoy HTTP/1.1\r\n\r\n"
	preface  = ">PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
	question = "\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x04test\x00\x00\x01\x00\x01"
)

var (
	login = []string{">" + pg("", "\x00\x03\x00\x00user\x00me\x00\x00"), "<" + pg("R", "\x00\x00\x00\x00") + pg("Z", "I")}
	run   = pg("B", "\x00s\x00\x00\x00\x00\x00\x00\x00") + pg("E", "\x00\x00\x00\x00\x00")
)

var conversations = []struct {
	protocol    *protocol.Protocol
	turns, want []string
}{
	{&http1.Protocol, []string{
		">HEAD /a HTTP/1.1\r\n\r\nPOST /b HTTP/1.1\r\nContent-Length: 23\r\n\r\n" + decoy + "GET /c HTTP/1.0\r\n\r\n",
		"<HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n",
		"<HTTP/1.1 404 No\r\nTransfer-Encoding: gzip, Chunked\r\n\r\n17;x\r\n" + decoy + "\r\n0\r\nA: b\r\n\r\nHTTP/1.0 200 OK\r\n\r\n" + decoy,
	}, []string{"HEAD /a = 200", "POST /b = 404!", "GET /c = 200"}},
	{&http1.Protocol, []string{">PUT /a HTTP/1.1\r\nContent-Length: 4\r\n\r\n", "?body", "<HTTP/1.1 204\r\n\r\n", "?GET"},
		[]string{"PUT /a = 204", protocol.ErrGap.Error()}},
	{&http1.Protocol, []string{">GET /ws HTTP/1.1\r\n\r\n", "<HTTP/1.1 101 Up\r\n\r\n", ">" + decoy}, []string{"GET /ws = 101", protocol.ErrOpaque.Error()}},
	{&http2.Protocol, []string{
		preface + frame(1, 5, 1, headers(":method", "GET", ":path", "/a")) +
			frame(1, 0, 3, headers(":method", "POST", ":path", "/pkg.S/M")) + frame(9, 4, 3, headers("content-type", "application/grpc")) +
			frame(1, 5, 5, headers(":method", "GET", ":path", "/c")) + frame(3, 0, 5, "\x00\x00\x00\x08"),
		"<" + frame(1, 4, 3, headers(":status", "200")) + frame(1, 5, 3, headers("grpc-status", "5")) +
			frame(1, 4, 1, headers(":status", "200")) + frame(0, 1, 1, decoy),
	}, []string{"GET /c = reset CANCEL!", "/pkg.S/M = NOT_FOUND!", "GET /a = 200"}},
	{&postgres.Protocol, append(slices.Clip(login),
		">"+pg("Q", "BEGIN\x00"), "<"+pg("C", "BEGIN\x00")+pg("Z", "T"),
		">"+pg("P", "s\x00SELECT $1\x00\x00\x00")+pg("S", ""), "<"+pg("1", "")+pg("Z", "T"),
		">"+run+run+run+pg("S", ""), "<"+pg("2", "")+pg("D", decoy)+pg("C", "SELECT 1\x00")+pg("2", "")+pg("E", "VERROR\x00C22012\x00\x00")+pg("Z", "E"),
	), []string{"BEGIN = BEGIN", "PREPARE SELECT $1 = prepared", "SELECT $1 = 1 row", "SELECT $1 = ERROR 22012!", "SELECT $1 = skipped!"}},
	{&postgres.Protocol, []string{login[0], "<" + pg("E", "VFATAL\x00C28P01\x00\x00")}, []string{"LOGIN me = FATAL 28P01!"}},
	{&redis.Protocol, []string{
		">*3\r\n$3\r\nset\r\n$1\r\nk\r\n$14\r\n*1\r\n$4\r\nPING\r\n\r\n*2\r\n$4\r\nAUTH\r\n$6\r\nsecret\r\nGET k\r\n*2\r\n$7\r\nHGETALL\r\n$1\r\nh\r\n",
		"<+OK\r\n-WRONGPASS no\r\n>2\r\n+invalidate\r\n_\r\n$-1\r\n%1\r\n$1\r\na\r\n*2\r\n:1\r\n:2\r\n",
	}, []string{"SET k = OK", "AUTH = WRONGPASS!", "GET k = nil", "HGETALL h = 1 pair"}},
	{&redis.Protocol, []string{
		">*2\r\n$9\r\nSUBSCRIBE\r\n$1\r\nc\r\n", "<*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n*3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$1\r\nx\r\n",
	}, []string{"SUBSCRIBE = OK"}},
	{&dns.Stream, []string{">\x00\x18\x00\x07\x01\x00" + question + "\x00\x18\x00\x07\x01\x00" + question, "<\x00\x18\x00\x07\x81\x03" + question},
		[]string{"A a.test = no answer", "A a.test = NXDOMAIN!"}},
}

func TestConversationsInPiecesOfAnySize(t *testing.T) {
	for _, c := range conversations {
		if c.protocol.Detect([]byte(c.turns[0][1:]), true) != protocol.Yes {
			t.Errorf("%q is not taken for %s", c.turns[0], c.protocol.Name)
		}
		for _, size := range []int{1, 2, 3, 7, 1000} {
			if diff := cmp.Diff(c.want, play(c.protocol, c.turns, size)); diff != "" {
				t.Errorf("%s in pieces of %d (-want +got):\n%s", c.protocol.Name, size, diff)
			}
		}
	}
}

// fuzz checks that a parser survives any bytes, and that how those are split makes no difference.
func fuzz(f *testing.F, p *protocol.Protocol) {
	const between = "\xff\xfe"
	for _, c := range conversations {
		if c.protocol == p {
			f.Add(strings.Join(c.turns, between))
		}
	}
	f.Fuzz(func(t *testing.T, script string) {
		if script != "" {
			p.Detect([]byte(script[len(script)/2:]), false)
			p.Detect([]byte(script), true)
		}
		turns := strings.Split(script, between)
		if diff := cmp.Diff(play(p, turns, 1<<20), play(p, turns, 3)); diff != "" {
			t.Errorf("-whole +split:\n%s", diff)
		}
	})
}

func FuzzHTTP1(f *testing.F)    { fuzz(f, &http1.Protocol) }
func FuzzHTTP2(f *testing.F)    { fuzz(f, &http2.Protocol) }
func FuzzPostgres(f *testing.F) { fuzz(f, &postgres.Protocol) }
func FuzzRedis(f *testing.F)    { fuzz(f, &redis.Protocol) }
func FuzzDNS(f *testing.F)      { fuzz(f, &dns.Stream) }

var patterns = [][3]string{
	{"http", "GET /v2/users/17/files/9f86d081884c7d65?token=1", "GET /v2/users/?/files/?"},
	{"http", "GET http://bob:p@ss@example.org/a@b", "GET http://example.org/a@b"},
	{"http2", "PUT /orders/123e4567-e89b-12d3-a456-426614174000", "PUT /orders/?"},
	{"redis", "GET session:4711", "GET session:?"},
	{"pg", "SELECT a1 FROM t -- why\n WHERE b IN (1, 2.5, 'it''s') AND c = $1 AND d = $x$y$x$;", "SELECT a1 FROM t WHERE b IN (?) AND c = ? AND d = ?"},
	{"pg", "INSERT INTO t VALUES (1, 2), (3, 4)", "INSERT INTO t VALUES (?)"},
	{"dns", "A db1.test", "A db1.test"},
}

func TestPatterns(t *testing.T) {
	for _, p := range patterns {
		if got := protocol.AppendPattern(nil, &event.Request{Protocol: p[0], Operation: p[1]}); string(got) != p[2] {
			t.Errorf("%q folds to %q, want %q", p[1], got, p[2])
		}
	}
}

func FuzzPattern(f *testing.F) {
	for _, p := range patterns {
		f.Add(p[0], p[1])
	}
	f.Fuzz(func(t *testing.T, name, operation string) {
		got := protocol.AppendPattern([]byte("kept "), &event.Request{Protocol: name, Operation: operation})
		if rest, kept := bytes.CutPrefix(got, []byte("kept ")); !kept || len(rest) > len(operation) {
			t.Errorf("%q folds to %q", operation, got)
		}
	})
}
