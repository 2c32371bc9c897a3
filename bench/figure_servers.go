package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// server is a real one, with the client that loads it. Both stay on loopback.
type server struct {
	title string
	// command starts it in dir, where it writes pidFile once it listens.
	command func(dir, port string) ([]string, error)
	client  func(b *bench, t *tool, port string) []string
	// rate finds the requests a second in what the client prints.
	rate *regexp.Regexp
}

const pidFile = "server.pid"

var servers = []server{
	{"nginx under wrk", nginxCommand, wrkCommand, regexp.MustCompile(`Requests/sec:\s+([\d.]+)`)},
	{"redis-server under redis-benchmark", redisCommand, redisBenchmarkCommand, regexp.MustCompile(`"GET","([\d.]+)"`)},
}

const nginxConfig = `daemon off; master_process off; pid %[1]s/` + pidFile + `; error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path %[1]s; proxy_temp_path %[1]s; fastcgi_temp_path %[1]s; uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
	server { listen 127.0.0.1:%[2]s; root %[1]s; }
}`

func nginxCommand(dir, port string) ([]string, error) {
	config := filepath.Join(dir, "nginx.conf")
	if err := errors.Join(
		os.WriteFile(config, fmt.Appendf(nil, nginxConfig, dir, port), 0o600),
		os.WriteFile(filepath.Join(dir, "page.html"), bytes.Repeat([]byte("text\n"), 200), 0o600),
	); err != nil {
		return nil, err
	}
	return installed("nginx", "-e", "stderr", "-c", config)
}

func wrkCommand(b *bench, _ *tool, port string) []string {
	return []string{"wrk", "-t1", "-c16", fmt.Sprintf("-d%ds", b.scaled(2)), "http://127.0.0.1:" + port + "/page.html"}
}

func redisCommand(dir, port string) ([]string, error) {
	return installed("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", dir,
		"--pidfile", filepath.Join(dir, pidFile), "--loglevel", "warning")
}

func redisBenchmarkCommand(b *bench, t *tool, port string) []string {
	requests := 80000
	if t.slow {
		requests /= 4
	}
	return []string{"redis-benchmark", "-h", "127.0.0.1", "-p", port, "-t", "get", "-c", "16", "-n", strconv.Itoa(b.scaled(requests)), "--csv"}
}

// serversFigure measures the throughput of servers whose every call is traced.
func (b *bench) serversFigure() error {
	rivals := b.chosen([]*tool{untraced, sysreel, perf, strace})
	for _, s := range servers {
		all := map[*tool]*series{}
		for _, t := range rivals {
			all[t] = &series{}
		}
		err := b.inRounds(s.title, rivals, b.repeats, func(t *tool) error {
			one, err := b.serve(s, t)
			all[t].samples = append(all[t].samples, one)
			return err
		})
		if err != nil {
			return err
		}
		b.judgeServer(s.title, rivals, all)
	}
	return nil
}

func (b *bench) judgeServer(title string, rivals []*tool, all map[*tool]*series) {
	rate := func(t *tool) float64 { return all[t].median(func(one sample) float64 { return one.rate }) }
	table := b.report.table(title, "Tool", "Requests a second", "Of untraced", "Tool's CPU, s", "Tool's CPU for a line, ns", "Lines", "Lost")
	for _, t := range rivals {
		row := []string{t.name, show("%.0f", rate(t)), "", "", "", "", ""}
		if s := all[t]; t != untraced {
			copy(row[2:], []string{
				show("%.0f %%", 100*rate(t)/rate(untraced)),
				show("%.2f", s.median(func(one sample) float64 { return one.cpu / 1e9 })),
				show("%.0f", s.median(func(one sample) float64 { return one.cpu / float64(one.lines) })),
				show("%.0f", s.median(func(one sample) float64 { return float64(one.lines) })),
				show("%.0f", s.median(func(one sample) float64 { return float64(one.lost) })) + s.voided(),
			})
		}
		table.add(row...)
	}
	const wideMargin = 1.5
	lead := rate(sysreel) / math.Max(rate(perf), rate(strace))
	v := atMost(wideMargin, lead)
	if all[sysreel].voided() != "" {
		v = missed
	}
	b.report.judge(title+", requests a second", fmt.Sprintf("at least %g × the better of perf and strace, nothing lost", wideMargin),
		show("%.1f ×", lead)+all[sysreel].voided(), v)
}

// serve starts a server under a tool, loads it and ends it.
func (b *bench) serve(s server, t *tool) (one sample, err error) {
	dir, err := os.MkdirTemp(b.dir, "server")
	if err != nil {
		return one, err
	}
	defer os.RemoveAll(dir)
	port, err := freePort()
	if err != nil {
		return one, err
	}
	target, err := s.command(dir, port)
	if err != nil {
		return one, err
	}
	out := filepath.Join(dir, "trace")
	cmd, cancel := b.command(t.command(b, out, target))
	defer cancel()
	var said bytes.Buffer
	cmd.Stdout, cmd.Stderr = &said, &said
	if err := cmd.Start(); err != nil {
		return one, err
	}

	pid, err := awaitPID(filepath.Join(dir, pidFile))
	if err == nil {
		one.rate, err = b.load(s, t, port)
		err = errors.Join(err, unix.Kill(pid, unix.SIGTERM))
	} else {
		cancel()
	}
	cpu, cpuErr := cpuAtExit(cmd.Process.Pid)
	one.cpu = cpu
	if err := errors.Join(err, cpuErr, one.settle(t, out, cmd.Wait())); err != nil {
		return one, fmt.Errorf("%s, traced by %s: %w\n%s", s.title, t, err, &said)
	}
	return one, nil
}

func (b *bench) load(s server, t *tool, port string) (rate float64, err error) {
	client, cancel := b.command(s.client(b, t, port))
	defer cancel()
	said, err := client.CombinedOutput()
	m := s.rate.FindSubmatch(said)
	if err != nil || m == nil || bytes.Contains(said, []byte("Non-2xx")) {
		return 0, errors.Join(err, fmt.Errorf("%s said: %s", client.Args[0], said))
	}
	return strconv.ParseFloat(string(m[1]), 64)
}

func freePort() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer l.Close()
	_, port, err := net.SplitHostPort(l.Addr().String())
	return port, err
}

func awaitPID(file string) (int, error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		text, _ := os.ReadFile(file) // until it is there
		if line, whole := strings.CutSuffix(string(text), "\n"); whole {
			return strconv.Atoi(line)
		}
	}
	return 0, errors.New("the server did not start")
}
