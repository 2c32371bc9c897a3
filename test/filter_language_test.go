package test

import "testing"

func TestOneFilterLanguage(t *testing.T) {
	s := begin(t)
	const filter = "sig == SIGUSR2 || sig == SIGKILL, !(comm ~ <a,b*),comm==events"
	s.json("-e", generated, "--filter", filter, "events", "signals").finish().has(1, "type=event")
	s.record("-e", generated, "--filter", filter, "events", "signals").exits(0).recorded(1)
	s.text("record", "-e", generated, "events", "signals").exits(0)
	s.json("-i", "trace.reel", "-e", generated, "--filter", filter).finish().has(1, "type=event")
}
