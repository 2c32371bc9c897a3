package cli

// perfCommands are the commands of perf that sysreel lacks.
var perfCommands = []perfOption{
	{"stat iostat", "use perf to count events; sysreel trace -s counts syscalls, and sysreel record samples any event"},
	{"annotate", "use perf annotate, which reads the files of sysreel record; sysreel report --sort srcline shows the cost of each line"},
	{"inject", "use perf inject, which reads the files of sysreel record"},
	{"evlist", "sysreel report --header-only shows the events of a file"},
	{"archive buildid-cache buildid-list", "use perf, which reads the files of sysreel record; sysreel report --symfs DIR takes names from a copy of another machine's files"},
	{"c2c mem", "use perf to analyze memory accesses; sysreel record -d -W records them where the hardware can"},
	{"data", "use perf data to convert to CTF or JSON; sysreel report --format writes pprof, folded stacks and flame graphs"},
	{"sched timechart kwork", "use perf for its analysis; sysreel trace -e 'sched:*' shows the scheduler's events, and --format=perfetto draws them"},
	{"lock", "use perf lock for the kernel's locks; sysreel stuck shows who holds the locks that a process waits for"},
	{"kmem", "use perf kmem for its analysis; sysreel trace -e 'kmem:*' shows the allocator's events"},
	{"ftrace", "use perf ftrace for graphs of calls; sysreel trace --probe traces single functions"},
	{"kallsyms", "sysreel probe -F GLOB lists the kernel's functions, and /proc/kallsyms has their addresses"},
	{"config", "edit ~/.perfconfig, of which sysreel reads the trace.* keys"},
	{"test", "sysreel doctor checks what this machine allows"},
	{"bench daemon kvm", "use perf"},
}
