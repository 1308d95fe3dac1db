// Package autoscale sizes the autoscaled sets by the pods that wait and the nodes that are not needed, and swaps nodes for cheaper ones.
package autoscale

import (
	"maps"
	"slices"
	"time"

	"github.com/lotse-k8s/lotse/model"
	"github.com/lotse-k8s/lotse/model/internal/fit"
	"github.com/lotse-k8s/lotse/model/internal/pass"
	"github.com/lotse-k8s/lotse/model/kube"
	"github.com/lotse-k8s/lotse/model/sizing"
	"github.com/lotse-k8s/lotse/model/wait"
)

// Pending pods are gathered until none has come for BatchQuiet, or for batchLongest in all.
const (
	BatchQuiet   = time.Second
	batchLongest = 20 * time.Second
)

// Notes is what the autoscaler leaves to its next pass.
type Notes struct {
	// Prompt buys without gathering pods. In a rehearsal all come at once, and a drain is over before a batch would be.
	Prompt  bool
	waiters map[podID]*waiter
	// batchOpened is zero between batches.
	batchOpened, lastArrival time.Time
	probes                   map[string]*probe // by the workload's digest
	// measured holds the true size of each kind of Node that there has been.
	measured map[nodeKind]size
	// recalled is true once the last leader's promises and trials have been taken over.
	recalled bool
	// turn rotates the nodes that a pass tries to do without.
	turn int
	// swapped holds by set what its pods requested at its latest swap, and spareTold when it was last said to lack spare room.
	swapped   map[string]sizing.Load
	spareTold map[string]time.Time
	trends    map[string]trend
	// drains holds by set the latest removal of a node, which is zero if that had no pods.
	drains map[string]drain
}

func NewNotes() Notes {
	return Notes{
		waiters:   map[podID]*waiter{},
		probes:    map[string]*probe{},
		measured:  map[nodeKind]size{},
		swapped:   map[string]sizing.Load{},
		spareTold: map[string]time.Time{},
		trends:    map[string]trend{},
		drains:    map[string]drain{},
	}
}

type podID struct{ namespace, name, uid string }

func idOf(p *kube.Pod) podID { return podID{p.Namespace, p.Name, p.UID} }

// waiter is what is remembered of a pending pod.
type waiter struct {
	// promised is the node that was bought for it. Packing again could come out otherwise, and buy more.
	promised string
	// fitsSince is since when it has seemed to fit a node that the scheduler does not give it.
	fitsSince time.Time
	// misjudged is true once the fit has proved wrong about it.
	misjudged bool
	// told is the latest Event's message, and toldAt its time.
	told   string
	toldAt time.Time
}

// Sets is all that the autoscaler can do to a set besides moving its target.
type Sets interface {
	// Add names a new node.
	Add(set *pass.Set, serverType string) *pass.Node
	// Remove sends a node on its way out, and reports whether it could.
	Remove(n *pass.Node, cause model.Cause, reason string) bool
	// WhyNot says what keeps a node from being removed.
	WhyNot(n *pass.Node, cause model.Cause) wait.Reason
}

// scaler is the autoscaler's work in one pass.
type scaler struct {
	*pass.State
	*Notes
	sizer Sets
	// scaled are the sets that it sizes.
	scaled  []*pass.Set
	pending []*kube.Pod

	// The rest is there once survey has been called.
	layout  *fit.Layout
	laidOut map[string]*fit.Node
	shapes  map[nodeKind]map[string]*fit.Shape
	// unsure are the nodes on their way that may never come.
	unsure  pass.Nodes
	digests map[workloadID]string
	spare   map[*pass.Set]*fit.Demand
	// podRent is what a set's average pod costs an hour.
	podRent map[*pass.Set]float64
	// deferred holds the guests of the first node that a set would get if it did not back off.
	deferred map[*pass.Set][]*fit.Demand
	// vacated is true once the pods of the nodes that are going have other seats.
	vacated bool
	// eventsLeft is how many more pods may be told why they wait.
	eventsLeft int
}

