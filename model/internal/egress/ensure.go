package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/retry"
)

// errAsked follows a request that Hetzner has accepted. Only a later reading tells whether it was carried out.
var errAsked = errors.New("the change was accepted, and does not show")

// pace is quick at first, since private nodes are cut off between the two halves of a move.
var pace = retry.Policy{First: 250 * time.Millisecond, Longest: time.Minute}

// Ensure makes the route and the floating address match the choice. While they do match, it makes no request.
func Ensure(ctx context.Context, act model.Actions, p *pass.State) {
	if p.Frozen || p.Blind || p.Founding() || p.Network() == nil {
		return
	}
	m := &p.Memory.Egress
	if seen := standing(p); seen != m.Seen {
		last := m.Changes
		if m.Seen, m.Changes = seen, (retry.Backoff{}); last.Err != nil && !p.Memory.Resources.Time.After(last.Failed) {
			m.Changes.Fail(last.Err, p.Now, pace) // What came of the last request is still to be read.
		}
	}
	if !m.Changes.Holds(p.Now) {
		switch err := change(ctx, act, p); {
		case err == nil:
			m.Changes = retry.Backoff{}
		case errors.Is(err, model.ErrPending):
		case errors.Is(err, errAsked) && !retry.IsAny(m.Changes.Err, errAsked, model.ErrBusy): // What kept it from being accepted is over.
			m.Changes = retry.Backoff{}
			fallthrough
		default:
			m.Changes.Fail(err, p.Now, pace)
		}
	}
	p.Reached(m.Changes.Until)
	report(p)
}

// standing changes with each choice, and each request that has had its effect.
func standing(p *pass.State) (seen [3]string) {
	if address := pass.FloatingIP(p); address != nil {
		seen[2] = address.ID + "/" + address.ServerID
	}
	seen[0], seen[1] = p.Memory.Egress.Chosen, p.Network().Gateway
	return seen
}

// change gives nil if there is nothing to ask for.
func change(ctx context.Context, act model.Actions, p *pass.State) error {
	network, address, fixed := p.Network(), pass.FloatingIP(p), p.Spec.Network.FixedEgress
	switch has, wanted := network.Labels[label.Egress], wantedLabel(p); {
	case has == wanted:
	case wanted == "":
		return relabel(ctx, act, p, nil, []string{label.Egress})
	default:
		return relabel(ctx, act, p, map[string]string{label.Egress: wanted}, nil)
	}
	var gateway *cloud.Server
	if n := p.Egress.Chosen; n != nil {
		gateway = &cloud.Server{ID: n.CloudID, PrivateIP: n.ClusterIP}
	}
	var err error
	switch {
	case fixed && address == nil:
		err = buy(ctx, act, p)
	case !fixed && address != nil && (p.Egress.Routed == nil || equipped(p.Egress.Routed)): // It no longer sends from that address.
		err, address = asked("give the floating address back", act.DeleteResource(ctx, cloud.KindFloatingIP, address.ID)), nil
	}
	if !pass.ManagesEgress(p) {
		return err
	}
	return gravest(Steer(ctx, act, network, address, gateway), err)
}

// wantedLabel claims the route only for private nodes, and until ours is deleted. Other servers in the network may depend on the operator's.
func wantedLabel(p *pass.State) string {
	switch {
	case p.Egress.Needed || pass.ManagesEgress(p) && p.Network().Gateway != "":
		return label.WithRoute
	case p.Spec.Network.FixedEgress || pass.FloatingIP(p) != nil:
		return label.WithoutRoute
	}
	return ""
}

// Steer asks for the next step toward a gateway, or toward no route if that is nil. It gives nil once a reading shows that none is left.
// Hetzner cannot change a route, so it is deleted and added. The address moves meanwhile.
func Steer(ctx context.Context, act model.Gateways, network *cloud.Network, address *cloud.FloatingIP, gateway *cloud.Server) error {
	var routing, assigning error
	switch {
	case network.Gateway != "" && (gateway == nil || network.Gateway != gateway.PrivateIP):
		routing = asked("delete the default route", act.SetRoute(ctx, network.ID, network.Gateway, false))
		if !errors.Is(routing, errAsked) { // The old gateway may still work, and needs the address for that.
			return routing
		}
	case network.Gateway == "" && gateway != nil:
		routing = asked("add the default route", act.SetRoute(ctx, network.ID, gateway.PrivateIP, true))
	}
	if address != nil && gateway != nil && address.ServerID != gateway.ID {
		assigning = asked("assign the floating address", act.AssignFloatingIP(ctx, address.ID, gateway.ID))
	}
	return gravest(routing, assigning)
}

func asked(what string, err error) error { return fmt.Errorf("%s: %w", what, cmp.Or(err, errAsked)) }

func gravest(a, b error) error {
	if errors.Is(a, errAsked) {
		return cmp.Or(b, a)
	}
	return cmp.Or(a, b)
}

func buy(ctx context.Context, act model.Actions, p *pass.State) error {
	home := cmp.Or(p.Egress.Chosen, p.Nodes.First(is.APIServer, is.InService))
	if home == nil {
		return nil
	}
	address, err := act.CreateFloatingIP(ctx, cloud.FloatingIP{Resource: p.Memory.Identity.EgressAddress(), Location: home.Location})
	if err == nil {
		p.Event(event.EgressAddress, "private nodes send from the new floating address %s", address.IP)
	}
	return asked("buy the floating address", err)
}

// relabel needs a new reading: Hetzner replaces all labels, and commands add some to the network.
func relabel(ctx context.Context, act model.Actions, p *pass.State, added map[string]string, removed []string) error {
	const what = "label the network"
	if resources := &p.Memory.Resources; resources.Err != nil || resources.OlderThan(model.FreshFor, p.Now) {
		return asked(what, resources.Err)
	}
	return asked(what, pass.LabelNetwork(ctx, act, p, added, removed))
}

// report leaves a move its time. What Hetzner refuses again and again needs a person sooner.
func report(p *pass.State) {
	m, lacks := &p.Memory.Egress, p.Egress.Lacks
	if lacks == "" && m.Changes.Err == nil {
		m.Troubled = time.Time{}
		return
	}
	m.Troubled = cmp.Or(m.Troubled, p.Now)
	lacks, overdue := cmp.Or(lacks, "the gateway cannot be changed"), p.Reached(m.Troubled.Add(model.StuckAfter))
	switch err, repeated := m.Changes.Err, m.Changes.Count > 5; {
	case repeated && errors.Is(err, model.ErrQuota):
		p.Report(pass.ReasonQuota, "%v; ask Hetzner for a higher limit", err)
	case repeated && errors.Is(err, model.ErrNameTaken):
		p.Report(pass.ReasonEgressFailing, "%v; if %s is the cluster's, give it back the label %s", err, p.Memory.Identity.EgressAddress().Name, label.OfCluster(p.Memory.Identity.ID))
	case repeated && (overdue || model.NeedsPerson(err)):
		p.Report(pass.ReasonEgressFailing, "%s: %v", lacks, err)
	case overdue && err == nil:
		p.Report(pass.ReasonEgressFailing, "%s: no API server is both well and set up as a gateway", lacks)
	}
}
