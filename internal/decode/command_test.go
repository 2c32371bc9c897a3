package decode_test

import (
	"testing"

	"github.com/cilium/ebpf/btf"
)

func TestFcntl(t *testing.T) {
	const lock = `{l_type=F_WRLCK, l_whence=SEEK_SET, l_start=1, l_len=2`
	straceFormat.check(t, []example{
		{every, "fcntl", of(3, 1), 0, `fcntl(3</f3>, F_GETFD) = 0`},
		{every, "fcntl", of(3, 1), 1, `fcntl(3</f3>, F_GETFD) = 0x1 (flags FD_CLOEXEC)`},
		{every, "fcntl", of(3, 3), 0x802, `fcntl(3</f3>, F_GETFL) = 0x802 (flags O_RDWR|O_NONBLOCK)`},
		{every, "fcntl", of(3, 1030, 10), 11, `fcntl(3</f3>, F_DUPFD_CLOEXEC, 10) = 11</f11>`},
		{every, "fcntl", of(3, 11), 10, `fcntl(3</f3>, F_GETSIG) = 10 (SIGUSR1)`},
		{every, "fcntl", of(3, 5, wrote{[]int16{1, 0}, gap(4), 1, 2, int32(7), gap(4)}), 0, `fcntl(3</f3>, F_GETLK, ` + lock + `, l_pid=7}) = 0`},
		{i386, "fcntl64", of(3, 13, mem{[]int16{1, 0}, []int64{1, 2}}), 0, `fcntl64(3</f3>, F_SETLK64, ` + lock + `}) = 0`},
		{every, "fcntl", of(3, 999, 5), 0, `fcntl(3</f3>, 0x3e7 /* F_??? */, 0x5) = 0`},
	})
}

func TestIoctl(t *testing.T) {
	lo := raw("lo") + raw(make([]byte, 14))
	straceFormat.check(t, []example{
		{every, "ioctl", of(3, 0x5401, wrote{[]int32{0x500, 5, 0xbf, 0x3b}, [20]byte{}}), 0,
			`ioctl(3</f3>, TCGETS, {c_iflag=ICRNL|IXON, c_oflag=NL0|CR0|TAB0|BS0|VT0|FF0|OPOST|ONLCR, c_cflag=B38400|CS8|CREAD, c_lflag=ISIG|ICANON|ECHO|ECHOE|ECHOK, ...}) = 0`},
		{every, "ioctl", of(3, 0x5413, wrote{[]int16{24, 80, 0, 0}}), 0, `ioctl(3</f3>, TIOCGWINSZ, {ws_row=24, ws_col=80, ws_xpixel=0, ws_ypixel=0}) = 0`},
		{every, "ioctl", of(3, 0x5451), 0, `ioctl(3</f3>, FIOCLEX) = 0`},
		{every, "ioctl", of(3, 0x40049409, 4), 0, `ioctl(3</f3>, BTRFS_IOC_CLONE or FICLONE, 4) = 0`},
		{bits64, "ioctl", of(3, 0x80081272, wrote{int64(512)}), 0, `ioctl(3</f3>, BLKGETSIZE64, [512]) = 0`},
		{i386, "ioctl", of(3, 0x80041272, wrote{int64(512)}), 0, `ioctl(3</f3>, BLKGETSIZE64, [512]) = 0`},
		{every, "ioctl", of(3, 0x8921, changed{mem{lo}, mem{lo, int32(1500)}}), 0, `ioctl(3</f3>, SIOCGIFMTU, {ifr_name="lo", ifr_mtu=1500}) = 0`},
		{every, "ioctl", of(3, 0x8921, mem{lo}), -19, `ioctl(3</f3>, SIOCGIFMTU, {ifr_name="lo"}) = -1 ENODEV (No such device)`},
		{every, "ioctl", of(3, 0xc008ee03, 5), 0, `ioctl(3</f3>, _IOC(_IOC_READ|_IOC_WRITE, 0xee, 0x3, 0x8), 0x5) = 0`},
	})
}

