// Package updategraph finds out which updates a cluster may take.
//
// An update service, which speaks the Cincinnati protocol, serves a [Graph] of releases and the updates between them.
// A [Registry] can keep one too, beside the releases.
// A [Poller] sends it a [Query] at intervals, and keeps the [Updates] that are one step from the cluster's version.
// Some of those are conditional: they have known risks, which apply only to some clusters. A [RiskEvaluator] evaluates
// the risks for this cluster, and writes the result into ClusterVersion status.
package updategraph

import (
	"encoding/json"
	"slices"
)

// Graph is the document that an update service serves.
type Graph struct {
	// Version is that of the protocol. Nothing here depends on it, but an edit keeps it.
	Version json.RawMessage `json:"version,omitempty"`
	Nodes   []Node          `json:"nodes"`
	// Edges holds the updates without known risks. Each is a pair of indexes into Nodes: from, and to.
	Edges [][]int `json:"edges"`
	// ConditionalEdges holds the updates with known risks. An update that is in both lists is conditional.
	ConditionalEdges []ConditionalEdges `json:"conditionalEdges,omitempty"`
	// AllChannels is true of a graph that is the same whichever channel is asked for, as a static file is. Its reader
	// must leave out the releases of other channels.
	AllChannels bool `json:"cvo.dev/allChannels,omitempty"`
}

// IndexOf returns the index into Nodes of the first release with the given version, or -1 if there is none.
func (g Graph) IndexOf(version string) int {
	return slices.IndexFunc(g.Nodes, func(node Node) bool { return node.Version == version })
}

// Node is a release.
type Node struct {
	Version string `json:"version"`
	// Payload is the pull spec of the release image.
	Payload string `json:"payload"`
	// Metadata has the same keys as the metadata in a payload's release-metadata file.
	Metadata map[string]any `json:"metadata,omitempty"`
}

// ConditionalEdges are updates that share some risks.
type ConditionalEdges struct {
	Edges []Edge `json:"edges"`
	Risks []Risk `json:"risks"`
}

// Edge is an update between two versions.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Risk is a known issue, and how to tell whether a cluster is exposed to it.
type Risk struct {
	URL     string `json:"url"`
	Name    string `json:"name"`
	Message string `json:"message"`
	// MatchingRules are decoded one by one later, so that a rule of a newer type does not make the graph unreadable.
	MatchingRules []json.RawMessage `json:"matchingRules"`
}
