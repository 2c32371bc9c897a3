package decode_test

import "testing"

func TestJSONKeepsShapes(t *testing.T) {
	asked := mem{int32(0), []int16{1, 0}}
	const poll = `"poll","args":{"ufds":{"in":[{"fd":0,"events":["POLLIN"]}]`
	const option = `"getsockopt","args":{"fd":0,"level":"SOL_SOCKET","optname":"SO_TYPE",`
	jsonFormat.check(t, []example{
		{every, "fcntl", of(0, 3), 0x802, `"fcntl","args":{"fd":0,"cmd":"F_GETFL"},"ret":2050,"ret_decoded":["O_RDWR","O_NONBLOCK"]}`},
		{every, "prctl", of(3), 1, `"prctl","args":{"option":"PR_GET_DUMPABLE"},"ret":1,"ret_decoded":"SUID_DUMP_USER"}`},
		{x86, "poll", of(asked, 1, 0), 0, poll + `},"nfds":1,"timeout_msecs":0},"ret":0}`},
		{x86, "poll", of(changed{asked, mem{int32(0), []int16{1, 1}}}, 1, 0), 1, poll + `,"out":[{"fd":0,"revents":["POLLIN"]}]},"nfds":1,"timeout_msecs":0},"ret":1}`},
		{every, "getsockopt", of(0, 1, 3, wrote{int32(2)}, mem{int32(4)}), 0, option + `"optval":2,"optlen":{"in":4,"out":4}},"ret":0}`},
		{every, "getsockopt", of(0, 1, 3, 0, mem{int32(4)}), -9, option + `"optval":null,"optlen":{"in":4}},"ret":-1,"errno":"EBADF"}`},
	})
}
