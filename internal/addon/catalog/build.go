package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// builder joins documents, and checks the rules between them.
type builder struct {
	packages map[string]*Package
	// versions has the name of the bundle of each version.
	versions   map[versionKey]string
	inChannel  map[*Bundle]bool
	deprecated map[*Package]bool
}

// versionKey is what no two bundles may have in common.
type versionKey struct{ packageName, version, release string }

// pass goes through the documents of one schema. do is given a document with its package, which is nil if that is yet
// to be added.
type pass struct {
	schema string
	do     func(*Package, document) error
}

func build(documents []*document) (*Catalog, error) {
	b := builder{
		packages:   map[string]*Package{},
		versions:   map[versionKey]string{},
		inChannel:  map[*Bundle]bool{},
		deprecated: map[*Package]bool{},
	}
	// Documents come in any order, so each pass relies only on those before it.
	passes := []pass{
		{schema: schemaPackage, do: b.addPackage},
		{schema: schemaBundle, do: b.addBundle},
		{schema: schemaChannel, do: b.addChannel},
		{schema: schemaDeprecations, do: b.addDeprecations},
		{schema: schemaPackage, do: orderChannels},
		{schema: schemaBundle, do: b.checkInChannel},
	}
	for _, each := range passes {
		for _, d := range documents {
			if err := b.visit(each, *d); err != nil {
				return nil, fmt.Errorf("%s: %s %q: %w", d.file, d.Schema, cmp.Or(d.Name, d.Package), err)
			}
		}
	}
	return &Catalog{Packages: b.packages}, nil
}

func (b builder) visit(current pass, d document) error {
	switch {
	case d.Schema != current.schema:
		return nil
	case d.Name == "" && d.Schema != schemaDeprecations:
		return errors.New("it has no name")
	case d.Schema == schemaPackage:
		return current.do(b.packages[d.Name], d)
	case b.packages[d.Package] == nil:
		return fmt.Errorf("its package %q is not in the catalog", d.Package)
	default:
		return current.do(b.packages[d.Package], d)
	}
}

var errRepeated = errors.New("it is repeated")

func (b builder) addPackage(existing *Package, d document) error {
	if existing != nil {
		return errRepeated
	}
	b.packages[d.Name] = &Package{Name: d.Name, Bundles: map[string]*Bundle{}}
	return nil
}

func (b builder) addBundle(p *Package, d document) error {
	traits, err := TraitsOf(d.Properties)
	version := versionKey{packageName: p.Name, version: traits.Version.String(), release: traits.release}
	switch {
	case err != nil:
		return err
	case p.Bundles[d.Name] != nil:
		return errRepeated
	case traits.Package != p.Name:
		return fmt.Errorf("it needs a property olm.package with the packageName %q", p.Name)
	case b.versions[version] != "":
		return fmt.Errorf("%s has the version %s too", b.versions[version], traits.Version)
	case d.Image == "":
		traits.Refusal = "has no image, and installing from olm.bundle.object is not supported"
	}
	b.versions[version] = d.Name
	p.Bundles[d.Name] = &Bundle{Name: d.Name, Image: d.Image, Traits: traits, Properties: d.Properties}
	return nil
}

func (b builder) addChannel(p *Package, d document) error {
	if p.Channel(d.Name) != nil {
		return errRepeated
	}
	entries := map[string]Entry{}
	for _, raw := range d.Entries {
		entry := Entry{Bundle: p.Bundles[raw.Name], Replaces: raw.Replaces, Skips: raw.Skips}
		if entry.Bundle == nil {
			return fmt.Errorf("the entry %q has no bundle in the package %s", raw.Name, p.Name)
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
	p.Channels = append(p.Channels, &Channel{Name: d.Name, Entries: chain})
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

func (b builder) addDeprecations(p *Package, d document) error {
	if b.deprecated[p] {
		return errRepeated
	}
	b.deprecated[p] = true
	for _, entry := range d.Entries {
		switch to := entry.Reference; {
		case entry.Message == "":
			return errors.New("an entry has no message")
		case to.Schema == schemaPackage && to.Name == "":
			p.Deprecation = entry.Message
		case to.Schema == schemaChannel && p.Channel(to.Name) != nil:
			p.Channel(to.Name).Deprecation = entry.Message
		case to.Schema == schemaBundle && p.Bundles[to.Name] != nil:
			p.Bundles[to.Name].Deprecation = entry.Message
		default:
			return fmt.Errorf("the package has no %s %q", to.Schema, to.Name)
		}
	}
	return nil
}

func orderChannels(p *Package, d document) error {
	first := p.Channel(d.DefaultChannel)
	if first == nil {
		return fmt.Errorf("its default channel %q does not exist", d.DefaultChannel)
	}
	rest := slices.DeleteFunc(p.Channels, func(c *Channel) bool { return c == first })
	slices.SortFunc(rest, func(a, b *Channel) int { return cmp.Compare(a.Name, b.Name) })
	p.Channels = slices.Insert(rest, 0, first)
	return nil
}

func (b builder) checkInChannel(p *Package, d document) error {
	if !b.inChannel[p.Bundles[d.Name]] {
		return errors.New("it is in no channel")
	}
	return nil
}
