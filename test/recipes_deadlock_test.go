package test

import (
	"regexp"
	"strings"
	"testing"
)

const deadlockRecipe = "sudo sysreel stuck --max-stack 16 1234"

func TestDeadlockInEachLanguage(t *testing.T) {
	t.Parallel()
	for language, c := range map[string]struct {
		program func(s *scene) []string
		answers []string
	}{
		"C": {
			func(*scene) []string { return []string{"patient", "deadlocked"} },
			[]string{`DEADLOCK: 2 .*(\n.* waits for the mutex at 0x\w+, held by patient.*){2}`},
		},
		"Python": {
			func(s *scene) []string { return []string{debianPython, "-S", s.script("deadlock.py")} },
			[]string{`DEADLOCK: 2 .*(\n.* waits for the threading.RLock at 0x\w+, held by .*){2}`, `transfer \(python\) \S+/deadlock.py:12`},
		},
		"Java": {
			func(s *scene) []string { return s.jdk("17").java("locks") },
			[]string{`DEADLOCK: 2 .*(\n.* waits for the monitor of Scenes\$(Left|Right)@0x\w+, held by .*){2}`, `Scenes.nest \(java\) Scenes.java:\d+`},
		},
		"Go": {
			func(s *scene) []string { return []string{s.buildGo("gojam", false), "2"} },
			[]string{`2 wait for the sync.Mutex at 0x\w+ \(main.mutex\)`, `main.locker \(go\) \S*main.go:\d+`},
		},
	} {
		t.Run(language, func(t *testing.T) {
			needs := []need{needHost}
			if language == "Java" {
				needs = append(needs, needAMD64)
			}
			s := begin(t, needs...)
			p := s.command(c.program(s)...).start()
			p.says("ready")
			// The threads are about to block. A busy machine needs more than the usual time to name their frames.
			argv := append(strings.Fields(strings.NewReplacer("sudo ", "", "1234", p.id()).Replace(deadlockRecipe)), "--timeout=1m")
			var report string
			p.until("a report with "+c.answers[0], func() bool {
				report = s.command(argv...).exits(0).stdout()
				return regexp.MustCompile(c.answers[0]).MatchString(report)
			})
			s.matches(report, c.answers...)
		})
	}
}
