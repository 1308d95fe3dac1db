package infra

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/pass"
)

// match returns, by the name of each, the one of ours that it is.
// The console can change all but the id, so it goes from the surest sign to the weakest, and takes none twice.
func (w firewalls) match(p *pass.State) map[string]*cloud.Firewall {
	signs := []func(f *cloud.Firewall, wanted cloud.Firewall) bool{
		func(f *cloud.Firewall, wanted cloud.Firewall) bool { return f.Name == wanted.Name },
		func(f *cloud.Firewall, wanted cloud.Firewall) bool {
			return purposeOf(p, f) == wanted.Labels[label.Purpose] && f.Labels[label.NodeSet] == wanted.Labels[label.NodeSet]
		},
		func(f *cloud.Firewall, wanted cloud.Firewall) bool {
			return purposeOf(p, f) == "" && slices.Contains(f.Selectors, wanted.Selectors[0]) && f.Labels[label.NodeSet] == wanted.Labels[label.NodeSet]
		},
	}
	var free []*cloud.Firewall
	for i := range p.Memory.Resources.Value.Firewalls {
		if f := &p.Memory.Resources.Value.Firewalls[i]; p.Owns(f.Labels) {
			free = append(free, f)
		}
	}
	matched, all := map[string]*cloud.Firewall{}, w.all()
	for _, fits := range signs {
		for _, wanted := range all {
			if i := slices.IndexFunc(free, func(f *cloud.Firewall) bool { return fits(f, wanted) }); i >= 0 && matched[wanted.Name] == nil {
				matched[wanted.Name] = free[i]
				free = slices.Delete(free, i, i+1)
			}
		}
	}
	return matched
}

// lacks reports whether the cluster has none that is this one.
func (w firewalls) lacks(p *pass.State) func(cloud.Firewall) bool {
	matched := w.match(p)
	return func(wanted cloud.Firewall) bool { return matched[wanted.Name] == nil }
}

// purposeOf tells our firewalls apart by their names, or else by their labels, or else by their rules.
func purposeOf(p *pass.State, f *cloud.Firewall) string {
	purposes := []string{model.PurposeNodes, model.PurposeAPI, model.PurposeRescue, model.PurposeRules}
	if purpose, named := strings.CutPrefix(f.Name, p.Memory.Identity.Name+"-"); named && slices.Contains(purposes, purpose) {
		return purpose
	}
	has := func(description string) bool {
		return slices.ContainsFunc(slices.Concat(f.Rules, f.Outbound), func(r cloud.FirewallRule) bool { return strings.HasPrefix(r.Description, description) })
	}
	switch purpose := f.Labels[label.Purpose]; {
	case slices.Contains(purposes, purpose):
		return purpose
	case has(ownRule):
		return model.PurposeRules
	case has(forPing):
		return model.PurposeNodes
	case f.Labels[label.Expires] != "" || has(forAPI) && has(forSSH):
		return model.PurposeRescue
	case has(forAPI):
		return model.PurposeAPI
	}
	return ""
}

// leftovers are ours, and the spec does not ask for them. One that lets in only what a person wrote is theirs to delete.
func (w firewalls) leftovers(p *pass.State) (left []cloud.Firewall) {
	inUse := map[string]bool{}
	for _, f := range w.match(p) {
		inUse[f.ID] = true
	}
	for _, f := range p.Memory.Resources.Value.Firewalls {
		if !p.Owns(f.Labels) || inUse[f.ID] {
			continue
		}
		if purpose := purposeOf(p, &f); purpose != model.PurposeRescue && (purpose != "" || len(f.Rules) == 0) {
			left = append(left, f)
		}
	}
	return left
}

// removeLeftovers waits for the cluster's own two, since a server with no firewall at all is open.
func (w firewalls) removeLeftovers(ctx context.Context, act model.Actions, p *pass.State) error {
	resources := p.Memory.Resources.Value
	for _, f := range w.leftovers(p) {
		if slices.ContainsFunc(w.own, w.lacks(p)) {
			return nil
		}
		if err := act.DeleteResource(ctx, cloud.KindFirewall, f.ID); err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
		resources.Firewalls = slices.DeleteFunc(resources.Firewalls, func(other cloud.Firewall) bool { return other.ID == f.ID })
	}
	return nil
}
