package sandbox

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/name"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"cvo.dev/cluster-version-operator/internal/addon/catalog"
	"cvo.dev/cluster-version-operator/internal/release/releaseimage"
)

// registry is an HTTP server with an OCI registry that keeps its images in memory.
type registry struct {
	*httpServer
	// failures is how many of the next requests to the registry API fail. It counts on below zero.
	failures atomic.Int64
}

// startRegistry starts a registry that passes the requests for paths outside the registry API to documents.
func startRegistry(ctx context.Context, documents http.Handler) (*registry, error) {
	r := &registry{}
	var err error
	r.httpServer, err = startHTTPServer(ctx, r.handler(documents))
	if err != nil {
		return nil, fmt.Errorf("starting the registry: %w", err)
	}
	return r, nil
}

func (r *registry) handler(documents http.Handler) http.HandlerFunc {
	images := ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0)))
	return func(w http.ResponseWriter, request *http.Request) {
		switch {
		case !strings.HasPrefix(request.URL.Path, "/v2"):
			documents.ServeHTTP(w, request)
		case r.failures.Add(-1) >= 0:
			http.Error(w, "the registry is down", http.StatusServiceUnavailable)
		default:
			images.ServeHTTP(w, request)
		}
	}
}

// FailRegistryRequests makes the registry answer its next count requests with 503.
func (s *Sandbox) FailRegistryRequests(count int) { s.registry.failures.Store(int64(count)) }

// Publish pushes a payload to the sandbox's registry, and returns its pull spec by digest.
func (s *Sandbox) Publish(ctx context.Context, files fs.FS) (string, error) {
	img, err := releaseimage.Pack(files)
	if err != nil {
		return "", fmt.Errorf("packing the release image: %w", err)
	}
	return s.push(ctx, "release", img)
}

// PublishBundle pushes an add-on's manifests as a bundle image, and returns its pull spec by digest.
func (s *Sandbox) PublishBundle(ctx context.Context, manifests fs.FS) (string, error) {
	img, err := releaseimage.PackTree(manifests, "manifests", nil)
	if err != nil {
		return "", fmt.Errorf("packing the bundle: %w", err)
	}
	return s.push(ctx, "bundle", img)
}

// PublishCatalog pushes a file-based catalog to a repository, and returns its pull spec by tag. The tag is always the
// same, so the catalog replaces any earlier one in that repository.
func (s *Sandbox) PublishCatalog(ctx context.Context, repository string, files fs.FS) (string, error) {
	img, err := releaseimage.PackTree(files, "configs", map[string]string{catalog.DirLabel: "/configs"})
	if err != nil {
		return "", err
	}
	if _, err := s.push(ctx, repository, img); err != nil {
		return "", err
	}
	return s.registry.host + "/" + repository + ":latest", nil
}

// push pushes an image with the tag "latest", and returns its pull spec by digest.
func (s *Sandbox) push(ctx context.Context, repository string, img v1.Image) (string, error) {
	failed := func(err error) error { return fmt.Errorf("pushing the %s image: %w", repository, err) }
	digest, err := img.Digest()
	if err != nil {
		return "", failed(err)
	}
	tag, err := name.NewTag(s.registry.host + "/" + repository)
	if err != nil {
		return "", failed(err)
	}
	if err := remote.Write(tag, img, remote.WithContext(ctx)); err != nil {
		return "", failed(err)
	}
	return tag.Digest(digest.String()).String(), nil
}

// Registry returns the host and port of the sandbox's registry.
func (s *Sandbox) Registry() string { return s.registry.host }
