package addon

import (
	"bytes"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"syscall"
	"testing"

	"cvo.dev/cluster-version-operator/internal/addon/parts"
	"cvo.dev/cluster-version-operator/internal/kube/backoff"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/sandbox/standin"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

const (
	replicas = "{.spec.replicas}"
	// webhookSpec is for the spec of a bundle of the package "a".
	webhookSpec = `webhookdefinitions:
  - {type: ValidatingAdmissionWebhook, generateName: a.example.com, deploymentName: a, sideEffects: None,
     admissionReviewVersions: [v1],
     rules: [{apiGroups: [a.example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]}`
)

var webhookID = "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration a.example.com-" + parts.Hash("ns", "a")

// install installs the first of some versions of the package "a" in the namespace "ns". The others await approval.
func (c *addonCluster) install(versions ...testBundle) {
	c.T.Helper()
	c.createTenant("ns")
	c.offer(c.publishPackage(versions...))
	c.subscribe("ns/a", manual, "startingCSV: "+versions[0].name())
	c.upgradeTo(versions[0])
}

func (c *addonCluster) upgradeTo(version testBundle) {
	c.T.Helper()
	c.approve("ns/a", version.name())
	c.awaitSucceeded("ns/" + version.name())
}

func TestADeploymentIsRepairedAfterItHasLostItsLabelsOrItsOwner(t *testing.T) {
	cluster := newCluster(t)
	cluster.install(plain("a", "1.0.0"))
	const marks = `{.metadata.labels.olm\.managed} {.metadata.labels.olm\.owner\.namespace} {.metadata.ownerReferences[*].name}`
	for _, loss := range []string{"labels: null", "labels: {olm.owner.namespace: null}", "ownerReferences: null"} {
		cluster.admin.Patch(deployID("ns/a"), "metadata: {"+loss+"}")
		cluster.Await(deployID("ns/a"), marks, "true ns a.v1.0.0")
		cluster.admin.Patch(deployID("ns/a"), "spec: {replicas: 0}")
		cluster.Await(deployID("ns/a"), replicas, "1")
	}
}

func TestARivalForAWebhookIsBackedOffFromAndReported(t *testing.T) {
	cluster, proxy := newProxiedCluster(t)
	cluster.install(testBundle{pkg: "a", version: "1.0.0", spec: webhookSpec})
	const keys = "{.webhooks[0].namespaceSelector.matchExpressions[*].key}"
	add := func(expression string) {
		cluster.OC(
			"patch",
			"validatingwebhookconfiguration",
			path.Base(strings.ReplaceAll(webhookID, " ", "/")),
			"--field-manager",
			"rival",
			"--type",
			"json",
			"-p",
			`[{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions", "value": [`+expression+`]}]`,
		)
	}

	// What AKS adds is kept, also when the webhook is written for another reason.
	add(`{"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}`)
	cluster.admin.Patch(webhookID, "metadata: {labels: {cvo.dev/derived: null}}")
	cluster.Await(webhookID, `{.metadata.labels.cvo\.dev/derived} `+keys, "true kubernetes.azure.com/managedby")

	proxy.Reset()
	for range backoff.ImmediateRepairs + 2 {
		add(`{"key": "rival", "operator": "DoesNotExist"}`)
		cluster.Await(webhookID, keys, "")
	}
	cluster.awaitEvent("DriftContested",
		`validatingwebhookconfigurations/*field manager "rival" keeps changing it`,
	)
	writes := proxy.Requests(
		func(r testbed.Request) bool { return r.IsWrite() && strings.Contains(r.Path, "webhookconfigurations") },
	)
	if len(writes) > 40 {
		t.Errorf("the webhook was written %d times", len(writes))
	}
	cluster.Expect(csvID("ns/a.v1.0.0"), phase, "Succeeded")
}

func TestAnUpgradeKeepsWhatOthersOwnAndDropsWhatTheBundleHas(t *testing.T) {
	const account = "v1 ServiceAccount ns/a"
	scaled := []string{"selector:", "replicas: 1\n          selector:"}
	first := testBundle{pkg: "a", version: "1.0.0", edit: strings.NewReplacer(scaled...)}
	second := testBundle{
		pkg:     "a",
		version: "1.1.0",
		edit: strings.NewReplacer(
			append(scaled, "spec: {serviceAccountName: a, containers", "spec: {containers")...),
		extra: object(account, "imagePullSecrets: [{name: of-the-bundle}]"),
	}
	cluster := newCluster(t)
	cluster.install(first, second)
	cluster.admin.Patch(account, "imagePullSecrets: [{name: of-the-admin}]")
	cluster.admin.Create(object("autoscaling/v2 HorizontalPodAutoscaler ns/a",
		"spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}"))
	cluster.OC("scale", "deployment", "a", "-n", "ns", "--replicas", "3")

	cluster.upgradeTo(second)
	cluster.Expect(account, "{.imagePullSecrets[*].name}", "of-the-admin of-the-bundle")
	cluster.Expect(deployID("ns/a"), replicas, "3")
	cluster.Expect(deployID("ns/a"), "{.spec.template.spec.serviceAccountName}{.spec.template.spec.serviceAccount}", "")
}

func TestAShippedCustomResourceMovesToAnotherVersion(t *testing.T) {
	const monitorCRD = "servicemonitors.monitoring.coreos.com"
	cluster := newCluster(t)
	versions := served(
		"v2",
		"{type: object, properties: {port: {type: string}, scheme: {type: string, default: https}}}",
	) + ", " +
		strings.Replace(
			served("v1", "{type: object, properties: {port: {type: string}}}"),
			"storage: true",
			"storage: false",
			1,
		)
	cluster.admin.Create(object(
		crdID(monitorCRD),
		"spec: {group: monitoring.coreos.com, scope: Namespaced, names: {kind: ServiceMonitor, plural: servicemonitors}, versions: ["+versions+"]}",
	))
	cluster.Await(crdID(monitorCRD), `{.status.conditions[?(@.type=="Established")].status}`, "True")
	withMonitor := func(version, apiVersion string) testBundle {
		monitor := object("monitoring.coreos.com/"+apiVersion+" ServiceMonitor a", "spec: {port: "+apiVersion+"}")
		return testBundle{pkg: "a", version: version, extra: monitor}
	}
	second := withMonitor("1.1.0", "v2")
	cluster.install(withMonitor("1.0.0", "v1"), second)
	cluster.upgradeTo(second)
	cluster.Expect("monitoring.coreos.com/v2 ServiceMonitor ns/a", "{.spec.port} {.spec.scheme}", "v2 https")
}

func TestAPartThatLosesItsLabelForGoodIsStillHeld(t *testing.T) {
	cluster, proxy := newProxiedCluster(t)
	// This stands for a mutating webhook that removes the label.
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/deployments/") && r.Method != http.MethodGet {
			body, _ := io.ReadAll(r.Body)
			body = bytes.ReplaceAll(body, []byte(`"olm.managed":"true",`), nil)
			r.Body = io.NopCloser(bytes.NewReader(body))
			r.ContentLength = int64(len(body))
		}
		next.ServeHTTP(w, r)
	})
	cluster.install(plain("a", "1.0.0"))
	cluster.awaitEvent("NotWatched", "olm.managed from deployments/a")
	cluster.admin.Patch(deployID("ns/a"), "spec: {replicas: 0}")
	cluster.Await(deployID("ns/a"), replicas, "1")
}

