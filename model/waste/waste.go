// Package waste compares what each set's pods request with what is paid for, and finds cheaper servers that would hold them.
// The CLI works it out when asked, so the agent writes nothing as pods come and go.
package waste

import (
	"slices"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/template"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/sizing"
)

// Set is how much of one set is used.
type Set struct {
	Name string `json:"name"`
	// Requested is what its pods ask for, and Room what its nodes have for pods.
	Requested sizing.Load `json:"requested"`
	Room      sizing.Load `json:"room"`
	// Monthly is the list price of its nodes, and Unrequested the share of that which no pod asks for,
	// by the fuller of CPU and memory. Both are empty where no price is known.
	Monthly     string `json:"monthly,omitempty"`
	Unrequested string `json:"unrequested,omitempty"`
	// Unsized counts the pods that request neither CPU nor memory. With any, nothing cheaper is proposed.
	Unsized int `json:"unsized,omitempty"`
	// Cheaper is nil unless other servers would hold the pods for clearly less.
	Cheaper *Proposal `json:"cheaper,omitempty"`
}

// Proposal is servers that would hold a set's pods.
type Proposal struct {
	// Servers is by type.
	Servers map[string]int `json:"servers"`
	// OneSpare is true if they count one more than the pods need, so that a node can fail.
	OneSpare bool `json:"oneSpare,omitempty"`
	// Saves is by the month.
	Saves string `json:"saves"`
}

// survey is one set with its pods.
type survey struct {
	cluster string
	spec    *model.NodeSetSpec
	nodes   []*model.NodeStatus
	pods    []*kube.Pod
	known   *kube.Cluster
	prices  *cloud.Catalog
}

// Of goes by the nodes in the cluster's status, and by the pods on the Nodes that carry each set's label. The catalog may be nil.
func Of(cluster *model.Cluster, known *kube.Cluster, catalog *cloud.Catalog) (all []Set) {
	if known == nil || len(known.Nodes) == 0 {
		return nil
	}
	if catalog == nil {
		catalog = &cloud.Catalog{}
	}
	pods := map[string][]*kube.Pod{}
	for name, node := range known.Nodes {
		set := node.Labels[label.NodeSet]
		pods[set] = append(pods[set], known.Pods[name]...)
	}
	spec := cluster.Spec.DeepCopy()
	spec.SetDefaults()
	for _, status := range cluster.Status.NodeSets {
		s := survey{cluster: cluster.Name, spec: spec.NodeSet(status.Name), pods: pods[status.Name], known: known}
		s.nodes = slices.DeleteFunc(slices.Clone(status.Nodes), func(n *model.NodeStatus) bool { return !n.InService() })
		if s.spec != nil && len(s.nodes) > 0 {
			s.prices = catalog.For(s.spec.Private())
			all = append(all, s.sum())
		}
	}
	return all
}

func (s survey) sum() Set {
	set := Set{Name: s.spec.Name}
	var requested, room kube.Amounts
	for _, pod := range s.pods {
		if pod.Lasting() {
			requested = requested.Plus(pod.Requests, 1).Plus(kube.Amounts{Pods: 1}, 1)
		}
		if pod.Workload() && pod.Requests.MilliCPU == 0 && pod.Requests.Memory == 0 {
			set.Unsized++
		}
	}
	var monthly float64
	for _, n := range s.nodes {
		room, monthly = room.Plus(s.roomOf(n), 1), monthly+s.prices.ServerPrice(n.ServerType, n.Location).Monthly
	}
	set.Requested, set.Room = sizing.LoadOf(requested), sizing.LoadOf(room)
	if monthly > 0 {
		shares := requested.SharesOf(room)
		set.Monthly, set.Unrequested = cloud.Money(monthly), cloud.Money(monthly*max(0, 1-max(shares[0], shares[1])))
		if set.Unsized == 0 && !s.spec.Roles().ControlPlane() {
			set.Cheaper = s.cheaperThan(monthly)
		}
	}
	return set
}

// roomOf estimates that of a node which has lost its Node.
func (s survey) roomOf(n *model.NodeStatus) kube.Amounts {
	if node := s.known.Nodes[n.Name]; node != nil {
		return node.Allocatable
	}
	if serverType, sold := s.prices.ServerTypes[n.ServerType]; sold {
		return template.Node(s.spec, template.Marks{}, serverType, n.Location).Allocatable
	}
	return kube.Amounts{}
}
