package world

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/forecast"
)

// A deed is one thing that a plan foretells, or that the agent has done.
type deed struct {
	action string
	kind   cloud.ResourceKind
	// A new server has a set and no name. Which of two gets which number is a matter of seconds.
	name, set, location string
	// detail is a server's type and release, a rule, a mark, or the bill's sum.
	detail string
}

// The kinds of deed besides Hetzner's resources. A rule has its firewall's name, and a job or a mark its node's.
const (
	ofServer cloud.ResourceKind = "server"
	ofRule   cloud.ResourceKind = "rule of"
	ofJob    cloud.ResourceKind = "job on"
	ofMark   cloud.ResourceKind = "mark of"
	ofAddon  cloud.ResourceKind = "add-on"
	ofBill   cloud.ResourceKind = "bill"
)

func (d deed) String() string {
	return strings.Join(strings.Fields(fmt.Sprintln(d.action, d.kind, d.name, d.set, d.location, d.detail)), " ")
}

func purchase(set, serverType, location, version string) deed {
	return deed{action: forecast.Add, kind: ofServer, set: set, location: location, detail: serverType + " " + version}
}

func deedsIn(o *forecast.Outlook) []deed {
	deeds := append(serverDeedsIn(o), deed{kind: ofBill, detail: o.After.Monthly})
	once := func(action string, kind cloud.ResourceKind, name string, details ...string) {
		for _, detail := range details {
			if d := (deed{action: action, kind: kind, name: name, detail: detail}); !slices.Contains(deeds, d) {
				deeds = append(deeds, d)
			}
		}
	}
	for _, r := range o.Resources {
		if once(r.Action, r.Kind, r.Name, ""); r.Kind == cloud.KindFirewall {
			once(forecast.Add, ofRule, r.Name, forRanges(r.Gains)...)
			once(forecast.Remove, ofRule, r.Name, forRanges(r.Loses)...)
		}
	}
	for _, c := range o.InPlace {
		for _, node := range c.Nodes {
			once(string(c.Action), ofJob, node, "")
		}
	}
	for _, m := range o.Marks {
		for _, node := range m.Nodes {
			once(forecast.Add, ofMark, node, m.Gains...)
			once(forecast.Remove, ofMark, node, m.Loses...)
		}
	}
	for _, a := range o.Addons {
		once(a.Action, ofAddon, a.Name, "")
	}
	return deeds
}

func serverDeedsIn(o *forecast.Outlook) (deeds []deed) {
	added := map[string]bool{}
	for _, c := range o.Changes {
		switch {
		case c.ServerType == forecast.OwnHost:
		case c.Action == forecast.Add:
			deeds, added[c.Node] = append(deeds, purchase(c.Set, c.ServerType, c.Location, c.Version)), true
		case added[c.Node]:
			deeds = append(deeds, deed{action: forecast.Remove, kind: ofServer, set: c.Set})
		default:
			deeds = append(deeds, deed{action: forecast.Remove, kind: ofServer, name: c.Node})
		}
	}
	return deeds
}

// deedsOf returns those that no comparison of before and after shows.
func (w *World) deedsOf(a *aftermath, had map[string]*server) []deed {
	deeds := []deed{{kind: ofBill, detail: w.cluster.Status.Cost.Monthly}}
	for id, s := range a.servers {
		set := s.Labels[label.NodeSet]
		if had[id] == nil && s.machine { // Its type and location are the driver's affair.
			deeds = append(deeds, purchase(set, "", "", s.order.Version))
		} else if had[id] == nil {
			deeds = append(deeds, purchase(set, s.order.ServerType, s.order.Location, s.order.Version))
		}
		if w.serverByID(id) == nil && had[id] != nil {
			deeds = append(deeds, deed{action: forecast.Remove, kind: ofServer, name: s.Name})
		} else if w.serverByID(id) == nil {
			deeds = append(deeds, deed{action: forecast.Remove, kind: ofServer, set: set})
		}
	}
	for node, needs := range a.jobs {
		for _, need := range needs {
			deeds = append(deeds, deed{action: string(need), kind: ofJob, name: node})
		}
	}
	return deeds
}

// holdings is all that the cluster has besides servers: each thing as a deed without an action, with its state.
type holdings map[deed]string

