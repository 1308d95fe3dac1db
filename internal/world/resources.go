package world

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
)

func (a *agent) ReadResources(context.Context) (_ *cloud.Resources, err error) {
	defer func() { a.sawNetwork = a.sawNetwork || err == nil }()
	return answer(a, cloudRead, func() (*cloud.Resources, error) {
		all := a.world.resources
		a.world.counts.Requests += 4
		read := &cloud.Resources{
			Networks:        slices.Clone(all.Networks),
			Firewalls:       slices.Clone(all.Firewalls),
			LoadBalancers:   slices.Concat(all.LoadBalancers, a.world.serviceBalancers),
			PlacementGroups: slices.Clone(all.PlacementGroups),
			SSHKeys:         slices.Clone(all.SSHKeys),
		}
		for i := range read.LoadBalancers {
			read.LoadBalancers[i].Targets = slices.Clone(read.LoadBalancers[i].Targets)
			if refused := a.world.faults.refused; refused["address"] != nil || refused["address/"+read.LoadBalancers[i].Location] != nil {
				read.LoadBalancers[i].PublicIP = ""
			}
		}
		if a.demolishes || a.world.networkLabel(label.Egress) != "" || a.world.networkLabel(label.FloatingAPI) != "" {
			a.world.counts.Requests++
			read.FloatingIPs = slices.Concat(all.FloatingIPs, stateOf[floatingAPI](a.world).all)
		}
		return read, a.world.faults.refused["resources"]
	})
}

// create adds a resource to a list in which names are unique.
func create[T any](a *agent, kind cloud.ResourceKind, list *[]T, item T, head func(*T) *cloud.Resource) (T, error) {
	return answer(a, cloudWrite, func() (T, error) {
		if slices.ContainsFunc(*list, func(other T) bool { return head(&other).Name == head(&item).Name }) {
			return item, model.ErrNameTaken
		}
		if !ours(head(&item).Labels) {
			a.world.violate("%s %s is created without our label", kind, head(&item).Name)
		}
		if kind != cloud.KindPlacementGroup {
			a.world.tell("cloud", "create %s %s", kind, head(&item).Name)
		}
		head(&item).ID = a.world.newID()
		*list = append(*list, item)
		return item, nil
	})
}

// change edits a resource, which must be ours.
func change[T any](a *agent, list *[]T, id string, head func(*T) *cloud.Resource, edit func(i int) error) error {
	return changeAs(a, cloudWrite, list, id, head, edit)
}

func changeAs[T any](a *agent, kind callKind, list *[]T, id string, head func(*T) *cloud.Resource, edit func(i int) error) error {
	return a.call(kind, func() error {
		i := slices.IndexFunc(*list, func(item T) bool { return head(&item).ID == id })
		if i < 0 {
			return model.ErrNotFound
		}
		if r := head(&(*list)[i]); !ours(r.Labels) {
			a.world.violate("%s is not ours, and is changed", r.Name)
		}
		return edit(i)
	})
}

func networkHead(r *cloud.Network) *cloud.Resource       { return &r.Resource }
func firewallHead(r *cloud.Firewall) *cloud.Resource     { return &r.Resource }
func balancerHead(r *cloud.LoadBalancer) *cloud.Resource { return &r.Resource }
func keyHead(r *cloud.SSHKey) *cloud.Resource            { return &r.Resource }
func groupHead(r *cloud.PlacementGroup) *cloud.Resource  { return &r.Resource }

func (a *agent) CreateNetwork(_ context.Context, network cloud.Network) (cloud.Network, error) {
	return create(a, cloud.KindNetwork, &a.world.resources.Networks, network, networkHead)
}

func (a *agent) SetNetworkLabels(_ context.Context, id string, labels map[string]string) error {
	networks, kind := &a.world.resources.Networks, cloudWrite
	kind.protects = slices.ContainsFunc(*networks, func(n cloud.Network) bool {
		return n.ID == id && n.Labels[label.Protected] == "" && maps.Equal(labels, withLabel(n.Labels, label.Protected, "true"))
	})
	return changeAs(a, kind, networks, id, networkHead, func(i int) error {
		if err := a.world.faults.refused["network-labels"]; err != nil {
			return err
		}
		(*networks)[i].Labels = labels
		return nil
	})
}

func (a *agent) PutFirewall(_ context.Context, firewall cloud.Firewall) (cloud.Firewall, error) {
	firewalls := &a.world.resources.Firewalls
	if err := a.world.checkFirewall(firewall); err != nil {
		return firewall, a.call(cloudWrite, func() error { return err })
	}
	if firewall.ID == "" {
		return create(a, cloud.KindFirewall, firewalls, firewall, firewallHead)
	}
	return firewall, change(a, firewalls, firewall.ID, firewallHead, func(i int) error {
		a.world.tell("cloud", "set the rules of firewall %s", firewall.Name)
		firewall.Resource, firewall.Selectors = (*firewalls)[i].Resource, slices.Concat((*firewalls)[i].Selectors, firewall.Selectors)
		(*firewalls)[i] = firewall
		return nil
	})
}

