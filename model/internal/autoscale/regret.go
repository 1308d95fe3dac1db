package autoscale

import (
	"errors"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/internal/retry"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/sizing"
)

const (
	// Buying for a pod within regretWithin of moving it stops further drains for calmFor.
	regretWithin = 5 * time.Minute
	calmFor      = time.Hour
	// inVainFor is how long they stop in a set that stays as it was. The next would end in the same way.
	inVainFor = 7 * 24 * time.Hour
)

// drain is the autoscaler's removal of a node.
type drain struct {
	// load is what the set's pods requested then.
	load sizing.Load
	// undone is when a node had to be bought again, with the generations of the spec and the set.
	undone      time.Time
	generations [2]int64
}

func generationsOf(s *scaler, set *pass.Set) [2]int64 {
	return [2]int64{s.Cluster.Generation, int64(set.Generation)}
}

var errRegret = errors.New("a server was bought for a pod that had just been moved")

// noteRegret takes a purchase for a pod that was just moved as a sign that the scheduler packs less tightly than the fit.
// With no pods it is for spare room, which any that were moved may have taken.
func (s *scaler) noteRegret(set *pass.Set, pods []*kube.Pod) {
	lately := func(t time.Time) bool { return s.Now.Sub(t) < regretWithin }
	justLeft := func(cause model.Cause) func(*pass.Node) bool {
		return func(n *pass.Node) bool { return n.LeavesBy == cause && !n.Staying() && lately(n.Current().Time.Time) }
	}
	moved := slices.ContainsFunc(pods, func(pod *kube.Pod) bool { return lately(s.Memory.Backoffs.Get(retry.Moved.Of(s.digestOf(pod))).Failed) })
	if moved || len(pods) == 0 && set.Nodes.Has(justLeft(model.CauseAutoscaler)) {
		s.Memory.Backoffs.Fail(retry.Regret.Of(""), errRegret, s.Now, retry.Fixed(calmFor))
	}
	for _, swapped := range s.scaled {
		if (moved || swapped == set) && swapped.Nodes.Has(justLeft(model.CauseAutoscaler)) {
			noteInVain(s, swapped)
		}
		switch {
		case !moved && swapped != set:
		case swapped.Nodes.Has(justLeft(model.CauseConsolidation)):
			noteUndone(s, swapped)
		case swapped.Nodes.Has(justLeft(model.CauseAutoscaler)) && stillUndone(s, swapped):
			swapped.Consolidation.UndoneAt = swapped.Generation
		}
	}
}

// noteInVain leaves out a purchase that more pods are to blame for, and one after a node that was empty.
func noteInVain(s *scaler, set *pass.Set) {
	if last, now := s.drains[set.Name], loadOf(s, set); last.load.Pods > 0 && now.MilliCPU <= last.load.MilliCPU && now.MemoryMiB <= last.load.MemoryMiB {
		s.drains[set.Name] = drain{last.load, s.Now, generationsOf(s, set)}
	}
}

// drainsInVain is true until the set's pods request less, or it gets another node, or the spec is edited.
func drainsInVain(s *scaler, set *pass.Set) bool {
	last := s.drains[set.Name]
	if s.Now.Sub(last.undone) > inVainFor || last.generations != generationsOf(s, set) {
		return false
	}
	now := loadOf(s, set)
	return now.MilliCPU >= last.load.MilliCPU && now.MemoryMiB >= last.load.MemoryMiB && now.Pods >= last.load.Pods
}
