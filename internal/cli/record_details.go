package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"sysreel/internal/engine"
	"sysreel/internal/file/outfile"
	"sysreel/internal/file/perfdata"
	"sysreel/internal/source/perfevent"
)

// recordDetails are the less usual flags of record.
type recordDetails struct {
	details perfevent.Details
	files   engine.SampleFiles

	clock, branchFilter, snapshot, switchOutput optional
	maxSize                                     size

	anyBranch, switches, dryRun                  bool
	offCPU                                       bool
	allUser, allKernel, userChains, kernelChains bool
}

// wholeArea is the value of a bare -S.
const wholeArea = "0"

func (f *recordDetails) registerSamples(fs *pflag.FlagSet) {
	fs.BoolVar(&f.allUser, "all-user", false, "sample only user space, as the modifier u does")
	fs.BoolVar(&f.allKernel, "all-kernel", false, "sample only the kernel, as the modifier k does")
	fs.BoolVar(&f.userChains, "user-callchains", false, "leave the kernel's frames out of stacks")
	fs.BoolVar(&f.kernelChains, "kernel-callchains", false, "leave user space's frames out of stacks")
	fs.BoolVarP(&f.anyBranch, "branch-any", "b", false, "sample the last taken branches, where the CPU records them")
	fs.VarP(&f.branchFilter, "branch-filter", "j", "sample the last branches of a `LIST` of kinds, such as any_call,u")
	fs.BoolVar(&f.switches, "switch-events", false, "record each time that a thread gets or leaves a CPU")
	fs.BoolVar(&f.offCPU, "off-cpu", false, "also sample each sleep of a thread, by its length and its stack")
	fs.BoolVarP(&f.details.ThreadCounts, "stat", "s", false, "record the counts of each thread at its exit, for perf report -T")
	fs.VarP(&f.clock, "clockid", "k", "take times from `CLOCK`: monotonic (the default), monotonic_raw, realtime, boottime or tai")
}

func (f *recordDetails) registerFiles(fs *pflag.FlagSet) {
	fs.IntVarP(&f.files.Compression, "compression-level", "z", 0, "compress with zstd, at a `LEVEL` from 1 to 22")
	fs.Lookup("compression-level").NoOptDefVal = "1"
	fs.BoolVar(&f.files.Overwrite, "overwrite", false, "hold only the newest samples, as many as -m says, and write them when the file ends")
	fs.Var(&f.switchOutput, "switch-output", "start a new file `WHEN`: at each SIGUSR2 (signal), at a size such as 1G, or after a time such as 30s")
	fs.Lookup("switch-output").NoOptDefVal = "signal"
	fs.IntVar(&f.files.Keep, "switch-max-files", 0, "keep only the last `N` of those files")
	fs.BoolVar(&f.files.Stamp, "timestamp-filename", false, "add the time of its end to the name of the file")
	f.maxSize = size{bare: 1}
	fs.Var(&f.maxSize, "max-size", "stop once this much has been written")
	fs.VarP(&f.snapshot, "snapshot", "S", "write a hardware trace only at each SIGUSR2: its last `BYTES`, and with e before those at the end too")
	fs.Lookup("snapshot").NoOptDefVal = wholeArea
}

// apply completes a configuration. lbr says that stacks are to come from branch records.
func (f *recordDetails) apply(c *engine.SamplerConfig, lbr bool) error {
	f.details.AUX.Snapshots, f.files.MaxBytes = f.snapshot.set, f.maxSize.bytes
	if f.allUser && f.allKernel || f.userChains && f.kernelChains {
		return errors.New("user space and the kernel cannot both be the only one: give one of the two flags")
	}
	for bit, set := range map[uint64]bool{
		unix.PerfBitExcludeKernel: f.allUser, unix.PerfBitExcludeUser: f.allKernel,
		unix.PerfBitExcludeCallchainKernel: f.userChains, unix.PerfBitExcludeCallchainUser: f.kernelChains,
	} {
		if set {
			f.details.Exclude |= bit
		}
	}
	if f.files.Keep < 0 {
		return errors.New("--switch-max-files: want a positive number")
	}
	err := errors.Join(f.parseClock(), f.parseBranches(lbr), f.parseSnapshot(c), f.parseSwitchOutput())
	c.Details, c.Files, c.Switches, c.OffCPU = f.details, f.files, f.switches, f.offCPU
	return err
}

