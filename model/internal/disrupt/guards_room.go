package disrupt

import (
	"maps"
	"slices"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model/internal/fit"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/offer"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/words"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/wait"
)

// noRoom names the pods that would fit nowhere once the sets are as the spec asks. Those of a node that is not Ready are down already.
func noRoom(p *pass.State, n *pass.Node) wait.Reason {
	pods := needingHomes(p, n)
	if len(pods) == 0 || n.Named || !n.Ready() {
		return wait.None
	}
	homeless := homelessOf(p, n, pods, 0)
	if len(homeless) > 0 && successorHolds(p, n) {
		homeless = homelessOf(p, n, pods, 1)
	}
	if len(homeless) == 0 {
		return wait.None
	}
	var names []string
	for _, pod := range homeless {
		names = append(names, pod.String())
	}
	return wait.Room.Of(words.SomeOf(slices.Compact(slices.Sorted(slices.Values(names)))), n.Name)
}

// homelessOf counts on so many more nodes in its set.
func homelessOf(p *pass.State, n *pass.Node, pods []*kube.Pod, more int) []*kube.Pod {
	room := afterwards(p)
	room.Coming[n.Set.Name] += more
	homeless, undo := room.Move(room.Places[n.Name], pods)
	undo()
	room.Coming[n.Set.Name] -= more
	return homeless
}

// needingHomes leaves out a pod that nothing would start again, and one whose data has been given up.
func needingHomes(p *pass.State, n *pass.Node) []*kube.Pod {
	return slices.DeleteFunc(slices.Clone(p.Kube.Pods[n.Name]), func(pod *kube.Pod) bool {
		return !pod.Workload() || pod.Bare() || len(pod.Claims) > 0 && n.Annotated(label.AbandonVolumes)
	})
}

// successorHolds keeps a cluster with a queue of pods patched. They take each new node, though a like-for-like rollout takes no room away.
func successorHolds(p *pass.State, n *pass.Node) bool {
	if !n.Outdated() || len(n.Set.Offers) == 0 || !hasQueue(p, n.Set) {
		return false
	}
	types := p.Memory.Catalog.Value.ServerTypes
	was, next := types[n.ServerType], types[n.Set.Offers[0].ServerType]
	return (n.Set.Spec.TakesType(n.ServerType) || next.Cores >= was.Cores && next.MemoryGB >= was.MemoryGB) &&
		n.Set.Nodes.Has(is.Staying, func(o *pass.Node) bool { return o.Replaces == n.Name })
}

// hasQueue also counts the pods that were waiting when a surge node was ordered, and run there now.
func hasQueue(p *pass.State, set *pass.Set) bool {
	return slices.ContainsFunc(p.Kube.Pods[""], func(pod *kube.Pod) bool { return pod.Unschedulable }) || set.Nodes.Has(func(n *pass.Node) bool {
		old := p.ByName[n.Replaces]
		return old != nil && old.InService() && slices.ContainsFunc(p.Kube.Pods[n.Name], func(pod *kube.Pod) bool {
			return pod.Workload() && !pod.Created.After(n.Created.Time)
		})
	})
}

// afterwards lays the cluster out without the nodes that are to go, and with those that its sets may still get. It does so once a pass.
func afterwards(p *pass.State) *pass.Room {
	if p.Room != nil {
		return p.Room
	}
	room := &pass.Room{Rehousing: fit.NewRehousing(p.Kube), Places: make(map[string]*fit.Node, len(p.Kube.Nodes))}
	p.Room = room
	for _, name := range slices.Sorted(maps.Keys(p.Kube.Nodes)) {
		n := p.ByName[name]
		ours := n != nil && n.Kube != nil
		if ours && n.Booting() { // It counts among those to come.
			continue
		}
		b := room.AddNode(asItWillBe(p.Kube.Nodes[name], n))
		if room.Places[name] = b; !ours || n.UpToDate() && n.Set.Target > 0 {
			room.Homes = append(room.Homes, b)
		} else {
			room.Cover(b, -1)
		}
	}
	for _, set := range p.Sets {
		expect(p, room, set)
	}
	for _, n := range p.Nodes.Where(is.Going, is.Ready) {
		takeRoom(p, n)
	}
	return room
}

// asItWillBe gives a Node the labels and taints that the same edit has for it, and takes it to come back from a job.
func asItWillBe(known *kube.Node, n *pass.Node) *kube.Node {
	if n == nil || n.Kube == nil || !n.InService() || n.Marked() && !n.InMaintenance() {
		return known
	}
	patch := n.MarkPatch(n.Phase())
	patch.Rests = new(false)
	return patch.AppliedTo(known)
}

// expect notes what a set has yet to get: up to its target, or to its max if pending pods make it grow.
func expect(p *pass.State, room *pass.Room, set *pass.Set) {
	if set.Spec == nil {
		return
	}
	_, most := set.Spec.Bounds()
	room.Coming[set.Name] = max(0, most-set.Nodes.Count(is.UpToDate, is.InService))
	offers := set.Offers
	if len(set.Spec.Locations) == 0 { // Its machines are not Hetzner's.
		offers = []offer.Offer{{}}
	}
	for _, o := range offers {
		if set.Spec.Mixed() || o.ServerType == offers[0].ServerType { // A fallback may never be ordered.
			room.Shapes = append(room.Shapes, room.NewShape(set.Name, o.Location, 0, pass.NodeToBe(p, set, o.ServerType, o.Location)))
		}
	}
}

// takeRoom gives the pods of a node that is going their seats, so that the next node is judged on what is left.
func takeRoom(p *pass.State, n *pass.Node) {
	if p.Room != nil && n.Kube != nil && p.Room.Places[n.Name] != nil {
		p.Room.Move(p.Room.Places[n.Name], needingHomes(p, n))
	}
}

// ReportNoRoom calls for a person once no node is coming or going, which could change the answer.
func ReportNoRoom(p *pass.State) {
	if p.Room == nil || p.Nodes.Has(func(n *pass.Node) bool {
		return n.Booting() && !n.Undeliverable() || n.Going() && n.Waits != wait.Eviction
	}) {
		return
	}
	for _, set := range p.Sets {
		if held := set.Nodes.Where(func(n *pass.Node) bool { return n.Held.Kind == wait.Room }); len(held) > 0 {
			p.Report(pass.ReasonNoRoom, "set %s keeps %s, since pods would fit nowhere else: %s waits for %s", set.Name, held, held[0].Name, held[0].Held)
		}
	}
}
