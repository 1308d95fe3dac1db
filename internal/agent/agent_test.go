package agent

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/env"
	"github.com/lotse-k8s/lotse/internal/keys"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloudtest"
	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
)

// The tokens of the story: two of our project, and one of another.
const firstToken, secondToken, foreignToken = "first-token", "second-token", "foreign-token"

// story is one agent's life. Its project has a network, and no machine ever boots there.
type story struct {
	*rig
	*running
	key  keys.Recovery
	ours *cloudtest.Cloud
}

func (r *rig) testRunning(t *testing.T) {
	s := &story{rig: r, key: keys.Generate(), ours: cloudtest.Start(t)}
	_, ipRange, _ := net.ParseCIDR("10.0.0.0/16")
	_, _, err := s.ours.Console.Network.Create(t.Context(), hcloud.NetworkCreateOpts{
		Name: "prod", IPRange: ipRange, Labels: map[string]string{label.ClusterID: s.key.ClusterID(), label.Founded: "true"},
	})
	require.NoError(t, err)
	settings, err := env.Read(s.ours.Getenv)
	require.NoError(t, err)
	settings.Endpoint = byToken(t, map[string]*cloudtest.Cloud{firstToken: s.ours, secondToken: s.ours, foreignToken: cloudtest.Start(t)})
	s.running = r.newAgent(t, "prod-api-1", settings)
	s.start(t, func(ctx context.Context) { assert.NoError(t, s.run(ctx)) })

	_ = t.Run("it is not Ready without its Secrets", s.waitsForSecrets) &&
		t.Run("it does nothing without its Cluster, and tells one of another name so", s.waitsForCluster) &&
		t.Run("an idle pass writes nothing", s.idleWritesNothing) &&
		t.Run("the monitoring fits its metrics", s.monitoringFits) &&
		t.Run("a token of another project is refused and reaches no other pod", s.refusesForeignToken) &&
		t.Run("a new token reaches the pods that read it", s.spreadsNewToken) &&
		t.Run("nothing is done while the plan cannot be saved", s.recordsBeforeActing) &&
		t.Run("the DaemonSet follows versions.agentImage", s.followsImage) &&
		t.Run("nothing is done for a spec that a stalled watch has left behind", s.ignoresOldSpec) &&
		t.Run("it puts back its Secrets, its settings and the CRDs, and not the Cluster", s.putsBack)

	s.stop()
	for _, secret := range []string{firstToken, secondToken, foreignToken, s.key.Reveal(), s.key.ServerPassword()} {
		assert.NotContains(t, s.log.String(), secret)
	}
}

// byToken is one endpoint for several projects, as Hetzner's is.
func byToken(t *testing.T, projects map[string]*cloudtest.Cloud) string {
	server := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		project := projects[strings.TrimPrefix(r.In.Header.Get("Authorization"), "Bearer ")]
		target, _ := url.Parse(project.URL)
		r.SetURL(target)
		r.Out.Header.Set("Authorization", "Bearer "+project.Token)
	}})
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func (s *story) awaitCondition(t *testing.T, cluster, condition, reason string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		found := meta.FindStatusCondition(s.cluster(c, cluster).Status.Conditions, condition)
		require.NotNil(c, found)
		assert.Equal(c, reason, found.Reason, found.Message)
	})
}

func (s *story) awaitPasses(t *testing.T, count float64) {
	t.Helper()
	for goal := s.passes() + count; s.passes() < goal; {
		before := s.passes()
		s.wake()
		require.Eventually(t, func() bool { return s.passes() > before }, time.Minute, 5*time.Millisecond)
	}
}

func (s *story) waitsForSecrets(t *testing.T) {
	eventually(t, func(c *assert.CollectT) {
		code, body := s.get(c, "/readyz")
		assert.Equal(c, http.StatusServiceUnavailable, code)
		assert.Contains(c, body, `secrets "lotse" not found`)
	})
	code, _ := s.get(t, "/healthz")
	assert.Equal(t, http.StatusOK, code)

	s.putToken(t, firstToken+"\n")
	s.Apply(t, `{apiVersion: v1, kind: Secret, metadata: {name: lotse, namespace: kube-system}, stringData: {name: prod, recovery-key: `+s.key.Reveal()+`,
  network-mode: private, ip-range: 10.0.0.0/16, pod-range: 10.42.0.0/16, service-range: 10.43.0.0/16}}`)
	eventually(t, func(c *assert.CollectT) {
		code, _ := s.get(c, "/readyz")
		assert.Equal(c, http.StatusOK, code)
	})
}

