package installer

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPodIsStoppingOnlyWithinItsGracePeriod(t *testing.T) {
	now := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		deletedBy *metav1.Time
		want      bool
	}{
		"it is running":         {},
		"it has been deleted":   {deletedBy: &metav1.Time{Time: now.Add(time.Minute)}, want: true},
		"its node does not act": {deletedBy: &metav1.Time{Time: now.Add(-time.Minute)}},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: test.deletedBy}}
		if got := isStopping(pod, now); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
