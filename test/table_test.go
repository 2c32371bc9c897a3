package test

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// mountTracefs starts a script for withMounts.
const mountTracefs = `[ -d /sys/kernel/tracing/events ] || mount -nt tracefs tracefs /sys/kernel/tracing; `

// entryPoints has the calls that tracefs lists under another name than their own.
var entryPoints = map[string]string{
	"newfstat": "fstat", "newlstat": "lstat", "newstat": "stat", "newuname": "uname",
	"sendfile64": "sendfile", "umount": "umount2",
}

// kernelSyscalls returns the names of the arguments of the kernel's syscalls.
func (s *scene) kernelSyscalls() map[string][]string {
	formats := s.command("sh", "-c", "cat /sys/kernel/tracing/events/syscalls/sys_enter_*/format").withMounts(mountTracefs + `exec "$@"`)
	event := regexp.MustCompile(`(?ms)^name: sys_enter_(\w+)$(.*?)^print fmt`)
	// An argument takes 8 bytes, unlike the common fields and those of __data_loc.
	argument := regexp.MustCompile(`(\w+);\toffset:\d+;\tsize:8;`)
	calls := map[string][]string{}
	for _, m := range event.FindAllStringSubmatch(formats.exits(0).stdout(), -1) {
		name := cmp.Or(entryPoints[m[1]], m[1])
		calls[name] = nil
		for _, a := range argument.FindAllStringSubmatch(m[2], -1) {
			calls[name] = append(calls[name], a[1])
		}
	}
	if len(calls) < 250 {
		s.Fatalf("tracefs lists %d syscalls", len(calls))
	}
	return calls
}

// argumentNames returns the keys of a call's args, sorted.
func argumentNames(call object) []string {
	args, _ := call.get("args")
	members, _ := args.(map[string]any)
	return slices.Sorted(maps.Keys(members))
}

func TestEverySyscallOfTheKernelIsKnown(t *testing.T) {
	s := begin(t)
	tr := s.json("arguments", "every_number").finish()
	shown := map[string][]string{}
	for _, call := range tr.all("type=syscall") {
		name := call.text("name")
		shown[name] = append(shown[name], argumentNames(call)...)
	}
	for name, want := range s.kernelSyscalls() {
		got, known := shown[name]
		slices.Sort(got)
		if got = slices.Compact(got); !known {
			t.Errorf("%s(%s) is not in the table", name, strings.Join(want, ", "))
		} else if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("%s(%s) is shown with %s", name, strings.Join(want, ", "), got)
		}
	}
}
