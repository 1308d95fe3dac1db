//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/internal/externalgrpc"
	"github.com/lotse-k8s/lotse/internal/externalgrpc/scalertest"
	"github.com/lotse-k8s/lotse/internal/sandbox/cloudtest"
	"github.com/lotse-k8s/lotse/internal/sandbox/sandboxtest"
	"github.com/lotse-k8s/lotse/model"
)

const autoscaledCluster = `
apiVersion: lotse.dev/v1
kind: Cluster
metadata: {name: auto}
spec:
  nodeSets:
  - {name: api, apiServer: true, workloads: false, serverType: cx23, locations: [fsn1], replicas: 1}
  - {name: web, serverType: cx33, locations: [fsn1, nbg1], autoscaling: {min: 1, max: 20, scaleDownAfter: 3s}}
  - name: batch
    serverType: cx23
    locations: [fsn1, nbg1, hel1]
    autoscaling: {min: 0, max: 5, scaleDownAfter: 3s}
    labels: {tier: batch}
    taints: [{key: batch, effect: NoSchedule}]
  - {name: theirs, serverType: cx23, locations: [fsn1], autoscaling: {max: 3, external: true}, taints: [{key: theirs}]}
`

// scaling is one subtest's view of the autoscaled cluster.
type scaling struct {
	*sandboxtest.Sandbox
	t    *testing.T
	kube sandboxtest.Kube
	// before is how many servers had been ordered when the subtest began.
	before int
}

func TestLongAutoscaling(t *testing.T) {
	t.Parallel()
	s := sandboxtest.Start(t)
	s.Create(autoscaledCluster)
	run := func(name string, test func(scaling)) {
		t.Run(name, func(t *testing.T) {
			c := scaling{Sandbox: s.For(t), t: t, kube: s.Kube()}
			c.before = len(c.orders())
			test(c)
		})
	}
	run("200 pods get their servers in one wave, and the set returns to its minimum", scaling.oneWave)
	run("a labelled, tainted set grows from zero, over its locations", scaling.fromZero)
	run("a pod that fits no set buys nothing and is told why", scaling.noSetFits)
	run("cluster-autoscaler's calls size an external set", scaling.external)
	run("remove --wait lasts until the node is gone, or says what holds it", scaling.remove)
}

func (c scaling) oneWave() {
	steered{c.Sandbox, c.t}.awaitDNS(2) // Its second pod would preempt one of these.
	// A cx33 takes 20, beside the few millicores of the add-ons.
	longestGap := c.createPods("web", 200, "190m", func(*corev1.PodSpec) {})
	arrived := time.Now()
	c.awaitRunning("web", 200)
	orders := c.orders()
	require.NotEmpty(c.t, orders)
	c.t.Logf("%d servers were ordered between %s and %s after the last pod's arrival, and all pods ran after %s", len(orders),
		orders[0].Time.Sub(arrived), orders[len(orders)-1].Time.Sub(arrived), time.Since(arrived))
	assert.InDelta(c.t, 9.5, len(orders), 0.5, "ten nodes' worth of pods, less the room on the first")
	if longestGap < 200*time.Millisecond {
		first := c.Cluster().Status.NodeSet("web").Nodes[1]
		assert.Contains(c.t, first.Phases[0].Reason, fmt.Sprintf("the set grows to %d,", len(orders)+1), "one decision buys all")
	} else {
		c.t.Logf("the waves are not counted: this machine is so busy that one pod took %s to create, and a pause ends a batch", longestGap)
	}

	c.deletePods("web")
	c.awaitSize("web", 1)
	assert.Len(c.t, c.orders(), len(orders), "nothing is bought on the way down")
}

func (c scaling) fromZero() {
	c.createPods("batch", 3, "100m", func(spec *corev1.PodSpec) {
		spec.NodeSelector = map[string]string{"tier": "batch"}
		spec.Tolerations = []corev1.Toleration{{Key: "batch", Operator: corev1.TolerationOpExists}}
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
				TopologyKey: corev1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "batch"}},
			}},
		}}
	})
	c.awaitRunning("batch", 3)
	nodes, err := c.kube.Core.Nodes().List(c.t.Context(), metav1.ListOptions{LabelSelector: "tier=batch"})
	require.NoError(c.t, err)
	var locations []string
	for _, node := range nodes.Items {
		assert.Contains(c.t, node.Spec.Taints, corev1.Taint{Key: "batch", Effect: corev1.TaintEffectNoSchedule})
		locations = append(locations, node.Labels[corev1.LabelTopologyRegion])
	}
	assert.ElementsMatch(c.t, []string{"fsn1", "nbg1", "hel1"}, locations)

	c.deletePods("batch")
	c.awaitSize("batch", 0)
	assert.Len(c.t, c.orders(), 3)
}

func (c scaling) noSetFits() {
	c.createPods("huge", 1, "64", func(*corev1.PodSpec) {})
	var message string
	c.Await("the Event", func() error {
		if message = c.Kubectl("get", "events", "--field-selector=reason=NoSetFits,involvedObject.name=huge-0", "-o=jsonpath={.items[*].message}"); message == "" {
			return errors.New("there is none")
		}
		return nil
	})
	assert.Contains(c.t, message, "set web has too little CPU")
	assert.Contains(c.t, message, "set batch has the taint batch:NoSchedule")
	c.deletePods("huge")
	assert.Empty(c.t, c.orders())
}

