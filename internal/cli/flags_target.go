package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"sysreel/internal/engine"
	"sysreel/internal/host/target"
	"sysreel/internal/selection"
)

// targetFlags say whom to trace.
type targetFlags struct {
	pids, tids, excluded      []string
	all, noInherit            bool
	cpus, names               []string
	cgroups, containers, unit []string
	pods, namespaces          []string
	uid, user                 optional
	env                       []string
}

func (f *targetFlags) register(fs *pflag.FlagSet) {
	f.registerRunning(fs)
	fs.Var(&f.user, "user", "run the command as the user `NAME`, or as UID[:GID]")
	fs.StringArrayVarP(&f.env, "setenv", "E", nil, "give the command `NAME=VALUE`; a bare NAME removes that variable")
}

// registerRunning adds the flags that select running processes.
func (f *targetFlags) registerRunning(fs *pflag.FlagSet) {
	fs.StringArrayVarP(&f.pids, "pid", "p", nil, "trace these running processes, a `LIST` such as 12,34")
	fs.StringArrayVarP(&f.tids, "tid", "t", nil, "trace this `LIST` of running threads")
	fs.BoolVarP(&f.all, "all-cpus", "a", false, "trace the whole system")
	fs.StringArrayVarP(&f.cpus, "cpu", "C", nil, "trace what runs on this `LIST` of CPUs, such as 0,2-3")
	fs.VarP(&f.uid, "uid", "u", "trace the processes of `USER`")
	fs.StringArrayVarP(&f.cgroups, "cgroup", "G", nil, "trace the cgroup v2 `PATH` and those below it")
	fs.StringArrayVar(&f.containers, "container", nil, "trace the containers with that `NAME` or glob, later ones too, or the one whose id starts so")
	fs.StringArrayVar(&f.pods, "pod", nil, "trace the Kubernetes pods that match `[NAMESPACE/]GLOB`, later ones too")
	fs.StringArrayVar(&f.namespaces, "namespace", nil, "trace the pods in the Kubernetes namespace `NAME`")
	fs.StringArrayVar(&f.unit, "unit", nil, "trace the systemd unit `NAME`")
	fs.StringArrayVar(&f.names, "name", nil, "trace the processes whose name matches `GLOB`, later ones too")
	fs.StringArrayVar(&f.excluded, "filter-pids", nil, "leave out this `LIST` of processes and threads")
	fs.BoolVar(&f.noInherit, "no-inherit", false, "leave out the targets' child processes")
	once(fs, "uid")
}

// any reports whether a flag selects running processes.
func (f *targetFlags) any() bool {
	return f.all || f.uid.set || len(f.pids)+len(f.tids)+len(f.cpus)+len(f.names)+len(f.cgroups)+len(f.containers)+len(f.unit)+len(f.pods)+len(f.namespaces) > 0
}

func (f *targetFlags) parse(argv []string) (t selection.Targets, c engine.Command, err error) {
	c = engine.Command{Argv: argv, User: f.user.text, Env: f.env}
	t = selection.Targets{
		All: f.all, NoInherit: f.noInherit, Names: f.names,
		Cgroups: splitLists(f.cgroups), Containers: splitLists(f.containers), Units: splitLists(f.unit),
		Pods: splitLists(f.pods), Namespaces: splitLists(f.namespaces),
	}
	if t.Processes, err = target.ParseIDs(f.pids, "process"); err != nil {
		return t, c, fmt.Errorf("-p: %w", err)
	}
	if t.Threads, err = target.ParseIDs(f.tids, "thread"); err != nil {
		return t, c, fmt.Errorf("-t: %w; for strace's -t use -tt or --clock=wall", err)
	}
	if t.Excluded, err = target.ParseIDs(f.excluded, "process"); err != nil {
		return t, c, fmt.Errorf("--filter-pids: %w", err)
	}
	if t.CPUs, err = target.ParseCPUs(f.cpus); err != nil {
		return t, c, fmt.Errorf("-C: %w", err)
	}
	if f.uid.set {
		uid, err := target.ParseUID(f.uid.text)
		if err != nil {
			return t, c, fmt.Errorf("-u: %w", err)
		}
		if len(argv) > 0 && !t.Attaches() {
			return t, c, fmt.Errorf("-u %[1]s would trace all of %[1]s's processes while the command runs; "+
				"if that is meant, add -a; to run the command as %[1]s, use --user %[1]s", f.uid.text)
		}
		t.UID = &uid
	}
	switch {
	case f.user.set && len(argv) == 0:
		err = errors.New("--user says whom to run a command as, and there is no command; -u traces a user's processes")
	case len(f.env) > 0 && len(argv) == 0:
		err = errors.New("-E changes the environment of a command, and there is no command")
	case slices.ContainsFunc(f.env, func(v string) bool { return v == "" || v[0] == '=' }):
		err = errors.New("-E: want NAME=VALUE or NAME")
	case f.user.set && c.User == "":
		err = errors.New(`--user: no such user: ""`)
	}
	return t, c, err
}
