package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lotse-k8s/lotse/model/internal/fit"
	"github.com/lotse-k8s/lotse/model/internal/rank"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/pair"
)

// pods is what has become of them. One that is evicted keeps its name.
type pods struct {
	*scene
	// kube is shared with the nodes. Its pods, budgets and attachments are kept here.
	kube *kube.Cluster
	// moved holds those that had to leave a node, and lost those of them that nothing starts again.
	moved map[podName]bool
	lost  []string
	// stirred is true if something has happened that may give a pending pod a place.
	stirred bool
	// headroom is what each budget allows once all its pods run.
	headroom []int32
	budgets  *fit.BudgetIndex
}

type podName struct{ namespace, name string }

func nameOf(pod *kube.Pod) podName { return podName{pod.Namespace, pod.Name} }

func (ps *pods) copyPods() {
	seen := ps.kube.Pods
	ps.kube.Pods, ps.moved = make(map[string][]*kube.Pod, len(seen)), map[podName]bool{}
	var ended []*kube.Pod
	for node, pods := range seen {
		ps.kube.Pods[node] = slices.DeleteFunc(slices.Clone(pods), func(pod *kube.Pod) bool { return !pod.Lasting() })
		for _, pod := range pods {
			if !pod.Lasting() && pod.Labels[appsv1.StatefulSetPodNameLabel] == "" { // A StatefulSet's has no successor yet.
				ended = append(ended, &kube.Pod{Namespace: pod.Namespace, Labels: pod.Labels})
			}
		}
	}
	ps.budgets = fit.NewBudgetIndex(ps.kube.Budgets)
	surplus, pending := ps.budgets.Count(ended), ps.budgets.Count(ps.kube.Pods[""])
	for _, b := range ps.kube.Budgets {
		ps.headroom = append(ps.headroom, headroomOf(b, surplus[b], pending[b]))
	}
	ps.countBudgets()
}

// headroomOf knows that under a whole minAvailable Kubernetes expects every pod that there is, and otherwise the controllers' replicas.
func headroomOf(b *policyv1.PodDisruptionBudget, ended, pending int32) int32 {
	expected := b.Status.ExpectedPods
	if least := b.Spec.MinAvailable; least != nil && least.Type == intstr.Int {
		expected -= ended
	}
	if allowed := b.Status.DisruptionsAllowed; allowed > 0 { // A Deployment's surge is beyond its replicas. 0 may stand for less.
		return max(allowed+pending, expected-b.Status.DesiredHealthy)
	}
	return max(0, expected-b.Status.DesiredHealthy)
}

// countBudgets takes each pod that has a node to be healthy.
func (ps *pods) countBudgets() {
	pending := ps.budgets.Count(ps.kube.Pods[""])
	counted := make([]*policyv1.PodDisruptionBudget, len(ps.kube.Budgets))
	for i, b := range ps.kube.Budgets {
		counted[i] = new(*b)
		counted[i].Status.DisruptionsAllowed = max(0, ps.headroom[i]-pending[b])
	}
	ps.kube.Budgets, ps.budgets = counted, fit.NewBudgetIndex(counted)
}

func (ps *pods) PodsOn(_ context.Context, node string) ([]*kube.Pod, error) {
	return slices.Clone(ps.kube.Pods[node]), nil
}

// EvictPod refuses only what a budget would for good. It does not wait for the last pod's successor to start.
func (ps *pods) EvictPod(ctx context.Context, pod *kube.Pod) error {
	switch blocking := ps.Blocking(pod); len(blocking) {
	case 0:
		return ps.EndPod(ctx, pod)
	case 1:
		return fmt.Errorf("the disruption budget %s allows none", blocking[0])
	}
	return errors.New("it is under more than one disruption budget")
}

// Blocking names the budgets that forbid a pod's eviction.
func (ps *pods) Blocking(pod *kube.Pod) (names []string) {
	if ps.budgets.Forbids(pod) {
		for budget := range ps.budgets.Count([]*kube.Pod{pod}) {
			names = append(names, budget.Namespace+"/"+budget.Name)
		}
	}
	return names
}

func (ps *pods) EndPod(_ context.Context, pod *kube.Pod) error {
	ps.displace(pod.Node, func(other *kube.Pod) bool { return nameOf(other) == nameOf(pod) })
	return ps.changed()
}

