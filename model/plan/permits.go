package plan

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/disrupt"
	"github.com/lotse-k8s/lotse/model/internal/fit"
	"github.com/lotse-k8s/lotse/model/internal/founding"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/offer"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/rank"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/wait"
)

// hasWork reports whether a node has a step to take.
func hasWork(p *pass.State, n *pass.Node) bool {
	switch {
	case !n.Exists():
		return false
	case hasRelic(p, n):
		return true
	case p.Frozen || p.Blind && n.Orphaned(p.Blind):
		return n.Orphaned(p.Blind)
	case n.IsKept():
		return n.Orphaned(p.Blind)
	case n.InService():
		return !n.Marked() || n.Writes != nil || !p.Blind && (n.DrainsForJob() || n.Job != nil || n.Off() || n.Mislabelled() || n.Endpoint != "" || n.Intervention != nil && !n.Intervention.Done)
	}
	return !p.Blind || n.In(model.Joining) && !p.Founding()
}

// hasRelic finds a Node that would otherwise keep our finalizer for as long as nothing may be changed.
func hasRelic(p *pass.State, n *pass.Node) bool {
	old := n.Namesake
	return p.Frozen && !p.Blind && n.NameTaken() && old.Deleted && old.Finalized && !old.Ready && p.Memory.Servers[old.CloudID()] == nil
}

// stepFor gathers what one node's step may know and do.
func stepFor(p *pass.State, n *pass.Node) *model.Step {
	s := &model.Step{
		Clock: retry.At(p.Now), ClusterID: p.Memory.Identity.ID, Spec: p.Spec,
		Backoffs: &p.Memory.Backoffs, LastingSetbacks: n.Set.Failures != nil,
		Node: &n.Observed, Listed: p.Memory.Listed, Members: p.Members,
		Pods: p.Kube.Pods[n.Name], Attached: p.Kube.Attachments[n.Name], Volumes: p.Kube.Volumes,
		Blind: p.Blind, Frozen: p.Frozen, Relic: hasRelic(p, n), Founding: p.Founding(), Blocked: n.Blocked,
	}
	if n.Writes != nil {
		s.Setup, s.Writes = n.Wanted.Setup, n.Writes
	}
	switch {
	case p.Frozen:
		return s
	case n.In(model.Create) && n.OnHost():
	case n.In(model.Create):
		permitOrder(p, n, s)
	case n.Going():
		s.Routed = p.Egress.Routed == n
		s.LastReplicas = n.LastReplicas
		s.SparesPods = disrupt.WaitsForHolds(n.LeavesBy) && n.AskedToGo() == "" && !n.Named
	case n.Booting():
		permitJoin(p, n, s)
		fallthrough
	default:
		permitUpkeep(p, n, s)
	}
	if s.Unsaved, s.LastCopy = n.Unsaved, n.LastCopy; n.Etcd {
		permitEtcd(p, n, s)
	}
	if n.OnHost() {
		permitHost(p, n, s)
	}
	return s
}

func permitOrder(p *pass.State, n *pass.Node, s *model.Step) {
	s.Offers = offersToTry(n)
	if s.Blocked = cmp.Or(s.Blocked, orderLacks(p, n, s.Offers)); s.Blocked.Any() {
		return
	}
	s.Order = model.Order{
		Name: n.Name, Labels: p.ServerLabels(n), SSHKeyIDs: p.Site.SSHKeyIDs, Driver: n.Set.Spec.Driver,
		Roles: n.Roles, Version: n.Version, Network: p.Spec.Network, Boot: n.Set.Spec.Boot, Private: n.Private(),
	}
	if p.Spec.Network.Attaches(n.Roles) {
		s.Order.NetworkID = p.Network().ID
	}
	if group := p.PlacementGroup(n.PlacementGroup); group != nil {
		s.Order.PlacementGroupID = group.ID
	}
}

func orderLacks(p *pass.State, n *pass.Node, offers []offer.Offer) wait.Reason {
	switch {
	case len(offers) == 0 && n.Set.Spec != nil && n.Set.Spec.Driver != nil:
		return wait.Driver.Of(n.Set.Spec.Driver.Name)
	case len(offers) == 0:
		return wait.ServerType.Of(cmp.Or(n.Location, "the set's locations"))
	case p.Site.Lacks.Any() || p.Site.SSHKeyIDs == nil:
		return cmp.Or(p.Site.Lacks, wait.Network.Of())
	case n.Private() && !p.Site.SparesPrivate:
		return wait.FirewallSelector.Of()
	case n.Private() && !p.Egress.Open:
		return wait.Gateway.Of()
	case n.APIServer && *p.Spec.Access.LoadBalancer && p.APIAddress() == "" && (p.Founding() || p.Balancer() != nil):
		return wait.BalancerAddress.Of()
	}
	return wait.None
}

