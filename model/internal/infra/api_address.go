package infra

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/rank"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/system"
)

// A load balancer can have no firewall. So under a narrowed apiFrom the API keeps its address by a
// floating one, which is behind the firewall of whichever API server has it. All of them are set up for it.

var (
	addressMove = retry.Resource.Of("the move of the API's address")
	movePace    = retry.Policy{First: time.Second, Longest: 5 * time.Minute}
	errNotMoved = errors.New("the change was accepted, and does not show")
)

// APIAddressToBuy returns the one that the cluster lacks, or nil.
func APIAddressToBuy(p *pass.State) *cloud.FloatingIP {
	access := p.Spec.Access
	home := slices.IndexFunc(p.Spec.NodeSets, func(set model.NodeSetSpec) bool { return set.APIServer && len(set.Locations) > 0 })
	if pass.FloatingAPI(p) != nil || *access.LoadBalancer || home < 0 || len(access.APIFrom) == 0 || slices.Contains(access.APIFrom, "0.0.0.0/0") {
		return nil
	}
	return &cloud.FloatingIP{Resource: p.Memory.Identity.APIAddress(), Location: p.Spec.NodeSets[home].Locations[0]}
}

// APIAddressToGiveBack returns it once a load balancer has taken its place. Opening apiFrom alone must break no kubeconfig.
func APIAddressToGiveBack(p *pass.State) *cloud.FloatingIP {
	address := pass.FloatingAPI(p)
	if address == nil || !*p.Spec.Access.LoadBalancer || p.APIAddress() == "" ||
		p.Nodes.Has(is.APIServer, is.InService, func(n *pass.Node) bool { return n.APIAddress != p.APIAddress() }) {
		return nil
	}
	return address
}

// APIAddressChanges is true while an address is to be bought, given back, or put to use. The last takes a restart, which waits for the window.
func APIAddressChanges(p *pass.State) bool {
	return *p.Spec.Access.LoadBalancer && p.APIAddress() == "" || APIAddressToBuy(p) != nil || APIAddressToGiveBack(p) != nil ||
		p.WindowOpen && pass.FloatingAPI(p) != nil && ServedAPIAddress(p) == ""
}

// ServedAPIAddress returns the floating address from when a server first answers there, or else "".
func ServedAPIAddress(p *pass.State) string {
	address := pass.FloatingAPI(p)
	if address != nil && (p.Status.APIEndpoint == model.APIURL(address.IP) || answersAt(p, holderOf(p, address))) {
		return address.IP
	}
	return ""
}

func ensureAPIAddress(ctx context.Context, act model.Actions, p *pass.State) error {
	switch lacking, address := APIAddressToBuy(p), pass.FloatingAPI(p); {
	case p.Memory.Runner.Founding == model.FoundAgain: // No restore is to fail over it.
		return nil
	case lacking != nil:
		return buyAPIAddress(ctx, act, p, *lacking)
	case address == nil:
		p.Memory.Backoffs.Forget(addressMove)
		_, err := markNetwork(ctx, act, p, label.FloatingAPI, false)
		return err
	case p.Founding():
		return nil
	case APIAddressToGiveBack(p) != nil:
		return askOfAddress(p, func() error {
			err := act.DeleteResource(ctx, cloud.KindFloatingIP, address.ID)
			if err == nil {
				p.Event(event.APIAddress, "the floating address %s is given back, and the API is at the load balancer's %s", address.IP, p.APIAddress())
			}
			return err
		})
	default:
		return steerAPIAddress(ctx, act, p, address)
	}
}

// buyAPIAddress marks the network first, or no reading would show the address.
func buyAPIAddress(ctx context.Context, act model.Actions, p *pass.State, wanted cloud.FloatingIP) error {
	if marked, err := markNetwork(ctx, act, p, label.FloatingAPI, true); !marked {
		return err
	}
	address, err := act.CreateFloatingIP(ctx, wanted)
	if resources := p.Memory.Resources.Value; err == nil {
		resources.FloatingIPs = append(resources.FloatingIPs, address)
		p.Event(event.APIAddress, "the API gets the floating address %s, since access.apiFrom rules out a load balancer", address.IP)
	}
	return err
}

// steerAPIAddress leaves it where it is for as long as it can, since a move breaks open connections.
func steerAPIAddress(ctx context.Context, act model.Actions, p *pass.State, address *cloud.FloatingIP) error {
	holder := holderOf(p, address)
	able := p.Nodes.Where(is.APIServer, func(n *pass.Node) bool { return lasts(n) && n.Notes.System.Report != nil && answersAt(p, n) })
	// A holder that leads hands over as it goes, and the next leader must first ask who is able. So the address leaves it early.
	relieved := holder != nil && holder.Outdated() && able.Has(is.UpToDate)
	if len(able) == 0 || answersAt(p, holder) && lasts(holder) && !relieved {
		p.Memory.Backoffs.Forget(addressMove)
		return nil
	}
	next := slices.MinFunc(able, func(a, b *pass.Node) int {
		return cmp.Or(rank.TrueFirst(!a.Outdated(), !b.Outdated()), len(a.Due)-len(b.Due), cmp.Compare(a.Name, b.Name))
	})
	return askOfAddress(p, func() error {
		err := act.AssignFloatingIP(ctx, address.ID, next.CloudID)
		if err == nil {
			p.Event(event.APIAddress, "the API's address %s moves to %s", address.IP, next.Name)
		}
		return err
	})
}

// askOfAddress sends a request only after a reading that could show the last one's effect. A second one would undo a first that has worked.
func askOfAddress(p *pass.State, request func() error) error {
	book, reading := &p.Memory.Backoffs, &p.Memory.Resources
	run := book.Get(addressMove)
	if run.Count > 6 {
		p.Report(pass.ReasonResourceFailed, "the API's floating address cannot be changed: %v", run.Err)
	}
	if run.Holds(p.Now) || reading.Err != nil {
		return nil //nolint:nilerr // The reading's failure is reported where it is read.
	}
	if reading.Time.Before(run.Until) || reading.OlderThan(model.FreshFor, p.Now) {
		reading.Expire()
		p.WakeIn(0)
		return nil
	}
	err := request()
	if model.IsCloudTrouble(err) {
		return err
	}
	book.Fail(addressMove, cmp.Or(err, errNotMoved), p.Now, movePace)
	return nil
}

func holderOf(p *pass.State, address *cloud.FloatingIP) *pass.Node {
	return p.Nodes.First(is.APIServer, is.Exists, func(n *pass.Node) bool { return n.Server != nil && n.CloudID == address.ServerID })
}

// answersAt is true of a node of which nothing says that it would not serve at the floating address.
func answersAt(p *pass.State, n *pass.Node) bool {
	if n == nil || n.Server == nil || !n.Healthy() || p.PredatesRestore(n) {
		return false
	}
	report := n.Notes.System.Report
	return report == nil || report.Parts[system.APIAddressPart] != "" && n.HasPart(system.APIAddressPart)
}

// lasts is false from the decision to remove a node, or to stop its k3s.
func lasts(n *pass.Node) bool {
	return n.InService() && (!n.InMaintenance() || !n.Maintenance.Need.AtLeast(system.Restart))
}
