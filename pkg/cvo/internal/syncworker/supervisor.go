package syncworker

import (
	"context"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/klog/v2"

	"cvo.dev/cluster-version-operator/internal/clusterversion/clusterstate"
	"cvo.dev/cluster-version-operator/internal/clusterversion/pause"
	"cvo.dev/cluster-version-operator/internal/clusterversion/rollback"
	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/watch"
	"cvo.dev/cluster-version-operator/internal/rollout/inject"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/internal/telemetry/metrics"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// Config is what a [Supervisor] needs. Every field but Rehearsal is required.
type Config struct {
	Client  *kube.Client
	Watcher *watch.Watcher
	Events  EventRecorder
	Metrics *metrics.Metrics

	// Namespace is the operator's, and Name is that of the ClusterVersion.
	Namespace string
	Name      string
	// KubernetesVersion is the API server's minor version.
	KubernetesVersion string
	// Selector chooses the manifests of a release.
	Selector clusterstate.Selector
	// Rehearsal says that the cluster runs no pods. Nothing then replaces the operator, or answers for a custom
	// resource, so neither is waited for.
	Rehearsal bool

	// Notify is called, from a worker's goroutine, when [Supervisor.Work] has news. It must not block.
	Notify func()
}

// Inputs is what may change while a worker runs, without the need for a new one.
type Inputs struct {
	// ClusterVersion is the ClusterVersion as it is stored. The assigned release must be the newest in its history.
	ClusterVersion *configv1.ClusterVersion
	// Injection goes into the manifests that ask for it.
	Injection inject.Config
	// SettingsRevision counts the changes to the cluster's settings.
	SettingsRevision int64
	// Reached is the furthest file that any process has begun in this update. A pause never stops before it.
	Reached string
	// Irreversible lists the irreversible steps that have been recorded, and so may begin.
	Irreversible []rollback.Step
}

// Supervisor runs the worker that the cluster needs. It is not safe for concurrent use.
//
// Choosing the work and starting it are two calls, [Supervisor.Assign] and [Supervisor.Run], so that the caller can
// record the release before anything of it is applied.
type Supervisor struct {
	config   workerConfig
	assigner assigner
	// worker is the latest worker, or nil. It has been stopped unless its assignment is the current one.
	worker *worker
}

// NewSupervisor returns a supervisor that has nothing to apply yet.
func NewSupervisor(config Config) *Supervisor {
	return &Supervisor{config: workerConfig{Config: config, connect: connect}}
}

// Target is the release to apply.
type Target struct {
	// Release is rendered with the settings in force. It is nil if there is none to apply.
	Release *payload.Release
	// Baseline is the same release with the last settings that were rolled out. It is nil unless others are rolling out.
	Baseline *payload.Release
	// IsOwn is true if this operator came with the release.
	IsOwn bool
	// Rollback is set if the release was accepted as a rollback, even once that has completed.
	Rollback *plan.Rollback
}

// Assign says which release to apply. If that changes the manifests, the worker has stopped by the time that Assign
// returns.
func (s *Supervisor) Assign(cluster clusterstate.State, target Target) {
	if target.Release == nil {
		s.assigner = assigner{}
	} else {
		walkComplete := s.HasCurrentWorker() && s.worker.report().Complete
		s.assigner.assign(cluster.ClusterVersion, target, cluster.Filter(s.config.Selector), walkComplete)
	}
	// Any other worker is applying manifests that are no longer wanted.
	if !s.HasCurrentWorker() {
		s.Stop()
	}
}

// Run starts a worker on the assigned release, or hands new inputs to the one that is running. A worker ends with ctx
// at the latest.
func (s *Supervisor) Run(ctx context.Context, inputs Inputs) {
	assigned := s.assigner.current
	if assigned == nil {
		return
	}
	if s.HasCurrentWorker() {
		s.worker.update(inputs)
		return
	}
	klog.FromContext(ctx).Info("Applying the release",
		"version", assigned.release.Version,
		"image", assigned.release.Image,
		"mode", assigned.startMode,
		"rollback", assigned.rollback != nil,
		"manifests", len(assigned.selection.Managed),
	)
	s.worker = startWorker(ctx, s.config, assigned, inputs, s.worker)
}

// HasCurrentWorker reports whether a worker has been started on the assigned release.
func (s *Supervisor) HasCurrentWorker() bool {
	return s.worker != nil && s.worker.assignment == s.assigner.current
}

// Release returns the assigned release, or nil.
func (s *Supervisor) Release() *payload.Release {
	if s.assigner.current == nil {
		return nil
	}
	return s.assigner.current.release
}

// Work returns how far the assigned release has been applied, or nil if none is assigned.
func (s *Supervisor) Work() *status.Work {
	assigned := s.assigner.current
	if assigned == nil {
		return nil
	}
	work := &status.Work{
		Hash:      assigned.selection.Hash,
		Total:     assigned.selection.Len(),
		Managed:   len(assigned.selection.Managed),
		AtRelease: assigned.startMode == plan.Reconciling,
		Unchecked: assigned.optedOut,
	}
	if s.HasCurrentWorker() {
		work.Report = s.worker.report()
	}
	return work
}

// Deletions is what is known of the objects that an update has deleted.
type Deletions struct {
	// Unfinished lists those that are not gone yet.
	Unfinished []payload.ID
	// Searching is true while a worker that has just started has not yet looked at all of them.
	Searching bool
}

// Deletions returns what the latest worker knows of deleted objects. ok is false if there has been no worker.
func (s *Supervisor) Deletions() (deletions Deletions, ok bool) {
	if s.worker == nil {
		return Deletions{}, false
	}
	report := s.worker.report()
	searching := s.worker.assignment.startMode == plan.Reconciling && !report.Idle && !report.Complete
	return Deletions{Unfinished: report.Deleting, Searching: searching}, true
}

// Stop returns when the worker makes no more requests. [Supervisor.Work] then has its last report.
func (s *Supervisor) Stop() {
	if s.worker != nil {
		s.worker.stop()
	}
}

// SaveReceipts stores what the next process needs to skip the objects that have not changed. Call it after
// [Supervisor.Stop].
func (s *Supervisor) SaveReceipts(ctx context.Context) {
	if s.worker != nil {
		s.worker.receipts.save(ctx, s.worker.assignment.selection.Managed)
	}
}

// Reset stops the worker, and forgets it and its assignment.
func (s *Supervisor) Reset() {
	s.Stop()
	s.worker = nil
	s.assigner = assigner{}
}

// pauseFor returns the pause that applies to an assignment. Only an update to another release can be paused: an install
// cannot, and nor can a rollback or the adding of components.
func (in Inputs) pauseFor(assigned *assignment) pauseState {
	situation := clusterstate.Situation(in.ClusterVersion.Status.History, assigned.release.Release)
	if !situation.ChangesRelease() || assigned.rollback != nil {
		return pauseState{}
	}
	return pauseState{request: pause.From(in.ClusterVersion), reached: in.Reached}
}
