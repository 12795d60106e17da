package addon

import (
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
)

// forgetAfter is how long something that is not asked for again is remembered.
const forgetAfter = time.Hour

// memo saves requests. Whatever it forgets is found out again.
type memo[K comparable, V any] struct{ entries *cache.Expiring }

func newMemo[K comparable, V any]() memo[K, V] { return memo[K, V]{cache.NewExpiring()} }

// get returns the zero value for what is not known.
func (m memo[K, V]) get(key K) V {
	entry, _ := m.entries.Get(key)
	value, known := entry.(V)
	if known {
		m.set(key, value)
	}
	return value
}

func (m memo[K, V]) set(key K, value V) { m.entries.Set(key, value, forgetAfter) }
