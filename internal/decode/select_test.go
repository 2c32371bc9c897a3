package decode_test

import (
	"slices"
	"strings"
	"testing"

	"sysreel/internal/abi"
	"sysreel/internal/decode"
	"sysreel/internal/decode/plan"
)

// selected returns the names of the selected calls of amd64, in order, and
// whether calls without a name are.
func selected(t *testing.T, exprs ...string) (names []string, unknown bool) {
	set := plansFor(t, abi.AMD64, decode.Options{}, exprs...)
	for nr, name := range abi.AMD64.Syscalls() {
		if name != "" && set.Native[nr].Flags&plan.Selected != 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, set.Unknown.Flags&plan.Selected != 0
}

func TestSelect(t *testing.T) {
	for exprs, want := range map[string]string{
		"read":                              "read",
		"read,write close":                  "close read write",
		"trace=read t=write":                "read write",
		"opena*":                            "openat openat2",
		"opena* !openat2":                   "openat",
		"!openat2 opena*":                   "openat",
		"opena*,!openat2":                   "openat",
		"opena*,read trace=!openat2,openat": "read",
		"/^opena/ !/2$":                     "openat",
		"/^p{1,2}oll$,read":                 "poll ppoll read",
		"trace=?open,?nothing":              "open",
		"%%statfs":                          "fstatfs statfs ustat",
		"none":                              "",
		"!all":                              "",
		"newfstat,fstatat,umount":           "fstat newfstatat umount2",
		"mmap2,read":                        "read",
		"%clock":                            "adjtimex clock_adjtime clock_getres clock_gettime clock_settime gettimeofday settimeofday time",
		"%process": "clone clone3 execve execveat exit exit_group fork kill pidfd_send_signal rt_sigqueueinfo " +
			"rt_tgsigqueueinfo tgkill tkill vfork wait4 waitid",
	} {
		if got, unknown := selected(t, strings.Fields(exprs)...); strings.Join(got, " ") != want || unknown {
			t.Errorf("%s selects %v (and unknown calls: %t), want %s", exprs, got, unknown, want)
		}
	}
}

func TestSelectAllBut(t *testing.T) {
	all, _ := selected(t)
	for exprs, without := range map[string]string{
		"": "", "all": "", "!none": "", "!read,write": "read write", "!read !write": "read write", "all !read": "read",
	} {
		want := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(strings.Fields(without), name) })
		if got, unknown := selected(t, strings.Fields(exprs)...); !slices.Equal(got, want) || !unknown {
			t.Errorf("%q selects %d calls (and unknown calls: %t), want %d", exprs, len(got), unknown, len(want))
		}
	}
}

func TestGroups(t *testing.T) {
	for _, g := range []struct{ name, in, out string }{
		{"file", "read write openat statx unlinkat getcwd execve", "close mmap"},
		{"string", "openat memfd_create add_key fgetxattr", "read close"},
		{"%file", "openat getcwd execve quotactl", "read fstat memfd_create fgetxattr"},
		{"%desc", "read open pipe mmap poll select eventfd2 ioctl", "stat clone brk socket connect"},
		{"%network", "socket recvmsg sendfile", "read"},
		{"%signal", "kill rt_sigaction pause signalfd4", "nanosleep"},
		{"%memory", "mmap brk mlock shmat", "memfd_create"},
		{"%ipc", "semop shmget msgrcv", "pipe mq_open"},
		{"%creds", "getuid setgroups capget prctl", "chown"},
	} {
		got, _ := selected(t, g.name)
		for name := range strings.FieldsSeq(g.in + " " + g.out) {
			if want := slices.Contains(strings.Fields(g.in), name); slices.Contains(got, name) != want {
				t.Errorf("%s in %s: want %t", name, g.name, want)
			}
		}
	}
}

func TestSelectErrors(t *testing.T) {
	for expr, want := range map[string]string{
		"opneat":     `unknown syscall "opneat"; did you mean "openat"?`,
		"!READ":      `unknown syscall "READ"; did you mean "read"?`,
		"network":    `unknown syscall "network"; did you mean "%network"?`,
		"zzzzzzzz":   `unknown syscall "zzzzzzzz"`,
		"%fiel":      `unknown group "%fiel"; did you mean "%file"?`,
		"zz*":        `no syscall matches "zz*"`,
		"open[":      `read glob "open[": syntax error in pattern`,
		"/zz/":       `no syscall matches /zz/`,
		"/(":         "read /(/: error parsing regexp: missing closing ): `(`",
		"read,":      `empty syscall name in "read,"`,
		"":           `empty syscall name in ""`,
		"signal=all": `unknown qualifier "signal=" in "signal=all": only trace= is supported`,
	} {
		if _, err := decode.Select([]string{expr}); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", expr, err, want)
		}
	}
}
