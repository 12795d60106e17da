package change

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"math/big"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

const (
	// generatedForAnnotation names, as namespace/name, the Secret whose generated values another Secret has a copy of.
	generatedForAnnotation = "cvo.dev/generated-for"
	// generatedAlphabet needs no quoting in a URL, a shell or a configuration file.
	generatedAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
)

// HasGeneratedKeys reports whether a manifest is of a Secret that has values which the cluster generates.
func HasGeneratedKeys(m *payload.Manifest) bool {
	_, annotated := m.Annotation(payload.GenerateAnnotation)
	return annotated && m.ReleaseRequires(payload.Generate)
}

// desiredForWrite returns what is written for a target. For a Secret with generated keys that is more than
// [Target.Desired], which must stay the same from one sync to the next.
//
// The values are copied to the operator's namespace before they are used. A Secret that is deleted thus comes back with
// the password that a database already has.
func (e *Executor) desiredForWrite(ctx context.Context, target *Target) (*apply.Desired, error) {
	if !HasGeneratedKeys(target.Step.Manifest) {
		return target.Desired()
	}
	keys, err := target.Step.GeneratedKeys()
	if err != nil {
		return nil, Invalid(target.Step.Manifest, err)
	}
	live, err := e.secretData(ctx, target.Ref)
	if err != nil {
		return nil, err
	}
	copyRef := e.copyOfGenerated(target.Ref)
	copied, err := e.secretData(ctx, copyRef)
	if err != nil {
		return nil, err
	}

	values := generatedValues(keys, live, copied)
	// A key that the release no longer generates stays in the copy, for the release that has it again.
	nextCopy := map[string][]byte{}
	maps.Copy(nextCopy, copied)
	maps.Copy(nextCopy, values)
	if !e.client.IsDryRun() && !maps.EqualFunc(nextCopy, copied, slices.Equal) {
		if err := e.saveCopy(ctx, copyRef, target.Ref, nextCopy); err != nil {
			return nil, err
		}
	}
	return target.desiredWith(values)
}

// generatedValues returns a value for each key. That of the live Secret comes first, so that a password which Helm has
// generated or an admin has rotated stays.
func generatedValues(keys []payload.GeneratedKey, live, copied map[string][]byte) map[string][]byte {
	values := make(map[string][]byte, len(keys))
	for _, key := range keys {
		switch {
		case len(live[key.Name]) > 0:
			values[key.Name] = live[key.Name]
		case len(copied[key.Name]) > 0:
			values[key.Name] = copied[key.Name]
		default:
			values[key.Name] = randomValue(key.Length)
		}
	}
	return values
}

func randomValue(length int) []byte {
	value := make([]byte, length)
	for i := range value {
		// Reading from rand.Reader never fails.
		index, _ := rand.Int(rand.Reader, big.NewInt(int64(len(generatedAlphabet))))
		value[i] = generatedAlphabet[index.Int64()]
	}
	return value
}

// secretData returns the data of a Secret, or nil if it is absent.
func (e *Executor) secretData(ctx context.Context, ref kube.Ref) (map[string][]byte, error) {
	secret, err := kube.Fetch[corev1.Secret](ctx, e.client, ref)
	if err != nil || secret == nil {
		return nil, err
	}
	return secret.Data, nil
}

// copyOfGenerated locates the copy of a Secret's generated values.
func (e *Executor) copyOfGenerated(secret kube.Ref) kube.Ref {
	hash := sha256.Sum256([]byte(secret.String()))
	return kube.NewRef(kinds.Secrets, e.namespace, fmt.Sprintf("generated-%x", hash[:10]))
}

func (e *Executor) saveCopy(ctx context.Context, ref, original kube.Ref, data map[string][]byte) error {
	secret := corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kinds.Secret.Kind},
		ObjectMeta: metav1.ObjectMeta{
			Name:        ref.Name,
			Annotations: map[string]string{generatedForAnnotation: original.String()},
		},
		Data: data,
	}
	if _, err := e.client.Apply(ctx, ref, secret); err != nil {
		return fmt.Errorf("keeping a copy of the generated values in secret %q: %w", ref.NamespacedName, err)
	}
	return nil
}

// setGenerated puts values into a Secret. It gives the Secret the field data even if there are none, because only a
// field that a manifest names is watched for drift.
func setGenerated(secret *unstructured.Unstructured, values map[string][]byte) error {
	if secret.Object["data"] == nil {
		secret.Object["data"] = map[string]any{}
	}
	for key, value := range values {
		unstructured.RemoveNestedField(secret.Object, "stringData", key)
		encoded := base64.StdEncoding.EncodeToString(value)
		if err := unstructured.SetNestedField(secret.Object, encoded, "data", key); err != nil {
			return fmt.Errorf("data must map keys to values, so that %q can be generated", key)
		}
	}
	return nil
}
