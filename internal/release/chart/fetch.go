package chart

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const (
	// maxArchiveBytes limits a packed chart. Helm unpacks none past 100 MiB.
	maxArchiveBytes = 100 << 20
	// fetchTimeout bounds the download of one chart, with its index.
	fetchTimeout = 5 * time.Minute
)

// ErrFetch marks a chart that could not be downloaded, which may be no fault of the source that names it. Its text starts
// the error's sentence.
var ErrFetch = errors.New("fetching the chart")

// Connection says how the servers of charts are reached. The zero value trusts the system's roots.
type Connection struct {
	Transport http.RoundTripper
	// PlainHTTP lets any registry be reached without TLS.
	PlainHTTP bool
}

// Fetcher gets remote charts for one build. It is safe for concurrent use.
type Fetcher struct {
	pinned     Lock
	connection Connection

	mu   sync.Mutex
	used Lock
}

// NewFetcher returns a fetcher that refuses a chart whose digest is not the one in pinned.
func NewFetcher(pinned Lock, connection Connection) *Fetcher {
	if connection.Transport == nil {
		connection.Transport = http.DefaultTransport
	}
	return &Fetcher{pinned: pinned, connection: connection, used: Lock{}}
}

// Used returns the lock of the charts that have been fetched.
func (f *Fetcher) Used() Lock {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.used)
}

// Fetch returns a chart. One that is pinned and cached needs no network.
func (f *Fetcher) Fetch(ctx context.Context, remote Remote) (Chart, error) {
	pinned := f.pinned[remote]
	archive, isCached := readCached(pinned)
	if !isCached {
		var err error
		archive, err = f.connection.download(ctx, remote)
		if err != nil {
			return Chart{}, fmt.Errorf("%w %s: %w", ErrFetch, remote, err)
		}
	}
	digest := digestOf(archive)
	if pinned != "" && digest != pinned {
		const format = "the chart %s has the digest %s, but %s pins it to %s; " +
			"if you trust the change, remove the chart from that file"
		return Chart{}, fmt.Errorf(format, remote, digest, LockFile, pinned)
	}
	if !isCached {
		// Without a cache the next build downloads the chart again, and gets the same.
		_ = writeCached(digest, archive)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	f.used[remote] = digest
	return FromArchive(archive), nil
}

func (c Connection) download(ctx context.Context, remote Remote) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	if remote.Repository == "" {
		return c.pullFromRegistry(ctx, remote)
	}
	return c.downloadFromRepository(ctx, remote)
}

func digestOf(archive []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(archive)) }

func cachePath(digest string) (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "cvoctl", "charts", strings.ReplaceAll(digest, ":", "-")+".tgz"), err
}

// readCached returns the archive with a digest, if the cache has it intact.
func readCached(digest string) (archive []byte, found bool) {
	path, err := cachePath(digest)
	if err != nil || digest == "" {
		return nil, false
	}
	archive, err = os.ReadFile(path)
	return archive, err == nil && digestOf(archive) == digest
}

func writeCached(digest string, archive []byte) error {
	path, err := cachePath(digest)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return replaceFile(path, archive)
}

// readWithin reads all of a download, and refuses one that is larger than limit.
func readWithin(body io.Reader, limit int) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(body, int64(limit)+1))
	if len(content) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	return content, err
}
