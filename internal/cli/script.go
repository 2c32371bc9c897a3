package cli

import "github.com/spf13/cobra"

func scriptCommand() *cobra.Command { return &cobra.Command{Use: "script", Hidden: true} }