func (s *story) waitsForCluster(t *testing.T) {
	s.Apply(t, clusterNamed("staging"))
	s.awaitCondition(t, "staging", model.ConditionStalled, "WrongName")
	eventually(t, func(c *assert.CollectT) { assert.Contains(c, s.log.String(), "there is no Cluster named prod") })
	assert.Empty(t, s.ours.Requests())

	s.Apply(t, clusterNamed("prod"))
	s.awaitCondition(t, "prod", model.ConditionBraked, "Paused")
	eventually(t, func(c *assert.CollectT) { assert.Contains(c, s.eventReasons(c), "Paused") })
}

func (s *story) idleWritesNothing(t *testing.T) {
	s.awaitPasses(t, 2)
	writes, requests := testutil.ToFloat64(s.metrics.statusWrites), len(s.ours.Requests())
	s.awaitPasses(t, 5)
	assert.Equal(t, writes, testutil.ToFloat64(s.metrics.statusWrites))
	assert.Len(t, s.ours.Requests(), requests)
}

const tokenReaders = `
apiVersion: v1
kind: Pod
metadata: {name: ccm, namespace: kube-system, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: r, uid: "1", controller: true}]}
spec: {containers: [{name: c, image: c, env: [{name: HCLOUD_TOKEN, valueFrom: {secretKeyRef: {name: hcloud, key: token}}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: unowned, namespace: kube-system}
spec: {containers: [{name: c, image: c, env: [{name: HCLOUD_TOKEN, valueFrom: {secretKeyRef: {name: hcloud, key: token}}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: whole, namespace: kube-system, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: r, uid: "1", controller: true}]}
spec: {containers: [{name: c, image: c}], initContainers: [{name: i, image: c, envFrom: [{secretRef: {name: hcloud}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: held, namespace: kube-system, labels: {app: held}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: r, uid: "1", controller: true}]}
spec: {containers: [{name: c, image: c, envFrom: [{secretRef: {name: hcloud}}]}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: held, namespace: kube-system}
spec: {minAvailable: 1, selector: {matchLabels: {app: held}}}
---
apiVersion: v1
kind: Pod
metadata: {name: coredns, namespace: kube-system, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: r, uid: "2", controller: true}]}
spec: {containers: [{name: c, image: c}]}
`

func (s *story) systemPods(t *testing.T) (names []string) {
	pods, err := s.rig.core.Pods("kube-system").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, pod := range pods.Items {
		names = append(names, pod.Name)
	}
	return names
}

func (s *story) refusesForeignToken(t *testing.T) {
	eventually(t, func(c *assert.CollectT) {
		_, err := s.rig.core.ConfigMaps("kube-system").Get(t.Context(), tokenConfigMap, metav1.GetOptions{})
		assert.NoError(c, err)
	})
	s.Apply(t, tokenReaders)
	s.putToken(t, foreignToken)
	s.awaitCondition(t, "prod", model.ConditionStalled, "TokenRefused")
	s.awaitPasses(t, 1)
	require.NoError(t, (&upkeep{loop: &loop{agent: s.agent}}).spreadToken(t.Context()))
	assert.Len(t, s.systemPods(t), 5)
}

func (s *story) spreadsNewToken(t *testing.T) {
	_, err := s.Kubectl("", "-n", "kube-system", "patch", "pod", "held", "--subresource=status", "-p", `{"status": {"phase": "Running"}}`) // No budget holds one that is pending.
	require.NoError(t, err)
	s.putToken(t, secondToken)
	eventually(t, func(c *assert.CollectT) { assert.Contains(c, s.eventReasons(c), reasonTokenAwaited) })
	assert.NotContains(t, s.eventReasons(t), reasonTokenChanged)

	require.NoError(t, s.rig.core.Pods("kube-system").Delete(t.Context(), "held", metav1.DeleteOptions{}))
	eventually(t, func(c *assert.CollectT) { assert.Contains(c, s.eventReasons(c), reasonTokenChanged) })
	assert.Contains(t, s.log.String(), "in their environment: ccm, whole; these have no controller, and keep the old one until you start them anew: unowned")
	assert.Equal(t, []string{"coredns", "unowned"}, s.systemPods(t))
	assert.False(t, meta.IsStatusConditionTrue(s.cluster(t, "prod").Status.Conditions, model.ConditionStalled))
}

func (s *story) recordsBeforeActing(t *testing.T) {
	allow := func(verb string) {
		_, err := s.Kubectl("", "patch", "clusterrole", "lotse-agent", "--type=json", "-p", `[{"op": "replace", "path": "/rules/1/verbs", "value": ["`+verb+`"]}]`)
		require.NoError(t, err)
	}
	allow("get")
	eventually(t, func(c *assert.CollectT) {
		assert.ErrorContains(c, s.agent.clusters.SaveStatus(t.Context(), s.cluster(c, "prod")), "forbidden")
	})
	s.edit(t, "prod", func(spec *model.ClusterSpec) { spec.Paused = false })
	eventually(t, func(c *assert.CollectT) { assert.Contains(c, s.log.String(), "save the plan") })
	assert.Empty(t, s.ours.Requests().Writes())

	allow("update")
	// The next step writes the network's labels too, and Hetzner keeps only the later write.
	eventually(t, func(c *assert.CollectT) { assert.NotEmpty(c, s.ours.Requests().Matching("PUT /networks/*")) })
	s.awaitPasses(t, 1)
}

