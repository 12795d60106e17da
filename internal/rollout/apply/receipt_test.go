package apply

import (
	"encoding/json"
	"strings"
	"testing"

	"cvo.dev/cluster-version-operator/internal/kube"
)

const (
	receiptManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {labels: {ours: a}}
spec: {template: {spec: {containers: [{name: main}]}}}`

	// storedDeployment is what the API server might make of receiptManifest.
	storedDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {uid: first, resourceVersion: "10", generation: 1, labels: {ours: a}}
spec: {replicas: 1, revisionHistoryLimit: 10, template: {spec: {containers: [{name: main}], dnsPolicy: ClusterFirst}}}
status: {replicas: 1}`
)

func liveFrom(t *testing.T, text string) *kube.Object {
	t.Helper()
	data, err := json.Marshal(parseYAML(t, text))
	if err != nil {
		t.Fatal(err)
	}
	live, err := kube.ParseObject(data)
	if err != nil {
		t.Fatal(err)
	}
	return live
}

func receiptOf(t *testing.T, desired *Desired, live *kube.Object) Receipt {
	t.Helper()
	receipt, err := desired.Receipt(live)
	if err != nil {
		t.Fatal(err)
	}
	return receipt
}

func TestAReceiptTellsDriftFromHarmlessChanges(t *testing.T) {
	desired := desiredFrom(t, receiptManifest)
	receipt := receiptOf(t, desired, liveFrom(t, storedDeployment))
	for name, test := range map[string]struct {
		// from is replaced with to in the stored object.
		from, to string
		// covered is true if the metadata alone shows that there is no drift.
		covered bool
		drift   bool
	}{
		"a new status":        {from: "status: {replicas: 1}", to: "status: {replicas: 2}", covered: true},
		"another's label":     {from: "ours: a", to: "ours: a, theirs: b", covered: true},
		"our label":           {from: "ours: a", to: "ours: b", drift: true},
		"a shared field":      {from: "revisionHistoryLimit: 10", to: "revisionHistoryLimit: 3"},
		"an added toleration": {from: "dnsPolicy:", to: "tolerations: [{key: a}], dnsPolicy:"},
		"an enforced default": {from: "ClusterFirst", to: "None", drift: true},
		"an added container":  {from: "{name: main}", to: "{name: main}, {name: extra}", drift: true},
		"a new object":        {from: "uid: first", to: "uid: second", drift: true},
		"an older state":      {from: `resourceVersion: "10"`, to: `resourceVersion: "9"`},
		"a deletion":          {from: "uid:", to: `deletionTimestamp: "2020-01-01T00:00:00Z", uid:`},
	} {
		t.Run(name, func(t *testing.T) {
			live := liveFrom(t, afterWrite(storedDeployment, test.from, test.to))
			if got := receipt.Covers(live); got != test.covered {
				t.Errorf("Covers is %t, want %t", got, test.covered)
			}
			if got := !receiptOf(t, desired, live).Matches(receipt); got != test.drift {
				t.Errorf("drift is %t, want %t", got, test.drift)
			}
		})
	}
}

// afterWrite replaces some text in a stored object. It moves the resource version on, and also the generation if the
// spec has changed.
func afterWrite(stored, from, to string) string {
	specOf := func(text string) string { return text[strings.Index(text, "\nspec:"):strings.Index(text, "\nstatus:")] }
	changed := strings.Replace(stored, from, to, 1)
	if specOf(changed) != specOf(stored) {
		changed = strings.Replace(changed, "generation: 1", "generation: 2", 1)
	}
	return strings.Replace(changed, `resourceVersion: "10"`, `resourceVersion: "11"`, 1)
}

func TestWhereTheGenerationMayNeverMoveOnlyTheResourceVersionProvesThatNothingChanged(t *testing.T) {
	for _, manifest := range []string{
		"apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nvalue: 1\n",
		"apiVersion: v1\nkind: Service\nspec: {selector: {app: a}}\n",
		"apiVersion: apiregistration.k8s.io/v1\nkind: APIService\nspec: {group: example.com}\n",
	} {
		atVersion := func(version string) *kube.Object {
			return liveFrom(t, manifest+"metadata: {generation: 1, resourceVersion: '"+version+"'}")
		}
		receipt := receiptOf(t, desiredFrom(t, manifest), atVersion("10"))
		if !receipt.Covers(atVersion("10")) {
			t.Errorf("the receipt does not cover the state that it describes:\n%s", manifest)
		}
		if receipt.Covers(atVersion("11")) || receipt.Covers(nil) {
			t.Errorf("the receipt covers a later state, or an absent object:\n%s", manifest)
		}
	}
}
