package infra

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/rank"
	"github.com/lotse-k8s/lotse/model/kube"
)

// ChooseTargets decides which Nodes get the label that keeps them out of the Services' load balancers.
// Hetzner's controller stops at the first target in another zone, and the Service then gets no address.
func ChooseTargets(p *pass.State) {
	if p.Memory.Catalog.Value == nil || p.Network() == nil {
		return
	}
	inZone := func(n *pass.Node) bool { return p.Memory.Catalog.Value.Zones[n.Location] == p.Network().Zone }
	works := func(n *pass.Node) bool { return n.Set.Spec.Workloads == nil || *n.Set.Spec.Workloads }
	all := p.Nodes.Where(is.Staying, func(n *pass.Node) bool { return n.Set.Spec != nil && n.Kube != nil })
	candidates := all.Where(inZone, works)
	if !candidates.Has(is.InService) && all.Has(is.InService, works) {
		candidates = all.Where(inZone) // All pods are in other zones, and some node must pass their traffic on.
	}
	candidates = slices.DeleteFunc(candidates, excludedByOperator)
	if staying := candidates.Where(func(n *pass.Node) bool { return !n.Maintenance.Drains() }); staying.Has(is.InService) {
		candidates = staying // The last one is better than none, until it goes down.
	}
	candidates = withinRoom(p, candidates)
	for _, n := range all {
		n.NoTarget = new(!excludedByOperator(n))
	}
	for _, n := range candidates {
		n.NoTarget = new(false)
	}
}

func excludedByOperator(n *pass.Node) bool {
	value, labelled := n.Kube.Labels[label.ExcludeFromBalancers]
	return labelled && value != "false" && !n.ExcludedByUs()
}

// withinRoom returns the nodes that a full load balancer is to have. Left to itself the controller takes any,
// which will do unless a Service answers only where its pods are. Such Services take turns to pick.
func withinRoom(p *pass.State, candidates pass.Nodes) pass.Nodes {
	picky := slices.DeleteFunc(slices.Clone(p.Kube.Services), func(s *kube.Service) bool { return !s.Local && s.NodeSelector == "" })
	if len(picky) == 0 {
		return candidates
	}
	slices.SortStableFunc(candidates, func(a, b *pass.Node) int { return rank.TrueFirst(!a.ExcludedByUs(), !b.ExcludedByUs()) })
	room, turn := len(candidates), map[*pass.Node]int{}
	for _, service := range picky {
		answering := answersOn(service, candidates, p.Kube.Pods)
		for i, n := range answering {
			turn[n] = min(turn[n], i-len(candidates))
		}
		// Without help, some of its few nodes would be left out, or all of its many might.
		if b := p.BalancerOf(service); b != nil && b.MaxTargets > 0 && service.NodeSelector == "" &&
			(len(answering) <= b.MaxTargets || len(candidates)-len(answering) >= b.MaxTargets) {
			room = min(room, b.MaxTargets)
		}
	}
	slices.SortStableFunc(candidates, func(a, b *pass.Node) int { return turn[a] - turn[b] })
	return candidates[:room]
}

// answersOn returns the nodes that its load balancer would take, and that would pass the health check.
func answersOn(s *kube.Service, candidates pass.Nodes, pods map[string][]*kube.Pod) pass.Nodes {
	selector, err := labels.Parse(s.NodeSelector)
	return candidates.Where(func(n *pass.Node) bool {
		return err == nil && selector.Matches(labels.Set(n.Kube.Labels)) && (!s.Local || slices.ContainsFunc(pods[n.Name], s.Selects))
	})
}
