package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"cvo.dev/cluster-version-operator/internal/sandbox/loopback"
)

// These are the files in the control plane's directory from which the API server reads its credentials.
const (
	servingCertFile       = "serving.crt"
	servingKeyFile        = "serving.key"
	serviceAccountKeyFile = "accounts.key"
	tokenFile             = "tokens.csv"
)

// serviceAccountTokenLifetime is long because nothing renews such a token.
const serviceAccountTokenLifetime = 7 * 24 * time.Hour

// servingCredentials returns the certificate and the key of every API server that this process starts. They are slow to
// make.
var servingCredentials = sync.OnceValues(func() (pair keyPair, err error) {
	pair.cert, pair.key, err = certutil.GenerateSelfSignedCertKey(loopback.Host, nil, []string{"localhost"})
	return pair, err
})

// keyPair is in PEM.
type keyPair struct{ cert, key []byte }

// createCredentials writes the keys of an API server that will listen on address, and sets up admin access to it.
func (c *ControlPlane) createCredentials(address string) error {
	serving, err := servingCredentials()
	if err != nil {
		return err
	}
	serviceAccountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	adminToken := rand.Text()

	c.config = &rest.Config{
		Host:            "https://" + address,
		BearerToken:     adminToken,
		TLSClientConfig: rest.TLSClientConfig{CAData: serving.cert},
		QPS:             -1, // A negative rate turns the client's own limit off.
	}
	return errors.Join(
		os.WriteFile(c.workspace.path(servingCertFile), serving.cert, privateFile),
		os.WriteFile(c.workspace.path(servingKeyFile), serving.key, privateFile),
		os.WriteFile(c.workspace.path(serviceAccountKeyFile), serviceAccountKey, privateFile),
		os.WriteFile(c.workspace.path(tokenFile), []byte(adminToken+",admin,admin,system:masters\n"), privateFile),
	)
}

// writeServiceAccountKubeconfig writes a kubeconfig with a new token of a ServiceAccount, and returns its path. As in
// a pod, an empty name means the ServiceAccount "default".
func (s *Sandbox) writeServiceAccountKubeconfig(ctx context.Context, namespace, name string) (string, error) {
	client, err := coreclient.NewForConfig(s.Config)
	if err != nil {
		return "", err
	}
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(serviceAccountTokenLifetime.Seconds()))},
	}
	accounts := client.ServiceAccounts(namespace)
	response, err := accounts.CreateToken(ctx, cmp.Or(name, "default"), request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("getting a token: %w", err)
	}

	config := rest.CopyConfig(s.Config)
	config.BearerToken = response.Status.Token
	path := s.workspace.path(namespace + "." + name + ".kubeconfig")
	return path, WriteKubeconfig(path, config)
}

// WriteKubeconfig writes the server, the CA and the token of config to a kubeconfig file. It ignores the other fields.
func WriteKubeconfig(path string, config *rest.Config) error {
	const name = "sandbox"
	kubeconfig := clientcmdapi.NewConfig()
	kubeconfig.Clusters[name] = &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData}
	kubeconfig.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: config.BearerToken}
	kubeconfig.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	kubeconfig.CurrentContext = name
	return clientcmd.WriteToFile(*kubeconfig, path)
}
