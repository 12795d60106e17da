package apply

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"cvo.dev/cluster-version-operator/internal/kube"
)

// sealBytes is how much of a digest a seal keeps. Thousands of them must fit in one object.
const sealBytes = 16

// SealedReceipt is a [Receipt] that one process leaves for another. It has nothing of the object's content but digests.
type SealedReceipt struct {
	// Seal is a digest of the manifest, and of the object's UID, held metadata and ownership.
	Seal []byte `json:"seal"`
	// Content is a digest of the held fields outside metadata.
	Content         []byte `json:"content"`
	ResourceVersion string `json:"resourceVersion"`
	Generation      int64  `json:"generation,omitempty"`
}

// Seal returns the receipt in the form that can be stored. manifest is the [Desired.Digest] of what was applied.
func (r Receipt) Seal(manifest Digest) (SealedReceipt, error) {
	seal, err := digestOf([]any{manifest, r.UID, r.metadata, r.ownership})
	return SealedReceipt{
		Seal:            seal[:sealBytes],
		Content:         r.content[:],
		ResourceVersion: r.ResourceVersion,
		Generation:      r.generation,
	}, err
}

// Unseal returns the receipt that was sealed, if it was for this very manifest and object. manifest is the result of
// [Desired.Digest], and live need not be whole. The object's content may still have drifted, which the receipt shows as
// any other does.
//
// A stored receipt may be out of date, because a process can be killed after it has applied another manifest. If that
// one had other values, they show as drift. If it had more fields, we own those, and the seal does not fit.
func (d *Desired) Unseal(sealed SealedReceipt, manifest Digest, live *kube.Object) (_ Receipt, fits bool, _ error) {
	receipt, err := d.receiptOfMetadata(live)
	if err != nil {
		return Receipt{}, false, err
	}
	current, err := receipt.Seal(manifest)
	if err != nil || !bytes.Equal(current.Seal, sealed.Seal) || len(sealed.Content) != sha256.Size {
		return Receipt{}, false, err
	}
	receipt.ResourceVersion = sealed.ResourceVersion
	receipt.generation = sealed.Generation
	receipt.content = Digest(sealed.Content)
	return receipt, true, nil
}

// ownershipDigest hashes the fields of live that we own, and the policy. An operator that has another policy for the
// kind thus applies the object again.
func (d *Desired) ownershipDigest(live *kube.Object) (Digest, error) {
	// The fields are decoded, because a list and a single object give their keys in different orders.
	fieldsByOperation := map[string]any{}
	for _, entry := range live.ManagedFields {
		if !d.isOurs(entry) || entry.FieldsV1 == nil {
			continue
		}
		var fields any
		if err := json.NewDecoder(entry.FieldsV1.GetRawReader()).Decode(&fields); err != nil {
			return Digest{}, fmt.Errorf("reading the managed fields of %q: %w", entry.Manager, err)
		}
		fieldsByOperation[string(entry.Operation)+" "+entry.APIVersion] = fields
	}
	sorted := func(set paths) []path { return slices.SortedFunc(slices.Values(set), slices.Compare) }
	pol := d.policy
	return digestOf([]any{fieldsByOperation, sorted(pol.exclusive), sorted(pol.shared), sorted(pol.ceded)})
}
