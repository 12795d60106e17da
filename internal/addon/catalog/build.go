package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// build joins documents into packages. It lets go of a package's documents once it has that package, so that a large
// catalog is not in memory twice.
func build(documents []*document) (*Catalog, error) {
	byPackage := map[string][]*document{}
	for _, d := range documents {
		byPackage[d.packageName()] = append(byPackage[d.packageName()], d)
	}
	catalog := &Catalog{Packages: map[string]*Package{}}
	for _, name := range slices.Sorted(maps.Keys(byPackage)) {
		built, err := buildPackage(byPackage[name])
		if err != nil {
			return nil, err
		}
		catalog.Packages[name] = built
		delete(byPackage, name)
	}
	return catalog, nil
}

// builder joins the documents of one package, and checks the rules between them.
type builder struct {
	// pkg is nil until the package's own document has been added.
	pkg *Package
	// versions has the name of the bundle of each version.
	versions        map[versionKey]string
	inChannel       map[*Bundle]bool
	hasDeprecations bool
}

// versionKey is what no two bundles of a package may have in common.
type versionKey struct{ version, release string }

// pass goes through the documents of one schema.
type pass struct {
	schema string
	do     func(document) error
}

func buildPackage(documents []*document) (*Package, error) {
	b := &builder{versions: map[versionKey]string{}, inChannel: map[*Bundle]bool{}}
	// Documents come in any order, so each pass relies only on those before it.
	passes := []pass{
		{schema: schemaPackage, do: b.addPackage},
		{schema: schemaBundle, do: b.addBundle},
		{schema: schemaChannel, do: b.addChannel},
		{schema: schemaDeprecations, do: b.addDeprecations},
		{schema: schemaPackage, do: b.orderChannels},
		{schema: schemaBundle, do: b.checkInChannel},
	}
	for _, each := range passes {
		for _, d := range documents {
			if err := b.visit(each, *d); err != nil {
				return nil, fmt.Errorf("%s: %s %q: %w", d.file, d.Schema, cmp.Or(d.Name, d.Package), err)
			}
		}
	}
	return b.pkg, nil
}

func (b *builder) visit(current pass, d document) error {
	switch {
	case d.Schema != current.schema:
		return nil
	case d.Name == "" && d.Schema != schemaDeprecations:
		return errors.New("it has no name")
	case b.pkg == nil && d.Schema != schemaPackage:
		return fmt.Errorf("its package %q is not in the catalog", d.Package)
	default:
		return current.do(d)
	}
}

var errRepeated = errors.New("it is repeated")

func (b *builder) addPackage(d document) error {
	if b.pkg != nil {
		return errRepeated
	}
	b.pkg = &Package{Name: d.Name, Bundles: map[string]*Bundle{}}
	return nil
}

func (b *builder) addBundle(d document) error {
	traits, err := TraitsOf(d.Properties)
	version := versionKey{version: traits.Version.String(), release: traits.release}
	switch {
	case err != nil:
		return err
	case b.pkg.Bundles[d.Name] != nil:
		return errRepeated
	case traits.Package != b.pkg.Name:
		return fmt.Errorf("it needs a property olm.package with the packageName %q", b.pkg.Name)
	case b.versions[version] != "":
		return fmt.Errorf("%s has the version %s too", b.versions[version], traits.Version)
	case d.Image == "":
		traits.Refusal = "has no image, and installing from olm.bundle.object is not supported"
	}
	b.versions[version] = d.Name
	b.pkg.Bundles[d.Name] = &Bundle{Name: d.Name, Image: d.Image, Traits: traits, Properties: d.Properties}
	return nil
}

func (b *builder) addChannel(d document) error {
	if b.pkg.Channel(d.Name) != nil {
		return errRepeated
	}
	entries := map[string]Entry{}
	for _, raw := range d.Entries {
		entry := Entry{Bundle: b.pkg.Bundles[raw.Name], Replaces: raw.Replaces, Skips: raw.Skips}
		if entry.Bundle == nil {
			return fmt.Errorf("the entry %q has no bundle in the package %s", raw.Name, b.pkg.Name)
		}
		if _, repeated := entries[raw.Name]; repeated {
			return fmt.Errorf("the entry %q is repeated", raw.Name)
		}
		if raw.SkipRange != "" {
			var err error
			if entry.SkipRange, err = parseRange(raw.SkipRange); err != nil {
				return fmt.Errorf("the skipRange of %q: %w", raw.Name, err)
			}
		}
		entries[raw.Name] = entry
		b.inChannel[entry.Bundle] = true
	}
	chain, err := fromHead(entries)
	b.pkg.Channels = append(b.pkg.Channels, &Channel{Name: d.Name, Entries: chain})
	return err
}

// fromHead follows replaces from a channel's head, and returns the entries that nobody skips.
func fromHead(entries map[string]Entry) ([]Entry, error) {
	skipped := map[string]bool{}
	replaced := map[string]bool{}
	for _, entry := range entries {
		replaced[entry.Replaces] = true
		for _, name := range entry.Skips {
			skipped[name] = true
		}
	}
	names := slices.Sorted(maps.Keys(entries))
	heads := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return skipped[name] || replaced[name] })
	if len(heads) != 1 {
		return nil, fmt.Errorf("it must have one head, an entry that no other replaces or skips, and has %q", heads)
	}
	var chain []Entry
	reached := map[string]bool{}
	for entry := entries[heads[0]]; entry.Bundle != nil; entry = entries[entry.Replaces] {
		if reached[entry.Name] {
			return nil, fmt.Errorf("replaces leads in a cycle through %q", entry.Name)
		}
		reached[entry.Name] = true
		if !skipped[entry.Name] {
			chain = append(chain, entry)
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !reached[name] && !skipped[name] }); i >= 0 {
		return nil, fmt.Errorf("the entry %q is neither skipped nor on the head's chain of replaces", names[i])
	}
	return chain, nil
}

func (b *builder) addDeprecations(d document) error {
	if b.hasDeprecations {
		return errRepeated
	}
	b.hasDeprecations = true
	for _, entry := range d.Entries {
		switch to := entry.Reference; {
		case entry.Message == "":
			return errors.New("an entry has no message")
		case to.Schema == schemaPackage && to.Name == "":
			b.pkg.Deprecation = entry.Message
		case to.Schema == schemaChannel && b.pkg.Channel(to.Name) != nil:
			b.pkg.Channel(to.Name).Deprecation = entry.Message
		case to.Schema == schemaBundle && b.pkg.Bundles[to.Name] != nil:
			b.pkg.Bundles[to.Name].Deprecation = entry.Message
		default:
			return fmt.Errorf("the package has no %s %q", to.Schema, to.Name)
		}
	}
	return nil
}

func (b *builder) orderChannels(d document) error {
	first := b.pkg.Channel(d.DefaultChannel)
	if first == nil {
		return fmt.Errorf("its default channel %q does not exist", d.DefaultChannel)
	}
	rest := slices.DeleteFunc(b.pkg.Channels, func(c *Channel) bool { return c == first })
	slices.SortFunc(rest, func(a, b *Channel) int { return cmp.Compare(a.Name, b.Name) })
	b.pkg.Channels = slices.Insert(rest, 0, first)
	return nil
}

func (b *builder) checkInChannel(d document) error {
	if !b.inChannel[b.pkg.Bundles[d.Name]] {
		return errors.New("it is in no channel")
	}
	return nil
}
