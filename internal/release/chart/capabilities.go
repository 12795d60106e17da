package chart

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
)

// DefaultKubeVersion is the version of Kubernetes that a chart is rendered for, unless another is given. It is fixed,
// so that a source does not change with the machine that builds it.
const DefaultKubeVersion = "1.34.0"

var stableVersion = regexp.MustCompile(`^v[0-9]+$`)

// stableAPIs lists what every cluster serves, as group/version and group/version/Kind. It stands in for what "helm
// install" learns from a cluster. The list of "helm template" has no kinds, and has versions that are long gone.
var stableAPIs = sync.OnceValue(func() []string {
	names := []string{
		"apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1/CustomResourceDefinition",
		"apiregistration.k8s.io/v1", "apiregistration.k8s.io/v1/APIService",
	}
	for gvk := range kinds.Scheme().AllKnownTypes() {
		object, _ := kinds.Scheme().New(gvk)
		if _, hasName := object.(metav1.Object); hasName && stableVersion.MatchString(gvk.Version) {
			names = append(names, gvk.GroupVersion().String(), gvk.GroupVersion().String()+"/"+gvk.Kind)
		}
	}
	return names
})

// ParseKubeVersion reads a version of Kubernetes. The empty text is [DefaultKubeVersion].
func ParseKubeVersion(text string) (*common.KubeVersion, error) {
	version, err := common.ParseKubeVersion(cmp.Or(text, DefaultKubeVersion))
	if err != nil {
		return nil, fmt.Errorf("%q is not a version of Kubernetes, such as %s", text, DefaultKubeVersion)
	}
	return version, nil
}

func capabilitiesOf(opts Options) (*common.Capabilities, error) {
	version, err := ParseKubeVersion(opts.KubeVersion)
	if err != nil {
		return nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *version
	all := slices.Concat(stableAPIs(), opts.APIVersions)
	slices.Sort(all)
	capabilities.APIVersions = slices.Compact(all)
	return capabilities, nil
}
