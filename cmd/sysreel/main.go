// Sysreel traces Linux programs through eBPF.
package main

import (
	"os"

	"sysreel/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
