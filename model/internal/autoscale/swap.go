package autoscale

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/internal/fit"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/sizing"
	"github.com/lotse-k8s/lotse/model/wait"
)

// swapPatience is how long a new node waits for the old ones to be free to go.
const swapPatience = 10 * time.Minute

// swap is a record of the status with its nodes. The new one is nil if it has left the status.
type swap struct {
	sizing.Swap
	set *pass.Set
	new *pass.Node
	old pass.Nodes
}

func swapsOf(s *scaler) (all []swap) {
	for _, set := range s.scaled {
		for _, record := range set.Consolidation.Swaps {
			named := func(n *pass.Node) bool { return slices.Contains(record.Replaces, n.Name) }
			all = append(all, swap{record, set, s.ByName[record.Node], set.Nodes.Where(named, is.InService)})
		}
	}
	return all
}

// terms says what takes the place of what, and what that saves.
func (w swap) terms(catalog *cloud.Catalog) string {
	var old []rental
	var names []string
	for _, n := range w.old {
		old, names = append(old, rentalOf(catalog, n)), append(names, fmt.Sprintf("%s (%s)", n.Name, n.ServerType))
	}
	return fmt.Sprintf("%s (%s) replaces %s, which saves %s %s a month", w.Node, w.new.ServerType, strings.Join(names, ", "),
		cloud.Money(saving(old, rentalOf(catalog, w.new).Price)), catalog.Currency)
}

// reviewSwaps calls off those that cannot go on, whatever the pods do.
func reviewSwaps(s *scaler) {
	for _, w := range swapsOf(s) {
		fewest, _ := w.set.Spec.Bounds()
		switch {
		case w.new == nil || !w.new.Staying():
			callOff(s, w, "its new node is gone")
			noteUndone(s, w.set)
		case w.new.Undeliverable() || w.new.In(model.Create) && s.Now.Sub(w.new.Current().Time.Time) > swapTakes:
			callOff(s, w, "Hetzner did not take the order")
		case len(w.old) < len(w.Replaces) || w.set.Brake.Any() || w.set.Nodes.Has(is.Outdated) || w.set.Target-len(w.old)+1 < fewest || extraNodes(w.set) < 0:
			callOff(s, w, "the set has changed")
		case w.new.InService() && s.Now.Sub(w.new.Joined.Time) > swapPatience:
			callOff(s, w, "the old nodes are not free to go")
			noteUndone(s, w.set)
		}
	}
}

// extraNodes is how many the set has beyond its target and the new nodes of its swaps.
func extraNodes(set *pass.Set) int {
	return set.Nodes.Count(is.Staying) - len(set.Consolidation.Swaps) - set.Target
}

func (w swap) end() {
	state := &w.set.Consolidation
	if state.Swaps = slices.DeleteFunc(state.Swaps, func(other sizing.Swap) bool { return other.Node == w.Node }); len(state.Swaps) == 0 {
		state.Swaps = nil
	}
}

// callOff leaves the new node to the set, which removes what it does not need. One that is not bought yet, or is above the maximum, goes now.
func callOff(s *scaler, w swap, why string) {
	surplus := w.new != nil && w.new.Staying() && extraNodes(w.set) >= 0
	switch {
	case !surplus:
	case w.new.In(model.Create):
		w.new.Become(model.Delete, "its swap is called off: "+why, s.Now)
	case w.set.Target < int(w.set.Spec.Autoscaling.Max):
		w.set.Target++
	case !s.ListIsFresh():
		return
	default:
		s.sizer.Remove(w.new, model.CauseScaleDown, "its swap is called off, and the set is at its maximum")
	}
	w.end()
	s.Event(event.NotConsolidated, "%s does not replace %s: %s", w.Node, strings.Join(w.Replaces, ", "), why)
}

