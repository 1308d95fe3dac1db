package model

import (
	"context"
	"fmt"
	"slices"
)

// balancerType is the smallest. It only carries the API.
const balancerType = "lb11"

func (p *Pass) balancer() *LoadBalancer {
	if resources := p.memory.resources.value; resources != nil {
		for i := range resources.LoadBalancers {
			if p.serves(resources.LoadBalancers[i].Resource, purposeAPI) {
				return &resources.LoadBalancers[i]
			}
		}
	}
	return nil
}

func (p *Pass) ensureBalancer(ctx context.Context, act Actions) error {
	resources, balancer := p.memory.resources.value, p.balancer()
	switch wanted := *p.spec.Access.LoadBalancer; {
	case !wanted && balancer == nil:
		return nil
	case !wanted:
		id := balancer.ID
		err := act.DeleteResource(ctx, KindLoadBalancer, id)
		if err == nil {
			resources.LoadBalancers = slices.DeleteFunc(resources.LoadBalancers, func(b LoadBalancer) bool { return b.ID == id })
		}
		return err
	case balancer == nil:
		made, err := act.CreateLoadBalancer(ctx, p.newBalancer())
		if err != nil {
			return err
		}
		resources.LoadBalancers = append(resources.LoadBalancers, made)
		balancer = p.balancer()
	}
	if balancer.PublicIP == "" {
		return fmt.Errorf("%w: it has no address yet", ErrBusy)
	}
	return p.ensureTargets(ctx, act, balancer)
}

func (p *Pass) newBalancer() LoadBalancer {
	balancer := LoadBalancer{
		Resource:  p.memory.identity.resource(p.cluster.Name+"-"+purposeAPI, purposeAPI),
		Type:      balancerType,
		NetworkID: p.network().ID,
	}
	if n := p.nodes.first((*node).isAPIServer, (*node).staying); n != nil {
		balancer.Location = n.Location
	}
	return balancer
}

// ensureTargets adds a server only once it serves, since a new target gets traffic before its first health check.
func (p *Pass) ensureTargets(ctx context.Context, act Actions, balancer *LoadBalancer) error {
	serving := p.nodes.where((*node).isAPIServer, func(n *node) bool {
		lastResort := p.isSelf(n) && !p.agentBesides(n)
		return n.server != nil && !p.predatesRestore(n) && (n.inService() || lastResort || n.in(Joining) && (n.ready() || n == p.founder || p.isSelf(n)))
	})
	for _, n := range serving {
		if slices.Contains(balancer.Targets, n.CloudID) {
			continue
		}
		if err := act.SetTarget(ctx, balancer.ID, n.CloudID, true); err != nil {
			return fmt.Errorf("add %s: %w", n.Name, err)
		}
		balancer.Targets = append(balancer.Targets, n.CloudID)
	}
	for _, n := range p.nodes.where((*node).going) {
		i := slices.Index(balancer.Targets, n.CloudID)
		if i < 0 || len(serving) == 0 || slices.Contains(serving, n) {
			continue
		}
		if n.server != nil { // Hetzner takes a deleted server out by itself.
			if err := act.SetTarget(ctx, balancer.ID, n.CloudID, false); err != nil {
				return fmt.Errorf("take %s out: %w", n.Name, err)
			}
		}
		balancer.Targets = slices.Delete(balancer.Targets, i, i+1)
	}
	return nil
}

// apiEndpoint is the load balancer or, without one, the API server that is likely to stay longest.
func (p *Pass) apiEndpoint() string {
	if balancer := p.balancer(); balancer != nil && balancer.PublicIP != "" {
		return apiURL(balancer.PublicIP)
	}
	for _, phase := range []Phase{Active, Replace, Joining} {
		if n := p.nodes.first((*node).isAPIServer, func(n *node) bool { return n.in(phase) && n.PublicIP != "" }); n != nil {
			return apiURL(n.PublicIP)
		}
	}
	return ""
}
