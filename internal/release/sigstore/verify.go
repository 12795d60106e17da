package sigstore

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sigstore/sigstore-go/pkg/verify"
)

const (
	// BundleMediaType is that of the bundles which cosign writes.
	BundleMediaType = BundleMediaTypePrefix + ".v0.3+json"
	// BundleMediaTypePrefix starts that of a bundle of any version.
	BundleMediaTypePrefix = "application/vnd.dev.sigstore.bundle"
	// SignPredicate is the predicate type of a statement that is a signature. Any other makes it an attestation, which
	// says something about an image and does not vouch for it.
	SignPredicate = "https://sigstore.dev/cosign/sign/v1"
	// PredicateAnnotation repeats the predicate type in the manifest around a bundle. Nothing signs it.
	PredicateAnnotation = "dev.sigstore.bundle.predicateType"
)

// ErrOtherFormat means that a document is not one of cosign's. It may be an OpenPGP signature.
var ErrOtherFormat = errors.New("it is not a cosign signature")

// Verify returns nil if document is this signer's signature of the image with a digest. document is the JSON of a
// bundle, or of a [Legacy].
func (s Signer) Verify(document []byte, digest string) error {
	hash, err := v1.NewHash(digest)
	if err != nil {
		return err
	}
	var legacy Legacy
	if err := json.Unmarshal(document, &legacy); err != nil {
		return ErrOtherFormat
	}
	if legacy.Payload != nil {
		return s.verifyLegacy(legacy, hash)
	}
	return s.verifyBundle(document, hash)
}

func (s Signer) verifyBundle(document []byte, digest v1.Hash) error {
	parsed, err := parseBundle(document)
	if err != nil {
		return err
	}
	if parsed.predicate != SignPredicate {
		return fmt.Errorf("it is an attestation of the type %q", parsed.predicate)
	}
	sum, err := hex.DecodeString(digest.Hex)
	if err != nil {
		return err
	}
	err = s.verifyEntity(parsed.bundle, verify.WithArtifactDigest(digest.Algorithm, sum))
	if err != nil && s.IsKeyless() && parsed.hadWithdrawnEntry {
		const note = "a log entry of a type that Rekor v2 has withdrawn was ignored, and cosign 3.1 makes one that counts"
		return fmt.Errorf("%w; %s", err, note)
	}
	return err
}

func (s Signer) verifyEntity(entity verify.SignedEntity, artifact verify.ArtifactPolicyOption) error {
	err := errors.New("the signer has no key")
	for _, verifier := range s.verifiers {
		if _, err = verifier.Verify(entity, verify.NewPolicy(artifact, s.policy)); err == nil {
			return nil
		}
	}
	return err
}

// IsKeyless reports whether the signer is an [Identity].
func (s Signer) IsKeyless() bool { return len(s.keys) == 0 }