func (s *story) followsImage(t *testing.T) {
	const wanted = "registry.example.com/lotse:2"
	image := func(t require.TestingT) string {
		set, err := s.apps.DaemonSets("kube-system").Get(context.Background(), "lotse-agent", metav1.GetOptions{})
		require.NoError(t, err)
		return set.Spec.Template.Spec.Containers[0].Image
	}
	s.labelNetwork(t, func(labels map[string]string) { labels[label.Hold] = "true" })
	s.awaitCondition(t, "prod", model.ConditionStalled, "Restored")
	s.edit(t, "prod", func(spec *model.ClusterSpec) { spec.Versions.AgentImage = wanted })
	s.awaitPasses(t, 2)
	s.awaitUpkeep(t)
	assert.NotEqual(t, wanted, image(t), "a restore is held")

	s.labelNetwork(t, func(labels map[string]string) { delete(labels, label.Hold) })
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, wanted, image(c)) })
}

// labelNetwork has the agent look at once, as `lotse resume` does.
func (s *story) labelNetwork(t *testing.T, edit func(map[string]string)) {
	network, _, err := s.ours.Console.Network.GetByName(t.Context(), "prod")
	require.NoError(t, err)
	edit(network.Labels)
	_, _, err = s.ours.Console.Network.Update(t.Context(), network, hcloud.NetworkUpdateOpts{Labels: network.Labels})
	require.NoError(t, err)
	_, err = s.clusters.Update(t.Context(), "prod", func(c *model.Cluster) error {
		metav1.SetMetaDataAnnotation(&c.ObjectMeta, label.Refresh, time.Now().Format(time.RFC3339Nano))
		return nil
	})
	require.NoError(t, err)
}

// awaitUpkeep returns after a whole round. Each begins by reading the token.
func (s *story) awaitUpkeep(t *testing.T) {
	for _, token := range []string{firstToken, secondToken} {
		s.putToken(t, token)
		eventually(t, func(c *assert.CollectT) { assert.Equal(c, token, s.token.read.Load().Reveal()) })
	}
}

func (s *story) putsBack(t *testing.T) {
	kubectl := func(args ...string) string {
		output, err := s.Kubectl("", append([]string{"-n", "kube-system"}, args...)...)
		require.NoError(t, err)
		return output
	}
	s.stop() // The looks are made by hand, so as not to wait for them.
	u := &upkeep{loop: &loop{agent: s.agent, record: newRecord(s.agent.clusters, "prod", s.metrics.statusWrites)}}
	look := func() {
		u.looked = time.Time{}
		require.NoError(t, u.putBack(t.Context()))
	}
	kubectl("patch", "secret", "hcloud", "-p", `{"stringData": {"network": "4711"}}`)
	kubectl("create", "configmap", "lotse", "--from-literal=HTTPS_PROXY=kept")
	require.NoError(t, s.token.refresh(t.Context(), s.agent.core))
	look()
	content := []string{"get", "secret/lotse", "secret/hcloud", "configmap/lotse", "-o", "jsonpath={.items[*].data}"}
	before := kubectl(content...)

	kubectl("delete", "secret/lotse", "secret/hcloud", "configmap/lotse", "crd/clusters.lotse.dev")
	look()
	assert.Empty(t, kubectl("get", "secret", "hcloud", "--ignore-not-found"), "whoever deleted it may be about to make it anew")
	look()
	assert.Equal(t, before, kubectl(content...))
	kubectl("wait", "--for=condition=Established", "crd/clusters.lotse.dev")
	assert.Contains(t, kubectl("get", "clusters"), "No resources")
	assert.Contains(t, kubectl("get", "configmap", "lotse-cluster", "-o", "yaml"), "serverType: cx23")

	kubectl("delete", "secret", "hcloud")
	kubectl("create", "secret", "generic", "hcloud", "--from-literal=token=newer")
	look()
	look()
	assert.Equal(t, "newer 4711", kubectl("get", "secret", "hcloud", "-o", "go-template={{base64decode .data.token}} {{base64decode .data.network}}"))
}

func TestOnlyAStuckLeaderIsRestarted(t *testing.T) {
	var h health
	later := time.Now().Add(time.Hour)
	assert.NoError(t, h.alive(later), "standing by")
	h.progressed()
	assert.NoError(t, h.alive(time.Now()))
	assert.ErrorContains(t, h.alive(later), "has not moved")
}
