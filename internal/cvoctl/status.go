package cvoctl

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/cvoctl/fleet"
	"cvo.dev/cluster-version-operator/internal/cvoctl/overview"
	"cvo.dev/cluster-version-operator/internal/cvoctl/screen"
)

type statusOptions struct {
	watch       bool
	reportFile  string
	check       bool
	contexts    []string
	allContexts bool
	timeout     time.Duration
	cluster     clusterFlags
	output      outputFlags
}

func newStatusCommand() *cobra.Command {
	o := &statusOptions{}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show how the cluster and its update stand",
		Long: `Show progress by run level, what the operator waits for and why, each ClusterOperator,
an estimate from earlier updates, and the objects that earlier releases left behind.
With --contexts or --all-contexts, show one row for each cluster of a fleet.

With --check, the exit code is 0 if all that has been asked for has completed, 2 if
something is refused, 3 if it is failing, 4 if it is pending, and 5 if the cluster
cannot be asked. That of a fleet is the code of the cluster that is worst off.`,
		Example: `  cvoctl status --watch

  # Where did the time go?
  cvoctl status --report update.html

  # Is the first stage done?
  cvoctl status --contexts canary-eu,canary-us --check`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	o.addFlags(cmd)
	return cmd
}

func (o *statusOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVarP(&o.watch, "watch", "w", false, "Keep showing changes, until Ctrl-C.")
	flags.StringVar(&o.reportFile, "report", "",
		"Also write the timeline of the last install or update to this HTML file.")
	flags.BoolVar(&o.check, "check", false, "Tell by the exit code whether everything has completed.")
	flags.StringSliceVar(&o.contexts, "contexts", nil, "Contexts of the kubeconfig to show in one table.")
	flags.BoolVar(&o.allContexts, "all-contexts", false, "Show every context of the kubeconfig in one table.")
	flags.DurationVar(&o.timeout, "request-timeout", 10*time.Second, "How long each cluster of a table has to answer.")
	o.cluster.addFlags(cmd)
	registerCompletion(cmd, "contexts", o.cluster.kubeconfig.contextNames)
	o.output.addFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("watch", "report", "contexts", "all-contexts")
	cmd.MarkFlagsMutuallyExclusive("context", "contexts", "all-contexts")
	cmd.MarkFlagsMutuallyExclusive("watch", "check")
}

func (o *statusOptions) run(cmd *cobra.Command, _ []string) error {
	if cmd.Flags().Changed("contexts") && len(o.contexts) == 0 {
		// A script's empty variable must not pass for a fleet that is done.
		return errors.New("--contexts names no context")
	}
	if len(o.contexts) > 0 || o.allContexts {
		return o.printFleet(cmd)
	}
	cluster, err := o.cluster.connect()
	if err != nil {
		return err
	}
	if o.watch {
		return o.printUntilCanceled(cmd, cluster)
	}
	return o.printOnce(cmd, cluster)
}

func (o *statusOptions) printFleet(cmd *cobra.Command) error {
	members, err := o.cluster.members(o.contexts)
	if err != nil {
		return err
	}
	current := fleet.Ask(cmd.Context(), members, o.timeout)
	if err := o.output.print(cmd, current, current.Print); err != nil {
		return err
	}
	return o.checkResult(current.Verdict)
}

func (o *statusOptions) checkResult(verdict overview.Verdict) error {
	if !o.check {
		return nil
	}
	return exitWith(verdict)
}

func (o *statusOptions) printOnce(cmd *cobra.Command, cluster overview.Cluster) error {
	snapshot, err := cluster.Read(cmd.Context())
	if err != nil && o.check {
		return failWith(overview.Unreachable, err)
	}
	if err != nil {
		return err
	}
	current := overview.Of(snapshot, time.Now())
	printText := func(s *screen.Screen) {
		current.Print(s)
		if o.check && current.Verdict != overview.Done {
			s.Line()
			s.Paragraph("", screen.Bold.Of("%s: %s", current.Verdict, current.Summary))
		}
	}
	if err := o.output.print(cmd, current, printText); err != nil {
		return err
	}
	if o.reportFile != "" {
		if err := overview.SaveReport(o.reportFile, snapshot); err != nil {
			return err
		}
	}
	return o.checkResult(current.Verdict)
}

func (o *statusOptions) printUntilCanceled(cmd *cobra.Command, cluster overview.Cluster) error {
	printChanges := o.watchPrinter(cmd)
	err := cluster.Follow(cmd.Context(), func(snapshot overview.Snapshot) (bool, error) {
		return false, printChanges(overview.Of(snapshot, time.Now()))
	})
	if errors.Is(err, context.Canceled) {
		// Ctrl-C is the normal way to end --watch.
		return nil
	}
	return err
}

// watchPrinter is called with each overview that status --watch sees.
type watchPrinter func(overview.Overview) error

// watchPrinter chooses how status --watch prints.
func (o *statusOptions) watchPrinter(cmd *cobra.Command) watchPrinter {
	s := screen.New(cmd.OutOrStdout())
	switch {
	case o.output.isData():
		return newDataPrinter(func(result any) error { return o.output.printData(cmd, result) })
	case s.IsTerminal():
		return newTerminalPrinter(s)
	default:
		return newLogPrinter(s)
	}
}

// newDataPrinter writes a document for each change. The mere passing of time is not a change.
func newDataPrinter(write func(result any) error) watchPrinter {
	var previous overview.Overview
	return func(current overview.Overview) error {
		withoutClock := current
		withoutClock.At = time.Time{}
		withoutClock.Estimate = nil
		if reflect.DeepEqual(withoutClock, previous) {
			return nil
		}
		previous = withoutClock
		return write(current)
	}
}

// newTerminalPrinter redraws the whole overview in place.
func newTerminalPrinter(s *screen.Screen) watchPrinter {
	return func(current overview.Overview) error {
		s.Redraw(current.Print)
		return nil
	}
}

// newLogPrinter writes a line with a timestamp for each change.
func newLogPrinter(s *screen.Screen) watchPrinter {
	var log overview.ChangeLog
	return func(current overview.Overview) error {
		for _, line := range log.NewLines(current) {
			s.Line(screen.Plain.Of("%s  %s", current.At.Format(time.RFC3339), line))
		}
		return nil
	}
}
