package builder

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"slices"
)

// architectures maps the machines that a release can be built for to Go's names for them.
var architectures = map[elf.Machine]string{
	elf.EM_X86_64:  "amd64",
	elf.EM_AARCH64: "arm64",
	elf.EM_PPC64:   "ppc64le",
	elf.EM_S390:    "s390x",
	elf.EM_RISCV:   "riscv64",
}

// Binary is the executable of an operator, which goes into an image.
type Binary struct {
	// Architecture is the GOARCH that the executable was compiled for.
	Architecture string
	// MainPackage is the import path of a Go program's package main, and is empty for any other program.
	MainPackage string

	content []byte
}

// ReadBinary reads an executable. It must be for Linux, and statically linked, because the image may hold no
// libraries.
func ReadBinary(file string) (Binary, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return Binary{}, err
	}
	executable, err := elf.NewFile(bytes.NewReader(content))
	if err != nil || architectures[executable.Machine] == "" || isDynamicallyLinked(executable) {
		const format = "%s is not a static Linux program, so it would not run in the image; " +
			"build it with CGO_ENABLED=0 GOOS=linux"
		return Binary{}, fmt.Errorf(format, file)
	}
	binary := Binary{Architecture: architectures[executable.Machine], content: content}
	if build, err := buildinfo.Read(bytes.NewReader(content)); err == nil {
		binary.MainPackage = build.Path
	}
	return binary, nil
}

// isDynamicallyLinked reports whether an executable names an interpreter, which is the loader of shared libraries.
func isDynamicallyLinked(executable *elf.File) bool {
	return slices.ContainsFunc(executable.Progs, func(segment *elf.Prog) bool {
		return segment.Type == elf.PT_INTERP
	})
}
