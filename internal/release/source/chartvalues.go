package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/release/chart"
	"cvo.dev/cluster-version-operator/internal/release/values"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// A chart is rendered once, with placeholders among its values. That is right only if the chart passes each one through
// to its objects as it is. To find out, the chart is rendered again with samples of each value in turn. If it has passed
// the placeholder through, that gives the same objects as filling the sample into the first rendering does.

const (
	// samplesPerValue is how many renderings each value costs.
	samplesPerValue = 2
	patchesAdvice   = "give the chart a fixed value, and set the field with patches in component.yaml"
)

// checksumUses lists, for each annotation by which a chart restarts pods, the values that its checksum depends on.
type checksumUses []checksumUse

type checksumUse struct {
	object payload.ID
	field  fieldPath
	path   values.Path
}

// usedValues returns the values of the release that the chart's own have placeholders for.
func (r *renderedChart) usedValues() []values.Path {
	return values.Used(values.AsJSON(r.options.Values))
}

// blamePlaceholders adds to the error of a rendering that placeholders are its cause, if the chart renders without them.
func (c *component) blamePlaceholders(ctx context.Context, err error) error {
	used := c.chart.usedValues()
	if len(used) == 0 {
		return err
	}
	for _, path := range used {
		filler := values.Filler{Values: c.samples(used), Only: path}
		if _, sampleErr := c.chart.renderFilled(ctx, filler); sampleErr == nil {
			return fmt.Errorf(
				"the chart cannot work with the text %s; %s: %w",
				values.Placeholder(path),
				patchesAdvice,
				err,
			)
		}
	}
	if _, sampleErr := c.chart.renderFilled(ctx, values.Filler{Values: c.samples(used)}); sampleErr == nil {
		return fmt.Errorf("the chart cannot work with the placeholders among its values; %s: %w", patchesAdvice, err)
	}
	return err
}

// checkChartValues refuses each placeholder that the component's chart has mangled. objects is what the component has
// been rendered and patched to.
func (c *component) checkChartValues(
	ctx context.Context,
	objects []*payload.Manifest,
	defined definitions,
) (checksumUses, error) {
	if c.chart == nil || len(c.chart.usedValues()) == 0 {
		return nil, nil
	}
	used := c.chart.usedValues()
	if _, err := c.chart.renderFilled(ctx, values.Filler{Values: c.samples(used)}); err != nil {
		const format = "%s: with the defaults and examples of %s in place of its placeholders: %w"
		return nil, fmt.Errorf(format, c.configFile, values.SchemaFile, err)
	}

	var uses checksumUses
	var errs []error
	for _, path := range used {
		probe := valueProbe{component: c, path: path, objects: objects, defined: defined}
		if err := probe.run(ctx); err != nil {
			err = fmt.Errorf("the chart does not pass %s through as it is: %w", values.Placeholder(path), err)
			errs = append(errs, c.configFault(err))
		}
		uses = append(uses, probe.checksums...)
	}
	return uses, errors.Join(errs...)
}

// renderFilled renders the chart with placeholders in its values filled in. Only if that is all of them are the values
// checked against the chart's schema.
func (r *renderedChart) renderFilled(ctx context.Context, filler values.Filler) ([]*payload.Manifest, error) {
	filled, _, err := filler.Fill(r.options.Values, kinds.Shape{})
	if err != nil {
		return nil, err
	}
	sampled := *r
	sampled.options.Values, _ = filled.(chart.Values)
	sampled.options.HasPlaceholders = filler.Only != ""
	_, manifests, err := sampled.render(ctx, r.firstAt)
	return manifests, err
}

// valueProbe finds out what a chart does with one value.
type valueProbe struct {
	*component
	path    values.Path
	objects []*payload.Manifest
	defined definitions

	checksums checksumUses
	// decided names the first object or field that the chart has only for some samples, or is empty.
	decided string
}

// run returns what the chart does with the value, if that is more than to copy it.
func (p *valueProbe) run(ctx context.Context) error {
	samples := p.schema.Samples(p.path)
	compared := 0
	for _, sample := range samples[:min(len(samples), samplesPerValue)] {
		filler := values.Filler{Values: values.Values{}.With(p.path, sample), Only: p.path}
		sampled, err := p.chart.renderFilled(ctx, filler)
		if err == nil {
			sampled, _, err = p.transform(slices.Concat(sampled, p.component.objects), p.defined)
		}
		// A chart may well refuse a sample that is made up.
		if err != nil {
			continue
		}
		if err := p.compare(filler, sampled); err != nil {
			return err
		}
		compared++
	}
	if compared == 0 {
		const format = "the chart takes no sample of %s, so it is not known what it does with it; give the value examples"
		p.warn(p.configFile, format, values.Placeholder(p.path))
	}

	hasPlaceholder := func(m *payload.Manifest) bool { return slices.Contains(values.Used(string(m.JSON())), p.path) }
	isPassedThrough := slices.ContainsFunc(p.objects, hasPlaceholder)
	switch {
	case !isPassedThrough && p.decided != "":
		const format = "it only uses it to decide on %s; use when for a whole component, or else %s"
		return fmt.Errorf(format, p.decided, patchesAdvice)
	case !isPassedThrough:
		return fmt.Errorf(
			"it is in none of the chart's objects; check its key in helm.values, or else %s",
			patchesAdvice,
		)
	case p.decided != "":
		const format = "with Helm, %s would also decide on %s. In a release it cannot, since the chart is rendered only " +
			"once; cvoctl render shows what clusters get"
		p.warn(p.configFile, format, values.Placeholder(p.path), p.decided)
	}
	return nil
}

