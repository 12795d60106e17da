package lint_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"cvo.dev/cluster-version-operator/internal/rollout/lint"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

type files = payloadtest.Files

var (
	doc       = payloadtest.Doc
	configMap = payloadtest.ConfigMap
	component = payloadtest.Component
)

var (
	plain     = configMap("a", "1")
	namespace = doc("v1 Namespace space", "")
	crd       = payloadtest.CRD("example.com", "{type: object, properties: {size: {type: integer}}}")
)

const widget = "example.com/v1 Widget default/w"

func oneFile(text string) files { return files{"0000_50_app_all.yaml": text} }

type lintCase struct {
	// old, if not nil, is release 1.0.0. next is release 2.0.0, which is checked.
	old, next files
	// want is "<severity> <rule>:<line>" for each finding.
	want string
}

func runCases(t *testing.T, tests map[string]lintCase) {
	t.Helper()
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			opts := lint.Options{Profile: payload.DefaultProfile}
			if test.old != nil {
				opts.Old = payloadtest.Load(t, "1.0.0", test.old)
			}
			findings := lint.Run(payloadtest.FS("2.0.0", test.next), opts)
			var got []string
			for _, finding := range findings {
				got = append(got, fmt.Sprintf("%s %s:%d", finding.Severity, finding.Rule, finding.Line))
				if finding.File == "" || finding.Message == "" || finding.Fix == "" {
					t.Errorf("incomplete finding: %+v", finding)
				}
			}
			if strings.Join(got, ", ") != test.want {
				t.Errorf("got %q, want %q\n%+v", got, test.want, findings)
			}
		})
	}
}

func TestEachFaultOfAReleaseIsFoundOnItsLine(t *testing.T) {
	const featureSet = "release.openshift.io/feature-set=Default"
	runCases(t, map[string]lintCase{
		"a sound release": {
			next: oneFile(component("app", "2.0.0")),
		},
		"broken YAML": {
			next: files{"0000_50_app_a.yaml": plain, "0000_50_app_b.yaml": "a: b\nc: [\n"},
			want: "error invalid-file:2",
		},
		"no manifests": {
			next: files{},
			want: "error empty-release:1",
		},
		"no profile": {
			next: oneFile(plain + strings.Replace(configMap("b", "1"), "include.release", "example", 1)),
			want: "warning no-profile:7",
		},
		"unknown feature set": {
			next: oneFile(plain + configMap("b", "1", "release.openshift.io/feature-set=Beta")),
			want: "warning unknown-feature-set:9",
		},
		"unknown capability": {
			next: oneFile(plain + configMap("b", "1", "capability.openshift.io/name=Teleport")),
			want: "warning unknown-capability:9",
		},
		"a bad delete annotation": {
			next: oneFile(configMap("a", "1", "release.openshift.io/delete=yes")),
			want: "error invalid-annotation:4",
		},
		"repeated identity": {
			next: files{"0000_50_app_a.yaml": plain, "0000_50_app_b.yaml": plain},
			want: "warning repeated-identity:2",
		},
		"repeated key": {
			next: oneFile(plain + "data: {}\n"),
			want: "warning repeated-key:6",
		},
		"no run level": {
			next: files{"app.yaml": plain},
			want: "warning file-name:2",
		},
		"early Job": {
			next: files{"0000_10_app_job.yaml": payloadtest.Job("j", "1")},
			want: "warning early-job:2",
		},
		"late Job": {
			next: oneFile(payloadtest.Job("j", "1")),
		},
		"no gate": {
			next: oneFile(payloadtest.Deployment("app", "1")),
			want: "warning no-gate:2",
		},
		"operator with no version": {
			next: oneFile(payloadtest.Deployment("app", "1") + doc("config.openshift.io/v1 ClusterOperator app", "")),
			want: "error operator-versions:12",
		},
		"operator first": {
			next: oneFile(payloadtest.Operator("app", "2.0.0") + payloadtest.Deployment("app", "1")),
			want: "error operator-order:2",
		},
		"unknown kind": {
			next: oneFile(doc("apps/v1 Deploymnet default/a", "")),
			want: "warning unknown-kind:3",
		},
		"no namespace": {
			next: oneFile(doc("v1 ConfigMap a", "")),
			want: "error no-namespace:4",
		},
		"an object of 5 MB": {
			next: oneFile(configMap("a", strings.Repeat("x", 5_000_000))),
			want: "error too-large:2",
		},
		"data just past 1 MiB": {
			next: oneFile(configMap("a", strings.Repeat("x", 1<<20+1))),
			want: "error too-large:2",
		},
		"data of 1 MiB": {
			next: oneFile(configMap("a", strings.Repeat("x", 1<<20))),
		},
		"an annotation's name": {
			next: oneFile(configMap("a", "1", "not a name=x")),
			want: "error invalid-metadata:4",
		},
		"a namespace's name": {
			next: oneFile(doc("v1 ConfigMap Shop/a", "")),
			want: "warning undefined-namespace:4, error invalid-metadata:4",
		},
		"a field's type": {
			next: oneFile(doc("v1 ConfigMap default/a", "data: [1]")),
			want: "error invalid-field:5",
		},
		"unknown field": {
			next: oneFile(doc("v1 ConfigMap default/a", "dtaa: {}")),
			want: "warning unknown-field:5",
		},
		"unknown custom field": {
			next: oneFile(crd + doc(widget, "spec:\n  colour: red")),
			want: "warning unknown-field:16",
		},
		"unknown custom kind": {
			next: oneFile(crd + doc("example.com/v1 Wigdet default/w", "")),
			want: "warning unknown-kind:13",
		},
		"unserved version": {
			next: oneFile(crd + doc("example.com/v2 Widget default/w", "")),
			want: "error unserved-version:12",
		},
		"a file that is not loaded": {
			next: files{"0000_50_app_a.yaml": plain, "0000_50_app_b.YAML": plain},
			want: "warning ignored-content:1",
		},
		"a verifier without keys": {
			next: oneFile(configMap("keys", "", "release.openshift.io/verification-config-map=")),
			want: "error signing-keys:2",
		},
		"both a feature set and a gate": {
			next: oneFile(plain + configMap("b", "1", featureSet, "release.openshift.io/feature-gate=Example")),
			want: "warning feature-set-and-gate:9",
		},
		"a proxy for an unknown container": {
			next: oneFile(component("app", "2.0.0", "config.openshift.io/inject-proxy=typo")),
			want: "warning invalid-annotation:4",
		},
		"run levels of different widths": {
			next: files{"0000_10_app_a.yaml": plain, "0000_9_app_a.yaml": configMap("b", "1")},
			want: "warning run-level-width:2",
		},
		"a rollout that is waited for needs no gate": {
			next: oneFile(payloadtest.Deployment("app", "1", "cvo.dev/wait-for-rollout=true")),
		},
		"operator before its namesake in another component": {
			next: files{
				"0000_10_a_a.yaml": payloadtest.Operator("app", "2.0.0"),
				"0000_20_b_a.yaml": payloadtest.Deployment("app-operator", "1", "cvo.dev/wait-for-rollout=true"),
			},
			want: "error operator-order:2",
		},
		"a custom resource with no namespace": {
			next: oneFile(crd + doc("example.com/v1 Widget w", "")),
			want: "error no-namespace:14",
		},
	})
}

