package releaseimage

import (
	"context"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Pull fetches an image from its registry and extracts its payload into dir.
func Pull(ctx context.Context, image, dir string) error {
	ref, err := name.ParseReference(image)
	if err != nil {
		return err
	}
	img, err := remote.Image(ref, remote.WithContext(ctx), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	if err != nil {
		return err
	}
	return Extract(img, dir)
}

// SameContent reports whether two pull specs are equal or pin the same digest.
func SameContent(a, b string) bool {
	_, digestA, pinnedA := strings.Cut(a, "@")
	_, digestB, pinnedB := strings.Cut(b, "@")
	return a == b || pinnedA && pinnedB && digestA == digestB
}
