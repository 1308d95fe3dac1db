package plan

import (
	"errors"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/autoscale"
	"github.com/lotse-k8s/lotse/model/internal/controlplane"
	"github.com/lotse-k8s/lotse/model/internal/disrupt"
	"github.com/lotse-k8s/lotse/model/internal/egress"
	"github.com/lotse-k8s/lotse/model/internal/founding"
	"github.com/lotse-k8s/lotse/model/internal/hosting"
	"github.com/lotse-k8s/lotse/model/internal/infra"
	"github.com/lotse-k8s/lotse/model/internal/maintain"
	"github.com/lotse-k8s/lotse/model/internal/nodeset"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/repair"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/wait"
)

// planner makes one kind of decision. It reads the state of the pass, and writes what it decides into it.
type planner func(*pass.State)

// decide lists the planners by priority: each one sees what those before it have settled, and none calls another.
func decide(p *pass.State, scaling *autoscale.Notes) {
	p.Frozen = !mayChange(p)
	planners := []planner{nodeset.SetTargets, nodeset.LapseRemovals, nodeset.PlanVersions, nodeset.FindOffers, nodeset.ChooseUpgrades, maintain.Survey, egress.Survey}
	switch {
	case p.Frozen || p.Blind:
		planners = append(planners, repair.NoteLost, standBy)
	case p.Memory.Runner.Founding == model.FoundNew:
		planners = append(planners, founding.GiveUpLost, nodeset.MarkOutdated, nodeset.Grow, founding.ChooseFounder, controlplane.HoldLeavers)
	case p.Memory.Runner.Founding == model.FoundAgain:
		planners = append(planners, founding.GiveUpLost, nodeset.MarkOutdated, founding.PlanRestorer, founding.ChooseFounder, controlplane.HoldLeavers)
	default:
		planners = append(planners,
			controlplane.AdoptMembers,
			controlplane.AdoptPlaceholders,
			maintain.Follow,
			repair.Plan,
			hosting.Plan,
			nodeset.WithdrawSpreaders,
			nodeset.MarkOutdated,
			nodeset.Shrink,
			nodeset.Retire,
			nodeset.Grow,
			nodeset.Spread,
			disrupt.ReportNoRoom,
			func(p *pass.State) { autoscale.Plan(p, scaling, sets{p}) },
			autoscale.KeepLastReplicas,
			egress.Choose,
			maintain.Begin,
			controlplane.GiveEtcdTurn,
			controlplane.DirectJoiners,
			controlplane.RepointAPIServers,
			controlplane.HoldLeavers,
			controlplane.HandOverLead,
		)
	}
	for _, plan := range append(planners, infra.ChooseTargets) {
		plan(p)
	}
	for _, n := range p.Nodes {
		if len(n.Phases) > n.Recorded { // What went wrong in its last phase is over.
			n.Notes.Retry = retry.Backoff{}
		}
	}
	for _, set := range p.Sets {
		set.Tally()
	}
}

// sets is what the autoscaler may do to them.
type sets struct{ p *pass.State }

func (s sets) Add(set *pass.Set, serverType string) *pass.Node {
	return nodeset.AddOfType(s.p, set, serverType)
}
func (s sets) WhyNot(n *pass.Node, cause model.Cause) wait.Reason {
	return disrupt.Obstacle(s.p, n, cause)
}
func (s sets) Remove(n *pass.Node, cause model.Cause, reason string) bool {
	return !disrupt.Remove(s.p, n, cause, reason).Any()
}

// mayChange reports whether anything may be changed at all, and says why not.
func mayChange(p *pass.State) bool {
	if p.SpecErr != nil {
		p.Report(pass.ReasonInvalidSpec, "%v", p.SpecErr)
		return false
	}
	network := p.Network()
	switch {
	case network != nil && network.Labels[label.Deleting] != "":
		p.Report(pass.ReasonBeingDeleted, "the cluster is being deleted: run `lotse delete` again to finish that")
		return false
	case p.Founding():
		return p.Memory.Runner.Founding == model.FoundAgain || network == nil || network.Labels[label.Founded] == ""
	case p.RestoreHeld():
		p.Report(pass.ReasonRestored, "the cluster was restored and changes nothing until a person has seen the plan: run `lotse resume`")
		return false
	case p.Spec.Paused:
		p.Report(pass.ReasonPaused, "spec.paused is true: nothing is changed or repaired")
		return false
	}
	return true
}

// standBy keeps time in which we could not act from counting against a node.
func standBy(p *pass.State) {
	for _, n := range p.Nodes {
		n.Timers.Unwell, n.Notes.Joining, n.Notes.Idled, n.Notes.Off = p.Now, p.Now, p.Now, time.Time{}
		if n.Healthy() { // If it fails before the next pass, its time begins with that.
			n.Timers.Unwell = time.Time{}
		}
	}
	for _, set := range p.Sets {
		set.AtMax = false // The autoscaler does not look.
	}
	p.StepDown = cutOff(p)
}

// cutOff reports whether Hetzner has long been out of reach, while an agent on another server might reach it.
func cutOff(p *pass.State) bool {
	const after = 15 * time.Minute
	other := func(name string) bool { return name != p.Memory.Runner.Node }
	return errors.Is(p.Memory.Cloud.Err, model.ErrUnavailable) && p.Now.Sub(p.Memory.Sighted) > after && slices.ContainsFunc(p.Kube.Agents, other)
}
