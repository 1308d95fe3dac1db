package infra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/firewall"
	"github.com/lotse-k8s/lotse/model/internal/pass"
)

// Hetzner's limits. A rule counts once for each of its ranges toward the effective ones.
const mostRules, mostEffectiveRules, mostFirewallsOfServer = 50, 500, 5

// ownRule begins the description of each rule from access.rules.
const ownRule = "access.rules"

// ruleFirewalls returns one firewall for the whole cluster's access.rules, and one for each set's.
// They are apart from the cluster's own, so that a rule which Hetzner refuses holds up no repair.
func ruleFirewalls(p *pass.State) (wanted []cloud.Firewall) {
	for _, rule := range p.Spec.Access.Rules {
		i := slices.IndexFunc(wanted, func(f cloud.Firewall) bool { return f.Labels[label.NodeSet] == rule.NodeSet })
		if i < 0 {
			i, wanted = len(wanted), append(wanted, emptyRuleFirewall(p.Memory.Identity, rule.NodeSet))
		}
		list := &wanted[i].Rules
		if rule.Direction == firewall.Out {
			list = &wanted[i].Outbound
		}
		description := strings.TrimSuffix(ownRule+": "+rule.Description, ": ")
		*list = append(*list, cloud.FirewallRule{Description: description, Protocol: rule.Protocol, Port: rule.Ports, Sources: canonical(rule.Ranges)})
	}
	for i := range wanted {
		if f := &wanted[i]; len(f.Outbound) > 0 {
			f.Outbound = append(f.Outbound, lacking(f.Outbound, needsOf(p, f.Labels[label.NodeSet]))...)
		}
	}
	return wanted
}

func emptyRuleFirewall(id model.Identity, set string) cloud.Firewall {
	name := strings.TrimSuffix(fmt.Sprintf("%s-%s-%s", id.Name, model.PurposeRules, set), "-")
	f := cloud.Firewall{Resource: id.Resource(fmt.Sprintf("%.128s", name), model.PurposeRules), Selectors: []string{label.PublicServersOf(id.ID)}}
	if set != "" {
		f.Labels[label.NodeSet] = set
		f.Selectors[0] += "," + label.NodeSet + "=" + set
	}
	return f
}

// RulesIn reads access.rules back from a cluster's firewalls.
func RulesIn(firewalls []cloud.Firewall) (rules []firewall.Rule) {
	for _, f := range firewalls {
		for i, r := range slices.Concat(f.Rules, f.Outbound) {
			if description, own := strings.CutPrefix(r.Description, ownRule); own {
				rules = append(rules, firewall.Rule{
					Direction: map[bool]firewall.Direction{true: firewall.In, false: firewall.Out}[i < len(f.Rules)],
					Protocol:  r.Protocol, Ports: r.Port, Ranges: r.Sources, NodeSet: f.Labels[label.NodeSet], Description: strings.TrimPrefix(description, ": "),
				})
			}
		}
	}
	return rules
}

// ensureRuled goes on after a failure, so that no set's rules hold up another's.
func (w firewalls) ensureRuled(ctx context.Context, act model.Actions, p *pass.State) error {
	if err := readDialled(ctx, act, p); err != nil {
		return err
	}
	var errs []error
	for _, wanted := range ruleFirewalls(p) { // with the ports that have just been read
		if !reportOverLimit(p, wanted) {
			if err := w.ensure(ctx, act, p, wanted); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", wanted.Name, err))
			}
		}
	}
	return errors.Join(errs...)
}

func reportOverLimit(p *pass.State, f cloud.Firewall) bool {
	rules, effective, whose := slices.Concat(f.Rules, f.Outbound), 0, "the whole cluster"
	for _, rule := range rules {
		effective += len(rule.Sources)
	}
	if len(rules) <= mostRules && effective <= mostEffectiveRules {
		return false
	}
	if set := f.Labels[label.NodeSet]; set != "" {
		whose = "set " + set
	}
	p.Report(pass.ReasonResourceRefused, "spec.access.rules: those of %s, with any that the nodes need, make %d rules with %d ranges, and a firewall takes %d with %d; join ports or ranges",
		whose, len(rules), effective, mostRules, mostEffectiveRules)
	return true
}

// ReportCrowdedServers tells a forecast what Hetzner would refuse. It counts other people's firewalls too, of which only the server tells.
func ReportCrowdedServers(p *pass.State) {
	wanted := wantedFirewalls(p)
	lacks, removed := wanted.lacks(p), wanted.leftovers(p)
	added := slices.DeleteFunc(wanted.ruled, func(f cloud.Firewall) bool { return !lacks(f) })
	for _, n := range p.Nodes {
		covering := func(firewalls []cloud.Firewall) int {
			return len(slices.DeleteFunc(slices.Clone(firewalls), func(f cloud.Firewall) bool { return cmp.Or(f.Labels[label.NodeSet], n.Set.Name) != n.Set.Name }))
		}
		if n.Server == nil || covering(added) == 0 {
			continue
		}
		if count := n.Server.Firewalls + covering(added) - covering(removed); count > mostFirewallsOfServer {
			p.Report(pass.ReasonResourceRefused, "spec.access.rules: %s would have %d firewalls, and Hetzner allows %d; move the rules of your other firewalls into access.rules",
				n.Name, count, mostFirewallsOfServer)
			return
		}
	}
}
