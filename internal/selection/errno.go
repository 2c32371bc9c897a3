package selection

import (
	"fmt"
	"strconv"
	"strings"

	"sysreel/internal/abi"
)

// MaxErrno is the greatest error that a syscall can return.
const MaxErrno = 4095

// ParseErrno reads an error's name, in any case, or its number.
func ParseErrno(text string) (int, error) {
	name := strings.ToUpper(strings.TrimSpace(text))
	if alias, ok := map[string]string{"EWOULDBLOCK": "EAGAIN", "ENOTSUP": "EOPNOTSUPP", "EDEADLOCK": "EDEADLK"}[name]; ok {
		name = alias
	}
	for errno := 1; errno <= MaxErrno && name != ""; errno++ {
		if known, _ := abi.Errno(errno); name == known || name == strconv.Itoa(errno) {
			return errno, nil
		}
	}
	return 0, fmt.Errorf("%q is not an error such as ENOENT or 2", text)
}