func differences(before, after holdings) (deeds []deed) {
	note := func(action string, d deed) { d.action = action; deeds = append(deeds, d) }
	for thing, state := range after {
		if was, existed := before[thing]; !existed {
			note(forecast.Add, thing)
		} else if was != state {
			note(forecast.Update, thing)
		}
	}
	for thing := range before {
		if _, exists := after[thing]; !exists {
			note(forecast.Remove, thing)
		}
	}
	return deeds
}

func (w *World) holdings() holdings {
	h := holdings{}
	h.noteResources(w)
	h.noteMarks(w)
	for name, part := range w.web().parts {
		h[deed{kind: ofAddon, name: name}] = fmt.Sprintf("%#v", part.Part)
	}
	return h
}

func (h holdings) noteResources(w *World) {
	note := func(kind cloud.ResourceKind, r cloud.Resource, details ...any) {
		h[deed{kind: kind, name: r.Name}] = fmt.Sprint(r.ID, r.Labels, details)
	}
	for _, n := range w.resources.Networks {
		note(cloud.KindNetwork, n.Resource, n.Gateway, cmp.Or(w.gateway(), &server{}).ID) // A new gateway may have an old one's address.
	}
	for _, f := range w.resources.Firewalls {
		allowed := slices.Concat(allowedBy(f.Rules, "from"), allowedBy(f.Outbound, "to"))
		note(cloud.KindFirewall, f.Resource, allowed, sorted(f.Selectors))
		for _, rule := range forRanges(allowed) {
			h[deed{kind: ofRule, name: f.Name, detail: rule}] = ""
		}
	}
	for _, b := range slices.Concat(w.resources.LoadBalancers, w.serviceBalancers) {
		if b.Labels[label.Purpose] != model.PurposeAPI { // Hetzner's controller keeps its targets.
			b.Targets = nil
		}
		note(cloud.KindLoadBalancer, b.Resource, sorted(b.Targets), b.Protected)
	}
	for _, a := range slices.Concat(w.resources.FloatingIPs, stateOf[floatingAPI](w).all) {
		note(cloud.KindFloatingIP, a.Resource, a.ServerID)
	}
	for _, k := range w.resources.SSHKeys {
		note(cloud.KindSSHKey, k.Resource)
	}
	for _, g := range w.resources.PlacementGroups {
		note(cloud.KindPlacementGroup, cloud.Resource{Name: g.Name}) // An empty one may be deleted and made again.
	}
}

// allowedBy words rules as a plan does.
func allowedBy(rules []cloud.FirewallRule, direction string) (allowed []string) {
	for _, rule := range rules {
		peers := rule.Sources
		if slices.Contains(peers, "0.0.0.0/0") && slices.Contains(peers, "::/0") {
			peers = []string{"anywhere"}
		}
		for _, peer := range peers {
			allowed = append(allowed, strings.TrimSpace(rule.Protocol+" "+rule.Port)+" "+direction+" "+peer)
		}
	}
	return slices.Compact(sorted(allowed))
}

// forRanges leaves out the rules for one address, which Hetzner may have had yet to choose.
func forRanges(rules []string) []string {
	return slices.DeleteFunc(slices.Clone(rules), func(rule string) bool {
		peer := rule[strings.LastIndex(rule, " ")+1:]
		within, err := netip.ParsePrefix(peer)
		return peer != "anywhere" && (err != nil || within.IsSingleIP())
	})
}

func sorted(list []string) []string { return slices.Sorted(slices.Values(list)) }

// noteMarks leaves out the agent's own notes, and its choice of load balancers' targets.
func (h holdings) noteMarks(w *World) {
	for name, node := range w.nodes {
		note := func(mark string) { h[deed{kind: ofMark, name: name, detail: mark}] = "" }
		for key, value := range node.Labels {
			if key != label.ExcludeFromBalancers {
				note("label " + key + "=" + value)
			}
		}
		for key, value := range node.Annotations {
			if key == label.DoNotDisrupt || !strings.HasPrefix(key, "lotse.dev/") {
				note("annotation " + key + "=" + value)
			}
		}
		for _, taint := range node.Spec.Taints {
			note("taint " + taint.ToString())
		}
	}
}
