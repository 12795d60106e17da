//go:build linux

// Package limits_test checks that the limits on outside input bound memory, and not only bytes. Each input is the
// costliest known for its size, and is just within a limit or past it. It is read by a process that has a cap on
// memory.
package limits_test

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// capMiB is the memory that reading one input may take, with four processors and Go's default garbage collection.
	capMiB = 768
	// wasRead is what the program prints for an input that it does not refuse.
	wasRead = "read"
)

// reader is the path of the program in the folder read.
type reader string

// readerDir holds the program for all tests, which therefore do not build it in parallel.
var readerDir string

func TestMain(m *testing.M) {
	var err error
	readerDir, err = os.MkdirTemp("", "limits")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(readerDir)
	m.Run()
}

// buildReader builds the program. From the second time, Go finds it up to date and links nothing.
func buildReader(t *testing.T) reader {
	t.Helper()
	if testing.Short() {
		t.Skip("The test runs another program, on large inputs.")
	}
	program := filepath.Join(readerDir, "read")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", program, "./read")
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", build, err, output)
	}
	return reader(program)
}

// expect reads an input of a kind under the cap, and checks the outcome against a glob.
func (r reader) expect(t *testing.T, kind, input, want string) {
	t.Helper()
	read := exec.CommandContext(t.Context(), string(r), strconv.Itoa(capMiB), kind, input)
	read.Env = append(read.Environ(), "GOMAXPROCS=4", "GOGC=100", "GOMEMLIMIT=off", "TMPDIR="+t.TempDir())
	var stderr bytes.Buffer
	read.Stderr = &stderr
	outcome, err := read.Output()
	if err != nil {
		t.Fatalf("reading the %s within %d MiB: %v\n%.300s", kind, capMiB, err, &stderr)
	}
	testbed.ExpectMatch(t, string(outcome), want)
	t.Log(strings.TrimSpace(stderr.String()))
}

// files maps paths to their content.
type files map[string]string

// list returns item count times, with commas between.
func list(item string, count int) string {
	return strings.Repeat(item+",", count-1) + item
}

// numbered joins the results of format for each number below count.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// numberedFiles returns count files. Their names and contents are formats that may use the file's number.
func numberedFiles(name, content string, count int) files {
	result := files{}
	for i := range count {
		result[fmt.Sprintf(name, i)] = fmt.Sprintf(content, i)
	}
	return result
}

// aliases returns two YAML entries: a string of some size, and a list of aliases of it.
func aliases(size, count int) string {
	return "a: &a " + strings.Repeat("x", size) + "\nb: [" + list("*a", count) + "]\n"
}
