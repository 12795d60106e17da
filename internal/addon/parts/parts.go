// Package parts turns a ClusterServiceVersion into the objects that run it. It is pure.
package parts

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Labels that are stored on objects. They are part of the API.
const (
	// ManagedLabel is "true" on everything that is installed for an add-on.
	ManagedLabel = "olm.managed"
	// OwnerLabel and the next two name an object's owner, also where an owner reference cannot.
	OwnerLabel          = "olm.owner"
	OwnerNamespaceLabel = "olm.owner.namespace"
	OwnerKindLabel      = "olm.owner.kind"
	// DerivedLabel is "true" on the objects that follow from their owner as it stands,
	// and go when they no longer do. Those from an InstallPlan lack it.
	DerivedLabel = "cvo.dev/derived"
)

// Object is a typed object with its kind filled in.
type Object interface {
	metav1.Object
	runtime.Object
}

// Supporting returns what a CSV's Deployments need beside them: the rights in the target namespaces, and what serves and
// registers the webhooks for the namespaces that a selector gives.
func Supporting(
	csv *v1alpha1.ClusterServiceVersion,
	targets []string,
	certificates map[string]Certificate,
	selector *metav1.LabelSelector,
) []Object {
	return slices.Concat(
		TargetPermissions(csv, targets),
		Serving(csv, certificates),
		Admission(csv, certificates, selector),
	)
}

// Hash makes a short name part that stands for words.
func Hash(words ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(words, "\x00")))
	return hex.EncodeToString(sum[:6])
}

// LabelValue shortens a name that is too long for a label.
func LabelValue(name string) string {
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	return name[:validation.LabelValueMaxLength-13] + "-" + Hash(name)
}

// OwnerLabels marks an object as belonging to another.
func OwnerLabels(kind string, owner metav1.Object) map[string]string {
	return map[string]string{
		ManagedLabel:        "true",
		OwnerKindLabel:      kind,
		OwnerNamespaceLabel: owner.GetNamespace(),
		OwnerLabel:          LabelValue(owner.GetName()),
	}
}

func derivedMeta(kind string, owner metav1.Object, namespace, name string) metav1.ObjectMeta {
	labels := OwnerLabels(kind, owner)
	labels[DerivedLabel] = "true"
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels}
}

func metaOf(csv *v1alpha1.ClusterServiceVersion, namespace, name string) metav1.ObjectMeta {
	return derivedMeta(v1alpha1.ClusterServiceVersionKind, csv, namespace, name)
}
