package syncworker

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/internal/rollout/change"
	"cvo.dev/cluster-version-operator/internal/rollout/diagnose"
	"cvo.dev/cluster-version-operator/internal/rollout/inject"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/internal/rollout/prune"
	"cvo.dev/cluster-version-operator/internal/rollout/receipts"
)

// memoryBackend lets a worker run on the virtual clock of package synctest, which a real server cannot. It is for
// testing when a worker acts, and in what order. It only stores what it is given, by name, and knows nothing of how an
// API server treats a request: that is tested against a real one, in package apply and end to end.
type memoryBackend struct {
	t       *testing.T
	startAt time.Time

	mu      sync.Mutex
	objects map[string]*unstructured.Unstructured
	watches []*memoryWatch
	version int
	// requests lists what the worker has asked for.
	requests []loggedRequest
	stored   prune.Inventory
	receipts memoryReceipts
	// diagnoses holds what there is to find out about each object, by name.
	diagnoses map[string]diagnose.Diagnosis
	// discovered is what aggregated discovery lists. If it is nil, the server has none.
	discovered sets.Set[schema.GroupResource]
	// watchesAreEmpty has the watches lack every object, as they do if their resource is not served.
	watchesAreEmpty atomic.Bool
	// watchesAreUnlisted has the watches say that their first listing has not come.
	watchesAreUnlisted atomic.Bool
	// watchesLag has the watches say that they have yet to learn of any write.
	watchesLag atomic.Bool
	// removesLabel has a write lose the managed label, as a webhook can.
	removesLabel bool
	// missingKind is a kind that is not served.
	missingKind string
	// apiListener is told of each CRD or APIService that is stored.
	apiListener func(group string)
	// beforeLocate, if set, can hold up or fail the discovery of a kind.
	beforeLocate func(ctx context.Context, kind string) error
	// beforeWrite, if set, can hold up or refuse a write. dropsFields says whether a write loses unknown fields.
	beforeWrite func(ctx context.Context, name string) error
	dropsFields func(name string) bool
}

type loggedRequest struct {
	verb, name string
	// after is the time since the start of the test.
	after time.Duration
}

func newMemoryBackend(t *testing.T) *memoryBackend {
	return &memoryBackend{t: t, startAt: time.Now(), objects: map[string]*unstructured.Unstructured{}}
}

func (b *memoryBackend) connect(ctx context.Context, _ Config) backend {
	watch := func(scope kube.Scope, notify func(types.NamespacedName, *kube.Object)) watchCache {
		w := &memoryWatch{backend: b, ended: ctx.Err, scope: scope, notify: notify}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.watches = append(b.watches, w)
		return w
	}
	return backend{executor: b, watch: watch, apis: b, discovery: b, inventory: b, receipts: &b.receipts, diagnoser: b}
}

// memoryReceipts is a [receiptStore] that counts its saves.
type memoryReceipts struct {
	mu      sync.Mutex
	entries map[receipts.Key]receipts.Entry
	saves   int
	// err, if set, fails every request.
	err error
}

func (r *memoryReceipts) Open(context.Context) (map[receipts.Key]receipts.Entry, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return nil, r.err
	}
	return r.entries, nil
}

func (r *memoryReceipts) Save(_ context.Context, entries map[receipts.Key]receipts.Entry) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return r.err
	}
	r.entries = entries
	r.saves++
	return nil
}

func (b *memoryBackend) Diagnose(_ context.Context, _ schema.GroupKind, live *kube.Object) (diagnose.Diagnosis, error) {
	b.log("diagnose", live.Name)
	return b.diagnoses[live.Name], nil
}

func (b *memoryBackend) SettlesAt(context.Context, schema.GroupKind, *kube.Object) (time.Time, error) {
	return time.Time{}, nil
}

func (b *memoryBackend) DeletePod(_ context.Context, pod *corev1.Pod) error {
	b.log("delete pod", pod.Name)
	return nil
}

func (b *memoryBackend) log(verb, name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests = append(b.requests, loggedRequest{verb: verb, name: name, after: time.Since(b.startAt)})
}

// times returns when each request of a verb for an object was made.
func (b *memoryBackend) times(verb, name string) []time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	var times []time.Duration
	for _, request := range b.requests {
		if request.verb == verb && request.name == name {
			times = append(times, request.after)
		}
	}
	return times
}

