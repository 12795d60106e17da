package change

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/kube/message"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/internal/rollout/disown"
	"cvo.dev/cluster-version-operator/internal/rollout/inject"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
)

// HookRunAnnotation says for which run of a hook an object was written.
const HookRunAnnotation = "cvo.dev/hook-run"

// Target is a step together with the place of its object in one cluster. [Executor.Locate] returns one. It is not safe
// for concurrent use.
type Target struct {
	Step *plan.Step
	// Ref locates the object, unless NotServed is set.
	Ref kube.Ref
	// NotServed is the error of discovery if the API server does not serve the manifest's kind, and otherwise nil.
	NotServed error
	// Injection goes into the manifest, if that asks for it.
	Injection inject.Config
	// HookRun is set if the manifest is written as a hook. It becomes the object's [HookRunAnnotation].
	HookRun string

	desired *apply.Desired
}

// Served reports whether the API server serves the manifest's kind.
func (t *Target) Served() bool { return t.NotServed == nil }

// Desired returns the manifest as it is applied to this cluster. It decodes the manifest on the first call, because
// most syncs find the object unchanged and never need it.
func (t *Target) Desired() (*apply.Desired, error) {
	if t.desired != nil {
		return t.desired, nil
	}
	desired, err := t.desiredWith(nil)
	t.desired = desired
	return desired, err
}

// desiredWith is [Target.Desired] with the values that the cluster has generated for a Secret.
func (t *Target) desiredWith(generated map[string][]byte) (*apply.Desired, error) {
	desired, err := t.render(generated)
	if err != nil {
		return nil, Invalid(t.Step.Manifest, message.RedactError(err, t.Step.Confidential))
	}
	return desired, nil
}

func (t *Target) render(generated map[string][]byte) (*apply.Desired, error) {
	content, err := t.Step.Object()
	if err != nil {
		return nil, err
	}
	if err := t.Injection.Into(content); err != nil {
		return nil, err
	}
	// Nothing may be owned by the ClusterVersion, or deleting that would delete it too.
	if owners := content.GetOwnerReferences(); slices.ContainsFunc(owners, disown.IsClusterVersion) {
		content.SetOwnerReferences(slices.DeleteFunc(owners, disown.IsClusterVersion))
	}
	if HasGeneratedKeys(t.Step.Manifest) {
		if err := setGenerated(content, generated); err != nil {
			return nil, err
		}
	}
	if t.HookRun != "" {
		if err := markAsHook(content, t.HookRun); err != nil {
			return nil, err
		}
	}
	return apply.NewDesired(t.Ref, content, apply.Options{
		CreateOnly:   t.Step.CreateOnly(),
		Unheld:       t.HookRun != "",
		Ignored:      t.Step.IgnoredFields,
		Confidential: t.Step.Confidential,
	})
}

// markAsHook also keeps a Job from expiring, or it could be gone before anyone has seen that it has run.
func markAsHook(content *unstructured.Unstructured, run string) error {
	if content.GroupVersionKind().GroupKind() == kinds.Job {
		unstructured.RemoveNestedField(content.Object, "spec", "ttlSecondsAfterFinished")
	}
	return unstructured.SetNestedField(content.Object, run, "metadata", "annotations", HookRunAnnotation)
}
