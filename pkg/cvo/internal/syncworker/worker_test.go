package syncworker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/clusterversion/pause"
	"cvo.dev/cluster-version-operator/internal/rollout/inject"
	"cvo.dev/cluster-version-operator/internal/rollout/progress"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

const (
	ms          = time.Millisecond
	established = `{conditions: [{type: Established, status: "True"}]}`
	rolledOut   = "{observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}"
	widgetCRD   = "widgets.example.com"
)

var errRefused = errors.New("the server says no")

func twoLevels(value string) files {
	return files{
		"0000_10_first_all.yaml":  payloadtest.ConfigMap("first", value),
		"0000_20_second_all.yaml": payloadtest.ConfigMap("second", value),
	}
}

func TestAJobBlocksNothingAtInstallAndHoldsAnUpdate(t *testing.T) {
	withJob := func(version string) files {
		return files{
			"0000_10_app_all.yaml": payloadtest.Job("migrate", version) + payloadtest.ConfigMap("app", version),
		}
	}
	simulate(t, func(t *testing.T, h *harness) {
		h.complete("1.0.0", withJob("1"))
		expectEqual(t, "the install's writes", h.names("write"), "migrate", "app")

		h.begin("1.1.0", withJob("2"))
		h.advance(time.Hour)
		h.expectProblems(progress.JobRunning)
		expectEqual(t, "the writes while the Job runs", h.names("write"), "migrate", "app", "migrate")

		h.set("migrate", "status", "{succeeded: 1}")
		h.recordCompletion()
		expectEqual(t, "the writes in the end", h.names("write"), "migrate", "app", "migrate", "app")
	})
}

func TestAClusterOperatorIsCreatedWithItsComponentAndAwaited(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.begin(
			"1.0.0",
			files{"0000_10_app_all.yaml": payloadtest.ConfigMap("config", "1") + payloadtest.Operator("app", "1")},
		)
		expectEqual(t, "the early creates", h.names("precreate"), "app")
		h.expectProblems(progress.OperatorNotAvailable)

		const healthy = `conditions: [{type: Available, status: "True"}, {type: Degraded, status: "False"}]`
		h.set("app", "status", "{"+healthy+"}")
		h.advance(ms)
		// An install does not look at versions. Once it is complete, they count.
		if !h.report().Complete {
			t.Error("the install has not completed")
		}
		h.expectProblems(progress.OperatorUpdating)
	})
}

func TestAFailedWriteBacksOff(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.beforeWrite = func(context.Context, string) error { return errRefused }
		h.begin("1.0.0", files{"app.yaml": payloadtest.ConfigMap("app", "1")})
		h.advance(time.Minute)

		var delays []time.Duration
		times := h.times("write", "app")
		for i := 1; i < len(times); i++ {
			delays = append(delays, times[i]-times[i-1])
		}
		expectEqual(t, "the delays", delays,
			50*ms, 100*ms, 200*ms, 400*ms, 800*ms, 1600*ms, 3200*ms, 6400*ms, 12800*ms, maxRetryDelay, maxRetryDelay)
		h.expectProblems(progress.ApplyFailed)
	})
}

func TestObjectsThatHangLeaveRoomForARepair(t *testing.T) {
	manifests := files{"app.yaml": payloadtest.ConfigMap("app", "1")}
	for i := range 3 * concurrency {
		name := fmt.Sprintf("guarded-%d", i)
		manifests[name+".yaml"] = payloadtest.ConfigMap(name, "1")
	}
	simulate(t, func(t *testing.T, h *harness) {
		h.complete("1.0.0", manifests)
		h.beforeWrite = func(ctx context.Context, name string) error {
			if !strings.HasPrefix(name, "guarded") {
				return nil
			}
			select {
			case <-time.After(10 * time.Second):
			case <-ctx.Done():
			}
			return errRefused
		}
		for i := range 3 * concurrency {
			h.remove(fmt.Sprintf("guarded-%d", i))
		}
		h.remove("app")
		h.advance(4 * time.Second)
		if h.get("app") == nil {
			t.Error("the repair has to wait for the first tries of the others")
		}

		h.advance(15 * time.Second)
		h.remove("app")
		h.advance(0)
		if h.get("app") == nil {
			t.Error("the repair has to wait for their retries")
		}
	})
}