func TestWritesThatHangHoldBackNoOtherAddOn(t *testing.T) {
	cluster, proxy := newProxiedCluster(t)
	cluster.install(plain("a", "1.0.0"))
	cluster.createTenant("other")
	cluster.subscribe("other/a")
	cluster.awaitSucceeded("other/a.v1.0.0")

	hanging := make(chan struct{})
	announce := sync.OnceFunc(func() { close(hanging) })
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/namespaces/other/deployments/") && r.Method != http.MethodGet {
			announce()
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	})
	cluster.admin.Patch(deployID("other/a"), "spec: {replicas: 0}")
	cluster.AwaitSignal(hanging, "a repair that hangs")
	cluster.admin.Patch(deployID("ns/a"), "spec: {replicas: 0}")
	cluster.Await(deployID("ns/a"), replicas, "1")
}

func TestTheAdviceAboutAChangedSelectorWorksAndSkipsNoVersion(t *testing.T) {
	cluster := newCluster(t)
	relabel := strings.NewReplacer("{app:", "{name:")
	cluster.createTenant("ns")
	cluster.offer(cluster.publishPackage(
		plain("a", "1.0.0"),
		testBundle{pkg: "a", version: "1.1.0", edit: relabel},
		testBundle{pkg: "a", version: "1.2.0", edit: relabel},
	))
	cluster.subscribe("ns/a", "startingCSV: a.v1.0.0")
	for _, csv := range []string{csvID("ns/a.v1.1.0"), csvID("ns/a.v1.2.0")} {
		cluster.awaitMatch(
			csv,
			"{.status.message}",
			"*a.v1.0.0, which runs on until you delete its ClusterServiceVersion*",
		)
		if message := cluster.Field(csv, "{.status.message}"); strings.Contains(message, "delete the object") {
			t.Errorf("there is other advice too: %s", message)
		}
	}
	cluster.Delete(csvID("ns/a.v1.0.0"))
	cluster.awaitSucceeded("ns/a.v1.2.0")
	cluster.Expect(deployID("ns/a"), "{.spec.selector.matchLabels.name}", "a")
	cluster.awaitOC("*install strategy completed*", "get", "events", "-n", "ns",
		"--field-selector", "involvedObject.name=a.v1.1.0")
}

