package syncworker

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"cvo.dev/cluster-version-operator/internal/rollout/progress"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
)

// beginWithChangedCRD starts an install of one CRD, whose status then changes.
func (h *harness) beginWithChangedCRD(status string) {
	h.discover()
	// A real server sets the generation, which shows that only the status has changed.
	crd := strings.Replace(
		payloadtest.CRD("example.com", "{type: object}"),
		"metadata: {",
		"metadata: {generation: 1, ",
		1,
	)
	h.begin("1.0.0", files{"app.yaml": crd})
	h.set(widgetCRD, "status", status)
	h.advance(discoveryPatience / 2)
	h.expectProblems(progress.CRDNotEstablished)
	expectEqual(h.t, "the reads at first", h.names("get"))
}

func TestACRDThatDiscoveryListsIsEstablishedAndIsNeverRead(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.beginWithChangedCRD(established)
		h.discover(schema.ParseGroupResource(widgetCRD))
		h.advance(discoveryInterval)
		h.recordCompletion()
		expectEqual(t, "the reads", h.names("get"))
	})
}

func TestACRDThatDiscoveryNeverListsIsReadForTheReason(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.beginWithChangedCRD(`{conditions: [{type: NamesAccepted, status: "False", reason: KindConflict}]}`)
		h.advance(10 * discoveryPatience)
		expectEqual(t, "the reads", h.names("get"), widgetCRD)
		if problems := h.report().Problems; len(problems) != 1 || problems[0].Patience != 0 {
			t.Errorf("the problems are %+v, want a failure", problems)
		}
	})
}
