package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"cvo.dev/cluster-version-operator/internal/release/chart"
	"cvo.dev/cluster-version-operator/internal/release/values"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// Options is what a source is read with.
type Options struct {
	// Dir has a folder for each component, named <component> or <run level>-<component>.
	Dir string
	// Version is the semantic version of the release.
	Version string
	// Images maps short names to pull specs. A manifest refers to one as ${image:<short name>}.
	Images map[string]string
	// InventImages gives an image that is not in Images a pull spec that does not exist. It is for a release that is
	// only looked at.
	InventImages bool
	// KubeVersion is the version of Kubernetes that charts are rendered for, unless their components name one.
	KubeVersion string
	// APIVersions lists APIs that clusters have, and that neither Kubernetes nor the release defines.
	APIVersions []string
	// Connection says how remote charts are reached.
	Connection chart.Connection
	// CheckManifest, if set, can refuse each manifest of the components.
	CheckManifest func(*payload.Manifest) error
}

// Release is a source that has been rendered.
type Release struct {
	// Files maps the names of files in release-manifests/ to their objects.
	Files map[string][]*payload.Manifest
	// Features lists what the objects need of an operator.
	Features []payload.Feature
	// ValuesSchema is set if Features has [payload.Values].
	ValuesSchema []byte
	// Images has the path of a component.yaml for each image that one names.
	Images map[string]string
	Notes  []Note
	// NewLock is what the source's lock should become. It is nil if the lock is up to date.
	NewLock chart.Lock
}

// Note is something that the author should know, and that does not stop a build.
type Note struct {
	// Warning is true if the author may have to act.
	Warning bool `json:"warning"`
	// Place is a file, with a line if there is one.
	Place   string `json:"place,omitempty"`
	Message string `json:"message"`
}

// Read renders a source, and writes nothing to it. The error covers all the faults of one step, so that the author
// can mend them in one go.
func Read(ctx context.Context, opts Options) (*Release, error) {
	components, err := findComponents(opts)
	if err != nil {
		return nil, err
	}
	schemaText, schema, err := readSchema(opts.Dir)
	if err != nil {
		return nil, err
	}
	for _, c := range components {
		c.schema = schema
	}
	pinned, err := chart.ReadLock(opts.Dir)
	if err != nil {
		return nil, &payload.FileError{File: filepath.Join(opts.Dir, chart.LockFile), Err: err}
	}
	fetcher := chart.NewFetcher(pinned, opts.Connection)
	charts := localCharts(components)
	if err := inParallel(components, func(c *component) error { return c.load(ctx, fetcher, charts) }); err != nil {
		return nil, err
	}
	if err := renderCharts(ctx, components); err != nil {
		return nil, err
	}
	defined := definitionsOf(components)
	if err := inParallel(components, func(c *component) error { return c.finish(ctx, defined) }); err != nil {
		return nil, err
	}

	release, err := assemble(components, defined)
	if err != nil {
		return nil, err
	}
	if len(release.Files) == 0 {
		return nil, fmt.Errorf("%s has no folder with manifests", opts.Dir)
	}
	if schemaText != nil || slices.Contains(release.Features, payload.Values) {
		release.requireValues(schemaText)
	}
	if used := fetcher.Used(); !maps.Equal(used, pinned) {
		release.NewLock = used
	}
	return release, nil
}

// requireValues makes the release one that takes values. schema is nil if the source has none.
func (r *Release) requireValues(schema []byte) {
	r.ValuesSchema = schema
	if schema == nil {
		r.ValuesSchema = []byte(values.EmptySchema)
	}
	r.Features = sets.List(sets.New(r.Features...).Insert(payload.Values))
}

// assemble joins components that are finished.
func assemble(components []*component, defined definitions) (*Release, error) {
	duplicates, err := checkDuplicates(components, defined)
	if err != nil {
		return nil, err
	}
	if err := addNamespaces(components); err != nil {
		return nil, err
	}
	release := &Release{Files: map[string][]*payload.Manifest{}, Images: map[string]string{}}
	var errs []error
	for _, c := range components {
		errs = append(errs, c.addFiles(release.Files))
		release.Notes = append(release.Notes, c.notes...)
		for _, image := range c.config.Images {
			release.Images[image] = c.configFile
		}
		release.Features = append(release.Features, featuresOf(c.objects)...)
	}
	release.Notes = append(release.Notes, duplicates...)
	slices.Sort(release.Features)
	release.Features = slices.Compact(release.Features)
	return release, errors.Join(errs...)
}

func featuresOf(objects []*payload.Manifest) []payload.Feature {
	var features []payload.Feature
	for _, m := range objects {
		if isHook(m) {
			features = append(features, payload.Hooks)
		}
		if _, annotated := m.Annotation(payload.GenerateAnnotation); annotated {
			features = append(features, payload.Generate)
		}
		if conditionOf(m) != "" || values.NeedsFilling(string(m.JSON())) {
			features = append(features, payload.Values)
		}
	}
	return features
}

// inParallel calls do for each component, and joins the errors in the order of the components.
func inParallel(components []*component, do func(*component) error) error {
	errs := make([]error, len(components))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, c := range components {
		group.Go(func() error {
			errs[i] = do(c)
			return nil
		})
	}
	return errors.Join(append(errs, group.Wait())...)
}
