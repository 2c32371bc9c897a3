package decode

import "sysreel/internal/abi"

var (
	rwFlags     = flags(u32, abi.RWFlags)
	spliceFlags = flags(u32, abi.SpliceFlags)

	readVector  = filledVector("vlen")
	writeVector = in(iovecs(by("vlen")))
	// highOffset is the half of an offset that a 64-bit kernel ignores. On i386
	// it is part of pos_l.
	highOffset = ulong.except(abi.I386, absent).hidden()

	// memoryRange is an iovec whose data is not shown.
	memoryRange = structure(fields{{"iov_base", ptr}, {"iov_len", ulong}})
)

// filledVector points to as many iovecs as the named argument says, which the call fills.
func filledVector(count string) *kind {
	return out(filledIovecs(by(count), byResult)).orRefused(array(memoryRange, by(count)))
}

// movedOffset points to an offset that the call advances.
func movedOffset(k *kind) *kind {
	return inout(k).shownBy(func(d *Decoder, v datum) {
		if !d.w.Brief() || v.n == 0 || !foundSome(d) {
			d.showChange(k, v.n)
			return
		}
		d.w.BeginChange()
		d.showAt(&d.call.In, k, v.n)
		d.w.Changed()
		d.showAt(&d.call.Out, k, v.n)
		d.w.EndChange()
	})
}

// transferCalls move data.
var transferCalls = []*row{
	sys("read", args{{"fd", fd}, {"buf", out(payload(byResult))}, {"count", ulong}}).in(groupIO),
	sys("write", args{{"fd", fd}, {"buf", in(payload(by("count")))}, {"count", ulong}}).in(groupIO),
	sys("pread64", args{{"fd", fd}, {"buf", out(buffer(byResult))}, {"count", ulong}, {"pos", i64}}),
	sys("pwrite64", args{{"fd", fd}, {"buf", in(buffer(by("count")))}, {"count", ulong}, {"pos", i64}}),
	sys("readv", args{{"fd", fd}, {"vec", readVector}, {"vlen", ulong}}),
	sys("writev", args{{"fd", fd}, {"vec", writeVector}, {"vlen", ulong}}),
	sys("preadv", args{{"fd", fd}, {"vec", readVector}, {"vlen", ulong}, {"pos_l", i64}}),
	sys("pwritev", args{{"fd", fd}, {"vec", writeVector}, {"vlen", ulong}, {"pos_l", i64}}),
	sys("preadv2", args{{"fd", fd}, {"vec", readVector}, {"vlen", ulong}, {"pos_l", i64}, {"pos_h", highOffset}, {"flags", rwFlags}}),
	sys("pwritev2", args{{"fd", fd}, {"vec", writeVector}, {"vlen", ulong}, {"pos_l", i64}, {"pos_h", highOffset}, {"flags", rwFlags}}),

	sys("sendfile", args{{"out_fd", fd}, {"in_fd", fd}, {"offset", movedOffset(long)}, {"count", ulong}}).in(groupNetwork),
	sys("sendfile64", args{{"out_fd", fd}, {"in_fd", fd}, {"offset", movedOffset(i64)}, {"count", ulong}}).in(groupNetwork),
	sys("copy_file_range", args{{"fd_in", fd}, {"off_in", reported(i64)}, {"fd_out", fd}, {"off_out", reported(i64)}, {"len", ulong}, {"flags", u32}}),
	sys("splice", args{{"fd_in", fd}, {"off_in", reported(i64)}, {"fd_out", fd}, {"off_out", reported(i64)}, {"len", ulong}, {"flags", spliceFlags}}),
	sys("tee", args{{"fdin", fd}, {"fdout", fd}, {"len", ulong}, {"flags", spliceFlags}}),
	sys("vmsplice", args{{"fd", fd}, {"uiov", in(iovecs(by("nr_segs")))}, {"nr_segs", ulong}, {"flags", spliceFlags}}),

	sys("process_vm_readv", args{
		{"pid", i32}, {"lvec", filledVector("liovcnt")}, {"liovcnt", ulong},
		{"rvec", in(array(memoryRange, by("riovcnt")))}, {"riovcnt", ulong}, {"flags", ulong},
	}),
	sys("process_vm_writev", args{
		{"pid", i32}, {"lvec", in(iovecs(by("liovcnt")))}, {"liovcnt", ulong},
		{"rvec", in(array(memoryRange, by("riovcnt")))}, {"riovcnt", ulong}, {"flags", ulong},
	}),
}
