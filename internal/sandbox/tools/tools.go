// Package tools finds the programs that a sandbox runs. It installs those that are missing into the user's cache
// directory.
package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Tool is the name of a program.
type Tool string

// These are the programs that [Find] can install.
const (
	Etcd              Tool = "etcd"
	APIServer         Tool = "kube-apiserver"
	ControllerManager Tool = "kube-controller-manager"
	Kubectl           Tool = "kubectl"
	OC                Tool = "oc"
	Helm              Tool = "helm"
	Kustomize         Tool = "kustomize"
	Prometheus        Tool = "prometheus"
	Cosign            Tool = "cosign"
)

// ErrUnavailable means that a program is missing and there is no way to install it.
var ErrUnavailable = errors.New("not found")

// origin says where a program can be installed from.
type origin struct {
	// condaPackage is the conda-forge package that has the program, with any constraint on its version.
	condaPackage string
	// goPackage is the package to build in the module hack/controlplane. It is empty if the program cannot be built.
	goPackage string
}

// condaKubernetesServer has both the API server and the controller manager.
const condaKubernetesServer = "kubernetes-server=1.34"

var origins = map[Tool]origin{
	Etcd:      {condaPackage: "etcd", goPackage: "go.etcd.io/etcd/server/v3"},
	APIServer: {condaPackage: condaKubernetesServer, goPackage: "k8s.io/kubernetes/cmd/kube-apiserver"},
	ControllerManager: {
		condaPackage: condaKubernetesServer,
		goPackage:    "k8s.io/kubernetes/cmd/kube-controller-manager",
	},
	Kubectl:    {condaPackage: "kubernetes-client=1.34"},
	Prometheus: {condaPackage: "prometheus"},
	OC:         {condaPackage: "openshift-cli=4.20"},
	Helm:       {condaPackage: "kubernetes-helm"},
	Kustomize:  {condaPackage: "kustomize"},
	Cosign:     {condaPackage: "cosign=3.0"},
}

// Find returns the path of a program. It looks in the directory that KUBEBUILDER_ASSETS names, on PATH and in the
// cache, in that order. If the program is in none of them, Find installs it from conda-forge or builds it from source.
// It writes a line to out before it does anything slow.
func Find(ctx context.Context, tool Tool, out io.Writer) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path, err := exec.LookPath(filepath.Join(assets, string(tool))); err == nil {
			return filepath.Abs(path)
		}
	}
	if path, err := exec.LookPath(string(tool)); err == nil {
		return path, nil
	}
	return findOrInstallInCache(ctx, tool, out)
}

func findOrInstallInCache(ctx context.Context, tool Tool, out io.Writer) (string, error) {
	cacheDir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%s is not on PATH, and there is nowhere to install it: %w", tool, err)
	}
	from := origins[tool]
	// Programs of the same conda package share a prefix, even if they are built from source.
	prefix := filepath.Join(cacheDir, "cvoctl", strings.ReplaceAll(from.condaPackage, "=", "-"))
	program := filepath.Join(prefix, "bin", string(tool))
	// The marker is written last, so a prefix without one holds an interrupted installation.
	marker := filepath.Join(prefix, "installed")

	// Other processes, such as the tests of other packages, may want the same program at the same time.
	unlock, err := lockFile(ctx, prefix+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()

	if !exists(marker) {
		if err := os.RemoveAll(prefix); err != nil {
			return "", err
		}
	}
	if _, err := exec.LookPath(program); err == nil {
		return program, nil
	}
	if err := from.install(ctx, prefix, program, out); err != nil {
		return "", fmt.Errorf("%s: %w", tool, err)
	}
	return program, os.WriteFile(marker, nil, 0o600)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
