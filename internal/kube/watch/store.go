package watch

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"cvo.dev/cluster-version-operator/internal/kube"
)

// store holds the objects of a source. Only the source's goroutine writes to it, mostly through a reflector.
type store struct {
	// notify is called after each change, as [Watcher.Watch] describes. The lock is not held, so it may read the store.
	notify func(types.NamespacedName, *kube.Object)
	// restored is called when a list shows an earlier state than the store holds, before the store changes.
	restored func()

	mu sync.RWMutex
	// objects is nil until the scope has been listed.
	objects map[types.NamespacedName]*kube.Object
	// version is the resource version of the latest list or event. It is empty if the resource is not served.
	version string
}

var _ cache.ReflectorStore = (*store)(nil)

func (s *store) get(key types.NamespacedName) (obj *kube.Object, synced bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.objects[key], s.objects != nil
}

func (s *store) isBehind(version string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return kube.IsOlderVersion(s.version, version)
}

func (s *store) list() []*kube.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.objects))
}

func (s *store) Add(item any) error { return s.Update(item) }

func (s *store) Update(item any) error {
	obj, err := kube.FromItem(item)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.objects[obj.Key()] = obj
	s.version = obj.ResourceVersion
	s.mu.Unlock()
	s.notify(obj.Key(), obj)
	return nil
}

func (s *store) Delete(item any) error {
	obj, err := kube.FromItem(item)
	if err != nil {
		return err
	}
	s.mu.Lock()
	delete(s.objects, obj.Key())
	s.version = obj.ResourceVersion
	s.mu.Unlock()
	s.notify(obj.Key(), obj)
	return nil
}

func (s *store) Replace(items []any, listVersion string) error {
	objects := make([]*kube.Object, 0, len(items))
	for _, item := range items {
		obj, err := kube.FromItem(item)
		if err != nil {
			return err
		}
		objects = append(objects, obj)
	}
	// Only this goroutine writes to the store, so it may read it without the lock.
	if wentBack(s.objects, objects, listVersion) {
		s.restored()
	}
	s.replace(objects, listVersion)
	return nil
}

func (s *store) Resync() error { return nil }

// replace makes objects the whole content of the store, which from then on counts as synced.
func (s *store) replace(objects []*kube.Object, version string) {
	byKey := make(map[types.NamespacedName]*kube.Object, len(objects))
	for _, obj := range objects {
		byKey[obj.Key()] = obj
	}
	s.mu.Lock()
	s.objects = byKey
	s.version = version
	s.mu.Unlock()
	s.notify(types.NamespacedName{}, nil)
}
