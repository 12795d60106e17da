package lint

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/kube/message"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

const (
	// maxRequestBytes is the most that the API server reads of a request.
	maxRequestBytes = 3 << 20
	// maxStoredBytes is the most that etcd stores under one key, unless it is configured otherwise.
	maxStoredBytes = 1536 << 10
	// maxCauseBytes keeps a huge value out of a finding.
	maxCauseBytes = 400
)

// checkServerLimits finds what the API server refuses in an object of any kind.
func (l *linter) checkServerLimits() {
	for _, m := range l.selection.Managed {
		if !m.Tombstone() {
			l.checkSize(m)
			l.checkMetadata(m)
		}
	}
}

func (l *linter) checkSize(m *payload.Manifest) {
	finding := Finding{Rule: "too-large", Severity: Error, Fix: "Split the object, or put its content in an image."}
	switch size := m.Size(); {
	case size > maxRequestBytes:
		finding.Message = fmt.Sprintf("has %d bytes, and the API server reads no more than 3 MiB", size)
	case size > corev1.MaxSecretSize && dataBytes(m) > corev1.MaxSecretSize:
		finding.Message = "has more than the 1 MiB of data that the API server allows"
	case size > maxStoredBytes:
		finding.Severity = Warning
		finding.Message = fmt.Sprintf("has %d bytes, and by default etcd stores no more than 1.5 MiB", size)
	default:
		return
	}
	l.report(at(m), finding)
}

// dataBytes returns the size of the values of a ConfigMap or a Secret. It is zero for other kinds, and for an object
// that does not decode, which another check reports.
func dataBytes(m *payload.Manifest) int {
	var configMap corev1.ConfigMap
	if m.ID.GroupKind() == kinds.ConfigMap && m.Decode(&configMap) == nil {
		return valueBytes(configMap.Data) + valueBytes(configMap.BinaryData)
	}
	var secret corev1.Secret
	if m.ID.GroupKind() == kinds.Secret && m.Decode(&secret) == nil {
		return valueBytes(secret.Data) + valueBytes(secret.StringData)
	}
	return 0
}

func valueBytes[Value string | []byte](data map[string]Value) int {
	total := 0
	for _, value := range data {
		total += len(value)
	}
	return total
}

func (l *linter) checkMetadata(m *payload.Manifest) {
	var object metav1.PartialObjectMetadata
	if err := m.Decode(&object); err != nil {
		// The payload would not have loaded.
		return
	}
	metadata := field.NewPath("metadata")
	errs := metav1validation.ValidateLabels(object.Labels, metadata.Child("labels"))
	errs = append(errs, validation.ValidateAnnotations(object.Annotations, metadata.Child("annotations"))...)
	errs = append(errs, validation.ValidateFinalizers(object.Finalizers, metadata.Child("finalizers"))...)
	for _, cause := range content.IsPathSegmentName(object.Name) {
		errs = append(errs, field.Invalid(metadata.Child("name"), object.Name, cause))
	}
	if object.Namespace != "" {
		for _, cause := range validation.ValidateNamespaceName(object.Namespace, false) {
			errs = append(errs, field.Invalid(metadata.Child("namespace"), object.Namespace, cause))
		}
	}
	for _, err := range errs {
		l.report(at(m, splitPath(err.Field)...), Finding{
			Rule:     "invalid-metadata",
			Severity: Error,
			Message:  "is refused by the API server: " + message.Abridge(err.Error(), maxCauseBytes),
			Fix:      "Correct or remove it.",
		})
	}
}
