package cvoctl

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/cvoctl/screen"
	"cvo.dev/cluster-version-operator/internal/release/builder"
	"cvo.dev/cluster-version-operator/internal/release/releaseimage"
	"cvo.dev/cluster-version-operator/internal/release/signer"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

type signOptions struct {
	keyFile        string
	passphraseFile string
	storeDir       string
	channel        string
	repository     string
	registry       registryFlags
	output         outputFlags
}

func newSignCommand() *cobra.Command {
	o := &signOptions{}
	cmd := &cobra.Command{
		Use:   "sign RELEASE --key FILE [--store DIR]",
		Short: "Sign a release",
		Long: `Sign RELEASE with a key of cosign or OpenPGP, and attach the signature to the image
in its registry. No transparency log is told. A cosign key's passphrase may also be
in COSIGN_PASSWORD.

With --store, write the signature into DIR, and add the release to DIR/graph. Serve DIR
with any web server: its URL is the signature store, and that plus /graph the update
service. An OpenPGP signature then goes there alone, and RELEASE may also be an OCI
layout, as DIR or DIR:TAG. That is added to the graph only with --repository.`,
		Example: `  cvoctl release sign registry.example.com/platform:1.1.0 --key cosign.key
  cvoctl release sign registry.example.com/platform:1.1.0 --key key.asc --store public/`,
		Args: exactlyOneRelease,
		RunE: o.run,
	}
	o.addFlags(cmd)
	return cmd
}

func (o *signOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.keyFile, "key", "", "Private key: cosign.key, or what gpg --export-secret-keys writes.")
	flags.StringVar(&o.passphraseFile, "passphrase-file", "", "File with the key's passphrase.")
	flags.StringVar(&o.storeDir, "store", "", "Directory of the signature store.")
	flags.StringVar(&o.channel, "channel", builder.DefaultChannel, "Channel of the store to list the release in.")
	flags.StringVar(&o.repository, "repository", "", "Repository that an OCI layout will be pushed to.")
	o.registry.addFlags(cmd)
	o.output.addFlags(cmd)
	cmd.MarkFlagsOneRequired("key")
}

func (o *signOptions) run(cmd *cobra.Command, args []string) error {
	if o.storeDir == "" && cmd.Flags().Changed("channel") {
		return errors.New("--channel is for --store; cvoctl release publish lists a release in its registry")
	}
	key, err := o.readKey()
	if err != nil {
		return err
	}
	release, isInRegistry, err := o.load(cmd, args[0])
	if err != nil {
		return err
	}
	result := releaseResult{Version: release.Version, Image: release.Image, Dir: o.storeDir}
	if strings.HasPrefix(release.Image, releaseimage.Unpublished) {
		result.Image = releaseimage.Digest(release.Image)
	}

	// cosign itself looks nowhere but in the registry.
	_, isCosign := key.(*signer.CosignKey)
	if isInRegistry && (isCosign || o.storeDir == "") {
		if err := o.signInRegistry(cmd.Context(), release, key); err != nil {
			return fmt.Errorf("signing %s: %w", release.Image, err)
		}
	}
	place := "in its registry"
	if o.storeDir != "" {
		place = "into " + o.storeDir
		if err := o.signInStore(cmd, release, key); err != nil {
			return err
		}
	}
	return o.output.print(cmd, result, func(s *screen.Screen) {
		s.Line(screen.Plain.Of("Signed %s (%s) %s", result.Version, result.Image, place))
	})
}

func (o *signOptions) signInRegistry(ctx context.Context, release *payload.Release, key signer.Signer) error {
	repository, err := openRepositoryOf(o.registry.access(), release)
	if err != nil {
		return err
	}
	defer repository.Close()
	return builder.SignInRegistry(ctx, repository, release.Image, key)
}

func (o *signOptions) signInStore(cmd *cobra.Command, release *payload.Release, key signer.Signer) error {
	if strings.HasPrefix(release.Image, releaseimage.Unpublished) {
		printWarnings(cmd, "the release is not added to the update graph; for that, give --repository")
		return builder.Sign(o.storeDir, release.Image, key)
	}
	if !cmd.Flags().Changed("channel") {
		return builder.Publish(o.storeDir, release, key, "")
	}
	return builder.Publish(o.storeDir, release, key, o.channel)
}

// load returns the release with the image that is to be signed.
func (o *signOptions) load(cmd *cobra.Command, arg string) (_ *payload.Release, isInRegistry bool, _ error) {
	argument, err := parseReleaseArgument(arg)
	// Any pull spec will do here, even one without a registry or a tag.
	if err != nil && !exists(arg) {
		argument = releaseArgument{text: arg, kind: registryImage}
	} else if err != nil {
		return nil, false, err
	}
	switch {
	case argument.kind == sourceFolder, argument.kind == payloadFolder:
		const format = "%s is a %s, and a signature is of an image; cvoctl release build makes one"
		return nil, false, fmt.Errorf(format, arg, argument.kind)
	case argument.kind == ociLayout && o.storeDir == "":
		return nil, false, errors.New("the signature of an OCI layout needs --store; or push the image, and sign that")
	case argument.kind == registryImage && o.repository != "":
		return nil, false, errors.New("--repository is for an OCI layout, and an image has its own")
	}
	repository := cmp.Or(o.repository, releaseimage.Unpublished)
	if _, err := name.NewRepository(repository, name.StrictValidation); err != nil {
		return nil, false, fmt.Errorf("--repository must be like registry.example.com/platform: %w", err)
	}

	opened, err := argument.open(cmd.Context(), o.registry.access(), builder.Source{})
	if err != nil {
		return nil, false, err
	}
	defer opened.close()
	release, err := opened.load(payload.LoadOptions{Image: cmp.Or(opened.image, repository+"@"+opened.digest)})
	return release, argument.kind == registryImage, err
}

// readKey reads the private key, and unlocks it with the passphrase if there is one.
func (o *signOptions) readKey() (signer.Signer, error) {
	if isKMSReference(o.keyFile) {
		return nil, errors.New("--key must be a file; cosign sign --key signs with a key in a KMS")
	}
	content, err := os.ReadFile(o.keyFile)
	if err != nil {
		return nil, err
	}
	passphrase, err := readPassphrase(o.passphraseFile)
	if err != nil {
		return nil, err
	}
	key, err := signer.ReadAny(content, passphrase)
	if errors.Is(err, signer.ErrWrongPassphrase) {
		err = fmt.Errorf("%w; --passphrase-file gives it", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.keyFile, err)
	}
	return key, nil
}

// readPassphrase returns what a file has, or with no file what cosign would take from the environment.
func readPassphrase(file string) ([]byte, error) {
	if file == "" {
		return []byte(os.Getenv("COSIGN_PASSWORD")), nil
	}
	passphrase, err := os.ReadFile(file)
	return bytes.TrimRight(bytes.TrimPrefix(passphrase, []byte("\ufeff")), "\r\n"), err
}
