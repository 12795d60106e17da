package installer

import (
	"net/http"
	"strings"
	"testing"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

func TestInstallWaitsForThePreviousPodUnlessItMayNotLook(t *testing.T) {
	bed := testbed.Start(t, sandbox.Options{})
	_, err := bed.CreateNamespace(t.Context(), install.Namespace)
	testbed.Must(t, err)
	metadata := func(name string) string {
		return "metadata: {namespace: " + install.Namespace + ", name: " + name + ", labels: {app: cvo}}"
	}
	// A pod that is on a node stays until its kubelet has stopped it.
	const podSpec = "spec: {nodeName: one, terminationGracePeriodSeconds: 3600, containers: [{name: cvo, image: cvo}]}"
	admin := bed.As("admin")
	admin.Create("{apiVersion: v1, kind: ServiceAccount, " + metadata("default") + "}")
	admin.Create("{apiVersion: v1, kind: Pod, " + metadata("old") + ", " + podSpec + "}")
	admin.Create("{apiVersion: apps/v1, kind: Deployment, " + metadata(install.OperatorName) + ", " +
		"spec: {selector: {matchLabels: {app: cvo}}, template: {metadata: {labels: {app: cvo}}, " + podSpec + "}}}")
	admin.PatchStatus(
		"apps/v1 Deployment "+install.Namespace+"/"+install.OperatorName,
		"{observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}",
	)
	proxy := bed.Proxy()
	client, err := kube.NewClient(proxy.Config, "test")
	testbed.Must(t, err)
	if message, isWaiting := operatorPodState(t.Context(), client); isWaiting {
		t.Fatalf("before any pod is deleted: %s", message)
	}
	bed.Delete("v1 Pod " + install.Namespace + "/old")

	for name, test := range map[string]struct {
		// A request for resource is answered with code.
		resource string
		code     int
		// want is a glob of the message. It is empty if there is no wait.
		want string
	}{
		"all can be read":               {want: "Waiting for the operator's previous pod old to stop"},
		"the list of pods fails":        {resource: "pods", code: http.StatusInternalServerError, want: "*refused*"},
		"the Deployment's read fails":   {resource: "deployments", code: http.StatusInternalServerError, want: "*refused*"},
		"the list of pods is forbidden": {resource: "pods", code: http.StatusForbidden},
	} {
		t.Run(name, func(t *testing.T) {
			proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if test.resource != "" && strings.Contains(r.URL.Path, "/"+test.resource) {
					http.Error(w, "refused", test.code)
					return
				}
				next.ServeHTTP(w, r)
			})
			message, isWaiting := operatorPodState(t.Context(), client)
			testbed.ExpectMatch(t, message, test.want)
			if isWaiting != (test.want != "") {
				t.Errorf("waiting: got %t", isWaiting)
			}
		})
	}
}
