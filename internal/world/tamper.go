package world

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
)

var _ = add(subject{
	commands: map[string]command{
		"tamper": (*World).tamper, // tamper names labels outbound port
	},
	mismatch: (*World).tamperingLeft,
})

// What a person can do in Hetzner's console to what surrounds the servers, and how the agent undoes it.

var webService = cloud.BalancerService{Protocol: "tcp", ListenPort: 80, DestinationPort: 30080}

var balancerSlips = map[string]func(*World, *cloud.LoadBalancer){
	"port":      func(_ *World, b *cloud.LoadBalancer) { b.Services = []cloud.BalancerService{webService} },
	"algorithm": func(_ *World, b *cloud.LoadBalancer) { b.Algorithm = "least_connections" },
	"type":      func(_ *World, b *cloud.LoadBalancer) { b.Type = "lb21" },
	"interface": func(_ *World, b *cloud.LoadBalancer) { b.Hidden = true },
	"selector":  func(_ *World, b *cloud.LoadBalancer) { b.OtherTargets = []cloud.Target{{Selector: "env=test"}} },
	"public":    func(_ *World, b *cloud.LoadBalancer) { b.PublicTargets = slices.Clone(b.Targets) },
	"check": func(_ *World, b *cloud.LoadBalancer) {
		b.Services = slices.Clone(b.Services)
		for i := range b.Services {
			b.Services[i].Check.Port = 1
		}
	},
	"workers": func(w *World, b *cloud.LoadBalancer) { b.Targets = idsOf(w.servers) },
}

var firewallSlips = map[string]func(*cloud.Firewall){
	"outbound": func(f *cloud.Firewall) {
		f.Outbound = []cloud.FirewallRule{{Protocol: "icmp", Sources: model.Everywhere()}}
	},
	"inbound": func(f *cloud.Firewall) { f.Rules = nil },
	"expiry":  func(f *cloud.Firewall) { f.Labels = withLabel(f.Labels, label.Expires, "") },
	"applied": func(f *cloud.Firewall) { f.Selectors = []string{"env=test"} },
}

// tamper makes each of several changes. Those of names and labels are to everything of ours.
func (w *World) tamper(args string) error {
	for slip := range strings.FieldsSeq(args) {
		switch {
		case balancerSlips[slip] != nil:
			for i := range w.resources.LoadBalancers {
				balancerSlips[slip](w, &w.resources.LoadBalancers[i])
			}
		case firewallSlips[slip] != nil:
			for i := range w.resources.Firewalls {
				firewallSlips[slip](&w.resources.Firewalls[i])
			}
		case slip == "names":
			for _, r := range w.surroundings() {
				r.Name = "old-" + r.ID
			}
		case slip == "labels":
			for _, r := range w.surroundings() {
				r.Labels = withLabel(withLabel(r.Labels, label.Cluster, ""), label.Purpose, "")
			}
		case slip == "owner":
			w.resources.LoadBalancers[0].Labels = nil
		default:
			return fmt.Errorf("there is no slip %q", slip)
		}
	}
	return nil
}

// withLabel returns a copy, since the agent remembers the original. No value removes the key.
func withLabel(labels map[string]string, key, value string) map[string]string {
	labels = maps.Clone(labels)
	if labels[key] = value; value == "" {
		delete(labels, key)
	}
	return labels
}

func (w *World) surroundings() []*cloud.Resource {
	all := &w.resources
	return slices.Concat(heads(all.Networks, networkHead), heads(all.Firewalls, firewallHead), heads(all.LoadBalancers, balancerHead),
		heads(all.SSHKeys, keyHead), heads(all.PlacementGroups, groupHead), heads(all.FloatingIPs, addressHead), heads(stateOf[floatingAPI](w).all, addressHead))
}

func heads[T any](list []T, head func(*T) *cloud.Resource) (all []*cloud.Resource) {
	for i := range list {
		all = append(all, head(&list[i]))
	}
	return all
}

func (a *agent) UpdateResource(_ context.Context, kind cloud.ResourceKind, wanted cloud.Resource) error {
	return a.call(cloudWrite, func() error {
		w := a.world
		all := append(w.surroundings(), heads(w.serviceBalancers, balancerHead)...)
		i := slices.IndexFunc(all, func(r *cloud.Resource) bool { return r.ID == wanted.ID })
		if i < 0 {
			return model.ErrNotFound
		}
		if w.faults.refused["names"] != nil && wanted.Name != "" {
			return model.ErrNameTaken
		}
		if wanted.Name = cmp.Or(wanted.Name, all[i].Name); wanted.Labels == nil {
			wanted.Labels = all[i].Labels
		}
		if !ours(all[i].Labels) && all[i].Labels[label.ServiceUID] == "" {
			w.violate("%s is not ours, and is changed", all[i].Name)
		}
		for key := range all[i].Labels {
			if _, kept := wanted.Labels[key]; !kept && key != label.ServiceUID && !strings.HasPrefix(key, label.Bucket) && w.rival == nil {
				w.violate("%s loses the label %s", all[i].Name, key)
			}
		}
		w.tell("cloud", "name and label %s", strings.TrimSpace(string(kind)+" "+wanted.Name))
		*all[i] = wanted
		return nil
	})
}

func (a *agent) ChangeLoadBalancer(_ context.Context, id string, c cloud.BalancerChange) error {
	w := a.world
	list := &w.resources.LoadBalancers
	if b := w.ingressBalancer(); b != nil && b.ID == id {
		list = &w.serviceBalancers
	}
	return change(a, list, id, balancerHead, func(i int) error {
		b := &(*list)[i]
		if s := w.serverByID(c.DropTarget.ServerID); s != nil && s.order.Roles.APIServer && w.serving(s) && w.recorded(s.node, model.Active) &&
			slices.Contains(b.Targets, s.ID) && !slices.Contains(b.PublicTargets, s.ID) && b.NetworkID == w.resources.Networks[0].ID && w.rival == nil && a.snapshot == nil {
			w.violate("%s serves the API, and is taken out of its load balancer", s.Name)
		}
		w.tell("cloud", "load balancer %s: %s", b.Name, c)
		c.Apply(b)
		return nil
	})
}

// tamperingLeft says what is not yet as it was made.
func (w *World) tamperingLeft(*model.ClusterSpec) string {
	for _, r := range w.surroundings() {
		if r.Labels[label.Cluster] != w.cluster.Name || !strings.HasPrefix(r.Name, w.cluster.Name) || r.Labels[label.ServiceUID] != "" {
			return r.Name + " lacks its name or labels"
		}
	}
	for _, f := range w.resources.Firewalls {
		if f.Labels[label.Purpose] != "rules" && (len(f.Outbound) > 0 || len(f.Rules) == 0) || !slices.ContainsFunc(f.Selectors, func(s string) bool { return strings.Contains(s, clusterID) }) {
			return "firewall " + f.Name + " is not as it was made"
		}
	}
	api := cloud.BalancerService{Protocol: "tcp", ListenPort: 6443, DestinationPort: 6443}
	api.Check = cloud.HealthCheck{Protocol: "tcp", Port: 6443, Interval: 3 * time.Second, Timeout: 2 * time.Second, Retries: 2}
	for _, b := range w.resources.LoadBalancers {
		if b.Hidden || b.Type != "lb11" || b.Algorithm != "round_robin" || len(b.PublicTargets)+len(b.OtherTargets) > 0 ||
			b.NetworkID != w.resources.Networks[0].ID || !slices.Equal(b.Services, []cloud.BalancerService{api}) {
			return "load balancer " + b.Name + " is not as it was made"
		}
	}
	return ""
}
