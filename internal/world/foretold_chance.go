package world

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/forecast"
)

// chance is what has happened since a forecast that none can know. docs/tested.md lists it too.
type chance struct {
	began time.Time
	// leader led at the forecast, and relieved is true once another does. Which of two like control-plane servers goes then depends on the election.
	leader   string
	relieved bool
	// overtaken is true if the leader was about to hand over anyway.
	overtaken bool
	// shunning is true soon after failed orders.
	shunning bool
	// byLot holds the sets that have grown while shunning, and those of the control plane that have under another leader.
	// A leader goes last, so the choice of locations depends on who that is.
	byLot map[string]bool
	// grew is true if the autoscaler buys a node, in the plan or in fact, and thrifty once it has given one back or swapped one.
	grew, thrifty bool
	// regrouped is true if a set has a second placement group. Whether a surge needs one depends on how soon Hetzner deletes a server.
	regrouped bool
}

// outages holds when an order last failed with a 5xx, or was accepted and not delivered.
type outages struct{ last time.Time }

// shunnedFor is how long a location may come last after that. When this ends within a rollout depends on how fast servers boot.
const shunnedFor = time.Hour

func (w *World) newChance(o *forecast.Outlook) chance {
	c := chance{began: w.now, byLot: map[string]bool{}, shunning: w.now.Sub(stateOf[outages](w).last) < shunnedFor}
	c.grew = slices.ContainsFunc(o.Changes, func(c forecast.Change) bool { return c.Autoscaled })
	if w.leader != nil {
		c.leader = w.leader.node
	}
	return c
}

func (c *chance) ledByAnother(w *World) bool { return w.leader != nil && w.leader.node != c.leader }

func (c *chance) noteLeader(w *World) {
	if !c.relieved && c.ledByAnother(w) {
		n := nodeIn(&w.cluster.Status, c.leader)
		c.relieved, c.overtaken = true, w.now.Sub(c.began) < time.Second && n != nil && n.In(model.Active) && n.Maintenance == nil
	}
}

func (c *chance) noteOrder(w *World, s *server) {
	if set := w.cluster.Spec.NodeSet(s.Labels[label.NodeSet]); set != nil && len(set.Locations) != 1 && (c.shunning || s.order.Roles.ControlPlane() && c.ledByAnother(w)) {
		c.byLot[set.Name] = true
	}
}

func (w *World) noteAutoscaler(after *model.ClusterStatus) {
	a := stateOf[aftermath](w)
	for _, set := range after.NodeSets {
		if slices.ContainsFunc(set.Nodes, w.wasUndelivered) {
			stateOf[outages](w).last = w.now
		}
		if a.servers == nil {
			continue
		}
		a.grew = a.grew || slices.ContainsFunc(set.Nodes, func(n *model.NodeStatus) bool { return n.In(model.Creating) && n.BoughtFor != "" })
		a.thrifty = a.thrifty || len(set.Consolidation.Swaps) > 0 || slices.ContainsFunc(set.Nodes, func(n *model.NodeStatus) bool {
			return n.Going() && (n.LeavesBy == model.CauseAutoscaler || n.LeavesBy == model.CauseClusterAutoscaler)
		})
	}
}

func (w *World) wasUndelivered(n *model.NodeStatus) bool {
	return n.In(model.Delete, model.Deleting) && w.recorded(n.Name, model.Creating)
}

var furtherGroup = regexp.MustCompile(`-[2-9]-` + clusterID + `$`)

func isFurtherGroup(d deed) bool {
	return d.kind == cloud.KindPlacementGroup && furtherGroup.MatchString(d.name)
}

// foreseeable returns what chance has left of the deeds. Jobs and marks count on the servers that there were, and still are.
func (w *World) foreseeable(deeds []deed, had map[string]*server) (left []string) {
	c, old := &stateOf[aftermath](w).chance, map[string]*server{}
	for _, s := range had {
		old[s.Name], old[s.node] = s, s
	}
	for _, d := range deeds {
		var s *server
		if d.kind == ofServer || d.kind == ofJob || d.kind == ofMark {
			s = old[d.name]
		}
		if (d.kind == ofJob || d.kind == ofMark) && (s == nil || w.serverByID(s.ID) == nil) || c.byElection(d, s) || c.byAutoscaler(w, d, s) ||
			c.regrouped && d.kind == cloud.KindPlacementGroup {
			continue
		}
		if d.kind == ofServer && s != nil && s.order.Roles.ControlPlane() && c.relieved && (s.Name != c.leader || c.overtaken) {
			d.name = "of " + s.born[label.NodeSet]
		}
		if c.byLot[d.set] {
			d.location = ""
		}
		left = append(left, d.String())
	}
	return left
}

// byElection is true of what depends on which API servers stay, if the forecast had the wrong leader from its start.
func (c *chance) byElection(d deed, s *server) bool {
	moves := d.action == forecast.Update && (d.kind == cloud.KindNetwork || d.kind == cloud.KindFloatingIP)
	return c.overtaken && (moves || d.kind != ofServer && s != nil && s.order.Roles.ControlPlane())
}

// byAutoscaler is true of all in the autoscaled sets once a node is given back. While an app roams it is true of their new servers.
func (c *chance) byAutoscaler(w *World, d deed, s *server) bool {
	if !c.thrifty && (!c.grew || !slices.ContainsFunc(w.apps, (*app).roams)) {
		return false
	}
	if d.kind == ofBill || c.thrifty && d.kind == cloud.KindFirewall && d.action == forecast.Update { // A mesh's has every node's address.
		return true
	}
	return slices.ContainsFunc(w.cluster.Spec.NodeSets, func(set model.NodeSetSpec) bool {
		itsGroup := d.kind == cloud.KindPlacementGroup && strings.HasPrefix(d.name, w.cluster.Name+"-"+set.Name+"-")
		return set.Autoscaling != nil && (d.set == set.Name || itsGroup && (c.thrifty || d.action == forecast.Add) || c.thrifty && s != nil && s.Labels[label.NodeSet] == set.Name)
	})
}

// roams is true of an app that takes room in any set. Whether its pods leave one pending then depends on the scheduler's choices.
func (a *app) roams() bool { return a.Set == "" && a.MilliCPU > 0 && a.Replicas > 0 }
