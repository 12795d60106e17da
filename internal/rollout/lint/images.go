package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/release/imageref"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// checkImageTags finds the images that can change although the release does not. Each is reported once.
func (l *linter) checkImageTags() {
	const fix = "Build with --pin, or name a digest. A signature does not cover an image that is named by tag."
	reported := sets.New[string]()
	isNewTag := func(image string) bool {
		reference, err := imageref.Parse(image)
		// A host under .invalid stands in for one that is not known yet.
		if err != nil || reference.Digest != "" || strings.HasSuffix(reference.Host(), ".invalid") ||
			reported.Has(image) {
			return false
		}
		reported.Insert(image)
		return true
	}
	for _, m := range l.selection.Managed {
		if m.Tombstone() || m.ID.GroupKind() == kinds.CustomResourceDefinition {
			continue
		}
		object, err := m.Object()
		if err != nil {
			continue
		}
		for _, image := range imageref.InPods(object.Object) {
			if isNewTag(image) {
				message := fmt.Sprintf("names the image %s by tag", image)
				l.report(at(m), Finding{Rule: "image-tag", Severity: Warning, Message: message, Fix: fix})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.release.Images)) {
		if image := l.release.Images[name]; isNewTag(image) {
			l.findings = append(l.findings, Finding{
				Rule:     "image-tag",
				Severity: Warning,
				File:     l.fileOfImage(image),
				Message:  fmt.Sprintf("the release lists the image %s by tag", image),
				Fix:      fix,
			})
		}
	}
}

func (l *linter) fileOfImage(image string) string {
	if l.FileOfImage != nil {
		return l.FileOfImage(image)
	}
	return payload.ImageReferencesFile
}
