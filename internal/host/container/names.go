// Package container finds this machine's containers, names them, and follows those that
// start later. It reads the files of the runtimes, and talks to no daemon.
package container

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sysreel/internal/event"
)

// The places where the runtimes describe a container, before they make its cgroup. An id
// takes the place of the $.
var (
	// These have the OCI configuration: containerd's, that of k3s and RKE2, and CRI-O's.
	bundles = []string{
		"run/containerd/io.containerd.runtime.v2.task/*/$/config.json",
		"run/k3s/containerd/io.containerd.runtime.v2.task/*/$/config.json",
		"run/containers/storage/overlay-containers/$/userdata/config.json",
	}
	dockerConfigs = []string{
		"var/lib/docker/containers/$/config.v2.json",
		"var/snap/docker/common/var-lib-docker/containers/$/config.v2.json",
		"home/*/.local/share/docker/containers/$/config.v2.json",
	}
	podmanLists = []string{
		"var/lib/containers/storage/*-containers/*containers.json",
		"home/*/.local/share/containers/storage/*-containers/*containers.json",
	}
)

// The kubelet makes a pod's directory before its first container, and a container's link after its start.
const (
	kubeletPods  = "var/log/pods"
	kubeletLinks = "var/log/containers"
)

// sandbox is the name that the kubelet gives to the container that holds a pod's namespaces.
const sandbox = "POD"

// maxFile bounds what is read of a runtime's file, which for a rootless one is a user's.
const maxFile = 16 << 20

// Files are the directories in which the runtimes' files are looked for.
type Files []string

// HostFiles also serve in a container that shares the host's PID namespace.
func HostFiles() Files { return Files{"/", "/proc/1/root"} }

func (f Files) glob(id string, patterns ...string) (paths []string) {
	for _, root := range f {
		for _, pattern := range patterns {
			found, _ := filepath.Glob(filepath.Join(root, strings.Replace(pattern, "$", id, 1))) // The patterns are well formed.
			paths = append(paths, found...)
		}
		if len(paths) > 0 {
			break
		}
	}
	return paths
}

// Describe names the container that has an id and a cgroup. What no file tells stays empty.
func (f Files) Describe(id, cgroupDir string) *event.Workload {
	w := event.Workload{ContainerID: id}
	for _, read := range []func(*event.Workload){f.readBundle, f.readDocker, f.readPodman, f.readKubeletLink} {
		if read(&w); w.Container != "" {
			break
		}
	}
	if w.Pod == "" {
		f.readKubeletPod(&w, cgroupDir)
	}
	return event.NewWorkload(w)
}

func (f Files) readBundle(w *event.Workload) {
	for _, path := range f.glob(w.ContainerID, bundles...) {
		var config struct{ Annotations map[string]string }
		if readJSON(path, &config) {
			takeLabels(w, config.Annotations)
		}
	}
}

func takeLabels(w *event.Workload, labels map[string]string) {
	const k8s, cri = "io.kubernetes.", "io.kubernetes.cri."
	w.Namespace = cmp.Or(labels[cri+"sandbox-namespace"], labels[k8s+"pod.namespace"])
	w.Pod = cmp.Or(labels[cri+"sandbox-name"], labels[k8s+"pod.name"])
	w.Container = cmp.Or(labels[cri+"container-name"], labels[k8s+"container.name"], labels["nerdctl/name"])
	if labels[cri+"container-type"] == "sandbox" {
		w.Container = sandbox
	}
}

type dockerConfig struct {
	Name   string
	Config struct{ Labels map[string]string }
}

func (c *dockerConfig) describe(w *event.Workload) {
	takeLabels(w, c.Config.Labels)
	w.Container = cmp.Or(w.Container, strings.TrimPrefix(c.Name, "/"))
}

func (f Files) readDocker(w *event.Workload) {
	for _, path := range f.glob(w.ContainerID, dockerConfigs...) {
		if config := new(dockerConfig); readJSON(path, config) {
			config.describe(w)
		}
	}
}

// podmanContainers returns the name of each container by its id.
func (f Files) podmanContainers() map[string]string {
	names := map[string]string{}
	for _, path := range f.glob("", podmanLists...) {
		var list []struct {
			ID    string
			Names []string
		}
		readJSON(path, &list)
		for _, c := range list {
			if len(c.Names) > 0 {
				names[c.ID] = c.Names[0]
			}
		}
	}
	return names
}

func (f Files) readPodman(w *event.Workload) { w.Container = f.podmanContainers()[w.ContainerID] }

// readKubeletLink reads a name of the form POD_NAMESPACE_CONTAINER-ID.log.
func (f Files) readKubeletLink(w *event.Workload) {
	for _, path := range f.glob(w.ContainerID, kubeletLinks+"/*-$.log") {
		if parts := strings.Split(strings.TrimSuffix(filepath.Base(path), "-"+w.ContainerID+".log"), "_"); len(parts) == 3 {
			w.Pod, w.Namespace, w.Container = parts[0], parts[1], parts[2]
		}
	}
}

// readKubeletPod reads a name of the form NAMESPACE_POD_UID. The pod's cgroup has the uid in
// its name, with underscores for hyphens if systemd has made it.
func (f Files) readKubeletPod(w *event.Workload, cgroupDir string) {
	if !strings.Contains(cgroupDir, "kubepods") {
		return
	}
	cgroupDir = strings.ReplaceAll(cgroupDir, "_", "-")
	for _, path := range f.glob("", kubeletPods+"/*") {
		if parts := strings.Split(filepath.Base(path), "_"); len(parts) == 3 && strings.Contains(cgroupDir, "pod"+parts[2]) {
			w.Namespace, w.Pod = parts[0], parts[1]
		}
	}
}

// Knows reports whether a container of that name exists, even if it does not run now.
func (f Files) Knows(name string) bool {
	for _, known := range f.podmanContainers() {
		if known == name {
			return true
		}
	}
	return slices.ContainsFunc(f.glob("", kubeletPods+"/*/*"), func(path string) bool { return filepath.Base(path) == name }) ||
		slices.ContainsFunc(f.glob("*", dockerConfigs...), func(path string) bool {
			var config dockerConfig
			var w event.Workload
			readJSON(path, &config)
			config.describe(&w)
			return w.Container == name
		})
}

// readJSON opens only regular files, since a user may have put a FIFO or a device at the path.
func readJSON(path string, into any) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return false
	}
	data, err := os.ReadFile(path)
	return err == nil && json.Unmarshal(data, into) == nil
}

// IsSandbox reports whether w only holds a pod's namespaces, and runs no program of the user's.
func IsSandbox(w *event.Workload) bool { return w.Pod != "" && w.Container == sandbox }
