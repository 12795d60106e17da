package sandbox

import (
	"context"
	"net/http"
	"sync"
	"time"

	"cvo.dev/cluster-version-operator/internal/sandbox/loopback"
)

// httpServer is a plain HTTP server on loopback.
type httpServer struct {
	// host is the server's address and port.
	host    string
	server  *http.Server
	serving sync.WaitGroup
}

func startHTTPServer(ctx context.Context, handler http.Handler) (*httpServer, error) {
	listener, err := loopback.Listen(ctx)
	if err != nil {
		return nil, err
	}
	s := &httpServer{
		host:   listener.Addr().String(),
		server: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute},
	}
	s.serving.Go(func() { _ = s.server.Serve(listener) })
	return s, nil
}

func (s *httpServer) url() string { return "http://" + s.host }

func (s *httpServer) stop() {
	_ = s.server.Close()
	s.serving.Wait()
}
