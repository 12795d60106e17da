package status

import (
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"

	"cvo.dev/cluster-version-operator/internal/clusterversion/capability"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
)

// whenDue says when writer would write the status for in: never, at once, or some time after the epoch.
func whenDue(writer *Writer, cv *configv1.ClusterVersion, in Input) string {
	in.ShownCount = writer.ShownCount(cv)
	at, needed := writer.Due(&cv.Status, Compute(cv, in), in.Work.Idle)
	switch {
	case !needed:
		return "never"
	case !at.After(epoch):
		return "at once"
	default:
		return at.Sub(epoch).String()
	}
}

func TestWriterDelaysOnlyChangesToTheTextOfProgressing(t *testing.T) {
	waiting := []progress.Problem{degraded("a")}
	failing := []progress.Problem{unavailable("a")}
	for name, test := range map[string]struct {
		// next follows a write with one manifest done and the problems in before.
		before []progress.Problem
		next   progress.Report
		want   string
	}{
		"no change":               {next: progress.Report{Done: 1}, want: "never"},
		"a rising count":          {next: progress.Report{Done: 2}, want: "15s"},
		"a rising count, waiting": {before: waiting, next: progress.Report{Done: 2, Problems: waiting}, want: "15s"},
		"a count that has ended":  {next: progress.Report{Done: 2, Idle: true}, want: "500ms"},
		"a new wait":              {next: progress.Report{Done: 2, Problems: waiting}, want: "500ms"},
		"the end of a wait":       {before: waiting, next: progress.Report{Done: 2}, want: "500ms"},
		"a failure":               {next: progress.Report{Done: 1, Problems: failing}, want: "at once"},
		"completion":              {next: progress.Report{Complete: true}, want: "at once"},
	} {
		var writer Writer
		cv := installed()
		store(&writer, cv, inputAt(0, "2.0.0", progress.Report{Done: 1, Problems: test.before}))
		if got := whenDue(&writer, cv, inputAt(0, "2.0.0", test.next)); got != test.want {
			t.Errorf("%s: written %s, want %s", name, got, test.want)
		}
	}
}

func TestFirstWriteOfAProcessIsNotDelayed(t *testing.T) {
	cv := installed()
	advance(cv, inputAt(0, "2.0.0", progress.Report{Done: 1}))
	if got := whenDue(&Writer{}, cv, inputAt(0, "2.0.0", progress.Report{Done: 2})); got != "at once" {
		t.Errorf("written %s, want at once", got)
	}
}

func TestMessageThatSomeoneElseChangedIsRestoredSoon(t *testing.T) {
	var writer Writer
	cv := installed()
	in := inputAt(0, "2.0.0", progress.Report{Done: 1})
	store(&writer, cv, in)
	cv = cv.DeepCopy()
	cv.Status.Conditions[indexOf(cv.Status.Conditions, configv1.OperatorProgressing)].Message = "edited"
	if got := whenDue(&writer, cv, in); got != "500ms" {
		t.Errorf("written %s, want 500ms", got)
	}
}

func TestWhatAnOldCRDDropsIsNotWrittenAgain(t *testing.T) {
	var writer Writer
	cv := installed()
	in := inputAt(0, "2.0.0", progress.Report{Done: 1})
	in.Capabilities.KnownCapabilities = []capability.Name{"Newer"}
	store(&writer, cv, in)
	cv.Status.Capabilities.KnownCapabilities = nil
	writer.last.stored = *cv.Status.DeepCopy()

	if got := whenDue(&writer, cv, in); got != "never" {
		t.Errorf("with no change, written %s, want never", got)
	}
	in.Work.Done++
	if got := whenDue(&writer, cv, in); got != "15s" {
		t.Errorf("with a rising count, written %s, want 15s", got)
	}
}

func TestMessagesSlowDownOnlyWhileTheyKeepChanging(t *testing.T) {
	for name, test := range map[string]struct{ previous, elapsed, want time.Duration }{
		"the first write":          {elapsed: time.Hour, want: messageInterval},
		"as soon as it could be":   {previous: time.Second, elapsed: time.Second, want: 2 * time.Second},
		"at the longest interval":  {previous: maxMessageInterval, elapsed: 5 * time.Second, want: maxMessageInterval},
		"after a spell of silence": {previous: maxMessageInterval, elapsed: 8 * time.Second, want: messageInterval},
	} {
		if got := nextMessageInterval(test.previous, test.elapsed); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
