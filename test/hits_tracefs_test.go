package test

import (
	"fmt"
	"os"
	"testing"
)

// withEvent runs a script with a lasting probe at parse, as $GROUP:parse.
func (s *scene) withEvent(script string) (p *process, event string) {
	s.Helper()
	group := fmt.Sprintf("%s_%d", s.Name(), os.Getpid())
	return s.json("-e", group+":*", "./hits", "twelve").withEnv("GROUP=" + group).withMounts(mountTracefs + `
		sysreel probe -q -x ./hits "$GROUP:parse=parse expr:string"
		trap 'sysreel probe -q -d "$GROUP:parse"' EXIT
		` + script), group + ":parse"
}

func TestHitsOfALastingProbe(t *testing.T) {
	s := beginHits(t, needAnyKernel)
	sysreel, event := s.withEvent(`"$@"; grep "$PWD/hits" /sys/kernel/tracing/uprobe_profile`)
	sysreel.finish().has(12, "name="+event)
	s.matches(sysreel.stdout(), ` parse +12$`)
}

func TestHitsOfAProbeThatFtraceHolds(t *testing.T) {
	s := beginHits(t, needGuest, needAMD64)
	sysreel, _ := s.withEvent(`
		echo 1 >/sys/kernel/tracing/events/$GROUP/parse/enable
		"$@" || echo "status $?"
		echo 0 >/sys/kernel/tracing/events/$GROUP/parse/enable`)
	s.matches(sysreel.exits(0).stdout(), `^status 125$`)
	s.matches(sysreel.stderr(), `ftrace.*--probe`)
}
