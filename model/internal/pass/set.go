package pass

import (
	"cmp"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/offer"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/internal/template"
	"github.com/lotse-k8s/lotse/model/wait"
)

// Set is one set as a pass sees it.
type Set struct {
	*model.NodeSetStatus
	Spec    *model.NodeSetSpec // nil if it has left the spec
	Nodes   Nodes
	cluster string
	IsNew   bool // the status did not have it

	BootHash string
	Marks    template.Marks
	// joinSettings and excluding are filled when first needed.
	joinSettings string
	excluding    *template.Marks
	// Offers holds the ways to order a server, best first. It is empty if Hetzner cannot supply the set.
	Offers []offer.Offer
	// Brake names its unhealthy nodes while they are too many for any to be disturbed.
	Brake wait.Reason
	// Postponed means that all that is left to do waits for the rollout window.
	Postponed bool
	// Waiting goes into the status only at the end of the pass, so that the save after planning has no reason to write.
	Waiting wait.Reason
}

// WaitFor keeps the first thing that the set is found to wait for.
func (s *Set) WaitFor(reason wait.Reason) { s.Waiting = cmp.Or(s.Waiting, reason) }

// Tally brings the counts in the status in line with the phases.
func (s *Set) Tally() {
	s.Booting, s.Active = s.Nodes.Count((*Node).Booting), s.Nodes.Count((*Node).InService)
	s.Leaving, s.Outdated = s.Nodes.Count((*Node).Going), s.Nodes.Count((*Node).Outdated)
	s.Kept = s.Nodes.Count((*Node).IsKept)
}

func (s *Set) IsControlPlane() bool { return s.Spec != nil && s.Spec.Roles().ControlPlane() }
func (s *Set) Autoscaled() bool     { return s.Spec != nil && s.Spec.Autoscaling != nil }

func (s *Set) TakesWorkloads() bool {
	return s.Spec != nil && (s.Spec.Workloads == nil || *s.Spec.Workloads)
}

const (
	// failuresToBrake is how many nodes in a row may fail to join before their set backs off.
	failuresToBrake = 3
	// HaltedFor is long, because a rollout can wait and each try is billed.
	HaltedFor = 24 * time.Hour
)

// BackingOff reports whether so many of its nodes have failed to join that its orders are spaced out.
func (s *Set) BackingOff() bool { return s.Failures != nil && s.Failures.Count >= failuresToBrake }

// Halted is true of a set that backs off and has all its nodes, so that only a rollout waits.
func (s *Set) Halted() bool { return s.Nodes.Count((*Node).InService) >= s.Target }

// NextTry is when a set that backs off orders its next node.
func (s *Set) NextTry() time.Time {
	policy := retry.Policy{First: 2 * time.Minute, Longest: time.Hour, Linear: true}
	if s.Halted() {
		policy = retry.Fixed(HaltedFor)
	}
	return s.Failures.Time.Add(policy.Delay(s.Failures.Count - failuresToBrake + 1))
}
