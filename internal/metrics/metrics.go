// Package metrics defines the operator's Prometheus metrics.
package metrics

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"cvo.dev/cluster-version-operator/pkg/payload"
)

// Metrics is the set of metrics. It is safe for concurrent use.
type Metrics struct {
	driftRepairs *prometheus.CounterVec
}

// New returns metrics that are not yet registered.
func New() *Metrics {
	return &Metrics{
		driftRepairs: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "cluster_version_drift_repairs_total",
			Help: "Times that an object was put back after the given field manager changed or deleted it.",
		}, []string{"group", "kind", "object_namespace", "name", "change", "manager"}),
	}
}

// Register exposes the metrics until unregister is called.
func (m *Metrics) Register(registerer prometheus.Registerer) (unregister func(), err error) {
	if err := registerer.Register(m.driftRepairs); err != nil {
		return nil, fmt.Errorf("registering metrics: %w", err)
	}
	return func() { registerer.Unregister(m.driftRepairs) }, nil
}

// DriftRepaired counts a repair. change is "changed" or "deleted".
func (m *Metrics) DriftRepaired(id payload.ID, change, manager string) {
	m.driftRepairs.WithLabelValues(id.Group, id.Kind, id.Namespace, id.Name, change, manager).Inc()
}
