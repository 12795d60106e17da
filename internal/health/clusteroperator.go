package health

import (
	"fmt"
	"slices"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/library-go/pkg/config/clusteroperator/v1helpers"

	"cvo.dev/cluster-version-operator/internal/plan"
	"cvo.dev/cluster-version-operator/internal/progress"
)

const (
	// DegradedPatience is how long an update waits for a degraded operator before it is Failing.
	DegradedPatience = 40 * time.Minute
	// firstReportPatience is how long a new operator has to say anything about its availability.
	firstReportPatience = 5 * time.Second
)

// slowAfter returns how long an operator's update is expected to take at most.
// The machine-config operator reboots every node.
func slowAfter(name string) time.Duration {
	if name == "machine-config" {
		return 90 * time.Minute
	}
	return 30 * time.Minute
}

func clusterOperator(mode plan.Mode, step plan.Step, live *configv1.ClusterOperator) (*progress.Problem, error) {
	var manifest configv1.ClusterOperator
	if err := step.Decode(&manifest); err != nil {
		return nil, err
	}
	problem := func(reason progress.Reason, state string) *progress.Problem {
		return &progress.Problem{Reason: reason, Message: fmt.Sprintf("Cluster operator %s %s", live.Name, state)}
	}
	unreported := func(expected configv1.OperandVersion) bool { return !slices.Contains(live.Status.Versions, expected) }

	switch conditions := live.Status.Conditions; {
	case len(manifest.Status.Versions) == 0:
		return problem(progress.OperatorNoVersions, "does not declare expected versions"), nil

	case !v1helpers.IsStatusConditionTrue(conditions, configv1.OperatorAvailable):
		p := problem(progress.OperatorNotAvailable, "is not available")
		if v1helpers.FindStatusCondition(conditions, configv1.OperatorAvailable) == nil {
			p.Patience = firstReportPatience
		}
		return p, nil

	case !v1helpers.IsStatusConditionFalse(conditions, configv1.OperatorDegraded):
		p := problem(progress.OperatorDegraded, "is degraded")
		switch mode {
		case plan.Initializing:
			p.Effect = progress.BlocksCompletion
		case plan.Updating:
			p.Patience = DegradedPatience
		case plan.Reconciling:
		}
		return p, nil

	case mode != plan.Initializing && slices.ContainsFunc(manifest.Status.Versions, unreported):
		p := problem(progress.OperatorUpdating, "is updating versions")
		if mode == plan.Updating {
			p.Patience, p.SlowAfter = progress.Forever, slowAfter(live.Name)
		}
		return p, nil
	}
	return nil, nil
}
