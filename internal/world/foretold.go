package world

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/forecast"
	"github.com/lotse-k8s/lotse/model/system"
)

var _ = add(subject{
	commands: map[string]command{
		// after an edit of a settled cluster: the agent must do exactly what `plan` says. An edit that stalls is taken back.
		"as-foretold": (*World).checkForetold,
	},
	tick:      (*World).noteServers,
	checkSave: (*World).noteThrift,
})

// deeds is what has really happened since a forecast. Its maps are nil at other times.
type deeds struct {
	// servers holds all that there have been, by id.
	servers map[string]*server
	// jobs holds the needs that each node has had.
	jobs map[string][]system.Need
	// thrifty is true once the autoscaler has given a node back or swapped one, which no forecast tells.
	thrifty bool
	// leader led at the forecast. byLot holds the control-plane sets that have grown under a successor,
	// whom an election picks. A leader goes last, so the choice of locations then depends on that.
	leader string
	byLot  map[string]bool
	// relieved is true once another leads. Which of two like control-plane servers goes then depends on the election too.
	relieved bool
	// overtaken is true if the leader was about to hand over anyway when the forecast began.
	overtaken bool
	began     time.Time
	// shunning is true soon after failed orders, and grew once the autoscaler has bought a node.
	shunning, grew bool
}

// outages holds when an order last failed with a 5xx, or was accepted and not delivered.
type outages struct{ last time.Time }

// shunnedFor is how long a location may come last after that. When this ends within a rollout depends on how fast servers boot.
const shunnedFor = time.Hour

func (w *World) noteServers() {
	if d := stateOf[deeds](w); d.servers != nil {
		if n := nodeIn(&w.cluster.Status, d.leader); !d.relieved && w.leader != nil && w.leader.node != d.leader && w.now.Sub(d.began) < time.Second {
			d.overtaken = n != nil && n.In(model.Active) && n.Maintenance == nil
		}
		d.relieved = d.relieved || w.leader != nil && w.leader.node != d.leader
		for _, s := range w.servers {
			if ours(s.Labels) && s.own == nil && d.servers[s.ID] == nil {
				if d.shunning || s.order.Roles.ControlPlane() && w.leader != nil && w.leader.node != d.leader {
					d.byLot[s.Labels[label.NodeSet]] = true
				}
				d.servers[s.ID] = s
			}
		}
	}
}

func (w *World) noteThrift(after *model.ClusterStatus) {
	d := stateOf[deeds](w)
	for _, set := range after.NodeSets {
		if slices.ContainsFunc(set.Nodes, w.wasUndelivered) {
			stateOf[outages](w).last = w.now
		}
		d.grew = d.grew || d.servers != nil && slices.ContainsFunc(set.Nodes, func(n *model.NodeStatus) bool { return n.In(model.Creating) && n.BoughtFor != "" })
		d.thrifty = d.thrifty || d.servers != nil && (len(set.Consolidation.Swaps) > 0 || slices.ContainsFunc(set.Nodes, func(n *model.NodeStatus) bool {
			return n.Going() && (n.LeavesBy == model.CauseAutoscaler || n.LeavesBy == model.CauseClusterAutoscaler)
		}))
	}
}

func (w *World) wasUndelivered(n *model.NodeStatus) bool {
	return n.In(model.Delete, model.Deleting) && w.recorded(n.Name, model.Creating)
}

// noteJob leaves out what the calendar or the distribution calls for.
func (w *World) noteJob(s *server, task system.Task, need system.Need) {
	if d := stateOf[deeds](w); d.jobs != nil && (task == system.TaskSettings || task == system.TaskRelease) {
		d.jobs[s.node] = append(d.jobs[s.node], need)
	}
}

