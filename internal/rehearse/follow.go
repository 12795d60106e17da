package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	configv1 "github.com/openshift/api/config/v1"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/status"
	"cvo.dev/cluster-version-operator/internal/watch"
)

var errFailed = errors.New("failed")

// failurePatience is how long, on top of the stand-ins' delay, a failure may
// stand with nothing else changing. The operator itself never gives up.
const failurePatience = 10 * time.Second

// phase is one line of the summary.
type phase struct {
	title, result string
	manifests     int
	took          time.Duration
}

// follow calls begin, if it is not nil, and prints the ClusterVersion's progress until rel has completed or failed.
func (r *rehearsal) follow(ctx context.Context, verb string, rel *release, begin func(context.Context) error) error {
	title, started := verb+" "+rel.version, time.Now()
	fmt.Fprintf(r.Out, "\n%s\n", title)
	ctx, cancel := context.WithCancel(ctx)
	watcher := watch.NewWatcher(ctx, r.sandbox.Client)
	defer watcher.Wait()
	defer cancel()

	var err error
	if begin != nil {
		err = begin(ctx)
	}
	if err == nil {
		err = r.await(ctx, watcher, rel, func(line string) { fmt.Fprintf(r.Out, "  %5.1fs  %s\n", time.Since(started).Seconds(), line) })
	}
	result := "Failed"
	if err == nil {
		result = r.recordedResult(ctx)
	}
	r.phases = append(r.phases, phase{title: title, result: result, manifests: len(rel.selection.Managed), took: time.Since(started)})
	if err != nil {
		return fmt.Errorf("%s %w: %w", title, errFailed, err)
	}
	return nil
}

func (r *rehearsal) await(ctx context.Context, watcher *watch.Watcher, rel *release, show func(string)) error {
	changed := watch.NewSignal()
	source := watcher.Watch(ctx, sandbox.ClusterVersionRef.Only(true), changed.Notify)
	var shown view
	var stuck <-chan time.Time
	for timeout := time.After(r.Timeout); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.operator.Exited():
			return r.operator.Crash()
		case <-timeout:
			return fmt.Errorf("it did not complete within %s: %s", r.Timeout, cmp.Or(shown.failure, shown.line))
		case <-stuck:
			return errors.New(shown.failure)
		case <-changed:
		}
		obj, _ := source.Get(sandbox.ClusterVersionRef.NamespacedName)
		cv, err := kube.As[configv1.ClusterVersion](obj)
		if err != nil {
			return err
		}
		now := viewOf(cv, rel.image)
		if now.line != shown.line && now.line != "" {
			show(now.line)
		}
		if now.completed {
			return nil
		}
		if now != shown {
			if stuck = nil; now.failure != "" {
				stuck = time.After(r.Delay + failurePatience)
			}
		}
		shown = now
	}
}

// view is what a ClusterVersion says about one release.
type view struct {
	line, failure string
	completed     bool
}

func viewOf(cv *configv1.ClusterVersion, image string) view {
	if cv == nil {
		return view{}
	}
	find := func(t configv1.ClusterStatusConditionType) status.Condition {
		return status.Find(cv.Status.Conditions, t)
	}
	if history := cv.Status.History; len(history) == 0 || history[0].Image != image {
		if accepted := find(status.ReleaseAccepted); accepted.Status == configv1.ConditionFalse {
			return view{line: "The release was refused", failure: accepted.Message}
		}
		return view{}
	}
	v := view{line: find(configv1.OperatorProgressing).Message, completed: cv.Status.History[0].State == configv1.CompletedUpdate}
	if failing := find(status.Failing); failing.Status == configv1.ConditionTrue {
		v.failure = failing.Message
	}
	return v
}

// recordedResult returns what history says of the release that has just completed.
func (r *rehearsal) recordedResult(ctx context.Context) string {
	if cv, _ := kube.Fetch[configv1.ClusterVersion](ctx, r.sandbox.Client, sandbox.ClusterVersionRef); cv != nil && cv.Status.History[0].Verified {
		return "Completed, verified"
	}
	return "Completed"
}

func (r *rehearsal) summarize() {
	fmt.Fprintln(r.Out, "\nSummary")
	table := tabwriter.NewWriter(r.Out, 0, 0, 3, ' ', 0)
	for _, p := range r.phases {
		fmt.Fprintf(table, "  %s\t%s\t%d manifests\t%.1fs\n", p.title, p.result, p.manifests, p.took.Seconds())
	}
	_ = table.Flush()
}
