package apply

import (
	"cmp"
	"strings"
	"testing"

	"cvo.dev/cluster-version-operator/internal/kube"
)

func digestFrom(t *testing.T, desired *Desired) Digest {
	t.Helper()
	digest, err := desired.Digest()
	if err != nil {
		t.Fatal(err)
	}
	return digest
}

func TestASealFitsOnlyTheManifestAndTheObjectThatItWasMadeFor(t *testing.T) {
	const ours = `{manager: ` + FieldManager + `, operation: Apply, fieldsV1: {"f:spec": {"f:a": {}, "f:b": {}}}}`
	stored := strings.Replace(storedDeployment, "uid:", "managedFields: ["+ours+"], uid:", 1)
	applied := desiredFrom(t, receiptManifest)
	receipt := receiptOf(t, applied, liveFrom(t, stored))
	sealed, err := receipt.Seal(digestFrom(t, applied))
	if err != nil {
		t.Fatal(err)
	}

	for name, test := range map[string]struct {
		// manifest replaces receiptManifest, if it is set.
		manifest string
		// from is replaced with to in the stored object.
		from, to string
		fits     bool
		// covered is true if the object need not even be read.
		covered bool
	}{
		"a new status":             {from: "status: {replicas: 1}", to: "status: {}", fits: true, covered: true},
		"another's fields":         {from: "[{manager", to: "[{manager: other, fieldsV1: {}}, {manager", fits: true, covered: true},
		"our fields, in any order": {from: `"f:a": {}, "f:b": {}`, to: `"f:b": {}, "f:a": {}`, fits: true, covered: true},
		"a changed spec":           {from: "ClusterFirst", to: "None", fits: true},
		"a field that we gained":   {from: `"f:a": {}`, to: `"f:a": {}, "f:c": {}`},
		"a field that we lost":     {from: `"f:a": {}, `},
		"our label":                {from: "ours: a", to: "ours: b"},
		"a new object":             {from: "uid: first", to: "uid: second"},
		"another manifest":         {manifest: strings.Replace(receiptManifest, "main", "other", 1)},
	} {
		t.Run(name, func(t *testing.T) {
			desired := desiredFrom(t, cmp.Or(test.manifest, receiptManifest))
			live := &kube.Object{ObjectMeta: liveFrom(t, afterWrite(stored, test.from, test.to)).ObjectMeta}
			unsealed, fits, err := desired.Unseal(sealed, digestFrom(t, desired), live)
			if err != nil || fits != test.fits {
				t.Fatalf("fits is %t, and the error %v", fits, err)
			}
			if fits && !unsealed.Matches(receipt) {
				t.Errorf("got the receipt %+v, want %+v", unsealed, receipt)
			}
			if covered := unsealed.Covers(live); covered != test.covered {
				t.Errorf("Covers is %t, want %t", covered, test.covered)
			}
		})
	}

	sealed.Content = sealed.Content[:3]
	if _, fits, err := applied.Unseal(sealed, digestFrom(t, applied), liveFrom(t, stored)); fits || err != nil {
		t.Errorf("for a garbled receipt, fits is %t, and the error %v", fits, err)
	}
}
