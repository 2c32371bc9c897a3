package cli

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/spf13/pflag"

	"sysreel/internal/host/target"
	"sysreel/internal/source/capture"
)

// targetFlags say whom to trace.
type targetFlags struct {
	pids, tids, excluded      []string
	all, noInherit            bool
	cpus, names               []string
	cgroups, containers, unit []string
	uid, user                 optional

	// cgroupDirs is what the three kinds of cgroup came to.
	cgroupDirs []string
}

func (f *targetFlags) register(fs *pflag.FlagSet) {
	fs.StringArrayVarP(&f.pids, "pid", "p", nil, "trace these running processes, a `LIST` such as 12,34")
	fs.StringArrayVarP(&f.tids, "tid", "t", nil, "trace this `LIST` of running threads")
	fs.BoolVarP(&f.all, "all-cpus", "a", false, "trace the whole system")
	fs.StringArrayVarP(&f.cpus, "cpu", "C", nil, "trace what runs on this `LIST` of CPUs, such as 0,2-3")
	fs.VarP(&f.uid, "uid", "u", "trace the processes of `USER`")
	fs.StringArrayVarP(&f.cgroups, "cgroup", "G", nil, "trace the cgroup v2 `PATH` and those below it")
	fs.StringArrayVar(&f.containers, "container", nil, "trace the container whose `ID` starts so")
	fs.StringArrayVar(&f.unit, "unit", nil, "trace the systemd unit `NAME`")
	fs.StringArrayVar(&f.names, "name", nil, "trace the processes whose name matches `GLOB`, later ones too")
	fs.StringArrayVar(&f.excluded, "filter-pids", nil, "leave out this `LIST` of processes and threads")
	fs.BoolVar(&f.noInherit, "no-inherit", false, "leave out the targets' child processes")
	fs.Var(&f.user, "user", "run the command as the user `NAME`")
}

// narrows reports whether a flag other than -u picks among all processes.
func (f *targetFlags) narrows() bool {
	return len(f.cpus)+len(f.names)+len(f.cgroups)+len(f.containers)+len(f.unit) > 0
}

func (f *targetFlags) any() bool {
	return f.all || f.uid.set || f.narrows() || len(f.pids)+len(f.tids) > 0
}

func (f *targetFlags) targets(argv []string) (t capture.Targets, err error) {
	t = capture.Targets{Inherit: !f.noInherit, Launches: len(argv) > 0}
	if t.Processes, err = target.ParseIDs(f.pids, "process"); err != nil {
		return t, fmt.Errorf("-p: %w", err)
	}
	if t.Threads, err = target.ParseIDs(f.tids, "thread"); err != nil {
		return t, fmt.Errorf("-t: %w; for strace's -t use -tt or --clock=wall", err)
	}
	if t.Excluded, err = target.ParseIDs(f.excluded, "process"); err != nil {
		return t, fmt.Errorf("--filter-pids: %w", err)
	}
	t.Wide = f.any() && !t.Named()

	if len(f.cpus) > 0 {
		possible, err := ebpf.PossibleCPU()
		if err == nil {
			t.CPUs, err = target.ParseCPUs(f.cpus, possible)
		}
		if err != nil {
			return t, fmt.Errorf("-C: %w", err)
		}
	}
	if f.uid.set {
		uid, err := target.ParseUID(f.uid.text)
		if err != nil {
			return t, fmt.Errorf("-u: %w", err)
		}
		if t.Launches && t.Wide && !f.all && !f.narrows() {
			return t, fmt.Errorf("-u %[1]s would trace all of %[1]s's processes while the command runs; "+
				"if that is meant, add -a; to run the command as %[1]s, use --user %[1]s", f.uid.text)
		}
		t.UID = &uid
	}
	if len(f.names) > 0 {
		if t.Names, err = capture.CompileNames(f.names); err != nil {
			return t, fmt.Errorf("--name: %w", err)
		}
	}
	t.Cgroups, err = f.findCgroups()
	return t, err
}

func (f *targetFlags) findCgroups() (ids []uint64, err error) {
	if len(f.cgroups)+len(f.containers)+len(f.unit) == 0 {
		return nil, nil
	}
	tree, err := target.OpenCgroups()
	if err != nil {
		return nil, err
	}
	for _, kind := range []struct {
		flag  string
		lists []string
		find  func(string) ([]target.Cgroup, error)
	}{
		{"-G", f.cgroups, tree.ByPath},
		{"--container", f.containers, tree.ByContainer},
		{"--unit", f.unit, tree.ByUnit},
	} {
		for _, name := range splitLists(kind.lists) {
			groups, err := kind.find(name)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", kind.flag, err)
			}
			for _, g := range groups {
				ids, f.cgroupDirs = append(ids, g.ID), append(f.cgroupDirs, g.Dir)
			}
		}
	}
	if len(ids) > capture.MaxCgroups {
		return nil, fmt.Errorf("%d cgroups are too many: name at most %d, or a parent that they share", len(ids), capture.MaxCgroups)
	}
	return ids, nil
}

func (f *targetFlags) command(argv []string) (*target.Command, error) {
	if len(argv) == 0 {
		if f.user.set {
			return nil, errors.New("--user says whom to run a command as, and there is no command; -u traces a user's processes")
		}
		return nil, nil
	}
	var user *target.User
	if f.user.set {
		var err error
		if user, err = target.LookupUser(f.user.text); err != nil {
			return nil, fmt.Errorf("--user: %w", err)
		}
	}
	return target.NewCommand(argv, user)
}
