package payload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Limits on what [Load] reads. An OpenShift payload is about 12 MiB in 700 files.
const (
	MaxFileBytes  = 64 << 20
	MaxTotalBytes = 1 << 30
	MaxFiles      = 100_000
)

const (
	// Once loaded, the manifests may take baseFootprint of memory, and footprintPerByte more for each byte of their
	// files, up to maxFootprint. Aliases and templates thus cannot make a large payload out of a small one.
	baseFootprint    = 64 << 20
	footprintPerByte = 4
	maxFootprint     = 256 << 20
)

// bootstrapDir is the optional directory that [Release.Bootstrap] comes from.
const bootstrapDir = "bootstrap"

const (
	// maxParallelFiles limits how many files are parsed at once, and maxParallelBytes their total size. A file that is
	// larger, or a template, is parsed alone.
	maxParallelFiles = 4
	maxParallelBytes = 1 << 20
)

var manifestExtensions = []string{".yaml", ".yml", ".json"}

var (
	errPayloadTooLarge = fmt.Errorf("the payload is past its limit of %d files or %d MiB", MaxFiles, MaxTotalBytes>>20)
	errExtensionCase   = errors.New("skipping the file: its extension must be in lower case")
)

// LoadOptions holds what a payload cannot know about itself.
type LoadOptions struct {
	// Image is the pull spec of the release image. Templates see it as .ReleaseImage.
	Image string
	// Profile is what templates see as .ClusterProfile. Empty means [DefaultProfile].
	Profile string
	// Bootstrap asks for the templates in bootstrap/ to be loaded too, if there is such a directory.
	Bootstrap bool
}

// Load reads the payload at the root of fsys. A fault in any file rejects the whole payload, and the error holds a
// [*FileError] for each such file.
//
// The exception is a file in manifests/ whose template fails. It is skipped and listed in [Release.Warnings], so that
// an operator can load a newer release, whose templates use fields that this operator does not know.
func Load(fsys fs.FS, opts LoadOptions) (*Release, error) {
	release := &Release{}
	release.Image = opts.Image
	if err := readFileWith(fsys, MetadataFile, release.readMetadataFile); err != nil {
		return nil, err
	}
	if err := readFileWith(fsys, ImageReferencesFile, release.readImageReferencesFile); err != nil {
		return nil, err
	}
	if release.Requires(Values) {
		schema, err := ReadText(fsys, ValuesSchemaFile)
		if err != nil {
			return nil, fileError(ValuesSchemaFile, err)
		}
		release.ValuesSchema = schema
	}
	listing, err := listManifestFiles(fsys, manifestDirs(fsys, opts))
	if err != nil {
		return nil, err
	}
	release.Warnings = append(release.Warnings, listing.warnings...)

	values := templateValues{
		ReleaseImage:   opts.Image,
		ClusterProfile: cmp.Or(opts.Profile, DefaultProfile),
		Images:         release.Images,
	}
	limit := int(min(baseFootprint+footprintPerByte*listing.totalBytes, maxFootprint))
	if err := release.addFiles(loadFiles(fsys, listing.files, values, limit), limit); err != nil {
		return nil, err
	}
	for _, m := range release.Manifests {
		m.features = release.Features
	}
	return release, nil
}

// readFileWith passes the text of a file to parse. An error is a [*FileError].
func readFileWith(fsys fs.FS, file string, parse func([]byte) error) error {
	text, err := ReadText(fsys, file)
	if err != nil {
		return fileError(file, err)
	}
	if err := parse(text); err != nil {
		return fileError(file, err)
	}
	return nil
}

// manifestDirs returns the directories to load, in payload order.
func manifestDirs(fsys fs.FS, opts LoadOptions) []string {
	dirs := []string{OperatorDir, ReleaseDir}
	if _, err := fs.Stat(fsys, bootstrapDir); opts.Bootstrap && err == nil {
		dirs = append(dirs, bootstrapDir)
	}
	return dirs
}

// fileListing holds the manifest files of a payload.
type fileListing struct {
	// files is in payload order.
	files      []listedFile
	totalBytes int64
	// warnings names the files that look like manifests but are skipped.
	warnings []*FileError
}

type listedFile struct {
	path string
	size int64
}

func listManifestFiles(fsys fs.FS, dirs []string) (fileListing, error) {
	var listing fileListing
	for _, dir := range dirs {
		entries, err := fs.ReadDir(fsys, dir)
		if err != nil {
			return fileListing{}, fileError(dir, err)
		}
		for _, entry := range entries {
			file := path.Join(dir, entry.Name())
			if err := listing.addIfManifest(fsys, file); err != nil {
				return fileListing{}, fileError(file, err)
			}
		}
	}
	return listing, nil
}

