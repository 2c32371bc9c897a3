package test

import (
	"testing"
)

func TestHitsFiltered(t *testing.T) {
	for _, c := range []struct {
		probe, filter, event string
		want                 int
	}{
		{"parse depth", "depth > 1", "parse", 2},
		{"parse", `expr == untouched || expr == NULL`, "parse", 2},
		{"parse", `expr ~ "*" && comm == hits`, "parse", 2}, // of the others, one is NULL and one unreadable
		{"parse%return", "retval < -2", "parse__return", 1},
		{"draw", "shape->name == box, shape->colour == BLUE, shape.small == -3, shape->corners[2] & 2, shape->area > 1.25, colour != RED", "draw", 1},
		{"draw", "shape->corners[0] == 2 || alpha < 200", "draw", 0},
	} {
		t.Run(c.filter, func(t *testing.T) {
			s := beginHits(t, needAnyKernel)
			event := "probe_hits:" + c.event
			s.json("--probe", "helper", "--probe", c.probe, "--filter", c.filter, "./hits", "values").finish().has(c.want, "name="+event)
			s.text("record", "-o", "all.reel", "--probe", c.probe, "./hits", "values").exits(0)
			s.json("-i", "all.reel", "-e", event, "--filter", c.filter).finish().has(c.want, "type=event")
		})
	}
}

func TestHitsFilteredBesideOthers(t *testing.T) {
	s := beginHits(t, needAnyKernel)
	s.text("record", "-o", "some.reel", "-e", "chdir", "--probe", "parse", "--filter", "depth == 3", "--probe", "parse%return", "./hits", "values").exits(0)
	s.json("-i", "some.reel").finish().has(1, parseHit).has(4, parseReturn).marks("before", "after")
}

func TestHitsWithBadFilters(t *testing.T) {
	s := beginHits(t, needAnyKernel)
	for filter, want := range map[string]string{
		"depht > 1":             `no argument depht; a filter can test shape, colour, alpha, comm, cpu`,
		"shape->nmae == box":    `shape has no member nmae`,
		"shape->corners == 1":   `neither a number nor a string`,
		"shape->corners[3] > 1": `no element 3`,
		"colour == PINK":        `PINK is not an integer`,
	} {
		s.matches(s.text("--probe", "draw", "--filter", filter, "./hits", "values").exits(125).stderr(), `\Asysreel: .*`+want)
	}
}
