package decode

import "slices"

const openCreat = 0o100

var mqueueAttributes = structure(append(fields{{"mq_flags", statusFlags.storedAs(long)}}, each(long, "mq_maxmsg mq_msgsize mq_curmsgs")...))

func mqueueTransfers(suffix string, time *kind) []*row {
	timeout := field{"u_abs_timeout", in(time)}
	return []*row{
		sys("mq_timedsend"+suffix, args{{"mqdes", fd}, {"u_msg_ptr", in(buffer(by("msg_len")))}, {"msg_len", ulong}, {"msg_prio", u32}, timeout}),
		sys("mq_timedreceive"+suffix, args{{"mqdes", fd}, {"u_msg_ptr", out(buffer(byResult))}, {"msg_len", ulong}, {"u_msg_prio", out(u32)}, timeout}),
	}
}

var mqueueCalls = slices.Concat([]*row{
	sys("mq_open", args{
		{"u_name", label}, {"oflag", fileOpenFlags}, {"mode", mode.ifSet("oflag", openCreat)}, {"u_attr", in(mqueueAttributes).ifSet("oflag", openCreat)},
	}).returns(fd),
	sys("mq_unlink", args{{"u_name", label}}),
	sys("mq_notify", args{{"mqdes", fd}, {"u_notification", in(sigevent)}}),
	sys("mq_getsetattr", args{{"mqdes", fd}, {"u_mqstat", in(mqueueAttributes)}, {"u_omqstat", out(mqueueAttributes)}}),
}, mqueueTransfers("", timespec), mqueueTransfers("_time64", timespec64))
