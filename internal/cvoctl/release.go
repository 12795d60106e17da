package cvoctl

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"cvo.dev/cluster-version-operator/internal/releasebuild"
	"cvo.dev/cluster-version-operator/internal/signer"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

func newRelease() *cobra.Command {
	cmd := &cobra.Command{Use: "release", Short: "Build, sign and inspect release images"}
	cmd.AddCommand(newBuild(), newSign(), newInfo(), newExtract())
	return cmd
}

func newSign() *cobra.Command {
	var keyFile, passphraseFile, store, channel string
	cmd := &cobra.Command{
		Use:   "sign IMAGE --key FILE --store DIR",
		Short: "Sign a release, and add it to a static update graph",
		Long: `Write a signature of IMAGE into DIR, and add the release to DIR/graph, with an edge
from each of its previous versions. Serve DIR with any web server: its URL is the
signature store, and that plus /graph the update service.`,
		Example: `  cvoctl release sign registry.example.com/platform:1.1.0 --key key.asc --store public/`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := readKey(keyFile, passphraseFile)
			if err != nil {
				return err
			}
			release, err := pullRelease(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if err := releasebuild.Publish(store, release, key, channel); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Signed %s (%s) into %s\n", release.Version, release.Image, store)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&keyFile, "key", "", "OpenPGP private key, as gpg --export-secret-keys writes it.")
	flags.StringVar(&passphraseFile, "passphrase-file", "", "File with the key's passphrase.")
	flags.StringVar(&store, "store", "", "Directory of the signature store.")
	flags.StringVar(&channel, "channel", "stable", "Channel to list the release in.")
	cmd.MarkFlagsOneRequired("key")
	cmd.MarkFlagsOneRequired("store")
	return cmd
}

func readKey(keyFile, passphraseFile string) (*signer.Key, error) {
	var passphrase []byte
	content, err := os.ReadFile(keyFile)
	if err == nil && passphraseFile != "" {
		passphrase, err = os.ReadFile(passphraseFile)
	}
	if err != nil {
		return nil, err
	}
	key, err := signer.Read(content, bytes.TrimRight(passphrase, "\r\n"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", keyFile, err)
	}
	return key, nil
}

// summary is the output of release info.
type summary struct {
	Version    string            `json:"version"`
	Image      string            `json:"image"`
	Previous   []string          `json:"previous"`
	Components []component       `json:"components"`
	Images     map[string]string `json:"images"`
}

type component struct {
	RunLevel  string `json:"runLevel"`
	Name      string `json:"name"`
	Manifests int    `json:"manifests"`
}

func newInfo() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:     "info IMAGE",
		Short:   "Show a release's version, components and images",
		Example: `  cvoctl release info registry.example.com/platform:1.1.0 -o json`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if output != "" && output != "json" {
				return fmt.Errorf("--output is %q, and can only be json", output)
			}
			release, err := pullRelease(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if output == "" {
				return summarize(release).print(cmd.OutOrStdout())
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(summarize(release))
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "Output format: json.")
	return cmd
}

func summarize(release *payload.Release) summary {
	s := summary{Version: release.Version, Image: release.Image, Previous: release.Previous, Images: release.Images}
	for _, m := range release.Select(payload.Filter{}).Managed {
		if n := len(s.Components); n == 0 || s.Components[n-1].RunLevel != m.RunLevel || s.Components[n-1].Name != m.Component {
			s.Components = append(s.Components, component{RunLevel: m.RunLevel, Name: m.Component})
		}
		s.Components[len(s.Components)-1].Manifests++
	}
	return s
}

func (s summary) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Version:\t%s\nImage:\t%s\nPrevious:\t%s\n\nRUN LEVEL\tCOMPONENT\tMANIFESTS\n", s.Version, s.Image, strings.Join(s.Previous, ", "))
	for _, c := range s.Components {
		fmt.Fprintf(table, "%s\t%s\t%d\n", c.RunLevel, c.Name, c.Manifests)
	}
	if len(s.Images) > 0 {
		fmt.Fprint(table, "\nIMAGE\tPULL SPEC\n")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Images)) {
		fmt.Fprintf(table, "%s\t%s\n", name, s.Images[name])
	}
	return table.Flush()
}

func newExtract() *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:     "extract IMAGE --to DIR",
		Short:   "Write a release's payload into a directory",
		Example: `  cvoctl release extract registry.example.com/platform:1.1.0 --to 1.1.0`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if entries, _ := os.ReadDir(to); len(entries) > 0 {
				return fmt.Errorf("%s is not empty", to)
			}
			return withPayload(cmd.Context(), args[0], func(dir, _ string) error { return os.CopyFS(to, os.DirFS(dir)) })
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "Directory to write to. It must be new or empty.")
	cmd.MarkFlagsOneRequired("to")
	return cmd
}
