package world

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/plan"
	"github.com/lotse-k8s/lotse/model/sizing"
)

// What Hetzner bills, and the rules for swapping nodes to pay less.

var _ = add(subject{
	commands: map[string]command{
		"sell": (*World).sell, // sell cx43 8 12, or with a location: a type with so many cores, at so much a month from now on
		// The scheduler takes the node with the largest free share, as the real one does, and not that with the fewest pods.
		"weigh-nodes": plain(func(w *World) { stateOf[bills](w).weighs = true }),
		// An app that shrinks loses the pods of its most crowded nodes, as a ReplicaSet does, and not its newest.
		"thin-crowds": plain(func(w *World) { stateOf[bills](w).thins = true }),
	},
	checkSave:   (*World).checkSwaps,
	checkChoice: (*World).checkSwappedOut,
	mismatch:    (*World).spareMismatch,
})

type bills struct {
	// closed is what the servers that are gone have cost, by set.
	closed   map[string]float64
	repriced time.Time
	weighs   bool
	thins    bool
	// swappedFrom holds each mix of types that a swap has ended, since the script last did anything but wait.
	swappedFrom []string
}

const hoursToCap = 625

func (w *World) sell(args string) error {
	var only string
	t, monthly := cloud.ServerType{Architecture: "x86", DiskGB: 40}, 0.0
	if read, _ := fmt.Sscan(args, &t.Name, &t.Cores, &monthly, &only); read < 3 {
		return fmt.Errorf("%q is not a type, its cores and its price", args)
	}
	if strings.HasPrefix(t.Name, "cax") {
		t.Architecture = "arm"
	}
	catalog := *w.catalog
	catalog.ServerTypes, t.MemoryGB, t.Offers = maps.Clone(catalog.ServerTypes), float64(2*t.Cores), map[string]cloud.Offer{}
	maps.Copy(t.Offers, catalog.ServerTypes[t.Name].Offers)
	for location, zone := range catalog.Zones {
		if only == location || only == "" && zone == "eu-central" {
			t.Offers[location] = cloud.Offer{Price: cloud.Price{Hourly: monthly / hoursToCap, Monthly: monthly}, Retires: t.Offers[location].Retires}
		}
	}
	catalog.ServerTypes[t.Name], w.catalog, stateOf[bills](w).repriced = t, &catalog, w.now
	return nil
}

// listPrice is by the month, with the address if the server has one.
func (w *World) listPrice(serverType, location string, private bool) float64 {
	monthly := w.catalog.ServerTypes[serverType].Offers[location].Monthly
	if private {
		return monthly
	}
	return monthly + w.catalog.IPv4[location].Monthly
}

// charge is what a server costs in all. Each hour is billed in the month in which it starts.
func charge(monthly float64, from, to time.Time) (total float64) {
	hours := map[time.Month]int{}
	for start := from; start.Before(to); start = start.Add(time.Hour) {
		if hours[start.Month()]++; hours[start.Month()] <= hoursToCap {
			total += monthly / hoursToCap
		}
	}
	return total
}

func (w *World) closeBill(s *server) {
	if b := stateOf[bills](w); b.closed != nil {
		b.closed[s.born[label.NodeSet]] += charge(s.monthly, s.Created, w.now)
	}
}

// freeShare is what the scheduler scores a node by. It is 0 for all nodes unless a script has asked for that.
func (w *World) freeShare(node *corev1.Node, used map[string]requests, pod *corev1.Pod) float64 {
	if !stateOf[bills](w).weighs {
		return 0
	}
	taken, all := used[node.Name].plus(pod), node.Status.Allocatable
	return 2 - float64(taken.milliCPU)/float64(all.Cpu().MilliValue()) - float64(taken.memory)/float64(all.Memory().Value())
}

// lastToGoFirst ranks an app's pods once for a whole step down. Among equals the newest goes, and before all one without a node.
func (w *World) lastToGoFirst(a *app) []*corev1.Pod {
	if !stateOf[bills](w).thins || len(a.pods) <= a.Replicas {
		return a.pods
	}
	crowd := map[string]int{}
	for _, pod := range a.pods {
		if pod.DeletionTimestamp == nil {
			crowd[pod.Spec.NodeName]++
		}
	}
	crowd[""] = math.MaxInt32
	return slices.SortedStableFunc(slices.Values(a.pods), func(p, q *corev1.Pod) int { return crowd[p.Spec.NodeName] - crowd[q.Spec.NodeName] })
}

func (w *World) tellSwaps(pass *plan.Pass) {
	for _, e := range pass.Events() {
		if slices.Contains([]string{event.Consolidating.Reason, event.Consolidated.Reason, event.NotConsolidated.Reason, event.NoSpare.Reason}, e.Reason) {
			w.tell("Event", "%s: %s", e.Reason, e.Message)
		}
	}
}

// noteCommand forgets the swaps so far, if the command may have given a reason for the same again.
func (w *World) noteCommand(verb string) {
	if !slices.Contains([]string{"run", "age", "idle", "settle", "show"}, verb) {
		stateOf[bills](w).swappedFrom = nil
	}
}

func (w *World) checkSwaps(after *model.ClusterStatus) {
	for _, set := range after.NodeSets {
		for _, swap := range set.Consolidation.Swaps {
			if n := nodeIn(after, swap.Node); n != nil && nodeIn(&w.cluster.Status, swap.Node) == nil && !w.stale() {
				w.checkPays(swap, n, w.cluster.Spec.NodeSet(set.Name).Private())
			}
		}
		if slices.ContainsFunc(set.Nodes, func(n *model.NodeStatus) bool {
			return n.LeavesBy == model.CauseConsolidation && !staying(n) && w.recorded(n.Name, inServicePhases...)
		}) {
			w.checkNoReturn(w.cluster.Status.NodeSet(set.Name))
		}
	}
}

