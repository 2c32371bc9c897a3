package test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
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
	"fadvise64_64": "fadvise64", "arm64_personality": "personality",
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

// argumentNames returns the keys of a call's args, in order.
func (s *scene) argumentNames(call object) (names []string) {
	var raw struct{ Args json.RawMessage }
	s.must(json.Unmarshal([]byte(call.line), &raw))
	d := json.NewDecoder(bytes.NewReader(raw.Args))
	_, err := d.Token() // the brace
	s.must(err)
	for d.More() {
		name, err := d.Token()
		s.must(err)
		s.must(d.Decode(new(any)))
		names = append(names, fmt.Sprint(name))
	}
	return names
}

// unused has the arguments that sysreel leaves out because the kernel does not
// look at them: on a 64-bit ABI, or with the other values that the test passes.
var unused = map[string]string{
	"preadv": "pos_h", "preadv2": "pos_h", "pwritev": "pos_h", "pwritev2": "pos_h",
	"mknod": "dev", "mknodat": "dev", "reboot": "arg",
}

// added has the arguments that later kernels gave a call. sysreel shows those only
// under the flag that announces them, which the test sets. It also has what rt_sigreturn reads from the stack.
var added = map[string]string{"bpf": "uattr_common size_common", "rt_sigreturn": "frame"}

func TestEverySyscallOfTheKernelIsKnown(t *testing.T) {
	s := begin(t)
	fullest := map[string][]string{}
	for _, call := range s.json("arguments", "every_number").finish().all("type=syscall") {
		if name, args := call.text("name"), s.argumentNames(call); len(args) >= len(fullest[name]) {
			fullest[name] = args
		}
	}
	for name, want := range s.kernelSyscalls() {
		got, known := fullest[name]
		want = slices.DeleteFunc(want, func(arg string) bool {
			return !slices.Contains(got, arg) && slices.Contains(strings.Fields(unused[name]), arg)
		})
		got = slices.DeleteFunc(got, func(arg string) bool {
			return !slices.Contains(want, arg) && slices.Contains(strings.Fields(added[name]), arg)
		})
		if name == "clone" { // shown in one order, though each ABI has its own
			slices.Sort(got)
			slices.Sort(want)
		}
		if !known {
			t.Errorf("%s%v is not in the table", name, want)
		} else if !slices.Equal(got, want) {
			t.Errorf("%s%v is shown with %v", name, want, got)
		}
	}
}
