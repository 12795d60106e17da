// Package overview tells a person how a cluster and its update stand.
//
// A [Cluster] reads a [Snapshot] of the objects that the operator writes. [Of] turns a snapshot into an [Overview],
// without any I/O. An overview can be printed on a terminal, encoded as JSON, turned into lines for a log by a
// [ChangeLog], or shown with its timeline in HTML as a [Report].
package overview

import (
	"cmp"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"cvo.dev/cluster-version-operator/internal/clusterversion/prunepolicy"
	"cvo.dev/cluster-version-operator/internal/clusterversion/rollback"
	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/clusterversion/timeline"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
	"cvo.dev/cluster-version-operator/internal/rollout/prune"
	"cvo.dev/cluster-version-operator/pkg/api/v1alpha1"
)

// State says in one word how the cluster stands.
type State string

const (
	// Waiting means that the operator has not accepted a release yet.
	Waiting State = "Waiting"
	// Installing means that the operator is applying a release, and that none has completed before it.
	Installing State = "Installing"
	// Updating means that the operator is taking the cluster from a completed release to another.
	Updating State = "Updating"
	// Paused means that an admin has paused the update.
	Paused State = "Paused"
	// Completed means that the cluster has reached the release that it accepted last.
	Completed State = "Completed"
	// Unknown is the state of a cluster that could not be asked.
	Unknown State = "Unknown"
)

// IsUpdate reports whether an update is under way, paused or not.
func (s State) IsUpdate() bool {
	return s == Updating || s == Paused
}

// Overview holds everything that the views of this package show. Its JSON is the output of cvoctl status.
type Overview struct {
	// At is the time of the overview. Ages and durations are counted up to it.
	At    time.Time `json:"at"`
	State State     `json:"state"`
	// Verdict says whether the cluster is as it has been asked to be, and Summary says why in a sentence.
	Verdict Verdict `json:"verdict"`
	Summary string  `json:"summary,omitempty"`
	// ClusterID and Channel are as in the ClusterVersion's spec.
	ClusterID string `json:"clusterID,omitempty"`
	Channel   string `json:"channel,omitempty"`
	// Version and Image name the release in the newest entry of the history.
	Version string `json:"version,omitempty"`
	Image   string `json:"image,omitempty"`
	// From is the release that was last completed before this one.
	From string `json:"from,omitempty"`
	// RolledBack is the higher release that the cluster has left for this one, if it has.
	RolledBack string `json:"rolledBack,omitempty"`
	// Target is that of the settings, and Updates is what their status says about the next update.
	Target  string                 `json:"target,omitempty"`
	Updates v1alpha1.UpdatesStatus `json:"updates,omitzero"`
	// Span holds when the install or update started and finished.
	progress.Span
	// Message is the message of the Progressing condition.
	Message string `json:"message,omitempty"`
	// Failure is the message of the Failing condition, while that is true.
	Failure string `json:"failure,omitempty"`
	// Refusal says why a requested release was not accepted.
	Refusal string `json:"refusal,omitempty"`
	// Notices are other things that an admin should know.
	Notices []string `json:"notices,omitempty"`
	// Done and Total count manifests. Both are zero once all are done.
	Done      int        `json:"done,omitempty"`
	Total     int        `json:"total,omitempty"`
	Estimate  *Estimate  `json:"estimate,omitempty"`
	RunLevels []RunLevel `json:"runLevels,omitempty"`
	// Waits lists the objects that the operator waits for. MoreWaits counts those that it had no room to record.
	Waits     []timeline.Wait `json:"waits,omitempty"`
	MoreWaits int             `json:"moreWaits,omitempty"`
	// Operators is sorted by name.
	Operators []Operator `json:"operators"`
	// Leftovers lists the objects that an earlier release had and this one lacks.
	Leftovers []prune.Leftover `json:"leftovers,omitempty"`
	// Prune is true if the admin has turned pruning on.
	Prune bool `json:"prune"`
	// PruneDue is true if the history allows pruning. It is false after an abandoned update, even if Prune is true.
	PruneDue bool `json:"pruneDue"`
}

// RunLevel is the progress of one run level.
type RunLevel struct {
	Name string `json:"name"`
	// Done and Total count the manifests of the run level.
	Done  int `json:"done"`
	Total int `json:"total"`
	progress.Span
}

// Of returns the overview of a snapshot.
func Of(snapshot Snapshot, now time.Time) Overview {
	cv := snapshot.ClusterVersion
	conditions := cv.Status.Conditions
	o := Overview{
		At:        progress.Stamp(now),
		State:     stateOf(cv),
		ClusterID: string(cv.Spec.ClusterID),
		Channel:   cv.Spec.Channel,
		Target:    snapshot.Updates().Target,
		Updates:   snapshot.NextUpdate(),
		Message:   status.Find(conditions, configv1.OperatorProgressing).Message,
		Failure:   messageIf(conditions, status.Failing, configv1.ConditionTrue),
		Refusal:   messageIf(conditions, status.ReleaseAccepted, configv1.ConditionFalse),
		Notices:   noticesOf(snapshot, now),
		Operators: summarizeOperators(snapshot.Operators),
		Leftovers: snapshot.Leftovers,
		Prune:     prunepolicy.Enabled(cv),
		PruneDue:  prunepolicy.Due(cv.Status.History),
	}
	o.Verdict, o.Summary = judge(snapshot, now)
	if o.State != Waiting {
		o.addRelease(cv.Status.History)
		o.addProgress(cv.Status.History, snapshot.Timeline)
	}
	return o
}