func (w *World) checkForetold(string) error {
	if w.deleted() || w.cluster.Status.ObservedGeneration == w.cluster.Generation { // The edit was refused.
		return nil
	}
	applied := w.applied
	outlook, err := w.forecast(netip.Addr{})
	if err != nil {
		w.violate("there is no forecast: %v", err)
		return nil
	}
	d := stateOf[deeds](w)
	*d = deeds{servers: map[string]*server{}, jobs: map[string][]system.Need{}, byLot: map[string]bool{}, began: w.now}
	d.shunning = w.now.Sub(stateOf[outages](w).last) < shunnedFor
	if w.leader != nil {
		d.leader = w.leader.node
	}
	defer func() { *d = deeds{} }()
	w.noteServers()
	had, resources, marks := maps.Clone(d.servers), w.resourceTexts(), w.markTexts()
	if len(outlook.Problems) > 0 {
		w.awaitStall(outlook.Problems[0])
		err := w.edit(func(spec *model.ClusterSpec) error { *spec = *applied.DeepCopy(); return nil })
		w.Settle()
		return err
	}
	if w.Settle(); len(w.violations) > 0 {
		return nil
	}
	w.Run(time.Minute) // Whatever still follows counts too.
	if w.Settle(); d.thrifty || d.overtaken {
		return nil
	}
	stays := func(node string) bool {
		return slices.ContainsFunc(w.servers, func(s *server) bool { return s.node == node && had[s.ID] != nil })
	}
	done := slices.Concat(w.serverDeeds(d, had), differences(resources, w.resourceTexts()), []string{"a bill of " + w.cluster.Status.Cost.Monthly})
	for node, text := range w.markTexts() {
		if stays(node) && text != marks[node] {
			done = append(done, "mark "+node)
		}
		for _, need := range d.jobs[node] {
			if deed := string(need) + " " + node; stays(node) && !slices.Contains(done, deed) {
				done = append(done, deed)
			}
		}
	}
	foretold := foretoldDeeds(outlook, stays)
	if slices.ContainsFunc(slices.Concat(foretold, done, slices.Collect(maps.Keys(resources))), furtherGroup.MatchString) {
		isGroup := func(deed string) bool { return strings.Contains(deed, string(cloud.KindPlacementGroup)) }
		foretold, done = slices.DeleteFunc(foretold, isGroup), slices.DeleteFunc(done, isGroup)
	}
	forPods := func(c forecast.Change) bool { return strings.Contains(c.Reason, "for pending pod") }
	if (d.grew || slices.ContainsFunc(outlook.Changes, forPods)) && slices.ContainsFunc(w.apps, (*app).roams) {
		foretold, done = slices.DeleteFunc(foretold, w.followsScheduler), slices.DeleteFunc(done, w.followsScheduler)
	}
	w.compareDeeds(d.withoutLots(foretold), d.withoutLots(done))
	return nil
}

// roams is true of an app that takes room in any set. Whether its pods leave one pending then depends on the scheduler's choices.
func (a *app) roams() bool { return a.Set == "" && a.MilliCPU > 0 && a.Replicas > 0 }

func (w *World) followsScheduler(deed string) bool {
	return slices.ContainsFunc(w.cluster.Spec.NodeSets, func(set model.NodeSetSpec) bool {
		begins := func(prefix string) bool { return strings.HasPrefix(deed+" ", prefix) }
		return set.Autoscaling != nil && slices.ContainsFunc([]string{
			"add " + set.Name + " ", "remove a new server of " + set.Name + " ", "add placement group " + w.cluster.Name + "-" + set.Name + "-", "a bill of ",
		}, begins)
	})
}

// withoutLots leaves out the locations and names that no forecast can know.
func (d *deeds) withoutLots(all []string) []string {
	for i, deed := range all {
		for _, s := range d.servers {
			if d.relieved && s.order.Roles.ControlPlane() && deed == "remove "+s.Name && s.Name != d.leader {
				all[i] = "remove a server of " + s.born[label.NodeSet]
			}
		}
		if words := strings.Fields(deed); len(words) == 5 && words[0] == "add" && d.byLot[words[1]] {
			all[i] = strings.Join(slices.Delete(words, 3, 4), " ")
		}
	}
	return all
}

// furtherGroup matches a set's second placement group. Whether a surge needs one depends on how soon Hetzner deletes a server.
var furtherGroup = regexp.MustCompile(`placement group .*-[2-9]-` + clusterID + `$`)

func (w *World) awaitStall(foretold string) {
	const patience = 3 * time.Hour
	for start := w.now; w.now.Sub(start) < patience && len(w.violations) == 0; {
		if w.Run(time.Minute); meta.IsStatusConditionTrue(w.cluster.Status.Conditions, model.ConditionStalled) {
			return
		}
	}
	if w.spec().Rollout.Window == nil {
		w.violate("the plan says that %q, and the cluster does not stall", foretold)
	}
}

// serverDeeds knows a new server by what it is. Which of two gets which number is a matter of seconds.
func (w *World) serverDeeds(d *deeds, had map[string]*server) (done []string) {
	for id, s := range d.servers {
		if had[id] == nil && s.machine { // Its type and location are the driver's affair.
			done = append(done, fmt.Sprintf("add %s   %s", s.Labels[label.NodeSet], s.order.Version))
		} else if had[id] == nil {
			done = append(done, fmt.Sprintf("add %s %s %s %s", s.Labels[label.NodeSet], s.order.ServerType, s.order.Location, s.order.Version))
		}
		if w.serverByID(id) == nil && had[id] != nil {
			done = append(done, "remove "+s.Name)
		} else if w.serverByID(id) == nil {
			done = append(done, "remove a new server of "+s.Labels[label.NodeSet])
		}
	}
	return done
}

