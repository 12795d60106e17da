package source

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/release/values"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// readSchema returns the schema of a source's values, with its text. A source that has none gets an empty schema, and
// no text.
func readSchema(dir string) ([]byte, *values.Schema, error) {
	text, err := payload.ReadText(os.DirFS(dir), values.SchemaFile)
	if errors.Is(err, fs.ErrNotExist) {
		schema, err := values.CompileSchema([]byte(values.EmptySchema))
		return nil, schema, err
	}
	var schema *values.Schema
	if err == nil {
		schema, err = values.CompileSchema(text)
	}
	if err == nil {
		err = cmp.Or(schema.CheckRequired(), schema.CheckDefaults())
	}
	if err != nil {
		return nil, nil, &payload.FileError{File: filepath.Join(dir, values.SchemaFile), Err: err}
	}
	return text, schema, nil
}

// YAML takes a ! at the start of a value for a tag, and drops it. A condition would then be empty, or its own opposite.
var (
	negatedWhen       = regexp.MustCompile(`(?m)^when:\s+!`)
	negatedAnnotation = regexp.MustCompile(regexp.QuoteMeta(payload.WhenAnnotation) + `["']?:\s+!`)
)

func checkNegation(text []byte, negated *regexp.Regexp) error {
	match := negated.FindIndex(text)
	if match == nil {
		return nil
	}
	line := 1 + bytes.Count(text[:match[1]], []byte("\n"))
	return fmt.Errorf(`line %d: a condition that starts with ! must be in quotes, as in "!values.a"`, line)
}

func conditionOf(m *payload.Manifest) string {
	expression, _ := m.Annotation(payload.WhenAnnotation)
	return expression
}

// joinConditions joins CEL expressions with an operator.
func joinConditions(expressions []string, operator string) string {
	if len(expressions) == 1 {
		return expressions[0]
	}
	// The line break ends any comment in an expression.
	return "(" + strings.Join(expressions, "\n) "+operator+" (") + "\n)"
}

// withCondition checks the conditions of a component and of its objects, and gives each object the component's.
func (c *component) withCondition(objects []*payload.Manifest) ([]*payload.Manifest, error) {
	if c.config.When != "" {
		if err := c.checkCondition(c.config.When); err != nil {
			return nil, c.configFault(fmt.Errorf("when: %w", err))
		}
	}
	conditional := slices.Clone(objects)
	for i, m := range objects {
		expressions := []string{c.config.When}
		if own, hasOwn := m.Annotation(payload.WhenAnnotation); hasOwn {
			if err := c.checkCondition(own); err != nil {
				return nil, faultIn(m, fmt.Errorf("%s: %s: %w", m.ID, payload.WhenAnnotation, err))
			}
			expressions = append(expressions, own)
		}
		if c.config.When == "" {
			continue
		}
		annotation := map[string]string{payload.WhenAnnotation: joinConditions(expressions, "&&")}
		var err error
		conditional[i], err = edited(m, func(object *unstructured.Unstructured) {
			annotations, _, _ := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", "annotations")
			object.SetAnnotations(labels.Merge(annotations, annotation))
		})
		if err != nil {
			return nil, err
		}
	}
	return conditional, nil
}

func (c *component) checkCondition(expression string) error {
	condition, err := values.CompileCondition(expression)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(condition.Used, c.lacksValue); i >= 0 {
		return fmt.Errorf("it reads the value %s, which %s does not describe", condition.Used[i], values.SchemaFile)
	}
	for _, comparison := range condition.Comparisons {
		if !c.schema.Allows(comparison.Path, comparison.Constant) {
			const format = "it compares %s with %s, which %s never lets it be"
			return fmt.Errorf(format, comparison.Path, values.AsJSON(comparison.Constant), values.SchemaFile)
		}
	}
	// With a value of each type at hand, an expression that gives no boolean shows itself.
	if _, err := condition.Holds(c.samples(condition.Used)); errors.Is(err, values.ErrNotBoolean) {
		return err
	}
	return nil
}