// Plan moves the targets of the autoscaled sets. It follows nodeset.Grow, so it sees every node that is on its way.
func Plan(p *pass.State, memory *Notes, sets Sets) {
	s := &scaler{State: p, Notes: memory, sizer: sets, eventsLeft: podEventsPerPass, digests: map[workloadID]string{}}
	s.spare, s.podRent, s.deferred = map[*pass.Set]*fit.Demand{}, map[*pass.Set]float64{}, map[*pass.Set][]*fit.Demand{}
	s.scaled = slices.DeleteFunc(slices.Clone(p.Sets), func(set *pass.Set) bool { return !set.Autoscaled() || set.Spec.Autoscaling.External })
	if len(s.scaled) == 0 || !p.Versions.Next.Known() {
		return
	}
	// It reads whatever pods people write, and a crash for one of them would stop repair too.
	defer func() {
		if fault := recover(); fault != nil {
			p.Report(pass.ReasonStepFailing, "a bug in Lotse stopped the autoscaler: %v", fault)
		}
	}()
	s.measure()
	s.shun()
	noteTrends(s)
	s.notePending()
	if !s.recalled {
		s.recall()
	}
	reviewSwaps(s)
	if p.GathersPods = s.gathering(); p.GathersPods {
		s.keepStatus()
		holdFallbacks(s)
		return
	}
	for _, set := range s.scaled {
		set.AtMax = false
	}
	followSwaps(s)
	s.scaleUp()
	vetFallbacks(s)
	s.scaleDown()
	beginSwaps(s)
}

// notePending takes the pods that the scheduler has refused, and their likes that it has
// yet to look at: it judges some fifty a second, which would split a large wave.
func (s *scaler) notePending() {
	refused, waiters := map[workloadID]bool{}, map[podID]*waiter{}
	for _, pod := range s.Kube.Pods[""] {
		if pod.Unschedulable && !pod.LacksClaim {
			refused[workloadOf(pod)] = true
		}
	}
	for _, pod := range s.Kube.Pods[""] {
		if wanting := pod.Unschedulable || pod.Queued && refused[workloadOf(pod)]; !wanting || !pod.Workload() {
			continue
		}
		w := s.waiters[idOf(pod)]
		if w == nil {
			w, s.lastArrival = &waiter{}, s.Now
			if s.batchOpened.IsZero() {
				s.batchOpened = s.Now
			}
		}
		waiters[idOf(pod)], s.pending = w, append(s.pending, pod)
	}
	s.waiters = waiters
}

// gathering reports whether more pods are likely to follow.
func (s *scaler) gathering() bool {
	if s.Prompt || s.batchOpened.IsZero() || s.Reached(s.lastArrival.Add(BatchQuiet)) || s.Reached(s.batchOpened.Add(batchLongest)) {
		s.batchOpened = time.Time{}
	}
	return !s.batchOpened.IsZero()
}

// SettleTime is how long after a node is active its labels, devices and DaemonSet pods may still be arriving.
const SettleTime = time.Minute

func (s *scaler) settled(n *pass.Node) bool {
	return !n.Booting() && (!n.In(model.Active) || s.Now.Sub(n.Joined.Time) >= SettleTime)
}

// survey lays out the Nodes and the nodes on their way, once a pass and only if there is a question to ask.
func (s *scaler) survey() {
	if s.layout != nil {
		return
	}
	s.layout, s.laidOut, s.shapes = fit.NewLayout(s.Kube), map[string]*fit.Node{}, map[nodeKind]map[string]*fit.Shape{}
	for _, n := range s.Nodes {
		switch {
		case n.Booting() && (turnedDown(n) || n.Set.BackingOff()):
			s.unsure = append(s.unsure, n)
		case n.Set.Spec != nil && (n.Booting() || !s.settled(n) && n.Ready() && !n.Kube.Cordoned):
			s.laidOut[n.Name] = s.layout.AddComing(n.Name, s.shapeOf(n.Set, n.ServerType, n.Location))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Kube.Nodes)) {
		if s.laidOut[name] == nil {
			b, n := s.layout.AddNode(s.Kube.Nodes[name]), s.ByName[name]
			b.Shut = b.Shut || n != nil && n.Kube != nil && !n.InService()
			if n != nil && n.Going() && (n.LeavesBy == model.CauseAutoscaler || n.LeavesBy == model.CauseConsolidation) {
				s.layout.Cover(b, -1) // As when it was chosen. A pod that is spread over hosts gets its seat once the Node has gone.
			}
			s.laidOut[name] = b
		}
	}
}

// aboveMin is how far the set's target may fall.
func aboveMin(s *pass.Set) int {
	fewest, _ := s.Spec.Bounds()
	return s.Target - fewest
}

func (s *scaler) isEmpty(n *pass.Node) bool {
	return !slices.ContainsFunc(s.Kube.Pods[n.Name], (*kube.Pod).Movable)
}
