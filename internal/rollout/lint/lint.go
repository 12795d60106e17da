// Package lint finds, without a cluster, what keeps a release from installing or updating, and what its author probably
// did not mean.
//
// [Run] loads a payload and runs every check on it. A check is a method of linter whose name starts with "check". It
// reports each fault as a [Finding] under the name of a rule, which is what users see and can ask to ignore.
package lint

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	configv1 "github.com/openshift/api/config/v1"

	"cvo.dev/cluster-version-operator/internal/release/releaseimage"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/pkg/api/v1alpha1"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// Options describes the cluster that the release is checked for.
type Options struct {
	Profile    string
	FeatureSet configv1.FeatureSet
	// ExistingNamespaces are those that the cluster has, besides the ones that every cluster has.
	ExistingNamespaces []string
	// Old, if not nil, is the release that the cluster updates from.
	Old *payload.Release
	// Settings, if not nil, are those of the cluster. Without them, the release is checked with sample values.
	Settings *v1alpha1.SettingsSpec
	// PointToSource is set if the payload was built from a source folder. It makes the manifests of a release name the
	// author's files, by their paths on this machine.
	PointToSource func(*payload.Release)
	// FileOfImage is set together with PointToSource. It returns where the author has named an image that no manifest has.
	FileOfImage func(image string) string
}

// linter holds a release, and what has been found in it so far.
type linter struct {
	Options
	release   *payload.Release
	selection payload.Selection
	// plan is that of an update to the release, and steps are those of its manifests, in payload order.
	plan     *plan.Plan
	steps    []plan.Step
	lines    *lineFinder
	findings []Finding
	// reported counts the findings about manifests, by rule.
	reported map[string]int
}

// Run checks the payload at the root of files. The findings are ordered by file and line.
func Run(files fs.FS, opts Options) []Finding {
	opts.Profile = cmp.Or(opts.Profile, payload.DefaultProfile)
	release, err := payload.Load(files, payload.LoadOptions{Image: releaseimage.Unpublished, Profile: opts.Profile})
	if err != nil {
		return invalidFiles(err, "Correct the file. The operator refuses the whole release, and no other rule can run.")
	}

	read := func(file string) ([]byte, error) { return payload.ReadText(files, file) }
	if opts.PointToSource != nil {
		opts.PointToSource(release)
		read = func(file string) ([]byte, error) {
			return payload.ReadText(os.DirFS(filepath.Dir(file)), filepath.Base(file))
		}
	}

	// Repeated keys can only be found by parsing the YAML again. That is half of the work, so it runs beside the rest.
	var repeatedKeys []Finding
	var parsing sync.WaitGroup
	parsing.Go(func() { repeatedKeys = findRepeatedKeys(read, release.Manifests) })

	l := &linter{Options: opts, release: release, lines: &lineFinder{read: read}, reported: map[string]int{}}
	if l.render() {
		l.selection = l.release.Select(l.filter())
		l.plan = plan.New(plan.Updating, l.selection.Managed)
		l.steps = plan.ManifestSteps(l.plan)
		l.checkAll()
	}

	parsing.Wait()
	findings := slices.Concat(l.findings, repeatedKeys)
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return findings
}

// checkAll runs the checks. Findings on the same line are shown in this order.
func (l *linter) checkAll() {
	l.checkIgnoredContent()
	l.checkSigningKeys()
	l.checkInclusion()
	l.checkFileNames()
	l.checkRepeatedIdentities()
	l.checkAnnotations()
	l.checkHealthRules()
	l.checkHooks()
	l.checkGeneratedKeys()
	l.checkExposedSecrets()
	l.checkImageTags()
	l.checkNamespaces()
	l.checkFields()
	l.checkServerLimits()
	l.checkGates()
	l.checkEarlyJobs()
	if l.Old != nil {
		l.checkForwardReferences()
		l.checkChanges()
		l.checkLockout()
	}
}

func (l *linter) filter() payload.Filter {
	return payload.Filter{Profile: l.Profile, FeatureSet: l.FeatureSet}
}
