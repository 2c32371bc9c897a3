package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/resource"

	"sysreel/internal/event"
)

// findPods returns the pods that the names or the selectors stand for.
func (f *fleet) findPods(ctx context.Context, namespace string, names []string) (pods []core.Pod, err error) {
	o := f.options
	switch selects := o.selector != "" || o.fieldSelector != "" || o.all; {
	case selects && len(names) > 0:
		return nil, errors.New("give either names or selectors")
	case selects:
		if o.allNamespaces {
			namespace = meta.NamespaceAll
		}
		return f.listPods(ctx, namespace, meta.ListOptions{LabelSelector: o.selector, FieldSelector: o.fieldSelector})
	case len(names) == 0:
		return nil, errors.New("which pods? Give a name such as deploy/web or pod/web-7d9, a selector with -l, or --all")
	case o.allNamespaces:
		return nil, errors.New("a name is looked up in one namespace: leave out -A, or use -l")
	}
	found, err := resource.NewBuilder(o.kube).Unstructured().NamespaceParam(namespace).DefaultNamespace().ResourceNames("pods", names...).Do().Infos()
	if err != nil {
		return nil, err
	}
	for _, info := range found {
		query, err := podQuery(info.Object.(*unstructured.Unstructured))
		if err != nil {
			return nil, err
		}
		own, err := f.listPods(ctx, namespace, query)
		if err != nil {
			return nil, err
		} else if len(own) == 0 {
			say("%s has no pods", info.ObjectName())
		}
		pods = append(pods, own...)
	}
	return pods, nil
}

func (f *fleet) listPods(ctx context.Context, namespace string, query meta.ListOptions) ([]core.Pod, error) {
	list, err := f.core.Pods(namespace).List(ctx, query)
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// podQuery selects a pod itself, or the pods of anything that has a selector.
func podQuery(object *unstructured.Unstructured) (query meta.ListOptions, err error) {
	if object.GetKind() == "Pod" {
		return meta.ListOptions{FieldSelector: "metadata.name=" + object.GetName()}, nil
	}
	// A Service has plain labels where the workloads have a LabelSelector.
	if plain, _, err := unstructured.NestedStringMap(object.Object, "spec", "selector"); err == nil {
		query.LabelSelector = labels.Set(plain).String()
	} else if fields, _, err := unstructured.NestedMap(object.Object, "spec", "selector"); err == nil {
		var selector meta.LabelSelector
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector); err != nil {
			return query, err
		}
		parsed, err := meta.LabelSelectorAsSelector(&selector)
		if err != nil {
			return query, err
		}
		query.LabelSelector = parsed.String()
	}
	if query.LabelSelector == "" {
		return query, fmt.Errorf("the %s %s selects no pods: name a pod, a workload or a service", object.GetKind(), object.GetName())
	}
	return query, nil
}

// groupByNode leaves out the pods that cannot run anything now, and those that trace.
func groupByNode(pods []core.Pod) ([]*node, error) {
	nodes := map[string]*node{}
	for i := range pods {
		p := &pods[i]
		switch name := p.Namespace + "/" + p.Name; {
		case p.Labels[runLabel] != "":
		case p.Spec.NodeName == "":
			say("leaving out %s, which has no node yet", name)
		case p.Status.Phase == core.PodSucceeded || p.Status.Phase == core.PodFailed:
			say("leaving out %s, which has ended", name)
		default:
			n := cmp.Or(nodes[p.Spec.NodeName], &node{name: p.Spec.NodeName})
			if nodes[n.name] = n; !slices.Contains(n.targets, name) {
				n.targets = append(n.targets, name)
			}
		}
	}
	switch {
	case len(nodes) == 0:
		return nil, errors.New("there is no pod to trace")
	case len(nodes) > event.MaxMachines:
		return nil, fmt.Errorf("the pods are on %d nodes, and at most %d can be traced at once: select fewer", len(nodes), event.MaxMachines)
	}
	return slices.SortedFunc(maps.Values(nodes), func(a, b *node) int { return cmp.Compare(a.name, b.name) }), nil
}
