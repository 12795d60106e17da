package testbed

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/watch"
	"cvo.dev/cluster-version-operator/internal/sandbox"
)

// Request is one request that went through a [Proxy].
type Request struct {
	Method string
	Path   string
	Watch  bool
}

// IsLease reports whether the request is part of the leader election.
func (r Request) IsLease() bool { return strings.Contains(r.Path, "/leases") }

// IsEvent reports whether the request records an Event.
func (r Request) IsEvent() bool { return strings.Contains(r.Path, "/events") }

// IsWrite reports whether the request could change something.
func (r Request) IsWrite() bool { return r.Method != http.MethodGet }

// Interceptor may answer a request in place of the API server, or pass it to next.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Proxy stands between an operator and the API server, to record requests and to make them fail.
type Proxy struct {
	// Config reaches the API server through the proxy.
	Config     *rest.Config
	kubeconfig string

	mu        sync.Mutex
	requests  []Request
	intercept Interceptor
	watches   map[*http.Request]context.CancelFunc
}

// Proxy starts a proxy that ends with the test.
func (b Bed) Proxy() *Proxy {
	b.T.Helper()
	target, err := url.Parse(b.Config.Host)
	Must(b.T, err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(b.Config))
	Must(b.T, err)
	quiet := log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport,
		ErrorLog:  quiet,
	}

	p := &Proxy{
		kubeconfig: filepath.Join(b.T.TempDir(), "kubeconfig"),
		watches:    map[*http.Request]context.CancelFunc{},
	}
	handler := func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, forward) }
	server := httptest.NewUnstartedServer(http.HandlerFunc(handler))
	server.EnableHTTP2 = true
	server.Config.ErrorLog = quiet
	server.StartTLS()
	b.T.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	p.Config = rest.CopyConfig(b.Config)
	p.Config.Host = server.URL
	p.Config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	Must(b.T, sandbox.WriteKubeconfig(p.kubeconfig, p.Config))
	return p
}

// Use is an option of [Cluster.Run] that sends the operator through the proxy.
func (p *Proxy) Use(o *sandbox.Operator) { o.Kubeconfig = p.kubeconfig }

// Watcher returns a watcher whose requests go through the proxy. It ends with the test.
func (p *Proxy) Watcher(t testing.TB) *watch.Watcher {
	t.Helper()
	client, err := kube.NewClient(p.Config, "test")
	Must(t, err)
	watcher := watch.NewWatcher(t.Context(), client)
	// The test's context ends before its cleanups run.
	t.Cleanup(watcher.Wait)
	return watcher
}

// Describe returns the summary of an HTTP request.
func Describe(r *http.Request) Request {
	return Request{Method: r.Method, Path: r.URL.Path, Watch: r.URL.Query().Get("watch") == "true"}
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	request := Describe(r)
	p.mu.Lock()
	p.requests = append(p.requests, request)
	intercept := p.intercept
	if request.Watch {
		p.watches[r] = cancel
	}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, r)
	}()

	if intercept != nil {
		intercept(w, r.WithContext(ctx), forward)
	} else {
		forward.ServeHTTP(w, r.WithContext(ctx))
	}
}

// Intercept has every new request go through intercept. After Intercept(nil), requests pass untouched again.
func (p *Proxy) Intercept(intercept Interceptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = intercept
}

// SilenceWatches holds every new watch open, and sends nothing on it. It takes the place of any interceptor.
func (p *Proxy) SilenceWatches() {
	p.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if Describe(r).Watch {
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	})
}

// DropWatches breaks every open watch.
func (p *Proxy) DropWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cancel := range p.watches {
		cancel()
	}
}

// Reset forgets the requests so far.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = nil
}

// Requests returns the requests so far for which keep is true.
func (p *Proxy) Requests(keep func(Request) bool) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r Request) bool { return !keep(r) })
}

// Writes returns the requests so far that could change something.
func (p *Proxy) Writes() []Request { return p.Requests(Request.IsWrite) }
