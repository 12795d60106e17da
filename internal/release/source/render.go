package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cvo.dev/cluster-version-operator/internal/release/chart"
	"cvo.dev/cluster-version-operator/internal/release/values"
	"cvo.dev/cluster-version-operator/pkg/decode"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

const (
	// maxRenderRounds bounds how long a chain of charts may be, in which each has CRDs only if it sees those of the last.
	maxRenderRounds = 5
	// timeShift lies between the two renderings of a chart. It changes every part of a date, so that a template which
	// shows only the year is found out too.
	timeShift = (400*24+1)*time.Hour + time.Minute + time.Second
)

// renderedChart is a component's chart, and what it has been rendered to.
type renderedChart struct {
	chart.Chart
	options chart.Options
	// fileOf returns the name by which the author knows a template.
	fileOf func(template string) string
	// parsed holds the manifests of each document that has been seen. Most are the same in each rendering, and parsing
	// takes longer than rendering does.
	parsed map[chart.Document][]*payload.Manifest

	// releaseAPIs are those of the release's CRDs that the latest rendering was given.
	releaseAPIs []string
	// first and second are two renderings with the same options, at different times.
	first, second []*payload.Manifest
	firstAt       time.Time
	// ownCRDs are those of first that come from crds/.
	ownCRDs  []*payload.Manifest
	warnings []string
	// err is that of the latest rendering.
	err error
}

// loadChart finds or fetches the component's chart, and gathers its values.
func (c *component) loadChart(ctx context.Context, fetcher *chart.Fetcher) error {
	helm := c.config.Helm
	given, err := c.readValues()
	if err != nil {
		return err
	}
	c.chart = &renderedChart{
		options: chart.Options{
			ReleaseName: cmp.Or(helm.ReleaseName, strings.ToLower(c.name)),
			Namespace:   cmp.Or(c.config.Namespace, metav1.NamespaceDefault),
			Values:      given,
			KubeVersion: cmp.Or(helm.KubeVersion, c.opts.KubeVersion),
			APIVersions: slices.Concat(helm.APIVersions, c.opts.APIVersions),
		},
		fileOf: func(template string) string { return c.configFile + "#" + template },
		parsed: map[chart.Document][]*payload.Manifest{},
	}
	if err := c.checkPaths(values.AsJSON(given)); err != nil {
		return c.configFault(fmt.Errorf("in the chart's values, %w", err))
	}
	// A placeholder is text, whatever the chart's schema asks for. The values are checked against that with samples.
	c.chart.options.HasPlaceholders = len(c.chart.usedValues()) > 0

	if helm.isRemote() {
		err = c.fetchChart(ctx, fetcher)
	} else {
		err = c.findChart()
	}
	if err != nil {
		return c.configFault(err)
	}
	return nil
}

func (c *component) fetchChart(ctx context.Context, fetcher *chart.Fetcher) error {
	helm := c.config.Helm
	remote, err := chart.ParseRemote(helm.Chart, helm.Repository, helm.Version)
	if err != nil {
		return fmt.Errorf("helm: %w", err)
	}
	c.chart.Chart, err = fetcher.Fetch(ctx, remote)
	return err
}

func (c *component) findChart() error {
	path := c.pathOf(c.config.Helm.Chart)
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("helm.chart: %w; a chart in a repository needs helm.repository and helm.version", err)
	}
	if c.config.Helm.Version != "" {
		c.warn(c.configFile, "helm.version has no effect on a chart that is given by its path")
	}
	c.chart.Chart = chart.Local(path)
	if info.IsDir() {
		c.chart.fileOf = func(template string) string {
			_, inChart, _ := strings.Cut(template, "/")
			return filepath.Join(path, inChart)
		}
	}
	return nil
}

// readValues merges the values files in their order, and then the values in component.yaml.
func (c *component) readValues() (chart.Values, error) {
	merged := chart.Values{}
	for _, name := range c.config.Helm.ValuesFiles {
		file := c.pathOf(name)
		text, err := c.readFilled(file)
		if err != nil {
			return nil, c.configFault(fmt.Errorf("helm.valuesFiles: %w", err))
		}
		if merged, err = chart.MergeValues(merged, text); err != nil {
			return nil, &payload.FileError{File: file, Err: err}
		}
	}
	merged, err := chart.MergeValues(merged, c.config.Helm.values)
	if err != nil {
		return nil, c.configFault(fmt.Errorf("helm.values: %w", err))
	}
	return merged, nil
}