func (c scaling) external() {
	require.Empty(c.t, c.providerAddress(), "it is off by default")
	authority := scalertest.NewAuthority(c.t)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: externalgrpc.SecretName}, Data: authority.Secret}
	_, err := c.kube.Core.Secrets(metav1.NamespaceSystem).Create(c.t.Context(), secret, metav1.CreateOptions{})
	require.NoError(c.t, err)
	c.Await("the agent to listen", func() error { return unless(c.providerAddress() != "", "its log names no address") })
	client := scalertest.Dial(c.t, c.providerAddress(), authority.Credentials())

	require.NoError(c.t, client.Call("Refresh"))
	require.Equal(c.t, []scalertest.Group{{ID: "theirs", Max: 3}}, client.Groups())
	require.NoError(c.t, client.Increase("theirs", 2))
	assert.Equal(c.t, 2, client.Target("theirs"))
	c.awaitSize("theirs", 2)

	require.NoError(c.t, client.Call("Refresh"))
	first, err := c.kube.Core.Nodes().Get(c.t.Context(), "auto-theirs-1", metav1.GetOptions{})
	require.NoError(c.t, err)
	assert.Contains(c.t, client.Instances("theirs"), scalertest.Instance{ID: first.Spec.ProviderID, State: scalertest.Running})
	foreseen := client.Template("theirs").Labels
	delete(foreseen, corev1.LabelHostname)
	assert.Subset(c.t, first.Labels, foreseen)

	require.NoError(c.t, client.Delete("theirs", first.Spec.ProviderID))
	set := c.awaitSize("theirs", 1)
	assert.Equal(c.t, model.Active, set.Nodes[len(set.Nodes)-1].Phase(), "the named node went, not the newest")
	assert.Len(c.t, c.orders(), 2)
}

// remove takes the node that external has left.
func (c scaling) remove() {
	const node = "auto-theirs-2"
	c.createPods("held", 1, "100m", func(spec *corev1.PodSpec) { spec.NodeName = node })
	c.awaitRunning("held", 1)
	c.Kubectl("create", "poddisruptionbudget", "held", "--selector=app=held", "--min-available=1")
	c.Lotse("remove", node)
	c.AwaitCluster("the drain to be held", func(cluster *model.Cluster) bool {
		n, _ := cluster.Status.Node(node)
		return n != nil && strings.Contains(n.WaitingFor, "default/held-0")
	})
	held := c.Run("remove", node, "--wait", "--timeout", "1s")
	assert.Equal(c.t, 1, held.Code)
	assert.Contains(c.t, held.Stderr, "; "+node+" waits for the eviction of pod default/held-0")

	c.Kubectl("delete", "poddisruptionbudget", "held")
	c.Lotse("remove", node, "--wait")
	assert.NotContains(c.t, serverStates(c.Sandbox), node)
	assert.Empty(c.t, c.Kubectl("get", "node", node, "--ignore-not-found"))
	assert.Empty(c.t, c.orders(), "it is not replaced")
}

// providerAddress reads from the agent's log the loopback address that its port has in the sandbox.
func (c scaling) providerAddress() string {
	for _, log := range c.Logs() {
		for line := range strings.Lines(log) {
			var entry struct{ Msg, Listen string }
			if json.Unmarshal([]byte(line), &entry) == nil && strings.Contains(entry.Msg, "externalgrpc") && entry.Listen != "" {
				return entry.Listen
			}
		}
	}
	return ""
}

func (c scaling) orders() cloudtest.Requests {
	return c.Requests().Matching("POST /servers")[c.before:]
}

func (c scaling) createPods(app string, count int, cpu string, change func(*corev1.PodSpec)) (longestGap time.Duration) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}}}
	pod.Spec.Containers = []corev1.Container{{Name: app, Image: "pause"}}
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	change(&pod.Spec)
	for i := range count {
		pod.Name = fmt.Sprintf("%s-%d", app, i)
		started := time.Now()
		_, err := c.kube.Core.Pods(metav1.NamespaceDefault).Create(c.t.Context(), pod, metav1.CreateOptions{})
		require.NoError(c.t, err)
		longestGap = max(longestGap, time.Since(started))
	}
	return longestGap
}

func (c scaling) deletePods(app string) {
	require.NoError(c.t, c.kube.Core.Pods(metav1.NamespaceDefault).DeleteCollection(c.t.Context(),
		metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{LabelSelector: "app=" + app}))
}

func (c scaling) awaitRunning(app string, count int) {
	c.Await("the pods to run", func() error {
		pods, err := c.kube.Core.Pods(metav1.NamespaceDefault).List(c.t.Context(), metav1.ListOptions{LabelSelector: "app=" + app, FieldSelector: "status.phase=Running"})
		if err != nil {
			return err
		}
		return unless(len(pods.Items) == count, fmt.Sprintf("%d of %d do", len(pods.Items), count))
	})
}

func (c scaling) awaitSize(name string, size int) *model.NodeSetStatus {
	return c.AwaitCluster(fmt.Sprintf("set %s to have %d nodes", name, size), func(cluster *model.Cluster) bool {
		set := cluster.Status.NodeSet(name)
		return set != nil && slices.Equal([]int{set.Target, set.Active, set.Booting, set.Leaving}, []int{size, size, 0, 0})
	}).Status.NodeSet(name)
}

func unless(holds bool, complaint string) error {
	if holds {
		return nil
	}
	return errors.New(complaint)
}
