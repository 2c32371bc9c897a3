// Package decode holds the syscall table, which drives both sides of a trace:
// [Plans] compiles it to capture plans, and a [Decoder] reads by it what those
// plans captured and describes it to a [value.Writer].
//
// # Rows
//
// A syscall is a row of named arguments, each of a kind:
//
//	sys("read", args{{"fd", fd}, {"buf", out(buffer(byResult))}, {"count", ulong}})
//
// The names are the kernel's. A row serves every ABI that has a syscall of its
// name, unless there is another for that ABI alone (only). Its methods give the
// kind of its result (returns), its groups for selection (in) and the order of
// its registers (registers). Each family of calls is a file with a list of rows.
//
// # Kinds
//
// A kind says how a value is stored, what to capture for it and how it prints.
// The same kinds describe arguments and the fields of structs.
//
//	i16 to i64, u8 to u64, long, ulong  integers; 64 bits take two registers on i386
//	hex(k), ptr, mode, signal, port     other scalars
//	enum(k, sets...), flags(k, set)     constants; bitfield(k, parts...) mixes the two
//	fd, dirFD                           descriptors, which are named
//	path, text, label                   pointers to strings
//	in(k), out(k), inout(k)             pointers, read at the entry, the exit, or both
//	follow(k)                           a pointer in a struct, read when the struct is
//	structure(fields), union(...)       structs, laid out for each ABI as C does
//	chars(n), octets(n), inline(k, n)   arrays within a struct; pad(n)
//	buffer(n), binary(n), array(k, n)   what a pointer leads to, of length n
//	sized(k, n), blob(n, limit, show)   a struct of which n bytes count; raw bytes
//	iovecs(n), filledIovecs(n, total)   arrays of struct iovec with their data
//
// A length is fixed(n), by(name), byResult or behind(name), and may be
// atMost(name) or inBytes(). A name is that of a neighbouring field, or else of
// one further out, up to the call's arguments.
//
// Methods derive one kind from another: hidden, verbose, labeled, ifSet, showIf,
// except (another kind on one ABI, perhaps absent), storedAs and trailing. What
// the vocabulary cannot say is written by hand, with shownBy and capturedBy.
//
// # Commands
//
// Where a command decides what the later arguments are, the row gives those for
// an unknown command, and each case replaces all that follow the command:
//
//	sys("fcntl", args{{"fd", fd}, {"cmd", enum(u32, cmds)}, {"arg", hex(ulong)}}).on("cmd", cmds,
//		is("F_DUPFD F_DUPFD_CLOEXEC", args{{"arg", i32}}).returns(fd),
//		is("F_GETFD", nil).returns(flags(long, fdFlags)),
//	)
//
// A case can have cases of its own, and a union is a struct with cases. The cases
// of a multiplexer stand for other calls, by whose names they are selected:
//
//	calls("SYS_SOCKET", "socket").from("args")
//	calls("SEMOP", "semop").registers(1, 4, 2)
//	becomes("MSGRCV", sys("msgrcv", args{...}))
package decode
