package cvoctl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/cvoctl/rehearse"
	"cvo.dev/cluster-version-operator/pkg/api/v1alpha1"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

type rehearseOptions struct {
	// from and to name releases as the user gave them, in any of their forms.
	from, to string
	source   sourceFlags
	settings settingsFlags
	// rehearsal is filled partly by flags, and partly by run.
	rehearsal rehearse.Options
	output    outputFlags
}

// rehearseResult is the JSON output of rehearse.
type rehearseResult struct {
	Phases []rehearse.Phase `json:"phases"`
}

func newRehearseCommand() *cobra.Command {
	o := &rehearseOptions{}
	cmd := &cobra.Command{
		Use:   "rehearse --from RELEASE [--to RELEASE]",
		Short: "Install and update releases on a throwaway control plane",
		Long: `Install one release and update to another, with the real operator against a real
API server on this machine. There are no nodes: stand-ins answer for workloads,
Jobs and ClusterOperators. The exit code is 0 only if every release completed.
` + releaseForms,
		Example: `  # Does 1.0.0 install, and update to 1.1.0?
  cvoctl rehearse --from releases/1.0.0 --to releases/1.1.0

  # What does an admin see if the network operator never finishes?
  cvoctl rehearse --from releases/1.0.0 --to releases/1.1.0 --hang network

  # Is there a way back from there?
  cvoctl rehearse --from releases/1.0.0 --to releases/1.1.0 --hang network --rollback

  # Install, and then look around with oc or kubectl
  cvoctl rehearse --from releases/1.0.0 --keep`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	o.addFlags(cmd)
	return cmd
}

func (o *rehearseOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.from, "from", "", "Release to install. Required.")
	flags.StringVar(&o.to, "to", "", "Release to update to.")

	o.settings.addFlags(cmd)
	o.source.addFlags(cmd)

	opts := &o.rehearsal
	addProfileFlag(cmd, &opts.Profile)
	addExistingNamespaceFlag(cmd, &opts.ExistingNamespaces)
	flags.StringToStringVar(&opts.Programs, "run", nil,
		"Run a Deployment as a local program, given as NAME=PROGRAM, in place of its operator's stand-in.")
	flags.StringSliceVar(&opts.Faults.Hang, "hang", nil,
		"ClusterOperators or workloads that never reach the last release, as NAME or KIND/NAME.")
	flags.StringSliceVar(&opts.Faults.Degrade, "degrade", nil,
		"ClusterOperators that are degraded under the last release.")
	flags.StringSliceVar(&opts.Faults.FailJob, "fail-job", nil, "Jobs of the last release that fail.")
	flags.StringVar(&opts.ReportFile, "report", "", "Write the timeline of the last release to this HTML file.")
	flags.BoolVar(&opts.Force, "force", false, "Force the update past its preconditions, as for a downgrade.")
	flags.BoolVar(&opts.Rollback, "rollback", false,
		"Then roll the update back. If it has failed for a fault that a flag has asked for, only the rollback counts.")
	flags.BoolVar(&opts.Keep, "keep", false, "Leave the sandbox running until Ctrl-C, and print how to use it.")
	flags.DurationVar(&opts.Delay, "delay", time.Second, "How long a stand-in operator or Job takes.")
	flags.DurationVar(&opts.Timeout, "timeout", 10*time.Minute, "How long the install and the update may each take.")
	o.output.addFlags(cmd)
}

func (o *rehearseOptions) validate() error {
	if o.from == "" {
		return errors.New("--from is required: it names the release to install")
	}
	if o.rehearsal.Rollback && o.to == "" {
		return errors.New("--rollback needs --to, since an install has no way back")
	}
	if o.rehearsal.Delay < 0 || o.rehearsal.Timeout <= 0 {
		return errors.New("--delay must not be negative, and --timeout must be positive")
	}
	if _, err := os.Stat(filepath.Dir(o.rehearsal.ReportFile)); err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	return nil
}

func (o *rehearseOptions) run(cmd *cobra.Command, _ []string) error {
	if err := o.validate(); err != nil {
		return err
	}
	executable, err := os.Executable()
	if err != nil {
		return fmt.Errorf("finding this program, to run it as the operator: %w", err)
	}
	opts := o.rehearsal
	opts.Executable = executable
	if o.settings.areGiven() {
		opts.Settings = func(releases []*payload.Release) (v1alpha1.SettingsSpec, error) {
			return o.settings.over(v1alpha1.SettingsSpec{}, releases...)
		}
	}
	opts.Out = o.output.progressWriter(cmd)
	opts.OnFinished = func(phases []rehearse.Phase) error {
		return o.output.printData(cmd, rehearseResult{Phases: phases})
	}

	if o.to == "" {
		only, err := o.source.open(cmd, o.from, "")
		if err != nil {
			return err
		}
		defer only.close()
		opts.FromDir = only.dir
		return rehearse.Run(cmd.Context(), opts)
	}
	from, to, err := o.source.openUpdate(cmd, o.from, o.to)
	if err != nil {
		return err
	}
	defer from.close()
	defer to.close()
	opts.FromDir = from.dir
	opts.ToDir = to.dir
	return rehearse.Run(cmd.Context(), opts)
}
