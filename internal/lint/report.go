package lint

import (
	"path"
	"slices"

	"cvo.dev/cluster-version-operator/internal/screen"
)

// Report is findings as they are shown.
type Report struct {
	Errors   int       `json:"errors"`
	Warnings int       `json:"warnings"`
	Findings []Finding `json:"findings"`
}

// NewReport counts findings. It leaves out the warnings of the rules to ignore, but never an error.
func NewReport(findings []Finding, ignore []string) Report {
	r := Report{Findings: []Finding{}}
	for _, f := range findings {
		switch {
		case f.Severity == Error:
			r.Errors++
		case slices.Contains(ignore, f.Rule):
			continue
		default:
			r.Warnings++
		}
		r.Findings = append(r.Findings, f)
	}
	return r
}

// Print words each finding as a compiler would, so that an editor can open the
// place. root and oldRoot are what the two releases are called.
func (r Report) Print(s *screen.Screen, root, oldRoot string) {
	for _, f := range r.Findings {
		style, in := screen.Yellow, root
		if f.Severity == Error {
			style = screen.Red
		}
		if f.InOld {
			in = oldRoot
		}
		s.Line(screen.Bold.Of("%s:%d: ", path.Join(in, f.File), f.Line), style.Of("%s", f.Severity), screen.Faint.Of(" [%s]", f.Rule))
		s.Paragraph("  ", screen.Plain.Of("%s", f.Message))
		s.Paragraph("  ", screen.Faint.Of("Fix: %s", f.Fix))
	}
	if len(r.Findings) > 0 {
		s.Line()
	}
	s.Line(screen.Bold.Of("%s, %s", screen.Count(r.Errors, "error"), screen.Count(r.Warnings, "warning")))
}
