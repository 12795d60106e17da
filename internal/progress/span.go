package progress

import (
	"maps"
	"time"
)

// Span is when some work started and, unless that is zero, finished.
type Span struct {
	Started  time.Time `json:"started"`
	Finished time.Time `json:"finished,omitzero"`
}

// Spans holds spans by the name of a run level or of a ClusterOperator.
type Spans map[string]Span

// Start notes a start, unless there was one.
func (s Spans) Start(name string, at time.Time) {
	if _, started := s[name]; !started {
		s[name] = Span{Started: at.UTC().Truncate(time.Millisecond)}
	}
}

// Finish notes the end of what has started.
func (s Spans) Finish(name string, at time.Time) {
	s[name] = Span{Started: s[name].Started, Finished: at.UTC().Truncate(time.Millisecond)}
}

// Merge returns s plus the times of later that s lacks, and whether there were any. It does not change s.
func (s Spans) Merge(later Spans) (merged Spans, changed bool) {
	merged = maps.Clone(later)
	if merged == nil {
		merged = Spans{}
	}
	for name, known := range s {
		if known.Finished.IsZero() {
			known.Finished = later[name].Finished
		}
		merged[name] = known
	}
	return merged, !maps.Equal(s, merged)
}
