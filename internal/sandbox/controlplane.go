package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"cvo.dev/cluster-version-operator/internal/sandbox/tools"
)

const (
	// startTimeout is how long a server has to become ready.
	startTimeout = 2 * time.Minute
	// probeInterval and probeTimeout pace the requests that ask whether it is.
	probeInterval = 200 * time.Millisecond
	probeTimeout  = 5 * time.Second
)

// auditPolicy logs the metadata of each request once, when the request is received.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
- level: Metadata
`

// ControlPlane is a running etcd and kube-apiserver.
type ControlPlane struct {
	// EtcdURL reaches etcd. It is never compacted, so it has every revision of every object.
	EtcdURL string
	// AuditLog is the path of the API server's audit log, if [Options.Audit] asked for one.
	AuditLog string

	workspace *workspace
	// config gives admin access.
	config *rest.Config

	apiServer *Process
	etcd      *Process
	// The commands and their environment are kept so that the servers can be restarted.
	etcdCommand      []string
	apiServerCommand []string
	serverEnv        []string
}

// StartControlPlane returns a control plane that is ready for requests. ctx bounds only the start: the servers run until
// [ControlPlane.Stop].
func StartControlPlane(ctx context.Context, opts Options) (*ControlPlane, error) {
	workspace, err := newWorkspace(ctx, "cvo-control-plane-")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{workspace: workspace, serverEnv: opts.serverEnv()}
	if err := c.start(ctx, opts); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// Stop kills the servers, and removes their state.
func (c *ControlPlane) Stop() error { return c.workspace.remove() }

// AdminConfig returns a configuration that gives admin access. The caller may change it.
func (c *ControlPlane) AdminConfig() *rest.Config { return rest.CopyConfig(c.config) }

func (c *ControlPlane) start(ctx context.Context, opts Options) error {
	etcdProgram, err := opts.findTool(ctx, tools.Etcd)
	if err != nil {
		return err
	}
	apiServerProgram, err := opts.findTool(ctx, tools.APIServer)
	if err != nil {
		return err
	}
	if err := c.startEtcd(ctx, etcdProgram); err != nil {
		return err
	}

	address, err := c.workspace.reserveAddress(ctx)
	if err != nil {
		return err
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	if err := c.createCredentials(address); err != nil {
		return fmt.Errorf("making credentials: %w", err)
	}
	c.apiServerCommand = append([]string{apiServerProgram}, c.apiServerFlags(host, port)...)
	if opts.Audit {
		if err := c.enableAuditLog(); err != nil {
			return err
		}
	}
	return c.startAPIServer(ctx)
}

func (c *ControlPlane) startEtcd(ctx context.Context, program string) error {
	clientAddress, err := c.workspace.reserveAddress(ctx)
	if err != nil {
		return err
	}
	peerAddress, err := c.workspace.reserveAddress(ctx)
	if err != nil {
		return err
	}
	c.EtcdURL = "http://" + clientAddress
	peerURL := "http://" + peerAddress
	c.etcdCommand = []string{
		program,
		"--data-dir=" + c.workspace.path(etcdDataDir),
		"--unsafe-no-fsync",
		"--listen-client-urls=" + c.EtcdURL,
		"--advertise-client-urls=" + c.EtcdURL,
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
		"--initial-cluster=default=" + peerURL,
		// Even a single member waits for an election before it serves. These milliseconds keep that short.
		"--heartbeat-interval=20",
		"--election-timeout=100",
	}
	return c.spawnEtcd(ctx)
}

func (c *ControlPlane) spawnEtcd(ctx context.Context) error {
	var err error
	c.etcd, err = c.workspace.spawn("etcd", c.etcdCommand, c.serverEnv)
	if err != nil {
		return err
	}
	return waitUntilServing(ctx, c.etcd, http.DefaultClient, c.EtcdURL+"/health")
}

func (c *ControlPlane) apiServerFlags(host, port string) []string {
	return []string{
		"--etcd-servers=" + c.EtcdURL,
		"--etcd-compaction-interval=0",
		"--cert-dir=" + c.workspace.dir,
		"--bind-address=" + host,
		"--advertise-address=" + host,
		"--secure-port=" + port,
		"--tls-cert-file=" + c.workspace.path(servingCertFile),
		"--tls-private-key-file=" + c.workspace.path(servingKeyFile),
		"--token-auth-file=" + c.workspace.path(tokenFile),
		"--authorization-mode=RBAC",
		"--allow-privileged",
		"--service-account-issuer=" + c.config.Host,
		"--service-account-key-file=" + c.workspace.path(serviceAccountKeyFile),
		"--service-account-signing-key-file=" + c.workspace.path(serviceAccountKeyFile),
		"--service-cluster-ip-range=10.96.0.0/16",
		"--endpoint-reconciler-type=none",
		// Without this, a payload's webhook or APIService makes the server dial a Service's address, which is not on
		// loopback.
		"--enable-aggregator-routing",
	}
}

// enableAuditLog must be called before the API server starts.
func (c *ControlPlane) enableAuditLog() error {
	policyFile := c.workspace.path("audit.yaml")
	if err := os.WriteFile(policyFile, []byte(auditPolicy), privateFile); err != nil {
		return err
	}
	c.AuditLog = c.workspace.path("audit.log")
	c.apiServerCommand = append(c.apiServerCommand, "--audit-policy-file="+policyFile, "--audit-log-path="+c.AuditLog)
	return nil
}

func (c *ControlPlane) startAPIServer(ctx context.Context) error {
	var err error
	c.apiServer, err = c.workspace.spawn("kube-apiserver", c.apiServerCommand, c.serverEnv)
	if err != nil {
		return err
	}
	client, err := rest.HTTPClientFor(c.config)
	if err != nil {
		return err
	}
	if err := waitUntilServing(ctx, c.apiServer, client, c.config.Host+"/readyz"); err != nil {
		return err
	}
	// The server may be ready before it has created the default namespace.
	return waitUntilServing(ctx, c.apiServer, client, c.config.Host+"/api/v1/namespaces/default")
}

// APIServer returns the API server's process.
func (c *ControlPlane) APIServer() *Process { return c.apiServer }

// RestartAPIServer kills the API server, starts it again with the same port and data, and waits until it is ready.
func (c *ControlPlane) RestartAPIServer(ctx context.Context) error {
	c.apiServer.Kill()
	return c.startAPIServer(ctx)
}

// waitUntilServing waits until server answers url with 200 OK. It fails early if the server exits.
func waitUntilServing(ctx context.Context, server *Process, client *http.Client, url string) error {
	probe := func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
		if err != nil {
			return false, err
		}
		response, err := client.Do(request)
		if err != nil {
			// A server that is still running may just not be listening yet. ExitError is then nil, and polling goes on.
			return false, server.ExitError()
		}
		return response.StatusCode == http.StatusOK, response.Body.Close()
	}
	if err := wait.PollUntilContextTimeout(ctx, probeInterval, startTimeout, true, probe); err != nil {
		return fmt.Errorf("waiting for %s: %w", server.name, err)
	}
	return nil
}
