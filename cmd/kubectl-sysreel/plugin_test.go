package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

const workloads = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchExpressions: [{key: app, operator: In, values: [web]}]}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: example.invalid/web}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Pod
metadata: {name: unscheduled, labels: {app: web}}
spec: {containers: [{name: app, image: example.invalid/web}]}
`

// grant gives the user dev the plugin's Role, as its refusals advise.
func (s *scene) grant() {
	s.Helper()
	s.apply(s.command(filepath.Join(work, "kubectl-sysreel"), "role").exits(0).output())
	s.kubectl("create", "rolebinding", "sysreel", "--role=sysreel", "--user=dev").exits(0)
	s.await("the role to take effect", func() bool {
		p := s.kubectl("auth", "can-i", "--context=dev", "create", "jobs").start()
		<-p.done
		return p.cmd.ProcessState.Success()
	})
}

// becomesEmpty waits until the namespace has nothing of the plugin's.
func (s *scene) becomesEmpty() {
	s.Helper()
	ours, pods, jobs := meta.ListOptions{LabelSelector: runLabel}, coreclient.NewForConfigOrDie(admin), batchclient.NewForConfigOrDie(admin)
	s.await("the jobs and pods to go", func() bool {
		jobList, jobErr := jobs.Jobs(s.namespace).List(s.Context(), ours)
		podList, podErr := pods.Pods(s.namespace).List(s.Context(), ours)
		return jobErr == nil && podErr == nil && len(jobList.Items)+len(podList.Items) == 0
	})
}

func (p *process) attached(nodes ...*kubelet) *process {
	p.Helper()
	p.start()
	for _, k := range nodes {
		p.prints("^sysreel: " + k.name + ": attached to ")
	}
	return p
}

func TestTraceOfADeployment(t *testing.T) {
	s := begin(t, "shop")
	east, west := s.node("east"), s.node("west")
	s.apply(workloads)
	s.grant()
	p := s.plugin("trace deploy/web --context dev -c app --errno ENOENT --format=json --strict").attached(east, west)
	west.enters("/one")
	east.enters("/two")
	east.enters("/")
	west.enters("/three")
	p.prints("/three").signal(syscall.SIGINT).exits(0)
	s.matches(p.output(), `leaving out shop/unscheduled, which has no node`,
		`"host":"shop-west".*"/one".*\n.*"host":"shop-east".*"/two".*\n.*"host":"shop-west".*"/three"`, `"type":"end","events":3,"lost":0,"maybe_missed":false`)
	s.becomesEmpty()

	east.locked(func() {
		if got, want := strings.Join(east.command, " "), "sysreel tether trace record --output=- --errno=ENOENT --pod=shop/web-east --container=app"; got != want {
			t.Errorf("the node ran %q, want %q", got, want)
		}
		pod, c := &east.pod.Spec, east.pod.Spec.Containers[0].SecurityContext
		if pod.HostNetwork || *pod.AutomountServiceAccountToken || c.Privileged != nil || slices.Contains(c.Capabilities.Add, "SYS_ADMIN") {
			t.Errorf("the pod has too much: %v", pod)
		}
	})

	p = s.plugin("trace svc/web --context dev -c app --summary-mode=total -s").attached(east, west)
	west.enters("/four")
	east.enters("/five")
	s.matches(p.signal(syscall.SIGTERM).exits(0).output(), `^ +chdir +2 +2 `)

	p = s.plugin("trace -l app=web --digest=files,requests,time").attached(east, west)
	west.enters("/six")
	s.matches(p.signal(syscall.SIGINT).exits(0).output(), `\[shop-west\] six`)
	s.becomesEmpty()
}

func TestTheOtherNodesGoOn(t *testing.T) {
	s := begin(t, "failing")
	good, cut, imageless := s.node("good"), s.node("cut"), s.node("imageless")
	imageless.locked(func() {
		imageless.state = core.ContainerState{Waiting: &core.ContainerStateWaiting{Reason: "ErrImagePull", Message: "not found"}}
	})
	p := s.plugin("trace --all -e chdir --strict").attached(good, cut)
	cut.enters("/before")
	p.prints(`\[failing-cut\] .*"/before"`)
	cut.locked(func() { s.must(cut.tracer.Kill()) })
	good.enters("/after")
	p.prints(`\[failing-good\] .*"/after"`).signal(syscall.SIGINT).exits(failed)
	s.matches(p.output(), `failing-imageless has failed: the tracing pod cannot run: ErrImagePull: not found`, `\[failing-imageless\] events may be missing`,
		`failing-cut has failed: .*killed`, `the trace is incomplete`)

	s.matches(s.plugin("trace web-good -e no_such_call").exits(failed).output(), `failing-good: .*no_such_call`, `no node could be traced`)
	s.becomesEmpty()
}

func TestNothingStaysAfterAKill(t *testing.T) {
	s := begin(t, "killed")
	k := s.node("a")
	const lease = 10
	p := s.plugin(fmt.Sprintf("trace pod/web-a --lease %ds", lease)).attached(k)
	s.await("the lease to be renewed", func() bool {
		jobs, err := batchclient.NewForConfigOrDie(admin).Jobs(s.namespace).List(t.Context(), meta.ListOptions{})
		return err == nil && len(jobs.Items) == 1 && *jobs.Items[0].Spec.ActiveDeadlineSeconds > lease
	})
	p.signal(syscall.SIGKILL).exits(-1)
	s.await("the tracer to end", func() (ended bool) {
		k.locked(func() { ended = !k.running })
		return ended
	})
	s.becomesEmpty()
}

func TestRecordAndStuck(t *testing.T) {
	s := begin(t, "saved")
	a, b := s.node("a"), s.node("b")
	p := s.plugin("trace record -l app=web -o reels -e chdir").attached(a, b)
	b.enters("/first")
	a.enters("/second")
	p.signal(syscall.SIGINT).exits(0)
	s.matches(s.command(filepath.Join(work, "sysreel"), "trace", "--strict", "-i", "reels").exits(0).output(), `\[saved-b\] .*"/first".*\n.*\[saved-a\] .*"/second"`)
	s.matches(s.plugin("trace record --all -o reels").exits(failed).output(), `has recordings already`)

	s.matches(s.plugin("stuck --all --max-stack 0").exits(0).output(), `^== saved-a\n(?s:.*)read\(fd: 0<pipe(?s:.*)^== saved-b\n`)
	s.matches(s.plugin("stuck pod/web-b --max-stack 0 --format=json").exits(0).output(), `\A\{"host":"saved-b","report":\{.*"read".*\}\n\z`)
	s.becomesEmpty()
}

func TestRefusalsNameTheirCures(t *testing.T) {
	s := begin(t, "guarded")
	s.node("a")
	const cure = `kubectl sysreel role \| kubectl apply -n guarded -f - && kubectl create rolebinding sysreel -n guarded --role=sysreel`
	s.matches(s.plugin("trace --all --context dev").exits(failed).output(), `cannot list resource "pods".*`+cure)

	tracers := &scene{t, "tracers", s.dir}
	tracers.kubectl("create", "namespace", "tracers").exits(0)
	s.grant()
	s.matches(s.plugin("trace --all --context dev --tracer-namespace tracers").exits(failed).output(),
		`in the namespace tracers, you may not list pods, create pods/exec, create jobs, patch jobs, delete jobs; .*-n tracers`)

	s.kubectl("label", "namespace", "guarded", "pod-security.kubernetes.io/enforce=baseline").exits(0)
	s.matches(s.plugin("trace --all --context dev").exits(failed).output(), `Pod Security forbids .*--tracer-namespace.*enforce=privileged`)
	s.becomesEmpty()

	tracers.kubectl("label", "namespace", "tracers", "pod-security.kubernetes.io/enforce=privileged").exits(0)
	tracers.grant()
	s.plugin("trace --all --context dev --tracer-namespace tracers --timeout 10ms --strict").exits(0)
	tracers.becomesEmpty()
}

func TestMistakesStartNothing(t *testing.T) {
	s := begin(t, "mistaken")
	for line, want := range map[string]string{
		"trace":                     `which pods`,
		"trace web -l app=web":      `either names or selectors`,
		"trace deploy/none":         `"none" not found`,
		"trace --all":               `no pod to trace`,
		"trace ns/mistaken":         `selects no pods`,
		"trace --all --format=jsno": `--format "jsno": want text`,
		"trace --all --pid 1":       `unknown flag`,
	} {
		s.matches(s.plugin(line).exits(failed).output(), want)
	}
	p := s.plugin("trace --all")
	p.cmd.Env = append(p.cmd.Env, imageVariable+"=")
	s.matches(p.exits(failed).output(), `no image: .*make image`)
	s.becomesEmpty()
}

func TestTheDaemonSetIsValid(t *testing.T) {
	s := begin(t, "sysreel")
	example, err := os.ReadFile("../../packaging/kubernetes/daemonset.yaml")
	s.must(err)
	p := s.kubectl("apply", "--validate=strict", "-f", "-")
	p.cmd.Stdin = strings.NewReader(string(example))
	s.matches(p.exits(0).output(), `daemonset.apps/sysreel created`)
	if granted := regexp.MustCompile(`add: \[(.*)\]`).FindStringSubmatch(string(example))[1]; "["+strings.ReplaceAll(granted, ",", "")+"]" != fmt.Sprint(capabilities) {
		t.Errorf("the example has %s, and the plugin %s", granted, capabilities)
	}
}
