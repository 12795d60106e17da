package sandbox

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"cvo.dev/cluster-version-operator/internal/releaseimage"
)

// registry is an OCI registry that keeps its images in memory.
type registry struct {
	host    string
	server  *http.Server
	serving sync.WaitGroup
}

// startRegistry also serves documents, for the paths outside the registry's API.
func startRegistry(ctx context.Context, documents http.Handler) (*registry, error) {
	listener, err := listen(ctx)
	if err != nil {
		return nil, fmt.Errorf("starting the registry: %w", err)
	}
	images := ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0)))
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Host != "" { // only a request to a proxy names a host
			http.Error(w, "the sandbox reaches no other host", http.StatusBadGateway)
			return
		}
		if strings.HasPrefix(r.URL.Path, "/v2") {
			images.ServeHTTP(w, r)
		} else {
			documents.ServeHTTP(w, r)
		}
	})
	r := &registry{host: listener.Addr().String(), server: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}}
	r.serving.Go(func() { _ = r.server.Serve(listener) })
	return r, nil
}

func (r *registry) stop() {
	_ = r.server.Close()
	r.serving.Wait()
}

// Publish pushes a payload to the sandbox's registry, and returns its pull spec by digest.
func (s *Sandbox) Publish(ctx context.Context, files fs.FS) (string, error) {
	img, err := releaseimage.Pack(files)
	if err != nil {
		return "", fmt.Errorf("packing the release image: %w", err)
	}
	digest, err := img.Digest()
	if err != nil {
		return "", err
	}
	ref, err := name.NewDigest(fmt.Sprintf("%s/release@%s", s.registry.host, digest))
	if err != nil {
		return "", err
	}
	if err := remote.Write(ref, img, remote.WithContext(ctx)); err != nil {
		return "", fmt.Errorf("pushing the release image: %w", err)
	}
	return ref.String(), nil
}

// Registry returns the host and port of the sandbox's registry.
func (s *Sandbox) Registry() string { return s.registry.host }
