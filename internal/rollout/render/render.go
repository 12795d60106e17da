package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/kube/message"
	"cvo.dev/cluster-version-operator/internal/release/values"
	"cvo.dev/cluster-version-operator/pkg/api/v1alpha1"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// maxAddedBytes limits how much larger the settings may make a release.
const maxAddedBytes = 64 << 20

// Input is what a release is rendered with.
type Input struct {
	Spec v1alpha1.SettingsSpec
	// Secrets holds the values of Spec.ValuesFrom. One that it lacks is rendered as [values.Masked].
	Secrets values.Secrets
	// Established lists the patches that are already in force. One of them that does not fit the release is skipped
	// with a warning, so that it blocks no update. Any other patch that does not fit is an error.
	Established []v1alpha1.Patch

	// Draft is for looking at a release without a cluster's values. Samples stand in for those that are missing, and
	// neither the values nor the objects are checked.
	Draft bool
	// AllComponents leaves nothing out for its condition, unless it is an alternative to an object before it.
	AllComponents bool
}

// Result is a release that has been rendered.
type Result struct {
	Release *payload.Release
	// Values holds the values that were used, with the defaults. Those from Secrets are masked.
	Values values.Values
	// LeftOut lists the manifests whose condition is false.
	LeftOut []*payload.Manifest
	// Warnings lists what in the settings has no effect on this release.
	Warnings []string
}

// Refusal says why settings cannot be used. It never quotes a value from a Secret.
type Refusal struct {
	// Reason is one of those in package v1alpha1.
	Reason  string
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns the refusal for an error, or nil if that is nil.
func Refuse(reason string, err error) *Refusal {
	if err == nil {
		return nil
	}
	return &Refusal{Reason: reason, Message: err.Error()}
}

// renderer is one call of [Render].
type renderer struct {
	Input
	release *payload.Release
	// manifests holds those of the release, as the steps so far have left them.
	manifests  []*payload.Manifest
	addedBytes int
	result     Result
}

// Render returns the release as a cluster with the given settings gets it, or why it cannot.
func Render(release *payload.Release, input Input) (Result, *Refusal) {
	r := &renderer{Input: input, release: release, manifests: slices.Clone(release.Manifests)}
	steps := []struct {
		run    func() error
		reason string
	}{
		{run: func() error { return CheckSpec(input.Spec) }, reason: v1alpha1.ReasonInvalidSpec},
		{run: r.fillValues, reason: v1alpha1.ReasonInvalidValues},
		{run: r.configureOperator, reason: v1alpha1.ReasonInvalidSpec},
		{run: r.applyPatches, reason: v1alpha1.ReasonInvalidPatch},
		{run: r.useMirror, reason: v1alpha1.ReasonInvalidSpec},
		{run: r.markIgnored, reason: v1alpha1.ReasonInvalidSpec},
	}
	secrets := input.Secrets.Texts()
	for _, step := range steps {
		if err := step.run(); err != nil {
			return Result{}, Refuse(step.reason, message.RedactError(err, secrets))
		}
	}

	for i, warning := range r.result.Warnings {
		r.result.Warnings[i] = message.Redact(warning, secrets)
	}
	r.result.Release = release
	if !slices.Equal(r.manifests, release.Manifests) {
		r.result.Release = release.WithManifests(r.manifests)
	}
	return r.result, nil
}

func (r *renderer) warn(format string, args ...any) {
	r.result.Warnings = append(r.result.Warnings, fmt.Sprintf(format, args...))
}

// rewrite returns a manifest with other content. It is an error if that no longer fits the kind's Go type, since the
// API server would refuse it half way through a rollout.
func (r *renderer) rewrite(m *payload.Manifest, content []byte) (*payload.Manifest, error) {
	r.addedBytes += len(content) - m.Size()
	if r.addedBytes > maxAddedBytes {
		return nil, fmt.Errorf("the settings add more to the release than the limit of %d MiB", maxAddedBytes>>20)
	}
	rewritten, err := m.WithJSON(content)
	if err != nil || r.Draft {
		return rewritten, err
	}
	// A kind that has no Go type is left to the API server, and so is an object whose secrets have not been read.
	typed, _ := kinds.Scheme().New(rewritten.GroupVersionKind())
	if typed == nil || rewritten.Tombstone() || slices.Contains(m.Confidential, values.Masked) {
		return rewritten, nil
	}
	return rewritten, explainMismatch(json.Unmarshal(content, typed))
}

// rewriteObject is [renderer.rewrite] for an object that is decoded.
func (r *renderer) rewriteObject(m *payload.Manifest, object *unstructured.Unstructured) (*payload.Manifest, error) {
	content, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	return r.rewrite(m, content)
}

// explainMismatch rewords an error of the JSON decoder, which may be nil, without Go's names.
func explainMismatch(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, resource.ErrFormatWrong), errors.Is(err, resource.ErrSuffix):
		return errors.New("a quantity is not written like 500m or 200Mi")
	case !ok:
		return err
	case mismatch.Type.Kind() == reflect.String:
		return fmt.Errorf("%s takes text, so put this %s in quotes", mismatch.Field, mismatch.Value)
	default:
		return fmt.Errorf("%s cannot be this %s", mismatch.Field, mismatch.Value)
	}
}

// SameManifests reports whether two renderings of one release ask for the same.
func SameManifests(a, b *payload.Release) bool {
	return slices.EqualFunc(a.Manifests, b.Manifests, (*payload.Manifest).Equal)
}
