package target

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// User is an account to run a command as.
type User struct {
	name, home string
	credential *syscall.Credential // nil if it is our own already
}

// LookupUser finds an account by name or number.
func LookupUser(name string) (*User, error) {
	account, err := user.Lookup(name)
	if _, numberErr := strconv.ParseUint(name, 10, 32); err != nil && numberErr == nil {
		account, err = user.LookupId(name)
	}
	if errors.As(err, new(user.UnknownUserError)) || errors.As(err, new(user.UnknownUserIdError)) {
		return nil, fmt.Errorf("no such user: %q", name)
	} else if err != nil {
		return nil, fmt.Errorf("look up user %q: %w", name, err)
	}
	groups, err := account.GroupIds()
	if err != nil {
		return nil, fmt.Errorf("list the groups of %q: %w", name, err)
	}

	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("user %q has the id %q", name, text)
		}
		ids = append(ids, uint32(id))
	}
	u := &User{name: account.Username, home: account.HomeDir}
	switch euid := os.Geteuid(); {
	case euid == 0:
		u.credential = &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}
	case euid != int(ids[0]):
		return nil, fmt.Errorf("only root can run a command as %q: use sudo", name)
	}
	return u, nil
}

// environment gives env the variables that say who the user is.
func (u *User) environment(env []string) []string {
	env = slices.DeleteFunc(env, func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return name == "HOME" || name == "USER" || name == "LOGNAME"
	})
	return append(env, "HOME="+u.home, "USER="+u.name, "LOGNAME="+u.name)
}

// ParseUID takes a user's name or any number, which need have no account.
func ParseUID(name string) (uint32, error) {
	if account, err := user.Lookup(name); err == nil {
		name = account.Uid
	}
	uid, err := strconv.ParseUint(name, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("no such user: %q", name)
	}
	return uint32(uid), nil
}