// names returns the object of each request of a verb, in order.
func (b *memoryBackend) names(verb string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var names []string
	for _, request := range b.requests {
		if request.verb == verb {
			names = append(names, request.name)
		}
	}
	return names
}

// get returns a copy of an object, or nil.
func (b *memoryBackend) get(name string) *unstructured.Unstructured {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.objects[name].DeepCopy()
}

func (b *memoryBackend) encode(content *unstructured.Unstructured) *kube.Object {
	if content == nil {
		return nil
	}
	data, err := json.Marshal(content.Object)
	if err != nil {
		b.t.Error(err)
	}
	obj, err := kube.ParseObject(data)
	if err != nil {
		b.t.Error(err)
	}
	return obj
}

// put stores an object under a new resource version, and tells the watches.
func (b *memoryBackend) put(content *unstructured.Unstructured) {
	b.mu.Lock()
	b.version++
	content.SetResourceVersion(strconv.Itoa(b.version))
	if content.GetUID() == "" {
		content.SetUID(types.UID(strconv.Itoa(b.version)))
	}
	b.objects[content.GetName()] = content.DeepCopy()
	b.mu.Unlock()
	b.notify(content)
}

// set replaces one top-level field of an object with some YAML, as another client would.
func (b *memoryBackend) set(name, field, text string) {
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		b.t.Fatal(err)
	}
	content := b.get(name)
	content.Object[field] = value
	b.put(content)
}

func (b *memoryBackend) remove(name string) {
	b.mu.Lock()
	last := b.objects[name]
	delete(b.objects, name)
	b.mu.Unlock()
	b.notify(last)
}

func (b *memoryBackend) notify(content *unstructured.Unstructured) {
	b.mu.Lock()
	watches := slices.Clone(b.watches)
	apiListener := b.apiListener
	b.mu.Unlock()
	if kind := content.GroupVersionKind().
		GroupKind(); kind == kinds.CustomResourceDefinition ||
		kind == kinds.APIService {
		_, group, _ := strings.Cut(content.GetName(), ".")
		apiListener(group)
	}
	obj := b.encode(content)
	for _, w := range watches {
		if w.ended() == nil {
			w.notify(obj.Key(), w.view(obj))
		}
	}
}

func (b *memoryBackend) serveAllKinds() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.missingKind = ""
}

func (b *memoryBackend) WatchAPIs(_ context.Context, notify func(group string)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.apiListener = notify
}

func (b *memoryBackend) HasCRD(resource schema.GroupResource) bool {
	return b.get(resource.String()) != nil
}

func (b *memoryBackend) SchemaVersion(resource schema.GroupResource) string {
	if crd := b.get(resource.String()); crd != nil {
		return crd.GetResourceVersion()
	}
	return ""
}

