package timeline

import (
	"fmt"
	"slices"
	"testing"

	"sysreel/internal/event"
	"sysreel/internal/record"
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
		typ              record.Type
		pid, tid, parent uint32
		told             []string
	}{
		{record.Forked, 10, 10, 1, []string{"forked 10"}},
		{record.Forked, 10, 11, 10, nil},
		{record.Forked, 10, 12, 10, nil},
		{record.Left, 10, 10, 1, nil},
		{record.Left, 10, 12, 1, nil},
		// Thread 11 has the leader's id from here on.
		{record.Execed, 10, 10, 0, []string{"execed 10"}},
		{record.Left, 10, 10, 1, []string{"ended 10"}},
	} {
		resolver.told = nil
		s.changeMappings(resolver, record.AppendThread(nil, record.Header{Type: c.typ, TID: c.tid}, c.pid, c.parent)[record.FrameHeader:])
		if !slices.Equal(resolver.told, c.told) {
			t.Errorf("%+v: told %q", c, resolver.told)
		}
	}
}
