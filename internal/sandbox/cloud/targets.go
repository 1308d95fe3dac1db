package cloud

import (
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

type target struct {
	choice
	private bool
}

type targetRequest = schema.LoadBalancerActionAddTargetRequest

func (c *Cloud) chooseTarget(request targetRequest) (choice, error) {
	if request.Type == "ip" {
		return choice{}, refused("ip_not_owned", "the project owns no dedicated server with this address")
	}
	return c.choose(request.Type, orZero(request.Server).ID, orZero(request.LabelSelector).Selector)
}

func (c *Cloud) addTarget(b *balancer, request targetRequest) error {
	chosen, err := c.chooseTarget(request)
	if err != nil {
		return err
	}
	t := target{chosen, orZero(request.UsePrivateIP)}
	s, _ := c.servers.get(t.serverID) // nil for a selector, which silently skips what it cannot reach
	switch {
	case slices.ContainsFunc(b.targets, func(other target) bool { return other.equals(chosen) }):
		return refused("target_already_defined", "the target is already defined")
	case t.private && b.network == nil:
		return errNotAttached
	case !t.private && !b.exposed:
		return refused("load_balancer_public_interface_disabled", "the public interface is disabled")
	case s != nil && !b.reaches(t, s) && t.private:
		return refused("resolve_cloud_private_targets_error", "the server is not in the load balancer's network")
	case s != nil && !b.reaches(t, s):
		return refused("resolve_cloud_public_targets_error", "the server has no public IPv4 address in this zone")
	case len(b.targets) >= b.kind.MaxTargets:
		return overLimit("targets_per_load_balancer")
	}
	b.targets = append(b.targets, t)
	return nil
}

func (c *Cloud) removeTarget(b *balancer, request targetRequest) error {
	chosen, err := c.chooseTarget(request)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(b.targets, func(t target) bool { return t.equals(chosen) })
	if i < 0 {
		return notFound("target")
	}
	b.targets = slices.Delete(b.targets, i, i+1)
	return nil
}

func (b *balancer) reaches(t target, s *server) bool {
	if t.private {
		return t.includes(s) && s.in(b.network)
	}
	return t.includes(s) && s.ipv4 && s.location.NetworkZone == b.location.NetworkZone
}

func (b *balancer) aimsAt(s *server) bool {
	return slices.ContainsFunc(b.targets, func(t target) bool { return b.reaches(t, s) })
}

// serversOf resolves a target. A selector's matches beyond the type's limit get no traffic.
func (c *Cloud) serversOf(b *balancer, t target) []*server {
	servers := c.servers.where(func(s *server) bool { return b.reaches(t, s) })
	return servers[:min(len(servers), b.kind.MaxTargets)]
}

type targetView struct {
	Type          string                                  `json:"type"`
	Server        *targetServerView                       `json:"server,omitempty"`
	LabelSelector *schema.LoadBalancerTargetLabelSelector `json:"label_selector,omitempty"`
	UsePrivateIP  bool                                    `json:"use_private_ip"`
	HealthStatus  []healthView                            `json:"health_status,omitzero"`
	Targets       []targetView                            `json:"targets,omitzero"`
}

type targetServerView struct {
	ID int64  `json:"id"`
	IP string `json:"ip"`
}

type healthView struct {
	ListenPort int    `json:"listen_port"`
	Status     string `json:"status"`
}

func (c *Cloud) viewTarget(b *balancer, t target) targetView {
	onServer := func(s *server) targetView {
		ip := s.public.ip
		if t.private {
			ip = s.private.ip
		}
		return targetView{
			Type: "server", Server: &targetServerView{s.id, ip.String()}, UsePrivateIP: t.private,
			HealthStatus: convert(b.services, func(v *service) healthView { return healthView{v.ListenPort, v.statusOf(s)} }),
		}
	}
	if s, err := c.servers.get(t.serverID); err == nil {
		return onServer(s)
	}
	return targetView{
		Type: "label_selector", LabelSelector: &schema.LoadBalancerTargetLabelSelector{Selector: t.selector.text},
		UsePrivateIP: t.private, Targets: convert(c.serversOf(b, t), onServer),
	}
}
