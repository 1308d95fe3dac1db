package model

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lotse-k8s/lotse/label"
	"github.com/lotse-k8s/lotse/model/cloud"
	"github.com/lotse-k8s/lotse/model/event"
	"github.com/lotse-k8s/lotse/model/internal/offer"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/system"
	"github.com/lotse-k8s/lotse/model/wait"
)

// Step is all that one node is given in one pass: the time, what was observed of it, and what the plan allows it.
// It shares nothing with another step but the back-offs, so the steps of a pass can run side by side.
type Step struct {
	retry.Clock
	ClusterID string
	Spec      *ClusterSpec
	Backoffs  *retry.Book
	// LastingSetbacks is true while its set's brake spaces the orders out.
	LastingSetbacks bool

	Node *Observed
	// Listed is when the servers were last listed.
	Listed time.Time
	// Pods and Attached are what the caches show on its Node, and Volumes finds those by claim.
	Pods     []*kube.Pod
	Attached []string
	Volumes  map[string]*kube.Volume
	// Members is nil unless etcd was asked in this pass and answered.
	Members Members

	// Blind means that Hetzner's last word cannot be relied on, and Frozen that nothing is to be changed.
	Blind, Frozen bool
	// Relic is true if the Node of its name is a deleted one of a server that is gone, as after a restore.
	Relic bool
	// Founding is true in a command that starts a first server. There is no Kubernetes yet.
	Founding bool
	// Blocked is what keeps it from its next step. Only the plan can tell, because it depends on other nodes.
	Blocked wait.Reason
	permit

	// Events and CloudErr are what the step has to tell the pass.
	Events   []event.Event
	CloudErr error
	// awaitsJob is true if work in the background has yet to tell its outcome.
	awaitsJob bool
}

// permit is what the plan has prepared for a step. Each part is for the phases that its comment names.
type permit struct {
	// Create: the order without its offer, and the offers to try, the preferred one first.
	Order  Order
	Offers []offer.Offer

	// Installing: the network for the hand-over. Found is set for the node that starts the cluster, and must succeed first.
	NetworkID string
	Found     func(context.Context, Actions, *Step) (wait.Reason, error)

	// Joining: what it must show besides a Ready Node.
	NeedsVolumeDriver, NeedsBoot bool

	// Joining and in service: what has to change on its Node, on its server's labels and in its k3s. Nil or empty means nothing.
	Marks, EarlyMarks *kube.Patch
	Labels            map[string]string
	PointAt           string
	Rejoin            *Rejoin

	// Installing and in service: what its parts are rendered from, those that are only to be written, and the job to give it.
	Setup  system.Setup
	Writes []system.Part
	Job    *system.Job

	// Draining: whether a pod that would have held the node is waited for. If Budgeted is set, the other pods stay until those have gone.
	SparesPods bool
	Budgeted   func(*kube.Pod) bool

	// Draining: the pods that stay until another of their replicas is Ready.
	LastReplicas []string

	// On the way out: whether its disk has the last snapshot of etcd, and whether the default route points at its address.
	LastCopy, Routed bool

	// A host: the API server that stores its token, and in service the intervention to carry out, with the address to join through.
	Via       Host
	Revival   *Intervention
	RevivesAt string

	// The control plane: why no snapshot has been taken yet for its joining or leaving.
	Unsaved error

	// etcd members: whether it may leave now. Peers are the other members
	// that are thought to be well, and Strangers those that are no servers of ours.
	EtcdTurn         bool
	Peers, Strangers []Host
}

// MakeProgress takes the node as far as it can go without waiting.
// An error is also noted in the status, and a later pass tries again.
func (n *NodeStatus) MakeProgress(ctx context.Context, act Actions, s *Step) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("a bug in Lotse stopped the step: %v", fault)
		}
		err = s.noteOutcome(err)
	}()
	if s.Relic {
		return act.PatchNode(ctx, kube.Patch{Name: n.Name, RemoveFinalizer: true})
	}
	if s.Node.Orphaned(s.Blind) {
		if err := letNodeGo(ctx, act, s); err != nil || s.Frozen || s.Blind {
			return err
		}
	}
	// None of these holds up the phase's own work.
	writeParts(ctx, act, s)
	if err := errors.Join(relabel(ctx, act, s), repoint(ctx, act, s)); err != nil && s.Node.Available() {
		return errors.Join(err, takeStep(ctx, act, s))
	}
	return errors.Join(failOverGone(ctx, act, s), failOverLeaver(ctx, act, s), takeSteps(ctx, act, s))
}

