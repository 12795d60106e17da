package testbed

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"

	"cvo.dev/cluster-version-operator/internal/sandbox"
)

// Endpoint is an operator's HTTPS endpoint.
type Endpoint struct {
	bed Bed
	// Address is the host and port.
	Address string
	// TLS is what the client uses. It accepts any certificate unless it is changed.
	TLS *tls.Config
}

// Endpoint reserves a loopback address for an operator to serve on.
func (b Bed) Endpoint() Endpoint {
	b.T.Helper()
	return Endpoint{bed: b, Address: ReserveAddress(b.T), TLS: &tls.Config{InsecureSkipVerify: true}}
}

// Use is an option of [Cluster.Run] that has the operator serve on the endpoint.
func (e Endpoint) Use(o *sandbox.Operator) { o.Args = append(o.Args, "--listen="+e.Address) }

// Get waits until the endpoint answers a request for a path, and returns the answer. The token may be empty.
func (e Endpoint) Get(path, token string) (code int, body string) {
	t := e.bed.T
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+e.Address+path, http.NoBody)
	Must(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: e.TLS, DisableKeepAlives: true}}
	e.bed.Eventually(func() error {
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		code = response.StatusCode
		body = string(text)
		return err
	})
	return code, body
}

// AwaitMetric waits until a line of /metrics matches a glob.
func (e Endpoint) AwaitMetric(glob string) {
	e.bed.T.Helper()
	name, _, _ := strings.Cut(glob, "{")
	e.bed.Eventually(func() error {
		_, body := e.Get("/metrics", e.bed.Config.BearerToken)
		var others []string
		for line := range strings.SplitSeq(body, "\n") {
			if !strings.HasPrefix(line, name) {
				continue
			}
			if Matches(line, glob) {
				return nil
			}
			others = append(others, line)
		}
		return fmt.Errorf("no metric matches %s; there are:\n%s", glob, strings.Join(others, "\n"))
	})
}
