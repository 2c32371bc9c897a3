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

// On one CPU, a parent and its child swap their events, and the child takes the parent's with it.
func TestHitsOfALastingProbeOutliveAChild(t *testing.T) {
	s := begin(t, needHost)
	s.compile(`gcc -xc -o forks - <<'END'
#define _GNU_SOURCE
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>
void after(void) {}
int main(void)
{
	cpu_set_t here = {0};
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);
	for (int i = 0; i < 12; i++) {
		if (!fork())
			_exit(0);
		wait(0);
		after();
	}
}
END`)
	event := s.eventGroup() + ":after"
	s.probe("-x", "./forks", event+"=after").exits(0)
	s.json("-e", event, "./forks").finish().has(12, "name="+event)
	s.matches(s.command("sysreel", "record", "-e", event, "./forks").exits(0).stderr(), `\b12 samples kept`)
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
