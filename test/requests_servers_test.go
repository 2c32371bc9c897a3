package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sysreel/test/internal/build"
	"sysreel/test/internal/cache"
)

// These tests trace real servers and their clients. What each server has logged or counted is the oracle.

// freePort reserves a TCP port of the loopback interface until the test ends. The kernel gives a
// bound port to nobody else, and a server can still take it with SO_REUSEADDR.
func (s *scene) freePort() string {
	s.Helper()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	s.must(err)
	s.Cleanup(func() { syscall.Close(fd) })
	s.must(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	s.must(syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(fd)
	s.must(err)
	return strconv.Itoa(address.(*syscall.SockaddrInet4).Port)
}

// listens waits until the process has a TCP socket that listens on a port.
func (p *process) listens(port string) *process {
	p.Helper()
	n, _ := strconv.Atoi(port)
	p.until("port "+port, func() bool {
		return strings.Contains(read("/proc/net/tcp"), fmt.Sprintf("0100007F:%04X 00000000:0000 0A", n))
	})
	return p
}

// sbin finds a server, which may not be on the PATH.
func sbin(name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	return "/usr/sbin/" + name
}

// nginx prepares a server for the scene's directory, with these directives. It logs to access.log.
func (s *scene) nginx(directives string) *process {
	s.Helper()
	s.must(os.WriteFile(s.path("small"), []byte("GET /decoy HTTP/1.1\r\n\r\n"), 0o644))
	s.must(os.WriteFile(s.path("large"), []byte(strings.Repeat("GET /decoy HTTP/1.1\r\n\r\n", 100000)), 0o644))
	s.must(os.WriteFile(s.path("nginx.conf"), fmt.Appendf(nil, `daemon off; master_process off; pid %[1]s/pid; error_log stderr; events {}
http {
	log_format short '$request_method $request_uri $status'; access_log %[1]s/access.log short;
	client_body_temp_path %[1]s; proxy_temp_path %[1]s; fastcgi_temp_path %[1]s; uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
	server { root %[1]s; sendfile on; gzip on; gzip_types *; %[2]s }
}`, s.dir, directives), 0o644))
	return s.command(sbin("nginx"), "-e", "stderr", "-c", s.path("nginx.conf"))
}

// agreesWithNginx checks that the requests of some traces, taken together, are those of the log.
func (s *scene) agreesWithNginx(traces ...*trace) {
	s.Helper()
	counts := map[string]int{}
	for _, line := range lines(read(s.path("access.log"))) {
		counts[line]++
	}
	if len(counts) == 0 {
		s.Error("nginx has logged nothing")
	}
	for _, t := range traces {
		for _, r := range t.all("type=request") {
			counts[r.text("operation")+" "+r.text("status")]--
		}
	}
	for line, n := range counts {
		if n != 0 {
			s.Errorf("the log has %d more of %q than the trace", n, line)
		}
	}
}

// stopTracing ends a trace of a server, once that has nothing left to do.
func (p *process) stopTracing(server *process) *trace {
	p.Helper()
	server.reaches(asleep)
	return p.signal(syscall.SIGINT).finish()
}

func TestRequestsOfNginxAndCurl(t *testing.T) {
	s := begin(t, needHost)
	port, h2 := s.freePort(), s.freePort()
	nginx := s.nginx(fmt.Sprintf("listen 127.0.0.1:%s; listen 127.0.0.1:%s http2; listen unix:%s;", port, h2, s.path("sock"))).start().listens(port).listens(h2)
	sysreel := s.json("--requests", "-p", nginx.id()).attached()
	url := "http://127.0.0.1:" + port
	pipelined := fmt.Sprintf(`exec 3<>/dev/tcp/127.0.0.1/%s
		printf 'GET /small HTTP/1.1\r\nHost: a\r\n\r\nHEAD /large HTTP/1.1\r\nHost: a\r\n\r\nGET /small?last HTTP/1.0\r\n\r\n' >&3; cat <&3`, port)
	var clients []*trace
	for _, argv := range [][]string{
		{"curl", "-s", url + "/small?[1-50]", url + "/missing", url + "/large"},
		{"curl", "-s", "--compressed", url + "/large?chunked", url + "/small"},
		{"curl", "-s", "--data-binary", "@small", "-H", "Transfer-Encoding: chunked", url + "/small"},
		{"curl", "-s", "--http2-prior-knowledge", "http://127.0.0.1:" + h2 + "/large?h2"},
		{"curl", "-s", "--unix-socket", s.path("sock"), "http://a/small?unix"},
		{"bash", "-c", pipelined},
	} {
		clients = append(clients, s.json(append([]string{"--requests"}, argv...)...).finish().allParsed())
	}
	server := sysreel.stopTracing(nginx).allParsed().has(60, "role=server outcome=answered").has(1, "protocol=http2")
	clients[4].has(1, "role=client peer="+s.path("sock"))
	s.agreesWithNginx(server)
	s.agreesWithNginx(clients...)
}

func TestRequestsOfRedis(t *testing.T) {
	s := begin(t, needHost)
	port := s.freePort()
	redis := s.command("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "").start().listens(port)
	sysreel := s.json("--digest=requests", "-p", redis.id()).attached()
	client := s.json("--requests", "redis-benchmark", "-p", port, "-t", "set,get,incr,lpush", "-n", "400", "-P", "8", "-c", "5", "-r", "1000", "-q").finish().allParsed()
	s.command("redis-cli", "-p", port, "-3", "hgetall", "mylist").exits(0)
	redis.reaches(asleep)
	server := sysreel.signal(syscall.SIGINT).exits(0).trace().allParsed()
	server.has(1, `operation="HGETALL mylist" count=1 errors=1`)
	counted := s.command("redis-cli", "-p", port, "info", "commandstats").exits(0).stdout()
	for command, key := range map[string]string{"set": "key:?", "get": "key:?", "incr": "counter:?", "lpush": "mylist"} {
		calls, name := regexp.MustCompile(`cmdstat_` + command + `:calls=(\d+)`).FindStringSubmatch(counted)[1], strings.ToUpper(command)
		server.has(1, fmt.Sprintf(`type=requests protocol=redis operation="%s %s" count=%s errors=0`, name, key, calls))
		if n := client.starting(name + " "); fmt.Sprint(n) != calls {
			t.Errorf("the client's trace has %d of %s, and the server counted %s", n, name, calls)
		}
	}
}

// starting counts the requests whose operations start with a text.
func (t *trace) starting(text string) (n int) {
	for _, r := range t.all("type=request") {
		if strings.HasPrefix(r.text("operation"), text) {
			n++
		}
	}
	return n
}

// postgres starts a server, and returns it with the directory of its programs and its port.
func (s *scene) postgres() (postgres *process, bin, port string) {
	s.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(found) == 0 {
		s.Fatal("PostgreSQL is not installed; `make test` installs it")
	}
	bin, port = found[0]+"/", s.freePort()
	s.must(os.Mkdir(s.path("data"), 0o700))
	s.must(os.Chown(s.path("data"), nobody, nobody))
	s.command(bin+"initdb", "--no-sync", "-A", "trust", "-U", "postgres", "-D", "data").asNobody().exits(0)
	postgres = s.command(bin+"postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "log_statement=all", "-c", "fsync=off",
		"-c", "shared_memory_type=mmap", "-c", "dynamic_shared_memory_type=mmap").asNobody().start().logs("ready to accept connections")
	s.Cleanup(func() { postgres.signal(syscall.SIGINT).status() })
	return postgres, bin, port
}

func TestRequestsOfPostgreSQL(t *testing.T) {
	s := begin(t, needHost)
	postgres, bin, port := s.postgres()
	sysreel := s.json("--requests", "-p", postgres.id()).attached()
	client := func(argv ...string) *process {
		return s.json(append([]string{"--requests"}, argv...)...).withEnv("PGHOST=127.0.0.1", "PGPORT="+port, "PGUSER=postgres")
	}
	psql := client(bin+"psql", "-c", "SELECT 1/0", "-c", "SELECT repeat('x', 100) FROM generate_series(1, 5000)").finish().allParsed()
	psql.inOrder(`protocol=pg operation="SELECT 1/0" status="ERROR 22012" failed=true`, `status="5000 rows"`)
	clients := psql.starting("SELECT")
	s.must(os.WriteFile(s.path("script"), []byte("\\set id random(1, 1000)\nSELECT :id + 1;\n\\startpipeline\nSELECT 2;\nSELECT 3;\n\\endpipeline\n"), 0o644))
	for _, mode := range []string{"extended", "prepared"} {
		clients += client(bin+"pgbench", "-n", "-M", mode, "-f", "script", "-c", "2", "-t", "20").finish().allParsed().
			has(40, `operation="SELECT $1 + 1;" status="1 row"`).starting("SELECT")
	}
	postgres.until("its backends to end", func() bool { return len(sysreel.trace().all(`operation="SELECT 3;"`)) == 80 })
	server := sysreel.signal(syscall.SIGINT).finish().allParsed()
	logged := len(regexp.MustCompile(`LOG:  (statement|execute \S+): SELECT`).FindAllString(postgres.stderr(), -1))
	if logged != 242 || clients != logged || server.starting("SELECT") != logged {
		t.Errorf("%d queries in the log, %d in the clients' traces and %d in the server's", logged, clients, server.starting("SELECT"))
	}
}

func TestRequestsOfADNSServer(t *testing.T) {
	s := begin(t, needHost)
	port := s.freePort()
	dnsmasq := s.command(sbin("dnsmasq"), "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--bind-interfaces", "--listen-address=127.0.0.1",
		"--port="+port, "--log-queries", "--log-facility=-", "--local=/test/", "--host-record=known.test,192.0.2.1").start().listens(port)
	sysreel := s.json("--requests", "-p", dnsmasq.id()).attached()
	client := s.json("--requests", "dig", "-r", "@127.0.0.1", "-p", port, "known.test", "absent.test", "known.test", "AAAA", "known.test", "+tcp").finish()
	server := sysreel.stopTracing(dnsmasq)
	for _, trace := range []*trace{client, server} {
		trace.allParsed().has(strings.Count(dnsmasq.stderr(), " query["), "type=request protocol=dns").has(2, `operation="A known.test" status="1 record"`).
			has(1, `operation="A absent.test" status=NXDOMAIN failed=true`).has(1, `operation="AAAA known.test" status="0 records"`)
	}
}

// etcdPackage, of conda-forge, has a server and a client on grpc-go.
const etcdPackage = "etcd=3.4.16"

func TestRequestsOfAGRPCServer(t *testing.T) {
	s := begin(t, needHost)
	if _, err := exec.LookPath("micromamba"); err != nil {
		t.Skip("needs micromamba, to fetch etcd")
	}
	dir, err := cache.Dir(etcdPackage, func(dir string) error {
		_, err := build.Output(exec.Command("micromamba", "create", "--yes", "--quiet", "--no-deps",
			"--override-channels", "--channel", "conda-forge", "--prefix", filepath.Join(dir, "env"), etcdPackage))
		return err
	})
	s.must(err)
	url, peer := "http://127.0.0.1:"+s.freePort(), "http://127.0.0.1:"+s.freePort()
	etcd := s.command(dir+"/env/bin/etcd", "--listen-client-urls", url, "--advertise-client-urls", url, "--listen-peer-urls", peer,
		"--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer, "--unsafe-no-fsync").start().logs("serving insecure client requests")
	sysreel := s.json("--requests", "-p", etcd.id()).attached()
	etcdctl := func(args ...string) *process {
		return s.json(append([]string{"--requests", dir + "/env/bin/etcdctl", "--endpoints", url, "--command-timeout=60s", "--dial-timeout=60s"}, args...)...)
	}
	etcdctl("put", "key", strings.Repeat("x", 100000)).finish().allParsed().has(1, "role=client protocol=grpc operation=/etcdserverpb.KV/Put status=OK")
	etcdctl("get", "key").finish().allParsed().has(1, "operation=/etcdserverpb.KV/Range status=OK")
	etcdctl("get", "key", "--rev=99").exits(1).trace().has(1, "operation=/etcdserverpb.KV/Range status=OUT_OF_RANGE failed=true")
	metrics := s.command("curl", "-s", url+"/metrics").exits(0).stdout()
	server := sysreel.shows(`operation="GET /metrics"`).signal(syscall.SIGINT).finish()
	handled := 0
	for _, m := range regexp.MustCompile(`(?m)^grpc_server_handled_total\{.*\} (\d+)$`).FindAllStringSubmatch(metrics, -1) {
		n, _ := strconv.Atoi(m[1])
		handled += n
	}
	server.has(handled, "role=server protocol=grpc").has(2, "protocol=grpc status=OK")
}
