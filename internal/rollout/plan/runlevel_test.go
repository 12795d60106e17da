package plan

import "testing"

func TestRunLevelsCompareAsNumbers(t *testing.T) {
	tests := []struct {
		a, b string
		want int
	}{
		{a: "10", b: "20", want: -1},
		{a: "9", b: "10", want: -1},
		{a: "05", b: "5", want: 0},
		{a: "00", b: "0", want: 0},
		{a: "100000000000000000001", b: "100000000000000000000", want: 1},
	}
	for _, tt := range tests {
		if got := CompareRunLevels(tt.a, tt.b); got != tt.want {
			t.Errorf("%s against %s gives %d, want %d", tt.a, tt.b, got, tt.want)
		}
	}
}
