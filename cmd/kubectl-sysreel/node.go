package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"sysreel/internal/output"
)

// node is a machine that has targets.
type node struct {
	name string
	// targets has the pods as NAMESPACE/NAME.
	targets []string

	job    string
	jobUID types.UID
	// pod is set once it runs. Until then, waiting says why it does not, and seen that it exists.
	pod, waiting string
	seen         bool

	// output has what sysreel writes on the node. It is nil if the node failed before the first byte.
	output *os.File
	// done is closed when the node's command has ended, and hangUp breaks the connection.
	done   chan struct{}
	hangUp context.CancelCauseFunc

	mu  sync.Mutex
	err error
}

// fail names the node at once, with the first reason that it is given.
func (n *node) fail(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.err == nil {
		n.err = err
		say("%s has failed: %v", n.name, err)
	}
}

func (n *node) failure() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.err
}

func (n *node) starting() bool { return n.pod == "" && n.failure() == nil }

// hopeless are the kubelet's reasons for a container that waiting will not start.
var hopeless = []string{"ImagePullBackOff", "ErrImagePull", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError"}

// see takes the state of the node's tracing pod.
func (n *node) see(p *core.Pod) {
	n.seen, n.waiting = true, cmp.Or(p.Status.Message, "the kubelet has not started it")
	ended := p.Status.Phase == core.PodFailed || p.Status.Phase == core.PodSucceeded
	for _, c := range p.Status.ContainerStatuses {
		switch s := c.State; {
		case c.Name != containerName:
		case s.Running != nil:
			n.pod = p.Name
		case s.Waiting != nil:
			n.waiting = strings.TrimSuffix(s.Waiting.Reason+": "+s.Waiting.Message, ": ")
			ended = ended || slices.Contains(hopeless, s.Waiting.Reason)
		case s.Terminated != nil:
			n.waiting, ended = fmt.Sprintf("%s, with status %d: %s", s.Terminated.Reason, s.Terminated.ExitCode, s.Terminated.Message), true
		}
	}
	if ended {
		n.pod = ""
		n.fail(fmt.Errorf("the tracing pod cannot run: %s", n.waiting))
	}
}

// errEnough ends a connection whose output is no longer read.
var errEnough = errors.New("the reader has seen enough")

// connect runs sysreel on every node that has a pod, and returns when each has begun to write or
// has failed. When ending ends, sysreel is asked to finish. When ctx ends, it is cut off.
func (f *fleet) connect(ctx, ending context.Context, args []string) error {
	var beginnings sync.WaitGroup
	for _, n := range f.nodes {
		if n.pod == "" {
			continue
		}
		r, w, err := os.Pipe()
		if err != nil {
			n.fail(err)
			continue
		}
		var own context.Context
		own, n.hangUp = context.WithCancelCause(ctx)
		n.done = make(chan struct{})
		beginnings.Add(1)
		out := &watchedWriter{to: w, patience: f.options.lease, begin: func() {
			n.output = r
			beginnings.Done()
		}}
		go func() {
			defer close(n.done)
			defer w.Close()
			out.alarm = time.AfterFunc(max(f.options.lease, f.options.startTimeout), func() {
				n.hangUp(errors.New("it has been silent for too long; see --lease"))
			})
			err := f.exec(own, ending, n, args, out)
			if out.alarm.Stop(); err != nil && !errors.Is(err, errEnough) {
				n.fail(err)
			}
			out.first.Do(func() {
				n.fail(errors.New("sysreel has written nothing"))
				_ = r.Close()
				beginnings.Done()
			})
		}()
	}
	beginnings.Wait()
	if !slices.ContainsFunc(f.nodes, func(n *node) bool { return n.output != nil }) {
		return errors.New("no node could be traced")
	}
	return nil
}

// disconnect ends the connections that are still open, once the consumer has returned.
func (f *fleet) disconnect() {
	// A consumer that has read to the end returns before the commands do, and their last words are wanted.
	const lastWords = time.Second
	late, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	for _, n := range f.nodes {
		if n.done == nil {
			continue
		}
		select {
		case <-n.done:
		case <-late.Done():
		}
		n.hangUp(errEnough)
		_ = n.output.Close() // It may be nil, or closed.
		<-n.done
	}
}

// exec runs sysreel in the node's pod, to its end.
func (f *fleet) exec(ctx, ending context.Context, n *node, args []string, out io.Writer) error {
	command := append([]string{"sysreel"}, args...)
	for _, pod := range n.targets {
		command = append(command, "--pod="+pod)
	}
	for _, glob := range f.options.containers {
		command = append(command, "--container="+glob)
	}
	url := f.core.RESTClient().Post().Namespace(f.namespace).Resource("pods").Name(n.pod).SubResource("exec").VersionedParams(&core.PodExecOptions{
		Container: containerName, Command: command, Stdin: true, Stdout: true, Stderr: true,
	}, scheme.ParameterCodec).URL()
	newer, err := remotecommand.NewWebSocketExecutor(f.config, http.MethodGet, url.String())
	if err != nil {
		return err
	}
	older, err := remotecommand.NewSPDYExecutor(f.config, http.MethodPost, url)
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(newer, older, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	if err != nil {
		return err
	}

	// sysreel tether finishes when its input has a byte, or when the connection breaks.
	tether, pull := io.Pipe()
	defer tether.Close()
	defer context.AfterFunc(ending, func() { _, _ = pull.Write([]byte("\n")) })()
	messages := &messageWriter{node: n.name}
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: tether, Stdout: out, Stderr: messages})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil && !f.options.privileged && messages.refused():
		return fmt.Errorf("%w; on this node it may need --privileged", err)
	}
	return err
}

// watchedWriter passes a node's output on. It calls begin at the first byte, unless first has
// been used up. Its alarm rings if the node is silent for longer than its patience.
type watchedWriter struct {
	to       *os.File
	alarm    *time.Timer
	patience time.Duration
	begin    func()
	first    sync.Once
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	w.first.Do(w.begin)
	// The time that a slow reader takes is not the node's.
	w.alarm.Stop()
	defer w.alarm.Reset(w.patience)
	return w.to.Write(p)
}

// messageWriter says each line of a node's stderr, with the node's name.
type messageWriter struct {
	node string
	mu   sync.Mutex
	rest []byte
	last string
}

func (w *messageWriter) Write(p []byte) (int, error) {
	const longest = 16 << 10
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.rest = append(w.rest, p...); ; {
		line, rest, whole := bytes.Cut(w.rest, []byte("\n"))
		if !whole && len(line) < longest {
			return len(p), nil
		}
		w.last, w.rest = strings.TrimPrefix(string(line), output.OwnPrefix), rest
		// These two are about the stream, which is the plugin's affair.
		if !strings.HasPrefix(w.last, "leaving out what carries this output") && !strings.HasSuffix(w.last, " to stdout") {
			say("%s: %s", w.node, w.last)
		}
	}
}

// refused reports whether the last line speaks of a lack of privilege.
func (w *messageWriter) refused() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc([]string{"permi", "root", "CAP_"}, func(word string) bool { return strings.Contains(w.last, word) })
}
