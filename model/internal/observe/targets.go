package observe

import (
	"context"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/internal/is"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/wait"
)

// readTargets makes one request for all nodes that are being drained.
func readTargets(ctx context.Context, act model.Actions, p *pass.State) {
	m, waiting := p.Memory, p.Nodes.Where(is.MayBeTarget)
	if len(waiting) == 0 || p.Blind {
		return
	}
	newest := slices.MaxFunc(waiting, func(a, b *pass.Node) int { return a.DrainBegan().Compare(b.DrainBegan()) })
	unasked := waiting.Has(func(n *pass.Node) bool { return !n.Notes.Target.Any() })
	if !unasked && !p.Reached(m.TargetsRead.Add(min(max(time.Second, p.Now.Sub(newest.DrainBegan())/4), time.Minute))) {
		return
	}
	balancers, err := act.ReadLoadBalancers(ctx)
	m.TargetsRead = p.Now
	for _, n := range waiting {
		i := slices.IndexFunc(balancers, func(b cloud.LoadBalancer) bool {
			return slices.Contains(b.Targets, n.CloudID) && holdsDrain(p, b, n)
		})
		switch {
		case err != nil:
			n.Notes.Target = wait.BalancersFailing.Of(err)
		case i >= 0:
			n.Notes.Target = wait.Target.Of(balancers[i].Name)
		case mayBecomeTarget(p, n):
			n.Notes.Target = wait.LateTarget.Of()
		default:
			n.Notes.Untargeted = true
		}
	}
}

// ControllerLag is how long Hetzner's controller may go on adding targets from a list of Nodes that is out of date.
const ControllerLag = 15 * time.Second

// mayBecomeTarget is true of a node that is no target, but may be due for a place that another is just leaving.
// One that was seen to be taken out has been passed by the controller.
func mayBecomeTarget(p *pass.State, n *pass.Node) bool {
	return len(p.Kube.Services) > 0 && n.Notes.Target.Kind != wait.Target && p.Now.Sub(n.DrainBegan()) < ControllerLag
}

// AwaitsController reports whether a drain has yet to wait out [ControllerLag].
func AwaitsController(p *pass.State) bool {
	return p.Nodes.Has(is.MayBeTarget, func(n *pass.Node) bool { return mayBecomeTarget(p, n) })
}

// serviceShowsWithin is how long the cache gets to show a load balancer's Service.
const serviceShowsWithin = 2 * time.Minute

// holdsDrain is true of a Service's load balancer. One that has outlived its Service,
// through delete protection or a restore, keeps its targets for good.
func holdsDrain(p *pass.State, b cloud.LoadBalancer, n *pass.Node) bool {
	uid := b.Labels[label.ServiceUID]
	if uid == "" || p.Serves(b.Resource, model.PurposeAPI) {
		return false
	}
	return p.Now.Sub(n.DrainBegan()) < serviceShowsWithin || slices.ContainsFunc(p.Kube.Services, func(s *kube.Service) bool { return s.UID == uid })
}
