package change

import (
	"fmt"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
)

func objectOf(t *testing.T, text string) *kube.Object {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return &kube.Object{JSON: data}
}

func TestChangedFields(t *testing.T) {
	for name, test := range map[string]struct {
		before, after string
		options       compareOptions
		want          []string
	}{
		"status and bookkeeping do not count": {
			before: `{metadata: {resourceVersion: "1", generation: 1}, status: {ready: false}}`,
			after:  `{metadata: {resourceVersion: "2", generation: 2}, status: {ready: true}}`,
		},
		"nor does the generation of a DaemonSet's template": {
			before: `{metadata: {annotations: {deprecated.daemonset.template.generation: "1"}}}`,
			after:  `{metadata: {annotations: {deprecated.daemonset.template.generation: "2"}}}`,
		},
		"a value, an addition and a removal": {
			before: `{spec: {a: 1, b: 2}}`,
			after:  `{spec: {a: 3, c: 4}}`,
			want:   []string{"spec.a: 1 to 3", "spec.b: 2 to <nil>", "spec.c: <nil> to 4"},
		},
		"the first label is listed by its key": {
			before: `{metadata: {}}`,
			after:  `{metadata: {labels: {example.com/tier: web}}}`,
			want:   []string{`metadata.labels["example.com/tier"]: <nil> to web`},
		},
		"named items are paired by name": {
			before: `{env: [{name: A, value: a}, {name: B, value: b}]}`,
			after:  `{env: [{name: B, value: c}, {name: A, value: a}]}`,
			want:   []string{"env[name=B].value: b to c"},
		},
		"a new order of named items is a change": {
			before: `{env: [{name: A}, {name: B}]}`,
			after:  `{env: [{name: B}, {name: A}]}`,
			want:   []string{"env[*].name: [A B] to [B A]"},
		},
		"an inserted item does not shift the rest": {
			before: `{args: [a, c, d]}`,
			after:  `{args: [a, b, c, d]}`,
			want:   []string{"args[1]: <nil> to b"},
		},
		"a bare manifest removes nothing": {
			before:  `{spec: {image: a, defaulted: true}}`,
			after:   `{spec: {image: b}}`,
			options: compareOptions{afterIsManifest: true},
			want:    []string{"spec.image: a to b"},
		},
		"a Secret shows its keys and no value": {
			before:  `{metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}}`,
			after:   `{metadata: {}, data: {password: aHVudGVyMg==}}`,
			options: compareOptions{kind: kinds.Secret},
			want: []string{
				"data.password: <nil> to ***",
				`metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]: *** to <nil>`,
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			fields, err := compare(objectOf(t, test.before), objectOf(t, test.after), test.options)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, field := range fields {
				got = append(got, fmt.Sprintf("%s: %v to %v", field.Path, field.Old, field.New))
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
