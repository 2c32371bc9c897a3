package cli

import "slices"

const (
	forHardwareTraces = "use perf to decode a hardware trace; it reads the files of sysreel record"
	forBranches       = "use perf for branch records; it reads the files of sysreel record -b"
)

// perfReadingOptions are the options that perf report and perf script share, and that sysreel has no flag for.
var perfReadingOptions = []perfOption{
	{"--demangle", ""},
	{"--no-demangle", "names are always demangled; nm shows them as they are in the file"},
	{"--demangle-kernel", "leave it out: the kernel's functions are named as /proc/kallsyms does"},
	{"-D --dump-raw-trace", "sysreel report --stats counts the records, and sysreel script --show-task-events and its kin print them; use perf for their bytes"},
	{"-I --show-info", "--header shows the machine and the events; use perf for the topology and the caches"},
	{"-k --vmlinux", "give --kallsyms a copy of that kernel's /proc/kallsyms"},
	{"--itrace", forHardwareTraces},
	{"--stitch-lbr", forBranches},
}

// perfReportOptions are the options of perf report that report has no flag for.
func perfReportOptions() []perfOption {
	return slices.Concat(perfReadingOptions, []perfOption{
		{"--stdio-color=", ""},
		{"--ignore-vmlinux", ""},
		{"-m --modules", ""},
		{"--skip-empty", ""},
		{"--no-group", ""},
		{"--ns", ""},
		{"--no-skip-empty", "--stats counts the samples of every event"},
		{"--tui --gtk --stdio2 --samples", "--format=flamegraph -o FILE writes a page to browse"},
		{"--group --group-sort-idx --show-ref-call-graph", "each event has a table of its own, and -e picks one"},
		{"--hierarchy", "--sort with fewer keys gives the upper levels, and --comms, --dsos and --symbols the rows under one"},
		{"-p --parent -x --exclude-other --ignore-callees", "--children shows the cost of all that a function calls, and --format=folded gives stacks to grep"},
		{"-T --threads --pretty", "--sort tid -n counts the samples of each thread; use perf for the counts that record -s keeps"},
		{"-w --column-widths", "columns fit their text; -t SEPARATOR writes a table for another program"},
		{"--show-cpu-utilization --showcpuutilization", "--sort dso sets the kernel's share apart"},
		{"--socket-filter", "give -C the CPUs of that socket"},
		{"--time-quantum", "--time 10%/N reports on one slice of the recording"},
		{"--tasks --mmaps", "sysreel script --show-task-events --show-mmap-events lists them"},
		{"--raw-trace", "a tracepoint's rows are functions here; sysreel script prints its fields"},
		{"--disable-order", "leave it out: records are always put in order, in bounded memory"},
		{"-b --branch-stack --branch-history --total-cycles", forBranches},
		{"--mem-mode", "use perf for memory accesses; sysreel script -F +addr prints the addresses of record -d"},
		{"-M --disassembler-style --asm-raw --source --objdump --prefix --prefix-strip --percent-type", "use perf annotate for instructions; --sort srcline shows the cost of each line"},
	})
}

// perfSortKeys are the sort keys of perf report that report lacks.
var perfSortKeys = []perfOption{
	{"overhead_sys overhead_us overhead_guest_sys overhead_guest_us", "--sort dso sets the kernel's share apart"},
	{"parent", "--children shows the cost of all that a function calls"},
	{"socket", "sort by cpu"},
	{"cgroup_id", "sort by cgroup"},
	{"time", "--time 10%/N reports on one slice of the recording"},
	{"trace", "sysreel script prints the fields of a tracepoint"},
	{"addr symbol_size dso_size", "sort by srcline or symbol"},
	{"dso_from dso_to symbol_from symbol_to mispredict abort in_tx cycles srcline_from srcline_to ipc_lbr ipc_null addr_from addr_to", forBranches},
	{"local_weight weight transaction code_page_size local_ins_lat ins_lat local_p_stage_cyc p_stage_cyc symbol_daddr dso_daddr " +
		"locked tlb mem snoop dcacheline symbol_iaddr phys_daddr data_page_size blocked", "use perf for memory accesses"},
}

// perfScriptOptions are the options of perf script that script has no flag for.
func perfScriptOptions() []perfOption {
	return slices.Concat(perfReadingOptions, []perfOption{
		{"-a --all-cpus", ""},
		{"-s --script -g --gen-script -l --list --dlfilter --dlarg --list-dlfilters", "it runs no scripts or filters; pipe its lines to one, with -F for the columns"},
		{"-d --debug-mode", "leave it out: records that are lost or out of order always get a warning"},
		{"-L --Latency", "use perf for the interrupt and preemption flags of a tracepoint"},
		{"--addr-range", "give -S the names of functions"},
		{"--stop-bt", "--max-stack N shortens stacks"},
		{"--per-event-dump", "run it with -e for each event"},
		{"--show-kernel-path", "leave it out: the kernel is named from kallsyms, and has no file"},
		{"--dump-unsorted-raw-trace --show-bpf-events --show-text-poke-events", "sysreel report --stats counts the records; use perf to print them"},
		{"--call-trace --call-ret-trace --insn-trace --graph-function --xed --max-blocks", forHardwareTraces},
		{"--guest-code --guestkallsyms --guestmodules --guestmount --guestvmlinux", "use perf for the code of guests, or record inside the guest"},
	})
}

// perfScriptFields are the fields of perf script that script lacks.
var perfScriptFields = []perfOption{
	{"brstack brstacksym brstackinsn brstackinsnlen brstackoff", forBranches},
	{"flags callindent insn insnlen synth ipc", forHardwareTraces},
	{"data_src weight phys_addr data_page_size code_page_size ins_lat", "use perf for memory accesses; addr is the address of record -d"},
	{"srccode", "srcline gives the file and the line"},
	{"iregs uregs bpf-output metric", "use perf script, which reads the files of sysreel record"},
}
