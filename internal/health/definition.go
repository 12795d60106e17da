package health

import (
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cvo.dev/cluster-version-operator/internal/kube"
	"cvo.dev/cluster-version-operator/internal/plan"
	"cvo.dev/cluster-version-operator/internal/progress"
)

// establishPatience is well above the 5 s that a highly available control plane takes.
const establishPatience = 30 * time.Second

// crd is a CustomResourceDefinition without its spec, which can be megabytes.
type crd struct {
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (c *crd) established() bool {
	return meta.IsStatusConditionTrue(c.Status.Conditions, "Established")
}

func definition(mode plan.Mode, step plan.Step, live *crd) (*progress.Problem, error) {
	if live.established() || mode == plan.Initializing && !step.Needed {
		return nil, nil
	}
	problem := &progress.Problem{Reason: progress.CRDNotEstablished, Message: fmt.Sprintf("%s is not established", step.ID), Patience: establishPatience}
	if names := meta.FindStatusCondition(live.Status.Conditions, "NamesAccepted"); names != nil && names.Status == metav1.ConditionFalse {
		problem.Message += ": " + explain(names.Reason, names.Message)
		problem.Patience = 0
	}
	return problem, nil
}

// SummarizeCRD returns the little of a whole CRD that [Check] reads, and
// whether the CRD is established. That is for good, once it is true.
func SummarizeCRD(live *kube.Object) (summary *kube.Object, established bool, err error) {
	status, err := kube.As[crd](live)
	if err != nil {
		return nil, false, err
	}
	data, err := json.Marshal(status)
	if err != nil {
		return nil, false, err
	}
	identity := metav1.ObjectMeta{Name: live.Name, UID: live.UID, ResourceVersion: live.ResourceVersion}
	return &kube.Object{ObjectMeta: identity, JSON: data}, status.established(), nil
}
