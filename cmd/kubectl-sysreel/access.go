package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	authorization "k8s.io/api/authorization/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A rule is one of the Role's. The plugin cannot work without its verbs, and does better with the others.
type rule struct {
	group, resources string
	verbs, others    []string
}

// rules are needed where the tracing pods run. An exec over WebSocket is a get.
var rules = []rule{
	{group: "", resources: "pods", verbs: []string{"list"}, others: []string{"get"}},
	{group: "", resources: "pods/exec", verbs: []string{"create"}, others: []string{"get"}},
	{group: "batch", resources: "jobs", verbs: []string{"create", "patch", "delete"}, others: []string{"get"}},
	{group: "", resources: "events", others: []string{"list"}},
	{group: "", resources: "services", others: []string{"get"}},
	{group: "apps", resources: "deployments,statefulsets,daemonsets,replicasets", others: []string{"get"}},
}

func printRole(w io.Writer) error {
	text := "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata:\n  name: sysreel\nrules:\n"
	for _, r := range rules {
		text += fmt.Sprintf("  - apiGroups: [%q]\n    resources: [%s]\n    verbs: [%s]\n",
			r.group, strings.ReplaceAll(r.resources, ",", ", "), strings.Join(slices.Concat(r.others, r.verbs), ", "))
	}
	_, err := io.WriteString(w, text)
	return err
}

// grantCure says how to get the Role in a namespace.
func grantCure(namespace string) string {
	return fmt.Sprintf("an administrator can allow that with: kubectl sysreel role | kubectl apply -n %[1]s -f - && "+
		"kubectl create rolebinding sysreel -n %[1]s --role=sysreel --user=YOU", namespace)
}

// checkAccess finds all that RBAC would refuse, before anything is made that could then not be removed.
func (f *fleet) checkAccess(ctx context.Context) error {
	var refused []string
	for _, r := range rules {
		resource, subresource, _ := strings.Cut(r.resources, "/")
		for _, verb := range r.verbs {
			review, err := f.authorization.SelfSubjectAccessReviews().Create(ctx, &authorization.SelfSubjectAccessReview{
				Spec: authorization.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorization.ResourceAttributes{
					Namespace: f.namespace, Group: r.group, Resource: resource, Subresource: subresource, Verb: verb,
				}},
			}, meta.CreateOptions{})
			// If the cluster will not tell, the request itself will.
			if err == nil && !review.Status.Allowed {
				refused = append(refused, verb+" "+r.resources)
			}
		}
	}
	if len(refused) > 0 {
		return fmt.Errorf("in the namespace %s, you may not %s; %s", f.namespace, strings.Join(refused, ", "), grantCure(f.namespace))
	}
	return nil
}

// podSecurityCure is for a namespace whose level forbids the tracing pods.
func podSecurityCure(namespace string) string {
	return fmt.Sprintf("Pod Security forbids the tracing pod in the namespace %s, since it needs the host's PIDs and CAP_BPF; "+
		"give --tracer-namespace with one that allows it, as after: kubectl create namespace sysreel && "+
		"kubectl label namespace sysreel pod-security.kubernetes.io/enforce=privileged", namespace)
}
