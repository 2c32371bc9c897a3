package capture

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"
)

func kernelWith(t *testing.T, functions ...string) *Kernel {
	t.Helper()
	var b btf.Builder
	for _, name := range functions {
		if _, err := b.Add(&btf.Func{Name: name, Type: &btf.FuncProto{Return: &btf.Void{}}}); err != nil {
			t.Fatal(err)
		}
	}
	raw, err := b.Marshal(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	types, err := btf.LoadSpecFromReader(bytes.NewReader(raw))
	if err != nil {
		t.Fatal(err)
	}
	return &Kernel{Types: types}
}

func TestOldKernelIsNamedAsTheCause(t *testing.T) {
	// Before Linux 5.11 the first thing to fail is the limit on locked memory.
	err := kernelWith(t, "schedule").explain(unix.EPERM)
	if !errors.Is(err, ErrTooOld) || !strings.Contains(err.Error(), "bpf_loop") {
		t.Errorf("got %v", err)
	}
}

func TestVerifierLogStaysOutOfTheMessage(t *testing.T) {
	err := kernelWith(t, "bpf_loop", "bpf_copy_from_user_task").explain(&ebpf.VerifierError{Cause: unix.EACCES, Log: []string{"R1 invalid"}})
	refused, ok := errors.AsType[*RefusedError](err)
	if !ok || len(refused.Log) != 1 || strings.Contains(err.Error(), "R1") {
		t.Errorf("got %v", err)
	}
}

func TestSeccompSeesUretprobes(t *testing.T) {
	for release, want := range map[string]bool{
		"6.1.0-40-cloud-amd64": false, "6.11.0-9-generic": true, "6.12.13": true, "6.12.43+deb12-cloud-amd64": false,
		"6.13.2-arch1": true, "6.13.3": false, "7.11.0": false,
	} {
		if got := seccompSeesUretprobes(release); got != want {
			t.Errorf("%s: got %t", release, got)
		}
	}
}