// checkPays judges a swap that begins by the prices that the servers really have.
func (w *World) checkPays(swap sizing.Swap, n *model.NodeStatus, private bool) {
	const overlap, newsTravels = 4 * time.Minute, 15 * time.Minute
	if w.windowClosed() {
		w.violate("%s is ordered for a swap outside the window", n.Name)
	}
	monthEnd := time.Date(w.now.Year(), w.now.Month()+1, 1, 0, 0, 0, 0, time.UTC)
	price := w.listPrice(n.ServerType, n.Location, private)
	monthly, thisMonth, rounding := -price, -charge(price, w.now, monthEnd), price/hoursToCap
	for _, name := range swap.Replaces {
		s := w.serverOf(name)
		if s == nil {
			return
		}
		w.checkNotHeld(name, "is to be swapped")
		monthly, rounding = monthly+s.monthly, rounding+s.monthly/hoursToCap
		thisMonth += charge(s.monthly, s.Created, monthEnd) - charge(s.monthly, s.Created, w.now.Add(overlap))
	}
	if w.now.Sub(stateOf[bills](w).repriced) > newsTravels && (monthly <= 0 || thisMonth < -rounding) {
		w.violate("%s in the place of %v raises the bill: it saves %.2f a month, and %.2f in this one", n.Name, swap.Replaces, monthly, thisMonth)
	}
}

func (w *World) checkNoReturn(set *model.NodeSetStatus) {
	var types []string
	for _, s := range w.servers {
		isNew := slices.ContainsFunc(set.Consolidation.Swaps, func(swap sizing.Swap) bool { return swap.Node == s.node })
		if s.born[label.NodeSet] == set.Name && !isNew && w.recorded(s.node, inServicePhases...) {
			types = append(types, s.ServerType)
		}
	}
	slices.Sort(types)
	b, mix := stateOf[bills](w), fmt.Sprint(set.Name, types)
	if slices.Contains(b.swappedFrom, mix) {
		w.violate("set %s swaps back and forth: it is at %v again, and nothing has changed", set.Name, types)
	}
	b.swappedFrom = append(b.swappedFrom, mix)
}

// checkSwappedOut judges the end of a swap: new before old, and within every budget.
func (w *World) checkSwappedOut(set *model.NodeSetStatus, n *model.NodeStatus) {
	if n.LeavesBy != model.CauseConsolidation {
		return
	}
	if !slices.ContainsFunc(w.cluster.Status.NodeSet(set.Name).Consolidation.Swaps, func(swap sizing.Swap) bool {
		return slices.Contains(swap.Replaces, n.Name) && holds(w.nodes[swap.Node], readyCondition) && inService(nodeIn(&w.cluster.Status, swap.Node))
	}) {
		w.violate("%s is swapped out before its successor is in service", n.Name)
	}
	if w.windowClosed() {
		w.violate("%s is swapped out outside the window", n.Name)
	}
	for _, a := range w.apps {
		runsThere := slices.ContainsFunc(a.pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == n.Name && pod.DeletionTimestamp == nil })
		if runsThere && a.MinAvailable > 0 && w.available(a) <= a.MinAvailable {
			w.violate("%s is swapped out, and the budget of %s can spare no pod", n.Name, a.name)
		}
	}
}

// checkLastReplica lets no swap begin by taking down an app that has replicas, whether or not it has a budget.
func (w *World) checkLastReplica(by *agent, a *app, pod *corev1.Pod) {
	n := nodeIn(&w.cluster.Status, pod.Spec.NodeName)
	if n == nil || n.LeavesBy != model.CauseConsolidation || by != w.leader || w.stale() || w.now.Sub(n.Current().Time.Time) > time.Minute {
		return
	}
	if a.Replicas > 1 && w.available(a) == 1 && pod.DeletionTimestamp == nil && holds(w.nodes[n.Name], readyCondition) {
		w.violate("a swap evicts %s, the last pod of %s that serves", pod.Name, a.name)
	}
}

// spareMismatch finds a swap that has not ended, or a set that lacks its spare cores and could grow.
func (w *World) spareMismatch(spec *model.ClusterSpec) string {
	_, used := w.usage(anyPod)
	for _, set := range spec.NodeSets {
		if status := w.cluster.Status.NodeSet(set.Name); status != nil && len(status.Consolidation.Swaps) > 0 {
			return "set " + set.Name + " is in a swap"
		}
		if set.Autoscaling == nil || set.Autoscaling.Spare == nil || spec.Autoscaling.MaxMonthlyCost != nil {
			continue
		}
		free, size := int64(0), int32(0)
		for _, node := range w.nodes {
			if node.Labels[label.NodeSet] == set.Name {
				free, size = free+node.Status.Allocatable.Cpu().MilliValue()-used[node.Name].milliCPU, size+1
			}
		}
		var cores float64
		_, _ = fmt.Sscan(set.Autoscaling.Spare.CPU.String(), &cores) // Scripts give whole cores.
		if size < set.Autoscaling.Max && float64(free) < math.Floor(1000*cores) {
			return "set " + set.Name + " lacks its spare room"
		}
	}
	return ""
}
