package cvoctl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/cvoctl/screen"
	"cvo.dev/cluster-version-operator/internal/release/releaseimage"
	"cvo.dev/cluster-version-operator/internal/release/values"
	"cvo.dev/cluster-version-operator/internal/rollout/render"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

type infoOptions struct {
	source sourceFlags
	output outputFlags
}

func newInfoCommand() *cobra.Command {
	o := &infoOptions{}
	cmd := &cobra.Command{
		Use:     "info RELEASE",
		Short:   "Show a release's version, components, values and images",
		Long:    "Show a release's version, components, values and images.\n" + releaseForms,
		Example: `  cvoctl release info registry.example.com/platform:1.1.0 -o json`,
		Args:    exactlyOneRelease,
		RunE:    o.run,
	}
	o.addFlags(cmd)
	return cmd
}

func (o *infoOptions) addFlags(cmd *cobra.Command) {
	o.source.addFlags(cmd)
	o.output.addFlags(cmd)
}

func (o *infoOptions) run(cmd *cobra.Command, args []string) error {
	opened, err := o.source.open(cmd, args[0], "")
	if err != nil {
		return err
	}
	defer opened.close()
	release, err := opened.load(payload.LoadOptions{Image: opened.digest})
	if err != nil {
		return err
	}
	schema, err := render.SchemaOf(release)
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	info := newReleaseInfo(release)
	info.Values = schema.Describe()
	return o.output.print(cmd, info, info.print)
}

// releaseInfo is the output of release info.
type releaseInfo struct {
	Version string `json:"version"`
	// Image is only a digest for an OCI layout, and is empty for any other folder.
	Image      string               `json:"image"`
	Previous   []string             `json:"previous"`
	Components []componentInfo      `json:"components"`
	Values     []values.Description `json:"values,omitempty"`
	Images     map[string]string    `json:"images"`
}

// componentInfo counts the consecutive manifests of one component at one run level.
type componentInfo struct {
	RunLevel  string `json:"runLevel"`
	Name      string `json:"name"`
	Manifests int    `json:"manifests"`
	// When is the condition that all those manifests have, if they have one.
	When string `json:"when,omitempty"`
}

func newReleaseInfo(release *payload.Release) releaseInfo {
	info := releaseInfo{
		Version:    release.Version,
		Previous:   release.Previous,
		Components: countByComponent(release.Select(payload.Filter{}).Managed),
		Images:     release.Images,
	}
	if release.Image != releaseimage.Unpublished {
		info.Image = release.Image
	}
	return info
}

// countByComponent groups manifests, which are in payload order, by their run level and component.
func countByComponent(manifests []*payload.Manifest) []componentInfo {
	var components []componentInfo
	var previous *payload.Manifest
	for _, m := range manifests {
		condition, _ := m.Annotation(payload.WhenAnnotation)
		if previous == nil || previous.RunLevel != m.RunLevel || previous.Component != m.Component {
			components = append(components, componentInfo{RunLevel: m.RunLevel, Name: m.Component, When: condition})
		}
		component := &components[len(components)-1]
		component.Manifests++
		if condition != component.When {
			component.When = ""
		}
		previous = m
	}
	return components
}

func (info releaseInfo) print(s *screen.Screen) {
	s.Table("", [][]screen.Text{
		screen.Row("Version:", info.Version),
		screen.Row("Image:", cmp.Or(info.Image, "(not published)")),
		screen.Row("Previous:", cmp.Or(strings.Join(info.Previous, ", "), "(none)")),
	})

	s.Line()
	s.Table("", info.componentRows())
	if len(info.Values) > 0 {
		s.Line()
		s.Table("", info.valueRows())
	}

	if len(info.Images) == 0 {
		return
	}
	images := [][]screen.Text{screen.Header("IMAGE", "PULL SPEC")}
	for _, name := range slices.Sorted(maps.Keys(info.Images)) {
		images = append(images, screen.Row(name, info.Images[name]))
	}
	s.Line()
	s.Table("", images)
}

func (info releaseInfo) componentRows() [][]screen.Text {
	titles := []string{"RUN LEVEL", "COMPONENT", "MANIFESTS"}
	if slices.ContainsFunc(info.Components, func(component componentInfo) bool { return component.When != "" }) {
		titles = append(titles, "WHEN")
	}
	rows := [][]screen.Text{screen.Header(titles...)}
	for _, component := range info.Components {
		cells := []string{
			component.RunLevel,
			component.Name,
			strconv.Itoa(component.Manifests),
			oneLine(component.When),
		}
		rows = append(rows, screen.Row(cells[:len(titles)]...))
	}
	return rows
}

func (info releaseInfo) valueRows() [][]screen.Text {
	rows := [][]screen.Text{screen.Header("VALUE", "TYPE", "DEFAULT", "DESCRIPTION")}
	for _, value := range info.Values {
		var fallback string
		if value.Required {
			fallback = "(required)"
		} else if value.Default != nil {
			fallback = values.AsJSON(value.Default)
		}
		description := oneLine(value.Description)
		if len(value.Choices) > 0 {
			description = strings.TrimSpace(description + " One of " + values.AsJSON(value.Choices) + ".")
		}
		rows = append(rows, screen.Row(string(value.Path), value.Type, fallback, description))
	}
	return rows
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
