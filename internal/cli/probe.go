package cli

import "github.com/spf13/cobra"

func probeCommand() *cobra.Command { return &cobra.Command{Use: "probe", Hidden: true} }
