package actions

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/lotse-k8s/lotse/internal/sandbox/kubetest"
	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/kube"
)

// kubeRig is a Kube with the agent's rights, on a real API server.
type kubeRig struct {
	*Kube
	api   *kubetest.API
	admin *coreclient.CoreV1Client
	wakes atomic.Int64
}

const kubeObjects = `
{apiVersion: v1, kind: Node, metadata: {name: first}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-0, labels: {app: db}}, spec: {nodeName: first, containers: [{name: c, image: db}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: agent, namespace: kube-system, labels: {app.kubernetes.io/name: lotse-agent}}
spec: {nodeName: first, containers: [{name: c, image: lotse}]}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: keep-db}, spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-1}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: csi.hetzner.cloud, volumeHandle: "1"}, claimRef: {namespace: default, name: data}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: a-1}
spec: {attacher: csi.hetzner.cloud, nodeName: first, source: {persistentVolumeName: pv-1}}
`

func TestKube(t *testing.T) {
	api := kubetest.Start(t)
	api.Apply(t, kubeObjects)
	known, err := NewKube(api.Agent)
	require.NoError(t, err)
	rig := &kubeRig{Kube: known, api: api, admin: coreclient.NewForConfigOrDie(api.Admin)}
	for i := range agentPages.size {
		rig.addPod(t, fmt.Sprint("filler-", i), "crowded")
	}
	require.Nil(t, known.ReadKube(), "an empty cluster is not the same as not knowing")
	watching, stop := context.WithCancel(t.Context())
	require.NoError(t, known.Watch(watching, func() { rig.wakes.Add(1) }))

	t.Run("the first read is whole", rig.firstReadIsWhole)
	t.Run("heartbeats and placed pods wake nothing", rig.routineWakesNothing)
	t.Run("an agent counts while it is Ready", rig.agentCountsWhileReady)
	t.Run("patches keep what others wrote", rig.patchesKeepOthersWork)
	t.Run("a refused eviction names the budget", rig.refusalNamesBudget)
	t.Run("a pod that is being deleted is ended, whatever its budget says", rig.endsStoppingPod)
	t.Run("a Lease that is not renewed goes quiet", rig.hearsLeases)
	t.Run("eviction spares a later pod of the same name", rig.evictionSparesNamesake)
	t.Run("a member is removed through its Node or a placeholder", rig.removesMembers)

	stop()
	rig.await(t, func(known *kube.Cluster) bool { return known == nil })
}

func (r *kubeRig) await(t *testing.T, holds func(*kube.Cluster) bool) {
	t.Helper()
	require.Eventually(t, func() bool { return holds(r.ReadKube()) }, time.Minute, 5*time.Millisecond)
}

func (r *kubeRig) setStatus(t *testing.T, resource, namespace, name, status string) {
	t.Helper()
	require.NoError(t, r.admin.RESTClient().Patch(types.MergePatchType).NamespaceIfScoped(namespace, namespace != "").
		Resource(resource).Name(name).SubResource("status").Body([]byte(`{"status": `+status+`}`)).Do(t.Context()).Error())
}

func (r *kubeRig) node(t *testing.T, name string) *corev1.Node {
	t.Helper()
	node, err := r.admin.Nodes().Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return node
}

func (r *kubeRig) addPod(t *testing.T, name, node string) *kube.Pod {
	t.Helper()
	pod, err := r.admin.Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "c", Image: "web"}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	return kube.PodFrom(pod)
}

func (r *kubeRig) firstReadIsWhole(t *testing.T) {
	kube := r.ReadKube()
	assert.Contains(t, kube.Nodes, "first")
	assert.Len(t, kube.Pods["first"], 2)
	assert.Len(t, kube.Pods["crowded"], int(agentPages.size))
	assert.Equal(t, map[string][]string{"first": {"pv-1"}}, kube.Attachments)
	assert.Equal(t, "pv-1", kube.Volumes["default/data"].Name)
	assert.Equal(t, "keep-db", kube.Budgets[0].Name)
	assert.Equal(t, "kube-system/lotse-agent", kube.DaemonSets[0].String())
	assert.True(t, kube.DaemonSets[0].Resident)
}

func (r *kubeRig) routineWakesNothing(t *testing.T) {
	before, wakes := r.ReadKube(), r.wakes.Load()
	r.addPod(t, "placed", "first")
	r.await(t, func(known *kube.Cluster) bool { return len(known.Pods["first"]) == 3 })
	for second := range 5 {
		r.setStatus(t, "nodes", "", "first", fmt.Sprintf(`{"conditions": [{"type": "Ready", "status": "False", "lastHeartbeatTime": "2026-01-01T00:00:0%dZ"}]}`, second))
	}
	// A watch is in order, so the heartbeats have been seen when this Node has.
	_, err := r.admin.Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "second"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	r.await(t, func(known *kube.Cluster) bool { return known.Nodes["second"] != nil && r.wakes.Load() > wakes })
	assert.Equal(t, wakes+1, r.wakes.Load())
	assert.Len(t, before.Nodes, 1, "what was read never changes")
	assert.Len(t, before.Pods["first"], 2)

	r.addPod(t, "homeless", "")
	r.setStatus(t, "pods", "default", "homeless", `{"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}`)
	r.await(t, func(*kube.Cluster) bool { return r.wakes.Load() == wakes+2 })
}