func TestFutex(t *testing.T) {
	straceFormat.check(t, []example{
		{every, "futex", of(0x5000, 129, 1, 7, 7, 7), 0, `futex(0x5000, FUTEX_WAKE_PRIVATE, 1) = 0`},
		{every, "futex", of(0x5000, 128, 0, mem{1, 2}), 0, `futex(0x5000, FUTEX_WAIT_PRIVATE, 0, {tv_sec=1, tv_nsec=2}) = 0`},
		{every, "futex", of(0x5000, 393, 4, 0, 0, -1), 0, `futex(0x5000, FUTEX_WAIT_BITSET_PRIVATE|FUTEX_CLOCK_REALTIME, 4, NULL, FUTEX_BITSET_MATCH_ANY) = 0`},
		{every, "futex", of(0x5000, 5, 1, 2, 0x6000, 0x14fff001), 0, `futex(0x5000, FUTEX_WAKE_OP, 1, 2, 0x6000, {op=FUTEX_OP_ADD, oparg=-1, cmp=FUTEX_OP_CMP_GT, cmparg=1}) = 0`},
		{i386, "futex_time64", of(0x5000, 6, 0, mem{[]int64{1 << 32, 2}}), 0, `futex_time64(0x5000, FUTEX_LOCK_PI, {tv_sec=4294967296, tv_nsec=2}) = 0`},
		{every, "futex_waitv", of(mem{[]int64{1, 0x5000, 130}}, 1, 0, 0, 1), 0,
			`futex_waitv([{val=0x1, uaddr=0x5000, flags=FUTEX2_SIZE_U32|FUTEX2_PRIVATE}], 1, 0, NULL, CLOCK_MONOTONIC) = 0`},
	})
}

func TestPrctl(t *testing.T) {
	straceFormat.check(t, []example{
		{every, "prctl", of(15, "worker"), 0, `prctl(PR_SET_NAME, "worker") = 0`},
		{every, "prctl", of(23, 21), 1, `prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) = 1`},
		{every, "prctl", of(3), 1, `prctl(PR_GET_DUMPABLE) = 1 (SUID_DUMP_USER)`},
		{every, "prctl", of(0x53564d41, 0, 0x1000, 4096, "heap"), 0, `prctl(PR_SET_VMA, PR_SET_VMA_ANON_NAME, 0x1000, 4096, "heap") = 0`},
		{x86, "arch_prctl", of(0x1003, wrote{0x5000}), 0, `arch_prctl(ARCH_GET_FS, [0x5000]) = 0`},
	})
}

func TestSandboxes(t *testing.T) {
	program := mem{int16(3), int16(0), gap(4), mem{[]uint32{0x20, 0, 0x01000015, 39, 0x06, 0x50001}}}
	straceFormat.check(t, []example{
		{every, "prctl", of(22, 2, program), 0, `prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, {len=3, filter=ADDR}) = 0`},
		{every, "seccomp", of(1, 8, program), 4, `seccomp(SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, {len=3, filter=ADDR}) = 4</f4>`},
		{every, "landlock_create_ruleset", of(0, 0, 1), 6, `landlock_create_ruleset(NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) = 6`},
		{every, "landlock_create_ruleset", of(mem{int64(1)}, 8, 0), 6, `landlock_create_ruleset({handled_access_fs=LANDLOCK_ACCESS_FS_EXECUTE}, 8, 0) = 6</f6>`},
		{every, "landlock_add_rule", of(3, 1, mem{int64(4), int32(5)}, 0), 0,
			`landlock_add_rule(3</f3>, LANDLOCK_RULE_PATH_BENEATH, {allowed_access=LANDLOCK_ACCESS_FS_READ_FILE, parent_fd=5</f5>}, 0) = 0`},
	})
	textFormat.check(t, []example{
		{every, "seccomp", of(1, 0, program), 0, `seccomp(op: SET_MODE_FILTER, flags: 0, uargs: { .len: 3, .filter: [{ .code: LD|W|ABS, .jt: 0, .jf: 0, .k: 0 }, ` +
			`{ .code: JMP|K|JEQ, .jt: 0, .jf: 1, .k: 0x27 }, { .code: RET|K, .jt: 0, .jf: 0, .k: ERRNO|0x1 }] }) = 0`},
	})
}

