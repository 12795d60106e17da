package inject

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cvo.dev/cluster-version-operator/install"
)

const httpsPort = "443"

// injectProxy sets the proxy's environment variables in the containers that [ProxyAnnotation] lists.
func (c Config) injectProxy(workload *unstructured.Unstructured) error {
	if c.Proxy.HTTPProxy == "" && c.Proxy.HTTPSProxy == "" && c.Proxy.NoProxy == "" {
		return nil
	}
	names := strings.ReplaceAll(workload.GetAnnotations()[ProxyAnnotation], ",", " ")
	for name := range strings.FieldsSeq(names) {
		container := findContainer(workload, name)
		if container == nil {
			return fmt.Errorf("there is no container named %q", name)
		}
		setEnv(container, "HTTP_PROXY", c.Proxy.HTTPProxy)
		setEnv(container, "HTTPS_PROXY", c.Proxy.HTTPSProxy)
		setEnv(container, "NO_PROXY", c.Proxy.NoProxy)
	}
	return nil
}

// ParseAPIServerURL reads the address of an API server, which must have a host.
func ParseAPIServerURL(text string) (_ *url.URL, ok bool) {
	server, err := url.Parse(text)
	return server, err == nil && server.Hostname() != ""
}

// injectAPIServer points the operator straight at the API server, so that it works while the service network is down.
func (c Config) injectAPIServer(deployment *unstructured.Unstructured) error {
	container := findContainer(deployment, install.OperatorName)
	if container == nil || c.APIServerURL == "" {
		return nil
	}
	server, ok := ParseAPIServerURL(c.APIServerURL)
	if !ok {
		const source = APIServerURLAnnotation + `, or else status.apiServerInternalURI of infrastructure "cluster",`
		return fmt.Errorf("%s is %q, which is not a URL", source, c.APIServerURL)
	}
	setEnv(container, "KUBERNETES_SERVICE_HOST", server.Hostname())
	setEnv(container, "KUBERNETES_SERVICE_PORT", cmp.Or(server.Port(), httpsPort))
	return nil
}

// findContainer returns a workload's container or init container of a name, or nil. It is a map, because going through
// the Go type would drop any field that is newer than the type.
func findContainer(workload *unstructured.Unstructured, name string) map[string]any {
	for _, list := range []string{"containers", "initContainers"} {
		field, _, _ := unstructured.NestedFieldNoCopy(workload.Object, "spec", "template", "spec", list)
		items, _ := field.([]any)
		for _, item := range items {
			if container, _ := item.(map[string]any); container["name"] == name {
				return container
			}
		}
	}
	return nil
}

// setEnv appends an environment variable to a container, and removes any others of the same name.
func setEnv(container map[string]any, name, value string) {
	env, _ := container["env"].([]any)
	env = slices.DeleteFunc(env, func(item any) bool {
		variable, _ := item.(map[string]any)
		return variable["name"] == name
	})
	variable := map[string]any{"name": name}
	if value != "" {
		variable["value"] = value
	}
	container["env"] = append(env, variable)
}
