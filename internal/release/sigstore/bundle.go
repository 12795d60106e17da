package sigstore

import (
	"errors"
	"slices"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"google.golang.org/protobuf/encoding/protojson"
)

var errInvalidBundle = errors.New("it is not a valid Sigstore bundle")

// parsedBundle is a bundle with an in-toto statement in it. Nothing of it has been verified.
type parsedBundle struct {
	bundle *bundle.Bundle
	// predicate is the statement's predicate type.
	predicate string
	// hadWithdrawnEntry is true if a log entry was left out of the bundle. See [isWithdrawn].
	hadWithdrawnEntry bool
}

func parseBundle(document []byte) (parsedBundle, error) {
	var content protobundle.Bundle
	if err := protojson.Unmarshal(document, &content); err != nil {
		return parsedBundle{}, errInvalidBundle
	}
	// The library refuses a whole bundle for such an entry, although the signature of a key needs no entry at all.
	material := content.GetVerificationMaterial()
	hadWithdrawnEntry := slices.ContainsFunc(material.GetTlogEntries(), isWithdrawn)
	if hadWithdrawnEntry {
		material.TlogEntries = slices.DeleteFunc(material.GetTlogEntries(), isWithdrawn)
	}

	valid, err := bundle.NewBundle(&content)
	if err != nil {
		return parsedBundle{}, errInvalidBundle
	}
	envelope, err := valid.Envelope()
	if err != nil {
		return parsedBundle{}, errors.New("it is the signature of a file, and not of an image")
	}
	statement, err := envelope.Statement()
	if err != nil {
		return parsedBundle{}, errors.New("it holds no in-toto statement")
	}
	return parsedBundle{
		bundle:            valid,
		predicate:         statement.GetPredicateType(),
		hadWithdrawnEntry: hadWithdrawnEntry,
	}, nil
}

// isWithdrawn reports whether a log entry has the type that cosign 3.0 makes in Rekor v2. Sigstore has withdrawn that
// type, and its library can no longer check it: https://github.com/sigstore/sigstore-go/pull/627.
func isWithdrawn(entry *protorekor.TransparencyLogEntry) bool {
	entryType := entry.GetKindVersion()
	return entryType.GetKind() == "dsse" && entryType.GetVersion() == "0.0.2"
}

// IsAttestation reports whether a document is a bundle that says something other than that an image is signed.
func IsAttestation(document []byte) bool {
	parsed, err := parseBundle(document)
	return err == nil && parsed.predicate != SignPredicate
}