func TestAnObjectIsRetriedTheMomentThatItsNamespaceIsApplied(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.complete("1.0.0", nil)
		h.beforeWrite = func(_ context.Context, name string) error {
			if name == "app" && h.get("shop") == nil {
				return errRefused
			}
			if name == "shop" {
				<-time.After(time.Minute)
			}
			return nil
		}
		h.begin("1.1.0", files{
			"0000_10_a_app.yaml":       payloadtest.Doc("v1 ConfigMap shop/app", ""),
			"0000_10_b_namespace.yaml": payloadtest.Doc("v1 Namespace shop", ""),
		})
		h.advance(time.Minute)
		if h.get("app") == nil {
			t.Error("the object sits out its back-off")
		}
	})
}

func TestAPauseHoldsAnUpdateAndNotAnInstall(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.cv.Annotations = map[string]string{pause.Annotation: "20"}
		h.complete("1.0.0", twoLevels("1"))

		h.begin("1.1.0", twoLevels("2"))
		h.advance(time.Hour)
		if report := h.report(); report.PausedBefore != "20" || report.Done != 1 || !report.Idle {
			t.Errorf("while paused, the report is %+v", report)
		}
		// An object that the walk has not reached belongs to the release before.
		h.remove("second")
		h.advance(time.Hour)
		if h.get("second") != nil {
			t.Error("the new release is applied beyond the pause")
		}

		h.annotate(nil)
		h.recordCompletion()
	})
}

func TestAnUpdateWritesOnlyWhatItChanges(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.complete("1.0.0", twoLevels("1"))
		next := twoLevels("1")
		next["0000_20_second_all.yaml"] = payloadtest.ConfigMap("second", "2")
		h.complete("1.1.0", next)
		h.advance(time.Hour)
		if first, second := h.times("write", "first"), h.times("write", "second"); len(first) != 1 || len(second) != 2 {
			t.Errorf("the unchanged object was written at %v, and the changed one at %v", first, second)
		}
	})
}

func TestANewProxyReachesOnlyTheWorkloadsThatAskForIt(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		release := h.complete("1.0.0", files{
			"app.yaml": payloadtest.Deployment(
				"plain",
				"1",
			) + payloadtest.Deployment(
				"proxied",
				"1",
				inject.ProxyAnnotation+"=main",
			),
		})
		before := len(h.names("write"))
		h.injection.Proxy.HTTPProxy = "http://proxy.invalid"
		h.apply(release)
		expectEqual(t, "the writes", h.names("write")[before:], "proxied")
	})
}

func TestAnUpdateDeletesTheObjectOfATombstoneOnceAndFollowsIt(t *testing.T) {
	retired := files{"app.yaml": payloadtest.ConfigMap("app", "1", payload.DeleteAnnotation+"=true")}
	simulate(t, func(t *testing.T, h *harness) {
		h.complete("1.0.0", files{"app.yaml": payloadtest.ConfigMap("app", "1")})
		release := h.complete("1.1.0", retired)
		expectUnfinished := func(want int) {
			t.Helper()
			h.report()
			if deletions, _ := h.supervisor.Deletions(); len(deletions.Unfinished) != want || deletions.Searching {
				t.Errorf("the deletions are %+v, want %d", deletions, want)
			}
		}
		expectUnfinished(1)

		h.restart()
		h.apply(release)
		expectUnfinished(1)

		h.remove("app")
		expectUnfinished(0)
		expectEqual(t, "the deletes", h.names("delete"), "app")
	})
}

func TestAnOptionalObjectIsAppliedWhenItsKindAppears(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.missingKind = "Widget"
		widget := payloadtest.Doc("example.com/v1 Widget default/app", "", payload.OptionalAnnotation+"=true")
		h.complete("1.0.0", files{"app.yaml": widget})

		withCRD := payloadtest.Load(t, "1.0.0", files{"crd.yaml": payloadtest.CRD("example.com", "{}")})
		crd, err := withCRD.Manifests[0].Object()
		if err != nil {
			t.Fatal(err)
		}
		h.put(crd)
		h.expectProblems(progress.ResourceTypeMissing)

		h.serveAllKinds()
		h.advance(time.Second)
		h.expectProblems()
		expectEqual(t, "the writes", h.names("write"), "app")
	})
}

func TestAnUpdateWaitsAtTheOperatorsDeploymentToBeReplaced(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.complete("1.0.0", nil)
		h.begin("1.1.0", files{
			"0000_00_operator_all.yaml": payloadtest.Deployment(install.OperatorName, "2"),
			"0000_10_app_all.yaml":      payloadtest.ConfigMap("app", "2"),
		})
		h.advance(time.Hour)
		h.expectProblems(progress.WorkloadUpdating)

		h.set(install.OperatorName, "status", rolledOut)
		h.advance(handoverGrace - ms)
		if h.get("app") != nil {
			t.Fatal("the old operator has run ahead")
		}
		// Nothing has stopped this operator, so it is no pod of that Deployment.
		h.advance(ms)
		h.recordCompletion()
	})
}

