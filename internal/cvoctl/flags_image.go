package cvoctl

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/release/builder"
	"cvo.dev/cluster-version-operator/internal/release/imageref"
	"cvo.dev/cluster-version-operator/internal/release/releaseimage"
)

// imageFlags holds the flags that say what a release image has beside its payload, and where it goes.
type imageFlags struct {
	toImage          string
	toLayoutDir      string
	baseImage        string
	operatorBinaries []string
}

// builtImage is an image for one architecture, or an index of several.
type builtImage struct {
	image v1.Image
	index v1.ImageIndex
}

// manifest is what an image and an index have in common.
type manifest interface {
	Digest() (v1.Hash, error)
	RawManifest() ([]byte, error)
}

func (b builtImage) top() manifest {
	if b.index != nil {
		return b.index
	}
	return b.image
}

func (f *imageFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.toImage, "to", "", "Image to push to.")
	flags.StringVar(&f.toLayoutDir, "to-layout", "", "Directory to write to, as an OCI layout.")
	flags.StringVar(&f.baseImage, "base", "", "Image to build on. None is needed.")
	flags.StringArrayVar(&f.operatorBinaries, "operator-binary", nil,
		"Static cluster-version-operator. Repeat it for more architectures. "+
			"The default is the one beside cvoctl, or on PATH.")
	cmd.MarkFlagsOneRequired("to", "to-layout")
	cmd.MarkFlagsMutuallyExclusive("to", "to-layout")
}

// readOperators returns one executable for each architecture, sorted by that. name is that of the program.
func (f *imageFlags) readOperators(name string) ([]builder.Binary, error) {
	files := f.operatorBinaries
	if len(files) == 0 || slices.Equal(files, []string{""}) {
		var err error
		if files, err = findOperators(ownDirectory(), name); err != nil {
			return nil, err
		}
	}
	var operators []builder.Binary
	for _, file := range files {
		operator, err := builder.ReadBinary(file)
		if err != nil {
			return nil, err
		}
		if other, isMixUp := otherCommand(operator.MainPackage, name); isMixUp {
			return nil, fmt.Errorf("%s is the program %s, and this image needs %s", file, other, name)
		}
		isSame := func(other builder.Binary) bool { return other.Architecture == operator.Architecture }
		if i := slices.IndexFunc(operators, isSame); i >= 0 {
			return nil, fmt.Errorf("%s and %s are both for %s", files[i], file, operator.Architecture)
		}
		operators = append(operators, operator)
	}
	slices.SortFunc(operators, func(a, b builder.Binary) int { return cmp.Compare(a.Architecture, b.Architecture) })
	return operators, nil
}

func (f *imageFlags) build(
	ctx context.Context,
	access releaseimage.Access,
	rendered *builder.Payload,
	operators []builder.Binary,
) (builtImage, error) {
	var images []v1.Image
	for _, operator := range operators {
		base, err := f.fetchBase(ctx, access, operator.Architecture)
		if err != nil {
			return builtImage{}, fmt.Errorf("--base: %w", err)
		}
		image, err := rendered.Image(operator, base)
		if err != nil {
			return builtImage{}, err
		}
		images = append(images, image)
	}
	return joinImages(images)
}

// joinImages takes one image for each architecture.
func joinImages(images []v1.Image) (builtImage, error) {
	if len(images) == 1 {
		return builtImage{image: images[0]}, nil
	}
	index, err := builder.Index(images)
	return builtImage{index: index}, err
}

// fetchBase returns nil if there is no base image.
func (f *imageFlags) fetchBase(ctx context.Context, access releaseimage.Access, architecture string) (v1.Image, error) {
	if f.baseImage == "" {
		return nil, nil
	}
	reference, err := imageref.Parse(f.baseImage)
	if err != nil {
		return nil, err
	}
	repository, err := access.Open(reference.Repository)
	if err != nil {
		return nil, err
	}
	defer repository.Close()
	base, _, err := repository.Image(ctx, reference.Identifier(), architecture)
	if err != nil {
		return nil, err
	}
	config, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	if config.Architecture != "" && config.Architecture != architecture {
		return nil, fmt.Errorf("%s has no image for %s", f.baseImage, architecture)
	}
	return base, nil
}

// store pushes an image and returns its pull spec by digest, or writes it to a layout and returns only its digest.
func (f *imageFlags) store(
	ctx context.Context,
	access releaseimage.Access,
	built builtImage,
	version string,
) (string, error) {
	digest, err := built.top().Digest()
	if err != nil {
		return "", err
	}
	if f.toLayoutDir != "" {
		if err := writeToLayout(f.toLayoutDir, built, version); err != nil {
			return "", fmt.Errorf("writing %s: %w", f.toLayoutDir, err)
		}
		return digest.String(), nil
	}
	reference, err := imageref.Parse(f.toImage)
	if err != nil {
		return "", fmt.Errorf("pushing: %w", err)
	}
	repository, err := access.Open(reference.Repository)
	if err != nil {
		return "", err
	}
	defer repository.Close()
	if err := repository.Push(ctx, reference.Identifier(), built.top()); err != nil {
		return "", fmt.Errorf("pushing %s: %w", f.toImage, err)
	}
	return repository.String() + "@" + digest.String(), nil
}
