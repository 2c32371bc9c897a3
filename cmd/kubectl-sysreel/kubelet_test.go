package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// A kubelet simulates a node. It reports the state of its tracing pods, and serves their execs by
// running the real sysreel. Its one target pod is a shell of the test's own, and that shell's id
// takes the place of --pod, so nothing else on this machine is traced.
type kubelet struct {
	*scene
	name   string
	client coreclient.CoreV1Interface
	target *process
	input  io.Writer

	mu sync.Mutex
	// state is that of the tracing containers. The rest is of the last exec.
	state   core.ContainerState
	command []string
	pod     *core.Pod
	tracer  *os.Process
	running bool
}

const targetPod = `
apiVersion: v1
kind: Pod
metadata: {name: web-%s, labels: {app: web}}
spec: {nodeName: %s, containers: [{name: app, image: example.invalid/web}]}
`

// node adds the node NAMESPACE-NAME, with the pod web-NAME.
func (s *scene) node(name string) *kubelet {
	s.Helper()
	k := &kubelet{scene: s, name: s.namespace + "-" + name, state: core.ContainerState{Running: &core.ContainerStateRunning{}}}
	var err error
	k.client, err = coreclient.NewForConfig(admin)
	s.must(err)
	k.target = s.command("/bin/sh", "-c", `echo ready; while read dir; do cd "$dir" 2>/dev/null; echo "did $dir"; done`)
	k.input, err = k.target.cmd.StdinPipe()
	s.must(err)
	k.target.start().prints("^ready")

	server := httptest.NewTLSServer(k)
	s.Cleanup(server.Close)
	_, err = k.client.Nodes().Create(s.Context(), &core.Node{ObjectMeta: meta.ObjectMeta{Name: k.name}, Status: core.NodeStatus{
		Addresses:       []core.NodeAddress{{Type: core.NodeInternalIP, Address: "127.0.0.1"}},
		DaemonEndpoints: core.NodeDaemonEndpoints{KubeletEndpoint: core.DaemonEndpoint{Port: int32(server.Listener.Addr().(*net.TCPAddr).Port)}},
	}}, meta.CreateOptions{})
	s.must(err)
	s.apply(fmt.Sprintf(targetPod, name, k.name))
	go func() {
		for ctx := s.Context(); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			k.sync(ctx)
		}
	}()
	return k
}

// enters makes the target try a directory.
func (k *kubelet) enters(dir string) {
	k.Helper()
	_, err := fmt.Fprintln(k.input, dir)
	k.must(err)
	k.target.prints("^did " + dir)
}

func (k *kubelet) locked(do func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	do()
}

// sync starts and ends the tracing pods. Whatever fails is tried again the next time.
func (k *kubelet) sync(ctx context.Context) {
	list, err := k.client.Pods("").List(ctx, meta.ListOptions{LabelSelector: runLabel, FieldSelector: "spec.nodeName=" + k.name})
	if err != nil {
		return
	}
	for _, p := range list.Items {
		pods := k.client.Pods(p.Namespace)
		switch {
		case p.DeletionTimestamp != nil && p.Status.Phase == core.PodFailed:
			_ = pods.Delete(ctx, p.Name, meta.DeleteOptions{GracePeriodSeconds: new(int64(0))})
		case p.DeletionTimestamp != nil:
			p.Status.Phase = core.PodFailed
			_, _ = pods.UpdateStatus(ctx, &p, meta.UpdateOptions{})
		case len(p.Status.ContainerStatuses) == 0:
			k.locked(func() { p.Status.ContainerStatuses = []core.ContainerStatus{{Name: containerName, State: k.state}} })
			_, _ = pods.UpdateStatus(ctx, &p, meta.UpdateOptions{})
		}
	}
}

// ServeHTTP serves /exec/NAMESPACE/POD/CONTAINER in version 4 of the protocol.
func (k *kubelet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := strings.Split(r.URL.Path, "/")
	pod, err := k.client.Pods(path[2]).Get(r.Context(), path[3], meta.GetOptions{})
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	if _, err := httpstream.Handshake(r, w, []string{"v4.channel.k8s.io"}); err != nil {
		return
	}
	opened := make(chan func() httpstream.Stream, 4)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(s httpstream.Stream, replied <-chan struct{}) error {
		opened <- func() httpstream.Stream { <-replied; return s }
		return nil
	})
	defer conn.Close()
	streams := map[string]httpstream.Stream{}
	for range cap(opened) {
		s := (<-opened)()
		streams[s.Headers().Get(core.StreamType)] = s
	}
	status := meta.Status{Status: meta.StatusSuccess}
	if err := k.run(pod, r.URL.Query()["command"], streams); err != nil {
		status = meta.Status{Status: meta.StatusFailure, Message: err.Error()}
	}
	_ = json.NewEncoder(streams[core.StreamTypeError]).Encode(status)
	for _, s := range streams {
		_ = s.Close()
	}
	<-conn.CloseChan()
}

func (k *kubelet) run(pod *core.Pod, command []string, streams map[string]httpstream.Stream) error {
	cmd := exec.CommandContext(k.Context(), filepath.Join(work, command[0]))
	for _, arg := range command[1:] {
		if strings.HasPrefix(arg, "--pod=") {
			cmd.Args = append(cmd.Args, fmt.Sprint("--pid=", k.target.cmd.Process.Pid))
		} else if !strings.HasPrefix(arg, "--container=") {
			cmd.Args = append(cmd.Args, arg)
		}
	}
	for _, v := range pod.Spec.Containers[0].Env {
		cmd.Env = append(cmd.Env, v.Name+"="+v.Value)
	}
	cmd.Stdout, cmd.Stderr = streams[core.StreamTypeStdout], streams[core.StreamTypeStderr]
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	k.locked(func() { k.command, k.pod, k.tracer, k.running = command, pod, cmd.Process, true })
	defer k.locked(func() { k.running = false })
	go func() {
		_, _ = io.Copy(stdin, streams[core.StreamTypeStdin])
		_ = stdin.Close()
	}()
	return cmd.Wait()
}
