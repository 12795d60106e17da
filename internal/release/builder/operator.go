package builder

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// bootstrapDir holds the manifests that an installer runs before the cluster exists. It has the same name in package
// install and in a payload.
const bootstrapDir = "bootstrap"

// anyLinuxNode is the line of the operator's Deployment that says where its pod may run. The file is a template, and so
// cannot be edited as an object.
const anyLinuxNode = "      nodeSelector: {kubernetes.io/os: linux}\n"

// writeOperatorManifests writes the operator's own manifests. They are the same in every release, except that they keep
// its pod to the architectures that the image has.
func writeOperatorManifests(out string, architectures []string) error {
	bootstrap, err := fs.Sub(install.Manifests, bootstrapDir)
	if err != nil {
		return err
	}
	dir := filepath.Join(out, payload.OperatorDir)
	err = errors.Join(os.CopyFS(dir, install.Manifests), os.CopyFS(filepath.Join(out, bootstrapDir), bootstrap))
	if err != nil || len(architectures) == 0 {
		return err
	}
	files, err := fs.Glob(install.Manifests, "*_deployment.yaml")
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := install.Manifests.ReadFile(file)
		if err != nil {
			return err
		}
		text = bytes.Replace(text, []byte(anyLinuxNode), []byte(placement(architectures)), 1)
		if err := os.WriteFile(filepath.Join(dir, file), text, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// placement returns what takes the place of [anyLinuxNode].
func placement(architectures []string) string {
	if len(architectures) == 1 {
		return fmt.Sprintf("      nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: %s}\n", architectures[0])
	}
	const affinity = `      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [%s]}]
`
	return anyLinuxNode + fmt.Sprintf(affinity, strings.Join(architectures, ", "))
}

// ArchitecturesOf returns those that a build has kept the operator's pod to, which are none if any will do.
func ArchitecturesOf(pod corev1.PodSpec) []string {
	if only := pod.NodeSelector[corev1.LabelArchStable]; only != "" {
		return []string{only}
	}
	affinity := ptr.Deref(ptr.Deref(pod.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	required := ptr.Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{})
	for _, term := range required.NodeSelectorTerms {
		for _, rule := range term.MatchExpressions {
			if rule.Key == corev1.LabelArchStable && rule.Operator == corev1.NodeSelectorOpIn {
				return rule.Values
			}
		}
	}
	return nil
}