func (l *fileListing) addIfManifest(fsys fs.FS, file string) error {
	// Hidden files are what editors and archivers leave behind, such as "._x.yaml".
	isHidden := strings.HasPrefix(path.Base(file), ".")
	extension := path.Ext(file)
	if isHidden || !slices.Contains(manifestExtensions, strings.ToLower(extension)) {
		return nil
	}
	if extension != strings.ToLower(extension) {
		l.warnings = append(l.warnings, fileError(file, errExtensionCase))
		return nil
	}
	info, err := fs.Stat(fsys, file)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	l.files = append(l.files, listedFile{path: file, size: info.Size()})
	l.totalBytes += info.Size()
	if len(l.files) > MaxFiles || l.totalBytes > MaxTotalBytes {
		return errPayloadTooLarge
	}
	return nil
}

// loadedFile is the result of loading one file. It has the file's manifests, a warning or an error.
type loadedFile struct {
	path      string
	manifests []*Manifest
	// warning is why the file was skipped.
	warning *FileError
	err     error
}

func (f loadedFile) footprint() int {
	size := 0
	if f.err != nil {
		// An error may quote a name of any length.
		size += len(f.err.Error())
	}
	for _, m := range f.manifests {
		size += m.footprint()
	}
	return size
}

// loadFiles loads files in parallel, and returns the results in the order of the files. Once their manifests take more
// memory than limit, it starts no more of them.
func loadFiles(fsys fs.FS, files []listedFile, values templateValues, limit int) []loadedFile {
	results := make([]loadedFile, len(files))
	var footprint atomic.Int64
	var loaders sync.WaitGroup
	defer loaders.Wait()
	parsing := semaphore.NewWeighted(maxParallelBytes)
	for i, file := range files {
		weight := file.weight()
		// This fails only if the context ends.
		_ = parsing.Acquire(context.Background(), weight)
		if footprint.Load() > int64(limit) {
			return results[:i]
		}
		loaders.Go(func() {
			defer parsing.Release(weight)
			results[i] = loadFile(fsys, file.path, values)
			footprint.Add(int64(results[i].footprint()))
		})
	}
	return results
}

// weight returns the share of maxParallelBytes that the file takes while it is parsed.
func (f listedFile) weight() int64 {
	if isTemplate(f.path) {
		return maxParallelBytes
	}
	return min(max(f.size, maxParallelBytes/maxParallelFiles), maxParallelBytes)
}

func loadFile(fsys fs.FS, file string, values templateValues) loadedFile {
	text, err := ReadText(fsys, file)
	if err != nil {
		return loadedFile{path: file, err: fileError(file, err)}
	}
	if isTemplate(file) {
		text, err = renderTemplate(file, text, values)
		if errors.Is(err, errFileTooLarge) || errors.Is(err, errTemplateTooLarge) {
			return loadedFile{path: file, err: fileError(file, err)}
		}
		if err != nil {
			return loadedFile{path: file, warning: fileError(file, fmt.Errorf("skipping the file: %w", err))}
		}
	}
	manifests, err := Parse(file, text)
	return loadedFile{path: file, manifests: manifests, err: err}
}

// addFiles adds the manifests and the warnings of files to r, and returns their errors. The last of these is
// for the file, if any, with which the manifests take more memory than limit.
func (r *Release) addFiles(files []loadedFile, limit int) error {
	var errs []error
	footprint := 0
	for _, file := range files {
		footprint += file.footprint()
		switch {
		case footprint > limit:
			const format = "with this file, the payload is past its limit of %d MiB once it is decoded"
			errs = append(errs, fileError(file.path, fmt.Errorf(format, limit>>20)))
			return errors.Join(errs...)
		case file.err != nil:
			errs = append(errs, file.err)
		case file.warning != nil:
			r.Warnings = append(r.Warnings, file.warning)
		case path.Dir(file.path) == bootstrapDir:
			r.Bootstrap = append(r.Bootstrap, file.manifests...)
		default:
			r.Manifests = append(r.Manifests, file.manifests...)
		}
	}
	return errors.Join(errs...)
}

// fileError returns err as a fault in file. It drops the path from an error of the file system, so that the message
// names the file only once.
func fileError(file string, err error) *FileError {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &FileError{File: file, Err: err}
}
