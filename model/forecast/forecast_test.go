package forecast

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/driver"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/kube/kubetest"
	"github.com/lotse-k8s/lotse/model/plan"
	"github.com/lotse-k8s/lotse/model/system"
)

const release = "v1.36.5+k3s1"

var identity = model.Identity{ID: "id", Name: "c", LoginKey: "ssh-ed25519 AAAA"}

// readOnly has only the actions that a forecast may call. Any other panics.
type readOnly struct {
	plan.Actions
	servers []cloud.Server
	kube    kube.Cluster
}

func (r *readOnly) ReadKube() *kube.Cluster                                    { return &r.kube }
func (r *readOnly) ReadDrivers() *driver.Report                                { return nil }
func (r *readOnly) ListServers(context.Context) ([]cloud.Server, error)        { return r.servers, nil }
func (r *readOnly) ReadVolumes(context.Context) ([]cloud.Volume, error)        { return nil, nil }
func (r *readOnly) Parts(context.Context, system.Setup) ([]system.Part, error) { return nil, nil }

func (r *readOnly) GetServer(context.Context, string) (cloud.Server, error) {
	return cloud.Server{}, model.ErrNotFound // It is asked only for one that is not listed.
}

func (r *readOnly) ReadChannels(context.Context) (map[string]string, error) {
	return map[string]string{"stable": release, "v1.36": release}, nil
}

func (r *readOnly) ReadResources(context.Context) (*cloud.Resources, error) {
	return &cloud.Resources{Networks: []cloud.Network{{Resource: cloud.Resource{ID: "net", Name: "c", Labels: identity.LabelsFor(nil)}}}}, nil
}

func (r *readOnly) ReadCatalog(context.Context, []string) (*cloud.Catalog, error) {
	catalog := &cloud.Catalog{
		Zones: map[string]string{"fsn1": "eu"}, ServerTypes: map[string]cloud.ServerType{}, Images: []cloud.Image{{ID: "1", Name: "ubuntu-24.04", Architecture: "x86"}},
	}
	for _, name := range []string{"cx23", "cx33"} {
		catalog.ServerTypes[name] = cloud.ServerType{Name: name, Architecture: "x86", Cores: 4, MemoryGB: 8, DiskGB: 40, Offers: map[string]cloud.Offer{"fsn1": {}}}
	}
	return catalog, nil
}

// addSet adds so many nodes, each with ten pods of 200 Deployments that select the set.
func (r *readOnly) addSet(spec *model.ClusterSpec, name string, size int, api bool, created time.Time) {
	spec.NodeSets = append(spec.NodeSets, model.NodeSetSpec{Name: name, ServerType: "cx23", Locations: []string{"fsn1"}, Replicas: new(int32(size)), APIServer: api})
	like := kube.PodFrom(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", OwnerReferences: []metav1.OwnerReference{{Controller: new(true)}}},
		Spec:       corev1.PodSpec{NodeSelector: map[string]string{label.NodeSet: name}},
	})
	for i := range size {
		node, id, role := fmt.Sprintf("c-%s-%d", name, i+1), strconv.Itoa(len(r.servers)), strconv.FormatBool(api)
		r.servers = append(r.servers, cloud.Server{
			ID: id, Name: node, State: cloud.ServerRunning, ServerType: "cx23", Location: "fsn1", PublicIP: "203.0.113.1", Created: created,
			Labels: identity.LabelsFor(map[string]string{label.NodeSet: name, label.Node: node, label.APIServer: role, label.Etcd: role}),
		})
		r.kube.Nodes[node] = &kube.Node{
			Name: node, ProviderID: "hcloud://" + id, Version: release, Ready: true, Voter: api, Finalized: true, Created: created,
			Labels: map[string]string{label.NodeSet: name}, Allocatable: kube.Amounts{MilliCPU: 3500, Memory: 6 << 30, Pods: 110},
		}
		for j := range 10 {
			pod := *like
			pod.Name, pod.Node, pod.Requests.MilliCPU = fmt.Sprint(node, "-", j), node, int64(50+(i*10+j)%200)
			r.kube.Pods[node] = append(r.kube.Pods[node], &pod)
		}
	}
}

