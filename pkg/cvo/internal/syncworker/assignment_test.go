package syncworker

import (
	"testing"

	configv1 "github.com/openshift/api/config/v1"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/rollout/plan"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

func TestWhenACompletedReleaseNeedsAnotherWorker(t *testing.T) {
	const console = configv1.ClusterVersionCapabilityConsole
	release := payloadtest.Load(t, "1.0.0", files{
		"app.yaml":     payloadtest.ConfigMap("app", "1"),
		"console.yaml": payloadtest.ConfigMap("console", "1", "capability.openshift.io/name="+string(console)),
	})
	known := []configv1.ClusterVersionCapability{console}
	var (
		minimal     = payload.Filter{Capabilities: &configv1.ClusterVersionCapabilitiesStatus{KnownCapabilities: known}}
		withConsole = payload.Filter{
			Capabilities: &configv1.ClusterVersionCapabilitiesStatus{
				KnownCapabilities:   known,
				EnabledCapabilities: known,
			},
		}
	)
	withGate := minimal
	withGate.FeatureGates = []string{"Unused"}
	overridden := func(filter payload.Filter) payload.Filter {
		filter.Overrides = []configv1.ComponentOverride{
			{Kind: "ConfigMap", Namespace: "default", Name: "app", Unmanaged: true},
		}
		return filter
	}

	for name, test := range map[string]struct {
		// earlier holds the filters that this process has had, and filter is the new one.
		earlier      []payload.Filter
		filter       payload.Filter
		walkComplete bool
		edit         func(*configv1.ClusterVersion)
		sameWorker   bool
		mode         plan.Mode
	}{
		"a start": {filter: minimal, mode: plan.Reconciling},
		"a start while components were being added": {
			filter: withConsole,
			edit: func(cv *configv1.ClusterVersion) {
				cv.Status.Conditions = []status.Condition{
					{Type: configv1.OperatorProgressing, Status: configv1.ConditionTrue},
				}
			},
			mode: plan.Updating,
		},
		"a start after a capability was enabled": {
			filter: withConsole,
			edit:   func(cv *configv1.ClusterVersion) { cv.Generation++ },
			mode:   plan.Updating,
		},
		"no change": {earlier: []payload.Filter{minimal}, filter: minimal, sameWorker: true, mode: plan.Reconciling},
		"a gate that selects nothing more": {
			earlier:    []payload.Filter{minimal},
			filter:     withGate,
			sameWorker: true,
			mode:       plan.Reconciling,
		},
		"a capability is enabled": {earlier: []payload.Filter{minimal}, filter: withConsole, mode: plan.Updating},
		"an override is lifted": {
			earlier: []payload.Filter{overridden(minimal)},
			filter:  minimal,
			mode:    plan.Reconciling,
		},
		"an override while components are being added": {
			earlier: []payload.Filter{minimal, withConsole},
			filter:  overridden(withConsole),
			mode:    plan.Updating,
		},
		"an override after they have been added": {
			earlier:      []payload.Filter{minimal, withConsole},
			filter:       overridden(withConsole),
			walkComplete: true,
			mode:         plan.Reconciling,
		},
	} {
		t.Run(name, func(t *testing.T) {
			cv := &configv1.ClusterVersion{}
			cv.Status.Capabilities = *minimal.Capabilities
			cv.Status.History = []configv1.UpdateHistory{
				{Version: release.Version, Image: release.Image, State: configv1.CompletedUpdate},
			}
			if test.edit != nil {
				test.edit(cv)
			}
			var a assigner
			for _, filter := range test.earlier {
				a.assign(cv, Target{Release: release, IsOwn: false}, filter, false)
			}
			before := a.current
			a.assign(cv, Target{Release: release, IsOwn: false}, test.filter, test.walkComplete)
			if sameWorker := a.current == before; sameWorker != test.sameWorker || a.current.startMode != test.mode {
				t.Errorf("the same worker: %t, in the mode %s", sameWorker, a.current.startMode)
			}
		})
	}
}

func TestWhenAnOverrideMayHaveBeenLiftedUnseen(t *testing.T) {
	blocked := []status.Condition{{Type: configv1.OperatorUpgradeable, Status: configv1.ConditionFalse}}
	for name, test := range map[string]struct {
		observedGeneration int64
		conditions         []status.Condition
		want               bool
	}{
		"the status is current":                        {observedGeneration: 2, conditions: blocked},
		"the status is behind, and shows no override":  {observedGeneration: 1},
		"the status is behind, and may be showing one": {observedGeneration: 1, conditions: blocked, want: true},
	} {
		cv := &configv1.ClusterVersion{}
		cv.Generation = 2
		cv.Status.ObservedGeneration = test.observedGeneration
		cv.Status.Conditions = test.conditions
		if got := mayHaveLostOverrides(cv); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
