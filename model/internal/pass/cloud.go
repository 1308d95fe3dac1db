package pass

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/driver"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/wait"
)

// Network returns the cluster's network in the last reading, or nil.
func (p *State) Network() *cloud.Network { return p.NetworkIn(p.Memory.Resources.Value) }

func (p *State) NetworkIn(resources *cloud.Resources) *cloud.Network {
	if resources != nil {
		for i := range resources.Networks {
			if p.Owns(resources.Networks[i].Labels) {
				return &resources.Networks[i]
			}
		}
	}
	return nil
}

// LabelNetwork also changes the last reading. Hetzner replaces all labels, so the next change would take this one back.
func LabelNetwork(ctx context.Context, act model.Actions, p *State, added map[string]string, removed []string) error {
	network := p.Network()
	labels := label.Edited(network.Labels, added, removed)
	err := act.SetNetworkLabels(ctx, network.ID, labels)
	if err == nil {
		network.Labels = labels
	}
	return err
}

// Owns reports whether a resource with these labels is ours. A name never says so.
func (p *State) Owns(labels map[string]string) bool {
	return labels[label.ClusterID] == p.Memory.Identity.ID
}

// Serves reports whether a resource is ours, and is there for that purpose.
func (p *State) Serves(r cloud.Resource, purpose string) bool {
	return p.Owns(r.Labels) && r.Labels[label.Purpose] == purpose
}

// Balancer returns the API's load balancer: of several, the one that is in use.
func (p *State) Balancer() (found *cloud.LoadBalancer) {
	if resources := p.Memory.Resources.Value; resources != nil {
		for i := range resources.LoadBalancers {
			if b := &resources.LoadBalancers[i]; p.IsAPIBalancer(b) && (found == nil || len(b.Targets) > len(found.Targets)) {
				found = b
			}
		}
	}
	return found
}

// IsAPIBalancer also knows one of ours whose other labels were changed.
func (p *State) IsAPIBalancer(b *cloud.LoadBalancer) bool {
	purpose := b.Labels[label.Purpose]
	return p.Owns(b.Labels) && purpose != model.PurposeService && !IsIngressBalancer(p, b) &&
		(purpose == model.PurposeAPI || purpose == "" && b.Labels[label.ServiceUID] == "" ||
			slices.Contains(model.APIBalancerNames(p.Memory.Identity.Name), b.Name) || p.InCertificates(b))
}

// InCertificates reports whether an API server's certificate has the load balancer's address.
func (p *State) InCertificates(b *cloud.LoadBalancer) bool {
	return b.PublicIP != "" && p.Nodes.Has(func(n *Node) bool { return n.Server != nil && n.Server.Labels[label.APIAddress] == b.PublicIP })
}

// BalancerOf returns the load balancer that Hetzner's controller has made for a Service, or nil.
func (p *State) BalancerOf(service *kube.Service) *cloud.LoadBalancer {
	if resources := p.Memory.Resources.Value; resources != nil {
		for i := range resources.LoadBalancers {
			if b := &resources.LoadBalancers[i]; b.Labels[label.ServiceUID] == service.UID {
				return b
			}
		}
	}
	return nil
}

// APIAddress is the public address of the API's load balancer, or "".
func (p *State) APIAddress() string {
	if balancer := p.Balancer(); balancer != nil {
		return balancer.PublicIP
	}
	return ""
}

// PlacementGroup returns our placement group of that name, or nil.
func (p *State) PlacementGroup(name string) *cloud.PlacementGroup {
	groups := p.Memory.Resources.Value.PlacementGroups
	if i := slices.IndexFunc(groups, func(g cloud.PlacementGroup) bool { return g.Name == name && p.Owns(g.Labels) }); i >= 0 {
		return &groups[i]
	}
	return nil
}

// ListIsFresh reports whether the list is recent enough to remove a server by. If not, it calls for a new one.
func (p *State) ListIsFresh() bool {
	if p.Now.Sub(p.Memory.Listed) <= model.FreshFor && !p.Memory.Listed.Before(p.Memory.Edited) {
		return true
	}
	p.Memory.ListAgain = true
	p.WakeIn(0)
	return false
}

// site is what a new server needs to be in place.
type site struct {
	// Lacks says what is not.
	Lacks     wait.Reason
	SSHKeyIDs []string
	// SparesPrivate is true once the firewalls leave out private servers.
	SparesPrivate bool
}

// ServiceWait is which Services lack their load balancer in the last reading, and since when.
type ServiceWait struct {
	Services []kube.Service
	Since    time.Time
}

// AwaitsDriver reports whether the node's machine is still queued, and its driver may not make it.
func (p *State) AwaitsDriver(n *Node) bool {
	return n.In(model.Creating) && n.OnMachine() && p.Memory.Drivers != nil && slices.ContainsFunc(p.Memory.Drivers.Machines, func(m driver.Machine) bool {
		return m.Name == n.Name && m.Queued() && !p.DriverMayCreate(m.Driver)
	})
}

func (p *State) DriverMayCreate(name string) bool {
	report := p.Memory.Drivers
	return report != nil && report.Drivers[name] != nil && driver.MayCreate(report.Drivers[name])
}

// ServerLabels holds all that is needed to rebuild the node's status.
func (p *State) ServerLabels(n *Node) map[string]string {
	labels := p.Memory.Identity.LabelsFor(n.OwnLabels())
	labels[label.Node] = n.Name
	labels[label.Version] = strings.ReplaceAll(n.Version, "+", "_")
	if number := model.NumberIn(n.Name); number != "" {
		labels[label.Generation] = number
	}
	if p.Memory.Runner.Founding == model.FoundAgain {
		labels[label.Restoring] = p.Memory.Runner.Restore
	}
	if n.APIServer {
		labels[label.APIServer] = "true"
	}
	if n.APIServer && n.CloudID == "" {
		labels[label.APIAddress] = p.APIAddress()
	}
	if n.Private() {
		labels[label.Private] = "true"
	}
	if n.DataLabel != "" {
		labels[label.HoldsData] = n.DataLabel
	}
	if n.Etcd {
		labels[label.Etcd] = "true"
	}
	return labels
}
