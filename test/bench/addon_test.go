package bench

import (
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/operator-framework/api/crds"

	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/payloadtest"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

const catalogID = "operators.coreos.com/v1alpha1 CatalogSource default/big"

// bigCatalog repeats the last bundle of a real catalog, display text and all, under other names.
func bigCatalog(b *testing.B, packages, versions int) (files fstest.MapFS, size int) {
	text, err := fs.ReadFile(os.DirFS(payloadtest.Shared(b, "addons")), "catalogs/kube-green/catalog.yaml")
	testbed.Must(b, err)
	model := string(text[strings.LastIndex(string(text), "\n---\n"):])
	files = fstest.MapFS{}
	for i := range packages {
		name := fmt.Sprint("package", i)
		var channel, bundles strings.Builder
		fmt.Fprintf(&channel, "schema: olm.package\nname: %s\ndefaultChannel: stable\n", name)
		fmt.Fprintf(&channel, "---\nschema: olm.channel\npackage: %s\nname: stable\nentries:\n", name)
		for v := range versions {
			fmt.Fprintf(&channel, "- {name: %s.v1.%d.0, replaces: %[1]s.v1.%[3]d.0}\n", name, v, v-1)
			rename := strings.NewReplacer("kube-green", name, "0.7.1", fmt.Sprintf("1.%d.0", v))
			bundles.WriteString(rename.Replace(model))
		}
		files[name+"/catalog.yaml"] = &fstest.MapFile{Data: []byte(channel.String() + bundles.String())}
		size += channel.Len() + bundles.Len()
	}
	return files, size
}

// serveCatalog starts an add-on operator, and gives it a catalog at a registry's address. It returns once that is READY.
func serveCatalog(bed testbed.Bed, program, registry string) cost {
	testbed.Must(bed.T, bed.CreateCRD(bed.T.Context(), crds.CatalogSource()))
	process, err := bed.Spawn("addon-operator", []string{program, "--kubeconfig", bed.Kubeconfig, "--listen="}, nil)
	testbed.Must(bed.T, err)
	bed.Monitor(process)
	create := func(id, image, state string) time.Duration {
		bed.As("admin").Create(payloadtest.Doc(id, "spec: {sourceType: grpc, image: "+image+"}"))
		return timeUntil(
			bed.T,
			id,
			func() bool { return bed.Field(id, "{.status.connectionState.lastObservedState}") == state },
		)
	}
	// The operator has finished starting once it has reported on a catalog.
	create(catalogID+"-missing", bed.Registry()+"/missing", "TRANSIENT_FAILURE")

	took := create(catalogID, registry+"/big", "READY")
	return cost{
		took:       took,
		peakMiB:    peakMiB(bed.T, process),
		programMiB: programMiB(bed.T, process),
		clientCPU:  cpuSeconds(bed.T, process),
	}
}

func startWithCatalog(b *testing.B, files fstest.MapFS) testbed.Bed {
	bed := testbed.Start(b, sandbox.Options{})
	_, err := bed.PublishCatalog(b.Context(), "big", files)
	testbed.Must(b, err)
	return bed
}

func BenchmarkCatalog(b *testing.B) {
	files, size := bigCatalog(b, 500, 20)
	loadWith := func(program string) func(*testing.B) cost {
		return func(b *testing.B) cost {
			bed := startWithCatalog(b, files)
			return serveCatalog(bed, program, bed.Registry())
		}
	}
	var todays, releaseds []cost
	for range *runs {
		todays = append(todays, once(b, "today", loadWith(builtProgram("addon-operator"))))
		releaseds = append(releaseds, once(b, "released", loadWith(testbed.ReleasedAddonOperator(b))))
	}
	describe := func(c cost) string {
		const format = "%.1f s, %.1f s of CPU time, %.0f MiB of which the program file has %.0f"
		return fmt.Sprintf(format, c.took.Seconds(), c.clientCPU, c.peakMiB, c.programMiB)
	}
	today := medianCost(todays)
	released := medianCost(releaseds)
	report(row{
		measure: "A catalog of 500 packages and 10,000 bundles, from its creation to READY",
		result:  fmt.Sprintf("%s (%d MiB of YAML)", describe(today), size>>20),
		target:  "< 10 s, < 300 MiB",
		met:     today.took < 10*time.Second && today.peakMiB < 300,
	})
	report(row{
		measure: "  The same with the add-on operator of the last release",
		result:  describe(released),
	})
}

func BenchmarkPolls(b *testing.B) {
	const (
		interval = 2 * time.Second
		polls    = 10
	)
	files, _ := bigCatalog(b, 500, 20)
	bed := startWithCatalog(b, files)
	polled := make(chan time.Time, 1000)
	registry := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: bed.Registry()})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead && strings.Contains(r.URL.Path, "/manifests/") {
			polled <- time.Now()
		}
		registry.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	serveCatalog(bed, builtProgram("addon-operator"), proxy.Listener.Addr().String())

	// The first poll was for the load itself.
	<-polled
	bed.As("admin").Patch(catalogID, fmt.Sprintf("spec: {updateStrategy: {registryPoll: {interval: %s}}}", interval))
	var largestError float64
	previous := <-polled
	for range polls {
		at := <-polled
		largestError = max(largestError, math.Abs(ratio(at.Sub(previous), interval)-1))
		previous = at
	}
	report(row{
		measure: "Its polls every 2 s, largest error of 10",
		result:  fmt.Sprintf("%.1f%%", 100*largestError),
		target:  "<= 10%",
		met:     largestError <= 0.1,
	})
}
