package status

import (
	"context"
	"fmt"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
)

// Writer is the only writer of a ClusterVersion's status. It is not safe for concurrent use.
type Writer struct {
	client *kube.Client

	// last is the last successful write, or the zero value before the first.
	last write
}

// write records one write of status.
type write struct {
	at time.Time
	// asked is what the server was asked to store, and stored is what it kept. They differ if the installed CRD is
	// older than our types.
	asked  Result
	stored configv1.ClusterVersionStatus
	// messageInterval is how long a new message must wait after this write.
	messageInterval time.Duration
}

// NewWriter returns a Writer that has written nothing yet.
func NewWriter(client *kube.Client) *Writer { return &Writer{client: client} }

// ShownCount returns the highest count of finished manifests that cv has shown for the update in progress, or zero if
// none is in progress. It is the value for [Input.ShownCount].
func (w *Writer) ShownCount(cv *configv1.ClusterVersion) int {
	id, inProgress := updateInProgress(&cv.Status)
	if !inProgress {
		return 0
	}
	count := id.storedCount(cv)
	if w.last.at.IsZero() {
		return max(count, countInMessage(&cv.Status))
	}
	// Replacing the ClusterVersion from a file removes the annotation, and must not lower the count.
	if lastID, _ := updateInProgress(&w.last.asked.Status); lastID == id {
		return max(count, w.last.asked.ShownCount)
	}
	return count
}

// Write stores next and returns the ClusterVersion as the server holds it. It fails with a conflict if the
// ClusterVersion has changed since cv was read. A count that has risen is stored before the status that shows it.
func (w *Writer) Write(
	ctx context.Context,
	cv *configv1.ClusterVersion,
	next Result,
) (*configv1.ClusterVersion, error) {
	update := cv.DeepCopy()
	update.Status = *next.Status.DeepCopy()
	if value, needed := annotationToStore(cv, next); needed {
		annotated, err := w.storeCount(ctx, cv, value)
		if err != nil {
			return nil, fmt.Errorf("saving the count of finished manifests: %w", err)
		}
		update.ObjectMeta = annotated.ObjectMeta
	}

	written, err := w.updateStatus(ctx, update)
	if err != nil {
		return nil, fmt.Errorf("writing the status of clusterversion %q: %w", cv.Name, err)
	}
	stored, err := kube.As[configv1.ClusterVersion](written)
	if err != nil {
		return nil, err
	}
	interval := messageInterval
	if equalButForProgressingText(&w.last.asked.Status, &next.Status) {
		interval = nextMessageInterval(w.last.messageInterval, time.Since(w.last.at))
	}
	w.last = write{at: time.Now(), asked: next, stored: *stored.Status.DeepCopy(), messageInterval: interval}
	return stored, nil
}

// storeCount sets [doneAnnotation] to value, unless the ClusterVersion has changed since cv was read.
func (w *Writer) storeCount(ctx context.Context, cv *configv1.ClusterVersion, value string) (*kube.Object, error) {
	patch := metav1.PartialObjectMetadata{
		ObjectMeta: metav1.ObjectMeta{
			ResourceVersion: cv.ResourceVersion,
			Annotations:     map[string]string{doneAnnotation: value},
		},
	}
	return w.client.Patch(ctx, refOf(cv), patch)
}

// updateStatus sends the status of cv. If the installed CRD refuses some of its capabilities, updateStatus removes
// them from cv and tries once more.
func (w *Writer) updateStatus(ctx context.Context, cv *configv1.ClusterVersion) (*kube.Object, error) {
	written, err := w.client.UpdateStatus(ctx, refOf(cv), cv)
	refused := refusedCapabilities(err)
	if len(refused) == 0 {
		return written, err
	}
	logger := klog.FromContext(ctx).V(2)
	logger.Info("Leaving capabilities out of status, as the installed CRD does not list them", "capabilities", refused)
	removeCapabilities(&cv.Status.Capabilities, refused)
	return w.client.UpdateStatus(ctx, refOf(cv), cv)
}

func refOf(cv *configv1.ClusterVersion) kube.Ref {
	return kube.NewRef(kinds.ClusterVersions, "", cv.Name)
}
