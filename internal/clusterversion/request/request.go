// Package request reads and writes the update that a ClusterVersion's spec asks for.
package request

import (
	"net/url"
	"slices"

	"github.com/blang/semver/v4"
	"github.com/google/uuid"
	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// randomUUIDVersion is the version of the UUIDs that are made of random bits.
const randomUUIDVersion = 4

var (
	specPath    = field.NewPath("spec")
	updatePath  = specPath.Child("desiredUpdate")
	versionPath = updatePath.Child("version")
)

// Request is a request to move the cluster to a release.
type Request struct {
	// Image is the release image. It is empty only for a move to multi-architecture whose image is not known yet.
	Image string
	// Version, if not empty, is the version that the image must hold.
	Version string
	// Force waives the signature and the preconditions.
	Force bool
	// Rollback is true of a request to return to the last release that has completed.
	Rollback bool
	// Automatic is true if the operator has made the request itself.
	Automatic bool
}

// Cluster is what the meaning of a spec depends on, beyond the ClusterVersion itself.
type Cluster struct {
	// IsMulti is true if the accepted release is multi-architecture.
	IsMulti bool
	// AcceptRisks is true if the feature gate ClusterUpdateAcceptRisks is on.
	AcceptRisks bool
}

// MovesToMulti reports whether cv asks for the multi-architecture image of the version that it is at.
func (c Cluster) MovesToMulti(cv *configv1.ClusterVersion) bool {
	update := cv.Spec.DesiredUpdate
	return !c.IsMulti && update != nil && update.Architecture == configv1.ClusterVersionArchitectureMulti
}

// From returns the request in cv's spec, and the faults in that spec. The request is nil if spec.desiredUpdate asks
// for no update or is invalid. Faults in other fields do not void it.
func From(cv *configv1.ClusterVersion, cluster Cluster) (*Request, field.ErrorList) {
	errs := validateOtherFields(&cv.Spec)
	if _, err := WaiverOf(cv); err != nil {
		errs = append(errs, err)
	}
	if cv.Spec.DesiredUpdate == nil {
		return nil, errs
	}
	request, err := cluster.readDesiredUpdate(cv)
	if err != nil {
		return nil, append(errs, err)
	}
	if request == nil {
		return nil, errs
	}
	return request.withAnnotations(cv), errs
}

// FindsInvalid reports whether cv has a spec.desiredUpdate that is invalid.
func (c Cluster) FindsInvalid(cv *configv1.ClusterVersion) bool {
	if cv.Spec.DesiredUpdate == nil {
		return false
	}
	_, err := c.readDesiredUpdate(cv)
	return err != nil
}

// validateOtherFields returns the faults in spec outside desiredUpdate.
func validateOtherFields(spec *configv1.ClusterVersionSpec) field.ErrorList {
	var errs field.ErrorList
	if _, err := url.Parse(string(spec.Upstream)); err != nil {
		const detail = "must be a valid URL or empty"
		errs = append(errs, field.Invalid(specPath.Child("upstream"), field.OmitValueType{}, detail))
	}
	if spec.ClusterID != "" && !isRandomUUID(string(spec.ClusterID)) {
		const detail = "must be an RFC 4122 version-4 UUID"
		errs = append(errs, field.Invalid(specPath.Child("clusterID"), spec.ClusterID, detail))
	}
	return errs
}

func isRandomUUID(text string) bool {
	id, err := uuid.Parse(text)
	return err == nil && id.Variant() == uuid.RFC4122 && id.Version() == randomUUIDVersion
}

// readDesiredUpdate returns the request in spec.desiredUpdate, which must be set. Both results are nil if the field is
// valid and asks for no update.
func (c Cluster) readDesiredUpdate(cv *configv1.ClusterVersion) (*Request, *field.Error) {
	update := cv.Spec.DesiredUpdate
	acceptsRisks := len(update.AcceptRisks) > 0
	namesRelease := update.Version != "" || update.Image != ""
	switch {
	case acceptsRisks && !c.AcceptRisks:
		const detail = "it needs the feature gate ClusterUpdateAcceptRisks"
		return nil, field.Forbidden(updatePath.Child("acceptRisks"), detail)
	case update.Mode != "":
		const detail = "this starts no update; to see what one would do, run cvoctl diff with the release image"
		return nil, field.Invalid(updatePath.Child("mode"), update.Mode, detail)
	case c.MovesToMulti(cv):
		return multiArchRequest(cv), nil
	case hasMovedToMulti(cv):
		return nil, nil
	case namesRelease:
		return releaseRequest(cv)
	case acceptsRisks:
		// Risks can be accepted ahead of any update.
		return nil, nil
	default:
		return nil, field.Required(versionPath, "must specify architecture, version, or image")
	}
}

// multiArchRequest returns the request for a move to multi-architecture. The move keeps the cluster's version whatever
// the spec says, and takes its image from the available updates once the update service lists it there.
func multiArchRequest(cv *configv1.ClusterVersion) *Request {
	request := &Request{Version: cv.Status.Desired.Version, Force: cv.Spec.DesiredUpdate.Force}
	if images := availableImages(cv, request.Version); len(images) > 0 {
		request.Image = images[0]
	}
	return request
}

// hasMovedToMulti reports whether spec.desiredUpdate is left over from a move to multi-architecture that has been
// accepted. Such a move shows in history as two entries with the same version. It ignored the version in the spec, so
// that version asks for nothing afterwards either, unless it is an available update.
func hasMovedToMulti(cv *configv1.ClusterVersion) bool {
	update := cv.Spec.DesiredUpdate
	if update.Architecture == "" || len(availableImages(cv, update.Version)) > 0 {
		return false
	}
	history := cv.Status.History
	return len(history) > 1 && history[0].Version == history[1].Version
}

// releaseRequest returns the request for the release that spec.desiredUpdate names by its image, its version, or both.
func releaseRequest(cv *configv1.ClusterVersion) (*Request, *field.Error) {
	update := cv.Spec.DesiredUpdate
	if update.Version != "" {
		if _, err := semver.Parse(update.Version); err != nil {
			return nil, field.Invalid(versionPath, update.Version, "must be a semantic version (1.2.3[-...])")
		}
	}
	if update.Image != "" {
		return &Request{Image: update.Image, Version: update.Version, Force: update.Force}, nil
	}
	image, err := imageOf(cv, update.Version)
	if err != nil {
		return nil, err
	}
	return &Request{Image: image, Version: update.Version, Force: update.Force}, nil
}

// imageOf looks up the image of a version in the available updates, or failing that in history.
func imageOf(cv *configv1.ClusterVersion, version string) (string, *field.Error) {
	var image string
	switch images := availableImages(cv, version); len(images) {
	case 0:
		image = previousImage(cv, version)
	case 1:
		image = images[0]
	default:
		return "", field.Invalid(versionPath, version, "there are several images for this version; specify the image")
	}
	if image == "" {
		const detail = "when image is empty the update must be a previous version or an available update"
		return "", field.Invalid(versionPath, version, detail)
	}
	return image, nil
}

// availableImages returns the distinct images that the available updates list for a version.
func availableImages(cv *configv1.ClusterVersion, version string) []string {
	var images []string
	for _, available := range cv.Status.AvailableUpdates {
		if available.Version == version && !slices.Contains(images, available.Image) {
			images = append(images, available.Image)
		}
	}
	return images
}

// previousImage returns the image of the newest history entry with a version, or "" if there is none.
func previousImage(cv *configv1.ClusterVersion, version string) string {
	for _, entry := range cv.Status.History {
		if entry.Version == version {
			return entry.Image
		}
	}
	return ""
}
