package decode

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"
)

// The markers with which a YAML stream starts and ends a document.
const (
	startMarker = "---"
	endMarker   = "..."
)

// MaxDocumentBytes limits the text of one document. An API server takes no object over 3 MiB, but a document may be a
// List.
const MaxDocumentBytes = 16 << 20

func documentTooLarge(limit int) error {
	return fmt.Errorf("the document is larger than the limit of %d MiB", limit>>20)
}

// Document is one document of a YAML stream.
type Document struct {
	Text []byte
	// Line is the line of the stream on which Text starts.
	Line int
}

// Split cuts a YAML stream at its markers, and leaves out the blank lines, comments and directives that lead each
// document. It holds one document at a time, of at most maxBytes. An error ends the sequence, and comes with the line
// of the document at fault.
//
// Unlike apimachinery's reader, it keeps line numbers and does not lose what follows "...".
func Split(stream io.Reader, maxBytes int) iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		lines := bufio.NewScanner(stream)
		lines.Buffer(nil, maxBytes)
		lines.Split(scanLines)
		var current Document
		// expectedSize saves growing the text line by line, since the documents of a stream tend to be alike.
		expectedSize := 0
		for lineNumber := 1; ; lineNumber++ {
			if current.Text == nil {
				current.Line = lineNumber
			}
			if !lines.Scan() {
				break
			}
			line, isMarker := cutMarker(lines.Bytes())
			if isMarker && current.Text != nil {
				if !yield(current, nil) {
					return
				}
				expectedSize = min(len(current.Text), bufio.MaxScanTokenSize)
				// The next document may start on the line of the marker.
				current = Document{Line: lineNumber}
			}
			if current.Text == nil && isPreamble(line) {
				continue
			}
			if len(current.Text)+len(line) >= maxBytes {
				yield(Document{Line: current.Line}, documentTooLarge(maxBytes))
				return
			}
			if current.Text == nil {
				current.Text = make([]byte, 0, expectedSize)
			}
			// The last line gets a line feed too, which a block scalar would otherwise lose.
			current.Text = append(append(current.Text, line...), '\n')
		}
		switch err := lines.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			yield(Document{Line: current.Line}, documentTooLarge(maxBytes))
		case err != nil:
			yield(Document{Line: current.Line}, err)
		case current.Text != nil:
			yield(current, nil)
		}
	}
}

// scanLines is [bufio.ScanLines] for YAML, where a carriage return ends a line by itself too.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	searched := line
	if advance == 0 {
		// The last byte may be the first half of a line's end.
		searched = data[:max(len(data)-1, 0)]
	}
	if end := bytes.IndexByte(searched, '\r'); end >= 0 {
		return end + 1, data[:end], nil
	}
	return advance, line, err
}

// cutMarker returns a line without the document marker that it starts with, and reports whether it has one.
func cutMarker(line []byte) (rest []byte, isMarker bool) {
	rest, found := bytes.CutPrefix(line, []byte(startMarker))
	if !found {
		rest, found = bytes.CutPrefix(line, []byte(endMarker))
	}
	if !found || (len(rest) > 0 && !isBlank(rest[0])) {
		return line, false
	}
	return rest, true
}

// isPreamble reports whether a line is blank, a comment or a directive, none of which starts a document.
func isPreamble(line []byte) bool {
	content := bytes.TrimSpace(line)
	return len(content) == 0 || content[0] == '#' || line[0] == '%'
}

// JSON returns the document as one JSON value, or as several if it is a stream of JSON objects. An error ends the
// sequence. The caller checks each value with [CountValues] before it decodes it.
func (d Document) JSON() iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		if !d.isJSON() {
			value, err := yamlToJSON(d.Text)
			yield(value, d.withLinesOfStream(err))
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(d.Text))
		for read := 0; ; read++ {
			var value json.RawMessage
			err := decoder.Decode(&value)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, fmt.Errorf("after JSON object %d: %w", read, err))
				return
			}
			if !yield(value, nil) {
				return
			}
		}
	}
}

// isJSON reports whether the document is for the JSON parser. One that starts with a brace is not if it is YAML in flow
// style, or has a comment. One whose first object is JSON is otherwise, because the YAML parser stops after the first
// value and so would hide a second one that is broken.
func (d Document) isJSON() bool {
	if !startsWith(d.Text, "{") {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(d.Text))
	for read := 0; ; read++ {
		if err := decoder.Decode(&struct{}{}); err != nil {
			return read > 0 && !startsWith(d.Text[decoder.InputOffset():], "#")
		}
	}
}

// Node parses the document as YAML. Its aliases are not expanded, but it is safe to expand them. Its lines count from
// the start of the document.
func (d Document) Node() (*yamlnode.Node, error) {
	root, err := parseNode(d.Text)
	return root, d.withLinesOfStream(err)
}

// lineInError finds the line numbers in an error about YAML.
var lineInError = regexp.MustCompile(`\bline (\d+)`)

// withLinesOfStream returns an error about the document's text, with its lines counted from the start of the stream.
func (d Document) withLinesOfStream(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(lineInError.ReplaceAllStringFunc(err.Error(), func(match string) string {
		line, _ := strconv.Atoi(strings.TrimPrefix(match, "line "))
		return fmt.Sprintf("line %d", d.Line-1+line)
	}))
}

// ErrSecondDocument means that text which must be one document goes on with another.
var ErrSecondDocument = errors.New("a second document")

// OnlyDocument returns text that has one document as JSON, or nil if it has none.
func OnlyDocument(text []byte) (json.RawMessage, error) {
	var only json.RawMessage
	for document, err := range Split(bytes.NewReader(text), MaxDocumentBytes) {
		if err != nil {
			return nil, err
		}
		for value, err := range document.JSON() {
			if err != nil {
				return nil, err
			}
			if string(value) == "null" {
				continue
			}
			if only != nil {
				return nil, fmt.Errorf("line %d: %w", document.Line, ErrSecondDocument)
			}
			only = value
		}
	}
	_, err := CountValues(only, MaxObjectValues)
	return only, err
}
