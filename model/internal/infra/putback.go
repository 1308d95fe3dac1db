package infra

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/internal/pass"
)

// putBack gives a resource of ours its name and its labels again. Labels that people have added stay.
func putBack(ctx context.Context, act model.Actions, p *pass.State, kind cloud.ResourceKind, r *cloud.Resource, wanted cloud.Resource) error {
	change := cloud.Resource{ID: r.ID}
	if wanted.Name != r.Name {
		change.Name = wanted.Name
	}
	// Hetzner replaces all labels. Commands add some to the network, which an old reading would take away.
	current := kind != cloud.KindNetwork || p.Memory.Resources.Err == nil && !p.Memory.Resources.OlderThan(model.FreshFor, p.Now)
	takenOver := wanted.Labels[label.Purpose] == model.PurposeAPI && r.Labels[label.ServiceUID] != ""
	if takenOver {
		change.Labels = label.Edited(r.Labels, wanted.Labels, []string{label.ServiceUID})
	} else if current && !label.Includes(r.Labels, wanted.Labels) {
		change.Labels = label.Edited(r.Labels, wanted.Labels, nil)
	}
	if change.Name == "" {
		return sendUpdate(ctx, act, p, kind, r, change)
	}
	err := withBackoff(p, "the name of "+r.ID, func() error { return sendUpdate(ctx, act, p, kind, r, change) }, model.ErrNameTaken)
	if errors.Is(err, model.ErrNameTaken) { // Nothing depends on a name.
		p.Report(pass.ReasonResourceFailed, "%s %s cannot be called %s again, because another is", kind, r.Name, wanted.Name)
		err = sendUpdate(ctx, act, p, kind, r, cloud.Resource{ID: r.ID, Labels: change.Labels})
	}
	return err
}

// sendUpdate sends a change, unless it is empty.
func sendUpdate(ctx context.Context, act model.Actions, p *pass.State, kind cloud.ResourceKind, r *cloud.Resource, change cloud.Resource) error {
	if change.Name == "" && change.Labels == nil {
		return nil
	}
	if err := act.UpdateResource(ctx, kind, change); err != nil {
		return fmt.Errorf("%s %s: %w", kind, r.Name, err)
	}
	if r.Name = cmp.Or(change.Name, r.Name); p.Owns(r.Labels) {
		p.Event(event.Mended, "the name or labels of %s %s were changed, and are put back", kind, r.Name)
	}
	if change.Labels != nil {
		r.Labels = change.Labels
	}
	return nil
}

// putBackNames goes on after a failure, so that no resource holds up another.
func (w firewalls) putBackNames(ctx context.Context, act model.Actions, p *pass.State) error {
	var errs []error
	put := func(kind cloud.ResourceKind, r *cloud.Resource, wanted cloud.Resource) {
		errs = append(errs, putBack(ctx, act, p, kind, r, wanted))
	}
	id, resources := p.Memory.Identity, p.Memory.Resources.Value
	put(cloud.KindNetwork, &p.Network().Resource, cloud.Resource{Name: id.Name, Labels: id.LabelsFor(nil)})
	if b := p.Balancer(); b != nil {
		put(cloud.KindLoadBalancer, &b.Resource, id.Resource(balancerName(p), model.PurposeAPI))
	}
	if address := pass.FloatingAPI(p); address != nil {
		put(cloud.KindFloatingIP, &address.Resource, id.APIAddress())
	}
	if address := pass.FloatingIP(p); address != nil {
		put(cloud.KindFloatingIP, &address.Resource, id.EgressAddress())
	}
	matched := w.match(p)
	for _, wanted := range w.all() {
		if f := matched[wanted.Name]; f != nil {
			put(cloud.KindFirewall, &f.Resource, wanted.Resource)
		}
	}
	for i := range resources.SSHKeys {
		if wanted, known := keyAsMade(p, resources.SSHKeys[i]); known {
			put(cloud.KindSSHKey, &resources.SSHKeys[i].Resource, wanted)
		}
	}
	for i := range resources.PlacementGroups {
		if wanted, known := groupAsMade(p, resources.PlacementGroups[i]); known {
			put(cloud.KindPlacementGroup, &resources.PlacementGroups[i].Resource, wanted)
		}
	}
	return errors.Join(errs...)
}
