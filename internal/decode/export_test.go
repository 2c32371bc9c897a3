package decode

import "sysreel/internal/event"

// Commands appends the values that select a case of c's row, at any depth.
func Commands(values []uint64, c *event.Call) []uint64 {
	_, s := new(tables).shapeOf(c)
	return appendCommands(values, s)
}

func appendCommands(values []uint64, s *shape) []uint64 {
	for _, v := range s.variants {
		values = appendCommands(append(values, v.values...), v)
	}
	return values
}
