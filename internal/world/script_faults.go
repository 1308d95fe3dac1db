package world

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
)

var _ = add(subject{commands: map[string]command{
	// What befalls one server. None of it happens if the cluster could not get over it.
	"destroy":     strike((*World).dropServer),
	"hang":        strike(func(_ *World, s *server) { s.hung = true }),               // until it is reset
	"kill":        strike(func(_ *World, s *server) { s.dead = true }),               // for good
	"wedge":       strike(func(_ *World, s *server) { s.wedged = true }),             // its kubelet alone, until it is reset
	"deafen":      strike(func(_ *World, s *server) { s.deaf = s.order.Roles.Etcd }), // its etcd alone, until it is reset
	"poweroff":    strike(func(_ *World, s *server) { s.State, s.runsAt = cloud.ServerOff, time.Time{} }),
	"delete-node": strike(func(w *World, s *server) { w.deleteNode(w.nodes[s.node]) }),
	"unlist":      strike(func(w *World, s *server) { w.faults.unlisted = s }),
	"fill-disk":   strike(func(w *World, s *server) { w.faults.fullDisk = s }),
	"disown":      strike(func(_ *World, s *server) { s.Labels = map[string]string{label.Node: s.node} }),
	"cut":         (*World).cutOff, // cut fsn1

	// Hetzner, k3s's sites and new servers.
	"cloud":          (*World).failCloud, // cloud 429, 401 or 500
	"refuse":         (*World).refuse,    // refuse delete 423: also targets, catalog, resources, address, "power on", a set, fsn1, cx23/fsn1, lb11/fsn1 and address/fsn1
	"spend-budget":   plain(func(w *World) { w.faults.budget = &budget{emptyAt: w.now} }),
	"sold-out":       (*World).sellOut, // sold-out fsn1, cx23, cx23/fsn1 or lb11/fsn1
	"quota":          counted(func(w *World, n int) { w.faults.quota = n }),
	"fail-orders":    counted(func(w *World, n int) { w.faults.failingOrders = n }),
	"fail-orders-in": worded(func(w *World, location string) { w.faults.failingIn = location }),
	"lose-order":     plain(func(w *World) { w.faults.losesOrder = true }),        // the next one buys a server, and gets a 500
	"voters-die":     counted(func(w *World, n int) { w.faults.votersDie = n }),   // each before it has a Node
	"learners-die":   counted(func(w *World, n int) { w.faults.learnersDie = n }), // each before it has a name
	"core-quota":     worded(func(w *World, serverType string) { w.faults.coreQuota = serverType }),
	"refuse-images":  plain(func(w *World) { w.faults.registryRefuses = true }), // so that new nodes lack the CSI pod
	"fail-boots":     worded(func(w *World, line string) { w.faults.bootFailure = line }),
	"break-release":  worded(func(w *World, name string) { w.faults.brokenRelease = name }),
	"channels-down":  plain(func(w *World) { w.faults.channelsDown = true }),
	"channel":        worded((*World).moveChannel), // channel stable v1.36.6+k3s1
	"retire":         (*World).retire,              // retire cx23 48h
	"vandalize":      worded((*World).vandalize),   // vandalize firewall, targets, attachment or balancer; twin adds a second balancer, network moves it
	"foreign-server": worded((*World).addForeignServer),
	"foreign-node":   worded((*World).addForeignNode),

	// The agent. A number counts the calls from now.
	string(crashBefore): befall(crashBefore),
	string(crashAfter):  befall(crashAfter),
	string(lostReply):   befall(lostReply),
	"panic":             worded(func(w *World, name string) { w.faults.panicsFor = name }), // in that node's order
	"stale":             timed((*World).freeze),
	"rival":             timed((*World).depose),
	"lose-status":       plain(func(w *World) { w.damage(func(s *model.ClusterStatus) { *s = model.ClusterStatus{} }) }),
	"damage-status":     counted((*World).garble),
	"dawdle":            plain(func(w *World) { w.dawdles = true }),          // for good
	"confuse":           (*World).confuse,                                    // confuse c-api-1 c-web-1: the record of the one names the server of the other
	"admit-all":         plain(func(w *World) { w.faults.admitsAll = true }), // the API server validates nothing

	"mend": plain(func(w *World) { w.faults = faults{} }),
}})

func worded(do func(*World, string)) command {
	return func(w *World, args string) error {
		do(w, args)
		return nil
	}
}

func strike(do func(*World, *server)) command {
	return func(w *World, ref string) error {
		ref, forced := strings.CutSuffix(ref, " regardless")
		s := w.pick(ref)
		if s == nil {
			return missing(ref)
		}
		if s.State != cloud.ServerDeleting && (forced || w.spares(func(other *server) bool { return other == s })) {
			s.troubled = w.now
			do(w, s)
		}
		return nil
	}
}

func befall(what mishap) command {
	return counted(func(w *World, n int) { w.faults.mishap, w.faults.mishapCall = what, w.counts.Calls+n })
}

func (w *World) cutOff(location string) error {
	if w.spares(func(s *server) bool { return s.Location == location }) && w.faults.cutOff == "" {
		w.faults.cutOff = location
	}
	return nil
}

var errorsByStatus = map[string]error{
	"401": model.ErrUnauthorized, "403": model.ErrQuota, "404": model.ErrNotFound, "422": model.ErrRefused,
	"423": model.ErrBusy, "429": model.ErrRateLimited, "500": model.ErrUnavailable,
}

