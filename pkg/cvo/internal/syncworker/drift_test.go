package syncworker

import (
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/kube/backoff"
	"cvo.dev/cluster-version-operator/internal/kube/kinds"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

func TestWhatCountsAsDrift(t *testing.T) {
	const (
		changed = `Restored configmap "default/app", which was changed by an unknown client`
		deleted = `Restored configmap "default/app", which was deleted by an unknown client`
	)
	var (
		plain      = payloadtest.ConfigMap("app", "1")
		createOnly = payloadtest.ConfigMap("app", "1", payload.CreateOnlyAnnotation+"=true")
		jobWithTTL = payloadtest.Job("app", "1") + "  ttlSecondsAfterFinished: 60\n"
	)
	edit := func(h *harness) { h.set("app", "data", "{value: edited}") }
	remove := func(h *harness) { h.remove("app") }
	removeJobWith := func(status string) func(*harness) {
		return func(h *harness) {
			h.set("app", "status", status)
			h.remove("app")
		}
	}

	for name, test := range map[string]struct {
		manifest string
		meddle   func(*harness)
		// repairs holds the message of each Event.
		repairs []string
	}{
		"an edit":    {manifest: plain, meddle: edit, repairs: []string{changed}},
		"a deletion": {manifest: plain, meddle: remove, repairs: []string{deleted}},
		"not a key that the manifest lacks": {
			manifest: plain,
			meddle:   func(h *harness) { h.set("app", "data", `{value: "1", more: added}`) },
		},
		"not an edit of a create-only object":  {manifest: createOnly, meddle: edit},
		"the deletion of a create-only object": {manifest: createOnly, meddle: remove, repairs: []string{deleted}},
		"not a Job that has expired":           {manifest: jobWithTTL, meddle: removeJobWith("{succeeded: 1}")},
		"a Job that was deleted while it ran": {
			manifest: jobWithTTL,
			meddle:   removeJobWith("{active: 1}"),
			repairs:  []string{`Restored job "default/app", which was deleted by an unknown client`},
		},
		"a deletion while no operator ran": {
			manifest: plain,
			meddle: func(h *harness) {
				release := h.supervisor.Release()
				h.restart()
				h.remove("app")
				h.apply(release)
			},
			repairs: []string{deleted},
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, h *harness) {
				h.complete("1.0.0", files{"app.yaml": test.manifest})
				test.meddle(h)
				h.advance(time.Hour)

				expectEqual(t, "the repairs", h.events.messages("DriftRepaired"), test.repairs...)
				if writes := h.times("write", "app"); len(writes) != 1+len(test.repairs) {
					t.Errorf("the object was written at %v", writes)
				}
				h.expectProblems()
			})
		})
	}
}

func TestTheCreationOfAnOptionalObjectIsARepairOnlyIfItHasAReceipt(t *testing.T) {
	manifest := payloadtest.Doc("example.com/v1 Gateway default/app", "", payload.OptionalAnnotation+"=true")
	bringKind := func(h *harness) {
		h.serveAllKinds()
		h.touch(kinds.CustomResourceDefinition, "gateways.example.com")
		h.advance(discoveryLag)
	}
	withoutOperator := func(h *harness, meddle func()) {
		release := h.supervisor.Release()
		h.supervisor.Stop()
		h.supervisor.SaveReceipts(h.t.Context())
		h.restart()
		meddle()
		h.apply(release)
	}

	for name, test := range map[string]struct {
		meddle func(*harness)
		// repairs holds the message of each Event.
		repairs []string
	}{
		"its kind appears": {meddle: bringKind},
		"its kind appears while no operator runs": {
			meddle: func(h *harness) { withoutOperator(h, h.serveAllKinds) },
		},
		"it is deleted while no operator runs": {
			meddle: func(h *harness) {
				bringKind(h)
				withoutOperator(h, func() { h.remove("app") })
			},
			repairs: []string{`Restored gateway "default/app", which was deleted by an unknown client`},
		},
		"it is deleted while no operator runs, and so are the receipts": {
			meddle: func(h *harness) {
				bringKind(h)
				withoutOperator(h, func() {
					h.remove("app")
					h.receipts.entries = nil
				})
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, h *harness) {
				h.missingKind = "Gateway"
				h.complete("1.0.0", files{"app.yaml": manifest})
				withoutOperator(h, func() {})
				test.meddle(h)
				h.advance(time.Hour)

				expectEqual(t, "the repairs", h.events.messages("DriftRepaired"), test.repairs...)
				if h.get("app") == nil {
					t.Error("the object is absent")
				}
			})
		})
	}
}

func TestTheFirstCreationOfAnObjectWhoseOverrideIsLiftedIsNoRepair(t *testing.T) {
	override := configv1.ComponentOverride{Kind: "ConfigMap", Namespace: "default", Name: "app", Unmanaged: true}
	for name, restarts := range map[string]bool{"while an operator runs": false, "while no operator runs": true} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, h *harness) {
				h.edit(func(cv *configv1.ClusterVersion) { cv.Spec.Overrides = []configv1.ComponentOverride{override} })
				release := h.complete("1.0.0", files{"app.yaml": payloadtest.ConfigMap("app", "1")})
				expectEqual(t, "the writes under the override", h.names("write"))

				if restarts {
					h.restart()
				}
				h.edit(func(cv *configv1.ClusterVersion) {
					cv.Spec.Overrides = nil
					cv.Generation++
					blocked := status.Condition{Type: configv1.OperatorUpgradeable, Status: configv1.ConditionFalse}
					cv.Status.Conditions = append(cv.Status.Conditions, blocked)
				})
				h.apply(release)
				h.advance(time.Hour)
				expectEqual(t, "the writes", h.names("write"), "app")
				expectEqual(t, "the repairs", h.events.messages("DriftRepaired"))
			})
		})
	}
}

func TestAConflictIsSlowedDownAndReportedUntilItEnds(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.complete("1.0.0", files{"app.yaml": payloadtest.ConfigMap("app", "1")})
		// A rival changes the object ten times a second, for a minute.
		for range 600 {
			h.set("app", "data", "{value: rival}")
			h.advance(100 * ms)
		}
		// The repairs after the immediate ones come 1, 2, 4, 8 and 16 s apart.
		if repairs := h.events.messages("DriftRepaired"); len(repairs) != backoff.ImmediateRepairs+5 {
			t.Errorf("there were %d repairs", len(repairs))
		}
		if warnings := h.events.messages("DriftContested"); len(warnings) != 1 {
			t.Errorf("the warnings are %q", warnings)
		}
		h.expectProblems(progress.ResourceConflict)

		h.advance(2*backoff.MaxRepairDelay + backoff.QuietPeriod)
		h.expectProblems()
		if value, _, _ := unstructured.NestedString(h.get("app").Object, "data", "value"); value != "1" {
			t.Errorf("the rival has the last word: %q", value)
		}
	})
}

func TestAWatchThatLacksAnObjectIsAwaitedIfItLagsAndWokenIfItDoesNot(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.watchesAreEmpty.Store(true)
		h.watchesLag.Store(true)
		h.complete("1.0.0", files{"app.yaml": payloadtest.ConfigMap("app", "1")})
		h.advance(time.Minute)
		expectEqual(t, "the reads while the watch lags", h.names("get"))
		wakes := len(h.names("wake"))

		h.watchesLag.Store(false)
		h.notify(h.get("app"))
		h.advance(rewakeDelay)
		expectEqual(t, "the reads", h.names("get"), "app")
		expectEqual(t, "the watches that were woken", h.names("wake")[wakes:], "configmaps")
	})
}
