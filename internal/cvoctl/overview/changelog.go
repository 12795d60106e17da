package overview

import (
	"fmt"
	"slices"
	"time"
)

// minLoggedWait is how long a wait must last before it is logged. Shorter waits are a normal part of any update, and
// the timeline still shows one for up to three seconds after it has ended.
const minLoggedWait = 5 * time.Second

// ChangeLog turns a series of overviews into lines for a log, and leaves out the lines that have not changed. The zero
// value is ready to use.
type ChangeLog struct {
	// previous holds all the lines of the previous overview, whether or not they were new then.
	previous []string
}

// NewLines returns the lines of an overview that the previous overview did not have.
func (l *ChangeLog) NewLines(o Overview) []string {
	current := o.logLines()
	var added []string
	for _, line := range current {
		if !slices.Contains(l.previous, line) {
			added = append(added, line)
		}
	}
	l.previous = current
	return added
}

// logLines returns what a log says about the overview: the progress message, the warnings and the longer waits.
func (o Overview) logLines() []string {
	var lines []string
	if o.Message != "" {
		lines = append(lines, o.Message)
	}
	for _, warning := range o.warnings() {
		lines = append(lines, warning.Text)
	}
	for _, wait := range o.listedWaits() {
		if o.At.Sub(wait.Since) >= minLoggedWait {
			lines = append(lines, fmt.Sprintf("Waiting for %s: %s", wait.Object, wait.Message))
		}
	}
	return lines
}
