package test

import "testing"

func TestSignals(t *testing.T) {
	t.Run("sender", func(t *testing.T) { begin(t).verify("signals", "sender") })
	t.Run("restart", func(t *testing.T) { begin(t).verify("signals", "restart") })
}

func TestDeathBySignal(t *testing.T) {
	t.Run("fault", func(t *testing.T) {
		sysreel := begin(t).json("signals", "fault")
		sysreel.exits(128 + 11).trace().whole().fulfils(sysreel)
	})
	// The kernel turns a fatal signal into a SIGKILL for each thread.
	t.Run("SIGTERM", func(t *testing.T) {
		sysreel := begin(t).json("signals", "die", "15", "SIGTERM")
		sysreel.exits(128+15).trace().whole().fulfils(sysreel).has(0, "signal=SIGKILL")
	})
	t.Run("text", func(t *testing.T) {
		s := begin(t)
		s.matches(s.text("signals", "fault").exits(128+11).stderr(), `--- SIGSEGV .*0x1230`, `\+\+\+ killed by SIGSEGV`)
	})
}

func TestExitOfThreadsIsNoSignal(t *testing.T) {
	s := begin(t)
	sysreel := s.json("signals", "sleep").start().shows("type=unfinished name=clock_nanosleep")
	sysreel.step().finish().has(0, "type=signal").has(1, "clock_nanosleep ret=null").has(1, "type=exit process=true code=0")
}
