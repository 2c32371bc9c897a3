package selection

import (
	"slices"
	"strings"
	"testing"
)

func TestSeparateEvents(t *testing.T) {
	for _, c := range []struct{ list, syscalls, events string }{
		{"open*,sched:*/nr=1,max-stack=2/,%file,cs", "open*,%file", "sched:*/nr=1,max-stack=2/ cs"},
		{"!read,write,cycles:u,r01c2", "!read,write", "cycles:u r01c2"},
		{"trace=/x,read", "trace=/x,read", ""},
		{"/^open/,cs,!/a{1,2}:?,read", "/^open/,!/a{1,2}:?,read", "cs"},
		{"trace=/^open/,read", "trace=/^open/,read", ""},
		{"sched:sched_switch", "", "sched:sched_switch"},
	} {
		syscalls, events, err := (&EventList{Text: c.list}).separate()
		if err != nil || syscalls != c.syscalls || !slices.Equal(events, strings.Fields(c.events)) {
			t.Errorf("%s: got %q, %q, %v", c.list, syscalls, events, err)
		}
	}
}
