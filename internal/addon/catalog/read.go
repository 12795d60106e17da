package catalog

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"
	"sync/atomic"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/semaphore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cvo.dev/cluster-version-operator/pkg/decode"
)

const (
	// maxParallelBytes limits the total size of the objects that are parsed at once. A larger one is parsed alone.
	maxParallelBytes = 2 << 20
	// maxKeys limits the keys of one YAML map, because the time to decode it grows with their square.
	maxKeys = 10_000
)

var errCatalogTooLarge = fmt.Errorf("once it is decoded, the catalog is past its limit of %d MiB", maxFootprint>>20)

// reader reads the files of one catalog. It holds one object of a file at a time, and keeps the little of it that is
// needed. It is safe for concurrent use.
type reader struct {
	fsys fs.FS
	// parsing has maxParallelBytes to give out.
	parsing *semaphore.Weighted
	// footprint is the memory that has been kept so far.
	footprint atomic.Int64
}

// format is one of the two ways in which a file holds its objects.
type format struct {
	// split returns the text of each object. An error ends the sequence.
	split func(io.Reader) iter.Seq2[decode.Document, error]
	// parse returns a function that fills a Go type from an object.
	parse func(decode.Document) (unmarshal func(into any) error, err error)
}

var (
	jsonFormat = format{split: splitJSON, parse: parseJSON}
	yamlFormat = format{split: splitYAML, parse: parseYAML}
)

func (r *reader) readFile(name string) ([]*document, error) {
	documents, isJSON, err := r.readStream(name, true)
	// YAML may begin with a brace too.
	if _, notJSON := errors.AsType[*json.SyntaxError](err); isJSON && notJSON {
		if asYAML, _, errYAML := r.readStream(name, false); errYAML == nil {
			return asYAML, nil
		}
	}
	return documents, err
}

func (r *reader) readStream(name string, mayBeJSON bool) (documents []*document, isJSON bool, _ error) {
	file, err := r.fsys.Open(name)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	text := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), 64<<10)
	start, _ := text.Peek(512)
	isJSON = mayBeJSON && bytes.HasPrefix(bytes.TrimSpace(start), []byte("{"))
	format := yamlFormat
	if isJSON {
		format = jsonFormat
	}

	objects := 0
	for object, err := range format.split(text) {
		objects++
		var d document
		if err == nil {
			d, err = r.readDocument(format, object)
		}
		if err != nil {
			return nil, isJSON, fmt.Errorf("object %d: %w", objects, err)
		}
		if d.Schema != "" {
			d.file = name
			documents = append(documents, &d)
		}
	}
	return documents, isJSON, nil
}

// readDocument returns the zero value for an empty document, or one of an unknown schema.
func (r *reader) readDocument(format format, unparsed decode.Document) (document, error) {
	weight := int64(min(len(unparsed.Text), maxParallelBytes))
	// This fails only if the context ends.
	_ = r.parsing.Acquire(context.Background(), weight)
	defer r.parsing.Release(weight)
	if r.footprint.Load() > maxFootprint {
		return document{}, errCatalogTooLarge
	}

	unmarshal, err := format.parse(unparsed)
	if err != nil {
		return document{}, err
	}
	var head *struct{ Schema string }
	if err := unmarshal(&head); err != nil || head == nil {
		return document{}, err
	}
	if head.Schema == "" {
		return document{}, errors.New("it has no schema")
	}
	if !slices.Contains([]string{schemaPackage, schemaChannel, schemaBundle, schemaDeprecations}, head.Schema) {
		return document{}, nil
	}

	var d document
	if err := unmarshal(&d); err != nil {
		return document{}, err
	}
	d.Properties = slices.Clone(slices.DeleteFunc(d.Properties, Property.isBulky))
	if r.footprint.Add(int64(d.footprint())) > maxFootprint {
		return document{}, errCatalogTooLarge
	}
	return d, nil
}

func splitJSON(text io.Reader) iter.Seq2[decode.Document, error] {
	return func(yield func(decode.Document, error) bool) {
		limited := &io.LimitedReader{R: text}
		decoder := json.NewDecoder(limited)
		for {
			limited.N = maxDocumentBytes
			var raw json.RawMessage
			err := decoder.Decode(&raw)
			if limited.N == 0 {
				err = fmt.Errorf("the document is larger than the limit of %d MiB", maxDocumentBytes>>20)
			}
			if errors.Is(err, io.EOF) || !yield(decode.Document{Text: raw}, err) || err != nil {
				return
			}
		}
	}
}

func parseJSON(object decode.Document) (func(any) error, error) {
	if _, err := decode.CountValues(object.Text, decode.MaxObjectValues); err != nil {
		return nil, err
	}
	return func(into any) error { return json.Unmarshal(object.Text, into) }, nil
}

func splitYAML(text io.Reader) iter.Seq2[decode.Document, error] {
	return decode.Split(text, maxDocumentBytes)
}

func parseYAML(object decode.Document) (func(any) error, error) {
	short := decode.Document{Text: withoutBulkyValues(object.Text), Line: object.Line}
	node, err := short.Node()
	if err != nil {
		// Only the whole text can show that the object is at fault.
		node, err = object.Node()
	}
	if err != nil {
		return nil, err
	}
	if err := dropRepeatedKeys(node); err != nil {
		return nil, err
	}
	return func(into any) error {
		err := node.Decode(into)
		if mismatches, ok := errors.AsType[*yaml.TypeError](err); ok {
			// There may be one for each item of a long list.
			return errors.New(mismatches.Errors[0])
		}
		return err
	}, nil
}

// dropRepeatedKeys keeps only the last value of a key that a map repeats, as the JSON parser does. The YAML decoder
// would compare each key with every other, and keep an error for each pair that is equal.
func dropRepeatedKeys(node *yaml.Node) error {
	if node.Kind == yaml.MappingNode {
		// In a mapping, keys and values alternate.
		if len(node.Content)/2 > maxKeys {
			return fmt.Errorf("a map is past the limit of %d keys", maxKeys)
		}
		lastValue := map[string]*yaml.Node{}
		for entry := range slices.Chunk(node.Content, 2) {
			lastValue[entry[0].Value] = entry[1]
		}
		kept := node.Content[:0]
		for entry := range slices.Chunk(node.Content, 2) {
			if lastValue[entry[0].Value] == entry[1] {
				kept = append(kept, entry...)
			}
		}
		node.Content = kept
	}
	for _, child := range node.Content {
		if err := dropRepeatedKeys(child); err != nil {
			return err
		}
	}
	return nil
}
