package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"cvo.dev/cluster-version-operator/internal/cvoctl/overview"
	"cvo.dev/cluster-version-operator/internal/cvoctl/screen"
)

// errPhaseFailed is wrapped by the error of a phase. Its text is a part of that error's sentence.
var errPhaseFailed = errors.New("failed")

// quietPeriod is how long nothing may change before a rehearsal stops waiting for a failure to clear, or for the
// timeline to catch up. The operator itself never gives up on a failure.
const quietPeriod = 10 * time.Second

// Phase is the result of the install, the update or the rollback.
type Phase struct {
	Title     string `json:"title"`
	Completed bool   `json:"completed"`
	// Verified is true if the operator checked the signature of the release.
	Verified  bool    `json:"verified"`
	Error     string  `json:"error,omitempty"`
	Manifests int     `json:"manifests"`
	Seconds   float64 `json:"seconds"`
	// Status is how the cluster stood at the end.
	Status overview.Overview `json:"status"`
}

// runPhase shows the progress of a release until it has completed or failed, and records the result. It first calls
// start, unless that is nil because the operator begins the phase by itself.
func (r *rehearsal) runPhase(ctx context.Context, title string, rel *release, start func(context.Context) error) error {
	m := &phaseMonitor{
		opts:          r.opts,
		faults:        r.faults,
		image:         rel.image,
		operatorCrash: r.operator.ExitError,
		screen:        screen.New(r.opts.Out),
		startedAt:     time.Now(),
		phase:         Phase{Title: title, Manifests: len(rel.selection.Managed)},
	}
	m.screen.Line()
	m.screen.Line(screen.Bold.Of("%s", title))
	err := m.follow(ctx, overview.DefaultCluster(r.sandbox.Client), start)
	m.finish(ctx, err)

	r.phases = append(r.phases, m.phase)
	if m.lastSnapshot.ClusterVersion != nil {
		r.lastSnapshot = m.lastSnapshot
	}
	if err != nil {
		return fmt.Errorf("%s %w: %w", title, errPhaseFailed, err)
	}
	return nil
}

// phaseMonitor shows the progress of one phase, and fills in its result.
type phaseMonitor struct {
	opts   Options
	faults faults
	// image is the release that the phase is to reach.
	image string
	// operatorCrash returns an error once the operator's process has exited.
	operatorCrash func() error

	screen *screen.Screen
	log    overview.ChangeLog

	startedAt time.Time
	// changedAt is when the log last had a new line.
	changedAt    time.Time
	lastSnapshot overview.Snapshot
	phase        Phase
}

func (m *phaseMonitor) follow(ctx context.Context, cluster overview.Cluster, start func(context.Context) error) error {
	if start != nil {
		if err := start(ctx); err != nil {
			return err
		}
	}
	return cluster.Follow(ctx, m.observe)
}

// observe shows a snapshot, and reports whether the phase has completed. An error means that it has failed.
func (m *phaseMonitor) observe(snapshot overview.Snapshot) (bool, error) {
	if err := m.operatorCrash(); err != nil {
		return false, err
	}
	current := overview.Of(snapshot, time.Now())
	m.lastSnapshot = snapshot
	m.phase.Status = current

	failure := cmp.Or(current.Failure, m.faults.firstCausedWait(current.Waits))
	if current.Image != m.image {
		// The operator has not accepted this phase's release, so only a refusal says anything about the phase.
		failure = current.Refusal
		current = overview.Overview{State: overview.Waiting, Refusal: current.Refusal}
	}
	m.show(current)

	state := phaseState{
		completed:        current.State == overview.Completed,
		timelineComplete: timelineShowsCompleted(snapshot, m.image),
		isPending:        current.Verdict == overview.Pending,
		failure:          failure,
		message:          current.Message,
		elapsed:          time.Since(m.startedAt),
		unchangedFor:     time.Since(m.changedAt),
	}
	done, err := state.isDone(m.opts)
	if done {
		m.phase.Completed = true
		m.phase.Verified = snapshot.ClusterVersion.Status.History[0].Verified
	}
	return done, err
}

// show redraws a terminal. Anywhere else it prints the lines that are new.
func (m *phaseMonitor) show(current overview.Overview) {
	lines := m.log.NewLines(current)
	if len(lines) > 0 {
		m.changedAt = time.Now()
	}
	if m.screen.IsTerminal() {
		m.screen.Redraw(current.PrintProgress)
		return
	}
	for _, line := range lines {
		m.printLine(line)
	}
}

// finish completes the result, and replaces the progress on a terminal with how the phase ended.
func (m *phaseMonitor) finish(ctx context.Context, err error) {
	m.screen.Erase()
	m.phase.Seconds = time.Since(m.startedAt).Round(time.Millisecond).Seconds()
	if err == nil {
		if m.screen.IsTerminal() {
			m.printLine(m.phase.Status.Message)
		}
		return
	}
	m.phase.Error = err.Error()
	accepted := m.phase.Status.Image == m.image
	interrupted := ctx.Err() != nil
	if accepted && !interrupted {
		m.screen.Line()
		m.phase.Status.Print(m.screen)
	}
}

// printLine prints text after the time that the phase has taken so far.
func (m *phaseMonitor) printLine(text string) {
	m.screen.Line(screen.Faint.Of("  %5.1fs  ", time.Since(m.startedAt).Seconds()), screen.Plain.Of("%s", text))
}

// timelineShowsCompleted reports whether the timeline, which the operator writes after the status, has a release as
// completed.
func timelineShowsCompleted(snapshot overview.Snapshot, image string) bool {
	present := snapshot.Timeline.Present
	return present.Image == image && present.Total == 0
}

// phaseState holds what decides whether a phase is over.
type phaseState struct {
	// completed is true if the status says that the release has completed.
	completed bool
	// timelineComplete is true if the timeline says so too.
	timelineComplete bool
	// isPending is true while the verdict is not in, as for the moment until the status of the settings has followed.
	isPending bool
	// failure says what is wrong. It is empty if nothing is.
	failure string
	// message is the message of the Progressing condition.
	message string
	// elapsed is the time since the phase started.
	elapsed time.Duration
	// unchangedFor is the time since there was last anything new to show.
	unchangedFor time.Duration
}

// isDone returns true if the phase has completed, an error if it has failed, and neither while it goes on.
func (s phaseState) isDone(opts Options) (bool, error) {
	// The result has the verdict, and a report is made from the timeline, so it is worth waiting a while for those.
	lagsBehind := s.isPending || (opts.ReportFile != "" && !s.timelineComplete)
	keepsWaiting := lagsBehind && s.unchangedFor <= quietPeriod
	switch {
	case s.completed && !keepsWaiting:
		return true, nil
	case s.failure != "" && s.unchangedFor > opts.Delay+quietPeriod:
		return false, errors.New(s.failure)
	case s.elapsed > opts.Timeout:
		return false, fmt.Errorf("it did not complete within %s: %s", opts.Timeout, cmp.Or(s.failure, s.message))
	default:
		return false, nil
	}
}
