package observe

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/ownhost"
)

const (
	checkEvery = 30 * time.Second
	// doubtAfter is how long a host is unwell before it is asked whether it is still the machine that joined.
	doubtAfter = time.Minute
	// unlistedHosts is the set of a host of which only an unmarked Node is left.
	unlistedHosts = "unlisted-hosts"
)

// checkHosts asks each listed host that is new, whose entry has changed, that has stayed unwell, or that is late to join.
func checkHosts(ctx context.Context, act model.Actions, p *pass.State) {
	for _, n := range p.Nodes.Where(is.OnHost) {
		listing, last := pass.ListingOf(p, n.Name), n.Timers.Check
		if p.SpecErr != nil || listing == nil || !n.Exists() || !inDoubt(p, n, listing) {
			n.Timers.Check = nil
			continue
		}
		if last != nil && last.Login != listing.Login {
			n.Timers.Check = nil
		} else if last != nil && !p.Reached(last.Time.Add(checkEvery)) {
			continue
		}
		if facts, err := act.CheckHost(ctx, model.Host{Name: n.Name, CloudID: n.CloudID, Login: listing.Login}); !errors.Is(err, model.ErrPending) {
			n.Timers.Check = &ownhost.Check{Login: listing.Login, Time: p.Now, Facts: facts, Err: err}
		}
	}
}

func inDoubt(p *pass.State, n *pass.Node, listing *pass.Listing) bool {
	unwell := n.Unhealthy() && !n.In(model.Installing) && !n.Timers.Unwell.IsZero() && p.Reached(n.Timers.Unwell.Add(doubtAfter))
	late := n.In(model.Joining) && p.Reached(n.Created.Add(p.Spec.Repair.JoinTimeout.Duration)) // Its Node may be another machine's.
	return n.In(model.Create) || *n.Login != listing.Login || unwell || late
}

// isHost is true of a host's Node from its registration on, before it has our finalizer.
func isHost(node *kube.Node) bool { return node.CloudID() == ownhost.ID(node.Name) }

// adoptHost rebuilds a record from the Node. Without a way in, the host can still be locked out.
func adoptHost(p *pass.State, node *kube.Node) {
	set, login := cmp.Or(node.Labels[label.NodeSet], unlistedHosts), ownhost.LoginIn(node.Annotations[label.Login])
	if listing := pass.ListingOf(p, node.Name); listing != nil {
		set, login = listing.Set, cmp.Or(login, listing.Login)
	}
	n := Adopt(p, p.SetNamed(set), node.Name, node.CloudID(), "its Node is that of a host")
	n.Login, n.PublicIP, n.Created = &login, cmp.Or(node.Annotations[label.PublicIP], login.Address), model.Stamp(node.Created)
	p.Link(n)
}
