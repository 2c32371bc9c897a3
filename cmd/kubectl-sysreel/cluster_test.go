package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"sysreel/internal/cli"
)

// programsVar names the directory of etcd, kube-apiserver, kube-controller-manager and kubectl.
const programsVar = "SYSREEL_TEST_KUBERNETES"

// patience bounds every wait. It is only ever used up by a test that fails.
const patience = 3 * time.Minute

// The control plane is real, and shared by all tests. It listens on loopback, and no kubelet runs.
var (
	// work has its files, and the links through which this binary acts as the plugin and as sysreel.
	work    string
	admin   *rest.Config
	servers []*exec.Cmd

	startControlPlane = sync.OnceValue(controlPlane)
)

func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "kubectl-sysreel":
		main()
	case "sysreel":
		os.Exit(cli.Main(os.Args[1:]))
	}
	var err error
	if work, err = os.MkdirTemp("", "sysreel-cluster-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(work)
	m.Run()
	for _, server := range servers {
		_ = server.Process.Kill()
		_ = server.Wait()
	}
}

// freeAddress returns one on a host that nothing else uses, so that the port stays free.
func freeAddress(host string) (string, error) {
	l, err := net.Listen("tcp", host+":0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

func serve(name string, args ...string) error {
	log, err := os.Create(filepath.Join(work, name+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(os.Getenv(programsVar), name), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = work, log, log, []string{"ETCD_UNSUPPORTED_ARCH=arm64"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err = cmd.Start(); err == nil {
		servers = append(servers, cmd)
	}
	return err
}

const kubeconfig = `
apiVersion: v1
kind: Config
current-context: admin
clusters: [{name: test, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: admin, user: {token: admin}}, {name: dev, user: {token: dev}}]
contexts: [{name: admin, context: {cluster: test, user: admin}}, {name: dev, context: {cluster: test, user: dev}}]
`

func controlPlane() error {
	self, selfErr := os.Executable()
	etcd, etcdErr := freeAddress("127.0.22.1")
	peers, peersErr := freeAddress("127.0.22.2")
	api, apiErr := freeAddress("127.0.22.3")
	host, port, _ := net.SplitHostPort(api)
	admin = &rest.Config{Host: "https://" + api, BearerToken: "admin", TLSClientConfig: rest.TLSClientConfig{Insecure: true}, QPS: -1}
	// The server's own key, which it makes first, serves for the tokens of service accounts too.
	const key = "certs/apiserver.key"
	if err := errors.Join(selfErr, etcdErr, peersErr, apiErr,
		os.Symlink(self, filepath.Join(work, "kubectl-sysreel")), os.Symlink(self, filepath.Join(work, "sysreel")),
		os.WriteFile(filepath.Join(work, "tokens"), []byte("admin,admin,1,system:masters\ndev,dev,2\n"), 0o600),
		os.WriteFile(filepath.Join(work, "kubeconfig"), fmt.Appendf(nil, kubeconfig, admin.Host), 0o600),
		serve("etcd", "--data-dir=etcd", "--listen-client-urls=http://"+etcd, "--advertise-client-urls=http://"+etcd,
			"--listen-peer-urls=http://"+peers, "--initial-advertise-peer-urls=http://"+peers, "--initial-cluster=default=http://"+peers),
		serve("kube-apiserver", "--etcd-servers=http://"+etcd, "--cert-dir=certs", "--bind-address="+host, "--advertise-address="+host, "--secure-port="+port,
			"--token-auth-file=tokens", "--authorization-mode=RBAC", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
			"--service-account-issuer=https://test", "--service-account-key-file="+key, "--service-account-signing-key-file="+key,
			"--disable-admission-plugins=ServiceAccount", "--kubelet-preferred-address-types=InternalIP"),
	); err != nil {
		return err
	}
	client, err := rest.HTTPClientFor(admin)
	if err != nil {
		return err
	}
	if !eventually(func() bool {
		response, err := client.Get(admin.Host + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == 200
	}) {
		log, _ := os.ReadFile(filepath.Join(work, "kube-apiserver.log"))
		return fmt.Errorf("the API server has not started:\n%s", log[max(0, len(log)-4000):])
	}
	return serve("kube-controller-manager", "--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false",
		"--controllers=job,ttl-after-finished,garbagecollector")
}

func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// A scene is a test with a namespace and a directory of its own.
type scene struct {
	*testing.T
	namespace, dir string
}

func begin(t *testing.T, namespace string) *scene {
	t.Helper()
	if os.Getenv(programsVar) == "" || os.Geteuid() != 0 {
		if os.Getenv("CI") == "true" {
			t.Error("unexpected skip in CI")
		}
		t.Skip("needs root and Kubernetes's programs; `make test-kubectl` fetches those")
	}
	t.Parallel()
	s := &scene{t, namespace, t.TempDir()}
	s.must(startControlPlane())
	s.kubectl("create", "namespace", namespace).exits(0)
	return s
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) await(what string, holds func() bool) {
	s.Helper()
	if !eventually(holds) {
		s.Fatalf("gave up waiting for %s", what)
	}
}

func (s *scene) matches(text string, exprs ...string) {
	s.Helper()
	for _, expr := range exprs {
		if !regexp.MustCompile(`(?m)` + expr).MatchString(text) {
			s.Errorf("no match for %s in:\n%.3000s", expr, text)
		}
	}
}

// A process has its stdout and stderr in one text.
type process struct {
	*scene
	cmd  *exec.Cmd
	done chan struct{}

	mu      sync.Mutex
	written bytes.Buffer
}

func (s *scene) command(path string, args ...string) *process {
	p := &process{scene: s, cmd: exec.Command(path, args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = s.dir, p, p
	p.cmd.Env = []string{"PATH=" + work, "HOME=" + work, "KUBECONFIG=" + filepath.Join(work, "kubeconfig"), imageVariable + "=example.invalid/sysreel"}
	return p
}

// kubectl runs the plugin by replacing itself, so that gets the process's signals.
func (s *scene) kubectl(args ...string) *process {
	return s.command(filepath.Join(os.Getenv(programsVar), "kubectl"), append(args, "-n", s.namespace)...)
}

func (s *scene) plugin(line string) *process {
	return s.kubectl(strings.Fields("sysreel " + line)...)
}

func (s *scene) apply(yaml string) {
	s.Helper()
	p := s.kubectl("create", "-f", "-")
	p.cmd.Stdin = strings.NewReader(yaml)
	p.exits(0)
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.written.Write(b)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.written.String()
}

func (p *process) start() *process {
	p.Helper()
	p.must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // exits reads the outcome.
		close(p.done)
	}()
	p.Cleanup(func() {
		_ = p.cmd.Process.Kill() // It may have ended.
		<-p.done
	})
	return p
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) exits(want int) *process {
	p.Helper()
	if p.cmd.Process == nil {
		p.start()
	}
	if !eventually(p.ended) || p.cmd.ProcessState.ExitCode() != want {
		p.Fatalf("%q: %v, want status %d:\n%.3000s", p.cmd.Args, p.cmd.ProcessState, want, p.output())
	}
	return p
}

// prints waits for a match of each regular expression.
func (p *process) prints(exprs ...string) *process {
	p.Helper()
	for _, expr := range exprs {
		re := regexp.MustCompile(`(?m)` + expr)
		if eventually(func() bool { return p.ended() || re.MatchString(p.output()) }); !re.MatchString(p.output()) {
			p.Fatalf("%q: no match for %s in:\n%.3000s", p.cmd.Args, expr, p.output())
		}
	}
	return p
}

func (p *process) signal(s syscall.Signal) *process {
	p.Helper()
	p.must(p.cmd.Process.Signal(s))
	return p
}
