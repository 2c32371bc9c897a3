// Sysreel traces Linux programs through eBPF.
package main

import (
	"os"

	"sysreel/internal/cli"
)

// run is a variable so that a build for profiling can wrap it.
var run = cli.Main

func main() { os.Exit(run(os.Args[1:])) }