func TestEachFaultOfAnUpdateIsFoundOnItsLine(t *testing.T) {
	runCases(t, map[string]lintCase{
		"before its new Namespace": {
			old:  oneFile(plain),
			next: files{"0000_10_app_a.yaml": plain + doc("v1 ConfigMap space/b", ""), "0000_20_app_b.yaml": namespace},
			want: "error forward-reference:7",
		},
		"before its old Namespace": {
			old:  oneFile(namespace),
			next: files{"0000_10_app_a.yaml": doc("v1 ConfigMap space/b", ""), "0000_20_app_b.yaml": namespace},
		},
		"before its new CRD": {
			old:  oneFile(plain),
			next: files{"0000_10_app_a.yaml": plain + doc(widget, ""), "0000_20_app_b.yaml": crd},
			want: "error forward-reference:7",
		},
		"vanished": {
			old:  oneFile(plain + configMap("b", "1")),
			next: oneFile(plain),
			want: "warning vanished:7",
		},
		"the keys that a build adds": {
			old:  oneFile(plain + doc("v1 ConfigMap openshift-cluster-version/release-verification", "")),
			next: oneFile(plain),
		},
		"retired": {
			old:  oneFile(plain + configMap("b", "1")),
			next: oneFile(plain + configMap("b", "1", "release.openshift.io/delete=true")),
		},
		"stale gate": {
			old:  oneFile(component("app", "1.0.0")),
			next: oneFile(component("app", "1.0.0")),
			want: "warning stale-gate:16",
		},
		"changed selector": {
			old:  oneFile(component("app", "1.0.0")),
			next: oneFile(strings.ReplaceAll(component("app", "2.0.0"), "{app:", "{name:")),
			want: "error immutable-change:6",
		},
		"dropped stored version": {
			old:  oneFile(crd),
			next: oneFile(strings.Replace(crd, "name: v1,", "name: v2,", 1)),
			want: "error dropped-version:9",
		},
		"beside its new Namespace": {
			old:  oneFile(plain),
			next: files{"0000_10_a_a.yaml": plain + doc("v1 ConfigMap space/b", ""), "0000_10_b_a.yaml": namespace},
			want: "warning forward-reference:7",
		},
		"changed immutable data": {
			old:  oneFile(plain + "immutable: true"),
			next: oneFile(configMap("a", "2") + "immutable: true"),
			want: "error immutable-change:5",
		},
		"changed immutable data, with leave to recreate": {
			old:  oneFile(plain + "immutable: true"),
			next: oneFile(configMap("a", "2", "cvo.dev/recreate=true") + "immutable: true"),
		},
		"a default that is spelled out": {
			old:  oneFile(doc("v1 Secret default/a", "")),
			next: oneFile(doc("v1 Secret default/a", "type: Opaque")),
		},
		"a Service that stops naming its address": {
			old:  oneFile(doc("v1 Service default/a", "spec: {clusterIP: None}")),
			next: oneFile(doc("v1 Service default/a", "spec: {}")),
		},
		"changed scope": {
			old:  oneFile(crd),
			next: oneFile(strings.Replace(crd, "Namespaced", "Cluster", 1)),
			want: "error immutable-change:7",
		},
		"dropped version that stores nothing": {
			old:  oneFile(crd + "  - {name: v2, served: true}"),
			next: oneFile(crd),
			want: "warning dropped-version:9",
		},
		"a version that stops being served": {
			old:  oneFile(crd + "  - {name: v2, served: true}"),
			next: oneFile(crd + "  - {name: v2, served: false}"),
			want: "warning dropped-version:9",
		},
	})
}