func (r *kubeRig) agentCountsWhileReady(t *testing.T) {
	assert.Empty(t, r.ReadKube().Agents)
	r.setStatus(t, "pods", "kube-system", "agent", `{"conditions": [{"type": "Ready", "status": "True"}]}`)
	r.await(t, func(known *kube.Cluster) bool { return assert.ObjectsAreEqual([]string{"first"}, known.Agents) })
	require.NoError(t, r.admin.Pods("kube-system").Delete(t.Context(), "agent", metav1.DeleteOptions{}))
	r.await(t, func(known *kube.Cluster) bool { return len(known.Agents) == 0 })
}

func (r *kubeRig) patchesKeepOthersWork(t *testing.T) {
	r.api.Apply(t, `{apiVersion: v1, kind: Node, metadata: {name: shared, finalizers: [wrangler.cattle.io/node], labels: {old: x, theirs: x}}}`)
	var writers sync.WaitGroup
	for _, key := range []string{"a", "b", "c", "d"} {
		writers.Go(func() {
			assert.NoError(t, r.PatchNode(t.Context(), kube.Patch{
				Name: "shared", AddFinalizer: true, RemoveLabels: []string{"old"},
				SetTaints: []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}},
			}))
		})
	}
	writers.Wait()
	node := r.node(t, "shared")
	assert.Len(t, node.Spec.Taints, 4)
	assert.Equal(t, map[string]string{"theirs": "x"}, node.Labels)

	require.NoError(t, r.DeleteNode(t.Context(), "shared"))
	require.NoError(t, r.PatchNode(t.Context(), kube.Patch{Name: "shared", RemoveFinalizer: true}))
	assert.Equal(t, []string{"wrangler.cattle.io/node"}, r.node(t, "shared").Finalizers)

	assert.NoError(t, r.PatchNode(t.Context(), kube.Patch{Name: "absent", Cordon: true}))
	assert.NoError(t, r.DeleteNode(t.Context(), "absent"))
}

func (r *kubeRig) refusalNamesBudget(t *testing.T) {
	r.setStatus(t, "pods", "default", "db-0", `{"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}`)
	pods, err := r.PodsOn(t.Context(), "first")
	require.NoError(t, err)
	// With no controller the budget is "still being processed", for which the API asks for a wait of ten seconds.
	ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second)
	defer cancel()
	assert.ErrorContains(t, r.EvictPod(ctx, pods[0]), "keep-db")
}

func (r *kubeRig) evictionSparesNamesake(t *testing.T) {
	pod := r.addPod(t, "web", "second")
	deadline := func() time.Time {
		pods, err := r.PodsOn(t.Context(), "second")
		require.NoError(t, err)
		require.Len(t, pods, 1)
		return pods[0].Deadline
	}
	require.NoError(t, r.EvictPod(t.Context(), &kube.Pod{Namespace: "default", Name: "web", UID: "an-earlier-one"}))
	assert.Zero(t, deadline())
	require.NoError(t, r.EvictPod(t.Context(), pod))
	assert.NotZero(t, deadline())
	assert.NoError(t, r.EvictPod(t.Context(), &kube.Pod{Namespace: "default", Name: "absent", UID: "1"}))
}

func (r *kubeRig) removesMembers(t *testing.T) {
	require.NoError(t, r.PatchNode(t.Context(), kube.Patch{Name: "second", SetAnnotations: map[string]string{label.EtcdRemoved: "second-00000000"}}))
	for name, placeholder := range map[string]bool{"second": false, "ghost": true} {
		require.NoError(t, r.RemoveMember(t.Context(), name, model.Member{Name: name + "-0a1b2c3d", Address: "10.0.0.9"}))
		node := r.node(t, name)
		assert.Equal(t, map[string]string{
			label.EtcdRemove: "true", label.EtcdMemberName: name + "-0a1b2c3d", label.EtcdMemberAddress: "10.0.0.9",
		}, node.Annotations)
		assert.Equal(t, "true", node.Labels[label.EtcdRole])
		assert.Equal(t, placeholder, kube.NodeFrom(node).Placeholder)
	}
}

func TestReplicasShareTheirLabels(t *testing.T) {
	keep := podsSharingLabels()
	labelsOf := func(app string) map[string]string {
		return keep(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}}}).Labels
	}
	first, other, second := labelsOf("web"), labelsOf("db"), labelsOf("web")
	assert.Equal(t, reflect.ValueOf(first).Pointer(), reflect.ValueOf(second).Pointer())
	assert.Equal(t, map[string]string{"app": "db"}, other)
}
