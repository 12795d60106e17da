package cvoctl

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/release/releaseimage"
	"cvo.dev/cluster-version-operator/internal/release/signature"
	"cvo.dev/cluster-version-operator/internal/release/sigstore"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// trustFlags holds the flags that say who must have signed a release. Those of an identity are named as cosign's are.
type trustFlags struct {
	publicKeyFile   string
	identity        sigstore.Identity
	trustedRootFile string
	store           string
}

// addFlags takes what must be signed, as in "later releases".
func (f *trustFlags) addFlags(cmd *cobra.Command, signed string) {
	flags := cmd.Flags()
	flags.StringVar(&f.publicKeyFile, "public-key", "",
		"Public key of cosign or OpenPGP that "+signed+" must be signed with.")
	flags.StringVar(&f.identity.Subject, "certificate-identity", "",
		"Email address or URI of the keyless signer, in place of --public-key.")
	flags.StringVar(&f.identity.SubjectRegexp, "certificate-identity-regexp", "",
		"Regular expression, in place of --certificate-identity.")
	flags.StringVar(&f.identity.Issuer, "certificate-oidc-issuer", "", "Issuer that vouches for the keyless signer.")
	flags.StringVar(&f.trustedRootFile, "trusted-root", "", "trusted_root.json of the keyless signer's Sigstore.")
	flags.StringVar(
		&f.store,
		"signature-store",
		"",
		"URL of a store that has the signatures, if the registry does not.",
	)
	cmd.MarkFlagsMutuallyExclusive("public-key", "certificate-identity", "certificate-identity-regexp")
	cmd.MarkFlagsMutuallyExclusive("public-key", "certificate-oidc-issuer")
	cmd.MarkFlagsRequiredTogether("certificate-oidc-issuer", "trusted-root")
}

// refuseEmpty returns an error for a flag that is given with no value, as by a shell variable that is not set. Taking it
// for absent would skip the verification that was asked for.
func (f *trustFlags) refuseEmpty(cmd *cobra.Command) error {
	for _, name := range []string{"public-key", "certificate-identity", "certificate-identity-regexp"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}

// spec reads and checks the files. It is empty if no flag is given.
func (f *trustFlags) spec() (signature.Spec, error) {
	spec := signature.Spec{Identity: f.identity}
	hasSubject := f.identity.Subject != "" || f.identity.SubjectRegexp != ""
	if _, err := regexp.Compile(f.identity.SubjectRegexp); err != nil {
		return spec, fmt.Errorf("--certificate-identity-regexp: %w", err)
	}
	var err error
	switch {
	case hasSubject != (f.identity.Issuer != ""):
		return spec, errors.New("--certificate-identity, --certificate-oidc-issuer and --trusted-root go together")
	case f.publicKeyFile != "":
		spec.PublicKey, err = readPublicKey(f.publicKeyFile)
	case hasSubject:
		var root []byte
		root, err = readTextFile(f.trustedRootFile)
		spec.TrustedRoot = string(root)
	case f.store != "":
		return spec, errors.New("--signature-store needs --public-key")
	}
	if err == nil {
		_, err = spec.Trust()
	}
	if err != nil {
		return spec, fmt.Errorf("%s: %w", cmp.Or(f.publicKeyFile, f.trustedRootFile), err)
	}
	if _, err := signature.ParseStore(f.store); f.store != "" && err != nil {
		return spec, fmt.Errorf("--signature-store: %w", err)
	}
	spec.Store = f.store
	return spec, nil
}

// readPublicKey refuses a file that also holds a private key, because the whole file is published in a release.
func readPublicKey(file string) (string, error) {
	if isKMSReference(file) {
		return "", errors.New("it must be a file; cosign public-key --key writes one for a key in a KMS")
	}
	key, err := readTextFile(file)
	if err != nil {
		return "", err
	}
	if !bytes.Contains(key, []byte("PUBLIC KEY")) || bytes.Contains(key, []byte("PRIVATE KEY")) {
		return "", errNoPublicKey
	}
	return string(key), nil
}

// isKMSReference reports whether a key is named as cosign names one that is not in a file, such as awskms:///alias/a.
func isKMSReference(key string) bool { return strings.Contains(key, "://") }

var errNoPublicKey = errors.New(
	"it must hold only an armored public key, such as cosign.pub or what gpg --armor --export writes",
)

// verifyRelease returns an error unless a release in a registry has the signature that spec asks for.
func verifyRelease(
	ctx context.Context,
	access releaseimage.Access,
	release *payload.Release,
	spec signature.Spec,
) error {
	trust, err := spec.Trust()
	if err != nil {
		return err
	}
	verifier := signature.Verifier{
		Release: trust,
		Stores:  storesFor(release, trust),
		Egress:  access.Egress,
		Registry: func(ctx context.Context, isEnough func([][]byte) bool) ([][]byte, error) {
			return signature.FetchAttached(ctx, access, release.Image, isEnough)
		},
	}
	_, err = verifier.Verify(ctx, releaseimage.Digest(release.Image))
	return err
}

// storesFor returns the stores that are given, or else those on the web in which a release says that its successors are
// signed. Its own signature is usually there too, and a place to look needs no trust.
func storesFor(release *payload.Release, given signature.Trust) []signature.Store {
	if len(given.Stores()) > 0 {
		return given.Stores()
	}
	// A fault in the release's keys is reported by whoever needs them.
	own, _ := signature.TrustOf(release.Select(payload.Filter{}))
	return slices.DeleteFunc(own.Stores(), func(store signature.Store) bool { return store.URL.Scheme == "file" })
}