func TestAnEditOfLabelsAndAnnotationsAloneIsShown(t *testing.T) {
	now := time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)
	act := &readOnly{kube: kube.Cluster{Nodes: map[string]*kube.Node{}, Pods: map[string][]*kube.Pod{}}}
	stored := &model.Cluster{ObjectMeta: metav1.ObjectMeta{
		Name: "c", Generation: 1, Labels: map[string]string{"team": "a", "same": "x"},
		Annotations: map[string]string{label.DoNotDisrupt: "true", corev1.LastAppliedConfigAnnotation: "{}"},
	}}
	act.addSet(&stored.Spec, "api", 1, true, now.Add(-time.Hour))
	stored.Spec.SetDefaults()
	own, edited := identity, stored.DeepCopy()
	own.Network = stored.Spec.Network
	edited.Labels, edited.Annotations = map[string]string{"team": "b", "same": "x", "bare": ""}, nil

	outlook, err := Of(t.Context(), act, Edit{Identity: own, Cluster: edited, Applied: &stored.Spec, AppliedMeta: &stored.ObjectMeta}, now)
	require.NoError(t, err)
	require.Equal(t, []Field{
		{"metadata.annotations[lotse.dev/do-not-disrupt]", `"true"`, ""},
		{"metadata.labels[bare]", "", `""`},
		{"metadata.labels[team]", `"a"`, `"b"`},
	}, outlook.Fields)
}

func TestARolloutMovesAPodThatNeedsASmallerOneBesideIt(t *testing.T) {
	const node, inSet = "c-web-1", "nodeSelector: {lotse.dev/node-set: web}, "
	outlook := edited(t, func(act *readOnly, cluster *model.Cluster) {
		act.kube.Nodes[node].Labels[corev1.LabelHostname] = node
		act.kube.Pods[node] = append(kubetest.Replicas(t, "cache", 1, "100m", inSet),
			kubetest.Replicas(t, "shop", 1, "1", inSet+kubetest.AffinityTo("podAffinity", "cache", corev1.LabelHostname))...)
		for _, pod := range act.kube.Pods[node] {
			pod.Node, pod.Unschedulable = node, false
		}
		cluster.Spec.NodeSet("web").ServerType = "cx33"
	})
	require.Empty(t, outlook.Problems)
	require.Equal(t, []string{node}, outlook.Removals())
	require.Equal(t, Pods{Evicted: 2}, outlook.Pods)
}

// edited plans an edit of a cluster with one API server and one worker, after a change to what is read of it.
func edited(t *testing.T, change func(*readOnly, *model.Cluster)) *Outlook {
	now := time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)
	act := &readOnly{kube: kube.Cluster{Nodes: map[string]*kube.Node{}, Pods: map[string][]*kube.Pod{}}}
	applied := &model.ClusterSpec{Access: model.AccessSpec{LoadBalancer: new(false)}}
	act.addSet(applied, "api", 1, true, now.Add(-time.Hour))
	act.addSet(applied, "web", 1, false, now.Add(-time.Hour))
	applied.SetDefaults()
	own, cluster := identity, &model.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "c", Generation: 1}, Spec: *applied.DeepCopy()}
	own.Network = applied.Network
	change(act, cluster)
	outlook, err := Of(t.Context(), act, Edit{Identity: own, Cluster: cluster, Applied: applied}, now)
	require.NoError(t, err)
	return outlook
}

func TestWasteCountsThePodsThatANewNodeIsBoughtFor(t *testing.T) {
	outlook := edited(t, func(act *readOnly, cluster *model.Cluster) {
		act.kube.Pods[""] = kubetest.Replicas(t, "big", 1, "3", "")
		cluster.Spec.NodeSets = append(cluster.Spec.NodeSets, model.NodeSetSpec{
			Name: "auto", ServerType: "cx33", Locations: []string{"fsn1"}, Autoscaling: &model.SetAutoscaling{Max: 1},
		})
	})
	require.True(t, outlook.Changes[0].Autoscaled)
	require.Len(t, outlook.Waste, 3)
	require.EqualValues(t, 3000, outlook.Waste[2].Requested.MilliCPU)
}

