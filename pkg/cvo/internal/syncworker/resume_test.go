package syncworker

import (
	"slices"
	"testing"
	"time"

	"cvo.dev/cluster-version-operator/internal/rollout/progress"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

// writesAfterRestart starts a new process on a release, and returns what that writes.
func (h *harness) writesAfterRestart(release *payload.Release, whileDown func()) []string {
	h.restart()
	whileDown()
	before := len(h.names("write"))
	h.apply(release)
	h.advance(time.Minute)
	return h.names("write")[before:]
}

func TestARestartWritesOnlyWhatNoReceiptVouchesFor(t *testing.T) {
	for name, test := range map[string]struct {
		whileDown func(*harness)
		want      []string
	}{
		"nothing":           {whileDown: func(*harness) {}},
		"a harmless change": {whileDown: func(h *harness) { h.set("first", "status", "{seen: true}") }},
		"an edit": {
			whileDown: func(h *harness) { h.set("second", "data", "{value: edited}") },
			want:      []string{"second"},
		},
		"a deletion": {whileDown: func(h *harness) { h.remove("first") }, want: []string{"first"}},
		"the loss of the receipts": {
			whileDown: func(h *harness) { h.receipts.entries = nil },
			want:      []string{"first", "second"},
		},
		"receipts that cannot be read": {
			whileDown: func(h *harness) { h.receipts.err = errRefused },
			want:      []string{"first", "second"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, h *harness) {
				release := h.complete("1.0.0", twoLevels("1"))
				writes := h.writesAfterRestart(release, func() { test.whileDown(h) })
				slices.Sort(writes)
				expectEqual(t, "the writes", writes, test.want...)
				h.expectProblems()
				if saved := h.receipts.saves > 1; saved != (test.want != nil && h.receipts.err == nil) {
					t.Errorf("the receipts were saved %d times", h.receipts.saves)
				}
			})
		})
	}
}

func TestAProcessThatIsStoppedInAnUpdateLeavesReceiptsForBothReleases(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		release := func(version string) files {
			manifests := twoLevels("1")
			manifests["0000_05_job_all.yaml"] = payloadtest.Job("migrate", version)
			return manifests
		}
		h.complete("1.0.0", release("1"))
		next := h.begin("1.1.0", release("2"))
		h.supervisor.Stop()
		h.supervisor.SaveReceipts(t.Context())

		before := len(h.names("write"))
		h.writesAfterRestart(next, func() {})
		h.expectProblems(progress.JobRunning)
		h.set("migrate", "status", "{succeeded: 1}")
		h.recordCompletion()
		expectEqual(t, "the writes since the restart", h.names("write")[before:])
	})
}

func TestFieldsThatMayHaveMetAnOldSchemaAreAppliedByTheNextProcessToo(t *testing.T) {
	withSchema := func(schema string) files {
		widget := payloadtest.Doc("example.com/v1 Widget default/app", "spec: {size: 1}")
		return files{"0000_10_app_all.yaml": payloadtest.CRD("example.com", schema) + widget}
	}
	simulate(t, func(t *testing.T, h *harness) {
		h.dropsFields = func(name string) bool { return name == "app" }
		h.begin("1.0.0", withSchema("{type: object}"))
		h.set(widgetCRD, "status", established)
		h.recordCompletion()
		next := h.begin("1.1.0", withSchema("{type: object, properties: {size: {type: integer}}}"))
		h.advance(schemaLag)
		h.recordCompletion()

		expectEqual(t, "the writes of the next process", h.writesAfterRestart(next, func() {}), "app")
		expectEqual(t, "the writes of the one after", h.writesAfterRestart(next, func() {}))
	})
}

func TestFieldsThatWereDroppedAreAppliedAfterARestartOnlyIfTheSchemaHasChanged(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.dropsFields = func(name string) bool { return name == "app" }
		widget := payloadtest.Doc("example.com/v1 Widget default/app", "spec: {size: 1}")
		release := h.begin("1.0.0", files{"app.yaml": payloadtest.CRD("example.com", "{type: object}") + widget})
		h.set(widgetCRD, "status", established)
		h.recordCompletion()

		expectEqual(t, "the writes with the same CRD", h.writesAfterRestart(release, func() {}))
		touchCRD := func() { h.set(widgetCRD, "status", established) }
		expectEqual(t, "the writes with another", h.writesAfterRestart(release, touchCRD), "app")
	})
}

func TestAClusterOperatorThatIsCreatedEarlyIsNotWrittenAgain(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		manifests := payloadtest.ConfigMap("config", "1") + payloadtest.Operator("app", "1")
		h.begin("1.0.0", files{"0000_10_app_all.yaml": manifests})
		expectEqual(t, "the writes", h.names("write"), "config")
	})
}

func TestASchemaIsTheSameOnlyIfThatCanBeKnown(t *testing.T) {
	tests := []struct {
		name, group, then, now string
		want                   bool
	}{
		{name: "the same CRD", group: "example.com", then: "a/1", now: "a/1", want: true},
		{name: "a changed CRD", group: "example.com", then: "a/1", now: "a/2"},
		{name: "a built-in kind", group: "batch", want: true},
		{name: "an aggregated API", group: "example.com"},
	}
	for _, tt := range tests {
		if got := isSameSchema(tt.group, tt.then, tt.now); got != tt.want {
			t.Errorf("%s: got %t, want %t", tt.name, got, tt.want)
		}
	}
}

func TestARestartReadsNothingThatIsUnchanged(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		release := h.complete("1.0.0", twoLevels("1"))
		before := len(h.names("get"))
		h.writesAfterRestart(release, func() {})
		expectEqual(t, "the reads", h.names("get")[before:])
	})
}

func TestARestartReadsWhatTheWatchesAreSlowToList(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		release := h.complete("1.0.0", twoLevels("1"))
		writes := h.writesAfterRestart(release, func() {
			h.set("second", "data", "{value: edited}")
			h.watchesAreUnlisted.Store(true)
		})

		expectEqual(t, "the writes", writes, "second")
		expectEqual(t, "the reads", slices.Sorted(slices.Values(h.names("get"))), "first", "second")
		const repair = `Restored configmap "default/second", which was changed by an unknown client`
		expectEqual(t, "the repairs", h.events.messages("DriftRepaired"), repair)
		h.expectProblems()
	})
}

func TestARestartWatchesAnObjectWithoutTheLabelEvenIfTheListingIsSlow(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.removesLabel = true
		release := h.complete("1.0.0", files{"app.yaml": payloadtest.ConfigMap("app", "1")})
		h.writesAfterRestart(release, func() { h.watchesAreUnlisted.Store(true) })

		seesUnlabelled := func(w *memoryWatch) bool { return w.ended() == nil && w.scope.Labels == "" }
		if !slices.ContainsFunc(h.watches, seesUnlabelled) {
			t.Error("every running watch selects by the label")
		}
	})
}
