//go:build linux

package limits_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"cvo.dev/cluster-version-operator/internal/rollout/inject"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

const (
	header = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	// numberedHeader is a format that takes a number.
	numberedHeader = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a%d}\n"
	jsonHeader     = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},`
)

// input is a set of files that is made only when its test runs, and a glob for the outcome of reading it.
type input struct {
	name  string
	files func() files
	want  string
}

func oneFile(content func() string) func() files {
	return func() files { return files{"a.yaml": content()} }
}

// manifests are read both as a payload's and as a bundle's.
var manifests = []input{
	{
		name:  "a long string with many aliases",
		files: oneFile(func() string { return header + aliases(100_000, 2500) }),
		want:  "refused: *a.yaml*aliases expand*",
	},
	{
		name: "aliases behind a long comment",
		files: oneFile(
			func() string { return header + "#" + strings.Repeat("x", 15*mib) + "\n" + aliases(100_000, 1400) },
		),
		want: "refused: *a.yaml*aliases expand*",
	},
	{
		name: "aliases in a document in UTF-16",
		files: oneFile(func() string {
			document := strings.TrimSpace(aliases(100_000, 2500))
			return header + "---\n\xfe\xff\x00" + strings.Join(strings.Split(document, ""), "\x00") + "\x00\n"
		}),
		want: "refused: *a.yaml*aliases expand*",
	},
	{
		name:  "aliases in many documents",
		files: oneFile(func() string { return numbered(numberedHeader+aliases(1000, 240), 5000) }),
		want:  "refused: *a.yaml*once it is decoded*",
	},
	{
		name:  "aliases in many files",
		files: func() files { return numberedFiles("a%04d.yaml", numberedHeader+aliases(1000, 240), 1999) },
		want:  "refused: *a0*.yaml*once it is decoded*",
	},
	{
		name:  "as many YAML entries as are parsed",
		files: oneFile(func() string { return header + "a: &a {" + numbered("k%d,", 599_000) + "}" }),
		want:  "refused: *a.yaml*limit of 200000 values",
	},
	{
		name:  "more YAML entries than that",
		files: oneFile(func() string { return header + "a: [" + list("1", 600_000) + "]" }),
		want:  "refused: *a.yaml*limit of 600000 punctuation marks*",
	},
	{
		name:  "a document that is full of YAML entries",
		files: oneFile(func() string { return header + "a:\n" + strings.Repeat("-\n", 7*mib) }),
		want:  "refused: *a.yaml*limit of 600000 punctuation marks*",
	},
	{
		name: "several files with as many YAML entries as are parsed",
		files: func() files {
			return numberedFiles("a%d.yaml", numberedHeader+"a: {"+list("k", 599_000)+"}\nb: *b", 4)
		},
		want: "refused: *a0.yaml*has no anchor*",
	},
	{
		name:  "a document that is full of JSON values",
		files: oneFile(func() string { return jsonHeader + `"a":[` + list(`{"":0}`, 2*mib) + "]}" }),
		want:  "refused: *a.yaml*limit of * values",
	},
	{
		name:  "a document that is too long",
		files: oneFile(func() string { return header + "a: " + strings.Repeat("<", 16*mib) }),
		want:  "refused: *a.yaml*document is larger than the limit of 16 MiB",
	},
	{
		name:  "a document that grows sixfold as JSON",
		files: oneFile(func() string { return header + "a: " + strings.Repeat("<", 16*mib-kib) }),
		want:  "refused: *a.yaml*limit of 600000 punctuation marks*",
	},
	{
		name:  "deep nesting",
		files: oneFile(func() string { return header + "a: " + strings.Repeat("[", 256) + strings.Repeat("]", 256) }),
		want:  "refused: *a.yaml*limit of 256 levels",
	},
	{
		name:  "a file that is full of small objects",
		files: oneFile(func() string { return numbered(numberedHeader, 1_000_000) }),
		want:  "refused: *a.yaml*once it is decoded*",
	},
}

var smallDocuments = oneFile(func() string { return strings.Repeat("--- a\n", 10*mib) })

var payloads = []input{
	{name: "a file that is full of small documents", files: smallDocuments, want: "refused: *a.yaml*not an object*"},
	{
		name: "Lists in Lists",
		files: oneFile(func() string {
			const depth = 100
			return strings.Repeat(
				`{"kind":"List","items":[`,
				depth,
			) + jsonHeader + `"a":"` + strings.Repeat(
				"x",
				15*mib,
			) +
				`"}` + strings.Repeat(
				"]}",
				depth,
			)
		}),
		want: "refused: *a.yaml*limit of 3 levels",
	},
	{
		name: "many small annotations",
		files: func() files {
			annotations := numbered(`"%d":"",`, 100_000) + `"a":""`
			object := `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a%d","annotations":{` + annotations + "}}}"
			return numberedFiles("a%02d.json", object, 60)
		},
		want: "refused: *a12.json*limit of 256 MiB once it is decoded",
	},
	{
		name:  "more text than can be kept",
		files: func() files { return numberedFiles("a%03d.yaml", numberedHeader+"a: "+strings.Repeat("x", mib), 260) },
		want:  "refused: *a255.yaml*limit of 256 MiB once it is decoded",
	},
	{
		name:  "a template with many actions",
		files: func() files { return files{"manifests/a.yaml": strings.Repeat("{{1}}", 10*mib)} },
		want:  "refused: manifests/a.yaml: the template is larger than the limit of 2 MiB",
	},
	{
		name: "a template that repeats itself",
		files: func() files {
			return files{"manifests/a.yaml": "{{range 1000000}}" + strings.Repeat("x", kib) + "{{end}}"}
		},
		want: "refused: manifests/a.yaml: the file is larger than the limit of 64 MiB",
	},
	{
		name: "aliases in a configuration that gets TLS settings",
		files: oneFile(func() string {
			config := "apiVersion: config.openshift.io/v1\nkind: GenericControllerConfig\n" + aliases(100_000, 9000)
			return payloadtest.ConfigMap("a", config, inject.TLSAnnotation+"=true")
		}),
		want: wasRead,
	},
	{
		name: "aliases in each of many configurations that get TLS settings",
		files: oneFile(func() string {
			config := "apiVersion: config.openshift.io/v1\nkind: GenericControllerConfig\n" + aliases(1000, 240)
			data := "data:\n" + numbered("  key%d: "+strconv.Quote(config)+"\n", 2000)
			return payloadtest.Doc("v1 ConfigMap default/a", data, inject.TLSAnnotation+"=true")
		}),
		want: "refused: *past the 1 MiB that a ConfigMap can hold",
	},
	{
		name: "metadata that is full of values",
		files: func() files {
			return files{payload.ImageReferencesFile: `{"spec":{"tags":[` + list("{}", 5*mib) + "]}}"}
		},
		want: "refused: *image-references: it is past the limit of 200000 values",
	},
	{
		name: "the largest ConfigMap, full of commas",
		files: oneFile(func() string {
			return payloadtest.Doc("v1 ConfigMap default/a", "data:\n  a.csv: |\n    "+list("1", mib/2-8))
		}),
		want: wasRead,
	},
}

