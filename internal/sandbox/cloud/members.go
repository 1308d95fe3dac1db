package cloud

import "github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

// member is a server's or a load balancer's place in a network.
type member struct {
	network  *network
	private  address
	attached bool // false while the address is only reserved
}

var errOneNetwork = refused("unsupported_error", "the sandbox attaches to one network, at an address of its own choice")

func (m *member) in(n *network) bool { return m.attached && m.network == n }

func (m *member) leaveNetwork() {
	if m.network != nil {
		delete(m.network.pool, m.private.n)
	}
	*m = member{}
}

func (c *Cloud) checkRoom(n *network, location *schema.Location) error {
	const reservedPerSubnet = 3 // the first, the last and the gateway
	addresses := 0
	for _, s := range n.subnets {
		if s.zone == location.NetworkZone {
			addresses += 1<<(32-s.ipRange.Bits()) - reservedPerSubnet
		}
	}
	switch {
	case len(n.pool) >= addresses:
		return refused("no_subnet_available", "the network has no subnet with a free address in %s", location.NetworkZone)
	case len(n.pool) >= membersPerNetwork:
		return overLimit("servers_per_network")
	}
	return nil
}

func (c *Cloud) reserve(m *member, n *network) {
	number := n.pool.take()
	m.network, m.private = n, address{number, c.backend.PrivateIP(n.id, n.ipRange, number)}
}

// attach serves attach_to_network. A running machine gets the interface at its next boot.
func (c *Cloud) attach(r call, subject *resource, m *member, location *schema.Location) (envelope, error) {
	var request schema.ServerActionAttachToNetworkRequest
	if err := r.decode(&request); err != nil {
		return nil, err
	}
	n, err := c.networks.get(request.Network)
	switch {
	case err != nil:
		return nil, err
	case m.network == n:
		return nil, refused(subject.noun+"_already_attached", "already attached to this network")
	case m.network != nil || request.IP != nil || request.IPRange != nil || len(request.AliasIPs) > 0:
		return nil, errOneNetwork
	}
	if err := c.checkRoom(n, location); err != nil {
		return nil, err
	}
	c.reserve(m, n)
	a := c.begin("attach_to_network", subject, &n.resource)
	c.after(c.tenths(1), func() {
		if c.fails(a) {
			m.leaveNetwork()
		}
		m.attached = m.network != nil
		a.end(nil)
	})
	return envelope{"action": a}, nil
}

func (c *Cloud) detach(r call, subject *resource, m *member) (envelope, error) {
	var request schema.ServerActionDetachFromNetworkRequest
	if err := r.decode(&request); err != nil {
		return nil, err
	}
	if m.network == nil || m.network.id != request.Network {
		return nil, refused(subject.noun+"_not_attached_to_network", "not attached to this network")
	}
	return c.briefly(c.begin("detach_from_network", subject, &m.network.resource), m.leaveNetwork), nil
}

func (c *Cloud) attachServer(s *server, r call) (envelope, error) {
	return c.attach(r, &s.resource, &s.member, s.location)
}

func (c *Cloud) detachServer(s *server, r call) (envelope, error) {
	return c.detach(r, &s.resource, &s.member)
}

func (c *Cloud) attachBalancer(b *balancer, r call) (envelope, error) {
	return c.attach(r, &b.resource, &b.member, b.location)
}

func (c *Cloud) detachBalancer(b *balancer, r call) (envelope, error) {
	return c.detach(r, &b.resource, &b.member)
}
