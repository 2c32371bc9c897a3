package perfevent

import "sysreel/internal/event"

// Mappings returns what a process has mapped now, as one of its threads sees it.
func Mappings(pid, tid int) []event.Mapping { return mappingsOf(pid, tid) }
