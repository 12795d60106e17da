package decode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	yamlnode "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

const (
	// maxIndicators limits the characters in a document that can start an entry of a list or a map. There is about one
	// in each line. A parser's memory grows with the entries, and only a parser can tell which of these are mere text.
	// The limit lets the largest ConfigMap consist of single digits and commas.
	maxIndicators = 600_000

	// Aliases may make a document maxGrowth times as large as its text, or minAllowance bytes if that is more. They may
	// never add more than maxAddedBytes.
	maxGrowth     = 10
	minAllowance  = 256 << 10
	maxAddedBytes = 2 << 20
	// nodeBytes is the least that a node adds to JSON: its quotes or brackets, and a separator.
	nodeBytes = 3
)

var (
	// possibleAnchor saves a second parse of most documents, since there is no alias without an anchor. The zero
	// byte is for UTF-16, which the parser takes too.
	possibleAnchor = regexp.MustCompile(`&[\w\x00-]`)
	unknownAnchor  = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

var (
	errTooMuchPunctuation = fmt.Errorf(
		"the document is past the limit of %d punctuation marks, such as commas and colons; split it", maxIndicators)
	errAliasesTooLarge = fmt.Errorf(
		"its YAML aliases expand the document to more than %d times its size, or by more than %d MiB",
		maxGrowth, maxAddedBytes>>20)
)

// yamlToJSON converts one YAML document, if it is within the limits.
func yamlToJSON(text []byte) ([]byte, error) {
	if err := checkLimits(text); err != nil {
		return nil, err
	}
	value, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, explainFailure(text)
	}
	return value, nil
}

// checkLimits is like [parseNode], but parses only if that is the way to find out.
func checkLimits(text []byte) error {
	// A document that starts with a brace, or is indented, can end before its text does.
	mayEndEarly := startsWith(text, "{") || bytes.HasPrefix(text, []byte(" "))
	if mayEndEarly || possibleAnchor.Match(text) {
		_, err := parseNode(text)
		return err
	}
	return checkPunctuation(text)
}

// parseNode parses one YAML document, if it is within the limits. A tree of nodes has its aliases unexpanded.
func parseNode(text []byte) (*yamlnode.Node, error) {
	if err := checkPunctuation(text); err != nil {
		return nil, err
	}
	var root yamlnode.Node
	decoder := yamlnode.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&root)
	if err == nil {
		// The parser stops at the end of the first value, and objects to what follows only when it is asked for more.
		err = decoder.Decode(&yamlnode.Node{})
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, syntaxError(text, err)
	}
	// An alias starts with an asterisk.
	if bytes.IndexByte(text, '*') < 0 {
		return &root, nil
	}
	size := len(bytes.TrimSpace(text))
	allowance := min(max(minAllowance, maxGrowth*size)-size, maxAddedBytes)
	aliases := expansion{ofAnchor: map[*yamlnode.Node]int{}}
	aliases.measure(&root)
	if aliases.added > allowance {
		return nil, errAliasesTooLarge
	}
	return &root, nil
}

// checkPunctuation returns an error if a document may have too many entries in its lists and maps to be parsed.
func checkPunctuation(text []byte) error {
	if len(text) <= maxIndicators {
		return nil
	}
	indicators := 0
	for i, char := range text {
		switch char {
		case ',', '[', '{', ':', '?':
			indicators++
		case '<', '>', '&':
			// These start no entry, but each takes six bytes as JSON.
			indicators++
		case '-':
			// A dash starts an entry only before white space, some of which is not ASCII.
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] >= utf8.RuneSelf {
				indicators++
			}
		}
	}
	if indicators > maxIndicators {
		return errTooMuchPunctuation
	}
	return nil
}

// expansion measures nodes as if their aliases were expanded.
type expansion struct {
	ofAnchor map[*yamlnode.Node]int
	// added is the size of all that the aliases so far stand for.
	added int
}

// measure returns the size of a node. It stops at the first size that no alias may have, and so cannot overflow.
func (e *expansion) measure(node *yamlnode.Node) int {
	if node.Kind == yamlnode.AliasNode {
		// An anchor comes before its aliases. It has no size yet only if it contains itself, which conversion refuses.
		e.added += e.ofAnchor[node.Alias]
		return e.ofAnchor[node.Alias]
	}
	size := nodeBytes + len(node.Value)
	for _, child := range node.Content {
		size = min(size+e.measure(child), maxAddedBytes+1)
	}
	if node.Anchor != "" {
		e.ofAnchor[node] = size
	}
	return size
}

// explainFailure says why text could not be converted. The converter's own error may quote values.
func explainFailure(text []byte) error {
	root, err := parseNode(text)
	if err != nil {
		return err
	}
	if err := findBadNode(root); err != nil {
		return err
	}
	return errors.New("the YAML has no JSON form; look for an empty key, .nan, .inf, or an anchor that contains itself")
}

// syntaxError returns the parser's error. Its messages are fixed sentences, but for that about an unknown anchor.
func syntaxError(text []byte, err error) error {
	match := unknownAnchor.FindStringSubmatch(err.Error())
	if match == nil {
		return err
	}
	before, _, _ := bytes.Cut(text, []byte("*"+match[1]))
	line := bytes.Count(before, []byte("\n")) + 1
	return fmt.Errorf("line %d: a value that starts with * is an alias, and this one has no anchor; quote it", line)
}

// findBadNode returns an error about the first node that JSON cannot hold, or nil if it finds none.
func findBadNode(node *yamlnode.Node) error {
	if node.Kind == yamlnode.ScalarNode && node.Decode(new(any)) != nil {
		return fmt.Errorf("line %d: a value is not of the type that its tag names", node.Line)
	}
	for i, child := range node.Content {
		// In a mapping, keys and values alternate.
		isKey := node.Kind == yamlnode.MappingNode && i%2 == 0
		if isKey && (child.Kind == yamlnode.MappingNode || child.Kind == yamlnode.SequenceNode) {
			return fmt.Errorf(
				"line %d: a key is a map or a list, as in a value that starts with {{; quote it",
				child.Line,
			)
		}
		if err := findBadNode(child); err != nil {
			return err
		}
	}
	return nil
}
