// Package install holds the operator's own manifests.
package install

import "embed"

// CRDs holds the definitions of ClusterVersion and ClusterOperator, which must
// be on a cluster before the operator starts.
//
//go:embed *.crd.yaml
var CRDs embed.FS

// Manifests holds a release's manifests/ at its top, and its bootstrap/.
//
//go:embed *.yaml bootstrap
var Manifests embed.FS
