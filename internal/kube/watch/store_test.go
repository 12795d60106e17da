package watch

import (
	"errors"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"cvo.dev/cluster-version-operator/internal/kube"
)

func item(name, resourceVersion string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: resourceVersion}}
}

func describe(obj *kube.Object) string {
	if obj == nil {
		return "everything"
	}
	return obj.Name + "@" + obj.ResourceVersion
}

func TestTheStoreIsSyncedOnceListedEvenIfEmpty(t *testing.T) {
	s := &store{notify: func(types.NamespacedName, *kube.Object) {}}
	key := types.NamespacedName{Name: "a"}
	if _, synced := s.get(key); synced {
		t.Error("the store is synced before any list")
	}
	s.replace(nil, "")
	if obj, synced := s.get(key); obj != nil || !synced {
		t.Errorf("after an empty list, got %v and synced is %t", obj, synced)
	}
}

func TestTheStoreAppliesAndAnnouncesEachChange(t *testing.T) {
	tests := []struct {
		name string
		// change acts on a store that holds a@1.
		change       func(*store) error
		wantObjects  []string
		wantNotified string
	}{
		{
			name:         "an addition",
			change:       func(s *store) error { return s.Add(item("b", "2")) },
			wantObjects:  []string{"a@1", "b@2"},
			wantNotified: "b@2",
		},
		{
			name:         "an update",
			change:       func(s *store) error { return s.Update(item("a", "2")) },
			wantObjects:  []string{"a@2"},
			wantNotified: "a@2",
		},
		{
			name:         "a deletion, with the object's last state",
			change:       func(s *store) error { return s.Delete(item("a", "2")) },
			wantNotified: "a@2",
		},
		{
			name:         "a list, once for all its objects",
			change:       func(s *store) error { return s.Replace([]any{item("b", "2"), item("c", "3")}, "3") },
			wantObjects:  []string{"b@2", "c@3"},
			wantNotified: "everything",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var notified, objects []string
			s := &store{}
			// The objects are read during the notification, because the change must be visible by then.
			s.notify = func(_ types.NamespacedName, last *kube.Object) {
				notified = append(notified, describe(last))
				objects = nil
				for _, obj := range s.list() {
					objects = append(objects, describe(obj))
				}
			}
			if err := errors.Join(s.Replace([]any{item("a", "1")}, "1"), test.change(s)); err != nil {
				t.Fatal(err)
			}
			slices.Sort(objects)
			if !slices.Equal(objects, test.wantObjects) {
				t.Errorf("the store holds %q, want %q", objects, test.wantObjects)
			}
			if want := []string{"everything", test.wantNotified}; !slices.Equal(notified, want) {
				t.Errorf("the store announced %q, want %q", notified, want)
			}
		})
	}
}

func TestTheStoreIsBehindAWriteUntilAListOrAnEventHasPassedIt(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*store) error
		behind bool
	}{
		"an earlier list":   {change: func(s *store) error { return s.Replace(nil, "9") }, behind: true},
		"a later list":      {change: func(s *store) error { return s.Replace(nil, "11") }},
		"an earlier event":  {change: func(s *store) error { return s.Add(item("b", "9")) }, behind: true},
		"the write's event": {change: func(s *store) error { return s.Add(item("a", "10")) }},
		"a later deletion":  {change: func(s *store) error { return s.Delete(item("a", "11")) }},
	} {
		s := &store{notify: func(types.NamespacedName, *kube.Object) {}}
		s.replace(nil, "5")
		if err := test.change(s); err != nil || s.isBehind("10") != test.behind {
			t.Errorf("after %s, behind is %t, and the error %v", name, s.isBehind("10"), err)
		}
	}
}
