package syncworker

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"sync"

	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/rollout/receipts"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// receiptKeeper has the latest receipt of each object, whichever process has applied it. Each worker hands it on to the
// next. It is safe for concurrent use.
//
// Receipts only save requests, so a failure to load or save them is logged and holds nothing up.
type receiptKeeper struct {
	store receiptStore

	mu sync.Mutex
	// entries is nil until the store has been read.
	entries map[receipts.Key]receipts.Entry
	// isUnsaved is true while entries differs from what is stored.
	isUnsaved bool
	// hasOwnUnsaved is true if an object that this process has applied has an unsaved receipt. Saving then spares
	// the next process a write, and otherwise only reads.
	hasOwnUnsaved bool
}

// load reads the store, unless an earlier worker has.
func (k *receiptKeeper) load(ctx context.Context) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.entries != nil {
		return
	}
	stored, err := k.store.Open(ctx)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not open the receipts; applying every object")
	}
	k.entries = make(map[receipts.Key]receipts.Entry, len(stored))
	maps.Copy(k.entries, stored)
}

func (k *receiptKeeper) get(id payload.ID) (entry receipts.Entry, found bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	entry, found = k.entries[receipts.KeyOf(id)]
	return entry, found
}

// put replaces the receipt of an object. isOwn says that this process has applied the object, and not an earlier one.
func (k *receiptKeeper) put(id payload.ID, entry receipts.Entry, isOwn bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	key := receipts.KeyOf(id)
	if reflect.DeepEqual(k.entries[key], entry) {
		return
	}
	k.entries[key] = entry
	k.isUnsaved = true
	k.hasOwnUnsaved = k.hasOwnUnsaved || isOwn
}

// forget removes the receipt of an object, if it has one.
func (k *receiptKeeper) forget(id payload.ID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	key := receipts.KeyOf(id)
	if _, found := k.entries[key]; found {
		delete(k.entries, key)
		k.isUnsaved = true
	}
}

// saveIfWorthwhile is [receiptKeeper.save], but only if the next process would otherwise repeat a write.
func (k *receiptKeeper) saveIfWorthwhile(ctx context.Context, manifests []*payload.Manifest) {
	k.mu.Lock()
	isWorthwhile := k.hasOwnUnsaved
	k.mu.Unlock()
	if isWorthwhile {
		k.save(ctx, manifests)
	}
}

// save writes the store if any receipt has changed. It keeps only the receipts of the given manifests.
func (k *receiptKeeper) save(ctx context.Context, manifests []*payload.Manifest) {
	entries, hasChanged := k.takeUnsaved(manifests)
	if !hasChanged {
		return
	}
	err := k.store.Save(ctx, entries)
	if err == nil {
		return
	}
	if !errors.Is(err, context.Canceled) {
		klog.FromContext(ctx).Error(err, "Could not save the receipts; the next process may apply objects again")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.isUnsaved = true
	k.hasOwnUnsaved = true
}

// takeUnsaved returns what there is to save, which from then on counts as saved.
func (k *receiptKeeper) takeUnsaved(
	manifests []*payload.Manifest,
) (_ map[receipts.Key]receipts.Entry, hasChanged bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.isUnsaved {
		return nil, false
	}
	k.isUnsaved = false
	k.hasOwnUnsaved = false
	entries := make(map[receipts.Key]receipts.Entry, len(manifests))
	for _, manifest := range manifests {
		key := receipts.KeyOf(manifest.ID)
		if entry, found := k.entries[key]; found {
			entries[key] = entry
		}
	}
	return entries, true
}
