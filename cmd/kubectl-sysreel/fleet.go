package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const (
	// While the pods start, the pause between two looks grows from the first of these to the second.
	firstPause, longestPause = 200 * time.Millisecond, 2 * time.Second
	// atOnce bounds the requests that are under way together.
	atOnce = 16
	// removalTimeout bounds the removal of the jobs, which the lease does otherwise.
	removalTimeout = 20 * time.Second
)

// fleet is the tracing pods of one run.
type fleet struct {
	options       *options
	config        *rest.Config
	core          coreclient.CoreV1Interface
	batch         batchclient.BatchV1Interface
	authorization authorizationclient.AuthorizationV1Interface

	// namespace is that of the tracing pods, and run their label.
	namespace, run string
	nodes          []*node

	stopRenewing context.CancelFunc
	renewers     sync.WaitGroup
}

// newFleet finds the targets and checks the user's rights. It changes nothing in the cluster.
func newFleet(ctx context.Context, o *options, names []string) (*fleet, error) {
	config, err := o.kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	namespace, _, err := o.kube.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	// The client's own limit of five requests a second would let the leases of many nodes run out.
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	f := &fleet{options: o, config: config, namespace: cmp.Or(o.tracerNamespace, namespace), run: strings.ToLower(rand.Text()[:8])}
	var errs [3]error
	f.core, errs[0] = coreclient.NewForConfig(config)
	f.batch, errs[1] = batchclient.NewForConfig(config)
	f.authorization, errs[2] = authorizationclient.NewForConfig(config)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	pods, err := f.findPods(ctx, namespace, names)
	if apierrors.IsForbidden(err) && !o.allNamespaces {
		return nil, fmt.Errorf("%w; %s", err, grantCure(namespace))
	} else if err != nil {
		return nil, err
	}
	if f.nodes, err = groupByNode(pods); err != nil {
		return nil, err
	}
	return f, f.checkAccess(ctx)
}

func (f *fleet) forEach(do func(*node)) {
	var workers sync.WaitGroup
	turns := make(chan struct{}, atOnce)
	for _, n := range f.nodes {
		turns <- struct{}{}
		workers.Go(func() {
			defer func() { <-turns }()
			do(n)
		})
	}
	workers.Wait()
}

// start returns when each node has a running pod or has failed.
func (f *fleet) start(ctx context.Context) error {
	var renewing context.Context
	renewing, f.stopRenewing = context.WithCancel(context.Background())
	ctx, cancel := context.WithTimeout(ctx, f.options.startTimeout)
	defer cancel()
	f.forEach(func(n *node) {
		created := time.Now()
		job, err := f.batch.Jobs(f.namespace).Create(ctx, f.job(n.name), meta.CreateOptions{})
		if err != nil {
			n.fail(fmt.Errorf("create its job: %w", err))
			return
		}
		n.job, n.jobUID, n.waiting = job.Name, job.UID, "the job has no pod yet"
		f.renewers.Go(func() { f.renew(renewing, n.job, created) })
	})
	for pause := firstPause; ; pause = min(pause+pause/4, longestPause) {
		if err := f.look(ctx); err != nil {
			return err
		}
		if !slices.ContainsFunc(f.nodes, (*node).starting) {
			return nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			for _, n := range f.nodes {
				if n.starting() {
					n.fail(fmt.Errorf("the tracing pod has not started within %v: %s; see --start-timeout", f.options.startTimeout, n.waiting))
				}
			}
			return nil
		}
	}
}

// renew keeps a job's deadline a lease ahead. The cluster counts that from the job's start.
func (f *fleet) renew(ctx context.Context, job string, created time.Time) {
	const renewalsPerLease = 4
	every := f.options.lease / renewalsPerLease
	for ticks := time.Tick(every); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		// The wall clock, unlike the monotonic one, goes on while this machine sleeps.
		deadline := time.Since(created.Round(0)) + f.options.lease + time.Second
		patch := fmt.Appendf(nil, `{"spec":{"activeDeadlineSeconds":%d}}`, deadline/time.Second)
		attempt, cancel := context.WithTimeout(ctx, every)
		_, err := f.batch.Jobs(f.namespace).Patch(attempt, job, types.MergePatchType, patch, meta.PatchOptions{})
		// After any other error the next attempt may do. If none does, the node's stream breaks and says so.
		if cancel(); apierrors.IsNotFound(err) {
			return
		}
	}
}

// look brings the nodes that are starting up to date. Its error is a refusal that holds for all nodes.
func (f *fleet) look(ctx context.Context) error {
	pods, err := f.listPods(ctx, f.namespace, meta.ListOptions{LabelSelector: runLabel + "=" + f.run})
	podless := map[types.UID]*node{}
	for _, n := range f.nodes {
		if !n.starting() {
			continue
		}
		// Anybody can set a label, so it is the owner that counts.
		at := slices.IndexFunc(pods, func(p core.Pod) bool { return len(p.OwnerReferences) > 0 && p.OwnerReferences[0].UID == n.jobUID })
		switch {
		case err != nil && ctx.Err() == nil:
			n.waiting = err.Error()
		case err != nil:
		case at >= 0:
			n.see(&pods[at])
		case n.seen:
			n.fail(fmt.Errorf("the tracing pod was removed before it ran: %s", n.waiting))
		default:
			podless[n.jobUID] = n
		}
	}
	if len(podless) == 0 {
		return nil
	}
	// It is the job's controller that admission refuses, and only an event tells of that.
	events, err := f.core.Events(f.namespace).List(ctx, meta.ListOptions{FieldSelector: "involvedObject.kind=Job,reason=FailedCreate"})
	if apierrors.IsForbidden(err) {
		for _, n := range podless {
			n.waiting = "the job has no pod, as when Pod Security forbids it, and you may not list the events that would tell"
		}
	}
	if err != nil {
		return nil
	}
	for _, e := range events.Items {
		switch n := podless[e.InvolvedObject.UID]; {
		case n == nil:
		case strings.Contains(e.Message, "violates PodSecurity"):
			return errors.New(podSecurityCure(f.namespace))
		case strings.Contains(e.Message, "forbidden") || strings.Contains(e.Message, "denied"):
			n.fail(errors.New(e.Message))
		default:
			n.waiting = e.Message
		}
	}
	return nil
}

// remove deletes the jobs. The cluster's garbage collector then deletes their pods.
func (f *fleet) remove() {
	if f.stopRenewing != nil {
		f.stopRenewing()
		f.renewers.Wait()
	}
	ctx, cancel := context.WithTimeout(context.Background(), removalTimeout)
	defer cancel()
	f.forEach(func(n *node) {
		if n.job == "" {
			return
		}
		err := f.batch.Jobs(f.namespace).Delete(ctx, n.job, meta.DeleteOptions{PropagationPolicy: new(meta.DeletePropagationBackground)})
		if err != nil && !apierrors.IsNotFound(err) {
			say("%s: the cluster will remove the job %s within %v, since this failed: %v", n.name, n.job, f.options.lease, err)
		}
	})
}
