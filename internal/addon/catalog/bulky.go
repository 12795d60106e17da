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

// withoutBulkyValues returns an object's YAML with empty lines in place of the values of its bulky properties, since
// parsing those takes longer than all else in loading a catalog. It finds only those that are laid out as by opm.
//
// The result may be invalid where the text is not, as when a value defines an anchor.
func withoutBulkyValues(text []byte) []byte {
	var short []byte
	for {
		match := propertyStart.FindSubmatchIndex(text)
		if match == nil {
			return append(short, text...)
		}
		property := Property{Type: string(text[match[2]:match[3]])}
		// The last line feed stays with the rest, where it may start the next match.
		valueStart := match[1] - 1
		short = append(short, text[:valueStart]...)
		text = text[valueStart:]
		if property.isBulky() {
			size, lines := measureValue(text[1:])
			short = append(short, bytes.Repeat([]byte("\n"), lines)...)
			text = text[size:]
		}
	}
}

// measureValue returns the bytes and the whole lines of the property's value with which text starts.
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
	return size, lines
}