func (f *recordDetails) parseClock() error {
	if !f.clock.set {
		return nil
	}
	name := strings.TrimPrefix(strings.ToLower(f.clock.text), "clock_")
	for id, names := range map[int32]string{
		unix.CLOCK_MONOTONIC: "monotonic mono", unix.CLOCK_MONOTONIC_RAW: "monotonic_raw raw", unix.CLOCK_REALTIME: "realtime real",
		unix.CLOCK_BOOTTIME: "boottime boot", unix.CLOCK_TAI: "tai",
	} {
		if slices.Contains(strings.Fields(names), name) || name == fmt.Sprint(id) {
			f.details.Clock = perfevent.ClockOf(id)
			return nil
		}
	}
	return fmt.Errorf("-k %q: want monotonic, monotonic_raw, realtime, boottime or tai", f.clock.text)
}

// branchKinds are the words of -j.
var branchKinds = [...]struct {
	name string
	bit  uint64
}{
	{"any", unix.PERF_SAMPLE_BRANCH_ANY}, {"any_call", unix.PERF_SAMPLE_BRANCH_ANY_CALL}, {"any_ret", unix.PERF_SAMPLE_BRANCH_ANY_RETURN},
	{"call", unix.PERF_SAMPLE_BRANCH_CALL}, {"ind_call", unix.PERF_SAMPLE_BRANCH_IND_CALL}, {"ind_jmp", unix.PERF_SAMPLE_BRANCH_IND_JUMP},
	{"cond", unix.PERF_SAMPLE_BRANCH_COND}, {"stack", unix.PERF_SAMPLE_BRANCH_CALL_STACK},
	{"u", unix.PERF_SAMPLE_BRANCH_USER}, {"k", unix.PERF_SAMPLE_BRANCH_KERNEL}, {"hv", unix.PERF_SAMPLE_BRANCH_HV},
	{"in_tx", unix.PERF_SAMPLE_BRANCH_IN_TX}, {"no_tx", unix.PERF_SAMPLE_BRANCH_NO_TX}, {"abort_tx", unix.PERF_SAMPLE_BRANCH_ABORT_TX},
	{"save_type", unix.PERF_SAMPLE_BRANCH_TYPE_SAVE}, {"priv", unix.PERF_SAMPLE_BRANCH_PRIV_SAVE},
}

func (f *recordDetails) parseBranches(lbr bool) error {
	bits := &f.details.Branches
	switch {
	case f.anyBranch && f.branchFilter.set, lbr && (f.anyBranch || f.branchFilter.set):
		return errors.New("-b, -j and --call-graph lbr all use the CPU's one set of branch records: give one")
	case lbr:
		*bits = unix.PERF_SAMPLE_BRANCH_USER | unix.PERF_SAMPLE_BRANCH_CALL_STACK | unix.PERF_SAMPLE_BRANCH_NO_CYCLES |
			unix.PERF_SAMPLE_BRANCH_NO_FLAGS | unix.PERF_SAMPLE_BRANCH_HW_INDEX
	case f.anyBranch:
		*bits = unix.PERF_SAMPLE_BRANCH_ANY
	case f.branchFilter.set:
		var names []string
		for _, kind := range branchKinds {
			names = append(names, kind.name)
		}
		for name := range strings.SplitSeq(strings.ToLower(f.branchFilter.text), ",") {
			i := slices.Index(names, name)
			if i < 0 {
				return fmt.Errorf("-j %q: want %s", name, strings.Join(names, ", "))
			}
			*bits |= branchKinds[i].bit
		}
		if *bits&^unix.PERF_SAMPLE_BRANCH_PLM_ALL == 0 {
			*bits |= unix.PERF_SAMPLE_BRANCH_ANY
		}
	}
	return nil
}

func (f *recordDetails) parseSnapshot(c *engine.SamplerConfig) error {
	var text string
	if text, c.SnapshotAtEnd = strings.CutPrefix(f.snapshot.text, "e"); text == "" {
		return nil
	}
	most := size{bare: 1}
	if n, err := strconv.ParseUint(text, 0, 63); err == nil {
		most.bytes = n
	} else if most.Set(text) != nil {
		return fmt.Errorf("-S %q: want e, a size, or both, such as -Se64K", f.snapshot.text)
	}
	f.details.AUX.SnapshotBytes = most.bytes
	return nil
}

