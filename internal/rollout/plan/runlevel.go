package plan

import (
	"cmp"
	"strings"
)

// CompareRunLevels orders two run levels as the numbers that people read them as, however many digits they have. Payload
// order compares them as text, and so differs if they are not of one width.
func CompareRunLevels(a, b string) int {
	a = strings.TrimLeft(a, "0")
	b = strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
