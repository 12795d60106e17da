package installer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"cvo.dev/cluster-version-operator/install"
	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/pkg/payload"
)

var operatorDeployment = payloadtest.Doc("apps/v1 Deployment "+install.Namespace+"/"+install.OperatorName, "")

func TestObjectsEndWithTheOperatorAndItsClusterVersion(t *testing.T) {
	tests := []struct {
		name    string
		files   payloadtest.Files
		want    []string
		wantErr bool
	}{
		{
			name: "what follows the Deployment is left to the operator",
			files: payloadtest.Files{
				"manifests/0000_00_cvo_00.yaml": payloadtest.ConfigMap("before", ""),
				"manifests/0000_00_cvo_01.yaml": operatorDeployment,
				"manifests/0000_00_cvo_02.yaml": payloadtest.ConfigMap("after", ""),
				"0000_10_web_00.yaml":           payloadtest.ConfigMap("web", ""),
			},
			want: []string{"ConfigMap before", "Deployment cluster-version-operator", "ClusterVersion version"},
		},
		{
			name: "an object that the release deletes is not created",
			files: payloadtest.Files{
				"manifests/0000_00_cvo_00.yaml": payloadtest.ConfigMap("old", "", payload.DeleteAnnotation+"=true"),
				"manifests/0000_00_cvo_01.yaml": operatorDeployment,
			},
			want: []string{"Deployment cluster-version-operator", "ClusterVersion version"},
		},
		{
			name:    "a release without the operator is refused",
			files:   payloadtest.Files{"manifests/0000_00_cvo_00.yaml": payloadtest.Deployment("web", "1")},
			wantErr: true,
		},
		{
			name:    "the operator counts only in manifests/",
			files:   payloadtest.Files{"0000_00_cvo_00.yaml": operatorDeployment},
			wantErr: true,
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			objects, err := Options{}.Objects(payloadtest.Load(t, "1.0.0", tt.files))
			if (err != nil) != tt.wantErr {
				t.Fatalf("the error is %v, want an error: %t", err, tt.wantErr)
			}
			var got []string
			for _, obj := range objects {
				got = append(got, obj.GetKind()+" "+obj.GetName())
			}
			if !slices.Equal(got, tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestTheClusterVersionHasTheGivenSpecAndAClusterID(t *testing.T) {
	release := payloadtest.Load(t, "1.0.0", payloadtest.Files{"manifests/0000_00_cvo_00.yaml": operatorDeployment})
	objects, err := Options{Spec: configv1.ClusterVersionSpec{Channel: "stable"}}.Objects(release)
	if err != nil {
		t.Fatal(err)
	}
	var cv configv1.ClusterVersion
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(objects[len(objects)-1].Object, &cv); err != nil {
		t.Fatal(err)
	}
	if cv.Spec.Channel != "stable" || cv.Spec.ClusterID == "" {
		t.Errorf("the spec is %+v", cv.Spec)
	}
}

func TestOnlyAClusterWithoutHistoryIsInstalledOn(t *testing.T) {
	image := func(host, digit string) string {
		return fmt.Sprintf("%s.invalid/platform@sha256:%s", host, strings.Repeat(digit, 64))
	}
	withHistory := func(images ...string) *configv1.ClusterVersion {
		cv := &configv1.ClusterVersion{}
		for _, image := range images {
			cv.Status.History = append(cv.Status.History, configv1.UpdateHistory{Image: image})
		}
		return cv
	}
	release := image("registry", "1")
	tests := []struct {
		name    string
		cv      *configv1.ClusterVersion
		want    bool
		wantErr bool
	}{
		{name: "no ClusterVersion", cv: nil},
		{name: "no history", cv: withHistory()},
		{name: "the same release", cv: withHistory(release), want: true},
		{name: "the same release from a mirror", cv: withHistory(image("mirror", "1")), want: true},
		{name: "updated since", cv: withHistory(image("registry", "2"), release), want: true},
		{name: "another release", cv: withHistory(image("registry", "2")), wantErr: true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got, err := isInstalled(tt.cv, release)
			if got != tt.want || (err != nil) != tt.wantErr {
				t.Errorf("got %t and the error %v, want %t and an error: %t", got, err, tt.want, tt.wantErr)
			}
		})
	}
}

func TestProgressFollowsTheStatus(t *testing.T) {
	partial := []configv1.UpdateHistory{{State: configv1.PartialUpdate}}
	completed := []configv1.UpdateHistory{{State: configv1.CompletedUpdate}}
	progressing := status.Condition{Type: configv1.OperatorProgressing, Message: "progress"}
	failing := status.Condition{Type: status.Failing, Status: configv1.ConditionTrue, Message: "broken"}
	recovered := status.Condition{Type: status.Failing, Status: configv1.ConditionFalse, Message: "broken"}
	tests := []struct {
		name       string
		history    []configv1.UpdateHistory
		conditions []status.Condition
		want       installProgress
	}{
		{
			name: "the operator has not started",
			want: installProgress{
				message: "Waiting for the operator's pod to start; see kubectl -n openshift-cluster-version get pods",
			},
		},
		{
			name:       "under way",
			history:    partial,
			conditions: []status.Condition{progressing, recovered},
			want:       installProgress{message: "progress"},
		},
		{
			name:       "failing",
			history:    partial,
			conditions: []status.Condition{progressing, failing},
			want:       installProgress{message: "progress\n  broken"},
		},
		{
			name:       "completed",
			history:    completed,
			conditions: []status.Condition{progressing},
			want:       installProgress{message: "progress", completed: true},
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := progressOf(configv1.ClusterVersionStatus{History: tt.history, Conditions: tt.conditions})
			if got != tt.want {
				t.Errorf("got %+v, want %+v", got, tt.want)
			}
		})
	}
}

func TestOnlyARunningOperatorOfTheReleaseRepairsItsDeployment(t *testing.T) {
	deployment := func(replicas int32, account string) *appsv1.Deployment {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "operator"}}
		d.Spec.Replicas = &replicas
		d.Spec.Template.Spec.ServiceAccountName = account
		return d
	}
	override := func(name string) []configv1.ComponentOverride {
		return []configv1.ComponentOverride{
			{Group: "apps", Kind: "Deployment", Namespace: "system", Name: name, Unmanaged: true},
		}
	}
	tests := []struct {
		name       string
		deployment *appsv1.Deployment
		overrides  []configv1.ComponentOverride
		want       bool
	}{
		{name: "it runs", deployment: deployment(1, install.OperatorName), want: true},
		{name: "there is none"},
		{name: "it is scaled to zero", deployment: deployment(0, install.OperatorName)},
		{name: "it is standalone", deployment: deployment(1, install.StandaloneName)},
		{name: "it is unmanaged", deployment: deployment(1, install.OperatorName), overrides: override("operator")},
		{name: "another is", deployment: deployment(1, install.OperatorName), overrides: override("web"), want: true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := repairsItself(tt.deployment, tt.overrides); got != tt.want {
				t.Errorf("got %t, want %t", got, tt.want)
			}
		})
	}
}
