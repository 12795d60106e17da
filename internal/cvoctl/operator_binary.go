package cvoctl

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"cvo.dev/cluster-version-operator/internal/release/builder"
)

// linuxArchitectures are those for which an operator is looked for in a directory of its own.
var linuxArchitectures = []string{"amd64", "arm64"}

// ownDirectory returns the directory that this program is in, even if it was started through a link.
func ownDirectory() string {
	self, _ := os.Executable()
	if resolved, err := filepath.EvalSymlinks(self); err == nil {
		self = resolved
	}
	return filepath.Dir(self)
}

// findOperators returns the executables of the operator of some name, if no flag gives any. dir is that of this program.
//
// A static Linux program in dir comes first. Next come those in linux_<architecture>/ below dir, which is where the
// archives for macOS have them, and where go install puts what it builds for another system. Last comes PATH.
func findOperators(dir, name string) ([]string, error) {
	besideSelf := filepath.Join(dir, name)
	if isStaticLinuxProgram(besideSelf) {
		return []string{besideSelf}, nil
	}
	var crossBuilt []string
	for _, architecture := range linuxArchitectures {
		if file := crossBuiltOperator(dir, name, architecture); exists(file) {
			crossBuilt = append(crossBuilt, file)
		}
	}
	if len(crossBuilt) > 0 {
		return crossBuilt, nil
	}
	if onPath, err := exec.LookPath(name); err == nil && isStaticLinuxProgram(onPath) {
		return []string{onPath}, nil
	}

	const format = `a release carries the operator as a static Linux program, and there is none beside cvoctl or on PATH.
Build one in a checkout of this project, with the architecture of the cluster's nodes:

  CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o %q ./cmd/%s

Or name one with --operator-binary`
	return nil, fmt.Errorf(format, runtime.GOARCH, crossBuiltOperator(dir, name, runtime.GOARCH), name)
}

func crossBuiltOperator(dir, name, architecture string) string {
	return filepath.Join(dir, "linux_"+architecture, name)
}

func isStaticLinuxProgram(file string) bool {
	_, err := builder.ReadBinary(file)
	return err == nil
}

// commandsPrefix starts the import path of each of this project's commands.
const commandsPrefix = "cvo.dev/cluster-version-operator/cmd/"

// otherCommand returns the command of this project that a main package is, unless that is the wanted one. A program from
// elsewhere may be an operator of the user's own making.
func otherCommand(mainPackage, wanted string) (name string, found bool) {
	name, isOurs := strings.CutPrefix(mainPackage, commandsPrefix)
	return name, isOurs && name != wanted
}