func TestRealPayloadsHaveNoErrors(t *testing.T) {
	oldFiles := os.DirFS(payloadtest.Real(t, "4.19.0"))
	nextFiles := os.DirFS(payloadtest.Real(t, "4.20.0"))
	old, err := payload.Load(oldFiles, payload.LoadOptions{Image: "release.invalid/old"})
	if err != nil {
		t.Fatal(err)
	}
	ofUpdate := lint.Run(nextFiles, lint.Options{Profile: payload.DefaultProfile, Old: old})
	ofInstall := lint.Run(oldFiles, lint.Options{Profile: payload.DefaultProfile})
	var vanished []string
	for _, finding := range slices.Concat(ofUpdate, ofInstall) {
		if finding.Severity == lint.Error {
			t.Errorf("%+v", finding)
		}
		if finding.Rule == "vanished" {
			vanished = append(vanished, strings.Fields(finding.Message)[0])
		}
	}
	if want := []string{"credentialsrequest", "oauthclient", "prometheusrule"}; !slices.Equal(vanished, want) {
		t.Errorf("vanished: %v, want %v", vanished, want)
	}
}

func TestAnUpdateThatLocksTheOperatorOutIsAnError(t *testing.T) {
	withRole := func(role string) files {
		const subjects = "subjects: [{kind: ServiceAccount, namespace: default, name: cvo}]"
		const podSpec = "spec: {template: {spec: {serviceAccountName: cvo}}}"
		return oneFile(
			doc("rbac.authorization.k8s.io/v1 ClusterRoleBinding cvo", "roleRef: {name: "+role+"}\n"+subjects) +
				doc("apps/v1 Deployment default/cluster-version-operator", podSpec),
		)
	}
	runCases(t, map[string]lintCase{
		"the same role": {old: withRole("cluster-admin"), next: withRole("cluster-admin")},
		"another role":  {old: withRole("cluster-admin"), next: withRole("narrow"), want: "error lockout:2"},
	})
}

func TestWhatAReleaseThatRequiresHealthIsCheckedFor(t *testing.T) {
	withHealth := func(text string) files { return payloadtest.Requiring("health", "2.0.0", oneFile(text)) }
	const brokenRule = "cvo.dev/ready-when=status.("
	runCases(t, map[string]lintCase{
		"a workload needs no other gate": {next: withHealth(payloadtest.Deployment("a", "1"))},
		"a broken rule": {
			next: withHealth(configMap("a", "1", brokenRule)),
			want: "error invalid-annotation:4",
		},
		"a rule that is ignored": {
			next: oneFile(configMap("a", "1", brokenRule)),
			want: "warning invalid-annotation:4",
		},
	})
}

func TestANamespaceThatNothingCreatesIsReportedOnce(t *testing.T) {
	in := func(namespace, name string) string { return doc("v1 ConfigMap "+namespace+"/"+name, "") }
	const undefined = "warning undefined-namespace:4"
	runCases(t, map[string]lintCase{
		"undefined":              {next: oneFile(in("space", "a") + in("space", "b")), want: undefined},
		"defined":                {next: oneFile(namespace + in("space", "a"))},
		"one of Kubernetes":      {next: oneFile(in("kube-system", "a"))},
		"one of OpenShift's own": {next: oneFile(in("openshift-config", "a"))},
		"that one in a built release": {
			next: payloadtest.Requiring("health", "2.0.0", oneFile(in("openshift-config", "a"))),
			want: undefined,
		},
	})
}
