package nodeset

import (
	"fmt"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/disrupt"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/offer"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/wait"
)

// A fallback can leave control-plane servers in one location, where one outage takes them all.
// Only an order tells whether stock has returned, so now and then one is tried.
const (
	firstSpreadTry = 15 * time.Minute
	spreadTryEvery = time.Hour
)

// crowding returns the newest node in a location that has two more than another of the set's, and that other.
func crowding(s *pass.Set) (crowded *pass.Node, vacant string) {
	if !s.IsControlPlane() || len(s.Offers) == 0 || s.Nodes.Count(is.InService) < s.Target {
		return nil, ""
	}
	serving := s.Nodes.Where(is.InService)
	crowd := serving.PerLocation()
	vacant = slices.MinFunc(s.Offers, func(a, b offer.Offer) int { return crowd[a.Location] - crowd[b.Location] }).Location
	for _, n := range serving {
		if crowd[n.Location] > crowd[vacant]+1 && (crowded == nil || crowd[n.Location] >= crowd[crowded.Location] && !n.HasLocalData()) {
			crowded = n
		}
	}
	return crowded, vacant
}

// Spread orders a successor for a node that shares its location. That node is outdated only once the order has gone through.
func Spread(p *pass.State) {
	for _, set := range p.Sets {
		crowded, vacant := crowding(set)
		if crowded == nil {
			set.SpreadAfter.Time = time.Time{}
			continue
		}
		if set.Nodes.Has(is.Outdated) || set.Nodes.Count(is.InService) > set.Target {
			continue
		}
		p.Report(pass.ReasonCrowded, "set %s has %d of its %d servers in %s and would lose them together; one moves to %s once that has stock",
			set.Name, set.Nodes.Count(is.InService, pass.LocatedIn(crowded.Location)), set.Target, crowded.Location, vacant)
		if set.SpreadAfter.IsZero() {
			set.SpreadAfter = model.Stamp(p.Now.Add(firstSpreadTry))
		}
		if p.Reached(set.SpreadAfter.Time) && p.ControlPlaneAtRest() && !disrupt.ObstacleToSuccessor(p, crowded, model.CauseRollout).Any() && p.Versions.Next.Known() {
			set.SpreadAfter = model.Stamp(p.Now.Add(spreadTryEvery))
			n := NewNode(p, set, NextName(p, set))
			n.Phases[0].Reason = fmt.Sprintf("replaces %s: it shares %s", crowded.Name, crowded.Location)
			n.Replaces, n.Location, n.Pinned, n.Spreads = crowded.Name, vacant, true, true
		}
	}
}

// WithdrawSpreaders ends each try that was turned down, or that would stand in the way of a repair.
func WithdrawSpreaders(p *pass.State) {
	for _, n := range p.Nodes.Where(func(n *pass.Node) bool { return n.Spreads && n.Exists() }) {
		disturbed := p.Nodes.Has(pass.OtherThan(n), is.ControlPlane, is.TakesPart, func(o *pass.Node) bool { return !o.Available() || o.Outdated() })
		switch {
		case n.In(model.Create) && (n.Undeliverable() || n.Waits == wait.Retry || disturbed || n.Set.Nodes.Count(is.InService) != n.Set.Target):
			n.Become(model.Delete, "the set stays as it is for now", p.Now)
		case n.Going() && n.CloudID != "": // Each such try is billed.
			n.Set.SpreadAfter = model.Stamp(n.Current().Time.Add(pass.HaltedFor))
		case n.InService() && (p.ByName[n.Replaces] == nil || !p.ByName[n.Replaces].Staying()):
			n.Spreads = false
		}
	}
}

// spreadDrift says that the node's successor in another location has been bought, or is empty.
func spreadDrift(n *pass.Node) string {
	if !n.ControlPlane() {
		return ""
	}
	if successor := n.Set.Nodes.First(is.Staying, func(o *pass.Node) bool { return o.Spreads && o.Replaces == n.Name && o.CloudID != "" }); successor != nil {
		return fmt.Sprintf("it shares %s, and %s has stock again", n.Location, successor.Location)
	}
	return ""
}
