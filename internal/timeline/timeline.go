// Package timeline keeps, in a ConfigMap, when each run level and each
// ClusterOperator started and finished each update.
package timeline

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cvo.dev/cluster-version-operator/internal/kinds"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/progress"
)

const (
	// key names the format. A later format gets a key of its own.
	key = "updates.v1.json"
	// maxBytes keeps the ConfigMap within the size of one object. The oldest updates go first.
	maxBytes = 512 << 10
	// maxUpdates is how many are kept at most.
	maxUpdates = 20
)

// Update is the record of one entry of the ClusterVersion's history.
type Update struct {
	Version   string         `json:"version"`
	Image     string         `json:"image"`
	Started   metav1.Time    `json:"started"`
	RunLevels progress.Spans `json:"runLevels"`
	Operators progress.Spans `json:"operators"`
}

// Store reads and writes the record. It is not safe for concurrent use.
type Store struct {
	client *kube.Client
	ref    kube.Ref

	loaded bool
	// updates is newest first, and unsaved is true if the cluster lacks some of it.
	updates []Update
	unsaved bool
	savedAt time.Time
}

// NewStore returns the store of the ClusterVersion of a name.
func NewStore(client *kube.Client, namespace, name string) *Store {
	return &Store{client: client, ref: kube.NewRef(kinds.ConfigMaps, namespace, name+"-timeline")}
}

// Newest returns the record of the latest update, or the zero value.
func (s *Store) Newest() Update {
	if len(s.updates) == 0 {
		return Update{}
	}
	return s.updates[0]
}

// Record adds what a report says about a history entry. Times that an earlier
// process recorded stand. It writes at most once per interval, and returns when
// it should be called again for that, or zero.
func (s *Store) Record(ctx context.Context, entry configv1.UpdateHistory, report progress.Report, interval time.Duration) (time.Time, error) {
	if !s.loaded {
		stored, err := kube.Fetch[corev1.ConfigMap](ctx, s.client, s.ref)
		if err != nil {
			return time.Time{}, err
		}
		// A record that someone has garbled is started afresh.
		if s.loaded = true; stored != nil && json.Unmarshal([]byte(stored.Data[key]), &s.updates) != nil {
			s.updates = nil
		}
	}
	if len(report.RunLevels)+len(report.Operators) > 0 {
		if newest := s.Newest(); newest.Image != entry.Image || !newest.Started.Equal(&entry.StartedTime) {
			s.updates = slices.Insert(s.updates[:min(len(s.updates), maxUpdates-1)], 0, Update{Version: entry.Version, Image: entry.Image, Started: entry.StartedTime})
		}
		u := &s.updates[0]
		var levelsChanged, operatorsChanged bool
		u.RunLevels, levelsChanged = u.RunLevels.Merge(report.RunLevels)
		u.Operators, operatorsChanged = u.Operators.Merge(report.Operators)
		s.unsaved = s.unsaved || levelsChanged || operatorsChanged
	}
	if !s.unsaved {
		return time.Time{}, nil
	}
	if due := s.savedAt.Add(interval); due.After(time.Now()) {
		return due, nil
	}
	return time.Time{}, s.save(ctx)
}

func (s *Store) save(ctx context.Context) error {
	data, err := json.Marshal(s.updates)
	for err == nil && len(data) > maxBytes && len(s.updates) > 1 {
		s.updates = s.updates[:len(s.updates)-1]
		data, err = json.Marshal(s.updates)
	}
	if s.savedAt = time.Now(); err == nil {
		_, err = s.client.Apply(ctx, s.ref, corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: kinds.ConfigMap.Kind},
			ObjectMeta: metav1.ObjectMeta{Name: s.ref.Name},
			Data:       map[string]string{key: string(data)},
		})
	}
	if err != nil {
		return fmt.Errorf("writing configmap %q: %w", s.ref.NamespacedName, err)
	}
	s.unsaved = false
	return nil
}
