package why

import (
	"fmt"
	"io/fs"
	"os/user"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"sysreel/internal/event"
)

// inside returns a kernel id as the thread's user namespace has it.
func inside(c *event.Circumstances, ranges []event.IDRange, id uint32) (_ uint32, mapped bool) {
	if !c.UserNamespace || c.UnknownMaps {
		return id, true
	}
	for _, r := range ranges {
		if id-r.Kernel < r.Count {
			return r.Inside + id - r.Kernel, true
		}
	}
	return id, false
}

// idText gives an id as the thread sees it, or else says that it is the host's.
func idText(c *event.Circumstances, ranges []event.IDRange, id uint32) string {
	id, mapped := inside(c, ranges, id)
	if !mapped || c.UserNamespace && c.UnknownMaps {
		return fmt.Sprintf("%d(host)", id)
	}
	return fmt.Sprint(id)
}

// credentials returns those by which the kernel checks this path.
func (w *walk) credentials() (uid, gid uint32, capabilities uint64) {
	if w.intent&realIDs == 0 {
		return w.FSUID, w.FSGID, w.Effective
	}
	// For access, root has its permitted capabilities, which may be any, and others have none.
	if id, mapped := inside(w.Circumstances, w.UIDs, w.UID); mapped && id == 0 || w.UnknownMaps {
		capabilities = ^uint64(0)
	}
	return w.UID, w.GID, capabilities
}

// denies reports whether a file's mode is known to deny the thread one permission.
func (w *walk) denies(n *node, need intent) bool {
	uid, gid, capabilities := w.credentials()
	owner, group, others := intent(n.Mode>>6)&need != 0, intent(n.Mode>>3)&need != 0, intent(n.Mode)&need != 0
	allowed := others
	switch {
	case n.Uid == uid:
		allowed = owner
	case n.Gid == gid || slices.Contains(w.Groups, n.Gid):
		allowed = group
	case w.MoreGroups:
		allowed = group || others
	}
	if allowed || w.overrides(n, need, capabilities) || !w.isLocal(n) {
		return false
	}
	// With an ACL, the mode decides only for the owner, or if it allows nobody else.
	size, _ := unix.Getxattr(n.procPath(), "system.posix_acl_access", nil)
	return size <= 0 || n.Uid == uid || !group && !others
}

// overrides reports whether a capability gives a permission that the mode does not.
func (w *walk) overrides(n *node, need intent, capabilities uint64) bool {
	_, uidMapped := inside(w.Circumstances, w.UIDs, n.Uid)
	_, gidMapped := inside(w.Circumstances, w.GIDs, n.Gid)
	override, search := capabilities&(1<<unix.CAP_DAC_OVERRIDE) != 0, capabilities&(1<<unix.CAP_DAC_READ_SEARCH) != 0
	switch {
	case !uidMapped || !gidMapped:
		return false
	case need == writes:
		return override
	case need == executes && !n.is(unix.S_IFDIR):
		return override && n.Mode&0o111 != 0
	}
	return override || search
}

func (w *walk) denial(n *node, need intent) []event.Reason {
	verb := map[intent]string{reads: "read", writes: "write to", executes: "execute"}[need]
	if need == executes && n.is(unix.S_IFDIR) {
		verb = "search"
	}
	uid, _, _ := w.credentials()
	return w.fault(unix.EACCES, "permission", "%s is %s, and uid %s may not %s it", w.nameOf(n), w.describe(n), idText(w.Circumstances, w.UIDs, uid), verb)
}

// describe gives a file's mode and owner as ls does.
func (t *tree) describe(n *node) string {
	mode := []byte(fs.FileMode(n.Mode & 0o777).String())
	mode[0] = "?pc?d?b?-?l?s???"[n.Mode>>12]
	for i, special := range []struct {
		bit     uint16
		letters string
	}{{unix.S_ISUID, "Ss"}, {unix.S_ISGID, "Ss"}, {unix.S_ISVTX, "Tt"}} {
		if n.Mode&special.bit != 0 {
			mode[3+3*i] = special.letters[n.Mode>>(6-3*i)&1]
		}
	}
	return fmt.Sprintf("%s %s:%s", mode, t.ownerName(ownerKey{n.Uid, false}, t.UIDs), t.ownerName(ownerKey{n.Gid, true}, t.GIDs))
}

type ownerKey struct {
	id    uint32
	group bool
}

// ownerName uses our own names only for a thread that has our root and our ids.
func (t *tree) ownerName(key ownerKey, ranges []event.IDRange) string {
	text := idText(t.Circumstances, ranges, key.id)
	if text == "0" {
		return "root"
	} else if t.UserNamespace || t.witness != "/proc/self" {
		return text
	}
	name, known := t.names[key]
	if !known {
		name = text
		if id := strconv.Itoa(int(key.id)); key.group {
			if g, err := user.LookupGroupId(id); err == nil {
				name = g.Name
			}
		} else if u, err := user.LookupId(id); err == nil {
			name = u.Username
		}
		t.names[key] = name
	}
	return name
}
