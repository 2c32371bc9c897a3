package main

import (
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// runLabel marks the jobs and pods of one run of the plugin.
	runLabel      = "sysreel/run"
	containerName = "sysreel"
)

// capabilities are all that the tracing container has. docs/kubernetes.md says what each is for.
var capabilities = []core.Capability{"BPF", "PERFMON", "SYS_NICE", "SYS_PTRACE", "DAC_READ_SEARCH", "SYSLOG"}

// job describes the tracing pod of a node. It is a Job because the cluster itself removes one whose
// deadline has passed, with its pod.
//
// The pod only waits, and the trace runs in an exec. The output of a pod's own command would be
// kept in the node's logs, and a trace holds secrets.
func (f *fleet) job(node string) *batch.Job {
	labels := map[string]string{runLabel: f.run, "app.kubernetes.io/name": "sysreel"}
	pod := core.PodSpec{
		NodeName: node, HostPID: true, RestartPolicy: core.RestartPolicyNever,
		Tolerations:                   []core.Toleration{{Operator: core.TolerationOpExists}},
		TerminationGracePeriodSeconds: new(int64(2)),
		AutomountServiceAccountToken:  new(false), EnableServiceLinks: new(false),
		Volumes: []core.Volume{{Name: "backlog", VolumeSource: core.VolumeSource{EmptyDir: &core.EmptyDirVolumeSource{}}}},
	}
	for _, name := range f.options.pullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, core.LocalObjectReference{Name: name})
	}
	container := core.Container{
		Name: containerName, Image: f.options.image, Command: []string{"sysreel", "tether"},
		Env:             []core.EnvVar{{Name: "SYSREEL_HOST", Value: node}},
		SecurityContext: securityContext(f.options.privileged),
		VolumeMounts:    []core.VolumeMount{{Name: "backlog", MountPath: "/tmp"}},
	}
	for _, dir := range []struct{ name, path string }{{"cgroups", "/sys/fs/cgroup"}, {"tracefs", "/sys/kernel/tracing"}} {
		pod.Volumes = append(pod.Volumes, core.Volume{Name: dir.name, VolumeSource: core.VolumeSource{HostPath: &core.HostPathVolumeSource{Path: dir.path}}})
		container.VolumeMounts = append(container.VolumeMounts, core.VolumeMount{Name: dir.name, MountPath: dir.path, ReadOnly: true})
	}
	pod.Containers = []core.Container{container}
	return &batch.Job{
		ObjectMeta: meta.ObjectMeta{GenerateName: "sysreel-" + f.run + "-", Labels: labels},
		Spec: batch.JobSpec{
			ActiveDeadlineSeconds: new(int64(f.options.lease.Seconds())), TTLSecondsAfterFinished: new(int32(0)), BackoffLimit: new(int32(0)),
			Template: core.PodTemplateSpec{ObjectMeta: meta.ObjectMeta{Labels: labels}, Spec: pod},
		},
	}
}

func securityContext(privileged bool) *core.SecurityContext {
	s := &core.SecurityContext{RunAsUser: new(int64(0)), ReadOnlyRootFilesystem: new(true)}
	if privileged {
		s.Privileged = &privileged
		return s
	}
	s.AllowPrivilegeEscalation = new(false)
	s.Capabilities = &core.Capabilities{Drop: []core.Capability{"ALL"}, Add: capabilities}
	// The default profiles of AppArmor and SELinux hide the processes of other containers.
	s.AppArmorProfile = &core.AppArmorProfile{Type: core.AppArmorProfileTypeUnconfined}
	s.SELinuxOptions = &core.SELinuxOptions{Type: "spc_t"}
	return s
}
