package testbed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"

	"cvo.dev/cluster-version-operator/internal/sandbox"
)

// lastStartupKey is that of the Service "kubernetes", which the API server creates only after it has become ready.
const lastStartupKey = registryPrefix + "services/specs/default/kubernetes"

// These pace the waits for the API server to finish its start, and to notice a reset.
const (
	resetInterval = 50 * time.Millisecond
	resetTimeout  = 30 * time.Second
)

// admissionResources configure admission. The API server may enforce such an object for a second after it is gone, and
// nothing shows when it has stopped. A test that deletes one itself must wait for the effect.
var admissionResources = sets.New(
	"mutatingadmissionpolicies",
	"mutatingwebhookconfigurations",
	"validatingadmissionpolicies",
	"validatingwebhookconfigurations",
)

// reusableControlPlane is a control plane that can be taken back to what it held when it was new.
type reusableControlPlane struct {
	*sandbox.ControlPlane
	etcd etcdClient
	// baseline holds the entries of the new control plane, by key. An entry that was written back has the revision of
	// that write.
	baseline map[string]etcdEntry
	// baselineAPIs holds the group versions that the new control plane served.
	baselineAPIs sets.Set[string]
	// cleanRevision is a revision at which etcd held just the baseline. It is the latest that is known.
	cleanRevision int64
}

func startReusableControlPlane(ctx context.Context, opts sandbox.Options) (*reusableControlPlane, error) {
	started, err := sandbox.StartControlPlane(ctx, opts)
	if err != nil {
		return nil, err
	}
	c := &reusableControlPlane{ControlPlane: started, etcd: etcdClient{url: started.EtcdURL}}
	if err := c.recordBaseline(ctx); err != nil {
		return nil, errors.Join(err, started.Stop())
	}
	return c, nil
}

func (c *reusableControlPlane) recordBaseline(ctx context.Context) error {
	isComplete := func(ctx context.Context) (bool, error) {
		stored, err := c.etcd.list(ctx)
		if err != nil {
			return false, err
		}
		c.baseline = byKey(stored.Entries)
		c.cleanRevision = stored.Header.Revision
		_, found := c.baseline[lastStartupKey]
		return found, nil
	}
	err := wait.PollUntilContextTimeout(ctx, resetInterval, resetTimeout, true, isComplete)
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", lastStartupKey, err)
	}
	c.baselineAPIs, err = c.servedAPIs()
	return err
}

// reset undoes every write since the control plane was new. It does so in etcd, where no finalizer, admission rule or
// missing controller is in the way, and the API server learns of it through its watches. No client may be running.
func (c *reusableControlPlane) reset(ctx context.Context) error {
	if err := c.DiscardSnapshot(); err != nil {
		return err
	}
	// The API server writes too, for example the APIService of a CRD. So one pass may not be enough.
	isClean := func(ctx context.Context) (bool, error) {
		// Discovery is asked first. What the API server writes while it catches up is then among the keys below.
		served, err := c.servedAPIs()
		if err != nil {
			return false, err
		}
		stored, err := c.etcd.listKeys(ctx)
		if err != nil {
			return false, err
		}
		changed := changedKeys(c.baseline, byKey(stored.Entries))
		if len(changed) > 0 {
			return false, c.revert(ctx, changed)
		}
		c.cleanRevision = stored.Header.Revision
		return served.Equal(c.baselineAPIs), nil
	}
	return wait.PollUntilContextTimeout(ctx, resetInterval, resetTimeout, true, isClean)
}

// revert gives each key the value that it has in the baseline, or deletes it.
func (c *reusableControlPlane) revert(ctx context.Context, keys []string) error {
	for _, key := range keys {
		if configuresAdmission(key) {
			return fmt.Errorf("the API server might go on enforcing %s", key)
		}
		var err error
		if entry, inBaseline := c.baseline[key]; inBaseline {
			entry.Revision, err = c.etcd.put(ctx, key, entry.Value)
			c.baseline[key] = entry
		} else {
			err = c.etcd.delete(ctx, key)
		}
		if err != nil {
			return fmt.Errorf("reverting %s: %w", key, err)
		}
	}
	return nil
}

// servedAPIs returns the group versions that the API server lists.
func (c *reusableControlPlane) servedAPIs() (sets.Set[string], error) {
	client, err := discovery.NewDiscoveryClientForConfig(c.AdminConfig())
	if err != nil {
		return nil, err
	}
	// Each of the two forms of discovery learns of a change in its own time.
	served := sets.New[string]()
	for _, form := range []discovery.DiscoveryInterface{client, client.WithLegacy()} {
		groups, err := form.ServerGroups()
		if err != nil {
			return nil, err
		}
		served.Insert(metav1.ExtractGroupVersions(groups)...)
	}
	return served, nil
}

// changedKeys returns the keys that have been added, written or deleted since the baseline, in order.
func changedKeys(baseline, current map[string]etcdEntry) []string {
	keys := sets.KeySet(baseline).Union(sets.KeySet(current))
	isUnchanged := func(key string) bool { return baseline[key].Revision == current[key].Revision }
	return slices.DeleteFunc(sets.List(keys), isUnchanged)
}

func configuresAdmission(key string) bool {
	resource, _, _ := strings.Cut(strings.TrimPrefix(key, registryPrefix), "/")
	return admissionResources.Has(resource)
}

func byKey(entries []etcdEntry) map[string]etcdEntry {
	indexed := make(map[string]etcdEntry, len(entries))
	for _, entry := range entries {
		indexed[string(entry.Key)] = entry
	}
	return indexed
}
