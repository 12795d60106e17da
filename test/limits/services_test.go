//go:build linux

package limits_test

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"strings"
	"testing"

	"cvo.dev/cluster-version-operator/internal/release/signer"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

func TestACatalogIsReadInBoundedMemory(t *testing.T) {
	const (
		channel = `{"schema":"olm.channel","package":"a","name":"a%d","entries":[`
		bundle  = "---\nschema: olm.bundle\npackage: a\nname: a%d\n"
	)
	reader := buildReader(t)
	for _, input := range []input{
		{
			name: "a long string with many aliases",
			files: oneFile(func() string {
				value := "{" + strings.Replace(aliases(100_000, 9000), "\n", ", ", 1) + "}"
				return "schema: olm.bundle\nproperties: [{type: a, value: " + value + "}]"
			}),
			want: "refused: a.yaml: object 1: *aliases expand*",
		},
		{
			name: "aliases in many objects",
			files: oneFile(func() string {
				value := "{" + strings.Replace(aliases(1000, 240), "\n", ", ", 1) + "}"
				return numbered(bundle+"properties: [{type: a, value: "+value+"}]\n", 5000)
			}),
			want: "refused: a.yaml: object *limit of 192 MiB",
		},
		{
			name: "an anchor in each of many objects",
			files: oneFile(func() string {
				return numbered("---\nschema: other\na: &a%d ["+list("1", 100_000)+"]\n", 50)
			}),
			want: wasRead,
		},
		{
			name:  "one key many times",
			files: oneFile(func() string { return "schema: other\n" + strings.Repeat("a:\n", 9999) }),
			want:  wasRead,
		},
		{
			name:  "a map of many keys",
			files: oneFile(func() string { return "schema: other\n" + numbered("a%d:\n", 500_000) }),
			want:  "refused: a.yaml: object 1: a map is past the limit of 10000 keys",
		},
		{
			name: "many files that are full of mistakes",
			files: func() files {
				channel := "schema: olm.channel\nname: a%d\nentries: [" + list("1", 590_000) + "]"
				return numberedFiles("a%02d.yaml", channel, 12)
			},
			want: "refused: a00.yaml: object 1: line 3: cannot unmarshal*",
		},
		{
			name:  "a JSON object that is broken after one that is not",
			files: oneFile(func() string { return `{"schema":"other"}` + "\n" + `{"schema":"other" "name":"b"}` }),
			want:  "refused: a.yaml: object 2: invalid character*",
		},
		{
			name:  "an object that is full of YAML entries",
			files: oneFile(func() string { return "schema: other\na: [" + list("1", 15*mib) + "]" }),
			want:  "refused: a.yaml: object 1: *limit of 600000 punctuation marks*",
		},
		{
			name:  "an object that is full of JSON values",
			files: oneFile(func() string { return fmt.Sprintf(channel, 0) + list("{}", 10*mib) + "]}" }),
			want:  "refused: a.yaml: object 1: *limit of 200000 values",
		},
		{
			name:  "many objects that are each full of values",
			files: func() files { return numberedFiles("a%02d.json", channel+list("{}", 199_000)+"]}", 60) },
			want:  "refused: a0*limit of 192 MiB",
		},
		{
			name: "objects that are too long",
			files: func() files {
				return numberedFiles("a%d.json", `{"schema":"other","a%d":"`+strings.Repeat("x", 32*mib)+`"}`, 4)
			},
			want: "refused: a0.json: object 1: *limit of 32 MiB",
		},
		{
			name: "objects that are as long as they may be",
			files: func() files {
				return numberedFiles("a%d.yaml", "schema: other\na%d: "+strings.Repeat("x", 32*mib-kib), 4)
			},
			want: wasRead,
		},
		{
			name: "a long range of versions",
			files: oneFile(func() string {
				return fmt.Sprintf(channel, 0) + `{"name":"a","skipRange":"` + strings.Repeat(">1.0.0 ", 4*mib) + `"}]}`
			}),
			want: "refused: a.yaml: object 1: *limit of 192 MiB",
		},
		{
			name:  "a long ignore file",
			files: func() files { return files{".indexignore": strings.Repeat("a\n", 20*mib)} },
			want:  "refused: .indexignore: *limit of 1 MiB",
		},
	} {
		t.Run(input.name, func(t *testing.T) {
			reader.expect(t, "catalog", testbed.Folder(t, input.files()), input.want)
		})
	}
}

