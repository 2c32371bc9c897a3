package target

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
)

// User is an account to run a command as.
type User struct {
	name, home string              // name is "" for a number without an account
	credential *syscall.Credential // nil if it is our own already
}

// account is a user as a database describes it.
type account struct {
	user.User
	// groups lists the ids of the user's groups.
	groups func() ([]string, error)
}

// lookupAccount finds a user by name or number. It returns nil if there is none.
func lookupAccount(name string) (*account, error) {
	found, err := user.Lookup(name)
	if _, isNumber := parseID(name); err != nil && isNumber {
		found, err = user.LookupId(name)
	}
	if err == nil {
		return &account{*found, found.GroupIds}, nil
	}
	// A static binary reads only /etc/passwd. The system's own tools ask the other
	// databases of NSS, such as LDAP, SSSD and systemd.
	entry, err := exec.Command("getent", "passwd", "--", name).Output()
	const noSuchKey = 2
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == noSuchKey || errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("look up user %q: getent: %w", name, err)
	}
	f := strings.Split(strings.TrimSpace(string(entry)), ":")
	if len(f) < 7 {
		return nil, fmt.Errorf("look up user %q: getent printed %q", name, entry)
	}
	return &account{user.User{Username: f[0], Uid: f[2], Gid: f[3], HomeDir: f[5]}, func() ([]string, error) {
		ids, err := exec.Command("id", "-G", "--", f[0]).Output()
		return strings.Fields(string(ids)), err
	}}, nil
}

// parseID refuses the greatest number, which tells the kernel to leave an id as it is.
func parseID(text string) (id uint32, ok bool) {
	n, err := strconv.ParseUint(text, 10, 32)
	return uint32(n), err == nil && n != 1<<32-1
}

// LookupUser takes a name, a number or UID:GID. A number needs no account: its only
// group then has the same number.
func LookupUser(name string) (*User, error) {
	u := &User{home: "/"}
	uid, gid, hasGroup := strings.Cut(name, ":")
	if !hasGroup {
		gid = uid
	}
	texts := []string{uid, gid}
	if !hasGroup {
		if a, err := lookupAccount(name); err != nil {
			return nil, err
		} else if a != nil {
			groups, err := a.groups()
			if err != nil {
				return nil, fmt.Errorf("list the groups of %q: %w", name, err)
			}
			u.name, u.home, texts = a.Username, a.HomeDir, append([]string{a.Uid, a.Gid}, groups...)
		}
	}

	var ids []uint32
	for _, text := range texts {
		id, ok := parseID(text)
		if !ok && u.name == "" {
			return nil, fmt.Errorf("no such user: %q", name)
		} else if !ok {
			return nil, fmt.Errorf("user %q has the id %q", name, text)
		}
		ids = append(ids, id)
	}
	switch euid := os.Geteuid(); {
	case euid == 0:
		u.credential = &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}
	case euid != int(ids[0]) || hasGroup && os.Getegid() != int(ids[1]):
		return nil, fmt.Errorf("only root can run a command as %q: use sudo", name)
	}
	return u, nil
}

// environment gives env the variables that say who the user is.
func (u *User) environment(env []string) []string {
	if u.name == "" {
		return edited(env, []string{"HOME=" + u.home, "USER", "LOGNAME"})
	}
	return edited(env, []string{"HOME=" + u.home, "USER=" + u.name, "LOGNAME=" + u.name})
}

// ParseUID takes a user's name or any number, which need have no account.
func ParseUID(name string) (uint32, error) {
	if _, isNumber := parseID(name); !isNumber {
		a, err := lookupAccount(name)
		if err != nil {
			return 0, err
		} else if a != nil {
			name = a.Uid
		}
	}
	uid, ok := parseID(name)
	if !ok {
		return 0, fmt.Errorf("no such user: %q", name)
	}
	return uid, nil
}
