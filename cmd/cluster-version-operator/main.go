// Command cluster-version-operator installs, updates and holds a Kubernetes
// cluster at one versioned release.
package main

import (
	"os"

	"cvo.dev/cluster-version-operator/internal/cli"
	"cvo.dev/cluster-version-operator/internal/operatorcmd"
)

func main() {
	os.Exit(cli.Execute(operatorcmd.New()))
}