func foretoldDeeds(o *forecast.Outlook, stays func(node string) bool) []string {
	deeds, added := []string{"a bill of " + o.After.Monthly}, map[string]bool{}
	for _, c := range o.Changes {
		switch {
		case c.ServerType == forecast.OwnHost:
		case c.Action == forecast.Add:
			deeds, added[c.Node] = append(deeds, fmt.Sprintf("add %s %s %s %s", c.Set, c.ServerType, c.Location, c.Version)), true
		case added[c.Node]:
			deeds = append(deeds, "remove a new server of "+c.Set)
		default:
			deeds = append(deeds, "remove "+c.Node)
		}
	}
	for _, r := range o.Resources {
		deeds = append(deeds, fmt.Sprintf("%s %s %s", r.Action, r.Kind, r.Name))
	}
	onNodes := func(what string, nodes []string) {
		for _, node := range nodes {
			if deed := what + " " + node; stays(node) && !slices.Contains(deeds, deed) {
				deeds = append(deeds, deed)
			}
		}
	}
	for _, c := range o.InPlace {
		onNodes(string(c.Action), c.Nodes)
	}
	for _, m := range o.Marks {
		onNodes("mark", m.Nodes)
	}
	return deeds
}

func (w *World) compareDeeds(foretold, done []string) {
	var unforetold []string
	for _, deed := range done {
		if i := slices.Index(foretold, deed); i >= 0 {
			foretold = slices.Delete(foretold, i, i+1)
		} else {
			unforetold = append(unforetold, deed)
		}
	}
	if slices.Sort(unforetold); len(foretold)+len(unforetold) > 0 {
		w.violate("the plan is wrong: it foretold %q, which did not happen, and left out %q", foretold, unforetold)
	}
}

// resourceTexts holds all that Hetzner has of each resource, by its kind and name.
func (w *World) resourceTexts() map[string]string {
	texts := map[string]string{}
	note := func(kind cloud.ResourceKind, r cloud.Resource, details ...any) {
		texts[fmt.Sprint(kind, " ", r.Name)] = fmt.Sprint(r.ID, r.Labels, details)
	}
	effect := func(rules []cloud.FirewallRule) (allowed []string) {
		for _, rule := range rules {
			for _, peer := range rule.Sources {
				allowed = append(allowed, rule.Protocol+rule.Port+" "+peer)
			}
		}
		return slices.Compact(sorted(allowed))
	}
	for _, n := range w.resources.Networks {
		note(cloud.KindNetwork, n.Resource, n.Gateway, cmp.Or(w.gateway(), &server{}).ID) // A new gateway may have an old one's address.
	}
	for _, f := range w.resources.Firewalls {
		note(cloud.KindFirewall, f.Resource, effect(f.Rules), effect(f.Outbound), sorted(f.Selectors))
	}
	for _, b := range slices.Concat(w.resources.LoadBalancers, w.serviceBalancers) {
		if b.Labels[label.Purpose] != model.PurposeAPI { // Hetzner's controller keeps its targets.
			b.Targets = nil
		}
		note(cloud.KindLoadBalancer, b.Resource, sorted(b.Targets), b.Protected)
	}
	for _, a := range slices.Concat(w.resources.FloatingIPs, stateOf[floatingAPI](w).all) {
		note(cloud.KindFloatingIP, a.Resource, a.ServerID)
	}
	for _, k := range w.resources.SSHKeys {
		note(cloud.KindSSHKey, k.Resource)
	}
	for _, g := range w.resources.PlacementGroups {
		note(cloud.KindPlacementGroup, cloud.Resource{Name: g.Name}) // An empty one may be deleted and made again.
	}
	return texts
}

func sorted(list []string) []string { return slices.Sorted(slices.Values(list)) }

func differences(before, after map[string]string) (deeds []string) {
	for name, text := range after {
		if was, existed := before[name]; !existed {
			deeds = append(deeds, "add "+name)
		} else if was != text {
			deeds = append(deeds, "change "+name)
		}
	}
	for name := range before {
		if _, exists := after[name]; !exists {
			deeds = append(deeds, "remove "+name)
		}
	}
	return deeds
}

// markTexts leaves out the agent's own notes.
func (w *World) markTexts() map[string]string {
	texts := map[string]string{}
	for name, node := range w.nodes {
		annotations := maps.Clone(node.Annotations)
		maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, "lotse.dev/") })
		var taints []string
		for _, taint := range node.Spec.Taints {
			taints = append(taints, taint.ToString())
		}
		texts[name] = fmt.Sprint(label.Edited(node.Labels, nil, []string{label.ExcludeFromBalancers}), annotations, sorted(taints))
	}
	return texts
}
