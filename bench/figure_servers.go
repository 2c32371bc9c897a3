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

// server is a real server, with the client that loads it. Both stay on loopback.
type server struct {
	title string
	// command starts it in dir, where it writes pidFile once it listens.
	command func(dir, port string) ([]string, error)
	client  func(b *bench, t *tool, port string) []string
	// rate finds the requests a second in what the client prints.
	rate *regexp.Regexp
}

const pidFile = "server.pid"

var (
	nginx = server{"nginx under wrk", nginxCommand, wrkCommand, regexp.MustCompile(`Requests/sec:\s+([\d.]+)`)}
	redis = server{"redis-server under redis-benchmark", redisCommand, redisBenchmarkCommand, regexp.MustCompile(`"GET","([\d.]+)"`)}
)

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

// nginxFigure measures the time that tracing every call adds to a request.
func (b *bench) nginxFigure() error {
	all, err := b.compareServing(nginx)
	if err != nil {
		return err
	}
	added := func(t *tool, round int) float64 {
		return 1e6/all[t].at(round, rate) - 1e6/all[untraced].at(round, rate)
	}
	typical := func(t *tool) float64 { return b.overRounds(func(round int) float64 { return added(t, round) }) }
	ratio := b.overRounds(func(round int) float64 {
		if old := added(released, round); old > 0 {
			return added(sysreel, round) / old
		}
		return math.NaN() // The noise is greater than the figure.
	})
	b.judgeRatio("Time added to a request of nginx under wrk", ratio, 0.6, "the released commit's",
		show("%.1f µs, against %.1f", typical(sysreel), typical(released)), all[sysreel])
	b.judgeCPU("The tool's CPU for each call, as text: nginx", all, func(*series) measure { return cpuPerLine })
	return nil
}

func (b *bench) redisFigure() error {
	_, err := b.compareServing(redis)
	return err
}

func cpuPerLine(one sample) float64 { return one.cpu / float64(one.lines) }

// compareServing measures the throughput of a server whose every call is traced.
func (b *bench) compareServing(s server) (results, error) {
	rivals := b.chosen(untraced, sysreel, released, perf, strace)
	all, err := b.inRounds(s.title, rivals, func(t *tool) (sample, error) { return b.serve(s, t) })
	if err != nil {
		return nil, err
	}
	table := b.report.table(s.title, "Tool", "Requests a second", "Of untraced", "Tool's CPU, s", "Tool's CPU for a line, ns", "Lines", "Lost")
	for _, t := range rivals {
		row := []string{t.name, show("%.0f", all[t].median(rate)), "", "", "", "", ""}
		if runs := all[t]; t != untraced {
			copy(row[2:], []string{
				show("%.0f %%", 100*b.ratio(runs, all[untraced], rate)),
				show("%.2f", runs.median(func(one sample) float64 { return one.cpu / 1e9 })),
				show("%.0f", runs.median(cpuPerLine)),
				show("%.0f", runs.median(lines)),
				show("%.0f", runs.median(lost)) + runs.voided(),
			})
		}
		table.add(row...)
	}
	const wideMargin = 1.5
	lead := min(b.ratio(all[sysreel], all[perf], rate), b.ratio(all[sysreel], all[strace], rate))
	v := atMost(wideMargin, lead)
	if all[sysreel].voided() != "" {
		v = missed
	}
	b.report.judge(s.title+", requests a second", fmt.Sprintf("at least %g × the better of perf and strace, nothing lost", wideMargin),
		show("%.1f ×", lead)+all[sysreel].voided(), v)
	return all, nil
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
		one.rate, one.served, err = b.load(s, t, port)
		err = errors.Join(err, unix.Kill(pid, unix.SIGTERM))
	} else {
		cancel()
	}
	cpu, cpuErr := cpuAtExit(cmd.Process.Pid)
	one.cpu = cpu
	if err := errors.Join(err, cpuErr, one.settle(t, out, cmd.Wait())); err != nil {
		return one, fmt.Errorf("%s, traced by %s: %w\n%s", s.title, t, err, &said)
	}
	if t == requestDigest {
		one.found, err = requestsIn(out)
	}
	return one, err
}

func (b *bench) load(s server, t *tool, port string) (rate float64, served int, err error) {
	client, cancel := b.command(s.client(b, t, port))
	defer cancel()
	said, err := client.CombinedOutput()
	m := s.rate.FindSubmatch(said)
	if err != nil || m == nil || bytes.Contains(said, []byte("Non-2xx")) {
		return 0, 0, errors.Join(err, fmt.Errorf("%s said: %s", client.Args[0], said))
	}
	if total := wrkTotal.FindSubmatch(said); total != nil {
		served, _ = strconv.Atoi(string(total[1])) // digits
	}
	rate, err = strconv.ParseFloat(string(m[1]), 64)
	return rate, served, err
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
