package pass

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/bill"
	"github.com/lotse-k8s/lotse/model/cloud"
)

// Billed returns what the cluster has, by the last readings.
func Billed(p *State) bill.Items {
	m := p.Memory
	all := bill.Items{Servers: slices.Collect(maps.Values(m.Servers))}
	if resources := m.Resources.Value; resources != nil {
		all.LoadBalancers, all.FloatingIPs = resources.LoadBalancers, resources.FloatingIPs
	}
	own := all.Of(m.Identity.ID)
	own.Volumes = m.Volumes.Value
	return own
}

// Cost is what is on the bill now.
func (p *State) Cost() model.CostStatus { return Billed(p).Price(p.Memory.Catalog.Value).Status() }

// MonthlyCost is what the bill would be if these were all the nodes. Those that have no server yet are priced too.
func (p *State) MonthlyCost(nodes Nodes) float64 {
	catalog, items := p.Memory.Catalog.Value, Billed(p)
	items.Servers = slices.Clone(p.Unplaced)
	for _, n := range nodes {
		items.Servers = append(items.Servers, ServerToBe(n))
	}
	return items.Price(catalog).Total().Float()
}

// ServerToBe returns a node's server or, until that is known, what the bill needs of it.
func ServerToBe(n *Node) *cloud.Server {
	if n.Server != nil {
		return n.Server
	}
	server := &cloud.Server{ID: n.CloudID, ServerType: n.ServerType, Location: n.Location}
	if !n.Private() {
		server.PublicIP = cmp.Or(n.PublicIP, "(new)")
	}
	return server
}
