package timeline

import (
	"fmt"
	"slices"
	"testing"

	"sysreel/internal/event"
	"sysreel/internal/source/wire"
)

// changes is a Resolver that notes what it is told.
type changes struct {
	event.Resolver
	told []string
}

func (c *changes) Map(m *event.Mapping) {
	c.told = append(c.told, fmt.Sprint([]string{"mapped", "forked", "execed", "ended"}[m.Kind], " ", m.PID))
}

func TestAProcessEndsWithItsLastThread(t *testing.T) {
	s, resolver := newSamples(&event.Header{}), &changes{}
	for _, c := range []struct {
		typ              wire.Type
		pid, tid, parent uint32
		told             []string
	}{
		{wire.Forked, 10, 10, 1, []string{"forked 10"}},
		{wire.Forked, 10, 11, 10, nil},
		{wire.Forked, 10, 12, 10, nil},
		{wire.Left, 10, 10, 1, nil},
		{wire.Left, 10, 12, 1, nil},
		// Thread 11 has the leader's id from here on.
		{wire.Execed, 10, 10, 0, []string{"execed 10"}},
		{wire.Left, 10, 10, 1, []string{"ended 10"}},
	} {
		resolver.told = nil
		s.changeMappings(resolver, wire.AppendThread(nil, wire.Header{Type: c.typ, TID: c.tid}, c.pid, c.parent)[wire.FrameHeader:])
		if !slices.Equal(resolver.told, c.told) {
			t.Errorf("%+v: told %q", c, resolver.told)
		}
	}
}
