package source

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cvo.dev/cluster-version-operator/internal/release/values"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

const (
	// defaultRunLevel is the run level of a component whose folder's name gives none.
	defaultRunLevel = "50"
	// orderedPrefix starts the name of a payload file that states its run level and component.
	orderedPrefix = "0000_"
)

// folderPattern matches the name of a component's folder. It captures the run level, if any, and the component.
var folderPattern = regexp.MustCompile(`^(?:([0-9]{1,2})[-_])?([a-zA-Z0-9]+(?:-[a-zA-Z0-9]+)*)$`)

// findComponents returns the components of a source, with their component.yaml read, in payload order.
func findComponents(opts Options) ([]*component, error) {
	entries, err := os.ReadDir(opts.Dir)
	if err != nil {
		return nil, err
	}
	var components []*component
	var errs []error
	for _, entry := range entries {
		if isHidden(entry.Name()) || strings.HasPrefix(entry.Name(), "_") {
			continue
		}
		c, err := componentAt(opts, entry.Name())
		errs = append(errs, err)
		if c != nil {
			components = append(components, c)
		}
	}
	slices.SortStableFunc(components, func(a, b *component) int { return cmp.Compare(a.prefix, b.prefix) })

	// A chart that another component names is not a component by itself.
	charts := localCharts(components)
	components = slices.DeleteFunc(components, func(c *component) bool {
		return c.configFile == "" && charts.has(c.dir)
	})
	return components, errors.Join(errs...)
}

// componentAt returns the component for one entry of the source folder. It returns nil for a file that is no manifest,
// such as a README.
func componentAt(opts Options, name string) (*component, error) {
	path := filepath.Join(opts.Dir, name)
	// Stat follows symbolic links, so a component's folder may be one.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	switch {
	case info.IsDir():
	case name == values.SchemaFile:
		return nil, nil
	case name == chartFile || isKustomizationName(name):
		const format = "%s: a source is a folder of components; move all this into a folder in it, such as 50-app/"
		return nil, fmt.Errorf(format, path)
	case isManifest(name) && strings.HasPrefix(name, "values."):
		const format = "%s: a source has only the schema of its values, as %s; keep a cluster's values outside it"
		return nil, fmt.Errorf(format, path, values.SchemaFile)
	case isManifest(name):
		return nil, &payload.FileError{
			File: path,
			Err:  errors.New("a manifest must be in a component's folder, such as 50-app/"),
		}
	default:
		return nil, nil
	}
	match := folderPattern.FindStringSubmatch(name)
	if match == nil {
		return nil, fmt.Errorf(
			"%s: a folder's name must be [<run level>-]<component>, in letters, digits and dashes",
			path,
		)
	}
	c := &component{
		opts:   opts,
		dir:    path,
		name:   match[2],
		prefix: fmt.Sprintf("%s%02s_%s_", orderedPrefix, cmp.Or(match[1], defaultRunLevel), match[2]),
	}
	if err := c.readConfig(); err != nil {
		return nil, err
	}
	return c, nil
}

// pathSet holds files and folders, however their paths are written.
type pathSet []os.FileInfo

func (s *pathSet) add(path string) {
	if info, err := os.Stat(path); err == nil {
		*s = append(*s, info)
	}
}

func (s *pathSet) has(path string) bool {
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(*s, func(member os.FileInfo) bool { return os.SameFile(member, info) })
}

// localCharts returns the chart folders and the values files that any component.yaml names. They are no manifests,
// wherever they are.
func localCharts(components []*component) pathSet {
	var paths pathSet
	for _, c := range components {
		helm := c.config.Helm
		if helm == nil {
			continue
		}
		if c.configFile != "" && !helm.isRemote() {
			paths.add(c.pathOf(helm.Chart))
		}
		for _, file := range helm.ValuesFiles {
			paths.add(c.pathOf(file))
		}
	}
	return paths
}

// findManifestFiles returns the manifest files in a folder, at any depth. It leaves out what skipped has.
func (c *component) findManifestFiles(dir string, skipped pathSet) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []string
	var errs []error
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case isHidden(entry.Name()), path == c.configFile, skipped.has(path):
		case entry.IsDir() && c.findRenderer(path) != "":
			const format = "%s: a chart or a kustomization must be a component's own folder, or be named by one; " +
				"to keep it in the source, use a top folder whose name starts with _"
			errs = append(errs, fmt.Errorf(format, c.findRenderer(path)))
		case entry.IsDir():
			below, err := c.findManifestFiles(path, skipped)
			files = append(files, below...)
			errs = append(errs, err)
		case isManifest(entry.Name()):
			files = append(files, path)
		case isLinkToFolder(entry, path):
			c.warn(path, "a link to a folder is not followed within a component")
		}
	}
	return files, errors.Join(errs...)
}

func isLinkToFolder(entry os.DirEntry, path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && entry.Type()&os.ModeSymlink != 0
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

func isManifest(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return slices.Contains([]string{".yaml", ".yml", ".json"}, extension)
}
