// Package egress keeps a way open from private nodes to the internet: it picks the API server that is their
// gateway, and has the network's default route and the floating address follow.
//
// Every API server is ready to be the gateway, so a move is only a matter of Hetzner's API.
package egress

import (
	"cmp"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/rank"
	"github.com/lotse-k8s/lotse/model/system"
)

const (
	// distrustFor is how long a server that fell silent is passed over. By then its Node tells.
	distrustFor = 2 * time.Minute
	// leadsFor is how long the gateway's own agent leads before it makes way, so that no work is passed back and forth.
	leadsFor = 10 * time.Minute
)

// Survey finds where the route points, and says so in the status. It also runs while nothing may change.
func Survey(p *pass.State) {
	e := &p.Egress
	if e.Needed, e.Routed = pass.NeedsGateway(p), pass.RoutedNode(p); p.Blind || p.Founding() {
		return
	}
	var status model.EgressStatus
	address := pass.FloatingIP(p)
	if n := e.Routed; n != nil {
		status = model.EgressStatus{Gateway: n.Name, Address: n.PublicIP}
		e.Open = serves(p, n) && (address == nil || !p.Spec.Network.FixedEgress || address.ServerID == n.CloudID)
	}
	if address != nil {
		status.Address = address.IP
	}
	if status.Gateway != p.Status.Egress.Gateway && status.Gateway != "" {
		p.Event(event.GatewayMoved, "private nodes reach the internet through %s", status.Gateway)
	}
	p.Status.Egress, e.Lacks = status, lacks(p)
}

func lacks(p *pass.State) string {
	switch e, bought := p.Egress, pass.FloatingIP(p) != nil; {
	case e.Needed && !e.Open:
		return "private nodes have no way to the internet"
	case p.Spec.Network.FixedEgress && !bought:
		return "the floating address is not bought"
	case !p.Spec.Network.FixedEgress && bought:
		return "the floating address is not given back"
	case !e.Needed && pass.ManagesEgress(p) && p.Network().Gateway != "":
		return "the default route is not deleted"
	}
	return ""
}

// Choose picks the gateway. A move breaks open connections, so the one that there is stays for as long as it can.
func Choose(p *pass.State) {
	e, m := &p.Egress, &p.Memory.Egress
	if !e.Needed {
		return
	}
	current := cmp.Or(e.Routed, p.ByName[m.Chosen])
	if current != nil && (!current.APIServer || current.Server == nil || current.In(model.Deleted)) {
		current = nil
	}
	if e.Chosen = current; current == nil || !serves(p, current) || leaves(current) || cannotBeWritten(current) {
		e.Chosen = successor(p, current)
	}
	if m.Chosen = ""; e.Chosen != nil {
		m.Chosen = e.Chosen.Name
	}
	// If the leader died with the gateway, the route would wait for its Lease to expire.
	if n := e.Chosen; n != nil && n.Self && e.Open && p.Now.Sub(p.Memory.Began) > leadsFor && p.AgentBesides(n) && atRest(p) {
		p.StepDown = true
	}
}

// successor takes a server of which nothing is known only if the route cannot stay, and may find none.
// That may be one that is still joining, and waits for a controller on a private node.
func successor(p *pass.State, current *pass.Node) *pass.Node {
	able := p.Nodes.Where(is.APIServer, is.Staying, func(n *pass.Node) bool { return serves(p, n) && !leaves(n) })
	slices.SortStableFunc(able, func(a, b *pass.Node) int { return servesLonger(p, a, b) })
	if n := able.First(equipped); n != nil {
		return n
	}
	if current != nil && !current.In(model.Deleting) && current.Server.State != cloud.ServerDeleting && (serves(p, current) || len(able) == 0) {
		return current
	}
	return able.First()
}

// servesLonger puts first the server that the route need not leave again soon, and then one that does not lead.
func servesLonger(p *pass.State, a, b *pass.Node) int {
	reboots := func(n *pass.Node) bool {
		return slices.ContainsFunc(n.Chores, func(c pass.Chore) bool { return c.Need == system.Reboot })
	}
	neighbours := func(n *pass.Node) int {
		return p.Nodes.Count(is.Staying, (*pass.Node).Private, pass.LocatedIn(n.Location))
	}
	return cmp.Or(
		rank.TrueFirst(a.In(model.Active), b.In(model.Active)),
		rank.TrueFirst(!reboots(a), !reboots(b)),
		rank.TrueFirst(!a.Self, !b.Self),
		neighbours(b)-neighbours(a),
	)
}

// serves is true of an API server of which nothing says that it would not pass traffic on.
func serves(p *pass.State, n *pass.Node) bool {
	report := n.Notes.System.Report
	return n.APIServer && n.Server != nil && n.Healthy() && n.PublicIP != "" && n.ClusterIP != "" && !p.PredatesRestore(n) &&
		p.Now.Sub(n.Timers.Silent) > distrustFor && (report == nil || report.Parts[system.GatewayPart] != "")
}

// leaves is true from the decision to remove or reboot it.
func leaves(n *pass.Node) bool {
	return n.Going() || n.InMaintenance() && n.Maintenance.Need == system.Reboot
}

// equipped is true of a server that answers, and has said that it has today's part.
func equipped(n *pass.Node) bool {
	return n.Notes.System.Asking.Err == nil && n.HasPart(system.GatewayPart)
}

func cannotBeWritten(n *pass.Node) bool { return n.Notes.System.Writing.Err != nil && !equipped(n) }

func atRest(p *pass.State) bool {
	return !p.Nodes.Has(is.ControlPlane, is.TakesPart, func(n *pass.Node) bool { return !n.Available() || n.Outdated() || len(n.Due) > 0 })
}
