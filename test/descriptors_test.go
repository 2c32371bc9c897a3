package test

import (
	"os"
	"testing"
)

// Only read is traced, so no name can come from having seen the file opened.
func TestDescriptorNames(t *testing.T) {
	verifyEach(t, "descriptors", "dup2 reused renamed deleted mounted pipe eventfd tcp tcp6 unix", "-e", "read")
}

func TestReturnedAndClosedDescriptors(t *testing.T) {
	begin(t).verify("descriptors", "returned")
}

func TestDescriptorOpenedBeforeAttach(t *testing.T) {
	s := begin(t)
	target := s.target("descriptors", "opened_before")
	sysreel := s.json("-e", "read", "-p", target.id()).attached()

	// By the time that sysreel sees the call, the process is gone.
	sysreel.suspendedDuring(func() { target.step().exits(0) })
	sysreel.finish().fulfils(target)
}

func TestAncestorRenamedByAnUntracedProcess(t *testing.T) {
	s := begin(t)
	sysreel := s.json("-e", "read", "descriptors", "renamed_by_another").start()
	sysreel.says("ready")
	s.must(os.Rename(s.path("old"), s.path("new")))
	sysreel.step().finish().fulfils(sysreel)
}

func TestDescriptorsInText(t *testing.T) {
	for scenario, name := range map[string]string{
		"tcp":     `<TCP:127\.0\.0\.1:\d+->127\.0\.0\.1:\d+>`,
		"pipe":    `<pipe:\[\d+\]>`,
		"deleted": `</.*/doomed.*deleted`,
	} {
		t.Run(scenario, func(t *testing.T) {
			s := begin(t, needAnyKernel)
			s.matches(s.text("-e", "read", "descriptors", scenario).exits(0).stderr(), `read\(fd: \d+`+name)
		})
	}
}