func TestBPFAndPerf(t *testing.T) {
	straceFormat.check(t, []example{
		{every, "bpf", of(0, mem{[]int32{2, 4, 8, 1}}, 16), 3, `bpf(BPF_MAP_CREATE, {map_type=BPF_MAP_TYPE_ARRAY, key_size=4, value_size=8, max_entries=1}, 16) = 3</f3>`},
		{every, "bpf", of(2, mem{[]int64{3, 0x5000, 0x6000, 1}}, 32), 0, `bpf(BPF_MAP_UPDATE_ELEM, {map_fd=3</f3>, key=0x5000, value=0x6000, flags=BPF_NOEXIST}, 32) = 0`},
		{every, "bpf", of(17, mem{wide{"sys_exit"}, int32(4)}, 12), 5, `bpf(BPF_RAW_TRACEPOINT_OPEN, {raw_tracepoint={name="sys_exit", prog_fd=4</f4>}}, 12) = 5</f5>`},
		{every, "perf_event_open", of(mem{[]int32{1, 64}, []int64{1, 1000, 3, 0, 0x8421, 0, 0}}, 0, -1, -1, 8), 3,
			`perf_event_open({type=PERF_TYPE_SOFTWARE, size=PERF_ATTR_SIZE_VER0, config=PERF_COUNT_SW_TASK_CLOCK, sample_freq=1000, sample_type=PERF_SAMPLE_IP|PERF_SAMPLE_TID, ` +
				`read_format=0, precise_ip=1, disabled=1, exclude_kernel=1, freq=1, ...}, 0, -1, -1, PERF_FLAG_FD_CLOEXEC) = 3</f3>`},
	})
	const link = `bpf(cmd: LINK_CREATE, uattr: { .link_create: { .prog_fd: 3</f3>, `
	textFormat.check(t, []example{
		{every, "bpf", of(28, mem{[]int32{3, 4, 0, 0, 0}}, 20), 0, link + `.target_fd: 4</f4>, .attach_type: CGROUP_INET_INGRESS, .flags: 0 } }, size: 20) = 0`},
		{every, "bpf", of(28, mem{[]int32{3, 4, 37, 0, 0}}, 20), 0, link + `.target_fd: 4, .attach_type: XDP, .flags: 0 } }, size: 20) = 0`},
		{every, "bpf", of(28, mem{[]int32{3, 4, 37, 0, 9}}, 20), 0, link + `.target_fd: 4, .attach_type: XDP, .flags: 0, ... } }, size: 20) = 0`},
		{every, "bpf", of(22, mem{[]int32{3, 1}}, 8), 0, `bpf(cmd: MAP_FREEZE, uattr: { .map_fd: 3</f3>, ... }, size: 8) = 0`},
	})
}

func TestOptionsThatAreNoInts(t *testing.T) {
	textFormat.check(t, []example{
		{every, "getsockopt", of(3, 1, 57, wrote{int64(5)}, mem{int32(8)}), 0, `getsockopt(fd: 3</f3>, level: SOCKET, optname: COOKIE, optval: [5], optlen: [8]) = 0`},
		{every, "setsockopt", of(3, 0, 32, mem{raw("\x7f\x00\x00\x01")}, 4), 0, `setsockopt(fd: 3</f3>, level: IP, optname: MULTICAST_IF, optval: "\x7f\x00\x00\x01", optlen: 4) = 0`},
	})
}