// offersToTry returns the set's offers in the order to try them: every location before the next type.
// In a mixed set only the autoscaler changes a node's type.
func offersToTry(n *pass.Node) []offer.Offer {
	offers := slices.DeleteFunc(slices.Clone(n.Set.Offers), func(o offer.Offer) bool {
		return n.Pinned && o.Location != n.Location || slices.Contains(n.Unusable, o.ServerType) || n.Set.Spec.Mixed() && o.ServerType != n.ServerType
	})
	if len(offers) < 2 {
		return offers
	}
	types := n.Set.Spec.Types()
	slices.SortStableFunc(offers, func(a, b offer.Offer) int {
		return cmp.Or(slices.Index(types, a.ServerType)-slices.Index(types, b.ServerType), rank.TrueFirst(a.Location == n.Location, b.Location == n.Location))
	})
	return offers
}

func permitJoin(p *pass.State, n *pass.Node, s *model.Step) {
	network := p.Network()
	switch {
	case p.AwaitsDriver(n):
		s.Blocked = wait.DriverActive.Of(n.Supplier())
	case n.Private() && !p.Egress.Open: // It can download nothing, which is not its fault.
		s.Blocked = cmp.Or(s.Blocked, wait.Gateway.Of())
	case n.In(model.Joining):
	case network == nil || network.Labels[label.Founded] == "" && !p.Founding():
		s.Blocked = cmp.Or(s.Blocked, wait.Founded.Of())
	default:
		s.NetworkID = network.ID
	}
	if n.In(model.Creating, model.Installing) && network != nil {
		s.Setup = pass.SetupOf(p, pass.KindOf(n))
	}
	if n == p.Founder {
		s.Found = func(ctx context.Context, act model.Actions, s *model.Step) (wait.Reason, error) {
			return founding.PrepareFounder(ctx, act, p, s)
		}
	}
	// Without post-commands the boot has finished when k3s runs. Those of a set that has changed are not known.
	s.NeedsBoot = n.Set.Spec == nil || len(n.Set.Spec.Boot.PostCommands) > 0 || n.BootHash != n.Set.BootHash
	s.NeedsVolumeDriver = n.Kube != nil && slices.ContainsFunc(p.Kube.DaemonSets, func(pod *kube.Pod) bool {
		return pod.Namespace == metav1.NamespaceSystem && pod.Name == model.VolumeDriverPods && fit.RunsOn(pod, n.Kube)
	})
}

func permitUpkeep(p *pass.State, n *pass.Node, s *model.Step) {
	switch {
	case n.Booting() && n.Kube != nil:
		s.Marks, s.EarlyMarks = new(n.MarkPatch(model.Active)), n.EarlyPatch()
	case !n.Marked():
		s.Marks = new(n.MarkPatch(n.Phase()))
	}
	if !p.Blind && n.Mislabelled() && (p.Members != nil || !n.InDoubt()) {
		s.Labels = p.ServerLabels(n)
	}
	if s.Job = n.Job; n.DrainsForJob() {
		s.SparesPods, s.Budgeted = true, pass.BudgetsOf(p).Covers
	}
	if n.Endpoint != "" && n.IsWorker() {
		s.Rejoin = &model.Rejoin{Host: n.Host(), Endpoint: n.Endpoint, Restored: p.RestoredAt()}
	} else {
		s.PointAt = n.Endpoint
	}
}

// permitHost comes last, and puts a revival in the place of a server's rejoin.
func permitHost(p *pass.State, n *pass.Node, s *model.Step) {
	if self := p.Nodes.First(is.Self); self != nil {
		s.Via = self.Host()
	} else if !n.InService() {
		s.Blocked = cmp.Or(s.Blocked, wait.JoinAddress.Of())
	}
	if n.In(model.Installing) && n.Set.Spec != nil {
		s.Order = model.Order{Name: n.Name, Version: n.Version, Network: p.Spec.Network, Boot: n.Set.Spec.Boot}
	}
	switch s.Rejoin, s.RevivesAt = nil, n.Endpoint; {
	case n.Endpoint == "":
	case n.AwaitsRevival():
		s.Revival = n.Intervention
	default:
		s.Revival = &model.Intervention{Kind: model.InterventionRejoin, Time: model.Stamp(p.RestoredAt())}
	}
}

func permitEtcd(p *pass.State, n *pass.Node, s *model.Step) {
	s.EtcdTurn = p.Status.EtcdTurn == n.Name
	s.Peers = slices.DeleteFunc(slices.Clone(p.Peers), func(h model.Host) bool { return h.Name == n.Name })
	for _, m := range p.Members {
		if other := p.ByName[m.NodeName()]; p.MemberIsWell(m) && (other == nil || other.Disowned) {
			s.Strangers = append(s.Strangers, model.Host{Name: m.NodeName(), PrivateIP: m.Address})
		}
	}
}

// takeOutcome gathers what a step has learnt.
func takeOutcome(p *pass.State, n *pass.Node, s *model.Step) {
	p.Remember(n)
	p.WakeIn(s.Next.Sub(p.Now))
	for _, event := range s.Events {
		p.Publish(event)
	}
	if s.CloudErr != nil {
		p.DistrustCloud(s.CloudErr)
	}
}
