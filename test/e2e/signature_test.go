package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"

	"cvo.dev/cluster-version-operator/internal/clusterversion/status"
	"cvo.dev/cluster-version-operator/internal/release/releaseimage"
	"cvo.dev/cluster-version-operator/internal/release/signer"
	"cvo.dev/cluster-version-operator/internal/sandbox"
	"cvo.dev/cluster-version-operator/internal/sandbox/testbed"
)

const verified = "{.status.history[0].verified}"

// trusting publishes a release whose payload trusts the sandbox's key and store.
func trusting(cluster *testbed.Cluster, version string, manifests files) testbed.Release {
	cluster.T.Helper()
	trust, err := cluster.Trust()
	testbed.Must(cluster.T, err)
	data, err := json.Marshal(trust)
	testbed.Must(cluster.T, err)
	const holdsKeys = "release.openshift.io/verification-config-map="
	manifests["0000_90_keys_all.yaml"] = doc(configMapID("keys"), "data: "+string(data), holdsKeys)
	return cluster.Release(version, manifests)
}

// signed publishes and signs twoLevels, with the sandbox's key in its payload.
func signed(cluster *testbed.Cluster, version string) testbed.Release {
	cluster.T.Helper()
	release := trusting(cluster, version, twoLevels(version))
	testbed.Must(cluster.T, cluster.Sign(release.Image))
	return release
}

// previewCluster is newCluster with the DevPreview ClusterVersion CRD, which has signatureStores, acceptRisks and mode.
func previewCluster(t *testing.T) *testbed.Cluster {
	t.Helper()
	t.Parallel()
	findModule := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/openshift/api")
	dir, err := findModule.Output()
	testbed.Must(t, err)
	text, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "config/v1/zz_generated.crd-manifests",
		"0000_00_cluster-version-operator_01_clusterversions-DevPreviewNoUpgrade.crd.yaml"))
	testbed.Must(t, err)
	bed := testbed.Start(t, sandbox.Options{})
	bed.As("installer").Create(string(text))
	cluster := testbed.Equip(bed, 0)
	testbed.Must(t, cluster.CreateClusterVersion(t.Context(), configv1.ClusterVersionSpec{}))
	return cluster
}

func TestUnverifiedReleaseChangesNoObjectUntilItsSignatureComes(t *testing.T) {
	cluster := newCluster(t)
	initial := signed(cluster, "1.0.0")
	target := trusting(cluster, "1.1.0", twoLevels("1.1.0"))
	cluster.As("admin").Create(doc("v1 Namespace openshift-config-managed", ""))
	cluster.Install(initial)
	before := len(cluster.Revisions())
	stranger, err := signer.Generate("Stranger", 2048)
	testbed.Must(t, err)
	wrong, err := stranger.Sign(target.Image)
	testbed.Must(t, err)

	cluster.OC("adm", "upgrade", "--to-image", target.Image, "--allow-explicit-upgrade")
	cluster.AwaitCondition(
		status.ReleaseAccepted,
		"False RetrievePayload: *The update cannot be verified: *verifier-public-key-sandbox: no signature was found",
	)
	cluster.PublishSignature(target.Image, wrong)
	cluster.AwaitCondition(status.ReleaseAccepted, "False RetrievePayload: *by other keys*")
	for _, revision := range cluster.Revisions()[before:] {
		// The install's receipts and timeline are written in the background, and may come after its completion.
		isOfInstall := strings.HasSuffix(revision.Key, "-receipts") || strings.HasSuffix(revision.Key, "-timeline")
		if !isLeaseOrEvent(revision) && !isOfInstall && !strings.Contains(revision.Key, "clusterversions") {
			t.Errorf("%s was written", revision.Key)
		}
	}

	testbed.Must(t, cluster.Sign(target.Image))
	cluster.AwaitCompleted(target)
	cluster.Expect(testbed.ClusterVersion, verified, "true")
	testbed.ExpectMatch(
		t,
		cluster.Field("v1 ConfigMap openshift-config-managed/signatures-managed", "{.binaryData}"),
		"*"+strings.TrimPrefix(releaseimage.Digest(target.Image), "sha256:")+"*",
	)
}

