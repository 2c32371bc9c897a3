package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"sysreel/internal/cli/doctor"
)

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Short:   "Say what works on this machine, and how to get the rest",
		Example: "  sudo sysreel doctor",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			findings, canTrace := doctor.Examine()
			for _, f := range findings {
				fmt.Printf("%-8s %-22s %s\n", f.Answer, f.Name, f.Detail)
				if f.Answer == doctor.Missing {
					fmt.Printf("%32slost: %s\n%32scure: %s\n", "", f.Lost, "", f.Cure)
				}
			}
			if !canTrace {
				return errors.New("tracing cannot work here as things are")
			}
			return nil
		},
	}
}
