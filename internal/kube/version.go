package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
)

// MinVersion is the oldest Kubernetes that is supported. It is the first in which Pod Security admission and a
// StatefulSet's count of available pods are stable.
const MinVersion = "1.25"

// ErrTooOld means that the API server is older than [MinVersion].
var ErrTooOld = errors.New("the operator needs Kubernetes " + MinVersion + " or later")

// CheckVersion returns the API server's minor version, as in "1.34". The error wraps [ErrTooOld] if that is too old.
func (c *Client) CheckVersion(ctx context.Context) (string, error) {
	answer, err := c.rest.Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return "", fmt.Errorf("asking for the version of Kubernetes: %w", err)
	}
	var info version.Info
	if err := json.Unmarshal(answer, &info); err != nil {
		return "", fmt.Errorf("reading the version of Kubernetes: %w", err)
	}
	return info.Major + "." + info.Minor, checkVersion(info.GitVersion)
}

// checkVersion lets a version pass that says nothing, such as the v0.0.0 of a build from source.
func checkVersion(gitVersion string) error {
	parsed, err := utilversion.ParseGeneric(gitVersion)
	if err == nil && parsed.Major() > 0 && parsed.LessThan(utilversion.MustParseGeneric(MinVersion)) {
		return fmt.Errorf("%w, and this cluster has %s", ErrTooOld, gitVersion)
	}
	return nil
}
