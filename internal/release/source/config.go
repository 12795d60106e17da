package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"cvo.dev/cluster-version-operator/internal/release/chart"
	"cvo.dev/cluster-version-operator/internal/release/kustomization"
	"cvo.dev/cluster-version-operator/internal/release/patch"
	"cvo.dev/cluster-version-operator/pkg/decode"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

const (
	chartFile = "Chart.yaml"

	configAPIVersion = "cvo.dev/v1alpha1"
	configKind       = "Component"
)

var configFileNames = []string{"component.yaml", "component.yml"}

// config is the content of component.yaml.
type config struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	// Metadata is ignored. Editors and policies expect it of anything that has a kind.
	Metadata  yaml.Node   `yaml:"metadata"`
	Namespace string      `yaml:"namespace"`
	Helm      *helmConfig `yaml:"helm"`
	// When is a CEL expression about a cluster's values. The component is left out where it is false.
	When string `yaml:"when"`
	// Images lists the pull specs of images that no pod template names, such as those in arguments.
	Images []string `yaml:"images"`
	// PatchNodes gives the line of each of patches.
	PatchNodes []yaml.Node `yaml:"patches"`

	patches []patch.Patch
}

type helmConfig struct {
	Chart       string    `yaml:"chart"`
	Repository  string    `yaml:"repository"`
	Version     string    `yaml:"version"`
	ReleaseName string    `yaml:"releaseName"`
	ValuesNode  yaml.Node `yaml:"values"`
	ValuesFiles []string  `yaml:"valuesFiles"`
	KubeVersion string    `yaml:"kubeVersion"`
	APIVersions []string  `yaml:"apiVersions"`

	// values is ValuesNode as JSON.
	values json.RawMessage
}

func (h *helmConfig) isRemote() bool { return chart.IsRemote(h.Chart, h.Repository) }

// readConfig reads the component's component.yaml, if it has one, and finds out how the component is rendered.
func (c *component) readConfig() error {
	if c.configFile = c.findSpecialFile(c.dir, configFileNames); c.configFile != "" {
		text, err := c.readFilled(c.configFile)
		if err != nil {
			return err
		}
		if c.config, err = parseConfig(text); err != nil {
			return c.configFault(err)
		}
	}

	renderer := c.findRenderer(c.dir)
	switch {
	case filepath.Base(renderer) == chartFile:
		c.config.Helm = cmp.Or(c.config.Helm, &helmConfig{})
		if filepath.Clean(c.config.Helm.Chart) != "." {
			return c.configFault(errors.New("the folder is a chart itself, so helm.chart cannot name another"))
		}
		c.isChartItself = true
	case renderer != "" && c.config.Helm != nil:
		return c.configFault(errors.New("a component has a chart or a kustomization, and this one has both"))
	case renderer != "":
		c.kustomization = renderer
	case c.config.Helm != nil && c.config.Helm.Chart == "":
		return c.configFault(errors.New("helm.chart must name the chart"))
	}
	return nil
}

// findRenderer returns the Chart.yaml or the kustomization in a folder, or "".
func (c *component) findRenderer(dir string) string {
	return c.findSpecialFile(dir, append([]string{chartFile}, kustomization.FileNames()...))
}

func isKustomizationName(name string) bool { return slices.Contains(kustomization.FileNames(), name) }

// findSpecialFile returns the first file in a folder that has one of the names, or "". It passes over a file that holds
// only ordinary manifests, or nothing. Flux's Kustomization, for one, is often in a kustomization.yaml.
func (c *component) findSpecialFile(dir string, names []string) string {
	isSpecial := func(m *payload.Manifest) bool {
		return m.ID.Group == "kustomize.config.k8s.io" || (m.ID.Group == "cvo.dev" && m.ID.Kind == configKind)
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue
		}
		if manifests, err := c.readManifests(path); err != nil || slices.ContainsFunc(manifests, isSpecial) {
			return path
		}
	}
	return ""
}

