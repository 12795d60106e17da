package cli

import (
	"os"
	"runtime/debug"
)

// gcPercent is half of Go's default. An operator is idle nearly all its life, but its pod is sized for its peak.
const gcPercent = 50

// FavorMemory has the garbage collector spend more CPU time to keep the heap small, unless GOGC says how much.
func FavorMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
