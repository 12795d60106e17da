// Package receipts keeps, in the cluster, the proof that each object of a release is as its manifest was applied. With
// that, a new process need not apply the objects that have not changed.
//
// Receipts only save requests. If one is missing, out of date or garbled, the object is read or applied.
package receipts

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/kube/packed"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

const (
	// dataKey is the key in the Secret. It names the format, so a later format gets a key of its own.
	dataKey = "receipts.v1.json.gz"
	// maxEntries is how many receipts are sure to fit in a Secret. The other objects are applied by each new process.
	maxEntries = 10_000
)

// Key stands for an object. It is a digest, so that a receipt has the same size whatever the object's name.
type Key string

// KeyOf returns the key of an object.
func KeyOf(id payload.ID) Key {
	digest := sha256.Sum256([]byte(id.Group + "/" + id.Kind + "/" + id.Path()))
	return Key(hex.EncodeToString(digest[:8]))
}

// Entry is what is kept of one object.
type Entry struct {
	apply.SealedReceipt
	// Established is true of a CRD that the API server serves.
	Established bool `json:"established,omitempty"`
	// DroppedFields is true if the API server did not know some of the manifest's fields. Schema then identifies the
	// state of the kind's CRD, if it has one, since another may well know them.
	DroppedFields bool   `json:"droppedFields,omitempty"`
	Schema        string `json:"schema,omitempty"`
}

// Store keeps the receipts of one ClusterVersion. They are in a Secret, because a digest lets its reader test guesses
// at a password.
type Store struct {
	Client *kube.Client
	Ref    kube.Ref
	// Kubernetes is the API server's minor version, as in "1.34". Receipts from another one do not count, because that
	// may have dropped a field which this one knows.
	Kubernetes string

	// hasExisted is true once the Secret has been read or written.
	hasExisted atomic.Bool
}

// Ref locates the Secret that holds the receipts of the ClusterVersion of a name.
func Ref(namespace, name string) kube.Ref {
	return kube.NewRef(kinds.Secrets, namespace, name+"-receipts")
}

// Open returns the receipts, or none if they are absent or garbled. It creates an absent Secret, so that an admin has
// one to delete however far the operator gets.
func (s *Store) Open(ctx context.Context) (map[Key]Entry, error) {
	secret, err := kube.Fetch[corev1.Secret](ctx, s.Client, s.Ref)
	if err != nil {
		return nil, err
	}
	if secret == nil {
		return nil, s.Save(ctx, nil)
	}
	s.hasExisted.Store(true)
	return decode(secret.Data[dataKey], s.Kubernetes), nil
}

// Save replaces the receipts. It does not bring back a Secret that has been deleted, because that is how an admin has
// the next process apply everything.
func (s *Store) Save(ctx context.Context, entries map[Key]Entry) error {
	data, err := encode(entries, s.Kubernetes)
	if err != nil {
		return fmt.Errorf("encoding the receipts: %w", err)
	}
	secret := corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: kinds.Secret.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: s.Ref.Name},
		Data:       map[string][]byte{dataKey: data},
	}
	if s.hasExisted.Load() {
		_, err = s.Client.Patch(ctx, s.Ref, secret)
		err = utilerrors.FilterOut(err, apierrors.IsNotFound)
	} else {
		_, err = s.Client.Apply(ctx, s.Ref, secret)
	}
	if err != nil {
		return fmt.Errorf("writing secret %q: %w", s.Ref.NamespacedName, err)
	}
	s.hasExisted.Store(true)
	return nil
}

// document is the stored form.
type document struct {
	Kubernetes string        `json:"kubernetes"`
	Objects    map[Key]Entry `json:"objects"`
}

func encode(entries map[Key]Entry, kubernetes string) ([]byte, error) {
	stored := document{Kubernetes: kubernetes, Objects: map[Key]Entry{}}
	keys := slices.Sorted(maps.Keys(entries))
	for _, key := range keys[:min(len(keys), maxEntries)] {
		stored.Objects[key] = entries[key]
	}
	return packed.Encode(stored)
}

func decode(data []byte, kubernetes string) map[Key]Entry {
	var stored document
	if err := packed.Decode(data, &stored); err != nil || stored.Kubernetes != kubernetes {
		return nil
	}
	return stored.Objects
}