func TestAnUpdateGraphIsReadInBoundedMemory(t *testing.T) {
	const start = `{"nodes":[{"version":"1.0.0","payload":"a"}`
	risks := func(count int) string { return start + `],"conditionalEdges":[{"risks":[` + list("{}", count) + "]}]}" }
	reader := buildReader(t)
	for _, test := range []struct {
		name  string
		graph func() string
		want  string
	}{
		{name: "as many risks as are parsed", graph: func() string { return risks(1_499_000) }, want: wasRead},
		{
			name:  "more than that",
			graph: func() string { return risks(1_500_000) },
			want:  "refused: *limit of 1500000 values",
		},
		{
			name:  "all that fit",
			graph: func() string { return risks(10 * mib) },
			want:  "refused: *limit of 1500000 values",
		},
		{
			name:  "as many maps in metadata as are parsed",
			graph: func() string { return start + `,{"metadata":{"a":[` + list(`{"":0}`, 749_000) + "]}}]}" },
			want:  wasRead,
		},
		{
			name: "a version with many parts",
			graph: func() string {
				return start + `,{"version":"1.0.1-` + strings.Repeat("a.", 15*mib) + `a"}],"edges":[[0,1]]}`
			},
			want: "refused: *limit of 256 bytes",
		},
		{
			name: "a release in many channels",
			graph: func() string {
				metadata := `{"io.openshift.upgrades.graph.release.channels":"` + list("a", 15*mib) + `"}`
				return start + `,{"version":"1.0.1","payload":"a","metadata":` + metadata + `}],"edges":[[0,1]]}`
			},
			want: "refused: *limit of 16 KiB",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			reader.expect(t, "graph", testbed.Folder(t, files{"graph.json": test.graph()}), test.want)
		})
	}
}

// These start OpenPGP packets that go on to the end of what holds them. See RFC 4880, sections 4.2.1, 5.6, 5.9 and
// 5.11.
const (
	deflatedPacket = "\xa3\x01"
	literalPacket  = "\xafb\x00\x00\x00\x00\x00"
	userIDPacket   = "\xb7"
)

// deflated returns a compressed packet that holds start, and then a number of mebibytes of zeros.
func deflated(t *testing.T, start string, mebibytes int) string {
	t.Helper()
	packet := bytes.NewBufferString(deflatedPacket)
	// Blocks that are flushed can be joined, so the zeros need to be compressed only once.
	packet.Write(deflateBlock(t, start))
	packet.Write(bytes.Repeat(deflateBlock(t, strings.Repeat("\x00", mib)), mebibytes))
	const emptyLastBlock = "\x03\x00"
	return packet.String() + emptyLastBlock
}

func deflateBlock(t *testing.T, content string) []byte {
	t.Helper()
	var block bytes.Buffer
	compressor, err := flate.NewWriter(&block, flate.DefaultCompression)
	testbed.Must(t, err)
	_, err = io.WriteString(compressor, content)
	testbed.Must(t, err)
	testbed.Must(t, compressor.Flush())
	return block.Bytes()
}

func TestASignatureIsReadInBoundedMemory(t *testing.T) {
	reader := buildReader(t)
	digest := "sha256:" + strings.Repeat("a", 64)
	key, err := signer.Generate("test", 2048)
	testbed.Must(t, err)
	public, err := key.Public()
	testbed.Must(t, err)
	good, err := key.Sign("release@" + digest)
	testbed.Must(t, err)

	const refused = "refused: unable to verify *"
	for _, test := range []struct{ name, signature, want string }{
		{name: "a good one", signature: string(good), want: wasRead},
		{name: "content past the limit", signature: deflated(t, literalPacket, 1), want: refused},
		{name: "content compressed twice", signature: deflated(t, deflated(t, literalPacket, 1024), 0), want: refused},
		{name: "a user ID compressed twice", signature: deflated(t, deflated(t, userIDPacket, 1024), 0), want: refused},
	} {
		t.Run(test.name, func(t *testing.T) {
			if len(test.signature) > 64*kib {
				t.Fatalf("the signature has %d bytes, and would not be fetched", len(test.signature))
			}
			dir := testbed.Folder(t, files{"key": public, "digest": digest, "signature": test.signature})
			reader.expect(t, "signature", dir, test.want)
		})
	}
}
