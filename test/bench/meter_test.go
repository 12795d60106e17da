package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

// cost is what one client's work took.
type cost struct {
	took time.Duration
	// requests leaves out watches and the Lease. writes is how many of them were writes, apart from those of status.
	requests int
	writes   int
	// watches counts the watches that were started.
	watches int
	// clientCPU and serverCPU are in seconds.
	clientCPU float64
	serverCPU float64
	// programMiB is the part of peakMiB that is pages of the program file.
	peakMiB    float64
	programMiB float64
}

// medianCost returns the median of each figure.
func medianCost(costs []cost) cost {
	return cost{
		took:       median(costs, func(c cost) time.Duration { return c.took }),
		requests:   median(costs, func(c cost) int { return c.requests }),
		writes:     median(costs, func(c cost) int { return c.writes }),
		watches:    median(costs, func(c cost) int { return c.watches }),
		clientCPU:  median(costs, func(c cost) float64 { return c.clientCPU }),
		serverCPU:  median(costs, func(c cost) float64 { return c.serverCPU }),
		peakMiB:    median(costs, func(c cost) float64 { return c.peakMiB }),
		programMiB: median(costs, func(c cost) float64 { return c.programMiB }),
	}
}

const cpuMeasure = "  CPU time in that: the operator; the API server"

func (c cost) cpuRow() row {
	return row{measure: cpuMeasure, result: fmt.Sprintf("%.1f s; %.1f s", c.clientCPU, c.serverCPU)}
}

// meter measures what a client costs from some moment on.
type meter struct {
	cluster *testbed.Cluster
	// userAgent is how the client's User-Agent header starts.
	userAgent string
	started   time.Time
	serverCPU float64
}

func startMeter(cluster *testbed.Cluster, userAgent string) meter {
	runtime.GC()
	serverCPU := cpuSeconds(cluster.T, cluster.APIServer())
	return meter{cluster: cluster, userAgent: userAgent, started: time.Now(), serverCPU: serverCPU}
}

// readFor is [meter.read] for a client that is still running.
func (m meter) readFor(process *sandbox.Process) cost {
	clientCPU := cpuSeconds(m.cluster.T, process)
	total := m.read()
	total.clientCPU = clientCPU
	total.peakMiB = peakMiB(m.cluster.T, process)
	total.programMiB = programMiB(m.cluster.T, process)
	return total
}

// read returns the cost so far, and logs what the requests were.
func (m meter) read() cost {
	t := m.cluster.T
	total := cost{took: time.Since(m.started), serverCPU: cpuSeconds(t, m.cluster.APIServer()) - m.serverCPU}
	log, err := os.ReadFile(m.cluster.AuditLog)
	testbed.Must(t, err)
	byVerb := map[string]int{}
	for line := range bytes.Lines(log) {
		var event auditEvent
		// The last line may be half written.
		if err := json.Unmarshal(line, &event); err != nil || !m.counts(event) {
			continue
		}
		byVerb[event.Verb]++
		if event.Verb == "watch" {
			total.watches++
			continue
		}
		total.requests++
		if event.Verb != "get" && event.Verb != "list" && event.ObjectRef.Subresource != "status" {
			total.writes++
		}
	}
	t.Logf("%s: %s, %v", m.userAgent, total.took.Round(time.Millisecond), byVerb)
	return total
}

// auditEvent is a line of the API server's audit log.
type auditEvent struct {
	Verb      string           `json:"verb"`
	UserAgent string           `json:"userAgent"`
	Received  metav1.MicroTime `json:"requestReceivedTimestamp"`
	ObjectRef struct {
		Resource    string `json:"resource"`
		Subresource string `json:"subresource"`
	} `json:"objectRef"`
}

func (m meter) counts(event auditEvent) bool {
	isOfClient := strings.HasPrefix(event.UserAgent, m.userAgent) && !event.Received.Time.Before(m.started)
	return isOfClient && event.ObjectRef.Resource != "leases"
}