func (b *memoryBackend) Locate(ctx context.Context, step *plan.Step, injection inject.Config) (*change.Target, error) {
	if b.beforeLocate != nil {
		if err := b.beforeLocate(ctx, step.ID.Kind); err != nil {
			return nil, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	resource, _ := meta.UnsafeGuessKindToResource(step.GroupVersionKind())
	target := &change.Target{
		Step:      step,
		Ref:       kube.NewRef(resource, step.ID.Namespace, step.ID.Name),
		Injection: injection,
	}
	if step.ID.Kind == b.missingKind {
		target.NotServed = &meta.NoKindMatchError{GroupKind: step.ID.GroupKind()}
	}
	return target, nil
}

func (b *memoryBackend) InvalidateDiscovery(*plan.Step) {}

func (b *memoryBackend) Get(_ context.Context, target *change.Target) (*kube.Object, error) {
	b.log("get", target.Ref.Name)
	return b.encode(b.get(target.Ref.Name)), nil
}

func (b *memoryBackend) Sync(
	ctx context.Context,
	mode plan.Mode,
	target *change.Target,
	known change.Known,
) (change.Result, error) {
	name := target.Ref.Name
	live := b.encode(b.get(name))
	facts := change.Facts{KindMissing: !target.Served(), Live: live, LastSeen: known.LastSeen}
	need, err := change.Decide(mode, target.Step, facts)
	switch {
	case err != nil || need == change.Nothing:
		return change.Result{Action: change.Skipped, Object: live}, err
	case need == change.Delete:
		b.log("delete", name)
		terminating := b.get(name)
		terminating.SetDeletionTimestamp(new(metav1.Now()))
		b.put(terminating)
		return change.Result{Action: change.Deleted, Object: live}, nil
	case !target.Served():
		return change.Result{}, target.NotServed
	}
	b.log("write", name)
	if b.beforeWrite != nil {
		if err := b.beforeWrite(ctx, name); err != nil {
			return change.Result{}, err
		}
	}
	return b.write(target)
}

func (b *memoryBackend) write(target *change.Target) (change.Result, error) {
	content, err := target.Step.Object()
	if err != nil {
		return change.Result{}, err
	}
	delete(content.Object, "status")
	if !b.removesLabel {
		content.SetLabels(labels.Merge(content.GetLabels(), labels.Set{apply.ManagedLabel: "true"}))
	}
	result := change.Result{Action: change.Created}
	if b.dropsFields != nil && b.dropsFields(content.GetName()) {
		result.DroppedFields = true
		result.Warnings = []string{"unknown field"}
	}
	old := b.get(content.GetName())
	if old != nil {
		result.Action = change.Configured
		content.SetUID(old.GetUID())
		content.SetResourceVersion(old.GetResourceVersion())
		if status, found := old.Object["status"]; found {
			content.Object["status"] = status
		}
	}
	if reflect.DeepEqual(old, content) {
		result.Action = change.Unchanged
	} else {
		b.put(content)
	}
	result.Object = b.encode(content)
	return result, nil
}

func (b *memoryBackend) CreateIfAbsent(_ context.Context, target *change.Target) (change.Result, error) {
	b.log("precreate", target.Ref.Name)
	return b.write(target)
}

func (b *memoryBackend) DiscoverAll(context.Context, time.Duration) (kube.ServedAPIs, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.discovered == nil {
		return kube.ServedAPIs{}, kube.ErrNoAggregatedDiscovery
	}
	return kube.ServedAPIs{AskedAt: time.Now(), Resources: b.discovered}, nil
}

func (b *memoryBackend) discover(resources ...schema.GroupResource) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.discovered = sets.New(resources...)
}

func (b *memoryBackend) Nudge(_ context.Context, target *change.Target) error {
	b.log("nudge", target.Ref.Name)
	return nil
}

func (b *memoryBackend) Load(context.Context) (prune.Inventory, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stored, nil
}

func (b *memoryBackend) Save(_ context.Context, inventory prune.Inventory) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stored = inventory
	return nil
}

func (b *memoryBackend) Find(
	_ context.Context,
	inventory prune.Inventory,
	_ *configv1.ClusterVersion,
) ([]prune.Leftover, error) {
	var leftovers []prune.Leftover
	for _, entry := range inventory.Dropped {
		if b.get(entry.Name) != nil {
			leftovers = append(leftovers, prune.Leftover{Entry: entry})
		}
	}
	return leftovers, nil
}

func (b *memoryBackend) Delete(ctx context.Context, leftover prune.Leftover) error {
	b.log("prune", leftover.Name)
	if b.beforeWrite != nil {
		if err := b.beforeWrite(ctx, leftover.Name); err != nil {
			return err
		}
	}
	b.remove(leftover.Name)
	return nil
}

// memoryWatch is a watch that lists at once and never lags, unless the backend has it otherwise.
type memoryWatch struct {
	backend *memoryBackend
	ended   func() error
	scope   kube.Scope
	notify  func(types.NamespacedName, *kube.Object)
}

// view returns as much of an object as the watch's scope asks for.
func (w *memoryWatch) view(obj *kube.Object) *kube.Object {
	if obj == nil || w.scope.Whole {
		return obj
	}
	return &kube.Object{ObjectMeta: obj.ObjectMeta}
}

func (w *memoryWatch) Get(key types.NamespacedName) (*kube.Object, bool) {
	if w.backend.watchesAreUnlisted.Load() {
		return nil, false
	}
	if w.backend.watchesAreEmpty.Load() {
		return nil, true
	}
	return w.view(w.backend.encode(w.backend.get(key.Name))), true
}

func (w *memoryWatch) Tried() <-chan struct{} {
	tried := make(chan struct{})
	close(tried)
	return tried
}

func (w *memoryWatch) IsBehind(string) bool { return w.backend.watchesLag.Load() }

func (w *memoryWatch) Wake() { w.backend.log("wake", w.scope.Resource.Resource) }
