package abi

import (
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSyscall(t *testing.T) {
	for _, tt := range []struct {
		id   ID
		nr   int32
		want string
	}{
		{AMD64, 20, "writev"},
		{I386, 20, "getpid"},
		{ARM64, 20, "epoll_create1"},
		{I386, 140, "_llseek"},
		{ARM64, 79, "newfstatat"},
		{ARM64, 244, ""},
		{I386, 472, "fchroot"},
		{Native, unix.SYS_OPENAT, "openat"},
		{AMD64, -1, ""},
		{AMD64, 1 << 30, ""},
		{Foreign, 0, ""},
	} {
		if got := tt.id.Syscall(tt.nr); got != tt.want {
			t.Errorf("%v.Syscall(%d) = %q, want %q", tt.id, tt.nr, got, tt.want)
		}
	}
}

func TestErrno(t *testing.T) {
	for n, want := range map[int]errno{
		-1:  {},
		0:   {},
		2:   {"ENOENT", "No such file or directory"},
		11:  {"EAGAIN", "Resource temporarily unavailable"},
		41:  {},
		95:  {"EOPNOTSUPP", "Operation not supported"},
		516: {"ERESTART_RESTARTBLOCK", "Interrupted by signal"},
		524: {"ENOTSUPP", "Unknown error 524"},
		531: {"ENOGRACE", "Unknown error 531"},
		532: {},
	} {
		if name, message := Errno(n); (errno{name, message}) != want {
			t.Errorf("Errno(%d) = %q, %q, want %q", n, name, message, want)
		}
	}
}

func TestSignalName(t *testing.T) {
	for n := range int32(32) {
		if got, want := SignalName(n), unix.SignalName(syscall.Signal(n)); got != want {
			t.Errorf("SignalName(%d) = %q, want %q", n, got, want)
		}
	}
	for n, want := range map[int32]string{-1: "", 32: "SIGRTMIN", 34: "SIGRT_2", 64: "SIGRT_32", 65: ""} {
		if got := SignalName(n); got != want {
			t.Errorf("SignalName(%d) = %q, want %q", n, got, want)
		}
	}
}

func TestValuesDifferByABI(t *testing.T) {
	const absent = ^uint64(0)
	for _, tt := range []struct {
		set  *Set
		name string
		want [Count]uint64
	}{
		{OpenFlags, "O_DIRECTORY", [...]uint64{0x10000, 0x10000, 0x4000, absent}},
		{MmapFlags, "MAP_32BIT", [...]uint64{0x40, 0x40, absent, absent}},
		{MmapProt, "PROT_BTI", [...]uint64{absent, absent, 0x10, absent}},
		{SiCodes, "SI_TKILL", [...]uint64{0xfffffffa, 0xfffffffa, 0xfffffffa, absent}},
		{CloneFlags, "CLONE_INTO_CGROUP", [...]uint64{1 << 33, 1 << 33, 1 << 33, absent}},
	} {
		if !strings.HasPrefix(tt.name, tt.set.Prefix) {
			t.Errorf("the set of %s has the prefix %q", tt.name, tt.set.Prefix)
		}
		for id, want := range tt.want {
			got, ok := tt.set.Value(ID(id), tt.name)
			if !ok {
				got = absent
			}
			if got != want {
				t.Errorf("%s on %v = %#x, want %#x", tt.name, ID(id), got, want)
			}
		}
	}
}
