package catalog

import (
	"bytes"
	"regexp"
	"slices"
)

// bulkyTypes are the types of the properties that hold manifests, or text for display. They are most of a catalog's
// text, and nothing here needs them.
var bulkyTypes = []string{"olm.bundle.object", "olm.csv.metadata"}

func (p Property) isBulky() bool { return slices.Contains(bulkyTypes, p.Type) }

// propertyStart matches the start of a property, up to its value, in the layout in which opm writes YAML.
var propertyStart = regexp.MustCompile(`\n- type: (\S+)\n  value:\n`)

// valueIndent starts each line of a property's value in that layout, unless the line is empty.
var valueIndent = []byte("    ")

// nextItem matches the start of what follows a property in that layout: another property, a key of the object, or nothing.
var nextItem = regexp.MustCompile(`^(- |[a-z]|$)`)

// rareLineBreaks end a line for the YAML parser, as a line feed does.
var rareLineBreaks = [][]byte{[]byte("\u0085"), []byte("\u2028"), []byte("\u2029")}

// withoutBulkyValues returns an object's YAML with empty lines in place of the values of its bulky properties, since
// parsing those takes longer than all else in loading a catalog. It finds only those that are laid out as by opm.
//
// It relies on YAML's rule that each line of a value is indented. The parser lets quoted text break that rule, and the
// result is then nearly always invalid.
func withoutBulkyValues(whole []byte) []byte {
	if slices.ContainsFunc(rareLineBreaks, func(lineBreak []byte) bool { return bytes.Contains(whole, lineBreak) }) {
		return whole
	}
	var short []byte
	rest := whole
	for match := propertyStart.FindSubmatchIndex(rest); match != nil; match = propertyStart.FindSubmatchIndex(rest) {
		property := Property{Type: string(rest[match[2]:match[3]])}
		// The last line feed stays with the rest, where it may start the next match.
		valueStart := match[1] - 1
		short = append(short, rest[:valueStart]...)
		rest = rest[valueStart:]
		if property.isBulky() {
			size, lines := measureValue(rest[1:])
			short = append(short, bytes.Repeat([]byte("\n"), lines)...)
			rest = rest[size:]
		}
	}
	short = append(short, rest...)
	// An asterisk may be an alias, whose anchor may be in a value that has been left out.
	if bytes.ContainsRune(short, '*') {
		return whole
	}
	return short
}

// measureValue returns the bytes and the lines of the value with which text starts. They are zero unless its property
// ends with it.
func measureValue(text []byte) (size, lines int) {
	for line := range bytes.Lines(text) {
		isEmpty := len(line) == 1
		isInValue := isEmpty || bytes.HasPrefix(line, valueIndent)
		if !isInValue || !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		size += len(line)
		lines++
	}
	if !nextItem.Match(text[size:]) {
		return 0, 0
	}
	return size, lines
}
