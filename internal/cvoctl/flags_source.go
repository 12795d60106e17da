package cvoctl

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/blang/semver/v4"
	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/cvoctl/screen"
	"cvo.dev/cluster-version-operator/internal/release/builder"
	"cvo.dev/cluster-version-operator/internal/release/chart"
	"cvo.dev/cluster-version-operator/internal/release/source"
	"cvo.dev/cluster-version-operator/internal/rollout/health"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// draftVersion is the version of a source folder that is only looked at, if nothing gives it another.
const draftVersion = "0.1.0"

// sourceFlags holds the flags that say how a release is got: how a source folder is built, and an image pulled.
type sourceFlags struct {
	options  source.Options
	registry registryFlags
	// architectures is set by a command that compares a source folder with a release that has been built for them.
	architectures []string
}

// addFlags is for a command that takes any release, and only looks at it. That needs neither a version nor images.
func (f *sourceFlags) addFlags(cmd *cobra.Command) {
	f.options.InventImages = true
	f.addVersionFlag(cmd, "Version to build a source folder as.")
	f.addImageFlag(cmd)
	f.addChartFlags(cmd)
	f.registry.addFlags(cmd)
}

func (f *sourceFlags) addVersionFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&f.options.Version, "version", "", usage)
}

func (f *sourceFlags) addImageFlag(cmd *cobra.Command) {
	cmd.Flags().
		StringToStringVar(&f.options.Images, "image", nil, "A component's image, as NAME=PULLSPEC. May be repeated.")
}

func (f *sourceFlags) addChartFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.options.KubeVersion, "kube-version", chart.DefaultKubeVersion,
		"Version of Kubernetes that charts are rendered for.")
	flags.StringSliceVar(&f.options.APIVersions, "api-versions", nil,
		"APIs that charts may count on, besides those of Kubernetes and of the release's CRDs.")
}

// source returns what a folder is built with.
func (f *sourceFlags) source(version string) (builder.Source, error) {
	created, err := parseSourceDateEpoch(os.Getenv("SOURCE_DATE_EPOCH"))
	if err != nil {
		return builder.Source{}, err
	}
	if err := builder.CheckVersion(f.options.Version); f.options.Version != "" && err != nil {
		return builder.Source{}, fmt.Errorf("--version: %w", err)
	}
	if _, err := chart.ParseKubeVersion(f.options.KubeVersion); err != nil {
		return builder.Source{}, fmt.Errorf("--kube-version: %w", err)
	}
	options := f.options
	options.Connection, err = f.registry.chartConnection()
	options.Version = version
	options.CheckManifest = health.ValidateRules
	return builder.Source{Options: options, Created: created, Architectures: f.architectures}, err
}

// open opens the release that an argument names. A source folder gets the version of the flag, or else defaultVersion,
// or else [draftVersion]. What the build has to say goes to standard error. The caller must close the result.
func (f *sourceFlags) open(cmd *cobra.Command, arg, defaultVersion string) (*openedRelease, error) {
	argument, err := parseReleaseArgument(arg)
	if err != nil {
		return nil, err
	}
	if argument.kind != sourceFolder && f.options.Version != "" {
		return nil, fmt.Errorf("--version is for a source folder, and the %s %s has its own", argument.kind, arg)
	}
	opened, err := f.openAs(cmd, argument, cmp.Or(f.options.Version, defaultVersion, draftVersion))
	if err == nil && opened.built != nil {
		printNotes(cmd, opened.built.Notes)
	}
	return opened, err
}

func (f *sourceFlags) openAs(cmd *cobra.Command, argument releaseArgument, version string) (*openedRelease, error) {
	if argument.kind != sourceFolder {
		return argument.open(cmd.Context(), f.registry.access(), builder.Source{})
	}
	source, err := f.source(version)
	if err != nil {
		return nil, err
	}
	return argument.open(cmd.Context(), f.registry.access(), source)
}

// load is [sourceFlags.open] for a command that needs only the manifests.
func (f *sourceFlags) load(cmd *cobra.Command, arg, profile string) (*payload.Release, error) {
	opened, err := f.open(cmd, arg, "")
	if err != nil {
		return nil, err
	}
	defer opened.close()
	return opened.load(payload.LoadOptions{Profile: profile})
}

// openUpdate opens the two releases of an update. The flag --version is that of the newer. A source folder that has no
// version gets one next to that of the other release, so that no precondition stands between them. The caller must
// close both results.
func (f *sourceFlags) openUpdate(cmd *cobra.Command, fromArg, toArg string) (from, to *openedRelease, _ error) {
	fromArgument, err := parseReleaseArgument(fromArg)
	if err != nil {
		return nil, nil, err
	}
	if fromArgument.kind == sourceFolder {
		if to, err = f.open(cmd, toArg, versionAfter(draftVersion)); err != nil {
			return nil, nil, err
		}
		if from, err = f.openAs(cmd, fromArgument, versionBefore(to.version())); err != nil {
			to.close()
			// The fault is not in the release that is being checked.
			return nil, nil, errors.New(err.Error())
		}
		return from, to, nil
	}
	if from, err = f.openAs(cmd, fromArgument, ""); err != nil {
		return nil, nil, err
	}
	if to, err = f.open(cmd, toArg, versionAfter(from.version())); err != nil {
		from.close()
		return nil, nil, err
	}
	return from, to, nil
}

// versionAfter returns the next patch version.
func versionAfter(version string) string {
	parsed, _ := semver.Parse(version)
	return semver.Version{Major: parsed.Major, Minor: parsed.Minor, Patch: parsed.Patch + 1}.String()
}

// versionBefore returns a lower version of the same minor version.
func versionBefore(version string) string {
	parsed, _ := semver.Parse(version)
	if parsed.Patch == 0 {
		return fmt.Sprintf("%d.%d.0-0", parsed.Major, parsed.Minor)
	}
	return semver.Version{Major: parsed.Major, Minor: parsed.Minor, Patch: parsed.Patch - 1}.String()
}

// parseSourceDateEpoch returns the release date. Without a value it is the start of Unix time, and not the present
// time, so that the same input always gives the same digest.
func parseSourceDateEpoch(value string) (time.Time, error) {
	if value == "" {
		return time.Unix(0, 0), nil
	}
	seconds, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		return time.Time{}, errors.New("SOURCE_DATE_EPOCH must be a Unix time")
	}
	return time.Unix(seconds, 0), nil
}

// printNotes writes to standard error, so that standard output has only the command's result.
func printNotes(cmd *cobra.Command, notes []source.Note) {
	s := screen.New(cmd.ErrOrStderr())
	for _, note := range notes {
		label := screen.Faint.Of("note: ")
		if note.Warning {
			label = screen.Yellow.Of("warning: ")
		}
		if note.Place != "" {
			note.Message = note.Place + ": " + note.Message
		}
		s.Line(label, screen.Plain.Of("%s", note.Message))
	}
}

// printWarnings is [printNotes] for warnings about no file. It skips an empty one.
func printWarnings(cmd *cobra.Command, warnings ...string) {
	for _, warning := range warnings {
		if warning != "" {
			printNotes(cmd, []source.Note{{Warning: true, Message: warning}})
		}
	}
}
