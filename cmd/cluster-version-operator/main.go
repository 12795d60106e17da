// Command cluster-version-operator installs, updates and holds a Kubernetes
// cluster at one versioned release.
package main

import (
	"os"

	// An image without a base image has no root certificates, so the binary carries its own.
	_ "golang.org/x/crypto/x509roots/fallback"

	"cvo.dev/cluster-version-operator/internal/cvoctl/cli"
	"cvo.dev/cluster-version-operator/internal/cvoctl/operatorcmd"
)

func main() {
	cli.FavorMemory()
	os.Exit(cli.Execute(operatorcmd.New()))
}
