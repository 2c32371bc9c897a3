//go:build profile

package main

import (
	"log"
	"os"
	"runtime/pprof"

	"sysreel/internal/cli"
)

// Built with this file, sysreel leaves a profile of its own CPU time in the
// directory $SYSREEL_PROFILES. scripts/pgo makes default.pgo of those.
func init() {
	run = func(args []string) int {
		file, err := os.CreateTemp(os.Getenv("SYSREEL_PROFILES"), "*.prof")
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			log.Fatal(err)
		}
		defer pprof.StopCPUProfile()
		return cli.Main(args)
	}
}
