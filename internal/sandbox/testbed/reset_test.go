package testbed

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"cvo.dev/cluster-version-operator/internal/sandbox"
)

func TestWhichKeysAResetReverts(t *testing.T) {
	type entries = map[string]etcdEntry
	baseline := entries{"a": {Revision: 1}, "b": {Revision: 2}}
	for name, test := range map[string]struct {
		current entries
		want    []string
	}{
		"nothing has changed": {current: baseline},
		"a key was added":     {current: entries{"a": {Revision: 1}, "b": {Revision: 2}, "c": {Revision: 3}}, want: []string{"c"}},
		"a key was written":   {current: entries{"a": {Revision: 3}, "b": {Revision: 2}}, want: []string{"a"}},
		"all were deleted":    {want: []string{"a", "b"}},
	} {
		if got := changedKeys(baseline, test.current); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAControlPlaneIsReusedWithNothingLeftOfTheTestBefore(t *testing.T) {
	if testing.Short() {
		t.Skip("this test starts etcd and kube-apiserver, which -short leaves out")
	}
	controlPlanes.open()
	t.Cleanup(func() { Must(t, controlPlanes.close()) })
	const (
		added   = "v1 ConfigMap default/added"
		edited  = "v1 Namespace default"
		deleted = "rbac.authorization.k8s.io/v1 ClusterRole view"
	)
	widget := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}
	var first *sandbox.ControlPlane

	t.Run("the first test changes much", func(t *testing.T) {
		bed := Start(t, sandbox.Options{})
		first = bed.ControlPlane
		admin := bed.As("admin")
		admin.Create(
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: added, namespace: default, finalizers: [a.b/c]}}",
		)
		admin.Patch(edited, "metadata: {labels: {edited: 'true'}}")
		bed.Delete(deleted)
		Must(t, bed.CreateCRD(t.Context(), sandbox.SchemalessCRD(widget, false)))
		admin.Apply("{apiVersion: example.com/v1, kind: Widget, metadata: {name: one}}")
	})
	t.Run("the second finds none of it", func(t *testing.T) {
		bed := Start(t, sandbox.Options{})
		if bed.ControlPlane != first {
			t.Fatal("the control plane was not reused")
		}
		bed.ExpectAbsent(added)
		bed.Expect("v1 Service default/kubernetes", "{.metadata.name}", "kubernetes")
		bed.Expect(edited, "{.metadata.labels.edited}", "")
		bed.Expect(deleted, "{.metadata.name}", "view")
		if _, err := bed.Client.Locate(t.Context(), widget, "", "one"); !meta.IsNoMatchError(err) {
			t.Errorf("looking for the kind Widget: got %v, want no match", err)
		}
		if slices.ContainsFunc(bed.Revisions(), func(r Revision) bool { return r.Key == "configmaps/default/added" }) {
			t.Error("the revisions have writes of the first test")
		}
		Must(t, bed.CreateCRD(t.Context(), sandbox.SchemalessCRD(widget, false)))
		bed.ExpectAbsent("example.com/v1 Widget one")

		bed.As("admin").Create(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
			metadata: {name: checks}}`)
	})
	t.Run("the third gets a new one, because the second has configured admission", func(t *testing.T) {
		if Start(t, sandbox.Options{}).ControlPlane == first {
			t.Error("the control plane was reused")
		}
	})
}
