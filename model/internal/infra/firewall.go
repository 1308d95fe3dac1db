package infra

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/pass"
)

const (
	SSHPort        = "22"
	WireGuardPorts = "51820-51821"
	kubeletPort    = "10250"
	nodePorts      = "30000-32767"
	// rescueLasts is the time that an operator has to put a new address into the spec.
	rescueLasts = 24 * time.Hour
)

// The descriptions that tell what a firewall is for, once it has lost its name and labels.
const forPing, forSSH, forAPI = "ping and path MTU", "SSH", "Kubernetes API"

// RescueFirewall returns a firewall that lets an operator reach SSH and the API for a day, whatever the spec says.
func RescueFirewall(identity model.Identity, sources []string, now time.Time) cloud.Firewall {
	firewall := cloud.Firewall{
		Resource:  identity.Resource(identity.Name+"-"+model.PurposeRescue, model.PurposeRescue),
		Selectors: []string{label.PublicServersOf(identity.ID)},
		Rules:     []cloud.FirewallRule{inbound(forSSH, "tcp", SSHPort, sources), inbound(forAPI, "tcp", model.APIPort, sources)},
	}
	firewall.Labels[label.Expires] = strconv.FormatInt(now.Add(rescueLasts).Unix(), 10)
	return firewall
}

// firewalls are those that the spec asks for: the cluster's own, and those of access.rules.
type firewalls struct{ own, ruled []cloud.Firewall }

func wantedFirewalls(p *pass.State) firewalls { return firewalls{ownFirewalls(p), ruleFirewalls(p)} }

func (w firewalls) all() []cloud.Firewall { return append(slices.Clip(w.own), w.ruled...) }

// ownFirewalls pick their servers by label, and no rule grows with the workers.
func ownFirewalls(p *pass.State) []cloud.Firewall {
	id, access := p.Memory.Identity, p.Spec.Access
	rules := []cloud.FirewallRule{inbound(forPing, "icmp", "", model.Everywhere()), inbound(forSSH, "tcp", SSHPort, access.SSHFrom)}
	if !slices.Contains(access.SSHFrom, "0.0.0.0/0") {
		rules = append(rules, inbound("SSH from the agent", "tcp", SSHPort, agentAddresses(p)))
	}
	if p.Spec.Network.Mode == model.NetworkMesh {
		rules = append(rules,
			inbound("WireGuard", "udp", WireGuardPorts, model.Everywhere()),
			// In a mesh these two reach the nodes at their public addresses.
			inbound("node ports from load balancers", "tcp", nodePorts, serviceAddresses(p)),
			inbound("kubelet from metrics-server", "tcp", kubeletPort, pass.MetricsAddresses(p)))
	}
	firewall := func(purpose, selector string, rules ...cloud.FirewallRule) cloud.Firewall {
		rules = slices.DeleteFunc(rules, func(r cloud.FirewallRule) bool { return len(r.Sources) == 0 })
		return cloud.Firewall{Resource: id.Resource(id.Name+"-"+purpose, purpose), Selectors: []string{selector}, Rules: rules}
	}
	return []cloud.Firewall{
		firewall(model.PurposeNodes, nodesSelector(p), rules...),
		firewall(model.PurposeAPI, label.APIServersOf(id.ID), inbound(forAPI, "tcp", model.APIPort, access.APIFrom)),
	}
}

func agentAddresses(p *pass.State) (ranges []string) {
	for _, n := range p.Nodes {
		if n.APIServer && n.TakesPart() && n.PublicIP != "" && !n.Gone && !n.Released {
			ranges = append(ranges, n.PublicIP+"/32")
		}
	}
	return ranges
}

// serviceAddresses are those of the load balancers that Hetzner's controller has made, and put on our network.
func serviceAddresses(p *pass.State) (ranges []string) {
	for _, b := range p.Memory.Resources.Value.LoadBalancers {
		if b.Labels[label.ServiceUID] != "" && b.PublicIP != "" && p.Network() != nil && b.NetworkID == p.Network().ID {
			ranges = append(ranges, b.PublicIP+"/32")
		}
	}
	return ranges
}

func (w firewalls) ensureOwn(ctx context.Context, act model.Actions, p *pass.State) error {
	for _, wanted := range w.own {
		if err := w.ensure(ctx, act, p, wanted); err != nil {
			return fmt.Errorf("%s: %w", wanted.Name, err)
		}
	}
	return nil
}

// ensure leaves it on whatever else a person has applied it to, which would be laid open without it.
func (w firewalls) ensure(ctx context.Context, act model.Actions, p *pass.State, wanted cloud.Firewall) error {
	resources, present := p.Memory.Resources.Value, w.match(p)[wanted.Name]
	if present == nil {
		made, err := act.PutFirewall(ctx, wanted)
		if wanted.ID = made.ID; err == nil {
			resources.Firewalls = append(resources.Firewalls, wanted)
		}
		return err
	}
	if !sameEffect(*present, wanted) || !slices.Contains(present.Selectors, wanted.Selectors[0]) {
		mended := cloud.Firewall{Resource: present.Resource, Selectors: wanted.Selectors, Rules: wanted.Rules, Outbound: wanted.Outbound}
		if _, err := act.PutFirewall(ctx, mended); err != nil {
			return err
		}
		mended.Selectors = slices.Concat(present.Selectors, wanted.Selectors)
		*present = mended
	}
	return nil
}

func sameRule(a, b cloud.FirewallRule) bool {
	return a.Protocol == b.Protocol && a.Port == b.Port && slices.Equal(a.Sources, b.Sources)
}

func sameEffect(a, b cloud.Firewall) bool {
	same := func(a, b []cloud.FirewallRule) bool {
		return slices.EqualFunc(a, b, sameRule) || effect(a) == effect(b)
	}
	return same(a.Rules, b.Rules) && same(a.Outbound, b.Outbound)
}

// effect is the same for two lists that let the same traffic through.
func effect(rules []cloud.FirewallRule) string {
	var allowed []string
	for _, rule := range rules {
		for _, source := range rule.Sources {
			allowed = append(allowed, rule.Protocol+" "+rule.Port+" "+strings.ToLower(source))
		}
	}
	slices.Sort(allowed)
	return strings.Join(slices.Compact(allowed), "\n")
}

// removeExpiredRescue also removes one that has lost its date, which would otherwise stay open for good.
func removeExpiredRescue(ctx context.Context, act model.Actions, p *pass.State) error {
	resources := p.Memory.Resources.Value
	for i, firewall := range resources.Firewalls {
		expires, _ := strconv.ParseInt(firewall.Labels[label.Expires], 10, 64)
		if !p.Owns(firewall.Labels) || purposeOf(p, &firewall) != model.PurposeRescue || p.Now.Unix() < expires {
			continue
		}
		if p.Memory.Resources.OlderThan(model.FreshFor, p.Now) {
			p.Memory.Resources.Expire() // The operator may have renewed it.
			return nil
		}
		if err := act.DeleteResource(ctx, cloud.KindFirewall, firewall.ID); err != nil {
			return err
		}
		resources.Firewalls = slices.Delete(resources.Firewalls, i, i+1)
		break
	}
	return nil
}

func inbound(description, protocol, port string, sources []string) cloud.FirewallRule {
	return cloud.FirewallRule{Description: description, Protocol: protocol, Port: port, Sources: sources}
}
