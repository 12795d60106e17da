// Package builder turns a source folder into a release image, and publishes that image to clusters.
//
// A [Source] describes the release, and [Source.Render] makes a [Payload] of it. [Payload.Write] lays that out in a
// directory, [Payload.Image] packs it and the operator's [Binary] into an image, and [Publish] signs the image and adds
// it to an update graph.
package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/blang/semver/v4"

	"cvo.dev/cluster-version-operator/internal/release/signature"
	"cvo.dev/cluster-version-operator/internal/release/source"
	"cvo.dev/cluster-version-operator/internal/release/version"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// Source describes a release to build.
type Source struct {
	source.Options
	// Previous lists the versions that may update to this release.
	Previous []string
	// Trust says who must have signed any update from this release.
	Trust signature.Spec
	// Architectures lists those that the release's image will have an operator for. It is empty for a release that is
	// only looked at.
	Architectures []string
	// Pin, if set, returns the digest of an image that the release names by tag.
	Pin func(ctx context.Context, image string) (digest string, _ error)
	// Created is the release date.
	Created time.Time
}

// releaseFiles maps the names of the files in a payload's release-manifests/ to their content.
type releaseFiles map[string][]byte

// Payload is a source that has been rendered.
type Payload struct {
	// Notes is what the author should be told.
	Notes []source.Note

	source   Source
	rendered *source.Release
	files    releaseFiles
}

// Render reads the source folder, and writes nothing.
func (s Source) Render(ctx context.Context) (*Payload, error) {
	notes, err := checkVersions(s.Version, s.Previous)
	if err != nil {
		return nil, err
	}
	rendered, err := source.Read(ctx, s.Options)
	if err != nil {
		return nil, err
	}
	images, imageNotes, err := s.listImages(ctx, rendered)
	if err != nil {
		return nil, err
	}
	files, err := s.generatedFiles(rendered.Features, images)
	if err != nil {
		return nil, err
	}
	if rendered.ValuesSchema != nil {
		files[path.Base(payload.ValuesSchemaFile)] = rendered.ValuesSchema
	}
	for name, manifests := range rendered.Files {
		if _, taken := files[name]; taken {
			return nil, fmt.Errorf("%s: the build makes a file named %s for --public-key; rename yours", s.Dir, name)
		}
		if files[name], err = convertFile(manifests); err != nil {
			return nil, err
		}
	}
	notes = slices.Concat(notes, rendered.Notes, imageNotes)
	return &Payload{Notes: notes, source: s, rendered: rendered, files: files}, nil
}

// checkVersions refuses what is no semantic version, and warns of a previous version that is higher.
func checkVersions(current string, previous []string) ([]source.Note, error) {
	for _, each := range slices.Concat([]string{current}, previous) {
		if err := CheckVersion(each); err != nil {
			return nil, err
		}
	}
	var notes []source.Note
	for _, each := range previous {
		if version.IsHigher(each, current) {
			const format = "--previous %s is higher than the version %s, and a cluster refuses to update downwards; " +
				"list only versions below %[2]s"
			notes = append(notes, source.Note{Warning: true, Message: fmt.Sprintf(format, each, current)})
		}
	}
	return notes, nil
}

// CheckVersion returns an error unless a release may have the version.
func CheckVersion(text string) error {
	if _, err := semver.Parse(text); err == nil {
		return nil
	}
	if meant, err := semver.ParseTolerant(text); err == nil {
		return fmt.Errorf("%q is not a semantic version; write it as %s", text, meant)
	}
	return fmt.Errorf("%q is not a semantic version, such as 1.2.3", text)
}

// Write writes the payload into the directory out, which must be empty, and checks that an operator could load it.
func (p *Payload) Write(out string) error {
	if err := errors.Join(writeOperatorManifests(out, p.source.Architectures), p.files.write(out)); err != nil {
		return err
	}
	return validatePayload(out)
}

// TrustsAnybody reports whether a cluster at this release can verify an update. The source may have its own keys.
func (p *Payload) TrustsAnybody() bool {
	for _, manifests := range p.rendered.Files {
		if slices.ContainsFunc(manifests, signature.IsVerificationConfigMap) {
			return true
		}
	}
	return !p.source.Trust.IsEmpty()
}

// WriteLock pins the remote charts in the source folder, and reports whether that has changed anything.
func (p *Payload) WriteLock() (changed bool, _ error) {
	if p.rendered.NewLock == nil {
		return false, nil
	}
	return true, p.rendered.NewLock.Write(p.source.Dir)
}

// PointToSource makes the manifests of a release, which was loaded from this payload, name the author's files and
// lines. Such a release is only fit to be shown. The line is zero for an object that a chart or kustomize has made.
func (p *Payload) PointToSource(release *payload.Release) {
	positions := map[string]int{}
	for _, m := range release.Manifests {
		dir, name := path.Split(m.File)
		origins := p.rendered.Files[name]
		if position := positions[m.File]; path.Clean(dir) == payload.ReleaseDir && position < len(origins) {
			positions[m.File]++
			m.File = origins[position].File
			m.Line = origins[position].Line
		}
	}
}

// FileOfImage returns the component.yaml that names an image, or else the source's folder.
func (p *Payload) FileOfImage(image string) string {
	return cmp.Or(p.rendered.Images[image], p.source.Dir)
}

// write creates release-manifests/ in the directory out.
func (f releaseFiles) write(out string) error {
	dir := filepath.Join(out, payload.ReleaseDir)
	errs := []error{os.Mkdir(dir, 0o700)}
	for name, content := range f {
		errs = append(errs, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return errors.Join(errs...)
}

// validatePayload reads the payload in dir as an operator would, including the keys and stores that it trusts.
func validatePayload(dir string) error {
	release, err := payload.Load(os.DirFS(dir), payload.LoadOptions{})
	if err != nil {
		return err
	}
	_, err = signature.TrustOf(release.Select(payload.Filter{}))
	return err
}
