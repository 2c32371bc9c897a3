package cli

// perfProbeOptions are the options of perf probe that probe has no flag for.
var perfProbeOptions = []perfOption{
	{"-k --vmlinux", "the running kernel is described by its BTF, which has functions and their parameters; use perf probe for its lines and local variables"},
	{"-m --module", "leave it out, since the functions of loaded modules are found by their names; use perf probe for a module's file"},
	{"--symfs", "give -x the whole path, or use --target-ns PID for a container's files"},
	{"--range", "-V FUNC:LINE and -V FUNC+OFFSET show which variables can be read at one place"},
	{"--cache", "there is no cache of probes, and USDT probes need none; keep the output of -D to add a probe again"},
	{"--bootconfig", "-D prints the line for kprobe_events; use perf probe for the form of a boot configuration"},
	{"--demangle-kernel", "leave it out, and name the kernel's functions as /proc/kallsyms does"},
}
