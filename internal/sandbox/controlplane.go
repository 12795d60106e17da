package sandbox

import (
	"context"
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

// startControlPlane starts etcd, the API server and, if opts ask for it, the controller manager.
func (s *Sandbox) startControlPlane(ctx context.Context, opts Options) error {
	etcdProgram, err := tools.Find(ctx, tools.Etcd, opts.Out)
	if err != nil {
		return err
	}
	apiServerProgram, err := tools.Find(ctx, tools.APIServer, opts.Out)
	if err != nil {
		return err
	}
	ports, err := FreePorts(ctx, 3)
	if err != nil {
		return err
	}
	if opts.OneCore {
		s.serverEnv = []string{"GOMAXPROCS=1"}
	}
	etcdClientPort, etcdPeerPort, apiServerPort := ports[0], ports[1], ports[2]

	if err := s.createCredentials(apiServerPort); err != nil {
		return fmt.Errorf("making credentials: %w", err)
	}
	if err := s.startEtcd(ctx, etcdProgram, etcdClientPort, etcdPeerPort); err != nil {
		return err
	}
	s.apiServerCommand = append([]string{apiServerProgram}, s.apiServerFlags(apiServerPort)...)
	if opts.Audit {
		if err := s.enableAuditLog(); err != nil {
			return err
		}
	}
	if err := s.startAPIServer(ctx); err != nil {
		return err
	}
	if opts.Controllers {
		return s.startControllerManager(ctx, opts)
	}
	return nil
}

func (s *Sandbox) startEtcd(ctx context.Context, program, clientPort, peerPort string) error {
	s.EtcdURL = "http://" + net.JoinHostPort(loopback, clientPort)
	peerURL := "http://" + net.JoinHostPort(loopback, peerPort)
	s.etcdCommand = []string{
		program,
		"--data-dir=" + s.path(etcdDataDir),
		"--unsafe-no-fsync",
		"--listen-client-urls=" + s.EtcdURL,
		"--advertise-client-urls=" + s.EtcdURL,
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
		"--initial-cluster=default=" + peerURL,
		// Even a single member waits for an election before it serves. These milliseconds keep that short.
		"--heartbeat-interval=20",
		"--election-timeout=100",
	}
	return s.spawnEtcd(ctx)
}

func (s *Sandbox) spawnEtcd(ctx context.Context) error {
	var err error
	s.etcd, err = s.Spawn("etcd", s.etcdCommand, s.serverEnv)
	if err != nil {
		return err
	}
	return waitUntilServing(ctx, s.etcd, http.DefaultClient, s.EtcdURL+"/health")
}

func (s *Sandbox) apiServerFlags(port string) []string {
	return []string{
		"--etcd-servers=" + s.EtcdURL,
		"--etcd-compaction-interval=0",
		"--cert-dir=" + s.Dir,
		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		"--secure-port=" + port,
		"--tls-cert-file=" + s.path(servingCertFile),
		"--tls-private-key-file=" + s.path(servingKeyFile),
		"--token-auth-file=" + s.path(tokenFile),
		"--authorization-mode=RBAC",
		"--allow-privileged",
		"--service-account-issuer=" + s.Config.Host,
		"--service-account-key-file=" + s.path(serviceAccountKeyFile),
		"--service-account-signing-key-file=" + s.path(serviceAccountKeyFile),
		"--service-cluster-ip-range=10.96.0.0/16",
		"--endpoint-reconciler-type=none",
		// Without this, a payload's webhook or APIService makes the server dial a Service's address, which is not on
		// loopback.
		"--enable-aggregator-routing",
	}
}

// enableAuditLog must be called before the API server starts.
func (s *Sandbox) enableAuditLog() error {
	policyFile := s.path("audit.yaml")
	if err := os.WriteFile(policyFile, []byte(auditPolicy), privateFile); err != nil {
		return err
	}
	s.AuditLog = s.path("audit.log")
	s.apiServerCommand = append(s.apiServerCommand, "--audit-policy-file="+policyFile, "--audit-log-path="+s.AuditLog)
	return nil
}

func (s *Sandbox) startAPIServer(ctx context.Context) error {
	var err error
	s.apiServer, err = s.Spawn("kube-apiserver", s.apiServerCommand, s.serverEnv)
	if err != nil {
		return err
	}
	client, err := rest.HTTPClientFor(s.Config)
	if err != nil {
		return err
	}
	if err := waitUntilServing(ctx, s.apiServer, client, s.Config.Host+"/readyz"); err != nil {
		return err
	}
	// The server may be ready before it has created the default namespace.
	return waitUntilServing(ctx, s.apiServer, client, s.Config.Host+"/api/v1/namespaces/default")
}

func (s *Sandbox) startControllerManager(ctx context.Context, opts Options) error {
	program, err := tools.Find(ctx, tools.ControllerManager, opts.Out)
	if err != nil {
		return err
	}
	command := []string{
		program,
		"--kubeconfig=" + s.Kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--controllers=garbage-collector-controller,namespace-controller,clusterrole-aggregation-controller",
	}
	_, err = s.Spawn("kube-controller-manager", command, s.serverEnv)
	return err
}

// APIServer returns the API server's process.
func (s *Sandbox) APIServer() *Process { return s.apiServer }

// RestartAPIServer kills the API server, starts it again with the same port and data, and waits until it is ready.
func (s *Sandbox) RestartAPIServer(ctx context.Context) error {
	s.apiServer.Kill()
	return s.startAPIServer(ctx)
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
