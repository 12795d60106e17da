// Package request reads the update that a ClusterVersion's spec asks for.
package request

import (
	"net/url"
	"slices"

	"github.com/blang/semver/v4"
	"github.com/google/uuid"
	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Request is a wish to move to a release.
type Request struct {
	// Image is never empty.
	Image string
	// Version, if not empty, is the version that the image must hold.
	Version string
	// Force waives the signature and the preconditions.
	Force bool
}

// From validates cv's spec. It returns the request in it, or nil if there is
// none or it is invalid. Faults in other fields do not void the request.
func From(cv *configv1.ClusterVersion) (*Request, field.ErrorList) {
	var errs field.ErrorList
	spec := field.NewPath("spec")
	if _, err := url.Parse(string(cv.Spec.Upstream)); err != nil {
		errs = append(errs, field.Invalid(spec.Child("upstream"), field.OmitValueType{}, "must be a valid URL or empty"))
	}
	if id, err := uuid.Parse(string(cv.Spec.ClusterID)); cv.Spec.ClusterID != "" && (err != nil || id.Variant() != uuid.RFC4122 || id.Version() != 4) {
		errs = append(errs, field.Invalid(spec.Child("clusterID"), cv.Spec.ClusterID, "must be an RFC 4122 version-4 UUID"))
	}
	if cv.Spec.DesiredUpdate == nil {
		return nil, errs
	}
	request, err := resolve(cv, spec.Child("desiredUpdate"))
	if err != nil {
		errs = append(errs, err)
	}
	return request, errs
}

func resolve(cv *configv1.ClusterVersion, path *field.Path) (*Request, *field.Error) {
	update := cv.Spec.DesiredUpdate
	if update.Version == "" && update.Image == "" {
		return nil, field.Required(path.Child("version"), "must specify architecture, version, or image")
	}
	if _, err := semver.Parse(update.Version); update.Version != "" && err != nil {
		return nil, field.Invalid(path.Child("version"), update.Version, "must be a semantic version (1.2.3[-...])")
	}
	request := &Request{Image: update.Image, Version: update.Version, Force: update.Force}
	if request.Image != "" {
		return request, nil
	}

	var images []string
	for _, available := range cv.Status.AvailableUpdates {
		if available.Version == update.Version && !slices.Contains(images, available.Image) {
			images = append(images, available.Image)
		}
	}
	if i := slices.IndexFunc(cv.Status.History, func(h configv1.UpdateHistory) bool { return h.Version == update.Version }); len(images) == 0 && i >= 0 {
		images = append(images, cv.Status.History[i].Image)
	}
	switch {
	case len(images) > 1:
		return nil, field.Invalid(path.Child("version"), update.Version, "there are several images for this version; specify the image")
	case len(images) == 0 || images[0] == "":
		return nil, field.Invalid(path.Child("version"), update.Version, "when image is empty the update must be a previous version or an available update")
	}
	request.Image = images[0]
	return request, nil
}
