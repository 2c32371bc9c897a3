package test

import (
	"regexp"
	"strings"
	"testing"
)

func TestNetlinkRefusal(t *testing.T) {
	const calls = "sendto,recvfrom,write,recvmsg"
	t.Run("selected", func(t *testing.T) { begin(t).verify("-Z", "-e", calls, "structs", "refused").has(1, "type=syscall") })
	t.Run("whole", func(t *testing.T) {
		begin(t, needAnyKernel).verify("-e", calls, "structs", "refused").
			has(1, "recvfrom args.ubuf.cut=true args.netlink.0.attrs.IFLA_MTU=65536 !args.netlink.0.cut")
	})
}

func TestNetlinkRefusalFromAReel(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.command("sysreel", "trace", "record", "-o", s.path("reel"), "structs", "refused").exits(0)
	out := s.command("sysreel", "trace", "-i", s.path("reel"), "-Z", "-e", "%network", "-o", "/dev/stdout").exits(0).stdout()
	s.matches(out, `recvmsg\(.*\.error: ENETUNREACH, .*\.NLMSGERR_ATTR_MSG: "Nexthop has invalid gateway"`)
	if strings.Contains(out, "recvfrom") {
		t.Errorf("a reply that is no refusal is shown:\n%s", out)
	}
}

func TestFailureShowsARefusedRoute(t *testing.T) {
	s := begin(t, needHost)
	out := s.text("--failure", "--why", "-e", "%network", "--", "/bin/ip", "route", "add", "10.9.0.0/16", "via", "10.1.1.1").
		under(`exec unshare -n "$@"`).exits(2).stderr()
	s.matches(out, `recvmsg\(.*\.error: ENETUNREACH, .*\.RTA_GATEWAY: 10\.1\.1\.1.*\n    why: netlink: Nexthop has invalid gateway\n`)
	if strings.Contains(out, "sendmsg(") {
		t.Errorf("a call that did not fail is shown:\n%s", out)
	}
}

func TestSignalMaskAndRegisters(t *testing.T) {
	for program, needs := range map[string][]need{"structs": nil, "structs-i386": {needAMD64, needAnyKernel}} {
		t.Run(program, func(t *testing.T) { begin(t, needs...).verify("-e", "rt_sigreturn,ptrace", program, "state") })
	}
}

func TestCommandsAgainstStrace(t *testing.T) {
	begin(t, needHost).compare(comparison{argv: []string{"structs", "commands"}, unlike: documented})
}

// Each tracer runs in a new network namespace, so the kernel's replies are the same for both.
func TestNetlinkAgainstStrace(t *testing.T) {
	s := begin(t, needHost)
	const commands = `PATH=/usr/sbin:/usr/bin:/sbin:/bin
		ip link set lo up; ip addr add 10.0.0.1/24 dev lo; ip -4 addr
		ip route add 10.9.0.0/16 via 10.1.1.1; ip route add 10.8.0.0/16 dev lo metric 5 mtu 1400; ip route
		ip rule add from 10.0.0.0/8 table 7 priority 9; ip rule
		ip neigh add 10.0.0.2 lladdr 2:0:0:0:0:1 dev lo; ss -tlx; true`
	var (
		// A link's description has attributes that only one of the two knows.
		compared = regexp.MustCompile(`(?m)(?:sendto|sendmsg|recvmsg)\(.*nlmsg_len.*$`)
		link     = regexp.MustCompile(`^recvmsg.*RTM_NEWLINK.*IFLA_MTU`)
		varying  = regexp.MustCompile(`socket:\[\d+\]|(nlmsg_seq|nlmsg_pid|cstamp|tstamp)=-?\d+`)
	)
	var lines [2][]string
	for i, tracer := range [][]string{{"/usr/bin/strace", "-f", "-y"}, {"sysreel", "trace", "--format=strace"}} {
		out := s.path("trace" + tracer[1])
		s.command(append(tracer, "-e", "trace=sendto,sendmsg,recvmsg", "-o", out, "--", "/bin/sh", "-c", commands)...).
			under(`exec unshare -n "$@"`).exits(0)
		for _, line := range compared.FindAllString(rejoined(read(out)), -1) {
			if !link.MatchString(line) {
				lines[i] = append(lines[i], varying.ReplaceAllString(strings.ReplaceAll(line, `if_nametoindex("lo")`, "1"), "$1"))
			}
		}
	}
	if len(lines[0]) < 30 {
		t.Fatalf("strace decoded only %d calls", len(lines[0]))
	}
	for i := range max(len(lines[0]), len(lines[1])) {
		if a, b := lineAt(lines[0], i), lineAt(lines[1], i); a != b {
			t.Errorf("\nstrace:  %s\nsysreel: %s", a, b)
		}
	}
	t.Logf("%d calls compared", len(lines[0]))
}
