package nodeset

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/disrupt"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/rank"
	"github.com/lotse-k8s/lotse/model/wait"
)

// Shrink removes the nodes that each set has beyond its target.
func Shrink(p *pass.State) {
	for _, set := range p.Sets {
		if !set.Spec.OfHosts() && !set.Nodes.Has(is.OnHost, is.Staying) { // A list says which hosts go.
			removeNamed(p, set)
			removeSurplus(p, set)
		}
	}
}

func removeNamed(p *pass.State, set *pass.Set) {
	if set.Spec == nil || len(p.Named) == 0 {
		return
	}
	fewest, _ := set.Spec.Bounds()
	for _, n := range set.Nodes.Where(is.Staying, is.Named) {
		// A node in service is not traded for one that is still booting, or that goes whatever the count is.
		others := set.Nodes.Count(pass.OtherThan(n), func(o *pass.Node) bool { return o.InService() && !o.NodeDeleted() || o.Booting() && n.Booting() })
		if others >= fewest && !disrupt.Remove(p, n, model.CauseRemoval, "the operator named it for removal").Any() {
			set.Target = max(fewest, set.Target-1)
		}
	}
}

func removeSurplus(p *pass.State, set *pass.Set) {
	surplus := set.Nodes.Count(is.UpToDate) - set.Nodes.Count(is.Staying, is.OnlyTries) - len(set.Consolidation.Swaps) - set.Target
	if surplus <= 0 {
		return
	}
	reason, candidates := fmt.Sprintf("the set shrinks to %d", set.Target), set.Nodes.Where(is.UpToDate)
	if set.Spec == nil {
		reason = "its set left the spec"
		if growing := growingSet(p); growing != nil {
			set.WaitFor(wait.OtherSet.Of(growing.Name))
			candidates = candidates.Where(func(n *pass.Node) bool { return !n.Available() || n.ControlPlane() })
		}
	} else { // A named node that has to wait is still the one to go.
		surplus -= candidates.Count(is.Named)
		candidates = slices.DeleteFunc(candidates, is.Named)
	}
	for crowd := candidates.PerLocation(); surplus > 0 && len(candidates) > 0; {
		n := slices.MinFunc(candidates, func(a, b *pass.Node) int { return soonerRemoved(p, a, b, crowd) })
		candidates = slices.DeleteFunc(candidates, func(c *pass.Node) bool { return c == n })
		if why := disrupt.Remove(p, n, model.CauseScaleDown, reason); !why.Any() {
			crowd[n.Location]--
			surplus--
		} else if n.ControlPlane() && !why.NeedsOperator() && !why.Kind.Is(wait.VolumeLocation, wait.Room) {
			return // It is the right one, and its turn will come.
		}
	}
	keepNeeded(set, surplus)
}

// keepNeeded ends the wait of nodes whose pods fit nowhere else, once autoscaling.max lets them stay.
func keepNeeded(set *pass.Set, surplus int) {
	if set.Autoscaled() && !set.Spec.Autoscaling.External && set.Waiting.Kind == wait.Room {
		set.Target = min(set.Target+surplus, int(set.Spec.Autoscaling.Max))
	}
}

// growingSet returns a worker set that has yet to fill, since it may be the new name of one that left.
func growingSet(p *pass.State) *pass.Set {
	for _, set := range p.Sets {
		if !set.IsControlPlane() && set.Nodes.Count(is.InService) < set.Target {
			return set
		}
	}
	return nil
}

// soonerRemoved orders nodes by how little is lost with them.
func soonerRemoved(p *pass.State, a, b *pass.Node, crowd map[string]int) int {
	return cmp.Or(
		rank.TrueFirst(a.Booting(), b.Booting()),
		rank.TrueFirst(a.In(model.Create), b.In(model.Create)),
		rank.TrueFirst(!a.HasLocalData(), !b.HasLocalData()),
		rank.TrueFirst(!a.Pinned, !b.Pinned),
		rank.TrueFirst(a.Unhealthy(), b.Unhealthy()),
		rank.TrueFirst(a.Kube != nil && a.Kube.Cordoned, b.Kube != nil && b.Kube.Cordoned),
		crowd[b.Location]-crowd[a.Location],
		rank.TrueFirst(!a.Self, !b.Self),
		len(p.Kube.Pods[a.Name])-len(p.Kube.Pods[b.Name]),
		b.Created.Compare(a.Created.Time),
		cmp.Compare(b.Name, a.Name),
	)
}
