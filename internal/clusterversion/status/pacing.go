package status

import (
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// A change to nothing but the reason and message of Progressing waits until this long after the last write. Any other
// change is written at once.
const (
	// countInterval applies if only the count has changed, and it is still rising.
	countInterval = 15 * time.Second
	// messageInterval applies otherwise, as when the update starts to wait on another object.
	messageInterval = 500 * time.Millisecond
	// That interval doubles up to maxMessageInterval while the message keeps changing faster than anyone could read it.
	maxMessageInterval = 4 * time.Second
)

// nextMessageInterval returns the interval that follows a change to nothing but the message. previous is the interval
// before that, and elapsed is the time since the write before.
func nextMessageInterval(previous, elapsed time.Duration) time.Duration {
	if elapsed >= 2*previous {
		return messageInterval
	}
	return min(2*previous, maxMessageInterval)
}

// Due returns when next should replace current. A time that is not in the future means at once. It returns false if
// there is nothing to write. The argument idle says that the count has stopped rising for the moment.
func (w *Writer) Due(current *configv1.ClusterVersionStatus, next Result, idle bool) (time.Time, bool) {
	if equal(current, &next.Status) {
		return time.Time{}, false
	}
	if equal(current, &w.last.stored) {
		// Whatever the server dropped from the last write, it would drop again, so that is no change.
		current = &w.last.asked.Status
	}
	switch {
	case equal(current, &next.Status):
		return time.Time{}, false
	case !equalButForProgressingText(current, &next.Status):
		return time.Time{}, true
	case !idle && w.onlyCountChanged(current, next):
		return w.last.at.Add(countInterval), true
	default:
		return w.last.at.Add(max(messageInterval, w.last.messageInterval)), true
	}
}

// onlyCountChanged reports whether Progressing says the same in current and next, apart from the count. That can be
// known only if current still says what the last write made it say.
func (w *Writer) onlyCountChanged(current *configv1.ClusterVersionStatus, next Result) bool {
	shown := explanationOf(Find(current.Conditions, configv1.OperatorProgressing))
	written := explanationOf(Find(w.last.asked.Status.Conditions, configv1.OperatorProgressing))
	return shown == written && next.ProgressingWithoutCount == w.last.asked.ProgressingWithoutCount
}

func equal(a, b *configv1.ClusterVersionStatus) bool { return equality.Semantic.DeepEqual(a, b) }

func equalButForProgressingText(a, b *configv1.ClusterVersionStatus) bool {
	return equal(withoutProgressingText(a), withoutProgressingText(b))
}

// withoutProgressingText returns a shallow copy of status in which Progressing has no reason and no message.
func withoutProgressingText(status *configv1.ClusterVersionStatus) *configv1.ClusterVersionStatus {
	edited := *status
	edited.Conditions = slices.Clone(status.Conditions)
	if i := indexOf(edited.Conditions, configv1.OperatorProgressing); i >= 0 {
		edited.Conditions[i].Reason = ""
		edited.Conditions[i].Message = ""
	}
	return &edited
}
