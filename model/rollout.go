package model

import (
	"cmp"
	"slices"
)

// retire removes each outdated node once its set can do without it.
func (p *Pass) retire() {
	for _, set := range p.sets {
		outdated := set.nodes.where((*node).outdated)
		if len(outdated) == 0 {
			continue
		}
		heirs := set.heirs()
		relieved := func(n *node) bool { return heirs[n.Name] != nil && heirs[n.Name].available() }
		slices.SortStableFunc(outdated, func(a, b *node) int {
			return cmp.Or(
				trueFirst(a.nodeDeleted(), b.nodeDeleted()),
				trueFirst(a.unhealthy(), b.unhealthy()),
				trueFirst(relieved(a), relieved(b)),
				trueFirst(a.urgent != "", b.urgent != ""),
			)
		})
		available, open := set.nodes.count((*node).available), p.spec.Rollout.Window.open(p.now)
		for _, n := range outdated {
			after := available
			if n.healthy() {
				after--
			}
			if after >= p.fewestAvailable(n, open) && p.remove(n, n.Current().Reason) {
				available = after
			}
		}
	}
}

// fewestAvailable is how many healthy nodes the set must still have once n has gone.
func (p *Pass) fewestAvailable(n *node, windowOpen bool) int {
	set := n.set
	noSurge := shareOf(p.spec.Rollout.MaxSurge, set.Target, true) == 0
	switch {
	case n.ControlPlane():
		return set.Target
	case n.nodeDeleted():
		return 0 // The operator did not ask for new before old.
	case set.braked || len(set.offers) == 0 || !windowOpen && n.urgent == "":
		return set.Target
	case set.Failures != nil && noSurge && p.mayTryAgain(set.Failures):
		return set.Target - 1 // Only a new node ends the failures, and there is no other room for one.
	case set.Failures != nil:
		return set.Target
	}
	unavailable := shareOf(p.spec.Rollout.MaxUnavailable, set.Target, false)
	if noSurge {
		unavailable = max(unavailable, 1) // A share of a small set can round to 0, and then no node could ever go.
	}
	return set.Target - unavailable
}

// heirs returns the staying nodes by the name of the node that each replaces.
func (s *nodeSet) heirs() map[string]*node {
	heirs := map[string]*node{}
	for _, n := range s.nodes {
		if n.Replaces != "" && n.staying() {
			heirs[n.Replaces] = n
		}
	}
	return heirs
}

// replaceable returns the outdated nodes for which a new server may be ordered now.
func (p *Pass) replaceable(set *nodeSet) nodes {
	outdated := set.nodes.where((*node).outdated)
	if len(outdated) == 0 || set.braked {
		return nil
	}
	open := p.spec.Rollout.Window.open(p.now)
	due := outdated.where(func(n *node) bool {
		if hold := p.hold(n); hold != "" {
			p.stays(n, hold)
			return n.unhealthy() && !n.Etcd // Nobody can join beside an unwell member.
		}
		return open || n.urgent != ""
	})
	if len(due) == 0 && set.waiting == "" {
		set.postponed = true
		set.waitFor("the rollout window (%s) to replace %s", p.spec.Rollout.Window, outdated)
	}
	slices.SortStableFunc(due, func(a, b *node) int {
		return cmp.Or(trueFirst(a.urgent != "", b.urgent != ""), trueFirst(!p.isSelf(a), !p.isSelf(b)))
	})
	return due
}

// room returns how many more servers the set may have now. A node that a rollout
// has retired takes up room until its server is deleted.
func (p *Pass) room(set *nodeSet) int {
	surge := 1
	if !set.isControlPlane() {
		surge = shareOf(p.spec.Rollout.MaxSurge, set.Target, true)
	}
	return set.Target + surge - set.nodes.count(func(n *node) bool {
		return n.staying() || n.going() && n.passedThrough(Replace) && !n.Released && !n.Dead && !n.nodeDeleted()
	})
}
