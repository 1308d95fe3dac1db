package autoscale

import (
	"cmp"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/fit"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/rank"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/wait"
)

const (
	// An unneeded node goes between these minutes of its paid hour: late, but in time to be gone before the next.
	leaveFrom, leaveUntil = 50 * time.Minute, 57 * time.Minute
	// leastUnneeded is how long it must have been unneeded by then.
	leastUnneeded = 2 * time.Minute
	// refillsWithin is how long the scheduler gets to use a node again that was drained for a reboot.
	refillsWithin = time.Minute
	// MostTrials bounds the work of a pass. In a larger cluster the nodes take turns.
	MostTrials = 50
)

// scaleDown notes which nodes the cluster could do without, and removes those whose time has come.
func (s *scaler) scaleDown() {
	empty, loaded := s.candidates()
	unneeded := s.doWithout(slices.Concat(empty, standInsFirst(leastLossFirst(s, s.takeTurns(loaded)))))
	for _, n := range s.Nodes {
		if !n.Timers.Unneeded.IsZero() && !slices.Contains(unneeded, n) {
			n.Timers.Unneeded = time.Time{}
		}
	}
	for _, n := range unneeded {
		n.Timers.Unneeded = cmp.Or(n.Timers.Unneeded, s.Now)
		s.release(n)
	}
}

// candidates leaves out a set in the middle of a replacement, whose new node is empty for a reason.
func (s *scaler) candidates() (empty, loaded pass.Nodes) {
	regrets := s.Memory.Backoffs.Get(retry.Regret.Of("")).Holds(s.Now)
	for _, set := range s.scaled {
		if mayLose(set) <= 0 || set.Brake.Any() || extraNodes(set) > 0 {
			continue
		}
		calm := regrets || drainsInVain(s, set) || set.Consolidation.UndoneAt == set.Generation && stillUndone(s, set)
		for _, n := range set.Nodes.Where(is.Available) {
			switch {
			case !mayGo(s, n) || n.InSwap():
			case s.isEmpty(n):
				empty = append(empty, n)
			case !calm && !slices.ContainsFunc(s.Kube.Pods[n.Name], (*kube.Pod).Anchored):
				loaded = append(loaded, n)
			}
		}
	}
	slices.SortStableFunc(empty, func(a, b *pass.Node) int {
		return cmp.Or(rank.TrueFirst(a.Unneeded(), b.Unneeded()), cmp.Compare(s.untilLeaving(a), s.untilLeaving(b)))
	})
	return empty, loaded
}

func mayGo(s *scaler, n *pass.Node) bool {
	switch {
	case n.Annotated(label.ScaleDownDisabled):
		return false
	case n.HasStandIn: // That goes instead, or is rebooted and sends the pods back. Otherwise they would never run on an updated node.
		return false
	}
	return s.Reached(n.Timers.Uncordoned.Add(refillsWithin))
}

// mayLose keeps the set's minimum with nodes that work, not with those that are yet to, and after its swaps.
func mayLose(s *pass.Set) int {
	spare := aboveMin(s) - max(0, s.Target-s.Nodes.Count(is.Available))
	for _, w := range s.Consolidation.Swaps {
		spare -= len(w.Replaces) - 1
	}
	return spare
}

// takeTurns returns the nodes to try: those found unneeded before, so that the choice holds, then the emptiest.
func (s *scaler) takeTurns(loaded pass.Nodes) pass.Nodes {
	kept := loaded.Where(is.Unneeded)
	others := slices.DeleteFunc(loaded, is.Unneeded)
	if room := max(0, MostTrials-len(kept)); len(others) > room {
		s.turn = (s.turn + room) % len(others)
		others = slices.Concat(others[s.turn:], others[:s.turn])[:room]
	}
	slices.SortStableFunc(kept, func(a, b *pass.Node) int { return a.Timers.Unneeded.Compare(b.Timers.Unneeded) })
	slices.SortStableFunc(others, func(a, b *pass.Node) int { return cmp.Compare(s.load(a), s.load(b)) })
	return append(kept, others...)
}

// leastLossFirst orders the nodes of mixed sets among themselves by the hours that each is yet to stay, and by
// its pods for its price, where 1 is the average. How full a node is says little where sizes differ.
func leastLossFirst(s *scaler, nodes pass.Nodes) pass.Nodes {
	mixed := nodes.Where(func(n *pass.Node) bool { return n.Set.Spec.Mixed() })
	loss := make(map[*pass.Node]float64, len(mixed))
	for _, n := range mixed {
		loss[n] = s.untilLeaving(n).Hours() + rentOfPods(s, n)/max(rentalOf(pricesFor(s, n.Set), n).Hourly, cloud.Rounding)
	}
	slices.SortStableFunc(mixed, func(a, b *pass.Node) int { return cmp.Compare(loss[a], loss[b]) })
	for i, n := range nodes {
		if n.Set.Spec.Mixed() {
			nodes[i], mixed = mixed[0], mixed[1:]
		}
	}
	return nodes
}

