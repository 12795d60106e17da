// Package signature verifies the signatures of release images.
//
// A signature is one of cosign's, or an OpenPGP message around a small JSON document that names the image's digest.
// Signatures are attached to the image in its registry, published in a [Store], or put in ConfigMaps on the cluster.
// The cryptography is left to libraries. This package decides whom to [Trust] and where to look, and limits how much it
// reads.
package signature

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/openshift/library-go/pkg/verify"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/release/sigstore"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// The prefixes of the keys of a ConfigMap that holds a [Trust].
const (
	// KeyPrefix starts a key whose value is an OpenPGP keyring, or cosign's public keys.
	KeyPrefix = "verifier-public-key-"
	// IdentityPrefix starts a key whose value is a [sigstore.Identity], in YAML or JSON.
	IdentityPrefix = "verifier-identity-"
	// StorePrefix starts a key whose value is the URL of a store.
	StorePrefix = "store-"
)

// TrustedRootKey is the key whose value is the trusted_root.json for the identities in the same ConfigMap.
const TrustedRootKey = "sigstore-trusted-root"

// VerificationAnnotation marks the ConfigMap of a release that holds its [Trust]. OpenShift's annotation does too, but
// older operators refuse a whole release if that one marks anything other than what [Trust.SuitsOlderOperators].
const VerificationAnnotation = "cvo.dev/verification-config-map"

// AdminTrustName is the name of the ConfigMap, in the operator's namespace, with the keys and stores that an admin
// adds to those of the release.
const AdminTrustName = "trusted-release-keys"

const byteOrderMark = "\ufeff"

// keyring is one trusted party. It has signed an image if any one of its keys has.
type keyring interface {
	// verify returns nil if signature is this party's signature of the image with a digest.
	verify(ctx context.Context, signature []byte, digest string) error
}

// keyrings maps the keys of a ConfigMap to the keyrings in their values.
type keyrings map[string]keyring

// cosignKeyring is a keyring of cosign's keys, or an identity.
type cosignKeyring struct{ sigstore.Signer }

func (k cosignKeyring) verify(_ context.Context, signature []byte, digest string) error {
	return k.Verify(signature, digest)
}

// Trust is a set of keyrings, and the stores that have their signatures. The zero value trusts nobody.
type Trust struct {
	keyrings keyrings
	stores   []Store
}

// Stores returns the stores.
func (t Trust) Stores() []Store { return t.stores }

// SuitsOlderOperators reports whether OpenShift's operator, and this one before it knew of cosign, can use the trust.
// They need a store, and OpenPGP keys of the types RSA or ECDSA.
func (t Trust) SuitsOlderOperators() bool {
	for _, each := range t.keyrings {
		if keyring, isOpenPGP := each.(openPGPKeyring); !isOpenPGP || len(keyring.classic) == 0 {
			return false
		}
	}
	return len(t.stores) > 0
}

// ParseTrust reads the keyrings and stores in a ConfigMap, and ignores keys that have neither prefix. Along with an
// error it returns those that it could read.
func ParseTrust(configMap *corev1.ConfigMap) (Trust, error) {
	data := map[string]string{}
	maps.Copy(data, configMap.Data)
	for key, value := range configMap.BinaryData {
		data[key] = string(value)
	}

	trust, errs := parseEntries(data)
	for i, err := range errs {
		errs[i] = fmt.Errorf(`configmap "%s/%s", %w`, configMap.Namespace, configMap.Name, err)
	}
	return trust, errors.Join(errs...)
}

func parseEntries(data map[string]string) (Trust, []error) {
	trust := Trust{keyrings: keyrings{}}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if err := trust.add(key, data[key], data[TrustedRootKey]); err != nil {
			errs = append(errs, fmt.Errorf("key %s: %w", key, err))
		}
	}
	return trust, errs
}

