package cli

import "github.com/spf13/cobra"

func stuckCommand() *cobra.Command { return &cobra.Command{Use: "stuck", Hidden: true} }
