package procfs

import (
	"os"
	"testing"

	"sysreel/internal/host/monotonic"
)

func TestStartedAfter(t *testing.T) {
	if !StartedAfter(os.Getpid(), 0) || StartedAfter(os.Getpid(), monotonic.Now()) {
		t.Error("this process started neither before the boot nor after now")
	}
}
