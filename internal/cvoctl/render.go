package cvoctl

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/change"
	"cvo.dev/cluster-version-operator/internal/rollout/lint"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// unknownHookRun stands in for the name of a hook's run, which only the operator knows.
const unknownHookRun = "unknown"

type renderOptions struct {
	components []string
	source     sourceFlags
	settings   settingsFlags
	filter     filterFlags
	output     outputFlags
}

func newRenderCommand() *cobra.Command {
	o := &renderOptions{}
	cmd := &cobra.Command{
		Use:   "render RELEASE [--values FILE]",
		Short: "Print the objects that a release would apply with some settings",
		Long: `Print each object as the operator would create it, in payload order. It needs no
cluster. A value from a Secret is shown as ***, and generated keys are left out.
` + releaseForms,
		Example: `  cvoctl render platform/ --values eu.yaml --component ingress
  # With the settings that a cluster has, patches included
  kubectl get clusterversionsettings version -o yaml > eu.yaml
  cvoctl render registry.example.com/platform:1.1.0 --settings eu.yaml`,
		Args: exactlyOneRelease,
		RunE: o.run,
	}
	o.addFlags(cmd)
	return cmd
}

func (o *renderOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&o.components, "component", nil, "Print only these components.")
	o.settings.addFlags(cmd)
	o.source.addFlags(cmd)
	o.filter.addFlags(cmd)
	o.output.addFlags(cmd)
}

func (o *renderOptions) run(cmd *cobra.Command, args []string) error {
	release, err := o.source.load(cmd, args[0], o.filter.profile)
	if err != nil {
		return err
	}
	if err := lint.CheckProfile(release, o.filter.profile); err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	for _, name := range o.components {
		if !slices.ContainsFunc(release.Manifests, func(m *payload.Manifest) bool { return m.Component == name }) {
			return fmt.Errorf("%s has no component named %q; cvoctl release info lists them", args[0], name)
		}
	}
	const mayDraft = false
	rendered, err := o.settings.renderWithoutCluster(cmd, release, mayDraft)
	if err != nil {
		return err
	}

	var objects []*unstructured.Unstructured
	for _, m := range rendered.Select(o.filter.filter()).Managed {
		if m.Tombstone() || (len(o.components) > 0 && !slices.Contains(o.components, m.Component)) {
			continue
		}
		object, err := creationOf(m)
		if err != nil {
			return fmt.Errorf("%s: %w", m.ID, err)
		}
		objects = append(objects, object)
	}
	if len(objects) == 0 {
		printWarnings(cmd, "there is no object to print with this profile, feature set and these values")
	}
	return printObjects(cmd.OutOrStdout(), objects, o.output.isJSON())
}

// creationOf returns what the operator sends to create the object of a manifest.
func creationOf(m *payload.Manifest) (*unstructured.Unstructured, error) {
	target := change.Target{Step: &plan.Step{Manifest: m}}
	target.Ref.Name = m.ID.Name
	if !kinds.IsClusterScoped(m.ID.GroupKind()) {
		target.Ref.Namespace = m.ID.Namespace
	}
	if m.IsHook() {
		target.HookRun = unknownHookRun
	}
	desired, err := target.Desired()
	if err != nil {
		return nil, err
	}
	return desired.Creation()
}

// printObjects prints a List in JSON, or one YAML document for each object.
func printObjects(out io.Writer, objects []*unstructured.Unstructured, asJSON bool) error {
	if asJSON {
		list := metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}}
		for _, obj := range objects {
			list.Items = append(list.Items, runtime.RawExtension{Object: obj})
		}
		return writeJSON(out, list)
	}
	for _, obj := range objects {
		if err := writeYAML(out, obj.Object); err != nil {
			return err
		}
	}
	return nil
}