func writePayload(t *testing.T, content files) string {
	t.Helper()
	dir := t.TempDir()
	testbed.Must(t, os.CopyFS(dir, payloadtest.FS("1.0.0", payloadtest.Files(content))))
	return dir
}

func TestAPayloadIsReadInBoundedMemory(t *testing.T) {
	reader := buildReader(t)
	for _, input := range append(payloads, manifests...) {
		t.Run(input.name, func(t *testing.T) {
			reader.expect(t, "payload", writePayload(t, input.files()), input.want)
		})
	}
}

func TestAPayloadIsLintedInBoundedMemory(t *testing.T) {
	reader := buildReader(t)
	for _, input := range []input{
		manifests[0],
		{
			name: "as many empty containers as an object may have",
			files: oneFile(func() string {
				return payloadtest.Doc("v1 Pod default/a", "spec: {containers: ["+list("{}", 199_000)+"]}")
			}),
			want: wasRead,
		},
		{
			name: "many documents that are each full of values",
			files: oneFile(func() string {
				return numbered(payloadtest.Doc("example.com/v1 Widget a%d", "a: ["+list("1", 190_000)+"]"), 20)
			}),
			want: wasRead,
		},
		{
			name: "as many repeated keys as are parsed",
			files: oneFile(func() string {
				return numbered(payloadtest.Doc("example.com/v1 Widget a%d", "a: {"+list("k", 590_000)+"}"), 4)
			}),
			want: wasRead,
		},
	} {
		t.Run(input.name, func(t *testing.T) {
			reader.expect(t, "lint", writePayload(t, input.files()), input.want)
		})
	}
}

func TestABundleIsReadInBoundedMemory(t *testing.T) {
	const csv = `{"kind":"ClusterServiceVersion","metadata":{"name":"a"},` +
		`"spec":{"install":{"spec":{"deployments":[%s]}}}}`
	bundles := []input{
		{
			name: "many objects that are each full of values",
			files: func() files {
				return numberedFiles("a%02d.yaml", numberedHeader+"a: ["+list("{a}", 99_000)+"]", 60)
			},
			want: "refused: a03.yaml: once it is decoded, the bundle is past its limit*",
		},
		{
			// A bundle skips what is no object, and must not go on doing that for ever.
			name:  "a file that is full of small documents",
			files: smallDocuments,
			want:  "refused: a.yaml: once it is decoded, the bundle is past its limit*",
		},
		{
			name:  "as many empty Deployments as a ClusterServiceVersion may have",
			files: oneFile(func() string { return fmt.Sprintf(csv, list("{}", 49_000)) }),
			want:  wasRead,
		},
		{
			name:  "more of them",
			files: oneFile(func() string { return fmt.Sprintf(csv, list("{}", 199_000)) }),
			want:  "refused: a.yaml: it is past the limit of 50000 values",
		},
	}
	reader := buildReader(t)
	for _, input := range append(bundles, manifests...) {
		t.Run(input.name, func(t *testing.T) {
			reader.expect(t, "bundle", testbed.Folder(t, input.files()), input.want)
		})
	}
}
