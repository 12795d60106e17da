// Package operatorcmd is the command line of cluster-version-operator. It is a
// package so that cvoctl can run the same code in a rehearsal.
package operatorcmd

import (
	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/cli"
)

// Name is the name of the command.
const Name = "cluster-version-operator"

// New returns the command with its subcommands.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   Name,
		Short: "Install, update and hold a Kubernetes cluster at one versioned release",
	}
	cli.AddLogFlags(cmd)
	cmd.AddCommand(newStart(), newRender(), newImage(), newVersion())
	return cmd
}