func TestACRDThatStaysHalfEstablishedIsNudged(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.begin("1.0.0", files{"crd.yaml": payloadtest.CRD("example.com", "{}")})
		h.advance(time.Second)
		h.set(widgetCRD, "status", `{conditions: [{type: NamesAccepted, status: "True"}]}`)
		h.advance(time.Minute)
		expectEqual(t, "the nudges", h.times("nudge", widgetCRD), time.Second+establishLag)

		h.set(widgetCRD, "status", established)
		h.recordCompletion()
	})
}

func TestACRDIsNoFailureWhileOthersAheadOfItAreBeingEstablished(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		const count = 20
		var manifests string
		for i := range count + 1 {
			manifests += payloadtest.CRD(fmt.Sprint("example.com", i), "{type: object}")
		}
		h.begin("1.0.0", files{"app.yaml": manifests})
		lastPatience := func() time.Duration {
			problems := h.report().Problems
			return problems[len(problems)-1].Patience
		}
		for i := range count {
			h.set(fmt.Sprint(widgetCRD, i), "status", established)
			h.advance(establishLag / 2)
			if patience := lastPatience(); patience != progress.Forever {
				t.Fatalf("after %d CRDs, the last has a patience of %s", i, patience)
			}
		}
		h.advance(establishLag)
		if lastPatience() == progress.Forever {
			t.Error("the last CRD is still excused")
		}
	})
}

func TestFieldsThatAnOldSchemaDroppedAreAppliedAgain(t *testing.T) {
	withSchema := func(schema, spec string) files {
		widget := payloadtest.Doc("example.com/v1 Widget default/app", "spec: "+spec)
		return files{"0000_10_app_all.yaml": payloadtest.CRD("example.com", schema) + widget}
	}
	simulate(t, func(t *testing.T, h *harness) {
		var oldSchemaInUse atomic.Bool
		h.dropsFields = func(name string) bool { return name == "app" && oldSchemaInUse.Load() }
		h.begin("1.0.0", withSchema("{type: object}", "{}"))
		h.set(widgetCRD, "status", established)
		h.recordCompletion()

		oldSchemaInUse.Store(true)
		h.begin("1.1.0", withSchema("{type: object, properties: {size: {type: integer}}}", "{size: 1}"))
		h.expectProblems(progress.CRDNotEstablished)
		oldSchemaInUse.Store(false)
		h.advance(schemaLag)
		h.recordCompletion()

		if writes := h.times("write", "app"); len(writes) != 3 || writes[2]-writes[1] != schemaLag {
			t.Errorf("the object was written at %v", writes)
		}
		if warnings := h.events.messages("UnknownFields"); len(warnings) != 1 {
			t.Errorf("the warnings are %q", warnings)
		}
	})
}

func TestLargeManifestsTakeTurnsAndHoldUpNoOthers(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.beforeWrite = func(context.Context, string) error {
			<-time.After(100 * ms)
			return nil
		}
		manifests := files{"0000_10_small_all.yaml": payloadtest.ConfigMap("small", "")}
		for i := range 2 * concurrency {
			name := fmt.Sprint("large", i)
			manifests["0000_10_"+name+"_all.yaml"] = payloadtest.ConfigMap(name, strings.Repeat("x", maxLargeBytes/2))
		}
		h.begin("1.0.0", manifests)
		if writes := h.names("write"); len(writes) != 2 || !slices.Contains(writes, "small") {
			t.Errorf("the first writes are %v", writes)
		}
		h.advance(time.Minute)
		h.recordCompletion()
	})
}

func TestALargeManifestThatHangsDelaysAnotherOnlyBriefly(t *testing.T) {
	simulate(t, func(t *testing.T, h *harness) {
		h.beforeWrite = func(ctx context.Context, _ string) error {
			<-ctx.Done()
			return ctx.Err()
		}
		content := strings.Repeat("x", maxLargeBytes/2)
		h.begin("1.0.0", files{
			"0000_10_a_all.yaml": payloadtest.ConfigMap("a", content),
			"0000_10_b_all.yaml": payloadtest.ConfigMap("b", content),
		})
		h.advance(slowLargeSync)
		if writes := h.names("write"); len(writes) != 2 {
			t.Errorf("the writes are %v", writes)
		}
	})
}