func (f *recordDetails) parseSwitchOutput() error {
	text, files := f.switchOutput.text, &f.files
	var every size
	switch days, isDays := strings.CutSuffix(text, "d"); {
	case !f.switchOutput.set:
		return nil
	case text == "signal":
		files.OnTrigger = true
	case text != strings.ToLower(text):
		if every.Set(text) == nil {
			files.EveryBytes = every.bytes
		}
	case isDays:
		if n, err := strconv.ParseUint(days, 10, 15); err == nil {
			files.Every = time.Duration(n) * 24 * time.Hour
		}
	default:
		files.Every, _ = time.ParseDuration(text) // It is 0 after an error.
	}
	if !files.OnTrigger && files.EveryBytes == 0 && files.Every <= 0 {
		return fmt.Errorf("--switch-output=%s: want signal, a size with B, K, M or G, or a time with s, m, h or d", text)
	}
	return nil
}

// ringSizes is the value of -m: that of the rings, that of an AUX area after a comma, or both.
type ringSizes struct {
	rings *size
	aux   *uint64
}

func (r ringSizes) String() string { return r.rings.String() }
func (r ringSizes) Type() string   { return r.rings.Type() }

func (r ringSizes) Set(text string) error {
	rings, area, hasArea := strings.Cut(text, ",")
	if hasArea {
		aux := size{bare: r.rings.bare}
		if err := aux.Set(area); err != nil {
			return err
		} else if aux.bytes == 0 {
			return errors.New("an AUX area cannot be empty")
		}
		if *r.aux = aux.bytes; rings == "" {
			return nil
		}
	}
	return r.rings.Set(rings)
}

// attachOptionalValues turns perf's -z3 and -Se into -z=3 and -S=e, up to the command.
func attachOptionalValues(fs *pflag.FlagSet, args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && len(args[i]) > 1 && args[i][0] == '-' && args[i] != "--"; i++ {
		arg := args[i]
		if name, long := strings.CutPrefix(arg, "--"); long {
			if f := fs.Lookup(name); f != nil && f.NoOptDefVal == "" {
				i++
			}
			continue
		}
		for at := 1; at < len(arg); at++ {
			f, rest := fs.ShorthandLookup(arg[at:at+1]), arg[at+1:]
			if f != nil && f.NoOptDefVal == "" {
				if rest == "" {
					i++
				}
				break
			}
			if rest != "" && (arg[at] == 'z' && strings.Contains("0123456789", rest[:1]) || arg[at] == 'S' && strings.Contains("0123456789e", rest[:1])) {
				args[i] = arg[:at+1] + "=" + rest
				break
			}
		}
	}
	return args
}

// takeStdout returns stdout under another descriptor. What the command prints then goes to stderr, as under perf.
func takeStdout() (outfile.File, error) {
	fd, err := unix.FcntlInt(uintptr(unix.Stdout), unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
	if err == nil {
		err = unix.Dup3(unix.Stderr, unix.Stdout, 0)
	}
	if err != nil {
		return outfile.File{}, os.NewSyscallError("dup stdout", err)
	}
	return outfile.File{FD: fd, Name: outfile.Stdout.Name}, nil
}

func saySwitched(path string, t perfdata.Tally) {
	say(fmt.Sprintf("%s is complete, with %s", path, countOf(t.Kept, "sample")))
}

// describeDetails returns what the closing line adds about a hardware trace and a series of
// files, and whether some of that trace is missing.
func (f *recordDetails) describeDetails(r engine.Sampled) (text string, incomplete bool) {
	if r.Files > 1 {
		text += fmt.Sprintf(", the last of %d files", r.Files)
	}
	if f.files.Overwrite {
		text += fmt.Sprintf("; %d overwritten", r.Overwritten)
	}
	aux := r.AUX
	if aux == nil {
		return text, false
	}
	text += fmt.Sprintf("; of the hardware trace %d bytes kept, %d filtered, %d lost", aux.Kept, aux.Filtered, aux.Lost)
	if aux.Gaps > 0 {
		text += fmt.Sprintf("; it has %s of unknown size: give a greater AUX area, such as -m ,64M", countOf(aux.Gaps, "gap"))
	}
	if f.snapshot.set && aux.Snapshots == 0 {
		text += "; no snapshot was taken: send SIGUSR2, or give -Se"
	}
	return text, aux.Lost > 0 || aux.Gaps > 0
}
