// Package cvoctl is the command line of cvoctl.
package cvoctl

import (
	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/operatorcmd"
)

// New returns the command with its subcommands.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cvoctl",
		Short: "Work with the releases that the Cluster Version Operator applies",
	}
	// A rehearsal runs this same program as its operator, so it needs no second binary.
	operator := operatorcmd.New()
	operator.Hidden = true
	cmd.AddCommand(newRelease(), newInstall(), newRehearse(), operator)
	return cmd
}