// followSwaps holds the seats of the old nodes' pods, before any pending pod can count on them.
// It sends those nodes on their way once all the seats are on nodes in service.
func followSwaps(s *scaler) {
	for _, w := range swapsOf(s) {
		if s.survey(); s.laidOut[w.Node] == nil || len(w.old) < len(w.Replaces) {
			continue
		}
		others := s.destinations(s.Nodes.Where(is.Unneeded, is.Available))
		s.vacateGoing(others)
		serving := append([]*fit.Node{s.laidOut[w.Node]}, others...)
		ready := holdSeats(s, w, serving)
		if !ready && !holdSeats(s, w, append(serving, laidOutAll(s, s.Nodes.Where(mayServeSoon))...)) {
			callOff(s, w, "the pods no longer fit")
			noteUndone(s, w.set)
			continue
		}
		for _, n := range w.old {
			n.Held = wait.CheaperNode.Of(w.Node)
		}
		fewest, _ := w.set.Spec.Bounds()
		if ready && w.new.Available() && !w.new.Quiet && w.set.Nodes.Count(is.InService)-len(w.old) >= fewest && !w.old.Has(func(n *pass.Node) bool { return !swappable(s, n) }) && s.ListIsFresh() {
			finish(s, w)
		}
	}
}

// mayServeSoon is true of a node that a swap waits for. Most quiet Leases are renewed within seconds.
func mayServeSoon(n *pass.Node) bool { return n.Booting() || n.Quiet && n.Available() }

// holdSeats tries the scheduler's way and the tight one, since either can succeed where the other fails.
func holdSeats(s *scaler, w swap, targets []*fit.Node) bool {
	for _, seat := range []fit.Seating{fit.Tight, fit.Spread} {
		whole, undo := s.layout.Vacate(laidOutAll(s, w.old), targets, seat)
		if whole {
			return true
		}
		undo()
	}
	return false
}

func laidOutAll(s *scaler, nodes pass.Nodes) (all []*fit.Node) {
	for _, n := range nodes {
		if b := s.laidOut[n.Name]; b != nil {
			all = append(all, b)
		}
	}
	return all
}

// swappable reports whether the node and all its pods may be disturbed to save money.
func swappable(s *scaler, n *pass.Node) bool {
	return n.Available() && mayGo(s, n) && !slices.ContainsFunc(s.Kube.Pods[n.Name], (*kube.Pod).Anchored) && s.evictable(n) &&
		!s.sizer.WhyNot(n, model.CauseConsolidation).Any()
}

// finish removes all the old nodes in one pass, so that no pod moves from one of them to another.
func finish(s *scaler, w swap) {
	terms := w.terms(pricesFor(s, w.set))
	w.end()
	w.set.Target++
	for _, n := range w.old {
		if s.sizer.Remove(n, model.CauseConsolidation, "the cheaper "+w.Node+" has taken its place") {
			s.noteRemoved(n)
		}
	}
	s.swapped[w.set.Name] = loadOf(s, w.set)
	s.Event(event.Consolidated, "%s", terms)
}

// loadOf counts the pending pods too, so that it stays the same while pods move.
func loadOf(s *scaler, set *pass.Set) sizing.Load {
	return sizing.LoadOf(requestedOn(s, set).Plus(kube.Requested(s.pending), 1))
}

// noteUndone follows a swap that has cost a server and saved nothing. Unless more pods are to blame, the same would happen again.
func noteUndone(s *scaler, set *pass.Set) {
	now := loadOf(s, set)
	if then, known := s.swapped[set.Name]; !known || now.MilliCPU <= then.MilliCPU && now.MemoryMiB <= then.MemoryMiB {
		if set.Consolidation.Undone != now {
			s.Event(event.NotConsolidated, "set %s: a swap has saved nothing, so there is no other until its pods' requests change by a tenth", set.Name)
		}
		set.Consolidation.Undone, set.Consolidation.UndoneAt = now, set.Generation
	}
}

// stillUndone reports whether the pods are much as they were when a swap came to nothing.
func stillUndone(s *scaler, set *pass.Set) bool {
	then := set.Consolidation.Undone
	if then == (sizing.Load{}) {
		return false
	}
	near := func(a, b int64) bool { return math.Abs(float64(a-b)) <= float64(b)/10 }
	now := loadOf(s, set)
	return near(now.MilliCPU, then.MilliCPU) && near(now.MemoryMiB, then.MemoryMiB) && near(now.Pods, then.Pods)
}
