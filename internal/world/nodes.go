package world

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model/kube"
)

const (
	readyCondition = iota
	voterCondition
)

func (w *World) register(s *server) {
	serverType := w.catalog.ServerTypes[s.ServerType]
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: s.node, CreationTimestamp: metav1.NewTime(w.now), Labels: map[string]string{
			corev1.LabelHostname: s.node, corev1.LabelTopologyRegion: s.Location, label.VolumeLocation: s.Location,
			corev1.LabelInstanceTypeStable: s.ServerType, corev1.LabelArchStable: map[string]string{"x86": "amd64", "arm": "arm64"}[serverType.Architecture],
		}},
		Spec: corev1.NodeSpec{ProviderID: s.providerID()},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: s.order.Version},
			Conditions: []corev1.NodeCondition{readyCondition: {Type: corev1.NodeReady}, voterCondition: {Type: "EtcdIsVoter"}},
			Capacity: corev1.ResourceList{
				corev1.ResourceCPU:    *resource.NewQuantity(int64(serverType.Cores), resource.DecimalSI),
				corev1.ResourceMemory: *resource.NewQuantity(int64(serverType.MemoryGB*1e9), resource.DecimalSI),
				corev1.ResourcePods:   *resource.NewQuantity(110, resource.DecimalSI),
			},
		},
	}
	w.applyReserves(node, s)
	if s.noCSI {
		delete(node.Labels, label.VolumeLocation)
	}
	if s.order.Roles.APIServer {
		node.Labels[label.ControlPlane] = "true"
	}
	if s.order.Roles.Etcd {
		node.Labels[label.EtcdRole] = "true"
	}
	if !s.handOver.Founder {
		node.Spec.Taints = []corev1.Taint{{Key: label.NotUpTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule}}
		node.Labels[label.ExcludeFromBalancers] = label.NotUp
	}
	if s.registered = true; w.nodes[s.node] == nil {
		w.nodes[s.node], w.kube = node, nil
	}
}

func holds(node *corev1.Node, condition int) bool {
	return node != nil && len(node.Status.Conditions) > condition && node.Status.Conditions[condition].Status == corev1.ConditionTrue
}

func (w *World) setCondition(node *corev1.Node, condition int, value bool) {
	if holds(node, condition) != value {
		node.Status.Conditions[condition].Status, w.kube = corev1.ConditionFalse, nil
		node.Status.Conditions[condition].LastTransitionTime = metav1.NewTime(w.now)
		if value {
			node.Status.Conditions[condition].Status = corev1.ConditionTrue
		}
	}
}

// tickNodes plays the kubelets, the node controller and Hetzner's cloud controller manager.
func (w *World) tickNodes() {
	type host struct{ node, id string }
	hosts := make(map[host]*server, len(w.servers))
	for _, s := range w.servers {
		hosts[host{s.node, s.ID}] = s
	}
	for name, node := range w.nodes {
		if _, id, found := strings.Cut(node.Spec.ProviderID, "://"); found && node.Spec.ProviderID != foreignProvider {
			w.tickKubelet(node, hosts[host{name, id}])
		}
		// k3s's own finalizer holds the Node until the member is removed.
		isMember := slices.ContainsFunc(w.members, func(m *member) bool { return m.Name != "" && m.server.node == name })
		if node.DeletionTimestamp != nil && len(node.Finalizers) == 0 && !isMember {
			delete(w.nodes, name)
			delete(w.silent, name)
			delete(w.vanished, name)
			w.kube = nil
		}
	}
}

func (w *World) tickKubelet(node *corev1.Node, s *server) {
	if w.serving(s) && !s.wedged {
		delete(w.silent, node.Name)
		if info := &node.Status.NodeInfo; info.KubeletVersion != s.order.Version || info.BootID != s.bootID() {
			info.KubeletVersion, info.BootID, w.kube = s.order.Version, s.bootID(), nil
		}
		if s.reserves != s.parts[reservesPart] {
			w.applyReserves(node, s)
		}
		w.setCondition(node, readyCondition, true)
		w.setCondition(node, voterCondition, w.memberOf(s) != nil)
		return
	}
	if w.silent[node.Name].IsZero() {
		w.silent[node.Name] = w.now
	}
	if w.passed(w.silent[node.Name].Add(graceTime)) {
		w.setCondition(node, readyCondition, false)
		if s == nil && strings.HasPrefix(node.Spec.ProviderID, "hcloud://") { // EtcdIsVoter stays as it was.
			w.deleteNode(node)
			w.checkLookUps(node)
		}
	}
}

func (w *World) deleteNode(node *corev1.Node) {
	if node != nil && node.DeletionTimestamp == nil {
		node.DeletionTimestamp, w.kube = new(metav1.NewTime(w.now)), nil
	}
}

// foreignProvider marks a Node that someone else has joined.
const foreignProvider = "other://1"

// readKube returns what informers would hold.
func (w *World) readKube() *kube.Cluster {
	if w.kube != nil {
		return w.kube
	}
	w.kube = &kube.Cluster{
		Nodes:       make(map[string]*kube.Node, len(w.nodes)),
		Quiet:       stateOf[leases](w).quiet,
		Pods:        map[string][]*kube.Pod{},
		Attachments: map[string][]string{},
		Volumes:     maps.Clone(w.volumes),
		DaemonSets:  []*kube.Pod{w.csiDaemonSet()},
		Budgets:     w.budgets(),
		Services:    w.readServices(),
	}
	for name, node := range w.nodes {
		kept := kube.NodeFrom(node)
		kept.Taints = slices.Clone(kept.Taints)
		if w.kube.Nodes[name] = kept; kept.Ready && node.Labels[label.ControlPlane] == "true" {
			w.kube.Agents = append(w.kube.Agents, name)
		}
	}
	for _, app := range w.apps {
		for _, pod := range app.pods {
			w.kube.Pods[pod.Spec.NodeName] = append(w.kube.Pods[pod.Spec.NodeName], app.cached(pod))
			if volume := w.volumes[app.claim()]; volume != nil && app.disk == "" && pod.Spec.NodeName != "" {
				w.kube.Attachments[pod.Spec.NodeName] = append(w.kube.Attachments[pod.Spec.NodeName], volume.Name)
			}
		}
	}
	return w.kube
}
