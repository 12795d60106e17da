package catalog

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"
)

// DirLabel is the label by which an image names its catalog's directory.
const DirLabel = "operators.operatorframework.io.index.configs.v1"

// Limits on a catalog's directory. The largest public catalogs are under 200 MiB.
const (
	MaxFiles = 100_000
	MaxBytes = 2 << 30
	// maxDocumentBytes bounds one object, which may embed a whole bundle.
	maxDocumentBytes = 128 << 20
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

// Load reads and checks the catalog at the root of fsys. An error names the file at fault.
func Load(fsys fs.FS) (*Catalog, error) {
	files, err := listFiles(fsys)
	if err != nil {
		return nil, err
	}
	documents, errs := make([][]document, len(files)), make([]error, len(files))
	var readers errgroup.Group
	readers.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i, file := range files {
		readers.Go(func() error {
			documents[i], errs[i] = readFile(fsys, file)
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
		text, err := fs.ReadFile(fsys, path.Join(name, ignoreFile))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		for line := range strings.Lines(string(text)) {
			if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
				patterns = append(patterns, gitignore.ParsePattern(line, parts))
			}
		}
		return err
	})
	return files, err
}

func readFile(fsys fs.FS, name string) ([]document, error) {
	documents, isJSON, err := readStream(fsys, name, true)
	// YAML may begin with a brace too.
	if _, notJSON := errors.AsType[*json.SyntaxError](err); isJSON && notJSON {
		if asYAML, _, errYAML := readStream(fsys, name, false); errYAML == nil {
			return asYAML, nil
		}
	}
	return documents, err
}

// readStream holds one object in memory at a time, and keeps the little of it that is needed.
func readStream(fsys fs.FS, name string, mayBeJSON bool) (documents []document, isJSON bool, err error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	text := bufio.NewReaderSize(file, 64<<10)
	start, _ := text.Peek(512)
	start, marked := bytes.CutPrefix(start, []byte("\ufeff"))
	isJSON = mayBeJSON && bytes.HasPrefix(bytes.TrimSpace(start), []byte("{"))
	if marked {
		_, _ = text.Discard(len("\ufeff"))
	}
	limited := &io.LimitedReader{R: text}
	next := yamlStream(limited)
	if isJSON {
		next = jsonStream(limited)
	}
	for n := 1; ; n++ {
		limited.N = maxDocumentBytes
		d, err := readDocument(next)
		switch {
		case limited.N == 0:
			return nil, isJSON, fmt.Errorf("object %d is larger than the limit of %d MiB", n, maxDocumentBytes>>20)
		case errors.Is(err, io.EOF):
			return documents, isJSON, nil
		case err != nil:
			return nil, isJSON, fmt.Errorf("object %d: %w", n, err)
		case d.Schema != "":
			d.file, d.Properties = name, slices.Clone(slices.DeleteFunc(d.Properties, Property.isBulky))
			documents = append(documents, d)
		}
	}
}

// stream returns a function that decodes the next object, or io.EOF.
type stream func() (decode func(into any) error, err error)

func jsonStream(text io.Reader) stream {
	decoder := json.NewDecoder(text)
	var raw json.RawMessage
	return func() (func(any) error, error) {
		return func(into any) error { return json.Unmarshal(raw, into) }, decoder.Decode(&raw)
	}
}

func yamlStream(text io.Reader) stream {
	decoder := yaml.NewDecoder(text)
	return func() (func(any) error, error) {
		node := &yaml.Node{}
		return node.Decode, decoder.Decode(node)
	}
}

// readDocument returns the zero value for an empty document, or one of an unknown schema.
func readDocument(next stream) (d document, err error) {
	decode, err := next()
	if err != nil {
		return d, err
	}
	var head *struct{ Schema string }
	if err := decode(&head); err != nil || head == nil {
		return d, err
	}
	switch head.Schema {
	case "":
		err = errors.New("it has no schema")
	case schemaPackage, schemaChannel, schemaBundle, schemaDeprecations:
		err = decode(&d)
	}
	return d, err
}
