package builder

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestTheArchitecturesOfABuildCanBeReadFromItsPod(t *testing.T) {
	for _, want := range [][]string{nil, {"arm64"}, {"amd64", "arm64"}} {
		text := anyLinuxNode
		if want != nil {
			text = placement(want)
		}
		var pod corev1.PodSpec
		if err := yaml.Unmarshal([]byte(text), &pod); err != nil {
			t.Fatal(err)
		}
		if got := ArchitecturesOf(pod); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
