package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sysreel/test/internal/build"
)

// ownLibssl copies the library into the scene, and returns the variable that has programs load that copy.
func (s *scene) ownLibssl() string {
	s.Helper()
	found, _ := filepath.Glob("/usr/lib/*-linux-gnu/libssl.so.3")
	if len(found) == 0 {
		s.Fatal("no libssl.so.3")
	}
	s.ownCopy(found[0], "libssl.so.3")
	return "LD_LIBRARY_PATH=" + s.dir
}

// secureNginx starts a server under TLS with the scene's own libssl.
func (s *scene) secureNginx() (nginx *process, port, env string) {
	s.Helper()
	port, env = s.freePort(), s.ownLibssl()
	s.command("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-keyout", "key", "-out", "cert").exits(0)
	nginx = s.nginx(fmt.Sprintf("listen 127.0.0.1:%s ssl http2; ssl_certificate %s; ssl_certificate_key %s;", port, s.path("cert"), s.path("key")))
	return nginx.withEnv(env).start().listens(port), port, env
}

// Python has the library call the socket. Its asyncio, like Node, does that itself.
const (
	pythonClient = `
import asyncio, http.client, ssl, sys
print("ready", flush=True)
sys.stdin.readline()
context, port = ssl._create_unverified_context(), int(sys.argv[1])
connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)
for path in ["/small", "/large", "/missing"]:
    connection.request("GET", path)
    connection.getresponse().read()
async def get():
    reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=context)
    writer.write(b"GET /small?asyncio HTTP/1.0\r\n\r\n")
    await reader.read()
asyncio.run(get())
`
	nodeClient = `for (const path of ["/small?node", "/large?node", "/missing?node"])
	require("https").get({host: "127.0.0.1", port: process.argv[1], path, rejectUnauthorized: false}, response => response.resume())`
)

func TestRequestsUnderOpenSSL(t *testing.T) {
	s := begin(t, needHost)
	nginx, port, env := s.secureNginx()
	node, err := exec.LookPath("node")
	s.must(err)
	s.ownCopy(node, "node")
	sysreel := s.json("--tls", "-p", nginx.id()).attached()
	url := "https://127.0.0.1:" + port
	var clients []*trace
	for _, argv := range [][]string{
		{"curl", "-sk", "--http1.1", url + "/small?[1-20]", url + "/large"},
		{"curl", "-sk", "--http2", url + "/small?h2-[1-20]", url + "/large?h2"},
		{"/usr/bin/python3", "-c", pythonClient, port},
		{"./node", "-e", nodeClient, port},
	} {
		trace := s.json(append([]string{"--requests", "--tls"}, argv...)...).withEnv(env).start().step().finish().allParsed()
		clients = append(clients, trace.has(len(trace.all("type=request")), `role=client tls=true !mid_stream peer="127.0.0.1:`+port+`"`))
	}
	server := sysreel.stopTracing(nginx).allParsed().has(49, `role=server tls=true local="127.0.0.1:`+port+`"`).has(21, "protocol=http2")
	s.agreesWithNginx(server)
	s.agreesWithNginx(clients...)

	s.json("--requests", "curl", "-sk", url+"/small").withEnv(env).finish().has(0, "type=request").has(1, "type=end unparsed.encrypted.connections=1")
}

// cookUnderTLS starts the command of a recipe on a client of HTTPS.
func (s *scene) cookUnderTLS(argv []string, at int) *process {
	s.Helper()
	_, port, env := s.secureNginx()
	client := s.command("/usr/bin/python3", "-c", pythonClient, port).withEnv(env).start()
	client.says("ready")
	argv[at] = client.id()
	sysreel := s.command(argv...).attached()
	client.step().exits(0)
	return sysreel
}

func TestRequestsUnderGoTLS(t *testing.T) {
	s := begin(t, needHost)
	compile := exec.Command("go", "build", "-ldflags=-s", "-o", s.path("gotls"), "./testdata/gotls")
	compile.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err := build.Output(compile)
	s.must(err)
	target := s.target("./gotls")
	sysreel := s.json("--tls", "-p", target.id()).attached()
	target.step().exits(0)
	trace := sysreel.finish().has(160, "type=request").has(0, "type=event")
	for _, protocol := range []string{"http", "http2"} {
		count, address, _ := strings.Cut(target.says(protocol), " ")
		served, err := strconv.Atoi(count)
		s.must(err)
		terms := `tls=true !mid_stream status="200" outcome=answered protocol=` + protocol
		trace.has(served, fmt.Sprintf("%s role=client peer=%q", terms, address)).has(served, fmt.Sprintf("%s role=server local=%q", terms, address))
	}

	s.json("--probe", "main.fill%return text=arg1:bytes[$retval]", "./gotls", "fill").finish().has(1, "args.text=moved")
}
