package cli

// perfRecordOptions are the options of perf record that record has no flag for.
var perfRecordOptions = []perfOption{
	{"-P --period", ""},
	{"--buildid-all", ""},
	{"--no-bpf-event", ""},
	{"--no-buffering", ""},
	{"--strict-freq", ""},
	{"--tail-synthesize", ""},
	{"--timestamp-boundary", ""},
	{"--running-time", ""},
	{"--proc-map-timeout=", ""},
	{"--num-thread-synthesize=", ""},
	{"--mmap-flush=", ""},

	{"--group", "put the events in braces, as in -e '{cycles,instructions}'"},
	{"-n --no-samples", "use perf stat to count without sampling; -s adds the counts of threads to the samples"},
	{"-I --intr-regs --user-regs", "use perf record to sample registers; --call-graph dwarf has those that stacks need, and trace --probe shows values"},
	{"-r --realtime", "sysreel raises its own priority where it may; start it under chrt for a real-time one"},
	{"--aio --threads --affinity", "one thread writes the file; give a greater -m if samples are lost, or start sysreel under taskset"},
	{"--aux-sample", "use perf record to attach a hardware trace to samples; -S writes its last part on a signal"},
	{"--buildid-mmap", "leave it out: build ids are read as the files are mapped, in containers too"},
	{"--clang-path --clang-opt", "no BPF source is compiled; --filter and trace --probe take expressions"},
	{"--control", "-D and --timeout say when to record, and SIGUSR2 drives -S and --switch-output"},
	{"--debuginfod", "leave it out: recording needs no debug information"},
	{"--kcore", "use perf record for a copy of the kernel's code; perf script reads /proc/kcore on the same boot"},
	{"--namespaces", "--all-cgroups tells containers apart"},
	{"--switch-output-event", "--switch-output takes a signal, a size or a time; trace record --trigger keeps what led to an event"},
	{"--vmlinux", "leave it out: the kernel's names come from /proc/kallsyms"},
}
