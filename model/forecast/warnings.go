package forecast

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/firewall"
	"github.com/lotse-k8s/lotse/model/ingress"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/standin"
	"github.com/lotse-k8s/lotse/model/internal/words"
)

// warn spells out the harm that the lists of changes only imply.
func (o *Outlook) warn(before, after *pass.State, world *standin.World, caller netip.Addr) {
	o.warnOfAddresses(before, after, world)
	o.warnOfAccess(before.Spec, after.Spec, caller)
	o.warnOfControlPlane(before, after)
	o.warnOfArchitectures(before, after)
	o.Warnings = append(o.Warnings, o.Pods.Warnings()...)
	for _, addon := range world.Addons {
		switch addon.Part.(type) {
		case ingress.Traefik:
			o.warnIf(!addon.Is, "Traefik is uninstalled, and its websites go down")
		case ingress.Issuer:
			o.warnIf(!addon.Is, "certificates are no longer renewed")
		}
	}
}

func (o *Outlook) warnIf(holds bool, format string, args ...any) {
	if holds {
		o.Warnings = append(o.Warnings, fmt.Sprintf(format, args...))
	}
}

func (o *Outlook) warnOfAddresses(before, after *pass.State, world *standin.World) {
	was, is := addressIn(before.Status.APIEndpoint), addressIn(after.Status.APIEndpoint)
	if was != "" && was != is && !stillAnswers(after, was) {
		o.warnIf(true, "the API moves from %s to %s, so every kubeconfig stops working; lotse mends its own, and all others need a new one", was, cmp.Or(world.OwnerOf(is), is))
	}
	kept := world.Resources()
	for _, b := range before.Memory.Resources.Value.LoadBalancers {
		gone := !slices.ContainsFunc(kept.LoadBalancers, func(other cloud.LoadBalancer) bool { return other.ID == b.ID })
		o.warnIf(gone && b.PublicIP != "" && b.PublicIP != was, "the address %s of load balancer %s is lost for good", b.PublicIP, b.Name)
		if gone && b.Labels[label.Purpose] == model.PurposeIngress {
			o.IngressLost = &b
		}
	}
	for _, a := range before.Memory.Resources.Value.FloatingIPs {
		gone := !slices.ContainsFunc(kept.FloatingIPs, func(other cloud.FloatingIP) bool { return other.ID == a.ID })
		o.warnIf(gone && a.IP != was, "the floating address %s is given back for good: take it off all allow-lists", a.IP)
	}
}

func addressIn(endpoint string) string {
	return strings.TrimSuffix(strings.TrimPrefix(endpoint, "https://"), ":"+model.APIPort)
}

func stillAnswers(p *pass.State, address string) bool {
	return p.Nodes.Has(is.APIServer, is.InService, func(n *pass.Node) bool { return n.PublicIP == address })
}

func (o *Outlook) warnOfAccess(before, after *model.ClusterSpec, caller netip.Addr) {
	was, is := grantsOf(before), grantsOf(after)
	for _, to := range []string{toSSH, toAPI} {
		all := Access{Who: "0.0.0.0/0", To: to}
		o.warnIf(grantedBy(is, all) && !grantedBy(was, all), "%s is opened to the whole internet", to)
		if caller.IsValid() {
			me := Access{Who: netip.PrefixFrom(caller, caller.BitLen()).String(), To: to}
			o.warnIf(grantedBy(was, me) && !grantedBy(is, me), "this machine, at %s, loses %s; `lotse allow` would let it in for a day", caller, to)
		} else {
			narrowed := slices.ContainsFunc(o.Access, func(a Access) bool { return !a.Gains && a.To == to })
			o.warnIf(narrowed, "this machine loses %s%s; `lotse allow` would let it in for a day", to, unlessWithin(is, to))
		}
	}
	outbound := func(r firewall.Rule) bool { return r.Direction == firewall.Out }
	for _, rule := range after.Access.Rules {
		like := func(r firewall.Rule) bool { return outbound(r) && (r.NodeSet == rule.NodeSet || r.NodeSet == "") }
		text := "the nodes"
		if rule.NodeSet != "" {
			text += " of set " + rule.NodeSet
		}
		text += " and their pods can no longer reach what no outbound rule names"
		o.warnIf(outbound(rule) && !slices.ContainsFunc(before.Access.Rules, like) && !slices.Contains(o.Warnings, text), "%s", text)
	}
}

func unlessWithin(grants []Access, to string) string {
	var ranges []string
	for _, grant := range grants {
		if grant.To == to {
			ranges = append(ranges, grant.Who)
		}
	}
	if len(ranges) == 0 {
		return ""
	}
	return " unless its public address is in " + words.SomeOf(ranges)
}

func (o *Outlook) warnOfControlPlane(before, after *pass.State) {
	spared := func(members int) int { return (members - 1) / 2 }
	was, are := before.Nodes.Count(is.Etcd, is.InService), after.Nodes.Count(is.Etcd, is.InService)
	o.warnIf(are > 0 && spared(are) < spared(was) && spared(are) > 0, "etcd goes from %d members to %d, and then survives the loss of %d, not %d", was, are, spared(are), spared(was))
	o.warnIf(are > 0 && spared(are) < spared(was) && spared(are) == 0, "etcd goes from %d members to %d: the loss of one server then stops the cluster until a person restores it", was, are)
	was, are = before.Nodes.Count(is.APIServer, is.InService), after.Nodes.Count(is.APIServer, is.InService)
	o.warnIf(was > 1 && are == 1, "one API server is left of %d: the API is down whenever it restarts, and no other agent can repair it", was)
}

// warnOfArchitectures cannot tell which images are built for which.
func (o *Outlook) warnOfArchitectures(before, after *pass.State) {
	types := after.Memory.Catalog.Value.ServerTypes
	for _, set := range after.Sets {
		if set.Spec == nil || len(before.Nodes) == 0 {
			continue
		}
		for _, architecture := range []string{"x86", "arm"} {
			built := func(serverType string) bool { return types[serverType].Architecture == architecture }
			had := func(n *pass.Node) bool { return built(n.ServerType) }
			peers := before.Nodes.Where(is.InService, func(n *pass.Node) bool { return n.Set.Name == set.Name })
			if len(peers) == 0 {
				peers = before.Nodes.Where(is.InService)
			}
			old := before.Spec.NodeSet(set.Name)
			isNew := len(set.Offers) > 0 && slices.ContainsFunc(set.Spec.Types(), built) && !peers.Has(had) && (old == nil || !slices.ContainsFunc(old.Types(), built))
			o.warnIf(isNew, "set %s gets %s servers, where a pod starts only if its images are built for %s", set.Name, architecture, map[string]string{"x86": "amd64", "arm": "arm64"}[architecture])
		}
	}
}

// Warnings spells out the harm that comes to pods.
func (p Pods) Warnings() (warnings []string) {
	warn := func(harm string, names []string) {
		if len(names) > 0 {
			warnings = append(warnings, harm+": "+words.SomeOf(names))
		}
	}
	warn("pods are evicted, and fit nowhere", p.Stranded)
	warn("pods are evicted, and have no controller to start them again", p.Lost)
	warn("pods keep running, but no node would take them again once they end", p.Unsuited)
	warn("disruption budgets allow no eviction, and block a drain for good", p.Budgets)
	return warnings
}
