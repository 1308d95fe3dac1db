package cloud

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const (
	rulesPerFirewall = 50
	rangesPerRule    = 100
	effectiveRules   = 500 // a rule counts once for each of its ranges
)

type rule struct {
	schema.FirewallRule
	peers     []netip.Prefix
	low, high int
}

func parseRules(requested []schema.FirewallRuleRequest) ([]rule, error) {
	rules, effective := []rule{}, 0
	for _, request := range requested {
		r, err := parseRule(request)
		if err != nil {
			return nil, err
		}
		rules, effective = append(rules, r), effective+len(r.peers)
	}
	if len(rules) > rulesPerFirewall || effective > effectiveRules {
		return nil, invalid("rules", "at most %d rules with %d ranges in all", rulesPerFirewall, effectiveRules)
	}
	return rules, nil
}

func parseRule(request schema.FirewallRuleRequest) (rule, error) {
	r := rule{FirewallRule: schema.FirewallRule(request)}
	r.SourceIPs, r.DestinationIPs = append([]string{}, r.SourceIPs...), append([]string{}, r.DestinationIPs...)
	field, peers, others := "source_ips", r.SourceIPs, r.DestinationIPs
	if r.Direction == "out" {
		field, peers, others = "destination_ips", others, peers
	}
	switch {
	case r.Direction != "in" && r.Direction != "out":
		return r, invalid("direction", "must be in or out")
	case len(peers) == 0 || len(peers) > rangesPerRule || len(others) > 0:
		return r, invalid(field, "a rule for %q needs 1 to %d ranges, and only here", r.Direction, rangesPerRule)
	case len(orZero(r.Description)) > 255:
		return r, invalid("description", "must have at most 255 characters")
	}
	for _, text := range peers {
		prefix, err := parseRange(field, text)
		if err != nil {
			return r, err
		}
		r.peers = append(r.peers, prefix)
	}
	err := r.parsePorts()
	return r, err
}

func (r *rule) parsePorts() error {
	switch r.Protocol {
	case "icmp", "esp", "gre":
		if r.Port != nil {
			return invalid("port", "%s has no ports", r.Protocol)
		}
		return nil
	case "tcp", "udp":
	default:
		return invalid("protocol", "must be tcp, udp, icmp, esp or gre")
	}
	text := orZero(r.Port)
	if text == "any" {
		text = "1-65535"
	}
	low, high, isRange := strings.Cut(text, "-")
	if !isRange {
		high = low
	}
	r.low, _ = strconv.Atoi(low) // zero is no port either
	r.high, _ = strconv.Atoi(high)
	if !isPort(r.low) || !isPort(r.high) || r.low > r.high {
		return invalid("port", "%q is not a port or a range of ports", text)
	}
	return nil
}

func isPort(n int) bool { return 1 <= n && n <= 65535 }

// admits tells whether a TCP connection with this peer passes a server's public
// interface. Any firewall closes the way in; only a rule for it closes the way out.
func (c *Cloud) admits(s *server, direction string, peer netip.Addr, port int) bool {
	closed := false
	for _, f := range c.firewalls.where(func(f *firewall) bool { return c.inForce(f, s) }) {
		closed = closed || direction == "in"
		for _, r := range f.rules {
			if r.Direction != direction {
				continue
			}
			if r.Protocol == "tcp" && r.low <= port && port <= r.high &&
				slices.ContainsFunc(r.peers, func(p netip.Prefix) bool { return p.Contains(peer) }) {
				return true
			}
			closed = true
		}
	}
	return !closed
}