func takeSteps(ctx context.Context, act Actions, s *Step) error {
	for n := s.Node; ; {
		before := n.Phase()
		if err := takeStep(ctx, act, s); err != nil || n.Phase() == before {
			return err
		}
		s.WakeIn(0)
		// What comes next needs a decision that is on record, or that depends on other nodes.
		if n.In(Creating, Active, Delete, Leaving) {
			return nil
		}
	}
}

func takeStep(ctx context.Context, act Actions, s *Step) error {
	if step := hostStep(s); step != nil {
		return step(ctx, act, s)
	}
	switch s.Node.Phase() {
	case Create:
		return orderServer(ctx, act, s)
	case Creating:
		return awaitServer(ctx, act, s)
	case Installing:
		return handOver(ctx, act, s)
	case Joining:
		return awaitNode(ctx, act, s)
	case Active, Replace:
		return serve(ctx, act, s)
	case Delete:
		return cordon(ctx, act, s)
	case Draining:
		return drain(ctx, act, s)
	case Leaving:
		return leaveEtcd(ctx, act, s)
	case Deleting:
		return deleteServer(ctx, act, s)
	}
	return nil
}

// noteOutcome spaces out the retries of a step that fails.
func (s *Step) noteOutcome(err error) error {
	n, run := s.Node, &s.Node.Notes.Retry
	if err == nil {
		if s.awaitsJob && run.Err != nil { // The next try has only begun.
			return s.waitFor(kindOfFailure(run.Err).Of(run.Err))
		}
		if !s.awaitsJob {
			*run = retry.Backoff{}
		}
		return nil
	}
	n.WaitFor(kindOfFailure(err).Of(err))
	if run.Err == nil && n.In(Create) && n.SetSpec != nil && n.SetSpec.Autoscaling != nil {
		s.WakeIn(0) // Another set may take its pods.
	}
	if run.Err != nil && FailsAlone(err, run.Since, s.Listed, s.Now) {
		err = errors.New(err.Error())
	}
	// What has failed for long is tried less often, or a few stuck nodes would spend the whole budget.
	slowed := min(run.FailingFor(s.Now)/10, retry.Request.Longest)
	policy := retry.Policy{First: time.Second, Longest: max(30*time.Second, slowed)}
	switch {
	case IsCloudTrouble(err):
		s.CloudErr, policy.Longest = err, time.Second
	case n.Undeliverable():
		policy.Longest = time.Second // Back-offs that all nodes share space these out.
	case errors.Is(err, ErrBusy):
		policy.Longest = max(5*time.Second, slowed)
	}
	run.Fail(err, s.Now, policy)
	return fmt.Errorf("%s: %w", n.Name, err)
}

func kindOfFailure(err error) wait.Kind {
	switch {
	case errors.Is(err, ErrSoldOut):
		return wait.Stock
	case errors.Is(err, ErrQuota):
		return wait.Quota
	case errors.Is(err, ErrRefused) && !IsCloudTrouble(err):
		return wait.Refusal
	}
	return wait.Retry
}

// pending reports whether a job goes on in the background. That ends no run of failures.
func (s *Step) pending(err error) bool {
	pending := errors.Is(err, ErrPending)
	s.awaitsJob = s.awaitsJob || pending
	return pending
}

// waitFor ends a step that cannot go on yet.
func (s *Step) waitFor(reason wait.Reason) error {
	s.Node.WaitFor(reason)
	return nil
}

// lookAgainIn ends a step that has to poll, because no watch will tell of what it waits for.
func (s *Step) lookAgainIn(d time.Duration, reason wait.Reason) error {
	s.Node.Notes.Rest = s.Now.Add(d)
	return s.waitFor(reason)
}

// askAgain reports whether enough time has passed to repeat a request that takes a while to show.
func (s *Step) askAgain(after time.Duration) bool {
	asked := s.Node.Notes.asked
	return asked.IsZero() || s.Reached(asked.Add(after))
}

// advance moves the node on to another phase.
func (s *Step) advance(phase Phase, format string, args ...any) error {
	n := s.Node
	n.Become(phase, fmt.Sprintf(format, args...), s.Now)
	n.Notes.asked, n.Notes.k3sStopped, n.Notes.revoked, s.awaitsJob = time.Time{}, false, false, false
	return nil
}

func (s *Step) event(kind event.Type, format string, args ...any) {
	s.Events = append(s.Events, kind.Saying(format, args...))
}

func (s *Step) look(ctx context.Context, act Actions) error {
	return s.Node.Look(ctx, act, s.ClusterID)
}

func (s *Step) owns(server cloud.Server) bool { return server.Labels[label.ClusterID] == s.ClusterID }

func (s *Step) setbacks() offer.Setbacks {
	return offer.Setbacks{Book: s.Backoffs, Now: s.Now, Lasting: s.LastingSetbacks}
}