func TestIPC(t *testing.T) {
	const permissions = `{uid=1, gid=2, mode=0600, key=7, cuid=3, cgid=4}`
	perm := mem{[]int32{7, 1, 2, 3, 4, 0o600, 0}, gap(4), 0, 0}
	segment := wrote(append(perm[:4:4], 4096, []int64{1, 2, 3}, []int32{8, 9}, 1))
	const segmentText = `{shm_perm=` + permissions + `, shm_segsz=4096, shm_cpid=8, shm_lpid=9, shm_nattch=1, shm_atime=1, shm_dtime=2, shm_ctime=3}`
	semaphores := func(times ...int64) wrote { return wrote(append(perm[:4:4], times, 5)) }
	const semaphoreText = `semctl(1, 0, IPC_STAT, {sem_perm=` + permissions + `, sem_otime=1, sem_ctime=2, sem_nsems=5}) = 0`

	straceFormat.check(t, []example{
		{every, "msgget", of(0, 0o1600), 1, `msgget(IPC_PRIVATE, IPC_CREAT|0600) = 1`},
		{every, "msgsnd", of(1, mem{2, raw("hi")}, 2, 0o4000), 0, `msgsnd(1, {mtype=2, mtext="hi"}, 2, IPC_NOWAIT) = 0`},
		{every, "msgrcv", of(1, wrote{2, raw("hi, stale")}, 9, 0, 0), 2, `msgrcv(1, {mtype=2, mtext="hi"}, 9, 0, 0) = 2`},
		{every, "shmctl", of(1, 2, segment), 0, `shmctl(1, IPC_STAT, ` + segmentText + `) = 0`},
		{every, "shmat", of(1, 0, 0o10000), 0x5000, `shmat(1, NULL, SHM_RDONLY) = 0x5000`},
		{amd64, "semctl", of(1, 0, 2, semaphores(1, 0, 2, 0)), 0, semaphoreText},
		{arm64, "semctl", of(1, 0, 2, semaphores(1, 2)), 0, semaphoreText},
		{i386, "semctl", of(1, 0, 2, semaphores(1, 2)), 0, semaphoreText},
		{bits64, "semop", of(1, mem{[]int16{0, -1, 0x1000}}, 1), 0, `semop(1, [{sem_num=0, sem_op=-1, sem_flg=SEM_UNDO}], 1) = 0`},

		{i386, "ipc", of(1, 1, 1, 0, mem{[]int16{0, -1, 0}}), 0, `semop(1, [{sem_num=0, sem_op=-1, sem_flg=0}], 1) = 0`},
		{i386, "ipc", of(24, 1, 0x102, 0, segment), 0, `shmctl(1, IPC_64|IPC_STAT, ` + segmentText + `) = 0`},
		{i386, "ipc", of(24, 1, 2, 0, segment), 0, `shmctl(1, IPC_STAT, ADDR) = 0`},
		{i386, "ipc", of(3, 1, 0, 0x110, mem{3}), 0, `semctl(1, 0, IPC_64|SETVAL, [0x3]) = 0`},
		{i386, "ipc", of(0x1000c, 1, 9, 0, wrote{2, raw("hi")}, 4), 2, `msgrcv(1, {mtype=2, mtext="hi"}, 9, 4, 0) = 2`},
		{i386, "ipc", of(12, 1, 9, 0, mem{wrote{2, raw("hi")}, 4}), 2, `msgrcv(1, {mtype=2, mtext="hi"}, 9, 4, 0) = 2`},
		{i386, "ipc", of(21, 1, 0, wrote{0x5000}, 0), 0, `shmat(1, NULL, 0) = 0x5000`},

		{every, "mq_open", of("q", 0o102, 0o600, mem{0, 2, 16, 0}), 3, `mq_open("q", O_RDWR|O_CREAT, 0600, {mq_flags=0, mq_maxmsg=2, mq_msgsize=16, mq_curmsgs=0}) = 3</f3>`},
		{every, "mq_timedreceive", of(3, wrote{raw("hi")}, 16, wrote{int32(3)}, 0), 2, `mq_timedreceive(3</f3>, "hi", 16, [3], NULL) = 2`},
	})
}

func TestStructsFromBTF(t *testing.T) {
	u8, i32 := &btf.Int{Name: "unsigned char", Size: 1}, &btf.Int{Name: "int", Size: 4, Encoding: btf.Signed}
	builder, err := btf.NewBuilder([]btf.Type{&btf.Struct{Name: "loop_info64", Size: 24, Members: []btf.Member{
		{Name: "a", Type: &btf.Typedef{Name: "s32", Type: i32}},
		{Offset: 32, Type: &btf.Struct{Size: 1, Members: []btf.Member{{Name: "low", Type: u8, BitfieldSize: 4}, {Name: "high", Type: u8, Offset: 4, BitfieldSize: 4}}}},
		{Name: "name", Offset: 40, Type: &btf.Array{Index: i32, Type: &btf.Int{Name: "char", Size: 1}, Nelems: 3}},
		{Name: "state", Offset: 64, Type: &btf.Enum{Name: "state", Size: 4, Values: []btf.EnumValue{{Name: "BOUND", Value: 1}}}},
		{Name: "pair", Offset: 96, Type: &btf.Array{Index: i32, Type: i32, Nelems: 2}},
		{Name: "file_name", Offset: 160, Type: &btf.Array{Index: i32, Type: u8, Nelems: 4}},
		{Name: "flexible", Offset: 192, Type: &btf.Array{Index: i32, Type: i32}},
	}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	described := straceFormat
	if described.options.Types, err = builder.Spec(); err != nil {
		t.Fatal(err)
	}

	status := of(3, 0x4c05, wrote{int32(-1), raw("\x21ab\x00"), []int32{1, 2, 3}, raw("f\x00\x00\x00")})
	const undescribed = `ioctl(3</f3>, LOOP_GET_STATUS64, ADDR) = 0`
	described.check(t, []example{
		{bits64, "ioctl", status, 0, `ioctl(3</f3>, LOOP_GET_STATUS64, {a=-1, low=1, high=2, name="ab", state=BOUND, pair=[2, 3], file_name="f", ...}) = 0`},
		{i386, "ioctl", status, 0, undescribed},
		{every, "ioctl", of(3, 0x4c0a, mem{0}), 0, `ioctl(3</f3>, LOOP_CONFIGURE, ADDR) = 0`},
	})
	straceFormat.check(t, []example{{every, "ioctl", status, 0, undescribed}})
}
