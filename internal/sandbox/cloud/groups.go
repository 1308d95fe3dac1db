package cloud

import "github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

const serversPerGroup = 10

type group struct {
	resource
	servers []*server
}

func (c *Cloud) routeGroups(r router) {
	routeTable(r, &c.groups)
	r.created("POST /placement_groups", c.createGroup)
	r.empty("DELETE /placement_groups/{id}", c.groups.one(c.deleteGroup))
}

func (c *Cloud) createGroup(r call) (envelope, error) {
	var order schema.PlacementGroupCreateRequest
	if err := r.decode(&order); err != nil {
		return nil, err
	}
	if order.Type != "spread" {
		return nil, invalid("type", "must be spread")
	}
	draft, err := c.groups.draft(order.Name, order.Labels)
	if err != nil {
		return nil, err
	}
	g := &group{resource: draft}
	c.groups.add(g, c.nextID())
	return envelope{"placement_group": g.view(), "action": nil}, nil
}

func (c *Cloud) deleteGroup(g *group, _ call) (envelope, error) {
	for _, s := range g.servers {
		s.group = nil
	}
	c.groups.remove(g)
	return nil, nil
}

func (g *group) view() schema.PlacementGroup {
	return schema.PlacementGroup{ID: g.id, Name: g.name, Labels: g.labels, Created: g.created, Type: "spread", Servers: ids(g.servers)}
}

func viewGroup(g *group) any { return g.view() }