// add adds the keyring or the store in one entry of a ConfigMap.
func (t *Trust) add(key, value, trustedRoot string) error {
	switch {
	case strings.HasPrefix(key, KeyPrefix):
		keyring, err := parseKeyring(value)
		if err != nil {
			return err
		}
		t.keyrings[key] = keyring
	case strings.HasPrefix(key, IdentityPrefix):
		keyring, err := parseIdentity(value, trustedRoot)
		if err != nil {
			return err
		}
		t.keyrings[key] = keyring
	case strings.HasPrefix(key, StorePrefix):
		store, err := ParseStore(value)
		if err != nil {
			return err
		}
		t.stores = append(t.stores, store)
	}
	return nil
}

// parseKeyring tells cosign's keys from OpenPGP's by their PEM type.
func parseKeyring(text string) (keyring, error) {
	if !strings.Contains(text, sigstore.PublicKeyHeader) {
		keyring, err := parseOpenPGP(text)
		if err != nil {
			return nil, fmt.Errorf("it is not a public key of cosign or OpenPGP: %w", err)
		}
		return keyring, nil
	}
	signer, err := sigstore.ParseKeys([]byte(strings.TrimPrefix(text, byteOrderMark)))
	if err != nil {
		return nil, fmt.Errorf("it is not a public key of cosign: %w", err)
	}
	return cosignKeyring{signer}, nil
}

func parseIdentity(text, trustedRoot string) (keyring, error) {
	if trustedRoot == "" {
		return nil, fmt.Errorf("an identity needs the key %s beside it", TrustedRootKey)
	}
	var identity sigstore.Identity
	if err := yaml.UnmarshalStrict([]byte(text), &identity); err != nil {
		return nil, fmt.Errorf("it is not a map with issuer, and subject or subjectRegexp: %w", err)
	}
	signer, err := identity.Signer([]byte(strings.TrimPrefix(trustedRoot, byteOrderMark)))
	return cosignKeyring{signer}, err
}

// TrustOf returns what a release trusts for the updates from it, which the first verification ConfigMap among its
// selected manifests says. A release without such a ConfigMap trusts nobody.
func TrustOf(selection payload.Selection) (Trust, error) {
	manifests := slices.Concat(selection.Managed, selection.Unmanaged)
	i := slices.IndexFunc(manifests, IsVerificationConfigMap)
	if i < 0 {
		return Trust{}, nil
	}
	manifest := manifests[i]
	var configMap corev1.ConfigMap
	if err := manifest.Decode(&configMap); err != nil {
		return Trust{}, err
	}
	trust, err := ParseTrust(&configMap)
	if err != nil {
		return Trust{}, &payload.FileError{File: manifest.File, Line: manifest.Line, Err: err}
	}
	if err := trust.checkComplete(manifest); err != nil {
		return Trust{}, &payload.FileError{File: manifest.File, Line: manifest.Line, Err: err}
	}
	return trust, nil
}

// checkComplete returns an error if a release's ConfigMap lacks what its annotation calls for.
func (t Trust) checkComplete(manifest *payload.Manifest) error {
	_, isOpenShifts := manifest.Annotation(verify.ReleaseAnnotationConfigMapVerifier)
	switch {
	case isOpenShifts && (len(t.keyrings) == 0 || len(t.stores) == 0):
		return fmt.Errorf("%s needs at least one %s* and one %s* key", manifest.ID, KeyPrefix, StorePrefix)
	case len(t.keyrings) == 0:
		return fmt.Errorf("%s needs at least one %s* or %s* key", manifest.ID, KeyPrefix, IdentityPrefix)
	default:
		return nil
	}
}

// BuiltKeysID identifies the ConfigMap in which a build puts the keys that its flags name. A source never has it.
// namespace is the operator's.
func BuiltKeysID(namespace string) payload.ID {
	return payload.ID{Kind: kinds.ConfigMap.Kind, Namespace: namespace, Name: install.VerificationName}
}

// IsVerificationConfigMap reports whether a manifest says what its release trusts.
func IsVerificationConfigMap(manifest *payload.Manifest) bool {
	_, isOpenShifts := manifest.Annotation(verify.ReleaseAnnotationConfigMapVerifier)
	_, isOurs := manifest.Annotation(VerificationAnnotation)
	return (isOpenShifts || isOurs) && manifest.ID.GroupKind() == kinds.ConfigMap && !manifest.Tombstone()
}
