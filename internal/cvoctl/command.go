// Package cvoctl is the command line of cvoctl, the tool for release authors and cluster admins.
//
// Each command has a file of its own. The file holds an options struct, whose addFlags method binds the command's flags
// and whose run method does its work. The flags that several commands share are in the files named flags_*.go.
package cvoctl

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/cvoctl/addoncmd"
	"cvo.dev/cluster-version-operator/internal/cvoctl/cli"
	"cvo.dev/cluster-version-operator/internal/cvoctl/operatorcmd"
)

// pluginName is the name under which kubectl finds this program as the plugin kubectl cvo.
const pluginName = "kubectl-cvo"

// Main runs cvoctl with the arguments of the process, and returns its exit code.
func Main() int {
	cmd := New()
	if filepath.Base(os.Args[0]) == pluginName {
		cmd.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl cvo"}
	}
	return cli.Execute(cmd)
}

// New returns the cvoctl command with its subcommands.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:              "cvoctl",
		Short:            "Work with the releases that the Cluster Version Operator applies",
		PersistentPreRun: discardLogs,
	}
	cmd.AddCommand(
		newReleaseCommand(),
		newLintCommand(),
		newGraphCommand(),
		newRenderCommand(),
		newRehearseCommand(),
		newInstallCommand(),
		newUninstallCommand(),
		newRetireHelmCommand(),
		newDiffCommand(),
		newStatusCommand(),
		newUpdateCommand(),
		newRollbackCommand(),
		newHistoryCommand(),
		newChannelCommand(),
		newPolicyCommand(),
		newSettingsCommand(),
		newPauseCommand(),
		newResumeCommand(),
		newPruneCommand(),
		newAddonCommand(),
		newVersionCommand(),
	)
	// A rehearsal starts the two operators as hidden subcommands of this program, so that it needs no other binary.
	for _, operator := range []*cobra.Command{operatorcmd.New(), addoncmd.New()} {
		operator.Hidden = true
		// Cobra runs only the nearest of these hooks, so an operator keeps its log.
		operator.PersistentPreRun = func(*cobra.Command, []string) {}
		cmd.AddCommand(operator)
	}
	return cmd
}

// discardLogs keeps client-go's log out of a command's output. It has errors that the command reports itself, and those
// of requests that the command has canceled.
func discardLogs(cmd *cobra.Command, _ []string) {
	cmd.SetContext(klog.NewContext(cmd.Context(), logr.Discard()))
}

// exactlyOneRelease validates the arguments of a command that takes one release.
func exactlyOneRelease(cmd *cobra.Command, args []string) error {
	if len(args) == 1 {
		return nil
	}
	const format = "%s takes one release, as a source folder, a payload folder, an OCI layout or an image\nSee '%s --help'"
	return fmt.Errorf(format, cmd.Name(), cmd.CommandPath())
}