// compare sets the objects that a cluster would get for a sample against those that the chart makes of it.
func (p *valueProbe) compare(filler values.Filler, sampled []*payload.Manifest) error {
	unpaired, err := decodeFilled(sampled, filler)
	if err != nil {
		return err
	}
	filled, err := decodeFilled(p.objects, filler)
	if err != nil {
		return err
	}
	// Objects are paired by name first. Two of one kind that are left over are one whose name the chart computes.
	paired := map[int]bool{}
	for _, pairs := range []func(a, b *unstructured.Unstructured) bool{haveSameName, haveSameKind} {
		for i, got := range filled {
			j := slices.IndexFunc(unpaired, func(other *unstructured.Unstructured) bool { return pairs(got, other) })
			if paired[i] || j < 0 {
				continue
			}
			if err := p.compareObjects(p.objects[i], got.Object, unpaired[j].Object); err != nil {
				return err
			}
			paired[i] = true
			unpaired = slices.Delete(unpaired, j, j+1)
		}
	}
	for i, m := range p.objects {
		if !paired[i] {
			p.decided = cmp.Or(p.decided, m.ID.String())
		}
	}
	if len(unpaired) > 0 {
		id := payload.ID{
			Kind:      unpaired[0].GetKind(),
			Namespace: unpaired[0].GetNamespace(),
			Name:      unpaired[0].GetName(),
		}
		p.decided = cmp.Or(p.decided, id.String())
	}
	return nil
}

func haveSameKind(a, b *unstructured.Unstructured) bool { return a.GetKind() == b.GetKind() }

func haveSameName(a, b *unstructured.Unstructured) bool {
	return haveSameKind(a, b) && a.GetNamespace() == b.GetNamespace() && a.GetName() == b.GetName()
}

func decodeFilled(manifests []*payload.Manifest, filler values.Filler) ([]*unstructured.Unstructured, error) {
	objects := make([]*unstructured.Unstructured, len(manifests))
	for i, m := range manifests {
		object, err := m.Object()
		if err != nil {
			return nil, err
		}
		filled, _, err := filler.Fill(object.Object, kinds.Shape{})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.ID, err)
		}
		object.Object, _ = filled.(map[string]any)
		objects[i] = object
	}
	return objects, nil
}

func (p *valueProbe) compareObjects(m *payload.Manifest, got, want map[string]any) error {
	for _, found := range differencesBetween(nil, got, want) {
		switch {
		case isEmpty(found.a) && isEmpty(found.b):
			// A chart leaves out an empty map or list, where a cluster would get that.
		case !isScalar(found.a) || !isScalar(found.b):
			p.decided = cmp.Or(p.decided, fmt.Sprintf("%s of %s", found.field, m.ID))
		case values.AsText(found.a) == values.AsText(found.b):
			// The chart has put a number in quotes.
		case found.field.isChecksum():
			p.checksums = append(p.checksums, checksumUse{object: m.ID, field: found.field, path: p.path})
		case p.chart.isRandom(m, found.field):
			// This is refused for being random, and the value has no part in it.
		case m.ID.GroupKind() == kinds.Secret && len(found.field) == 2 && found.field[0] == "data":
			const format = "it encodes it for %s of %s; set that with patches in component.yaml:\n%s"
			return fmt.Errorf(format, found.field, m.ID, secretPatch(m, found.field[1], p.path))
		default:
			return fmt.Errorf("it computes %s of %s from it; %s", found.field, m.ID, patchesAdvice)
		}
	}
	return nil
}

// isRandom reports whether a field of an object differs between the chart's two renderings.
func (r *renderedChart) isRandom(m *payload.Manifest, field fieldPath) bool {
	for i, first := range r.first[:min(len(r.first), len(r.second))] {
		if first.ID.Kind != m.ID.Kind || first.ID.Name != m.ID.Name {
			continue
		}
		fields, _ := differingFields(first, r.second[i])
		if slices.ContainsFunc(fields, func(other fieldPath) bool { return slices.Equal(other, field) }) {
			return true
		}
	}
	return false
}

func isScalar(value any) bool {
	switch value.(type) {
	case nil, map[string]any, []any:
		return false
	default:
		return true
	}
}

func isEmpty(value any) bool {
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	return !isScalar(value) && len(fields) == 0 && len(items) == 0
}

// addTo makes each checksum change with the values that it depends on, so that pods still restart when those do.
func (uses checksumUses) addTo(objects []*payload.Manifest) ([]*payload.Manifest, error) {
	changed := slices.Clone(objects)
	for _, use := range uses {
		i := slices.IndexFunc(changed, func(m *payload.Manifest) bool { return m.ID == use.object })
		var err error
		changed[i], err = edited(changed[i], func(object *unstructured.Unstructured) {
			checksum, _, _ := unstructured.NestedString(object.Object, use.field...)
			if placeholder := values.ChecksumPlaceholder(use.path); !strings.Contains(checksum, placeholder) {
				// The field exists, so this cannot fail.
				_ = unstructured.SetNestedField(object.Object, checksum+"-"+placeholder, use.field...)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return changed, nil
}
