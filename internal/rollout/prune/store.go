package prune

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/kube/packed"
)

// dataKey is the inventory's key in the ConfigMap. It names the format, so a later format gets a key of its own.
const dataKey = "objects.v1.json.gz"

// Store keeps the inventory of one ClusterVersion in a ConfigMap.
type Store struct {
	client *kube.Client
	ref    kube.Ref
}

// NewStore returns the store, in a namespace, for the ClusterVersion of a name.
func NewStore(client *kube.Client, namespace, name string) Store {
	return Store{client: client, ref: Ref(namespace, name)}
}

// Ref locates the ConfigMap that holds the inventory of the ClusterVersion of a name.
func Ref(namespace, name string) kube.Ref {
	return kube.NewRef(kinds.ConfigMaps, namespace, name+"-inventory")
}

// Load returns the inventory. One that is absent or garbled is empty, and so prunes nothing.
func (s Store) Load(ctx context.Context) (Inventory, error) {
	stored, err := kube.Fetch[corev1.ConfigMap](ctx, s.client, s.ref)
	if err != nil || stored == nil {
		return Inventory{}, err
	}
	return decodeInventory(stored.BinaryData), nil
}

// Save replaces the inventory.
func (s Store) Save(ctx context.Context, inv Inventory) error {
	data, err := encodeInventory(inv)
	if err != nil {
		return fmt.Errorf("writing configmap %q: %w", s.ref.NamespacedName, err)
	}
	configMap := corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: kinds.ConfigMap.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: s.ref.Name},
		BinaryData: data,
	}
	if _, err := s.client.Apply(ctx, s.ref, configMap); err != nil {
		return fmt.Errorf("writing configmap %q: %w", s.ref.NamespacedName, err)
	}
	return nil
}

// encodeInventory returns the binaryData of the ConfigMap that stores inv.
func encodeInventory(inv Inventory) (map[string][]byte, error) {
	data, err := packed.Encode(inv)
	return map[string][]byte{dataKey: data}, err
}

// decodeInventory reads an inventory from a ConfigMap's binaryData. It returns an empty one if it cannot.
func decodeInventory(data map[string][]byte) Inventory {
	var inv Inventory
	if err := packed.Decode(data[dataKey], &inv); err != nil {
		return Inventory{}
	}
	return inv
}
