package why

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// maxLinks is how many symbolic links the kernel follows in one path.
const maxLinks = 40

// pathFault returns the first thing in the call's paths that gives the call's errno.
func (in *inquiry) pathFault() []event.Reason {
	t := in.openTree()
	if t == nil {
		return nil
	}
	defer t.close()
	for _, use := range in.paths {
		if use.name == "" {
			break
		}
		if why := t.check(use, 0); why != nil {
			return why
		}
	}
	return nil
}

// walk follows a path as the kernel would for the thread.
type walk struct {
	*tree
	pathUse
	start string // the name of the directory where a relative path starts
	link  string // the first that was followed
	depth int    // how many programs have led to this path as their interpreter
}

// check looks at one path.
func (t *tree) check(use pathUse, depth int) []event.Reason {
	w := &walk{tree: t, pathUse: use, depth: depth}
	at := t.root
	if !strings.HasPrefix(use.name, "/") {
		if at = t.directory(use.from); at == nil {
			return nil
		}
		start := *at
		w.start, start.name, at = at.name, "", &start
	}
	why := w.follow(at)
	if why != nil && w.link != "" && w.errno != unix.ELOOP {
		why[0].Text += ", by way of the link " + w.link
	}
	return why
}

func (w *walk) nameOf(n *node) string { return cmp.Or(n.name, w.start) }

// fault returns a reason only if it gives the errno that the call had. If it does not,
// things have changed, or the kernel stopped for another reason.
func (w *walk) fault(errno unix.Errno, kind, format string, args ...any) []event.Reason {
	if errno != w.errno {
		return nil
	}
	return reason(kind, format, args...)
}

func (w *walk) follow(at *node) []event.Reason {
	if strings.HasSuffix(w.name, "/") {
		w.intent |= directory
	}
	parent, links := at, 0
	for rest := components(w.name); len(rest) > 0; {
		if !at.is(unix.S_IFDIR) {
			return w.notDirectory(at)
		}
		if w.denies(at, executes) {
			return w.denial(at, executes)
		}
		next, err := w.child(at, rest[0])
		rest = rest[1:]
		switch last := len(rest) == 0; {
		case errors.Is(err, unix.ENOENT) && last && w.intent&creates != 0:
			return w.checkParent(at)
		case errors.Is(err, unix.ENOENT) && last && w.intent&removes != 0 && w.errno == unix.EROFS:
			return w.checkParent(at)
		case errors.Is(err, unix.ENOENT):
			return w.fault(unix.ENOENT, "missing", "%s does not exist", next.name)
		case err != nil:
			return nil
		case !next.is(unix.S_IFLNK) || last && w.intent&noFollow != 0:
			parent, at = at, next
			continue
		}
		w.link = cmp.Or(w.link, next.name)
		if links++; links > maxLinks {
			return w.fault(unix.ELOOP, "path", "the link %s leads through more than %d links", w.link, maxLinks)
		}
		target := w.target(next)
		if target == "" {
			return nil
		} else if target[0] == '/' {
			at = w.root
		}
		rest = append(components(target), rest...)
	}
	return w.checkLast(parent, at)
}

func (w *walk) notDirectory(n *node) []event.Reason {
	return w.fault(unix.ENOTDIR, "path", "%s is %s, which is no directory", w.nameOf(n), w.describe(n))
}

// checkParent is for a directory in which a name is to be made or removed.
func (w *walk) checkParent(dir *node) []event.Reason {
	if w.errno == unix.EROFS {
		return w.mountOption(dir, "ro", "read-only")
	}
	if w.denies(dir, writes) {
		return w.denial(dir, writes)
	}
	return nil
}

// checkLast is for the file that the path names.
func (w *walk) checkLast(parent, n *node) []event.Reason {
	switch needs := w.intent & permissions; {
	case w.errno == unix.EADDRINUSE:
		return reason("address", "%s exists already, as %s", w.nameOf(n), w.describe(n))
	case w.errno == unix.ELOOP && n.is(unix.S_IFLNK):
		return reason("path", "%s is a symbolic link, which the call does not follow", n.name)
	case w.intent&directory != 0 && !n.is(unix.S_IFDIR):
		return w.notDirectory(n)
	case w.intent&removes != 0:
		return w.checkParent(parent)
	case w.errno == unix.EROFS && w.intent&(writes|changes) != 0:
		return w.mountOption(n, "ro", "read-only")
	case w.intent&runs != 0 && !n.is(unix.S_IFREG):
		return w.fault(unix.EACCES, "permission", "%s is %s, which is no regular file", w.nameOf(n), w.describe(n))
	case w.errno == unix.EACCES:
		var why []event.Reason
		if needs&executes != 0 && n.is(unix.S_IFREG) {
			why = w.mountOption(n, "noexec", "noexec")
		} else if needs != 0 && (n.is(unix.S_IFCHR) || n.is(unix.S_IFBLK)) && w.intent&realIDs == 0 {
			why = w.mountOption(n, "nodev", "nodev")
		}
		if why != nil {
			return why
		}
		for _, need := range []intent{reads, writes, executes} {
			if needs&need != 0 && w.denies(n, need) {
				return w.denial(n, need)
			}
		}
	}
	if w.intent&runs != 0 {
		return w.checkInterpreter(n)
	}
	return nil
}

// mountOption returns a reason if the file's mount has that option.
func (w *walk) mountOption(n *node, option, adjective string) []event.Reason {
	m := w.mountOf(n)
	if !slices.Contains(m.options, option) {
		return nil
	}
	text := fmt.Sprintf("%s is on a %s mount", w.nameOf(n), adjective)
	if m.point != "" {
		text += fmt.Sprintf(", the %s at %s", m.fileSystem, m.point)
	}
	return reason("mount", "%s", text)
}
