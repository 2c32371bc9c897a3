package diff

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// Time has grown if it is longer by leastGrowth nanoseconds and by a quarter.
	leastGrowth = 5e6
	mostGrown   = 10
)

// compareTimes finds where run B spent more time. Waits for children are left out, since
// the children's own rows say more.
func (c *comparison) compareTimes() {
	for _, inB := range c.sides[1].facts.list {
		g := Growth{Program: inB.facts[0].Program, Call: inB.call, Object: inB.facts[0].Object, Time: Pair[uint64]{1: inB.time}}
		if inA := c.sides[0].facts.byCall[inB.callOn]; inA != nil {
			g.Time[0] = inA.time
		}
		if g.Time[1] >= g.Time[0]+max(leastGrowth, g.Time[0]/4) && !strings.HasPrefix(g.Call, "wait") {
			c.Grown = append(c.Grown, g)
		}
	}
	slices.SortStableFunc(c.Grown, func(a, b Growth) int { return cmp.Compare(b.Time[1]-b.Time[0], a.Time[1]-a.Time[0]) })
	c.Grown = c.Grown[:min(len(c.Grown), mostGrown)]
}
