package cvoctl

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/cvoctl/cli"
	"cvo.dev/cluster-version-operator/internal/cvoctl/screen"
	"cvo.dev/cluster-version-operator/internal/release/chart"
	"cvo.dev/cluster-version-operator/internal/rollout/lint"
	"cvo.dev/cluster-version-operator/pkg/api/v1alpha1"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// exitLintErrors is the exit code by which lint reports that the release has errors.
const exitLintErrors cli.ExitCode = 1

type lintOptions struct {
	from               string
	ignoredRules       []string
	existingNamespaces []string
	source             sourceFlags
	settings           settingsFlags
	filter             filterFlags
	output             outputFlags
}

func newLintCommand() *cobra.Command {
	o := &lintOptions{}
	cmd := &cobra.Command{
		Use:   "lint RELEASE [--from OLD]",
		Short: "Find mistakes in a release, without a cluster",
		Long: `Check a release, and with --from the update to it. Each finding has a rule, a file,
a line and what to do. An error is something that cannot install or update.
Without values, every component is checked, with samples where there is no default.
The exit code is 0 with no errors, 1 with errors, and 2 if the check could not run.
` + releaseForms,
		Example: `  cvoctl lint platform/

  # Also check the update from the release that is out
  cvoctl lint platform/ --from registry.example.com/platform:1.0.0`,
		Args: exactlyOneRelease,
		RunE: o.run,
	}
	o.addFlags(cmd)
	cli.ReserveExitCodeOne(cmd)
	return cmd
}

func (o *lintOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.from, "from", "", "Release that clusters will update from.")
	flags.StringSliceVar(&o.ignoredRules, "ignore", nil, "Rules whose warnings are left out.")
	addExistingNamespaceFlag(cmd, &o.existingNamespaces)
	registerCompletion(cmd, "ignore", func() []string { return lint.Rules })
	o.settings.addFlags(cmd)
	o.source.addFlags(cmd)
	o.filter.addFlags(cmd)
	o.output.addFlags(cmd)
}

func (o *lintOptions) run(cmd *cobra.Command, args []string) error {
	for _, rule := range o.ignoredRules {
		if !slices.Contains(lint.Rules, rule) {
			message := fmt.Sprintf("--ignore %q names no rule; the rules are: %s", rule, strings.Join(lint.Rules, ", "))
			printWarnings(cmd, message)
		}
	}
	findings, err := o.check(cmd, args[0])
	if failure, ok := errors.AsType[buildError](err); ok && !errors.Is(err, chart.ErrFetch) {
		findings = lint.BuildFailures(failure.error)
	} else if err != nil {
		return err
	}
	report := lint.NewReport(findings, o.ignoredRules)

	printText := func(s *screen.Screen) { printLintReport(s, report, rootOf(args[0]), rootOf(o.from)) }
	if err := o.output.print(cmd, report, printText); err != nil {
		return err
	}
	if report.Errors > 0 {
		return exitLintErrors
	}
	return nil
}

func (o *lintOptions) check(cmd *cobra.Command, arg string) ([]lint.Finding, error) {
	opts := lint.Options{
		Profile:            o.filter.profile,
		FeatureSet:         o.filter.featureSet(),
		ExistingNamespaces: o.existingNamespaces,
	}
	var old, checked *openedRelease
	var err error
	if o.from == "" {
		checked, err = o.source.open(cmd, arg, "")
	} else {
		old, checked, err = o.source.openUpdate(cmd, o.from, arg)
	}
	if err != nil {
		return nil, err
	}
	defer checked.close()
	if old != nil {
		defer old.close()
		if opts.Old, err = old.load(payload.LoadOptions{Profile: o.filter.profile}); err != nil {
			return nil, err
		}
	}
	if checked.built != nil {
		opts.PointToSource = checked.built.PointToSource
		opts.FileOfImage = checked.built.FileOfImage
	}
	if o.settings.areGiven() {
		// The release says which type each value has. If it cannot be loaded, lint reports that.
		var releases []*payload.Release
		if release, err := checked.load(payload.LoadOptions{Profile: o.filter.profile}); err == nil {
			releases = append(releases, release)
		}
		spec, err := o.settings.over(v1alpha1.SettingsSpec{}, releases...)
		if err != nil {
			return nil, err
		}
		opts.Settings = &spec
	}
	return lint.Run(checked.files(), opts), nil
}

// rootOf returns what goes in front of the files of a release's findings. Those of a source folder are whole paths.
func rootOf(arg string) string {
	if argument, _ := parseReleaseArgument(arg); argument.kind == sourceFolder {
		return ""
	}
	return arg
}

// printLintReport prints the findings and their totals. newRoot and oldRoot go in front of the files of the checked
// release, and of the one that it updates from.
func printLintReport(s *screen.Screen, report lint.Report, newRoot, oldRoot string) {
	for _, finding := range report.Findings {
		root := newRoot
		if finding.InOld {
			root = oldRoot
		}
		printFinding(s, finding, root)
	}
	if len(report.Findings) > 0 {
		s.Line()
	}
	s.Line(screen.Bold.Of("%s, %s", screen.Count(report.Errors, "error"), screen.Count(report.Warnings, "warning")))
}

// printFinding starts with the file and line, as a compiler does, so that an editor can open the place.
func printFinding(s *screen.Screen, finding lint.Finding, root string) {
	severityStyle := screen.Yellow
	if finding.Severity == lint.Error {
		severityStyle = screen.Red
	}
	place := path.Join(root, finding.File)
	if finding.Line > 0 {
		place = fmt.Sprintf("%s:%d", place, finding.Line)
	}
	s.Line(
		screen.Bold.Of("%s: ", place),
		severityStyle.Of("%s", finding.Severity),
		screen.Faint.Of(" [%s]", finding.Rule),
	)
	s.Paragraph("  ", screen.Plain.Of("%s", finding.Message))
	s.Paragraph("  ", screen.Faint.Of("Fix: %s", finding.Fix))
}
