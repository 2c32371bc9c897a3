package decode

import "sysreel/internal/abi"

const fanotifyClass = 0xc

var notifyCalls = []*row{
	sys("inotify_init", nil).returns(fd),
	sys("inotify_init1", args{{"flags", flags(u32, abi.InotifyFlags)}}).returns(fd),
	sys("inotify_add_watch", args{{"fd", fd}, {"pathname", path}, {"mask", flags(u32, abi.InotifyEvents)}}),
	sys("inotify_rm_watch", args{{"fd", fd}, {"wd", i32}}),
	sys("fanotify_init", args{
		{"flags", bitfield(u32, oneOf(fanotifyClass, abi.FanotifyClasses), anyOf(abi.FanotifyFlags))},
		{"event_f_flags", fileOpenFlags},
	}).returns(fd),
	sys("fanotify_mark", args{
		{"fanotify_fd", fd}, {"flags", flags(u32, abi.FanotifyMarkFlags)}, {"mask", flags(u64, abi.FanotifyEvents)},
		{"dfd", dirFD}, {"pathname", path},
	}),
	sys("eventfd", args{{"count", u32}}).returns(fd),
	sys("eventfd2", args{{"count", u32}, {"flags", flags(u32, abi.EventfdFlags)}}).returns(fd),
}
