package decode

import (
	"slices"
	"strings"

	"sysreel/internal/abi"
	"sysreel/internal/decode/plan"
)

// Waits says what each call waits for when it sleeps, on a kernel whose own ABI is native.
func Waits(native abi.ID) *plan.Waits {
	waits, ids := new(plan.Waits), []abi.ID{native}
	if native == abi.AMD64 {
		ids = append(ids, abi.I386)
	}
	for i, id := range ids {
		for nr, s := range syscalls[id]() {
			if s != nil && nr < plan.MaxCalls {
				waits[i][nr] = s.wait(id)
			}
		}
	}
	return waits
}

func (s *shape) wait(id abi.ID) plan.Wait {
	switch strings.TrimSuffix(s.name, "_time64") {
	case "futex", "futex_wait":
		return plan.WaitAddress
	case "nanosleep", "clock_nanosleep":
		return plan.WaitSleep
	case "poll", "ppoll":
		return plan.WaitPoll
	case "select", "_newselect", "pselect6":
		// The oldest form has its arguments in memory.
		if len(s.slots) > 1 {
			return plan.WaitSelect
		}
	case "epoll_wait", "epoll_pwait", "epoll_pwait2":
		return plan.WaitEpoll
	case "close", "dup2", "dup3", "splice", "tee", "sendfile", "sendfile64", "copy_file_range":
		// The descriptor is gone by the time that the call sleeps, or is only one of two.
		return plan.WaitOther
	}
	if s.multiplexes {
		return plan.WaitOther
	}
	if at := slices.IndexFunc(s.slots, slot.isPath); at >= 0 && s.order == nil {
		return plan.WaitPath | plan.Wait(s.slots[at].offset/id.WordSize())<<4
	}
	if len(s.slots) == 0 || s.slots[0].offset != 0 || !s.slots[0].scalar {
		return plan.WaitOther
	}
	// The descriptor of a socket puts no call into groupDesc.
	if first := &s.slots[0]; first.groups&groupDesc != 0 || s.groups&groupNetwork != 0 && first.name == "fd" {
		return plan.WaitFD
	}
	return plan.WaitOther
}
