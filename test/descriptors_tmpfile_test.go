package test

import "testing"

// Such files have one parent and one hash, and in turn the same dentry.
func TestEachTmpfileHasItsOwnName(t *testing.T) {
	begin(t).verify("-e", "pwrite64", "tmpfile", "series")
}
