package test

import "testing"

func TestDescriptorReplacedDuringACallIsMarked(t *testing.T) {
	s := begin(t)
	s.verify("-e", "read", "replaced", "replaced")
	s.verify("-e", "read", "replaced", "closed")
}

func TestReplacedDescriptorInAReel(t *testing.T) {
	s := begin(t, needAnyKernel)
	s.text("record", "-o", "run.reel", "-e", "read", "replaced", "replaced").exits(0)
	s.matches(s.text("-i", "run.reel", "-o", "-").exits(0).stdout(), `<pipe:\[\d+\]>\(replaced\)|continued.* = 1 \(descriptor \d+ was replaced\)`)
}