// standInsFirst gives back the nodes that were bought for a reboot. One that stayed would need its own, and have another bought.
func standInsFirst(nodes pass.Nodes) pass.Nodes {
	slices.SortStableFunc(nodes, func(a, b *pass.Node) int { return rank.TrueFirst(a.IsStandIn, b.IsStandIn) })
	return nodes
}

// load is the share of the node that its own pods request.
func (s *scaler) load(n *pass.Node) float64 {
	return kube.Requested(s.Kube.Pods[n.Name]).SharesOf(n.Kube.Allocatable).Largest()
}

// doWithout takes the candidates out of the layout in turn, and returns those whose pods found other seats.
func (s *scaler) doWithout(candidates pass.Nodes) (unneeded pass.Nodes) {
	if len(candidates) == 0 {
		return nil
	}
	s.survey()
	targets := s.destinations(candidates)
	s.vacateGoing(targets)
	seat, spareStays := fit.Tight, spareKept(s, targets)
	if slices.ContainsFunc(s.scaled, wantsSpare) {
		seat = fit.Spread // Spare room is where the scheduler puts pods first.
	}
	removable := map[*pass.Set]int{}
	for _, set := range s.scaled {
		removable[set] = mayLose(set)
	}
	for _, n := range candidates {
		b := s.laidOut[n.Name]
		if removable[n.Set] <= 0 || len(b.Guests) > 0 || !s.evictable(n) {
			continue
		}
		if whole, undo := s.layout.Vacate([]*fit.Node{b}, targets, seat); whole && spareStays(targets) && !s.sizer.WhyNot(n, model.CauseAutoscaler).Any() {
			removable[n.Set]--
			unneeded = append(unneeded, n)
		} else {
			undo()
		}
	}
	return unneeded
}

// destinations are the Nodes that take pods now, with the likeliest to go last. The size of a new machine is only a guess.
func (s *scaler) destinations(candidates pass.Nodes) []*fit.Node {
	last := map[*fit.Node]bool{}
	for _, n := range candidates {
		last[s.laidOut[n.Name]] = true
	}
	targets := slices.DeleteFunc(slices.Clone(s.layout.Nodes), func(b *fit.Node) bool {
		n := s.ByName[b.Name]
		return last[b] || b.Shut || n != nil && (n.Unhealthy() || n.Quiet) || b.Shape != nil && (n == nil || !n.InService() || n.OnMachine())
	})
	for _, n := range slices.Backward(candidates) {
		if !n.Quiet {
			targets = append(targets, s.laidOut[n.Name])
		}
	}
	return targets
}

// vacateGoing finds seats for the pods of the nodes that are on their way out, once a pass.
func (s *scaler) vacateGoing(targets []*fit.Node) {
	if s.vacated {
		return
	}
	s.vacated = true
	for _, b := range laidOutAll(s, s.Nodes.Where(is.Going, func(n *pass.Node) bool { return n.Kube != nil })) {
		s.layout.Vacate([]*fit.Node{b}, targets, fit.Tight)
	}
}

// evictable reports whether each pod can be foreseen to run again.
func (s *scaler) evictable(n *pass.Node) bool {
	return !slices.ContainsFunc(s.Kube.Pods[n.Name], func(pod *kube.Pod) bool {
		return pod.Workload() && s.layout.Needs[pod.Constraints].Unjudged != ""
	})
}

// release removes an unneeded node if its time has come. A tenth of a set may be drained at once.
func (s *scaler) release(n *pass.Node) {
	delay, awaited := leastUnneeded, wait.PaidHour
	if after := n.Set.Spec.Autoscaling.ScaleDownAfter; after != nil {
		delay, awaited = after.Duration, wait.ScaleDownAfter
	}
	n.Held = awaited.Of()
	if !s.Reached(n.Timers.Unneeded.Add(delay)) || !s.Reached(s.Now.Add(s.untilLeaving(n))) || s.sizer.WhyNot(n, model.CauseAutoscaler).Any() {
		return
	}
	why, drained := "it is empty", drain{}
	if !s.isEmpty(n) {
		draining := n.Set.Nodes.Count(is.Going, func(n *pass.Node) bool { return !s.isEmpty(n) })
		why, drained = "its pods fit on other nodes", drain{load: loadOf(s, n.Set)}
		if draining > n.Set.Target/10 {
			n.Held = wait.DrainTurn.Of()
			return
		}
	}
	if s.sizer.Remove(n, model.CauseAutoscaler, "the autoscaler does not need it: "+why) {
		s.drains[n.Set.Name] = drained
		s.noteRemoved(n)
	}
}

func (s *scaler) noteRemoved(n *pass.Node) {
	n.Set.Target--
	for _, pod := range s.Kube.Pods[n.Name] {
		if pod.Workload() {
			s.Memory.Backoffs.Note(retry.Moved.Of(s.digestOf(pod)), s.Now)
		}
	}
}

// untilLeaving is how much of its paid hour the node should still use.
func (s *scaler) untilLeaving(n *pass.Node) time.Duration {
	used := s.Now.Sub(n.Created.Time) % time.Hour
	if n.Set.Spec.Autoscaling.ScaleDownAfter != nil || n.Created.IsZero() || used >= leaveFrom && used < leaveUntil {
		return 0
	}
	return (leaveFrom - used + time.Hour) % time.Hour
}