// renderCharts renders the chart of each component that has one, twice.
//
// A chart may ask for an API that another chart brings, and may fail without it. So charts are rendered again for as
// long as that finds new CRDs, and only the last errors count.
func renderCharts(ctx context.Context, components []*component) error {
	withCharts := slices.DeleteFunc(slices.Clone(components), func(c *component) bool { return c.chart == nil })
	now := time.Now()
	pending := withCharts
	for round := 0; len(pending) > 0 && round < maxRenderRounds; round++ {
		for _, c := range pending {
			c.chart.releaseAPIs = c.visibleAPIs(components)
		}
		_ = inParallel(pending, func(c *component) error { return c.chart.renderFirst(ctx, now) })
		pending = slices.DeleteFunc(slices.Clone(withCharts), func(c *component) bool {
			return slices.Equal(c.chart.releaseAPIs, c.visibleAPIs(components))
		})
	}
	return inParallel(withCharts, func(c *component) error {
		err := c.chart.err
		if err == nil {
			err = c.chart.renderSecond(ctx, now.Add(timeShift))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.dir, c.blamePlaceholders(ctx, err))
		}
		for _, warning := range c.chart.warnings {
			c.warn(c.dir, "%s", warning)
		}
		return nil
	})
}

// visibleAPIs returns the APIs of the release's CRDs that a component's chart is told of. As in "helm install", those
// that its own templates define are not among them. A chart may define a CRD only if the cluster lacks it.
func (c *component) visibleAPIs(components []*component) []string {
	var objects []*payload.Manifest
	for _, other := range components {
		objects = append(objects, other.objects...)
		if other == c {
			objects = append(objects, c.chart.ownCRDs...)
		} else if other.chart != nil {
			objects = append(objects, other.chart.first...)
		}
	}
	return definedBy(objects).apis()
}

func (r *renderedChart) renderFirst(ctx context.Context, now time.Time) error {
	var rendering chart.Rendering
	r.firstAt = now
	rendering, r.first, r.err = r.render(ctx, now)
	r.warnings = rendering.Warnings
	r.ownCRDs = nil
	for _, document := range rendering.Documents {
		if document.InCRDs {
			r.ownCRDs = append(r.ownCRDs, r.parsed[document]...)
		}
	}
	return r.err
}

func (r *renderedChart) renderSecond(ctx context.Context, now time.Time) error {
	var err error
	_, r.second, err = r.render(ctx, now)
	return err
}

func (r *renderedChart) render(ctx context.Context, now time.Time) (chart.Rendering, []*payload.Manifest, error) {
	options := r.options
	options.APIVersions = slices.Concat(options.APIVersions, r.releaseAPIs)
	options.Now = now
	rendering, err := r.Render(ctx, options)
	if err != nil {
		return chart.Rendering{}, nil, err
	}
	var objects []*payload.Manifest
	var errs []error
	for _, document := range rendering.Documents {
		if _, seen := r.parsed[document]; !seen {
			manifests, err := parseDocument(r.fileOf(document.Template), document.Text)
			if err == nil && document.InCRDs {
				manifests, err = withoutHookAnnotation(manifests)
			}
			if err != nil {
				errs = append(errs, err)
				continue
			}
			r.parsed[document] = manifests
		}
		objects = append(objects, r.parsed[document]...)
	}
	return rendering, objects, errors.Join(errs...)
}

// withoutHookAnnotation is for the objects of crds/, where Helm ignores that annotation. Older charts have it there.
func withoutHookAnnotation(manifests []*payload.Manifest) ([]*payload.Manifest, error) {
	remove := func(object *unstructured.Unstructured) {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", payload.HookAnnotation)
	}
	for i, m := range manifests {
		if !isHook(m) {
			continue
		}
		var err error
		if manifests[i], err = edited(m, remove); err != nil {
			return nil, err
		}
	}
	return manifests, nil
}

// parseDocument is [parseRendered], except that a hook may have generateName in place of a name, as Helm allows. It
// gets that as its name, because a hook must be recognised after a restart.
func parseDocument(file, text string) ([]*payload.Manifest, error) {
	manifests, err := parseRendered(file, text)
	if err == nil {
		return manifests, nil
	}
	var hook unstructured.Unstructured
	if decode.Unmarshal([]byte(text), &hook.Object) != nil || hook.GetName() != "" {
		return nil, err
	}
	if _, annotated := hook.GetAnnotations()[payload.HookAnnotation]; !annotated {
		return nil, err
	}
	hook.SetName(strings.TrimRight(hook.GetGenerateName(), "-."))
	hook.SetGenerateName("")
	named, err := json.Marshal(hook.Object)
	if err != nil {
		return nil, err
	}
	return parseRendered(file, string(named))
}
