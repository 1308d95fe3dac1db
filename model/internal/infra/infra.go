// Package infra keeps what surrounds the servers as the spec asks: network, firewalls, load balancers, SSH keys and placement groups.
package infra

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/wait"
)

// Ensure makes all that surrounds the servers match the spec. While it does match, it makes no request.
// What fails is reported in the status.
func Ensure(ctx context.Context, act model.Actions, p *pass.State) {
	for _, part := range partsOf(p) {
		ensure := func() error { return isolate(p, part.name, rereadAfter(p, part.ensure(ctx, act, p))) }
		err := p.Memory.Backoffs.Try(retry.Resource.Of(part.name), p.Now, ensure, spacedOut)
		if err == nil {
			continue
		}
		noteResourceError(p, part.name, err)
		if part.needed {
			p.Site.Lacks = wait.Resource.Of(part.name, err)
		}
		// A founding that can order no server is not to pay for a load balancer.
		if model.IsCloudTrouble(err) || p.Network() == nil || errors.Is(err, model.ErrPending) || part.needed && p.Founding() {
			return
		}
	}
}

type part struct {
	name   string
	ensure func(context.Context, model.Actions, *pass.State) error
	needed bool // by every order
}

// partsOf returns those that may change now, in order.
func partsOf(p *pass.State) []part {
	protection := part{"the deletion protection", markProtection, false}
	if !p.Blind && p.Frozen && protectsWhileFrozen(p) {
		return []part{protection}
	} else if p.Frozen || p.Blind {
		return nil
	}
	firewalls := wantedFirewalls(p)
	return []part{
		{"the network", ensureNetwork, true},
		{"the SSH keys", ensureSSHKeys, true},
		{"the firewalls", firewalls.ensureOwn, true},
		{"the firewalls' selectors", removeWideSelectors, false},
		{"the firewalls that are left over", firewalls.removeLeftovers, false}, // first, since a server takes only five
		{"the firewalls of access.rules", firewalls.ensureRuled, false},
		{"the names and labels", firewalls.putBackNames, false}, // first, so that no Service goes on changing the load balancer
		{"the load balancer", ensureBalancer, false},
		{"the load balancer's settings", mendBalancer, false},
		{"the ingress's load balancer", ensureIngress, false},
		{"the Services' load balancers", labelServiceBalancers, false},
		{"the placement groups", ensureGroups, false},
		protection,
		{"the rescue firewall", removeExpiredRescue, false},
		{"the API's floating address", ensureAPIAddress, p.Memory.Runner.Founding == model.FoundNew},
	}
}

// rereadAfter distrusts the last reading after a failure: the change may have happened, or someone else made one.
func rereadAfter(p *pass.State, err error) error {
	if err != nil && !retry.IsAny(err, model.ErrPending, model.ErrBusy) {
		p.Memory.Resources.Expire()
	}
	return err
}

// spacedOut counts any failure of the part itself. Each calls for a new reading, for which a later part may wait.
func spacedOut(err error) (retry.Policy, bool) {
	policy, _ := model.BackOffOn()(err)
	return policy, err != nil && !model.IsCloudTrouble(err) && !errors.Is(err, model.ErrPending)
}

// withBackoff runs try unless it has lately failed with one of the given kinds of error, and then repeats that error.
func withBackoff(p *pass.State, subject string, try func() error, kinds ...error) error {
	return p.Memory.Backoffs.Try(retry.Resource.Of(subject), p.Now, try, model.BackOffOn(kinds...))
}

// isolate turns an outage of one part alone into a failure that is spaced out.
func isolate(p *pass.State, name string, err error) error {
	book, key := &p.Memory.Backoffs, retry.Outage.Of(name)
	if err == nil {
		book.Forget(key)
		return nil
	}
	if book.Fail(key, err, p.Now, retry.Fixed(0)); model.FailsAlone(err, book.Get(key).Since, p.Memory.Listed, p.Now) {
		return fmt.Errorf("%w: %s", model.ErrBusy, err.Error())
	}
	return err
}

func noteResourceError(p *pass.State, name string, err error) {
	switch run := p.Memory.Backoffs.Get(retry.Resource.Of(name)); {
	case model.IsCloudTrouble(err):
		p.DistrustCloud(err)
		p.Blind = true
	case errors.Is(err, model.ErrPending):
		p.WakeIn(time.Second)
	case errors.Is(err, model.ErrBusy) && run.Delay < time.Minute: // Its back-off calls for the next try.
	case errors.Is(err, model.ErrQuota):
		p.Report(pass.ReasonQuota, "%s: %v; ask Hetzner for a higher limit", name, err)
	case errors.Is(err, model.ErrNameTaken) && run.Count <= 1:
		p.WakeIn(time.Second) // It may be our own, from a request whose answer was lost.
	case errors.Is(err, model.ErrNameTaken):
		p.Report(pass.ReasonResourceRefused, "%s: %v; if that one is the cluster's, give it back the label %s", name, err, label.OfCluster(p.Memory.Identity.ID))
	case errors.Is(err, model.ErrRefused):
		p.Report(pass.ReasonResourceRefused, "%s: %v", name, err)
	default:
		p.Report(pass.ReasonResourceFailed, "%s: %v", name, err)
	}
}

func ensureNetwork(ctx context.Context, act model.Actions, p *pass.State) error {
	network := p.Network()
	switch {
	case network == nil && !p.Founding():
		return fmt.Errorf("%w: no network has the label %s; put the label back, or restore the cluster", model.ErrRefused, label.OfCluster(p.Memory.Identity.ID))
	case network == nil:
		return createNetwork(ctx, act, p)
	case p.Founding() || network.Labels[label.Founded] != "":
		return nil
	}
	// An agent runs, so the cluster has been founded.
	return pass.LabelNetwork(ctx, act, p, map[string]string{label.Founded: "true"}, nil)
}

func createNetwork(ctx context.Context, act model.Actions, p *pass.State) error {
	if p.Founder == nil {
		return errNoFounder
	}
	network, err := act.CreateNetwork(ctx, cloud.Network{
		Resource: cloud.Resource{Name: p.Cluster.Name, Labels: p.Memory.Identity.LabelsFor(nil)},
		IPRange:  p.Spec.Network.IPRange,
		Subnet:   lowerHalf(p.Spec.Network.IPRange),
		Zone:     p.Memory.Catalog.Value.Zones[p.Founder.Location],
	})
	if err == nil {
		resources := p.Memory.Resources.Value
		resources.Networks = append(resources.Networks, network)
	}
	return err
}

// lowerHalf leaves room for another subnet, such as a vSwitch's. Half of the narrowest range still holds a network's 100 members.
func lowerHalf(ipRange string) string {
	whole, _ := netip.ParsePrefix(ipRange) // Validation has seen to its form.
	return netip.PrefixFrom(whole.Addr(), whole.Bits()+1).String()
}

var errNoFounder = fmt.Errorf("%w: no first server can be ordered", model.ErrPending)
