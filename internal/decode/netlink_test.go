package decode_test

import (
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"sysreel/internal/abi"
	"sysreel/internal/event"
	"sysreel/internal/output/outputtest"
)

// netlinkFD plus a protocol is a netlink socket of the made-up process.
const netlinkFD = 700

func netlinkSocket(n int32) *event.FD {
	return &event.FD{Number: n, Kind: event.Socket, Inode: 1, Socket: event.SocketInfo{Family: 16, Type: 3, Protocol: uint16(n - netlinkFD)}}
}

func message(kind, flags uint16, body ...raw) raw {
	joined := join(body)
	b, _ := binary.Append(nil, binary.LittleEndian, []uint32{uint32(16 + len(joined)), uint32(kind) | uint32(flags)<<16, 1, 0})
	return raw(b) + joined
}

func attribute(kind uint16, data ...raw) raw {
	joined := join(data)
	b, _ := binary.Append(nil, binary.LittleEndian, []uint16{uint16(4 + len(joined)), kind})
	return raw(b) + joined + raw(make([]byte, -len(joined)&3))
}

func join(parts []raw) (all raw) {
	for _, p := range parts {
		all += p
	}
	return all
}

func (f format) call(t *testing.T, name string, ret int, args ...any) string {
	p, c := newCall(abi.AMD64, outputtest.Number(abi.AMD64, name), args)
	p.run(planFor(t, abi.AMD64, f.options), c, int64(ret))
	return f.line(c)
}

func (f format) received(t *testing.T, protocol int, data raw) string {
	return f.call(t, "recvfrom", len(data), netlinkFD+protocol, wrote{data}, 65536, 0, 0, 0)
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("no %s\nin %s", want, got)
		}
	}
}

var (
	newRoute = message(24, 0x405, "\x02\x10\x00\x00\xfe\x03\x00\x01\x00\x00\x00\x00", attribute(1, "\x0a\x09\x00\x00"),
		attribute(9, "\x10\x00\x00\x00\x02\x00\x00\x00", attribute(5, "\x0a\x00\x00\x01")), attribute(999, "x"), attribute(999, "y"))
	refusal  = message(2, 0x200, "\x9b\xff\xff\xff", newRoute, attribute(1, "no way\x00"))
	newLink  = message(16, 0, raw(make([]byte, 16)), attribute(3, "lo\x00"), attribute(4, "\x01"), attribute(0x8000|52, attribute(53, "a\x00"), attribute(53, "b\x00")))
	wireless = message(16, 0, "\x01\x02\x00\x00", attribute(2, "nl80211\x00"), attribute(1, "\x20\x00"), attribute(4, "\x00\x00\x00\x00")) +
		message(32, 0, "\x07\x01\x00\x00", attribute(4, "wlan0\x00")) + message(33, 0, "\x07\x01\x00\x00", attribute(4, "x"))
	listener = message(20, 2, "\x02\x0a\x00\x00\x00\x50\x00\x00\x7f\x00\x00\x01", raw(make([]byte, 60)), attribute(4, "cubic\x00"))
)

func TestNetlinkMessages(t *testing.T) {
	contains(t, jsonFormat.received(t, 0, refusal), `"ubuf":{"base64":`, `"error":"ENETUNREACH"`, `"RTA_DST":"10.9.0.0"`,
		`"rtnh_ifindex":2,"attrs":{"RTA_GATEWAY":"10.0.0.1"}`, `"999":{"base64":"eA=="},"999#2":{"base64":"eQ=="}`, `"attrs":{"NLMSGERR_ATTR_MSG":"no way"}`)
	contains(t, jsonFormat.received(t, 0, newLink), `{"IFLA_IFNAME":"lo","IFLA_MTU":{"base64":"AQ=="},"IFLA_PROP_LIST":["a","b"]}`)
	contains(t, jsonFormat.received(t, 0, newRoute[:30]), `"cut":true}]`)
	contains(t, jsonFormat.received(t, 4, listener), `"idiag_state":"TCP_LISTEN"`, `"idiag_sport":80,"idiag_dport":0,"idiag_src":"127.0.0.1"`, `"INET_DIAG_CONG":"cubic"`)
	contains(t, jsonFormat.received(t, 16, wireless), `"nlmsg_type":"nl80211"`, `"cmd":"NL80211_CMD_NEW_INTERFACE"`, `"NL80211_ATTR_IFNAME":"wlan0"`,
		`"header":{"cmd":7,"version":1},"data":`)
	contains(t, textFormat.received(t, 15, "add@/devices/virtual/net/v0"), `ubuf: "add@/devices/virtual/net/v0"`)
}

