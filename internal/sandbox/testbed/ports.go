package testbed

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"cvo.dev/cluster-version-operator/internal/sandbox/loopback"
)

// ReserveAddress returns a loopback host and port for a server to listen on. No other test gets them until this one ends.
func ReserveAddress(t testing.TB) string {
	t.Helper()
	port, err := loopback.Reserve(t.Context())
	Must(t, err)
	t.Cleanup(port.Release)
	return port.Address()
}

// StoppableServer starts a server that the test may close early. Its address then refuses connections until the test
// ends, whereas that of an ordinary server could pass to another test.
func StoppableServer(t testing.TB, handler http.Handler) *httptest.Server {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", ReserveAddress(t))
	Must(t, err)
	server := httptest.NewUnstartedServer(handler)
	Must(t, server.Listener.Close())
	server.Listener = listener
	server.Start()
	t.Cleanup(server.Close)
	return server
}