// displace takes pods off a node. Their controllers make them anew.
func (ps *pods) displace(node string, goes func(*kube.Pod) bool) {
	staying := make([]*kube.Pod, 0, len(ps.kube.Pods[node]))
	for _, pod := range ps.kube.Pods[node] {
		switch {
		case !goes(pod):
			staying = append(staying, pod)
		case pod.Resident:
		case pod.Bare():
			ps.lost = append(ps.lost, pod.String())
		default:
			again := *pod
			again.Node, again.Unschedulable, again.Created = "", true, ps.p.Now
			ps.kube.Pods[""], ps.moved[nameOf(pod)], ps.stirred = append(ps.kube.Pods[""], &again), true, true
		}
	}
	if ps.kube.Pods[node] = staying; !slices.ContainsFunc(staying, func(pod *kube.Pod) bool { return pod.Movable() && len(pod.Claims) > 0 }) {
		delete(ps.kube.Attachments, node)
	}
}

// schedule gives the pending pods the places that there are.
func (ps *pods) schedule() {
	if !ps.stirred || len(ps.kube.Pods[""]) == 0 {
		return
	}
	layout, names := ps.layOut()
	open := slices.DeleteFunc(slices.Clone(layout.Nodes), func(b *fit.Node) bool { return b.Shut })
	var pending []*kube.Pod
	for _, d := range layout.Demands(ps.kube.Pods[""]) {
		for _, b := range layout.SeatAll(d, open) {
			pod := *d.HandOut()
			pod.Node, pod.Unschedulable, pod.Queued = names[b], false, false
			ps.kube.Pods[pod.Node] = append(ps.kube.Pods[pod.Node], &pod)
			ps.Changes++
		}
		pending = append(pending, d.Pods...)
	}
	ps.stirred = len(pending) > 0 && len(pending) < len(ps.kube.Pods[""]) // One that is left may need one that now has a place.
	ps.kube.Pods[""] = pending
	ps.scaleDNS()
	ps.countBudgets()
}

// scaleDNS drops the second of two replicas of CoreDNS if it has no place, as the agent does between passes.
func (ps *pods) scaleDNS() {
	if !slices.ContainsFunc(ps.kube.Pods[""], pair.CoreDNS.Owns) {
		return
	}
	var nodes []string
	for node, pods := range ps.kube.Pods {
		for _, pod := range pods {
			if pair.CoreDNS.Owns(pod) {
				nodes = append(nodes, node)
			}
		}
	}
	if len(nodes) == 2 && nodes[0] != nodes[1] {
		ps.kube.Pods[""] = slices.DeleteFunc(ps.kube.Pods[""], pair.CoreDNS.Owns)
	}
}

// layOut puts the emptiest nodes first, as the scheduler does, and those that are to go last.
func (ps *pods) layOut() (layout *fit.Layout, names map[*fit.Node]string) {
	type rated struct {
		name  string
		stays bool
		pods  int64
	}
	nodes := make([]rated, 0, len(ps.kube.Nodes))
	for name := range ps.kube.Nodes {
		n := ps.p.ByName[name]
		nodes = append(nodes, rated{name, n == nil || n.UpToDate() && n.Set.Spec != nil, kube.Requested(ps.kube.Pods[name]).Pods})
	}
	slices.SortFunc(nodes, func(a, b rated) int {
		return cmp.Or(rank.TrueFirst(a.stays, b.stays), cmp.Compare(a.pods, b.pods), cmp.Compare(a.name, b.name))
	})
	layout, names = fit.NewLayout(ps.kube), make(map[*fit.Node]string, len(nodes))
	for _, n := range nodes {
		names[layout.AddNode(ps.kube.Nodes[n.name])] = n.name
	}
	return layout, names
}

// Moved counts the pods that had to leave their nodes.
func (ps *pods) Moved() int { return len(ps.moved) + len(ps.lost) }

// Lost names those of them that have no controller.
func (ps *pods) Lost() []string { return slices.Sorted(slices.Values(ps.lost)) }

// Stranded names those that have found no other node.
func (ps *pods) Stranded() (names []string) {
	for _, pod := range ps.kube.Pods[""] {
		if ps.moved[nameOf(pod)] {
			names = append(names, pod.String())
		}
	}
	return slices.Sorted(slices.Values(names))
}

// Unsuited names the pods on some nodes that keep running, and that no Node would take again.
func (ps *pods) Unsuited(nodes map[string]bool) (names []string) {
	var pods []*kube.Pod
	for node := range nodes {
		pods = append(pods, ps.kube.Pods[node]...)
	}
	if pods = slices.DeleteFunc(pods, func(pod *kube.Pod) bool { return !pod.Workload() }); len(pods) == 0 {
		return nil
	}
	layout, _ := ps.layOut()
	for _, d := range layout.Demands(pods) {
		for !layout.Suits(d) && len(d.Pods) > 0 {
			names = append(names, d.HandOut().String())
		}
	}
	return slices.Sorted(slices.Values(names))
}
