package overview

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"cvo.dev/cluster-version-operator/internal/clusterversion/timeline"
	"cvo.dev/cluster-version-operator/internal/cvoctl/screen"
)

const (
	// progressBarWidth is the width of the progress bar, in characters.
	progressBarWidth = 40
	// maxListedWaits is how many waits a screen or a log lists. The JSON has them all.
	maxListedWaits = 12
)

// Print shows the whole overview. The most urgent parts come first, because a terminal that is redrawn cuts off what
// does not fit.
func (o Overview) Print(s *screen.Screen) {
	o.PrintProgress(s)
	printTable(s, o.operatorRows(), "OPERATOR", "VERSION", "HEALTH", "LAST TRANSITION")
	printTable(s, o.leftoverRows(), "LEFTOVER", "LAST IN", "PRUNE")
}

// PrintProgress shows the part of the overview that is about the install or update.
func (o Overview) PrintProgress(s *screen.Screen) {
	s.Line(o.headline()...)
	o.printProgressBar(s)
	if o.State.IsUpdate() && o.Failure == "" {
		s.Line(screen.Faint.Of("%s", describeEstimate(o.Estimate)))
	}
	for _, warning := range o.warnings() {
		s.Line()
		s.Paragraph("", warning)
	}
	o.printWaits(s)
	printTable(s, o.runLevelRows(), "RUN LEVEL", "STATE", "MANIFESTS", "TIME")
}

func (o Overview) headline() []screen.Text {
	started := screen.Plain.Of(", started %s ago", o.age(o.Started))
	switch o.State {
	case Installing:
		return []screen.Text{screen.Bold.Of("Installing %s", o.Version), started}
	case Updating:
		if o.RolledBack != "" {
			return []screen.Text{screen.Bold.Of("Going back from %s to %s", o.RolledBack, o.Version), started}
		}
		return []screen.Text{screen.Bold.Of("Updating from %s to %s", o.From, o.Version), started}
	case Paused:
		return []screen.Text{
			screen.Yellow.Of("Paused"),
			screen.Bold.Of(" on the way from %s to %s", o.From, o.Version),
			started,
		}
	case Completed:
		how := "installed"
		if o.RolledBack != "" {
			how = "gone back from " + o.RolledBack
		} else if o.From != "" {
			how = "updated from " + o.From
		}
		took := screen.Duration(o.Finished.Sub(o.Started))
		return []screen.Text{
			screen.Bold.Of("Cluster version is %s", o.Version),
			screen.Plain.Of(", %s in %s, %s ago", how, took, o.age(o.Finished)),
		}
	default:
		return []screen.Text{screen.Bold.Of("The operator has not taken up a release yet")}
	}
}

// age formats the time from t until the time of the overview.
func (o Overview) age(t time.Time) string {
	return screen.Duration(o.At.Sub(t))
}

func (o Overview) printProgressBar(s *screen.Screen) {
	if o.Total <= 0 {
		return
	}
	doneMark, pendingMark := "#", "-"
	if s.IsTerminal() {
		doneMark, pendingMark = "█", "░"
	}
	// The counts come from a ConfigMap that anyone may have edited, so they are kept within the bar.
	doneWidth := progressBarWidth * min(max(o.Done, 0), o.Total) / o.Total
	s.Line(
		screen.Cyan.Of("%s", strings.Repeat(doneMark, doneWidth)),
		screen.Faint.Of("%s", strings.Repeat(pendingMark, progressBarWidth-doneWidth)),
		screen.Plain.Of("  %d%%  %d of %d manifests", 100*o.Done/o.Total, o.Done, o.Total),
	)
}

// describeEstimate returns a sentence about an estimate, which may be nil.
func describeEstimate(e *Estimate) string {
	if e == nil {
		return "No estimate: this is the cluster's first update"
	}
	remaining := screen.Duration(time.Duration(e.RemainingSeconds * float64(time.Second)))
	basis := screen.Count(e.Updates, "earlier update")
	if e.Overdue {
		return fmt.Sprintf("Slower than %s: about %s left after the present step", basis, remaining)
	}
	return fmt.Sprintf("About %s left, judging by %s", remaining, basis)
}

// warnings returns the failure, the refusal and the notices, in that order.
func (o Overview) warnings() []screen.Text {
	var warnings []screen.Text
	if o.Failure != "" {
		warnings = append(warnings, screen.Red.Of("Failing: %s", o.Failure))
	}
	if o.Refusal != "" {
		warnings = append(warnings, screen.Red.Of("Refused: %s", o.Refusal))
	}
	for _, notice := range o.Notices {
		warnings = append(warnings, screen.Yellow.Of("%s", notice))
	}
	return warnings
}

// Remarks returns what the overview says besides the state of a cluster that is at rest.
func (o Overview) Remarks() []string {
	var remarks []string
	if o.State != Completed {
		remarks = append(remarks, o.Message)
	}
	for _, warning := range o.warnings() {
		remarks = append(remarks, warning.Text)
	}
	return remarks
}

func (o Overview) listedWaits() []timeline.Wait {
	return o.Waits[:min(len(o.Waits), maxListedWaits)]
}

func (o Overview) printWaits(s *screen.Screen) {
	if len(o.Waits) == 0 {
		return
	}
	s.Line()
	s.Line(screen.Bold.Of("Waiting for"))
	listed := o.listedWaits()
	for _, wait := range listed {
		style := screen.Cyan
		if wait.Failing {
			style = screen.Red
		}
		s.Line(
			style.Of("  %s", wait.Object),
			screen.Faint.Of(", run level %s, for %s", runLevelName(wait.RunLevel), o.age(wait.Since)),
		)
		s.Paragraph("    ", screen.Plain.Of("%s", wait.Message))
	}
	if unlisted := len(o.Waits) - len(listed) + o.MoreWaits; unlisted > 0 {
		s.Line(screen.Faint.Of("  and %d more", unlisted))
	}
}

// runLevelName returns what a run level is called on a screen. It is empty for files whose names have none.
func runLevelName(runLevel string) string {
	return cmp.Or(runLevel, "none")
}