func TestTamperedImageIsRefusedDespiteItsSignature(t *testing.T) {
	cluster := newCluster(t)
	target := signed(cluster, "1.1.0")
	evil := cluster.Release("1.1.0", files{"a.yaml": configMap("early", "evil")})
	host, _, _ := strings.Cut(target.Image, "/")
	// This registry answers a request for the signed image with the other one.
	liar := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		swapped := strings.Replace(r.URL.Path, releaseimage.Digest(target.Image), releaseimage.Digest(evil.Image), 1)
		http.Redirect(w, r, "http://"+host+swapped, http.StatusFound)
	}))
	defer liar.Close()
	cluster.Install(signed(cluster, "1.0.0"))
	cluster.Request(&configv1.Update{Image: strings.Replace(target.Image, host, liar.Listener.Addr().String(), 1)})
	cluster.AwaitCondition(
		status.ReleaseAccepted,
		"False RetrievePayload: *Unable to download*does not match requested digest*",
	)
	cluster.Expect(configMapID("early"), value, "1.0.0")
	cluster.ExpectHistory("1.0.0 Completed")
}

// This is also the disconnected case: a mirror, a signature in a ConfigMap, and no store.
func TestRotatedKeyFromGPGNeedsNoForce(t *testing.T) {
	cluster := newCluster(t)
	gpg := testbed.NewGPG(t)
	target := cluster.Release("1.1.0", twoLevels("1.1.0"))
	mirror, digest, _ := strings.Cut(target.Image, "@")
	target.Image = "source.invalid/release@" + digest
	claim, err := signer.Claim(target.Image)
	testbed.Must(t, err)
	cluster.Install(signed(cluster, "1.0.0"))
	cluster.Request(&configv1.Update{Image: target.Image})
	cluster.AwaitCondition(
		status.ReleaseAccepted,
		"False RetrievePayload: *no signature was found; registry source.invalid/release: *",
	)

	admin := cluster.As("admin")
	admin.Create(doc("v1 Namespace openshift-config-managed", ""))
	signature := base64.StdEncoding.EncodeToString(gpg(claim, "--sign"))
	signatures := fmt.Sprintf("binaryData: {%s-1: %s}", strings.Replace(digest, ":", "-", 1), signature)
	const holdsSignatures = "label:release.openshift.io/verification-signatures="
	admin.Create(doc("v1 ConfigMap openshift-config-managed/release", signatures, holdsSignatures))
	cluster.AwaitCondition(status.ReleaseAccepted, "False RetrievePayload: *by other keys*")
	keys := fmt.Sprintf("data: {verifier-public-key-new: %q}", gpg(nil, "--armor", "--export"))
	admin.Create(doc("v1 ConfigMap openshift-cluster-version/trusted-release-keys", keys))
	cluster.AwaitCondition(
		status.ReleaseAccepted,
		"False RetrievePayload: *Unable to download and prepare the update: source.invalid/release: *",
	)

	mirrorSetKind := configv1.GroupVersion.WithKind("ImageDigestMirrorSet")
	testbed.Must(t, cluster.CreateCRD(t.Context(), sandbox.SchemalessCRD(mirrorSetKind, false)))
	mirrors := fmt.Sprintf("spec: {imageDigestMirrors: [{source: source.invalid/release, mirrors: [%q]}]}", mirror)
	admin.Apply(doc("config.openshift.io/v1 ImageDigestMirrorSet local", mirrors))
	cluster.AwaitCompleted(target)
	cluster.Expect(testbed.ClusterVersion, verified, "true")
}