// parseConfig reads the text of component.yaml twice. The YAML decoder names the line of an unknown field, and keeps
// "version: 1.10" as it is written. Values and patches are read as Helm and kubectl read them, where "no" is false.
func parseConfig(text []byte) (config, error) {
	var loose struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Helm       struct {
			Values json.RawMessage `json:"values"`
		} `json:"helm"`
		Patches []json.RawMessage `json:"patches"`
		When    json.RawMessage   `json:"when"`
	}
	if err := checkNegation(text, negatedWhen); err != nil {
		return config{}, err
	}
	asJSON, err := decode.OnlyDocument(text)
	if errors.Is(err, decode.ErrSecondDocument) {
		return config{}, fmt.Errorf("%w; manifests go in files of their own", err)
	}
	if err != nil {
		return config{}, err
	}
	looseErr := json.Unmarshal(asJSON, &loose)
	if loose.APIVersion != configAPIVersion || loose.Kind != configKind {
		return config{}, fmt.Errorf("it must have apiVersion: %s and kind: %s", configAPIVersion, configKind)
	}
	var parsed config
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := cmp.Or(withoutGoTypes(decoder.Decode(&parsed)), looseErr); err != nil {
		return config{}, err
	}

	if loose.When != nil && strings.TrimSpace(parsed.When) == "" {
		return config{}, errors.New("when is empty; give it a condition, or remove it")
	}
	if problems := validation.IsDNS1123Label(parsed.Namespace); parsed.Namespace != "" && len(problems) > 0 {
		return config{}, fmt.Errorf("namespace %q: %s", parsed.Namespace, problems[0])
	}
	if parsed.Helm != nil {
		parsed.Helm.values = loose.Helm.Values
		if node := parsed.Helm.ValuesNode; node.Kind == yaml.SequenceNode || node.ShortTag() == "!!str" {
			return config{}, fmt.Errorf("line %d: helm.values must be a map, and not text or a list", node.Line)
		}
	}
	for i, raw := range loose.Patches[:min(len(loose.Patches), len(parsed.PatchNodes))] {
		next, err := parsePatch(raw)
		if err != nil {
			return config{}, fmt.Errorf("line %d: %w", parsed.PatchNodes[i].Line, err)
		}
		parsed.patches = append(parsed.patches, next)
	}
	return parsed, nil
}

func parsePatch(raw json.RawMessage) (patch.Patch, error) {
	var parsed patch.Patch
	unknownFields, err := strictjson.UnmarshalStrict(raw, &parsed)
	if err != nil {
		return patch.Patch{}, errors.New(
			"a patch is a map with target, and patch or jsonPatch; a target's fields are text",
		)
	}
	return parsed, cmp.Or(errors.Join(unknownFields...), parsed.Validate())
}

var (
	unknownFieldText = regexp.MustCompile(`field (.*) not found in type source\.(\w+)`)
	wrongTypeText    = regexp.MustCompile(`cannot unmarshal .* into (\S+)`)
)

// withoutGoTypes rewords the YAML decoder's errors for the author of component.yaml.
func withoutGoTypes(err error) error {
	typeErr, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		return err
	}
	lines := slices.Clone(typeErr.Errors)
	for i, line := range lines {
		known := "the fields are namespace, helm, images, patches and when"
		if strings.HasSuffix(line, "helmConfig") {
			known = "helm has chart, repository, version, releaseName, values, valuesFiles, kubeVersion and apiVersions"
		}
		wanted := "a map"
		if strings.HasSuffix(line, " into string") {
			wanted = "text"
		} else if strings.Contains(line, " into []") {
			wanted = "a list"
		}
		line = unknownFieldText.ReplaceAllString(line, `unknown field "$1"; `+known)
		lines[i] = wrongTypeText.ReplaceAllString(line, "this must be "+wanted)
	}
	return errors.New(strings.Join(lines, "; "))
}

// configFault returns err as a fault in component.yaml, or in the component's folder if that has none.
func (c *component) configFault(err error) error {
	return &payload.FileError{File: cmp.Or(c.configFile, c.dir), Err: err}
}
