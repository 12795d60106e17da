package receipts

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"cvo.dev/cluster-version-operator/internal/rollout/apply"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// entriesOf returns receipts that compress no better than real ones.
func entriesOf(count int) map[Key]Entry {
	entries := map[Key]Entry{}
	for i := range count {
		seal := sha256.Sum256(fmt.Append(nil, "seal", i))
		content := sha256.Sum256(fmt.Append(nil, "content", i))
		entries[KeyOf(payload.ID{Kind: "ConfigMap", Name: fmt.Sprint(i)})] = Entry{
			SealedReceipt: apply.SealedReceipt{
				Seal:            seal[:16],
				Content:         content[:],
				ResourceVersion: fmt.Sprint(9_000_000_000 + 7919*i),
				Generation:      int64(i % 100),
			},
			Established: i%10 == 0,
		}
	}
	return entries
}

func encoded(t *testing.T, entries map[Key]Entry) []byte {
	t.Helper()
	data, err := encode(entries, "1.34")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestReceiptsCountOnlyIfTheyAreWholeAndFromTheSameKubernetes(t *testing.T) {
	entries := entriesOf(20)
	data := encoded(t, entries)
	for name, test := range map[string]struct {
		data       []byte
		kubernetes string
		want       map[Key]Entry
	}{
		"as they were saved": {data: data, kubernetes: "1.34", want: entries},
		"another Kubernetes": {data: data, kubernetes: "1.35"},
		"cut short":          {data: data[:len(data)/2], kubernetes: "1.34"},
		"not compressed":     {data: []byte("{}"), kubernetes: "1.34"},
		"absent":             {kubernetes: "1.34"},
	} {
		if got := decode(test.data, test.kubernetes); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestTheReceiptsOfAnyReleaseFitInASecret(t *testing.T) {
	data := encoded(t, entriesOf(2*maxEntries))
	if kept := len(decode(data, "1.34")); kept != maxEntries || len(data) > corev1.MaxSecretSize {
		t.Errorf("%d receipts are kept, in %d bytes", kept, len(data))
	}
}