func TestRemovingAServerThatIsGoneSavesNothing(t *testing.T) {
	outlook := edited(t, func(act *readOnly, cluster *model.Cluster) {
		act.servers, act.kube.Nodes["c-web-1"].Ready = act.servers[:1], false
		cluster.Spec.NodeSet("web").Replicas = new(int32(0))
	})
	require.Equal(t, []string{"c-web-1"}, outlook.Removals())
	require.Equal(t, "0.00", outlook.Changes[0].Monthly)
}

func TestABudgetBlocksOnlyIfItWouldOnceAllPodsHaveSettled(t *testing.T) {
	one, ending := new(intstr.FromInt32(1)), time.Unix(1, 0)
	whole := policyv1.PodDisruptionBudget{
		Spec: policyv1.PodDisruptionBudgetSpec{MinAvailable: one}, Status: policyv1.PodDisruptionBudgetStatus{ExpectedPods: 2, DesiredHealthy: 1},
	}
	byReplicas := policyv1.PodDisruptionBudget{
		Spec: policyv1.PodDisruptionBudgetSpec{MaxUnavailable: one}, Status: policyv1.PodDisruptionBudgetStatus{ExpectedPods: 1, DisruptionsAllowed: 1},
	}
	for name, c := range map[string]struct {
		budget policyv1.PodDisruptionBudget
		second func(*kube.Pod)
		blocks bool
	}{
		"the second pod ends":      {whole, func(pod *kube.Pod) { pod.Deadline = ending }, true},
		"a StatefulSet's pod ends": {whole, func(pod *kube.Pod) { pod.Deadline, pod.Labels[appsv1.StatefulSetPodNameLabel] = ending, pod.Name }, false},
		"a surge pod fits nowhere": {byReplicas, func(pod *kube.Pod) { pod.Node, pod.Requests.MilliCPU = "", 99_000 }, false},
	} {
		outlook := edited(t, func(act *readOnly, cluster *model.Cluster) {
			pods := kubetest.Replicas(t, "shop", 2, "100m", "")
			for _, pod := range pods {
				pod.Node, pod.Unschedulable, pod.Labels = "c-web-1", false, map[string]string{"app": "shop"}
			}
			c.second(pods[1])
			for _, pod := range pods {
				act.kube.Pods[pod.Node] = append(act.kube.Pods[pod.Node], pod)
			}
			c.budget.Namespace, c.budget.Spec.Selector = pods[0].Namespace, &metav1.LabelSelector{MatchLabels: pods[0].Labels}
			act.kube.Budgets = []*policyv1.PodDisruptionBudget{&c.budget}
			cluster.Spec.NodeSet("web").ServerType = "cx33"
		})
		require.Equal(t, c.blocks, len(outlook.Pods.Budgets) > 0, name)
	}
}

func BenchmarkPlan1000Nodes10000Pods(b *testing.B) {
	now := time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)
	act := &readOnly{kube: kube.Cluster{Nodes: map[string]*kube.Node{}, Pods: map[string][]*kube.Pod{}}}
	applied := &model.ClusterSpec{Network: model.NetworkSpec{Mode: model.NetworkMesh}, Access: model.AccessSpec{LoadBalancer: new(false)}}
	act.addSet(applied, "api", 3, true, now.Add(-time.Hour))
	act.addSet(applied, "base", 97, false, now.Add(-time.Hour))
	act.addSet(applied, "web", 900, false, now.Add(-time.Hour))
	applied.SetDefaults()
	own := identity
	own.Network = applied.Network
	for _, c := range []struct {
		name              string
		edit              func(*model.NodeSetSpec)
		changes, problems int
	}{
		{"nothing", func(*model.NodeSetSpec) {}, 0, 0},
		{"type", func(set *model.NodeSetSpec) { set.ServerType = "cx33" }, 1800, 0},
		{"shrink", func(set *model.NodeSetSpec) { set.Replicas = new(int32(500)) }, 400, 0},
		{"rename", func(set *model.NodeSetSpec) { set.Name = "app" }, 900, 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			cluster := &model.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "c", Generation: 1}, Spec: *applied.DeepCopy()}
			c.edit(cluster.Spec.NodeSet("web"))
			for b.Loop() {
				outlook, err := Of(b.Context(), act, Edit{Identity: own, Cluster: cluster, Applied: applied}, now)
				require.NoError(b, err)
				require.Len(b, outlook.Problems, c.problems)
				require.Equal(b, c.changes, len(outlook.Changes))
			}
		})
	}
}