func TestPullSecretAndRegistryPolicyAreRead(t *testing.T) {
	cluster := newCluster(t)
	target := signed(cluster, "1.1.0")
	host, _, _ := strings.Cut(target.Image, "/")
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	private := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.Header().Set("WWW-Authenticate", "Basic")
			http.Error(w, "log in first", http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	private.Config.ErrorLog = log.New(io.Discard, "", 0)
	private.StartTLS()
	defer private.Close()
	address := private.Listener.Addr().String()
	target.Image = strings.Replace(target.Image, host, address, 1)
	process := cluster.Install(signed(cluster, "1.0.0"))
	admin := cluster.As("admin")
	admin.Create(doc("v1 Namespace openshift-config", ""))
	cas := fmt.Sprintf("data: {%q: %q}", strings.Replace(address, ":", "..", 1), certificateOf(private))
	admin.Create(doc("v1 ConfigMap openshift-config/cas", cas))
	configure(
		cluster,
		"Image",
		fmt.Sprintf("spec: {additionalTrustedCA: {name: cas}, registrySources: {blockedRegistries: [%q]}}", address),
	)

	cluster.Request(&configv1.Update{Image: target.Image})
	cluster.AwaitCondition(status.ReleaseAccepted, "False RetrievePayload: *blockedRegistries*")
	configure(cluster, "Image", "spec: {additionalTrustedCA: {name: cas}}")
	cluster.AwaitCondition(status.ReleaseAccepted, "False RetrievePayload: *401 Unauthorized: log in first*")
	admin.Create(doc("v1 Secret openshift-config/pull-secret", "stringData: {.dockerconfigjson: 'hunter2 is no JSON'}"))
	cluster.AwaitCondition(
		status.ReleaseAccepted,
		`False RetrievePayload: *secret "openshift-config/pull-secret": `+
			`key .dockerconfigjson is not a Docker configuration*`,
	)
	auth := base64.StdEncoding.EncodeToString([]byte("admin:hunter2"))
	credentials := fmt.Sprintf(`stringData: {.dockerconfigjson: '{"auths": {%q: {"auth": %q}}}'}`, address, auth)
	admin.Patch("v1 Secret openshift-config/pull-secret", credentials)
	cluster.AwaitCompleted(target)
	if strings.Contains(process.Log(), "hunter2") {
		t.Error("the password is in the log")
	}
}

func certificateOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func TestSignatureStoresReplaceThePayloadsAndAHangingOneStopsNothing(t *testing.T) {
	cluster := previewCluster(t)
	initial := trusting(cluster, "1.0.0", files{"a.yaml": probe})
	target := signed(cluster, "1.1.0")
	host, _, _ := strings.Cut(target.Image, "/")
	asked := make(chan struct{}, 1)
	store := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/hangs/") {
			select {
			case asked <- struct{}{}:
			default:
			}
			<-r.Context().Done()
			return
		}
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host}).ServeHTTP(w, r)
	}))
	defer store.Close()
	admin := cluster.As("admin")
	admin.Create(doc("v1 Namespace openshift-config", ""))
	admin.Create(doc("v1 ConfigMap openshift-config/store-ca", fmt.Sprintf("data: {ca.crt: %q}", certificateOf(store))))
	process := cluster.Install(initial)
	// The store cannot close while the operator has a request hanging there.
	defer process.Kill()

	admin.Patch(testbed.ClusterVersion, "spec: {signatureStores: []}")
	cluster.Request(&configv1.Update{Image: target.Image})
	cluster.AwaitCondition(status.ReleaseAccepted, "False RetrievePayload: *no signature was found")

	hanging := fmt.Sprintf("{url: '%s/hangs', ca: {name: store-ca}}", store.URL)
	admin.Patch(testbed.ClusterVersion, "spec: {signatureStores: ["+hanging+"]}")
	cluster.AwaitSignal(asked, "a request to the store that hangs")
	awaitProbeRepair(cluster)
	cluster.Request(nil)
	cluster.AwaitCondition(status.ReleaseAccepted, "True PayloadLoaded: *")

	admin.Patch(
		testbed.ClusterVersion,
		fmt.Sprintf("spec: {signatureStores: [%s, {url: '%s/signatures', ca: {name: store-ca}}]}", hanging, store.URL),
	)
	cluster.Request(&configv1.Update{Image: target.Image})
	cluster.AwaitCompleted(target)
	cluster.Expect(testbed.ClusterVersion, verified, "true")
}
