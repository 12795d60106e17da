package cvoctl

import (
	"context"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"

	"cvo.dev/cluster-version-operator/internal/releaseimage"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// local is how this machine reaches registries: with Docker's or Podman's login.
var local = releaseimage.Access{Keychain: authn.DefaultKeychain}

// withPayload calls use with the files of an image, and its pull spec by digest.
func withPayload(ctx context.Context, image string, use func(dir, pinned string) error) error {
	pinned, err := releaseimage.Pin(ctx, image, local.Keychain)
	if err != nil {
		return fmt.Errorf("%s: %w", image, err)
	}
	dir, err := releaseimage.Pull(ctx, pinned, local)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return use(dir, pinned)
}

// pullRelease loads the release in an image. Its Image is the pull spec by digest.
func pullRelease(ctx context.Context, image string) (release *payload.Release, err error) {
	err = withPayload(ctx, image, func(dir, pinned string) error {
		if release, err = payload.Load(os.DirFS(dir), payload.LoadOptions{Image: pinned}); err != nil {
			return fmt.Errorf("%s is not a release: %w", image, err)
		}
		return nil
	})
	return release, err
}
