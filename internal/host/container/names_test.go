package container

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestDescribe(t *testing.T) {
	id := strings.Repeat("3f", 32)
	const podCgroup = "/kubepods.slice/kubepods-pod1a_2b.slice/x"
	for name, c := range map[string]struct{ path, content, want string }{
		"containerd": {
			"run/containerd/io.containerd.runtime.v2.task/k8s.io/$/config.json",
			`{"annotations":{"io.kubernetes.cri.sandbox-namespace":"shop","io.kubernetes.cri.sandbox-name":"web-1","io.kubernetes.cri.container-name":"app"}}`,
			"shop/web-1/app",
		},
		"a sandbox": {
			"run/containerd/io.containerd.runtime.v2.task/k8s.io/$/config.json",
			`{"annotations":{"io.kubernetes.cri.sandbox-namespace":"shop","io.kubernetes.cri.sandbox-name":"web-1","io.kubernetes.cri.container-type":"sandbox"}}`,
			"shop/web-1/POD",
		},
		"nerdctl": {"run/containerd/io.containerd.runtime.v2.task/default/$/config.json", `{"annotations":{"nerdctl/name":"db"}}`, "db"},
		"CRI-O": {
			"run/containers/storage/overlay-containers/$/userdata/config.json",
			`{"annotations":{"io.kubernetes.pod.namespace":"shop","io.kubernetes.pod.name":"web-1","io.kubernetes.container.name":"app"}}`,
			"shop/web-1/app",
		},
		"Docker":             {"var/lib/docker/containers/$/config.v2.json", `{"Name":"/db","Config":{"Labels":null}}`, "db"},
		"Podman":             {"var/lib/containers/storage/overlay-containers/containers.json", `[{"id":"0","names":["x"]},{"id":"$","names":["db"]}]`, "db"},
		"the kubelet's link": {"var/log/containers/web-1_shop_app-$.log", "", "shop/web-1/app"},
		"the kubelet's pod":  {"var/log/pods/shop_web-1_1a-2b/app", "", "shop/web-1/3f3f3f3f3f3f"},
		"a broken file":      {"var/lib/docker/containers/$/config.v2.json", `{"Name":`, "3f3f3f3f3f3f"},
	} {
		root := t.TempDir()
		path := filepath.Join(root, strings.ReplaceAll(c.path, "$", id))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(c.content, "$", id)), 0o644); err != nil {
			t.Fatal(err)
		}
		if got := (Files{root}).Describe(id, podCgroup).Label(); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestFIFOIsNotOpened(t *testing.T) {
	path := filepath.Join(t.TempDir(), "containers.json")
	if err := syscall.Mkfifo(path, 0o644); err != nil {
		t.Fatal(err)
	}
	if readJSON(path, new(any)) {
		t.Error("a FIFO was read")
	}
}