func (w *World) failCloud(code string) error {
	w.faults.cloudError = errorsByStatus[code]
	return nil
}

// refuse fails one kind of request, while Hetzner answers all others.
func (w *World) refuse(args string) error {
	i := strings.LastIndex(args, " ")
	w.faults.refused = map[string]error{args[:max(i, 0)]: errorsByStatus[args[i+1:]]}
	return nil
}

func (w *World) sellOut(what string) error {
	if w.faults.soldOut == nil {
		w.faults.soldOut = map[string]bool{}
	}
	w.faults.soldOut[what] = true
	return nil
}

func (w *World) moveChannel(args string) {
	name, release, _ := strings.Cut(args, " ")
	w.channels[name] = release
}

func (w *World) retire(args string) error {
	name, delay, _ := strings.Cut(args, " ")
	d, err := time.ParseDuration(delay)
	catalog, serverType := *w.catalog, w.catalog.ServerTypes[name]
	catalog.ServerTypes, serverType.Offers = maps.Clone(catalog.ServerTypes), maps.Clone(serverType.Offers)
	for location, offer := range serverType.Offers {
		offer.Retires = w.now.Add(d)
		serverType.Offers[location] = offer
	}
	catalog.ServerTypes[name], w.catalog = serverType, &catalog
	return err
}

func (w *World) vandalize(what string) {
	switch all := &w.resources; {
	case what == "firewall" && len(all.Firewalls) > 0:
		all.Firewalls = all.Firewalls[1:]
	case what == "targets" && len(all.LoadBalancers) > 0:
		all.LoadBalancers[0].Targets, all.LoadBalancers[0].PublicTargets = nil, nil
	case what == "attachment" && len(all.LoadBalancers) > 0:
		all.LoadBalancers[0].NetworkID, all.LoadBalancers[0].Targets, all.LoadBalancers[0].PublicTargets = "", nil, nil
	case what == "network" && len(all.LoadBalancers) > 0:
		all.LoadBalancers[0].NetworkID = "4711"
	case what == "twin":
		twin := all.LoadBalancers[0]
		twin.ID, twin.PublicIP, twin.Targets = w.newID(), "192.0.2.254", nil
		all.LoadBalancers = slices.Insert(all.LoadBalancers, 0, twin)
	case what == "balancer":
		all.LoadBalancers = nil
	}
}

func (w *World) addForeignServer(name string) {
	if w.pick(name) == nil {
		w.addServer(model.Order{Name: name, ServerType: "cx23", Location: "fsn1", Version: "-"})
	}
}

func (w *World) addForeignNode(name string) {
	if w.nodes[name] == nil && w.serverOf(name) == nil && nodeIn(&w.cluster.Status, name) == nil && !w.stale() {
		w.nodes[name], w.kube = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: foreignProvider}}, nil
	}
}

func (w *World) freeze(d time.Duration) {
	if !w.stale() {
		w.faults.staleUntil, w.faults.staleKube, w.faults.staleList = w.now.Add(d), w.readKube(), w.list()
	}
}

// depose elects a second leader. The first goes on for a while, with the Cluster as it last saw it.
func (w *World) depose(d time.Duration) {
	if w.leader != nil {
		w.rival = w.leader
		w.rival.own, w.rival.ownVersion, w.rival.until = w.cluster, w.version, w.now.Add(d)
		w.lead("")
	}
}

func (w *World) damage(change func(*model.ClusterStatus)) {
	w.cluster = w.cluster.DeepCopy()
	w.forget()
	change(&w.cluster.Status)
	w.version++
}

// forget excuses the agent from what only the lost status could have told it. All that it does from now on counts again.
func (w *World) forget() {
	stateOf[inbox](w).excused = w.now
	stateOf[trials](w).excuse(w.now)
	for _, d := range w.departures {
		d.retired = false
	}
}

func (w *World) confuse(args string) error {
	ref, otherRef, _ := strings.Cut(args, " ")
	s, other := w.pick(ref), w.pick(otherRef)
	if s == nil || other == nil || nodeIn(&w.cluster.Status, s.node) == nil {
		return missing(args)
	}
	w.damage(func(status *model.ClusterStatus) { nodeIn(status, s.node).CloudID = other.ID })
	return nil
}

// garble spoils one node's entry in one of several ways.
func (w *World) garble(n int) {
	w.damage(func(status *model.ClusterStatus) {
		if len(status.NodeSets) == 0 {
			return
		}
		set := status.NodeSets[n%len(status.NodeSets)]
		if len(set.Nodes) == 0 {
			return
		}
		node := set.Nodes[n%len(set.Nodes)]
		spoil := []func(){
			func() { node.Phases = nil },
			func() { node.Phases = []model.PhaseChange{{Phase: "bogus"}} },
			func() { node.CloudID = fmt.Sprint(n) },
			func() { set.Generation, set.Target = -1, 99 },
			func() { set.Nodes = append(set.Nodes, node.DeepCopy()) },
			func() {
				set.Nodes = slices.DeleteFunc(set.Nodes, func(other *model.NodeStatus) bool { return other == node })
			},
			func() { status.EtcdTurn = "nobody" },
		}
		spoil[n%len(spoil)]()
	})
}
