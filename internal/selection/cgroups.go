package selection

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sysreel/internal/event"
	"sysreel/internal/host/container"
	"sysreel/internal/host/target"
	"sysreel/internal/source/capture"
)

// workloads selects containers. Its lists narrow one another, except that ids and names add up.
type workloads struct {
	// ids has prefixes, and the others have globs.
	ids, names, pods, namespaces []string
}

// minID is the length from which a container's name is also taken as the start of an id,
// where it cannot be looked up. A name as short as "db" would match ids by chance.
const minID = 6

// workloads checks the globs.
func (t *Targets) workloads() (w workloads, err error) {
	w = workloads{names: t.Containers, pods: t.Pods, namespaces: t.Namespaces}
	for field, globs := range map[string][]string{"Containers": w.names, "Pods": w.pods, "Namespaces": w.namespaces} {
		for _, glob := range globs {
			if _, bad := path.Match(glob, ""); bad != nil || glob == "" && field != "Containers" || field == "Pods" && strings.Count(glob, "/") > 1 {
				return w, &FieldError{field, fmt.Sprintf("%q", glob), errors.New("not a name or a glob")}
			}
		}
	}
	for _, name := range t.Containers {
		if id := target.TrimRuntime(name); len(id) >= minID {
			w.ids = append(w.ids, id)
		}
	}
	return w, nil
}

func (s *workloads) byName() bool { return len(s.names)+len(s.pods)+len(s.namespaces) > 0 }

func matchesAny(globs []string, name string) bool {
	return name != "" && slices.ContainsFunc(globs, func(glob string) bool { ok, _ := path.Match(glob, name); return ok })
}

func (s *workloads) has(w *event.Workload) bool {
	if w == nil || w.ContainerID == "" || !s.byName() && len(s.ids) == 0 {
		return false
	}
	inPod := matchesAny(s.pods, w.Pod) || w.Pod != "" && matchesAny(s.pods, w.Namespace+"/"+w.Pod)
	if len(s.pods) > 0 && !inPod || len(s.namespaces) > 0 && !matchesAny(s.namespaces, w.Namespace) {
		return false
	}
	return slices.ContainsFunc(s.ids, func(id string) bool { return strings.HasPrefix(w.ContainerID, id) }) ||
		!container.IsSandbox(w) && (len(s.ids)+len(s.names) == 0 || matchesAny(s.names, w.Container))
}

func (l *LiveTargets) findCgroups(t *Targets) error {
	for _, name := range t.Cgroups {
		if err := l.addCgroups("Cgroups", (*target.Cgroups).ByPath, name, false); err != nil {
			return err
		}
	}
	for _, name := range t.Units {
		if err := l.addCgroups("Units", (*target.Cgroups).ByUnit, name, true); err != nil {
			return err
		}
	}
	wanted, err := t.workloads()
	if err == nil && len(t.Pods)+len(t.Namespaces) == 0 {
		wanted, err = l.findContainers(t.Containers)
	}
	if err == nil && wanted.byName() {
		err = l.followContainers(&wanted)
	}
	if err == nil && len(l.Cgroups)+len(l.NamedCgroups) > capture.MaxCgroups {
		return fmt.Errorf("%d cgroups are too many: name at most %d, or a parent that they share", len(l.CgroupDirs), capture.MaxCgroups)
	}
	return err
}

// addCgroups adds those of one name. If restarts is set, so is any that later takes the place of one.
func (l *LiveTargets) addCgroups(field string, find target.Finder, name string, restarts bool) error {
	groups, err := target.FindCgroups(find, name)
	if err != nil {
		return &FieldError{Field: field, Err: err}
	}
	for _, g := range groups {
		if l.CgroupDirs = append(l.CgroupDirs, g.Dir); restarts {
			l.NamedCgroups = append(l.NamedCgroups, capture.NamedCgroup{Parent: g.ParentID(), Name: filepath.Base(g.Dir)})
		} else {
			l.Cgroups = append(l.Cgroups, g.ID)
		}
		if id := target.ContainerID(g.Dir); field == "Containers" {
			l.ContainerIDs = append(l.ContainerIDs, id)
		}
	}
	return nil
}

// findContainers adds the containers that are given by id, and returns those that are given by
// name. A name that no container has, running or not, is more likely a slip than one to wait for.
func (l *LiveTargets) findContainers(names []string) (byName workloads, err error) {
	files := container.HostFiles()
	for _, name := range names {
		_, notRunning := target.FindCgroups(finder(&workloads{names: []string{name}}), name)
		if notRunning == nil || strings.ContainsAny(name, "*?[") || files.Knows(name) {
			byName.names = append(byName.names, name)
		} else if err := l.addCgroups("Containers", (*target.Cgroups).ByContainer, name, true); err != nil {
			return byName, err
		}
	}
	return byName, nil
}

// finder finds the running containers that are wanted, in any hierarchy.
func finder(wanted *workloads) target.Finder {
	return func(tree *target.Cgroups, _ string) (groups []target.Cgroup, err error) {
		tree.Walk(func(g target.Cgroup) bool {
			id := target.ContainerID(g.Dir)
			found := id != "" && wanted.has(container.HostFiles().Describe(id, g.Dir))
			if found {
				groups = append(groups, g)
			}
			return found
		})
		if len(groups) == 0 {
			return nil, errors.New("no such container runs")
		}
		return groups, nil
	}
}

// followContainers selects containers by name, now and later.
func (l *LiveTargets) followContainers(wanted *workloads) error {
	name := strings.Join(slices.Concat(wanted.namespaces, wanted.pods, wanted.names), " ")
	groups, err := target.FindCgroups(finder(wanted), name)
	if _, older := errors.AsType[*target.V1Error](err); older {
		return err
	}
	l.wanted, l.Provisional, l.Waiting = wanted, true, len(groups) == 0
	for _, g := range groups {
		l.Cgroups, l.CgroupDirs = append(l.Cgroups, g.ID), append(l.CgroupDirs, g.Dir)
		l.ContainerIDs = append(l.ContainerIDs, target.ContainerID(g.Dir))
	}
	return nil
}

// Follows reports whether cgroups that are made later can be selected, beside those below CgroupDirs.
func (l *LiveTargets) Follows() bool { return l.Provisional || len(l.NamedCgroups) > 0 }

// Track returns a tracker that knows which cgroups are selected.
func (l *LiveTargets) Track() (*container.Tracker, error) {
	return container.NewTracker(container.HostFiles(), func(dir string, w *event.Workload) bool {
		return slices.Contains(l.CgroupDirs, dir) || l.wanted != nil && l.wanted.has(w)
	})
}