// samples returns the defaults, with a sample for each of paths that has none.
func (c *component) samples(paths []values.Path) values.Values {
	return c.schema.WithSamples(c.schema.WithDefaults(nil), paths)
}

func (c *component) lacksValue(path values.Path) bool { return !c.schema.Has(path) }

// checkPaths returns an error if text has a placeholder for a value that the schema lacks.
func (c *component) checkPaths(text string) error {
	var lacking []string
	for _, path := range values.Used(text) {
		if c.lacksValue(path) {
			lacking = append(lacking, values.Placeholder(path))
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	const format = "it uses %s, which %s does not describe; add the value there, or write $%s to keep the text as it is"
	return fmt.Errorf(format, strings.Join(lacking, " and "), values.SchemaFile, lacking[0])
}

// checkPlaceholders refuses the placeholders that no cluster could fill, and warns of what only looks like one.
func (c *component) checkPlaceholders() error {
	var errs []error
	for _, m := range c.objects {
		text := string(m.JSON())
		if misses := values.NearMisses(text); len(misses) > 0 && !c.schema.IsEmpty() {
			c.warn(m.Place(), "%s has %s, which stays as it is; a placeholder is written ${value:a.b}", m.ID, misses[0])
		}
		err := cmp.Or(c.checkPaths(text), c.checkPlaces(m), c.checkEncodedData(m))
		if err != nil {
			errs = append(errs, faultIn(m, fmt.Errorf("%s: %w", m.ID, err)))
		}
	}
	return errors.Join(errs...)
}

// checkPlaces refuses a placeholder where a value could change what an object is, or how it is built.
func (c *component) checkPlaces(m *payload.Manifest) error {
	used := values.Used(string(m.JSON()))
	if len(used) == 0 {
		return nil
	}
	if len(values.Used(m.APIVersion+" "+m.ID.Kind)) > 0 {
		return errors.New("its apiVersion and kind cannot be values; give each form an object with a condition")
	}
	object, err := m.Object()
	if err != nil {
		return err
	}
	filler := values.Filler{Values: c.samples(used)}
	_, _, err = filler.Fill(object.Object, kinds.Shape{})
	return err
}

// checkEncodedData looks into the base64 of a Secret, where a generator or a chart may have hidden a placeholder.
func (c *component) checkEncodedData(m *payload.Manifest) error {
	if m.ID.GroupKind() != kinds.Secret {
		return nil
	}
	var secret struct {
		Data map[string]string `json:"data"`
	}
	// The API server is left to refuse data of another type.
	_ = m.Decode(&secret)
	data := secret.Data
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if len(values.Used(data[key])) > 0 {
			const format = "%s takes a value under the key %q, which must then be base64; stringData takes plain text"
			c.warn(m.Place(), format, m.ID, key)
		}
		plain, _ := base64.StdEncoding.DecodeString(data[key])
		used := values.Used(string(plain))
		if len(used) == 0 {
			continue
		}
		advice := "set it with patches in component.yaml:\n" + secretPatch(m, key, used[0])
		if c.kustomization != "" {
			// The name that a generator gives would make a patch brittle.
			advice = "in place of a secretGenerator, write a Secret with stringData, or set that with patches"
		}
		const format = "%s has been encoded in base64 under the key %q, where no value can be filled in; %s"
		return fmt.Errorf(format, values.Placeholder(used[0]), key, advice)
	}
	return nil
}

// secretPatch returns the text of a patch that gives one key of a Secret a value.
func secretPatch(m *payload.Manifest, key string, path values.Path) string {
	const format = `      patches:
      - target: {kind: %s, name: %s}
        patch: {data: {%[3]q: null}, stringData: {%[3]q: %[4]q}}`
	return fmt.Sprintf(format, m.ID.Kind, m.ID.Name, key, values.Placeholder(path))
}
