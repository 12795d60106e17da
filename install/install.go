// Package install holds the operator's own manifests.
package install

import "embed"

// CRDs holds the definitions of ClusterVersion and ClusterOperator, which must
// be on a cluster before the operator starts.
//
//go:embed *.crd.yaml
var CRDs embed.FS
