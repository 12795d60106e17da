package sigstore_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"cvo.dev/cluster-version-operator/internal/release/signer"
	"cvo.dev/cluster-version-operator/internal/release/sigstore"
	"cvo.dev/cluster-version-operator/internal/sandbox/sigstoretest"
)

var (
	digest      = "sha256:" + strings.Repeat("a", 64)
	otherDigest = "sha256:" + strings.Repeat("b", 64)
	releaser    = sigstore.Identity{Issuer: "https://login.invalid", Subject: "releases@example.invalid"}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expectResult(t *testing.T, err error, wantError string) {
	t.Helper()
	if (err == nil) != (wantError == "") || (err != nil && !strings.Contains(err.Error(), wantError)) {
		t.Errorf("got the error %v, want %q", err, wantError)
	}
}

// logEntries are those of a bundle.
type logEntries = []*protorekor.TransparencyLogEntry

// editLog returns a bundle with the log entries that edit makes of its own.
func editLog(t *testing.T, document []byte, edit func(logEntries) logEntries) []byte {
	t.Helper()
	var edited protobundle.Bundle
	if err := protojson.Unmarshal(document, &edited); err != nil {
		t.Fatal(err)
	}
	material := edited.GetVerificationMaterial()
	material.TlogEntries = edit(material.GetTlogEntries())
	return must(protojson.Marshal(&edited))
}

// addWithdrawn adds the entry that cosign 3.0 makes in Rekor v2.
func addWithdrawn(entries logEntries) logEntries {
	return append(entries, &protorekor.TransparencyLogEntry{
		KindVersion:       &protorekor.KindVersion{Kind: "dsse", Version: "0.0.2"},
		CanonicalizedBody: []byte(`{"apiVersion":"0.0.2","kind":"dsse","spec":{"dsseV002":{}}}`),
	})
}

func onlyWithdrawn(logEntries) logEntries { return addWithdrawn(nil) }

func TestOnlyTheIdentitysLoggedSignatureOfTheDigestPasses(t *testing.T) {
	ours := sigstoretest.New(t)
	trusted := must(releaser.Signer(ours.TrustedRoot(false)))
	byPattern := sigstore.Identity{Issuer: releaser.Issuer, SubjectRegexp: `^.*@example\.invalid$`}
	stranger := sigstore.Identity{Issuer: releaser.Issuer, Subject: "intern@example.invalid"}
	elsewhere := sigstore.Identity{Issuer: "https://other.invalid", Subject: releaser.Subject}
	signed := ours.Bundle(releaser, digest, sigstore.SignPredicate)
	unlogged := ours.Legacy(releaser, digest)
	delete(unlogged.Annotations, "dev.sigstore.cosign/bundle")
	altered := ours.Legacy(releaser, otherDigest)
	altered.Payload = bytes.ReplaceAll(altered.Payload, []byte(otherDigest), []byte(digest))
	legacy := func(signature sigstore.Legacy) []byte { return must(json.Marshal(signature)) }

	tests := []struct {
		name      string
		signer    sigstore.Signer
		document  []byte
		wantError string
	}{
		{name: "a bundle", signer: trusted, document: signed},
		{name: "the older format", signer: trusted, document: legacy(ours.Legacy(releaser, digest))},
		{name: "a subject by its pattern", signer: must(byPattern.Signer(ours.TrustedRoot(false))), document: signed},
		{
			name:      "an attestation",
			signer:    trusted,
			document:  ours.Bundle(releaser, digest, "https://slsa.dev/provenance/v1"),
			wantError: "attestation",
		},
		{
			name:      "another digest",
			signer:    trusted,
			document:  ours.Bundle(releaser, otherDigest, sigstore.SignPredicate),
			wantError: "digest",
		},
		{
			name:      "another subject",
			signer:    trusted,
			document:  ours.Bundle(stranger, digest, sigstore.SignPredicate),
			wantError: stranger.Subject,
		},
		{
			name:      "another issuer",
			signer:    trusted,
			document:  ours.Bundle(elsewhere, digest, sigstore.SignPredicate),
			wantError: elsewhere.Issuer,
		},
		{
			name:      "another Sigstore",
			signer:    trusted,
			document:  sigstoretest.New(t).Bundle(releaser, digest, sigstore.SignPredicate),
			wantError: "log",
		},
		{
			name:      "a certificate in no log",
			signer:    must(releaser.Signer(ours.TrustedRoot(true))),
			document:  signed,
			wantError: "certificate timestamp",
		},
		{
			name:      "another digest, older format",
			signer:    trusted,
			document:  legacy(ours.Legacy(releaser, otherDigest)),
			wantError: "another image",
		},
		{
			name:      "another subject, older format",
			signer:    trusted,
			document:  legacy(ours.Legacy(stranger, digest)),
			wantError: stranger.Subject,
		},
		{
			name:      "a log entry of a withdrawn type",
			signer:    trusted,
			document:  editLog(t, signed, onlyWithdrawn),
			wantError: "not enough verified log entries from transparency log: 0 < 1; a log entry of a type that Rekor v2",
		},
		{name: "a withdrawn entry beside a good one", signer: trusted, document: editLog(t, signed, addWithdrawn)},
		{
			name:      "another subject, with a withdrawn entry beside a good one",
			signer:    trusted,
			document:  editLog(t, ours.Bundle(stranger, digest, sigstore.SignPredicate), addWithdrawn),
			wantError: stranger.Subject,
		},
		{name: "a signature in no log", signer: trusted, document: legacy(unlogged), wantError: "log"},
		{name: "an altered payload", signer: trusted, document: legacy(altered), wantError: "does not match"},
		{name: "no JSON", signer: trusted, document: []byte{0xa3, 1}, wantError: "not a cosign signature"},
		{name: "an empty object", signer: trusted, document: []byte("{}"), wantError: "not a valid Sigstore bundle"},
	}
	for _, test := range tests {
		t.Run(
			test.name,
			func(t *testing.T) { expectResult(t, test.signer.Verify(test.document, digest), test.wantError) },
		)
	}
}

func newKey(t testing.TB) (key signer.Signer, public []byte) {
	t.Helper()
	private, public, err := signer.GenerateCosign(nil)
	if err != nil {
		t.Fatal(err)
	}
	return must(signer.ReadAny(private, nil)), public
}

func TestAnyKeyOfAFileMaySign(t *testing.T) {
	key, public := newKey(t)
	_, otherPublic := newKey(t)
	signed := must(key.Sign("release@" + digest))
	both := must(sigstore.ParseKeys(slices.Concat(otherPublic, public)))
	keyless := sigstoretest.New(t).Bundle(releaser, digest, sigstore.SignPredicate)

	expectResult(t, both.Verify(signed, digest), "")
	expectResult(t, both.Verify(signed, otherDigest), "digest")
	expectResult(t, both.Verify(editLog(t, signed, onlyWithdrawn), digest), "")
	expectResult(t, both.Verify(editLog(t, signed, onlyWithdrawn), otherDigest), "digest")
	expectResult(t, both.Verify(keyless, digest), "expected key signature")
	expectResult(t, must(sigstore.ParseKeys(otherPublic)).Verify(signed, digest), "failed to verify signature")
}

func TestAnIdentityMustBeWhole(t *testing.T) {
	trustedRoot := sigstoretest.New(t).TrustedRoot(false)
	for wantError, identity := range map[string]sigstore.Identity{
		"has an issuer":        {Subject: "a"},
		"either a subject":     {Issuer: "a"},
		"or a subjectRegexp":   {Issuer: "a", Subject: "a", SubjectRegexp: "a"},
		"error parsing regexp": {Issuer: "a", SubjectRegexp: "("},
	} {
		_, err := identity.Signer(trustedRoot)
		expectResult(t, err, wantError)
	}
	_, err := releaser.Signer([]byte(`{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`))
	expectResult(t, err, "needs a certificate authority")
}

func FuzzVerify(f *testing.F) {
	ours := sigstoretest.New(f)
	_, public := newKey(f)
	signers := []sigstore.Signer{must(releaser.Signer(ours.TrustedRoot(false))), must(sigstore.ParseKeys(public))}
	f.Add(ours.Bundle(releaser, digest, sigstore.SignPredicate))
	f.Add(must(json.Marshal(ours.Legacy(releaser, digest))))
	f.Fuzz(func(t *testing.T, document []byte) {
		for _, trusted := range signers {
			if trusted.Verify(document, otherDigest) == nil {
				t.Error("an image that nobody has signed passes")
			}
		}
	})
}
