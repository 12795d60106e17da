package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// DirLabel is the label by which an image names its catalog's directory.
const DirLabel = "operators.operatorframework.io.index.configs.v1"

// Limits on a catalog's directory. The largest public catalogs are under 200 MiB.
const (
	MaxFiles = 100_000
	MaxBytes = 2 << 30
	// maxDocumentBytes bounds one object, which may embed a whole bundle.
	maxDocumentBytes = 32 << 20
	// maxIgnoreBytes bounds all the ignore files together.
	maxIgnoreBytes = 1 << 20
	// maxFootprint bounds the memory that is kept of a catalog.
	maxFootprint = 192 << 20
)

const (
	ignoreFile = ".indexignore"

	schemaPackage      = "olm.package"
	schemaChannel      = "olm.channel"
	schemaBundle       = "olm.bundle"
	schemaDeprecations = "olm.deprecations"
)

// document is an object of any of the four schemas.
type document struct {
	Schema, Name, Package, Image string
	DefaultChannel               string `yaml:"defaultChannel"`
	Entries                      []documentEntry
	Properties                   []Property

	file string
}

// documentEntry is an entry of a channel, or of deprecations.
type documentEntry struct {
	Name, Replaces, Message string
	Skips                   []string
	SkipRange               string `yaml:"skipRange"`
	Reference               struct{ Schema, Name string }
}

// packageName returns the name of the package that the document defines, or is part of.
func (d document) packageName() string {
	if d.Schema == schemaPackage {
		return d.Name
	}
	return d.Package
}

// footprint estimates the memory that a catalog keeps for the document.
func (d document) footprint() int {
	const (
		documentBytes = 1024
		itemBytes     = 256
		// A version or a range of versions takes this many times its text once it is parsed.
		versionFactor = 32
	)
	size := documentBytes + len(d.Name) + len(d.Package) + len(d.Image) + len(d.DefaultChannel)
	for _, entry := range d.Entries {
		size += itemBytes + len(entry.Name) + len(entry.Replaces) + len(entry.Message)
		size += len(entry.Reference.Schema) + len(entry.Reference.Name) + versionFactor*len(entry.SkipRange)
		for _, skipped := range entry.Skips {
			size += itemBytes/4 + len(skipped)
		}
	}
	for _, property := range d.Properties {
		size += itemBytes + len(property.Type) + len(property.Value)
		if property.Type == "olm.package" || property.Type == "olm.package.required" {
			size += versionFactor * len(property.Value)
		}
	}
	return size
}

// Load reads and checks the catalog at the root of fsys. An error names the file at fault.
func Load(fsys fs.FS) (*Catalog, error) {
	files, err := listFiles(fsys)
	if err != nil {
		return nil, err
	}
	documents := make([][]*document, len(files))
	errs := make([]error, len(files))
	reader := &reader{fsys: fsys, parsing: semaphore.NewWeighted(maxParallelBytes)}
	var readers errgroup.Group
	readers.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i, file := range files {
		readers.Go(func() error {
			documents[i], errs[i] = reader.readFile(file)
			return nil
		})
	}
	_ = readers.Wait() // Each error is kept by its file, so that the same one is always reported.
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return nil, fmt.Errorf("%s: %w", files[i], errs[i])
	}
	return build(slices.Concat(documents...))
}

func listFiles(fsys fs.FS) (files []string, err error) {
	var patterns []gitignore.Pattern
	var ignoreBytes int64
	err = fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		var parts []string
		if name != "." {
			parts = strings.Split(name, "/")
		}
		if !entry.IsDir() {
			if entry.Name() != ignoreFile && !gitignore.NewMatcher(patterns).Match(parts, false) {
				files = append(files, name)
			}
			return nil
		}
		file := path.Join(name, ignoreFile)
		info, err := fs.Stat(fsys, file)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		ignoreBytes += info.Size()
		if ignoreBytes > maxIgnoreBytes {
			return fmt.Errorf("%s: the ignore files are past their limit of %d MiB", file, maxIgnoreBytes>>20)
		}
		text, err := fs.ReadFile(fsys, file)
		for line := range strings.Lines(string(text)) {
			line = strings.TrimRight(line, "\r\n")
			if strings.TrimSpace(line) != "" && line[0] != '#' {
				patterns = append(patterns, gitignore.ParsePattern(line, parts))
			}
		}
		return err
	})
	return files, err
}
