// Command addon-operator installs and upgrades add-on operators from catalogs.
package main

import (
	"os"

	// An image without a base image has no root certificates, so the binary carries its own.
	_ "golang.org/x/crypto/x509roots/fallback"

	"cvo.dev/cluster-version-operator/internal/cvoctl/addoncmd"
	"cvo.dev/cluster-version-operator/internal/cvoctl/cli"
)

func main() {
	cli.FavorMemory()
	os.Exit(cli.Execute(addoncmd.New()))
}
