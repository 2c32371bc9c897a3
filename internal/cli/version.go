package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Name this build and its commit",
		Example: "  sysreel version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			info, ok := debug.ReadBuildInfo()
			if !ok {
				info = &debug.BuildInfo{}
			}
			_, err := fmt.Fprint(cmd.OutOrStdout(), describeBuild(info))
			return err
		},
	}
}

// describeBuild tells what the go command stamped on the binary.
func describeBuild(info *debug.BuildInfo) string {
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	commit := "unknown: built outside a repository, or with -buildvcs=false"
	if revision := settings["vcs.revision"]; revision != "" {
		if commit = revision + " of " + settings["vcs.time"]; settings["vcs.modified"] == "true" {
			commit += ", with changes"
		}
	}
	return fmt.Sprintf("sysreel %s\ncommit %s\nbuilt by %s for %s/%s\n", info.Main.Version, commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
