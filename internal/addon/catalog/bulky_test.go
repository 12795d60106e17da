package catalog

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/pkg/decode"
)

const (
	displayText = "- type: olm.csv.metadata\n  value:\n"
	ownPackage  = "- type: olm.package\n  value:\n    packageName: a\n    version: 1.0.0\n"
)

func TestOnlyBulkyValuesAreLeftOutAndEachLineKeepsItsNumber(t *testing.T) {
	const manifest = "- type: olm.bundle.object\n  value:\n"
	tests := map[string]struct{ properties, want string }{
		"a property that is needed stays": {
			properties: ownPackage,
			want:       ownPackage,
		},
		"a value ends at the next property": {
			properties: displayText + "    description: |\n      a\n\n      b\n" + ownPackage,
			want:       displayText + "\n\n\n\n" + ownPackage,
		},
		"a value ends at the next key of the object": {
			properties: displayText + "    a: b\nschema: olm.bundle\n",
			want:       displayText + "\nschema: olm.bundle\n",
		},
		"one value follows another, and ends with the text": {
			properties: manifest + "    data: a\n" + manifest + "    data: b\n",
			want:       manifest + "\n" + manifest + "\n",
		},
		"an empty value takes nothing with it": {
			properties: displayText + ownPackage,
			want:       displayText + ownPackage,
		},
		"another layout stays": {
			properties: "  - type: olm.csv.metadata\n    value:\n      a: b\n",
			want:       "  - type: olm.csv.metadata\n    value:\n      a: b\n",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			got := withoutBulkyValues([]byte("properties:\n" + test.properties))
			if diff := cmp.Diff("properties:\n"+test.want, string(got)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestABundleMeansTheSameWhateverItsBulkyValuesHold(t *testing.T) {
	tests := map[string]string{
		"a fault of syntax, which is never parsed": displayText + "    description: [\n" + ownPackage,
		"an anchor": displayText + "    displayName: &name a\n" +
			strings.Replace(ownPackage, "packageName: a", "packageName: *name", 1),
		"an anchor that takes the place of another": "- {type: olm.bundle.object, value: &name b}\n" +
			displayText + "    displayName: &name a\n" +
			strings.Replace(ownPackage, "packageName: a", "packageName: *name", 1),
		"quoted text that is not indented": displayText + "    description: \"one\ntwo\"\n" + ownPackage,
		"a comment":                        displayText + "    a:\n      b: c\n# d\n      e: f\n    g: h\n" + ownPackage,
		"a rare line break":                displayText + "    a: b\u2028" + ownPackage,
		"another type after it":            displayText + "    packageName: a\n    version: 1.0.0\n  type: olm.package\n",
	}
	for name, properties := range tests {
		t.Run(name, func(t *testing.T) {
			bundle := "---\nschema: olm.bundle\npackage: a\nname: a1\nimage: i\nproperties:\n" + properties
			loaded, err := load(pkg + channel("{name: a1}") + bundle)
			if err != nil {
				t.Fatal(err)
			}
			if got := loaded.Packages["a"].Bundles["a1"]; len(got.Properties) != 1 || got.Package != "a" {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestRealBundlesMeanTheSameWithoutMostOfTheirText(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(payloadtest.Shared(t, "addons"), "catalogs", "*", "catalog.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	read := func(text []byte) (d document) {
		node, err := decode.Document{Text: text}.Node()
		if err == nil {
			err = node.Decode(&d)
		}
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	var wholeBytes, shortBytes int
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for object, err := range splitYAML(bytes.NewReader(text)) {
			if err != nil {
				t.Fatal(err)
			}
			short := withoutBulkyValues(object.Text)
			if diff := cmp.Diff(read(object.Text), read(short), cmp.AllowUnexported(document{})); diff != "" {
				t.Errorf("%s, line %d: %s", file, object.Line, diff)
			}
			wholeBytes += len(object.Text)
			shortBytes += len(short)
		}
	}
	if shortBytes >= wholeBytes/2 {
		t.Errorf("%d of %d bytes are left", shortBytes, wholeBytes)
	}
}
