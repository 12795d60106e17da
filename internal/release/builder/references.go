package builder

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"cvo.dev/cluster-version-operator/internal/release/imageref"
	"cvo.dev/cluster-version-operator/internal/release/source"
	"cvo.dev/cluster-version-operator/internal/release/values"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// parallelLookups is how many tags are resolved at a time.
const parallelLookups = 8

// listImages returns the images of a release by their short names: those that the author has named, and those in pod
// templates. If the source is to be pinned, so are they, in the manifests too.
func (s Source) listImages(ctx context.Context, rendered *source.Release) (map[string]string, []source.Note, error) {
	found, notes, err := findImages(rendered.Files)
	if err != nil {
		return nil, nil, err
	}
	images := nameImages(s.Images, sets.List(found.Union(sets.KeySet(rendered.Images))))
	if s.Pin == nil {
		return images, notes, nil
	}
	pinned, err := s.resolveTags(ctx, sets.List(sets.New(slices.Collect(maps.Values(images))...)))
	if err != nil {
		return nil, nil, err
	}
	for name, image := range images {
		if byDigest, wasTag := pinned[image]; wasTag {
			images[name] = byDigest
		}
	}
	return images, notes, replaceImages(rendered.Files, pinned)
}

// findImages returns the images in pod templates, and a warning for each that no release can list.
func findImages(files map[string][]*payload.Manifest) (sets.Set[string], []source.Note, error) {
	found := sets.New[string]()
	var notes []source.Note
	for _, file := range slices.Sorted(maps.Keys(files)) {
		for _, m := range files[file] {
			if m.Tombstone() {
				continue
			}
			object, err := m.Object()
			if err != nil {
				return nil, nil, err
			}
			for _, image := range imageref.InPods(object.Object) {
				if problem := whyNotListable(image); problem != "" {
					const format = "%s has the image %q, which %s, so it is not pinned, exported or mirrored"
					message := fmt.Sprintf(format, m.ID, image, problem)
					notes = append(notes, source.Note{Warning: true, Place: m.Place(), Message: message})
				} else {
					found.Insert(image)
				}
			}
		}
	}
	return found, notes, nil
}

func whyNotListable(image string) string {
	_, err := imageref.Parse(image)
	switch {
	case values.NeedsFilling(image):
		return "depends on a cluster's values"
	case err != nil:
		return "is not a pull spec"
	case image == "auto":
		return "a webhook is to fill in"
	default:
		return ""
	}
}

// nameImages returns the named images, and each other one under the last element of its repository. A number tells
// apart those that would have the same name.
func nameImages(named map[string]string, others []string) map[string]string {
	images := map[string]string{}
	maps.Copy(images, named)
	alreadyNamed := sets.New(slices.Collect(maps.Values(named))...)
	for _, image := range others {
		if alreadyNamed.Has(image) {
			continue
		}
		reference, _ := imageref.Parse(image)
		base := strings.ToLower(path.Base(reference.Repository))
		name := base
		for n := 2; images[name] != ""; n++ {
			name = fmt.Sprintf("%s-%d", base, n)
		}
		images[name] = image
	}
	return images
}

// resolveTags maps each image that has no digest to itself with one. The tag stays, for people to read.
func (s Source) resolveTags(ctx context.Context, images []string) (map[string]string, error) {
	tagged := slices.DeleteFunc(images, imageref.IsPinned)
	digests := make([]string, len(tagged))
	errs := make([]error, len(tagged))
	var lookups errgroup.Group
	lookups.SetLimit(parallelLookups)
	for i, image := range tagged {
		lookups.Go(func() error {
			if digests[i], errs[i] = s.Pin(ctx, image); errs[i] != nil {
				errs[i] = fmt.Errorf("pinning %s: %w", image, errs[i])
			}
			return nil
		})
	}
	if err := errors.Join(lookups.Wait(), errors.Join(errs...)); err != nil {
		return nil, err
	}
	pinned := map[string]string{}
	for i, image := range tagged {
		pinned[image] = image + "@" + digests[i]
	}
	return pinned, nil
}

func replaceImages(files map[string][]*payload.Manifest, replacements map[string]string) error {
	for _, manifests := range files {
		for i, m := range manifests {
			object, err := m.Object()
			if err != nil {
				return err
			}
			if imageref.Replace(object.Object, replacements).Len() == 0 {
				continue
			}
			content, err := object.MarshalJSON()
			if err != nil {
				return err
			}
			if manifests[i], err = m.WithJSON(content); err != nil {
				return err
			}
		}
	}
	return nil
}