func TestARivalForACRDsConversionIsBackedOffFromAndReported(t *testing.T) {
	const crd = "widgets.a.example.com"
	const conversion = `webhookdefinitions:
  - {type: ConversionWebhook, generateName: a.example.com, deploymentName: a, sideEffects: None,
     admissionReviewVersions: [v1], webhookPath: /convert, conversionCRDs: [` + crd + `]}`
	cluster := newCluster(t)
	cluster.createTenantWith("ns", "")
	cluster.offer(
		cluster.publishPackage(
			testBundle{pkg: "a", version: "1.0.0", spec: conversion, modes: []string{"AllNamespaces"}},
		),
	)
	cluster.subscribe("ns/a")
	cluster.awaitSucceeded("ns/a.v1.0.0")
	for range backoff.ImmediateRepairs {
		cluster.As("rival").
			Patch(crdID(crd), "spec: {conversion: {webhook: {clientConfig: {service: {path: /rival}}}}}")
		cluster.Await(crdID(crd), "{.spec.conversion.webhook.clientConfig.service.path}", "/convert")
	}
	cluster.awaitEvent("DriftContested", "customresourcedefinitions/"+crd)
}

func TestClusterWideRightsEndWithACSVWhoseFinalizerIsRemoved(t *testing.T) {
	cluster := newCluster(t)
	cluster.install(plain("a", "1.0.0"))
	listBindings := []string{
		"get",
		"clusterrolebindings",
		"-l",
		"olm.owner=a.v1.0.0",
		"-o",
		"jsonpath=[{.items[*].kind}]",
	}
	cluster.awaitOC("[ClusterRoleBinding]", listBindings...)
	// While the operator is stopped, it can neither put the finalizer back nor act on it.
	cluster.process.Signal(syscall.SIGSTOP)
	cluster.Delete(subID("ns/a"))
	cluster.admin.Patch(csvID("ns/a.v1.0.0"), "metadata: {finalizers: null}")
	cluster.Delete(csvID("ns/a.v1.0.0"))
	cluster.process.Signal(syscall.SIGCONT)
	cluster.awaitOC("[]", listBindings...)
}

func TestAnUpgradeGoesOnWhileARivalKeepsChangingALabel(t *testing.T) {
	cluster := newCluster(t)
	second := plain("a", "1.1.0")
	cluster.install(plain("a", "1.0.0"), second)
	cluster.standIns.SetBehavior(kinds.Deployments, "a", standin.Hang)
	cluster.approve("ns/a", second.name())
	const owner = `{.metadata.labels.olm\.owner}`
	cluster.Await(deployID("ns/a"), owner, second.name())
	cluster.Await(csvID("ns/"+second.name()), phase, "Installing")

	relabel := func() { cluster.As("rival").Patch(deployID("ns/a"), "metadata: {labels: {olm.owner.kind: Rival}}") }
	for range backoff.ImmediateRepairs {
		relabel()
		cluster.Await(deployID("ns/a"), `{.metadata.labels.olm\.owner\.kind}`, "ClusterServiceVersion")
	}
	cluster.awaitEvent("DriftContested", "deployments/a")

	relabel()
	cluster.standIns.SetBehavior(kinds.Deployments, "a", standin.Succeed)
	cluster.awaitSucceeded("ns/" + second.name())
	cluster.awaitGone(csvID("ns/a.v1.0.0"))
}