func TestNetlinkMessageInTwoBuffers(t *testing.T) {
	line := jsonFormat.call(t, "writev", len(newRoute), netlinkFD, mem{mem{newRoute[:28]}, 28, mem{newRoute[28:]}, len(newRoute) - 28}, 2)
	if strings.Count(line, `"netlink":[`) != 1 {
		t.Errorf("want only the first buffer taken for a message: %s", line)
	}
}

func TestDamagedNetlinkMessages(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for protocol, data := range map[int]raw{0: refusal + newLink, 4: listener, 16: wireless} {
		for range 1000 {
			b := []byte(data[:1+random.IntN(len(data))])
			for range random.IntN(4) {
				b[random.IntN(len(b))] = byte(random.IntN(64))
			}
			straceFormat.received(t, protocol, raw(b))
			if line := jsonFormat.received(t, protocol, raw(b)); !json.Valid([]byte(`{"name":` + line)) {
				t.Fatalf("%x gives %s", b, line)
			}
		}
	}
}

func TestRareCommands(t *testing.T) {
	zeros := func(n int) raw { return raw(make([]byte, n)) }
	for _, e := range []struct {
		name       string
		ret        int
		args       []any
		text, json string
	}{
		{"prctl", 0, of(65, 1, 0, 0, 0), `arg2: REFUSE_EXEC_GAIN,`, `"arg2":1,"arg2_decoded":["PR_MDWE_REFUSE_EXEC_GAIN"],"arg3":0`},
		{"prctl", 0, of(62, 0, 0, 0, wrote{uint64(9)}), `arg5: [0x9]`, `"arg5_decoded":9`},
		{"setsockopt", 0, of(3, 132, 2, mem{[]uint16{1, 2, 3, 4}}, 8), `optname: INITMSG, optval: { .sinit_num_ostreams: 1,`, `"optval_decoded":{"sinit_num_ostreams":1,`},
		{"setsockopt", 0, of(3, 0, 42, mem{2, loopback, zeros(112)}, 136), `.gr_group: { .sa_family: INET, .sin_port: 80`, `"optval_decoded":{"gr_interface":2,`},
		{"bind", 0, of(3, mem{raw("\x26\x00hash"), zeros(18), raw("sha1"), zeros(60)}, 88), `.salg_name: "sha1"`, `"sa_data_decoded":{"sa_family":"AF_ALG","salg_type":"hash"`},
		{"keyctl", 2, of(25, mem{[]int32{5, 2, 2}, zeros(28)}, "enc=raw", mem{raw("ab")}, wrote{raw("cd")}), `.key_id: 5, .in_len: 2`, `"arg4_decoded":{"base64":"YWI="}`},
		{"quotactl", 0, of(0x580300, "/dev/a", 7, wrote{raw("\x01\x01\x00\x00\x07\x00\x00\x00"), uint64(9), zeros(96)}), `.d_id: 7, .d_blk_hardlimit: 9,`, `"addr_decoded":{"d_version":1,`},
		{"io_uring_register", 0, of(3, 8, wrote{raw("\x01\x01"), zeros(14), raw("\x00\x00\x01\x00"), zeros(12)}, 2), `.ops: [{ .op: NOP, .flags: SUPPORTED }]`, `"arg_decoded":{"last_op":"IORING_OP_READV"`},
		{"io_uring_register", 0, of(3, 13, mem{[]uint32{1, 0, 0, 0}, mem{int32(4)}, 0}, 32), `.data: [4</f4>]`, `"arg_decoded":{"nr":1,`},
		{"ptrace", 33, of(0x420e, 9, 88, wrote{raw("\x02\x00\x00\x00\x3e\x00\x00\xc0"), 1, 2, -2, raw("\x01")}), `.exit: { .rval: -2, .is_error: 1 }`, `"data_decoded":{"op":"PTRACE_SYSCALL_INFO_EXIT"`},
	} {
		contains(t, textFormat.call(t, e.name, e.ret, e.args...), e.text)
		contains(t, jsonFormat.call(t, e.name, e.ret, e.args...), e.json)
	}
}