func stateOf(cv *configv1.ClusterVersion) State {
	history := cv.Status.History
	switch {
	case len(history) == 0:
		return Waiting
	case history[0].State == configv1.CompletedUpdate:
		return Completed
	case status.Find(cv.Status.Conditions, status.Paused).Status == configv1.ConditionTrue:
		return Paused
	case previousRelease(history) == "":
		return Installing
	default:
		return Updating
	}
}

// previousRelease names the release that was last completed before the newest entry of history, if there is one.
func previousRelease(history []configv1.UpdateHistory) string {
	previous := status.LastCompleted(history[1:])
	if previous == nil {
		return ""
	}
	return cmp.Or(previous.Version, previous.Image)
}

// addRelease fills in what the history says about its newest entry.
func (o *Overview) addRelease(history []configv1.UpdateHistory) {
	newest := history[0]
	o.Version = cmp.Or(newest.Version, newest.Image)
	o.Image = newest.Image
	o.From = previousRelease(history)
	if len(history) > 1 && rollback.WasUndone(history, 1) {
		o.RolledBack = history[1].Version
	}
	o.Started = newest.StartedTime.Time
	if o.State == Completed {
		o.Finished = ptr.Deref(newest.CompletionTime, newest.StartedTime).Time
	}
}

// addProgress fills in what the timeline says about the newest entry of history. The operator writes the timeline after
// the status, so the timeline may be out of date, and is then ignored.
func (o *Overview) addProgress(history []configv1.UpdateHistory, record timeline.Record) {
	newest := history[0]
	present := record.Present
	isOfEarlierRelease := present.Image != newest.Image
	missesCompletion := o.State == Completed && present.Total != 0
	if isOfEarlierRelease || missesCompletion {
		return
	}
	o.Waits = present.Waits
	o.MoreWaits = present.MoreWaits
	if o.State == Completed {
		return
	}

	o.Done = present.Done
	o.Total = present.Total
	spans := record.UpdateFor(newest).RunLevels
	for _, level := range present.RunLevels {
		o.RunLevels = append(o.RunLevels, RunLevel{
			Name:  level.Name,
			Done:  level.Done,
			Total: level.Total,
			Span:  spans[level.Name],
		})
	}
	if o.State.IsUpdate() {
		o.Estimate = estimate(history, record, o.RunLevels, o.At)
	}
}

// messageIf returns the message of a condition if the condition has the wanted status, and otherwise nothing.
func messageIf(
	conditions []status.Condition,
	conditionType configv1.ClusterStatusConditionType,
	want configv1.ConditionStatus,
) string {
	condition := status.Find(conditions, conditionType)
	if condition.Status != want {
		return ""
	}
	return condition.Message
}

func noticesOf(snapshot Snapshot, now time.Time) []string {
	conditions := snapshot.ClusterVersion.Status.Conditions
	var notices []string
	if isAbandoned(snapshot.Lease, now) && !isChangingHands(snapshot.Lease, now) {
		since := snapshot.Lease.Spec.RenewTime.UTC().Format(time.RFC3339)
		notices = append(notices, "No operator has been running since "+since+", so this may be out of date")
	}
	if paused := status.Find(conditions, status.Paused).Message; paused != "" {
		notices = append(notices, paused)
	}
	if accepted := status.Find(conditions, status.ReleaseAccepted); status.IsScheduled(accepted) {
		notices = append(notices, accepted.Message)
	} else if next := snapshot.NextUpdate(); isWorthANotice(next, conditions) {
		notices = append(notices, next.Message)
	}
	if invalid := messageIf(conditions, status.Invalid, configv1.ConditionTrue); invalid != "" {
		notices = append(notices, invalid)
	}
	if refused := messageIf(conditions, status.SettingsAccepted, configv1.ConditionFalse); refused != "" {
		notices = append(notices, refused)
	}
	// During an update, Upgradeable=False says only that there is an update.
	blocked := messageIf(conditions, configv1.OperatorUpgradeable, configv1.ConditionFalse)
	if blocked != "" && stateOf(snapshot.ClusterVersion) == Completed {
		notices = append(notices, "Minor updates are blocked: "+blocked)
	}
	if snapshot.LeftoversErr != nil {
		notices = append(notices, "Leftovers may be missing from this list: "+snapshot.LeftoversErr.Error())
	}
	return notices
}

// isWorthANotice reports whether what is said about the next update adds to the conditions of the ClusterVersion.
func isWorthANotice(next v1alpha1.UpdatesStatus, conditions []status.Condition) bool {
	switch next.Reason {
	case "", v1alpha1.UpdatesTargetReached, v1alpha1.UpdatesFailing:
		return false
	case v1alpha1.UpdatesInProgress:
		return next.Next != ""
	default:
		return next.Message != status.Find(conditions, status.ReleaseAccepted).Message
	}
}

// isAbandoned reports whether an operator once held the Lease, and has released it or let it expire.
func isAbandoned(lease *coordinationv1.Lease, now time.Time) bool {
	if lease == nil || lease.Spec.RenewTime == nil {
		return false
	}
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	released := ptr.Deref(lease.Spec.HolderIdentity, "") == ""
	expired := now.After(lease.Spec.RenewTime.Add(duration))
	return released || expired
}

// handoverPatience is how long after its last renewal a Lease may be free before that counts as a fault.
const handoverPatience = time.Minute

// isChangingHands reports whether the Lease has been released just now, as it is whenever the operator's pod is replaced.
func isChangingHands(lease *coordinationv1.Lease, now time.Time) bool {
	return isAbandoned(lease, now) && now.Sub(lease.Spec.RenewTime.Time) <= handoverPatience
}
