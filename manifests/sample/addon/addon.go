// Package addon holds a sample add-on: its bundles, its catalog and a Subscription to it.
package addon

import "embed"

// Files has a directory for each bundle, catalog.yaml and subscription.yaml.
//
//go:embed *.yaml */*.yaml
var Files embed.FS