var _ = add(subject{commands: map[string]command{
	"prompt-addresses": plain(func(w *World) { stateOf[promptAddresses](w).on = true }), // a new load balancer's is in the answer to its order
}})

type promptAddresses struct{ on bool }

func (a *agent) CreateLoadBalancer(_ context.Context, balancer cloud.LoadBalancer) (cloud.LoadBalancer, error) {
	if err := a.world.refuseBalancer(balancer.Type + "/" + balancer.Location); err != nil {
		return cloud.LoadBalancer{}, a.call(cloudWrite, func() error { return err })
	}
	balancer.PublicIP = fmt.Sprintf("192.0.2.%d", a.world.lastID%250+1)
	list := &a.world.resources.LoadBalancers
	if isIngressBalancer(balancer) {
		list, balancer.MaxTargets = &a.world.serviceBalancers, 25
	}
	made, err := create(a, cloud.KindLoadBalancer, list, balancer, balancerHead)
	if !stateOf[promptAddresses](a.world).on {
		made.PublicIP = "" // It shows only in a later read.
	}
	return made, err
}

func (w *World) refuseBalancer(offer string) error {
	if w.faults.soldOut[offer] {
		return model.ErrSoldOut
	}
	return w.faults.refused[offer]
}

func (a *agent) AttachLoadBalancer(_ context.Context, balancerID, networkID string) error {
	balancers := &a.world.resources.LoadBalancers
	return change(a, balancers, balancerID, balancerHead, func(i int) error {
		if balancer := &(*balancers)[i]; balancer.NetworkID == "" {
			a.world.tell("cloud", "attach load balancer %s", balancer.Name)
			balancer.NetworkID = networkID
		}
		return nil
	})
}

func (a *agent) SetTarget(_ context.Context, balancerID, serverID string, present bool) error {
	balancers := &a.world.resources.LoadBalancers
	return change(a, balancers, balancerID, balancerHead, func(i int) error {
		if err := a.world.faults.refused["targets"]; err != nil {
			return err
		}
		if present && (*balancers)[i].NetworkID == "" {
			return fmt.Errorf("%w: it is not attached to a network", model.ErrBusy)
		}
		if !present {
			cloud.BalancerChange{DropTarget: cloud.Target{ServerID: serverID}}.Apply(&(*balancers)[i])
		}
		targets := slices.DeleteFunc((*balancers)[i].Targets, func(id string) bool { return id == serverID })
		if (*balancers)[i].Targets = targets; present {
			if a.world.serverByID(serverID) == nil {
				return model.ErrNotFound
			}
			(*balancers)[i].Targets = append(targets, serverID)
		}
		return nil
	})
}

func (a *agent) CreateSSHKey(_ context.Context, key cloud.SSHKey) (cloud.SSHKey, error) {
	return create(a, cloud.KindSSHKey, &a.world.resources.SSHKeys, key, keyHead)
}

func (a *agent) CreatePlacementGroup(_ context.Context, group cloud.PlacementGroup) (cloud.PlacementGroup, error) {
	return create(a, cloud.KindPlacementGroup, &a.world.resources.PlacementGroups, group, groupHead)
}

func (a *agent) DeleteResource(_ context.Context, kind cloud.ResourceKind, id string) error {
	switch all := &a.world.resources; kind {
	case cloud.KindFirewall:
		return remove(a, kind, &all.Firewalls, id, firewallHead)
	case cloud.KindLoadBalancer:
		if i := slices.IndexFunc(a.world.serviceBalancers, func(b cloud.LoadBalancer) bool { return b.ID == id }); i >= 0 {
			return a.deleteServiceBalancer(a.world.serviceBalancers[i])
		}
		return remove(a, kind, &all.LoadBalancers, id, balancerHead)
	case cloud.KindFloatingIP:
		return a.deleteFloatingIP(id)
	case cloud.KindSSHKey:
		return remove(a, kind, &all.SSHKeys, id, keyHead)
	case cloud.KindPlacementGroup:
		return remove(a, kind, &all.PlacementGroups, id, groupHead)
	}
	a.world.violate("the agent deletes a %s", kind)
	return model.ErrRefused
}

func remove[T any](a *agent, kind cloud.ResourceKind, list *[]T, id string, head func(*T) *cloud.Resource) error {
	err := change(a, list, id, head, func(i int) error {
		if kind != cloud.KindPlacementGroup {
			a.world.tell("cloud", "delete %s %s", kind, head(&(*list)[i]).Name)
		}
		*list = slices.Delete(*list, i, i+1)
		return nil
	})
	if errors.Is(err, model.ErrNotFound) {
		return nil
	}
	return err
}
